//! Finds and opens a shared library and its dependencies, and explains failures.
