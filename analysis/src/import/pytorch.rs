//! Reads the traces of PyTorch's profiler, Kineto.
//!
//! One pass over the JSON keeps a small record of each operator, launch and kernel. A second, over
//! those records, joins them and gives the events.

mod captures;
mod catalog;
mod definitions;
mod document;
mod events;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gpus;
mod hip_calls;
mod json;
mod launchers;
mod nesting;
mod operands;
mod plans;
mod reading;
mod replays;
mod trace;

pub use events::is_import;
pub use files::{TraceFile, captures_below, group};
pub use reading::read;

#[cfg(test)]
mod tests;
