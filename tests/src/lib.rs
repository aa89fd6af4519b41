//! What the end-to-end tests share: the built product, the simulated ROCm, and ways to judge a
//! trace. Everything here panics on failure, with the evidence.
//!
//! ```no_run
//! use rooftrace_tests::Sandbox;
//!
//! let sandbox = Sandbox::new();
//! sandbox.record("op ffn flops=100 bytes=10; launch gemm 3; end").expect_success();
//! assert_eq!(sandbox.report().op("ffn")["dispatches"], 3);
//! ```

mod built;
pub mod perfetto;
pub mod perfetto_schema;
mod process;
mod recordings;
mod report;
mod sandbox;
pub mod signatures;
mod trace;

pub use built::{Product, cargo, checkout, product, rocm, run_build};
pub use process::{Outcome, Run, Running, eventually};
pub use recordings::{play_llama_cpp, read_csv};
pub use report::Report;
pub use rooftrace_sim::{Flavour, Part, Rocm, escape};
pub use rooftrace_skip::{forbidden, shared, skip, tool};
pub use sandbox::{Sandbox, c_compiler};
pub use trace::{OpSlice, Trace, trace_files};
