//! Examples of rooftrace's Rust API.
