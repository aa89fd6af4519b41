//! Programs on the simulated ROCm, recorded through the real loader, collector and writer.

mod captures;
mod clusters;
mod control;
mod counters;
mod counting_windows;
mod crashes;
mod environment;
mod failures;
mod graphs;
mod hip_backend;
mod keep;
mod launch_calls;
mod limits;
mod ops;
mod range_names;
mod recordings;
mod records;
mod releases;
mod roofs;
mod selftest;
mod sensors;
mod support;
mod totals;
mod under_load;
mod warm_path;
mod windows;
