//! Recording through HIP's own callback, which needs no other library and can start at any time.

mod arguments;
pub mod call_times;
mod callback;
mod connection;
mod gpus;
mod kernel_names;
mod known_calls;
mod layout;
mod library;
mod mode;
mod records;
mod slot;
mod word_cache;

pub use connection::{check, connect, get};
