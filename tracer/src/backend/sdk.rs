//! rooftrace as a client of rocprofiler-sdk. Every call of the SDK and every callback is here.

mod agents;
mod api_calls;
mod batches;
pub mod client;
mod code_objects;
pub mod counters;
mod counting;
pub mod hsa;
mod in_flight;
mod kernel_filter;
mod launches;
mod library;
mod queue_table;
mod queues;
mod records;
mod sampler;
mod sleeps;
mod stalls;
mod timed_calls;
mod variables;
mod window;

pub use library::Sdk;
