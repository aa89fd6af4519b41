//! rooftrace as a client of rocprofiler-sdk. Every call of the SDK and every callback is here.

mod agents;
mod api_calls;
pub mod client;
pub mod counters;
pub mod counting;
pub mod hsa;
mod launches;
mod library;
pub mod queues;
pub mod records;
mod sampler;
pub mod symbols;

pub use library::Sdk;
