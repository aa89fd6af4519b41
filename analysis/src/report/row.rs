//! One row of a report: the totals of a kernel or an op, and what follows from them.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rooftrace_format::totals::GpuTime;
use rooftrace_roofline::counters::Pipe;
use rooftrace_roofline::{Bound, Figure, Level, MinimumTime, Precision, Sum};

use super::inclusive::Inclusive;
use super::shapes::Shapes;
use super::traffic::Traffic;
use crate::process::copies::Copies;
use crate::process::worker::Worker;

/// What tells a row from the others. Each part but the name and the op is `None`
/// unless the rows are split by it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    /// The full name of the op or kernel.
    pub name: Arc<str>,
    /// For a call: the op that the program named around it, if any.
    pub op: Option<Arc<str>>,
    pub shape: Option<Arc<str>>,
    pub role: Option<Arc<str>>,
    pub phase: Option<Arc<str>>,
    pub gpu: Option<u32>,
    pub worker: Option<Worker>,
}

pub fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// A total of FLOPs or bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    sum: Sum,
    /// How many dispatches the counter samples stand for.
    pub sampled_from: u64,
    /// The part that was done in the row's time, so that untimed work inflates no rate.
    timed: f64,
}

impl Amount {
    pub(super) fn add(&mut self, figure: Option<Figure>, sampled_from: u64, timed_share: f64) {
        self.sum.add(figure);
        if let Some(figure) = figure {
            self.sampled_from += sampled_from;
            self.timed += figure.value * timed_share;
        }
    }

    /// The total, and how it was obtained.
    pub fn figure(&self) -> Option<Figure> {
        self.sum.total()
    }

    /// The total alone.
    pub fn value(&self) -> Option<f64> {
        Some(self.figure()?.value)
    }

    /// Whether part of the work is unknown.
    pub fn is_lower_bound(&self) -> bool {
        self.figure().is_some_and(|figure| figure.lower_bound)
    }
}

/// The time that the roofs allow, summed over parts that may each meet a different roof.
#[derive(Clone, Copy, Debug, Default)]
pub struct AllowedTime {
    known: bool,
    memory_bound_ns: f64,
    compute_bound_ns: f64,
    /// Of parts with only one side known in full.
    undecided_ns: f64,
    /// Some work or some roof is unknown, so the roofs may allow more time.
    pub is_lower_bound: bool,
}

impl AllowedTime {
    pub(super) fn total_ns(&self) -> Option<f64> {
        (self.known).then_some(self.memory_bound_ns + self.compute_bound_ns + self.undecided_ns)
    }

    pub(super) fn add(
        &mut self,
        needed: MinimumTime,
        [flops_may_be_more, bytes_may_be_more]: [bool; 2],
        timed_share: f64,
    ) {
        self.is_lower_bound |= flops_may_be_more
            || bytes_may_be_more
            || needed.compute_ns.is_none()
            || needed.memory_ns.is_none();
        // That no FLOPs take no time says nothing while the bytes are unknown.
        let says_something = |&ns: &f64| ns > 0.0 || needed.compute_ns == needed.memory_ns;
        if let Some(allowed_ns) = needed.allowed_ns().filter(says_something) {
            self.known = true;
            *match needed.bound() {
                // The bytes that are missing could take longer than the FLOPs.
                Some(Bound::Compute) if bytes_may_be_more && !flops_may_be_more => {
                    &mut self.undecided_ns
                }
                Some(Bound::Memory) => &mut self.memory_bound_ns,
                Some(Bound::Compute) => &mut self.compute_bound_ns,
                None => &mut self.undecided_ns,
            } += allowed_ns * timed_share;
        }
    }
}

/// What a kernel takes from a compute unit: the most of any of its dispatches.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Resources {
    /// Vector, accumulation and scalar.
    pub registers: [u32; 3],
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
}

impl Resources {
    /// `None` if the recording has no register counts.
    pub fn known_registers(&self) -> Option<[u32; 3]> {
        Some(self.registers).filter(|counts| *counts != [0; 3])
    }
}

/// The totals of one kernel or op. An unknown figure is `None`, never zero.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Row {
    pub key: Key,
    /// For a kernel, its dispatches.
    pub calls: u64,
    /// Calls that declared work and launched nothing, beside others of the op that did.
    pub calls_without_kernels: u64,
    pub time: GpuTime,
    /// Declared where an op declared them, and otherwise from counters.
    pub flops: Amount,
    /// By [`Level`].
    pub bytes: [Amount; Level::ALL.len()],
    /// See [`allowed_ns`](Self::allowed_ns).
    pub allowed_time: AllowedTime,
    /// What the counters say, whether or not a cost was declared.
    pub counted: Counted,
    /// The time whose cost is estimated from dispatches of widely differing durations.
    pub uneven_ns: u64,
    /// The precisions in which its FLOPs were declared.
    pub declared_precisions: BTreeSet<Precision>,
    /// Only for a kernel.
    pub resources: Resources,
    /// Without it, the LDS and scratch of `resources` are unknown.
    pub has_lds_and_scratch: bool,
    pub shapes: Shapes,
    /// Only for an op.
    pub copies: Copies,
    /// With all that lies within it. Only in a list of ops, and `None` if the trace does not tell
    /// what lay within the calls of this row.
    pub inclusive: Option<Inclusive>,
    /// Only for collectives.
    pub traffic: Option<Traffic>,
    pub duration_ns_by_worker: BTreeMap<Worker, u64>,
    /// An op's kernels or a kernel's ops, with their dispatches and nanoseconds.
    pub related: BTreeMap<Arc<str>, (u64, u64)>,
}

