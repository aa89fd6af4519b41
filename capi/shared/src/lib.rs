//! The C API of rooftrace as librooftrace.so and librooftrace.a.
