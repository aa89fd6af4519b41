//! The C API of rooftrace as librooftrace.so and librooftrace.a.

pub use rooftrace_capi::*;
