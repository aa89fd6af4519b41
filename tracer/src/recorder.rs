//! The life cycle of a process's recording: how it starts, pauses and ends.

pub mod attached;
mod backend_thread;
pub mod control;
pub mod counter_listing;
pub mod current;
mod graph_sight;
pub mod linked;
pub mod preloaded;
mod selection;
mod sensors;
mod session;
