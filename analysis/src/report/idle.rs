//! The time in which no kernel or copy ran, by why.

use foldhash::HashMap;

use super::naming::{Cause, NamedTimeline};
use super::row::ratio;
use crate::timeline::causes::Label;
use crate::timeline::distribution::Distribution;
use crate::timeline::gaps::GapTotals;

/// A function with less of its op's idle time is left in the op, so that no op turns to dust.
const MIN_FUNCTION_SHARE: f64 = 0.05;

/// Summed over GPUs. Each gap is split by the call that launched the work after it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Idle {
    /// From each GPU's first work to its last, without pauses and counting windows.
    pub span_ns: u64,
    pub total_ns: u64,
    /// Before the call began: the program had not yet asked.
    pub host_ns: u64,
    /// From the start of a call that had not returned when the gap began.
    pub launch_ns: u64,
    /// The call had returned before the gap began.
    pub queued_ns: u64,
    /// The call is not in the trace.
    pub unknown_ns: u64,
    /// The gaps that make up `host_ns` and `launch_ns`.
    pub late_gaps: Gaps,
    pub queued_gaps: Gaps,
    pub unknown_gaps: Gaps,
    /// They add up to `host_ns`. The longest comes first.
    pub causes: Vec<(Cause, u64)>,
    /// Dispatches and copies that came too late in their file to be sorted in.
    pub misplaced: u64,
    /// How many dispatches and copies lack their launch call, and how many have it.
    work_by_call: [u64; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gaps {
    pub count: u64,
    pub total_ns: u64,
    pub median_ns: Option<u64>,
    pub longest_ns: Option<u64>,
}

impl Gaps {
    pub(super) fn of(gaps: &Distribution) -> Self {
        Self {
            count: gaps.count,
            total_ns: gaps.total_ns,
            median_ns: gaps.median_ns(),
            longest_ns: (gaps.count > 0).then_some(gaps.longest_ns),
        }
    }
}

impl Idle {
    /// Whether the trace has the launch calls of most work.
    pub fn knows_launches(&self) -> bool {
        self.work_by_call[1] > self.work_by_call[0]
    }

    /// A time's share of the span, from 0 to 1.
    pub fn share(&self, ns: u64) -> Option<f64> {
        ratio(ns, self.span_ns)
    }
}

/// A cause in one process.
pub struct FoundCause {
    pub cause: Cause,
    pub duration_ns: u64,
    pub label: Label,
    /// Of the idle time under that label.
    pub share: f64,
}

/// The longest comes first.
pub fn causes_in(timeline: &NamedTimeline) -> Vec<FoundCause> {
    let (totals, definitions) = (&timeline.followed.causes, &timeline.followed.definitions);
    let mut sampled = HashMap::<Label, Vec<(u32, u64)>>::default();
    for (&(label, function), &ns) in &totals.sampled_ns {
        // A call of HIP says more than the function inside HIP that it was in.
        if matches!(label, Label::Op(_) | Label::Outside) {
            sampled.entry(label).or_default().push((function, ns));
        }
    }
    let mut found = Vec::new();
    for (&label, &whole_ns) in &totals.ns_by_label {
        let (own, mut left_ns) = (timeline.cause(label), whole_ns);
        let functions = sampled.remove(&label).unwrap_or_default();
        // By chance, samples may stand for more time than there was.
        let sampled_ns = functions.iter().map(|&(_, ns)| ns as f64).sum::<f64>();
        for (function, ns) in functions {
            let share = ns as f64 / sampled_ns.max(whole_ns as f64);
            if share >= MIN_FUNCTION_SHARE {
                let duration_ns = ((share * whole_ns as f64) as u64).min(left_ns);
                left_ns -= duration_ns;
                let cause = Cause::Function {
                    name: definitions.functions.texts[function as usize].clone(),
                    op: matches!(own, Cause::Op(_)).then(|| own.name().into()),
                };
                found.push(FoundCause {
                    cause,
                    duration_ns,
                    label,
                    share,
                });
            }
        }
        found.push(FoundCause {
            cause: own,
            duration_ns: left_ns,
            label,
            share: left_ns as f64 / whole_ns as f64,
        });
    }
    found.retain(|each| each.duration_ns > 0);
    found.sort_by(|a, b| (b.duration_ns, a.cause.name()).cmp(&(a.duration_ns, b.cause.name())));
    found
}

#[derive(Default)]
pub struct IdleBuilder {
    gaps: GapTotals,
    causes: HashMap<Cause, u64>,
}

impl IdleBuilder {
    pub fn add(&mut self, timeline: &NamedTimeline) {
        self.gaps.merge(&timeline.followed.gaps);
        for found in causes_in(timeline) {
            let total = self.causes.entry(found.cause).or_default();
            *total = total.saturating_add(found.duration_ns);
        }
    }

    pub fn finish(self) -> Idle {
        let (gaps, mut causes) = (self.gaps, Vec::from_iter(self.causes));
        causes.sort_by(|a, b| (b.1, a.0.name()).cmp(&(a.1, b.0.name())));
        Idle {
            span_ns: gaps.span_ns(),
            total_ns: gaps.idle_ns(),
            host_ns: gaps.host_ns,
            launch_ns: gaps.late_gaps.total_ns.saturating_sub(gaps.host_ns),
            queued_ns: gaps.queued_gaps.total_ns,
            unknown_ns: gaps.unknown_gaps.total_ns,
            late_gaps: Gaps::of(&gaps.late_gaps),
            queued_gaps: Gaps::of(&gaps.queued_gaps),
            unknown_gaps: Gaps::of(&gaps.unknown_gaps),
            causes,
            misplaced: gaps.misplaced,
            work_by_call: gaps.work_by_call,
        }
    }
}
