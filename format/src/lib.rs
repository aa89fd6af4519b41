//! The event model of rooftrace, written and read as a Perfetto trace.
#![forbid(unsafe_code)]

mod event;

pub use event::*;
