//! The lowest layer: the operating system, locks, and messages to the user.

pub mod fork;
pub mod hwmon;
pub mod lock;
pub mod message;
pub mod os;
pub mod status;
pub mod threads;
