//! A simulated ROCm, for tests and the demo.
