//! A profiler runtime for AMD GPUs: per-op rooflines and Perfetto traces.
//!
//! Start a recording before the first HIP call, and wrap launches in ops:
//!
//! ```
//! use rooftrace::{Cost, Op, Options, Precision};
//!
//! // Without a GPU or the SDK, the error names the cause and the fix, and ops do nothing.
//! let recording = rooftrace::start(Options::new().output("traces"));
//!
//! for _step in 0..3 {
//!     let cost = Cost::new(2 * 4096 * 4096, 2 * 4096 * 4096, Precision::F16);
//!     let _op = Op::new("matvec").dims(&[4096, 4096]).cost(cost).begin();
//!     // Launch kernels here.
//! }
//!
//! match recording.and_then(|recording| recording.finish()) {
//!     Ok(summary) => println!("{summary}"),
//!     Err(error) => eprintln!("{error}"),
//! }
//! ```
//!
//! Under `rooftrace run`, the same program joins the recording that is in progress.

// The layers, from the top. Each uses only those below it.
mod api;

mod recorder;

mod backend;

mod collector;

mod graphs;

mod app;

mod error;
mod hooks;
mod identity;
mod options;
mod summary;
mod system;
mod text;
mod warnings;

pub use api::graph;
#[cfg(feature = "tracing")]
pub use api::layer::OpLayer;
pub use api::op::{Op, OpGuard, Ticket, op};
pub use api::recording::{
    Recording, flush, is_active, pause, prepare, reset, resume, set_phase, start, summary,
};
pub use api::shared::{InOp, SharedOp};
pub use error::{Error, ErrorKind};
pub use options::{Backend, Options};
pub use rooftrace_roofline::{Cost, Precision, models, torch};
pub use summary::{OpSummary, Summary};
#[doc(hidden)]
pub use system::message::say;

/// For rooftrace's own libraries and command. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::api::link::{TABLE, Table};
    pub use crate::api::op::{begin_from_c, end_inline as end_from_c, ignores_ops};
    pub use crate::app::entry::RawCost;
    pub use crate::app::state::{FOLLOWS_OPS, STATE};
    pub use crate::backend::sdk::counters::Counter;
    pub use crate::hooks::{Hook, Hooks};
    pub use crate::identity::new_run_id;
    pub use crate::options::{Settings, parse_duration};
    pub use crate::recorder::counter_listing::offered_counters;
    pub use crate::recorder::current::EXIT_STATUS;
    pub use crate::recorder::{attached, control, preloaded};
    pub use crate::system::message::guarded;
    pub use crate::system::os::c_bytes;
    pub use crate::system::status;
    pub use crate::text::function_name;

    pub mod graph_calls {
        pub use crate::graphs::calls::*;
    }

    pub mod inferred {
        pub use crate::app::inferred::*;
        pub use crate::app::label::CallLabel;
        pub use crate::collector::symbols::replace_in_kernel_names;
        pub use crate::warnings::add as warn;
    }

    pub mod ranges {
        pub use crate::app::ranges::{in_wrapper, pop, push, start, stop};
    }
}
