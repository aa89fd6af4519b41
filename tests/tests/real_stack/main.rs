//! Tests on AMD's own HIP, HSA and SDK, with a GPU or an emulated one. They are ignored by
//! default; `docs/real-stack.md` says how to run them.

mod attach;
mod attribution;
mod blas;
mod control;
mod counters;
mod engines;
mod ggml;
mod hip_backend;
mod launch_calls;
mod layouts;
mod range_names;
mod recording;
mod releases;
mod selftest;
mod stack;
mod steps;
