//! The C API of rooftrace.
