//! Roofline arithmetic for AMD GPUs: peaks, costs, counters and aggregation.
#![forbid(unsafe_code)]

mod cost;
mod device;
pub mod models;

pub use cost::{Cost, Precision};
pub use device::Device;
