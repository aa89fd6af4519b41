//! Findings about a GPU that waits.

use rooftrace_format::HipCallKind;

use super::finding::{Finding, idle_share, outcome, phase_of};
use crate::report::fix::{Fix, Subject};
use crate::report::idle::Gaps;
use crate::report::naming::{Cause, quoted};
use crate::report::pytorch_advice;
use crate::report::query::By;
use crate::report::steps::{FoundBy, Phase};
use crate::report::summary::Summary;
use crate::units::{count_of, percent, time};

/// From this share of a step, the host is called the limit.
const LIMIT_SHARE: f64 = 0.4;
/// One cause is named if removing it gains this much of what a perfect host would.
const MAIN_CAUSE_SHARE: f64 = 0.5;
const SHORT_GAP_NS: u64 = 100_000;
/// A graph of fewer launches saves little.
const LAUNCHES_FOR_A_GRAPH: u64 = 8;

/// `52 gaps with a median of 41.0 µs`
fn describe(gaps: Gaps) -> Option<String> {
    let median = time(gaps.median_ns? as f64);
    Some(match gaps.count {
        1 => format!("one gap of {median}"),
        count if gaps.longest_ns? > gaps.total_ns / 2 => {
            format!(
                "{}, the longest {}",
                count_of(count, "gap"),
                time(gaps.longest_ns? as f64)
            )
        }
        count => format!("{} with a median of {median}", count_of(count, "gap")),
    })
}

fn first_of(summary: &Summary, subject: Subject) -> Option<&Fix> {
    summary.fixes.iter().find(|fix| fix.subject == subject)
}

pub fn waits_for_host(summary: &Summary) -> Option<Finding> {
    let (host, idle) = (first_of(summary, Subject::Host)?, &summary.idle);
    let phase = phase_of(summary, host);
    let gaps = phase.map_or(idle.late_gaps, |phase| phase.late_gaps);
    let (share, of) = idle_share(summary, phase, gaps.total_ns)?;
    let verdict = match host.gain_ns? as f64 >= LIMIT_SHARE * host.step_ns as f64 {
        true => "The host is the limit",
        false => "The host holds the GPU back",
    };
    let mut text = format!(
        "{verdict}: the GPU is idle for {} of {of}, in which it waits {} for launches ({}).",
        percent(share),
        time(gaps.total_ns as f64),
        describe(gaps)?,
    );
    let next_step = match main_cause(summary, host, gaps) {
        Some((cause, fix)) => {
            let (_, cause_ns) = idle.causes.iter().find(|(known, _)| known == cause)?;
            text += &format!(
                " The launching thread is mostly {}, which idles the GPU for {} in all. Without \
                 that time, {}.",
                place(cause),
                time(*cause_ns as f64),
                outcome(fix)?,
            );
            if !matches!(cause, Cause::Function { .. }) {
                text += &sampled_functions(summary, Some(cause));
            }
            remedy(summary, cause)
        }
        None => {
            text += &format!(" With a host that keeps up, {}.", outcome(host)?);
            text += &sampled_functions(summary, None);
            general_remedy(summary, phase, gaps)
        }
    };
    Some(Finding {
        kind: "host",
        text,
        next_step,
        at_stake_ns: host.at_stake_ns().min(idle.late_gaps.total_ns),
    })
}

/// The cause whose removal gains most of what a perfect host would.
fn main_cause<'a>(summary: &'a Summary, host: &Fix, gaps: Gaps) -> Option<(&'a Cause, &'a Fix)> {
    let (cause, fix) = summary.fixes.iter().find_map(|fix| match &fix.subject {
        Subject::Cause(cause) if fix.phase == host.phase => Some((cause, fix)),
        _ => None,
    })?;
    let is_between_ops = match (cause, summary.steps.as_ref().map(|it| &it.found_by)) {
        (Cause::Op(name), Some(FoundBy::Ranges(ranges))) => ranges.contains(name),
        _ => *cause == Cause::OutsideOps,
    };
    let is_overhead = is_between_ops && are_many_and_short(gaps);
    (!is_overhead && fix.gain_ns? as f64 >= MAIN_CAUSE_SHARE * host.gain_ns? as f64)
        .then_some((cause, fix))
}

