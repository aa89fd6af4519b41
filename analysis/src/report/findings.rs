//! What to fix first, in plain sentences.

mod finding;
mod host;
mod work;

pub use finding::Finding;

use super::steps::{Difference, Phase, Steps};
use super::summary::Summary;
use crate::units::{count, count_of, percent, time};
use finding::{idle_share, step_words};

const MAX_FINDINGS: usize = 3;
/// Only the best op is named if it has less of the time at stake.
const MIN_SHARE: f64 = 0.02;
/// A step is an outlier if it takes this many times the median.
const OUTLIER_FACTOR: u64 = 2;
/// With fewer steps, the median says too little.
const MIN_STEPS_FOR_OUTLIERS: u64 = 8;

/// At most three, with the most time to win first.
pub fn findings(summary: &Summary) -> Vec<Finding> {
    let mut found = Vec::new();
    if summary.query.names.is_empty() && !summary.lacks_work() {
        found.extend(host::waits_for_host(summary));
        found.extend(host::queued_gaps(summary));
        found.extend(unknown_idle_time(summary));
        found.extend(communication(summary));
        found.extend(gpus_take_turns(summary));
        let phases = summary.steps.iter().flat_map(|steps| &steps.phases);
        found.extend(phases.filter_map(outliers).max_by_key(|it| it.at_stake_ns));
    }
    let least_ns = (MIN_SHARE * whole_ns(summary) as f64) as u64;
    found.retain(|finding| finding.at_stake_ns >= least_ns.max(1));
    found.extend(work::best(summary, least_ns));
    found.sort_by_key(|finding| std::cmp::Reverse(finding.at_stake_ns));
    found.truncate(MAX_FINDINGS);
    found
}

/// The time that findings are held against: that of the steps, or else that of one GPU.
fn whole_ns(summary: &Summary) -> u64 {
    let in_steps_ns = summary.steps.as_ref().map(Steps::total_ns);
    in_steps_ns.unwrap_or(u64::MAX).min(summary.span_ns())
}

/// A step is idle only while no GPU works, which hides that each may wait for the others.
fn gpus_take_turns(summary: &Summary) -> Option<Finding> {
    const MIN_WAITING_SHARE: f64 = 0.25;
    let steps = summary.steps.as_ref()?;
    let phase = steps.main_phase();
    let gpus = summary
        .gpus
        .iter()
        .filter(|gpu| gpu.process == steps.process)
        .count();
    let busy_ns = (phase.typical.duration_ns - phase.typical.idle_ns) as f64;
    let work_ns: f64 = phase.parts.iter().map(|part| part.duration_ns as f64).sum();
    let waiting_ns = busy_ns - work_ns / gpus as f64;
    let share = waiting_ns / phase.typical.duration_ns as f64;
    (gpus > 1 && share >= MIN_WAITING_SHARE).then(|| Finding {
        kind: "turns",
        text: format!(
            "The {gpus} GPUs take turns: on average, each waits for the others for {} of a \
             typical {} ({}).",
            percent(share),
            step_words(&phase.name),
            time(waiting_ns),
        ),
        next_step: "Launch on every GPU before waiting for any, split each layer across them, or \
                    keep several batches in flight."
            .into(),
        at_stake_ns: (waiting_ns * phase.count as f64) as u64,
    })
}

fn unknown_idle_time(summary: &Summary) -> Option<Finding> {
    const MIN_UNKNOWN_SHARE: f64 = 0.1;
    let idle = &summary.idle;
    let phase = summary.steps.as_ref().map(|steps| steps.main_phase());
    let (share, of) = idle_share(summary, phase, idle.unknown_ns)?;
    if idle.unknown_ns <= idle.total_ns / 2 || share < MIN_UNKNOWN_SHARE {
        return None;
    }
    let whole_ns = phase.map_or(whole_ns(summary), |it| {
        it.median_ns.saturating_mul(it.count)
    });
    Some(Finding {
        kind: "idle",
        text: format!(
            "The GPU is idle for {} of {of}. The trace does not say why, as it lacks the launch \
             calls.",
            percent(share),
        ),
        next_step: format!("{}.", super::idle_notes::how_to_get_launch_calls(summary)),
        at_stake_ns: (share * whole_ns as f64) as u64,
    })
}

fn communication(summary: &Summary) -> Option<Finding> {
    let all = summary.communication.as_ref()?;
    let exposed_ns = (all.duration_ns - all.overlapped_ns) / all.workers as u64;
    let share = |ns| summary.idle.share(ns).map(percent);
    Some(match &all.awaited {
        Some(awaited) if awaited.wait_ns > exposed_ns / 4 => {
            let worker = awaited.worker.label();
            Finding {
                kind: "rank",
                text: format!(
                    "The other ranks wait for {worker}: each spends {} longer in collectives than \
                     it does.",
                    time(awaited.wait_ns as f64),
                ),
                next_step: format!(
                    "Report on the trace of {worker} alone, and see with `--split rank` which ops \
                     take longer there."
                ),
                at_stake_ns: awaited.wait_ns,
            }
        }
        _ => Finding {
            kind: "communication",
            text: format!(
                "Communication with no compute beside it takes {} of the run ({} on each GPU).",
                share(all.duration_ns - all.overlapped_ns)?,
                time(exposed_ns as f64),
            ),
            next_step: "Overlap collectives with compute on a second stream, or split the model \
                        over fewer GPUs."
                .into(),
            at_stake_ns: exposed_ns,
        },
    })
}

/// The first step of a phase is slow in any engine.
fn outliers(phase: &Phase) -> Option<Finding> {
    let slowest = &phase.slowest;
    let is_first = (phase.samples.first()).is_some_and(|it| it.number == slowest.number);
    if phase.count < MIN_STEPS_FOR_OUTLIERS
        || slowest.duration_ns / OUTLIER_FACTOR < phase.median_ns
        || is_first
    {
        return None;
    }
    let usual_ns = phase.median_ns.saturating_mul(phase.count);
    let excess_ns = phase.total_ns.saturating_sub(usual_ns);
    let why = phase.differences.first().map(Difference::describe);
    Some(Finding {
        kind: "slow_steps",
        text: format!(
            "Slow steps add {} to {}. The slowest, step {}, took {} against a median of {}{}.",
            time(excess_ns as f64),
            count_of(phase.count, &step_words(&phase.name)),
            count(slowest.number),
            time(slowest.duration_ns as f64),
            time(phase.median_ns as f64),
            why.map_or(String::new(), |why| format!(", with {why}")),
        ),
        next_step: format!(
            "Report on it alone with `--steps {}`; `--by step` lists them all.",
            slowest.number
        ),
        at_stake_ns: excess_ns,
    })
}