/// What the hardware counters say of a row's work.
#[derive(Clone, Debug, Default)]
pub struct Counted {
    pub flops: Sum,
    pub flops_by_pipe: BTreeMap<Pipe, Sum>,
    pub memory_read: Sum,
    pub memory_write: Sum,
}

/// The rank or process that spent the most GPU time on a row.
pub struct Slowest<'a> {
    pub worker: &'a Worker,
    pub duration_ns: u64,
    /// Over the workers that ran any of the row's kernels.
    pub mean_ns: f64,
    pub workers: usize,
}

impl Row {
    /// The bytes that went beyond L2.
    pub fn memory(&self) -> &Amount {
        &self.bytes[Level::Memory as usize]
    }

    /// FLOPs per byte beyond L2.
    pub fn intensity(&self) -> Option<f64> {
        let bytes = self.memory().value().filter(|&bytes| bytes > 0.0)?;
        Some(self.flops.value()? / bytes)
    }

    /// The rate of one of the row's amounts.
    pub fn per_s(&self, amount: &Amount) -> Option<f64> {
        amount.figure()?;
        Some(amount.timed / self.duration_ns()? * 1e9)
    }

    /// The mean GPU time of one call.
    pub fn per_call_ns(&self) -> Option<f64> {
        let timed_calls = self.calls as f64 * self.time.timed_share();
        (timed_calls > 0.0).then(|| self.time.duration_ns as f64 / timed_calls)
    }

    /// The least time in which the roofs allow its work to be done.
    pub fn allowed_ns(&self) -> Option<f64> {
        self.duration_ns().and(self.allowed_time.total_ns())
    }

    /// The roof that sets most of the allowed time.
    pub fn bound(&self) -> Option<Bound> {
        let parts = &self.allowed_time;
        let (bound, ns) = match parts.compute_bound_ns > parts.memory_bound_ns {
            true => (Bound::Compute, parts.compute_bound_ns),
            false => (Bound::Memory, parts.memory_bound_ns),
        };
        (ns > parts.undecided_ns).then_some(bound)
    }

    /// 1 is on the roof.
    pub fn roof_share(&self) -> Option<f64> {
        Some(self.allowed_ns()? / self.duration_ns()?)
    }

    /// Negative above the roof.
    pub fn headroom_ns(&self) -> Option<f64> {
        Some(self.duration_ns()? - self.allowed_ns()?)
    }

    /// Whether it ran faster than its roofs allow, so that its cost or a roof is wrong.
    pub fn is_above_roof(&self) -> bool {
        self.headroom_ns().is_some_and(|ns| ns.round() < 0.0)
    }

    /// `None` unless several workers ran it.
    pub fn slowest(&self) -> Option<Slowest<'_>> {
        let by_worker = &self.duration_ns_by_worker;
        let (worker, &duration_ns) = by_worker.iter().rev().max_by_key(|&(_, ns)| ns)?;
        (by_worker.len() > 1).then(|| Slowest {
            worker,
            duration_ns,
            mean_ns: self.time.duration_ns as f64 / by_worker.len() as f64,
            workers: by_worker.len(),
        })
    }

    /// An op's kernels or a kernel's ops, longest first.
    pub fn related_by_time(&self) -> Vec<(&Arc<str>, u64, u64)> {
        let entries = self.related.iter();
        let mut related: Vec<_> = entries.map(|(name, &(n, ns))| (name, n, ns)).collect();
        related.sort_by_key(|&(_, _, ns)| std::cmp::Reverse(ns));
        related
    }

    /// By headroom. All the time of a row without a cost may be headroom, so it ranks by that.
    pub fn ranking(&self, other: &Self) -> Ordering {
        let at_stake = |row: &Self| row.headroom_ns().unwrap_or(row.time.duration_ns as f64);
        let is_empty = |row: &Self| row.time.dispatches == 0;
        (is_empty(self).cmp(&is_empty(other)))
            .then(at_stake(other).total_cmp(&at_stake(self)))
            .then_with(|| self.key.cmp(&other.key))
    }

    fn duration_ns(&self) -> Option<f64> {
        (self.time.duration_ns > 0).then_some(self.time.duration_ns as f64)
    }
}
