//! The public API. Each call goes to this copy's recorder, or to a preloaded one.

pub mod graph;
#[cfg(feature = "tracing")]
pub mod layer;
pub mod link;
pub mod op;
pub mod recording;
mod request;
pub mod shared;
