//! What the reader must know about a report's idle time, steps and clocks.

use super::pytorch_advice;
use super::summary::{GpuSummary, Summary};
use crate::units::{count_of, percent, time};

/// Below this share of its peak, a clock is worth a note.
const LOW_CLOCK_SHARE: f64 = 0.85;

pub fn notes(summary: &Summary) -> Vec<String> {
    let (idle, mut notes) = (&summary.idle, Vec::new());
    if summary.loss.gpu_records > 0 || summary.time.untimed > 0 {
        let note = "kernels that are missing or have no time count as idle time";
        notes.extend((idle.total_ns > 0).then(|| note.to_owned()));
    }
    if summary.broken_steps > 0 {
        let steps = count_of(summary.broken_steps, "step");
        notes.push(format!(
            "left out of the times of steps: {steps} with a pause or a counting window"
        ));
    }
    if idle.misplaced > 0 {
        notes.push(format!(
            "idle time may be too high, since {} came too late in the file to be sorted in",
            count_of(idle.misplaced, "record"),
        ));
    }
    if summary.calls_were_matched_by_order {
        notes.push(format!(
            "some calls have no launch time, as in a graph. For {}, they and their costs were \
             matched to their op's dispatches by order",
            summary.query.time_filters().join(" "),
        ));
    }
    notes.extend(summary.gpus.iter().filter_map(low_clock).take(1));
    notes
}

fn low_clock(each: &GpuSummary) -> Option<String> {
    let (mean_mhz, peak_mhz) = (each.sensors.mean_clock_mhz?, f64::from(each.gpu.clock_mhz));
    let watts = each.sensors.mean_watts.map(|it| format!(" and {it:.0} W"));
    let celsius = (each.sensors.highest_celsius).map(|it| format!(", up to {it:.0} °C"));
    (mean_mhz < LOW_CLOCK_SHARE * peak_mhz).then(|| {
        format!(
            "while busy, GPU {} ran at a mean of {mean_mhz:.0} MHz{}{}. That is {} of the \
             {peak_mhz:.0} MHz that its peak compute roofs assume, so part of the headroom is the \
             clock's. Check its power limit, cooling and performance level with `amd-smi metric`",
            each.gpu.ordinal,
            watts.unwrap_or_default(),
            celsius.unwrap_or_default(),
            percent(mean_mhz / peak_mhz),
        )
    })
}

/// Why some idle time is unknown, and what to do. `None` if little is.
pub fn about_unknown_idle_time(summary: &Summary) -> Option<String> {
    let idle = &summary.idle;
    (idle.unknown_ns > idle.total_ns / 10 && !summary.lacks_work()).then(|| {
        format!(
            "The trace lacks the launch calls for {} of it. {}.",
            time(idle.unknown_ns as f64),
            how_to_get_launch_calls(summary),
        )
    })
}

pub fn how_to_get_launch_calls(summary: &Summary) -> &'static str {
    let mut processes = summary.processes.iter().map(|each| &each.process);
    if pytorch_advice::applies(summary) {
        "Call torch.cuda.synchronize() before the profiler starts, and before each of its steps"
    } else if processes.all(|process| process.backend_name().is_some()) {
        "Record it again with this release, and with `--backend hip` if it stays unknown"
    } else {
        "Record HIP's calls too, as `rocprofv3 --kernel-trace --hip-trace` and `rooftrace run` do"
    }
}
