//! What runs on the application's threads. Once a thread is warm, nothing here locks, allocates
//! or makes a system call.

pub mod clock;
pub mod entry;
pub mod label;
pub mod lane;
pub mod launch;
pub mod ops;
pub mod ranges;
pub mod ring;
pub mod state;
pub mod thread;
