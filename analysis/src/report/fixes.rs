//! What each of the likeliest changes would gain, by replaying a few steps with that change.

mod estimator;

use foldhash::HashMap;

use self::estimator::{Estimator, headroom_ns, subject_of, time_of_one_worker_ns};
use super::fix::{Fix, Subject};
use super::naming::NamedTimeline;
use super::query::{By, Grouping, Split};
use super::row::Row;
use super::steps::FoundBy;
use super::summary::Summary;
use crate::timeline::excerpt::Excerpt;
use crate::timeline::replay::{Change, Replay};

/// A change that could win less of a step is not listed.
const MIN_SHARE: f64 = 0.005;

/// The rows from which ops and kernels get their roofs.
pub const GROUPINGS: [Grouping; 2] = {
    let split = Split {
        shape: false,
        role: false,
        phase: true,
        gpu: false,
        rank: false,
    };
    [
        Grouping { by: By::Op, split },
        Grouping {
            by: By::Kernel,
            split,
        },
    ]
};

/// The most to win comes first.
pub fn estimate(timeline: &NamedTimeline, summary: &Summary) -> Vec<Fix> {
    let rows = GROUPINGS.map(|grouping| {
        let rows = summary.rows_of(grouping).iter();
        HashMap::from_iter(
            rows.filter_map(|row| Some(((&*row.key.name, row.key.phase.as_deref()?), row))),
        )
    });
    let (followed, mut fixes) = (&timeline.followed, Vec::new());
    let mut in_steps_ns = HashMap::<*const Row, f64>::default();
    let mut add = |excerpt: &Excerpt, phase: Option<_>, steps, step_ns| {
        let replay = Replay::of(excerpt, &followed.definitions.hip_kinds);
        let is_sound = !summary.lacks_work() && (phase.is_some() || followed.ending_is_typical);
        let replay = replay.filter(|_| is_sound);
        let estimator = Estimator {
            timeline,
            rows: &rows,
            lists_kernels: summary.query.by == Some(By::Kernel),
            excerpt,
            replay: replay.map(|it| (it.step_ns(Change::default()), it)),
            blank: Fix {
                subject: Subject::Host,
                phase,
                steps,
                step_ns,
                headroom_ns: None,
                gain_ns: None,
                hidden_by: None,
            },
        };
        let matters = |fix: &Fix| {
            let ns = fix.gain_ns.max(fix.headroom_ns).unwrap_or(0);
            ns > 0 && ns as f64 >= MIN_SHARE * step_ns as f64
        };
        let all = [estimator.of_host(), estimator.of_work()];
        fixes.extend(all.into_iter().flatten().filter(matters));
        (estimator.times_by_row().into_iter()).for_each(|(row, times)| {
            *in_steps_ns.entry(row).or_default() += times.mean_ns() * steps as f64
        });
    };
    let phases = Vec::from_iter(
        followed
            .steps
            .iter()
            .flat_map(|it| it.series.with_excerpts()),
    );
    for each in &phases {
        let (phase, steps) = (timeline.phase_name(each.phase), &each.durations);
        let median_ns = steps.median_ns().unwrap_or(0);
        add(&each.excerpt, Some(phase), steps.count, median_ns);
    }
    if phases.is_empty() {
        let gpus = (summary.gpus.iter()).filter(|gpu| gpu.process == timeline.process);
        let span_ns = match summary.lacks_work() {
            true => followed.gaps.busy_ns,
            false => followed.gaps.span_ns(),
        };
        add(
            &followed.ending,
            None,
            1,
            span_ns / gpus.count().max(1) as u64,
        );
    } else {
        fixes.extend(outside_steps(summary, &in_steps_ns));
    }
    fixes.sort_by_key(|fix| std::cmp::Reverse((fix.at_stake_ns(), fix.headroom_ns)));
    fixes
}

/// The op or kernel with the most to save among those that run mostly outside the steps, as a
/// prompt does before graphs are replayed. No replay has it, so its gain is unknown.
fn outside_steps(summary: &Summary, in_steps_ns: &HashMap<*const Row, f64>) -> Option<Fix> {
    let [ops, kernels] = GROUPINGS.map(|grouping| summary.rows_of(grouping));
    let step_ranges = match summary.steps.as_ref().map(|steps| &steps.found_by) {
        Some(FoundBy::Ranges(names)) => &names[..],
        _ => &[],
    };
    let lists_ops = summary.query.by != Some(By::Kernel);
    let ops = ops
        .iter()
        .filter(|row| lists_ops && !step_ranges.contains(&row.key.name));
    // The runtime's own kernels load the model.
    let is_loose = |row: &&Row| row.related.is_empty() && !row.key.name.starts_with("__amd_rocclr");
    let rows = (ops.map(|row| (By::Op, row)))
        .chain(kernels.iter().filter(is_loose).map(|row| (By::Kernel, row)));
    let outside = rows.filter_map(|(by, row)| {
        let whole_ns = time_of_one_worker_ns(row);
        let within_ns = in_steps_ns
            .get(&(row as *const Row))
            .copied()
            .unwrap_or(0.0);
        let duration_ns = whole_ns.saturating_sub(within_ns as u64);
        let kernel_ns = row.time.duration_ns / row.time.dispatches.max(1);
        (duration_ns > whole_ns / 2).then(|| Fix {
            subject: subject_of(by, row, duration_ns, kernel_ns),
            phase: None,
            steps: 1,
            step_ns: summary.span_ns(),
            headroom_ns: Some(headroom_ns(row, duration_ns)),
            gain_ns: None,
            hidden_by: None,
        })
    });
    let largest = outside.max_by_key(|fix| fix.headroom_ns)?;
    (largest.headroom_ns? as f64 > MIN_SHARE * largest.step_ns as f64).then_some(largest)
}