/// Such gaps are the cost of launching, and no one piece of work.
fn are_many_and_short(gaps: Gaps) -> bool {
    gaps.median_ns < Some(SHORT_GAP_NS) && gaps.longest_ns < Some(gaps.total_ns / 3)
}

/// A sentence with the functions that idle the GPU most: within this cause, or in all.
fn sampled_functions(summary: &Summary, within: Option<&Cause>) -> String {
    const SHOWN: usize = 3;
    let functions = summary.idle.causes.iter().filter_map(|(cause, ns)| {
        let Cause::Function { name, op } = cause else {
            return None;
        };
        let around = op.clone().map_or(Cause::OutsideOps, Cause::Op);
        (within.is_none_or(|within| *within == around))
            .then(|| format!("{} ({})", quoted(By::Op, name), time(*ns as f64)))
    });
    match Vec::from_iter(functions.take(SHOWN)).join(", ").as_str() {
        "" => String::new(),
        functions => format!(" By its samples, it runs {functions}."),
    }
}

fn place(cause: &Cause) -> String {
    let name = quoted(By::Op, cause.name());
    match cause {
        Cause::OutsideOps | Cause::Unknown => "outside every op".into(),
        Cause::Function { op: Some(op), .. } => {
            format!("in the function {name}, within {}", quoted(By::Op, op))
        }
        Cause::Function { op: None, .. } => format!("in the function {name}"),
        Cause::Op(_) | Cause::HipCall(_) => format!("in {name}"),
    }
}

fn remedy(summary: &Summary, cause: &Cause) -> String {
    let is_own = (summary.processes.iter()).all(|each| each.process.backend_name().is_some());
    let look_closer = match cause {
        Cause::Op(_) | Cause::OutsideOps if summary.has_stack_samples => {
            " In time without samples, it slept or waited for a CPU."
        }
        Cause::Op(_) | Cause::OutsideOps if is_own => {
            " `rooftrace run --cpu` names the functions that it runs."
        }
        Cause::OutsideOps => " Put ranges around it to learn what it is.",
        _ => "",
    };
    let remedy = match cause.hip_kind() {
        Some(HipCallKind::Synchronise) => {
            "Synchronise less often, or launch the next work before waiting for the last."
        }
        Some(HipCallKind::Copy) => {
            "Keep that data on the GPU, or copy it asynchronously from pinned memory."
        }
        Some(HipCallKind::Allocation) => "Allocate once, and reuse the memory.",
        Some(HipCallKind::Loading) => "Load code and instantiate graphs once, and reuse them.",
        _ => "Shorten that work, or do it while the GPU is busy.",
    };
    format!("{remedy}{look_closer}")
}

fn general_remedy(summary: &Summary, phase: Option<&Phase>, gaps: Gaps) -> String {
    let is_one_gap = gaps.longest_ns > Some(gaps.total_ns / 2);
    let has_many_launches = phase.is_none_or(|it| it.typical.dispatches >= LAUNCHES_FOR_A_GRAPH);
    let remedy = if is_one_gap && phase.is_none_or(|phase| phase.count == 1) {
        "One gap is most of it: look at it in Perfetto, or leave start-up out with --from."
    } else if is_one_gap || !has_many_launches {
        "Prepare the next step while the GPU runs this one, or shorten the causes of idle \
         time that `rooftrace report` lists."
    } else if phase.is_some_and(|it| it.typical.graph_dispatches > it.typical.dispatches / 2) {
        "Graphs are in use already, so prepare the next step while the GPU runs this one, or use \
         larger batches."
    } else if pytorch_advice::applies(summary) {
        "Launch the kernels as a graph, as `torch.compile(mode=\"reduce-overhead\")` does, or use \
         larger batches."
    } else {
        "Launch the kernels as a HIP graph, fuse them, or use larger batches."
    };
    remedy.into()
}

pub fn queued_gaps(summary: &Summary) -> Option<Finding> {
    let (fix, idle) = (first_of(summary, Subject::QueuedGaps)?, &summary.idle);
    Some(Finding {
        kind: "gaps",
        text: format!(
            "The GPU loses {} between kernels that were already queued, in {}. Without them, {}.",
            time(idle.queued_ns as f64),
            describe(idle.queued_gaps)?,
            outcome(fix)?,
        ),
        next_step: "Fuse short kernels, so that there are fewer.".into(),
        at_stake_ns: fix.at_stake_ns().min(idle.queued_ns),
    })
}
