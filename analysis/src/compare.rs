//! Says which steps, ops and kernels got faster or slower between two sets of runs.

mod changes;
mod gate;
mod side;
mod spread;
mod timeline;

pub use changes::{Change, Comparison, Figures, Measure, Verdict};
pub use gate::{Gate, Judgement};
pub use side::Side;
pub use spread::Spread;
pub use timeline::Timing;
