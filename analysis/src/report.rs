//! Ranks the ops and kernels of a run by the GPU time that their roofs leave to win.

mod coverage;
mod inclusive;
mod inclusive_rows;
mod name_limit;
mod nest;
pub mod notes;
mod pytorch_advice;
mod query;
mod ranks;
mod row;
mod row_builder;
mod shapes;
mod summarise;
mod summary;
mod traffic;
mod tree;

pub use inclusive::Inclusive;
pub use query::{By, Grouping, Query, Split};
pub use rooftrace_format::totals::GpuTime;
pub use row::{AllowedTime, Amount, Counted, Key, Resources, Row, Slowest};
pub use shapes::{Shapes, describe_launch};
pub(crate) use summarise::{check_filters, summarise_unchecked};
pub use summarise::{summarise, summarise_path, summarise_top};
pub use summary::{GpuSummary, ProcessSummary, Summary};
pub use traffic::Traffic;
pub use tree::{OpNode, OpTree};

pub use crate::process::activity::Activity;
pub use crate::process::copies::Copies;
pub use crate::process::worker::Worker;
pub use crate::windows::Window;
