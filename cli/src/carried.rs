//! The libraries that the command carries inside it.
