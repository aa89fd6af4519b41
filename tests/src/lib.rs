//! End-to-end tests of rooftrace.
