//! Follows one process in the order of time, in bounded memory: when its GPUs were idle and why,
//! where its steps lie, and what a change would do to them.
//!
//! Work is sorted twice. In the order in which it began, it shows the gaps. In the order in which
//! it was launched, it shows the steps.

pub mod causes;
pub mod definitions;
pub mod distribution;
pub mod excerpt;
mod finders;
pub mod follower;
pub mod gaps;
mod host;
mod log;
mod ordered;
mod pattern;
pub mod readings;
pub mod replay;
mod script;
pub mod series;
pub mod span;
mod step_names;
mod unclaimed;
pub mod work;

pub use finders::Source;
