//! One change, and the estimate of what it would gain.

use std::sync::Arc;

use rooftrace_roofline::Bound;

use super::naming::{Cause, quoted};
use super::query::By;

/// One change, and what it would gain alone. The gains of several do not add up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fix {
    pub subject: Subject,
    /// That of the steps. `None` where the whole run counts as one step.
    pub phase: Option<Arc<str>>,
    /// How many steps there are to gain on.
    pub steps: u64,
    /// The median step as it was.
    pub step_ns: u64,
    /// For an op or a kernel: the GPU time that it would save in a step.
    pub headroom_ns: Option<u64>,
    /// How much shorter a step would be. `None` if it could not be replayed.
    pub gain_ns: Option<u64>,
    pub hidden_by: Option<Hidden>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    /// An op, or a kernel outside ops.
    Work {
        by: By,
        name: Arc<str>,
        /// `None` if its cost is unknown, and it is taken at half its time instead.
        roof: Option<Roof>,
        /// Its GPU time in a step, and that of its median kernel.
        duration_ns: u64,
        kernel_ns: u64,
    },
    /// The host takes no time at all.
    Host,
    /// The host's time in this one thing is gone.
    Cause(Cause),
    /// Launches take no time.
    Launches,
    /// Queued work follows the work before it without a gap.
    QueuedGaps,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Roof {
    /// 1 is on the roof.
    pub share: f64,
    pub bound: Option<Bound>,
}

/// Why saving GPU time would shorten a step by much less.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hidden {
    Host,
    /// Such as another stream's.
    OtherWork,
}

impl Hidden {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Host => "the host",
            Self::OtherWork => "other work on the GPU",
        }
    }
}

impl Fix {
    /// The estimate of the median step after the change.
    pub fn new_step_ns(&self) -> Option<u64> {
        Some(self.step_ns.saturating_sub(self.gain_ns?))
    }

    /// Over all the steps.
    pub fn total_gain_ns(&self) -> Option<u64> {
        Some(self.gain_ns?.saturating_mul(self.steps))
    }

    /// Fixes rank by it: the whole gain, or the whole headroom where the gain is unknown.
    pub fn at_stake_ns(&self) -> u64 {
        (self.gain_ns.or(self.headroom_ns).unwrap_or(0)).saturating_mul(self.steps)
    }

    /// Such as `` `attention` at its roof``.
    pub fn describe(&self) -> String {
        match &self.subject {
            Subject::Work { by, name, roof, .. } => match roof {
                Some(_) => format!("{} at its roof", quoted(*by, name)),
                None => format!("{} in half the time", quoted(*by, name)),
            },
            Subject::Host => "a host that keeps up".into(),
            Subject::Cause(Cause::OutsideOps) => "no host time outside ops".into(),
            Subject::Cause(cause) => format!("no host time in {}", quoted(By::Op, cause.name())),
            Subject::Launches => "no time in launches".into(),
            Subject::QueuedGaps => "no gaps between queued kernels".into(),
        }
    }
}
