//! Reads rooftrace's traces, and the output of rocprofv3 and rocprof-compute, and works out where
//! the GPU time went. The `rooftrace` command gets all its figures from here.
//!
//! ```
//! use rooftrace_analysis::Silent;
//! use rooftrace_analysis::report::{By, summarise_path};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path();
//! # let rows = "Kernel_Name,Start_Timestamp,End_Timestamp\ngemm,100,400\ngemm,500,700\n";
//! # std::fs::write(path.join("app_kernel_trace.csv"), rows)?;
//! // `path` is a trace, a folder of traces, or another profiler's output.
//! let summary = summarise_path(path, &Silent)?;
//! for row in summary.rows(By::Kernel) {
//!     println!("{}: {} ns, headroom {:?}", row.key.name, row.time.duration_ns, row.headroom_ns());
//! }
//! # assert_eq!(summary.rows(By::Kernel)[0].time.duration_ns, 500);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The crate prints nothing. Progress, and messages about the input files, go to an [`Observer`].
//! What makes a report's figures doubtful is returned by [`report::notes::warnings`].
#![forbid(unsafe_code)]
#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod ceilings;
mod clocks;
pub mod compare;
pub mod dispatches;
mod error;
pub mod import;
pub mod merge;
mod observer;
mod process;
pub mod report;
mod timeline;
pub mod units;
mod windows;

pub use error::Error;
#[cfg(fuzzing)]
#[doc(hidden)]
pub use import::pytorch::fuzz as fuzz_pytorch;
pub use observer::{Observer, Silent};
pub use rooftrace_format as format;
pub use rooftrace_roofline as roofline;
