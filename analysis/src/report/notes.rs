//! What the reader of a report must know before trusting it, each with its remedy.

use std::collections::BTreeMap;

use foldhash::HashSet;
use rooftrace_format::totals::MAX_KEYS;
use rooftrace_format::{PendingLaunch, Unattributed, short_name};
use rooftrace_roofline::releases::Fault;
use rooftrace_roofline::{Basis, Generation, Level, is_rdna};

use super::pytorch_advice;
use super::query::By;
use super::row::Row;
use super::summary::{GpuSummary, ProcessSummary, Summary};
use crate::units::{count, count_of, some_of, time};

/// Heads anything that shows figures from the simulated ROCm.
pub const SIMULATED: &str = "SIMULATED: these figures come from the simulated ROCm, not from a GPU";

const SET_LEVEL: &str = "Set the performance level with `sudo amd-smi set --perf-level stable_std`, \
     or write profile_standard to /sys/class/drm/card*/device/power_dpm_force_performance_level, \
     and record again";
const FREE_COUNTERS: &str = "Stop any other profiler or monitor that reads this GPU's counters. A \
     virtual or emulated GPU may have none: then declare each op's FLOPs and bytes";
const GIVE_CEILINGS: &str =
    "Run `rooftrace ceilings` on that GPU, or give its ceilings with --ceilings FILE";
const GIVE_BANDWIDTH: &str = "Give the memory's bandwidth, as in --ceilings 120GB/s, after a comma if \
     --ceilings has a value already. It is MT/s × bus bits ÷ 8,000: 120GB/s for LPDDR5X-7500 and \
     89.6GB/s for two channels of DDR5-5600. Or run `rooftrace ceilings` on that GPU";

/// Notes, then warnings, each with its kind.
pub fn remarks(summary: &Summary) -> Vec<(&'static str, String)> {
    labelled(notes(summary), warnings(summary))
}

/// Notes, then warnings, each with the word `note` or `warning`.
pub fn labelled(notes: Vec<String>, warnings: Vec<String>) -> Vec<(&'static str, String)> {
    let notes = notes.into_iter().map(|text| ("note", text));
    let warnings = warnings.into_iter().map(|text| ("warning", text));
    notes.chain(warnings).collect()
}

/// The warnings that hold even where no cost or roof is shown.
pub fn doubts_about_times(summary: &Summary) -> Vec<String> {
    let mut warnings = super::coverage::warnings(summary);
    warnings.extend(super::ranks::warnings(summary));
    warnings.extend(losses(summary));
    warnings.extend(unfinished_launches(summary));
    warnings.extend(summary.recorded_warnings.iter().cloned());
    for (&cause, time) in &summary.unattributed {
        let (_, why, remedy) = explain_in(summary, cause);
        warnings.push(format!(
            "{} ({}) unattributed: {why}. The ops that launched them lack that time. {remedy}",
            count_of(time.dispatches, "dispatch"),
            self::time(time.duration_ns as f64),
        ));
    }
    if summary.invalid_timestamps() > 0 {
        let is_imported = |each: &ProcessSummary| each.process.producer.starts_with("roc");
        let cause = match summary.processes.iter().any(is_imported) {
            true => "Unless the file was edited or its writer was killed, the",
            false => "The",
        };
        warnings.push(format!(
            "{} had invalid timestamps, zero or ending before they start. They are counted but \
             add no time. {cause} driver or firmware is at fault; a newer ROCm may cure it",
            count_of(summary.invalid_timestamps(), "record"),
        ));
    }
    warnings
}

/// What makes figures missing or doubtful.
pub fn warnings(summary: &Summary) -> Vec<String> {
    let mut warnings = doubts_about_times(summary);
    for gpu in &summary.gpus {
        let found = [
            counter_faults(gpu),
            missing_traffic(summary, gpu),
            missing_formulas(gpu),
            missing_roofs(summary, gpu),
        ];
        for warning in found.into_iter().flatten() {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    warnings.extend(calls_without_kernels(summary));
    warnings.extend(above_roof(summary));
    if summary.other_shape_dispatches > 0 {
        warnings.push(format!(
            "a process had over {} combinations of op, kernel and launch shape. {} beyond those \
             are listed under \"other shapes\", with their times but no counters",
            count(MAX_KEYS as u64),
            count_of(summary.other_shape_dispatches, "dispatch"),
        ));
    }
    warnings
}

/// How the figures were arrived at, and how to get more of them.
pub fn notes(summary: &Summary) -> Vec<String> {
    let mut notes = super::coverage::notes(summary);
    let total = &summary.time;
    if total.dispatches == 0 {
        notes.push(match summary.query.filters().as_str() {
            "" if summary.warm_up_dispatches > 0 => "no kernel ran after the last reset".into(),
            "" if summary
                .processes
                .iter()
                .any(|each| each.in_flight.count > 0) =>
            {
                "no kernel has been reported as finished".into()
            }
            "" if summary.window.is_some() => "no kernel was launched in this window".into(),
            "" if pytorch_advice::applies(summary) => pytorch_advice::NO_KERNELS.into(),
            "" => "no kernel dispatch was recorded; `rooftrace doctor -- CMD` looks for the cause"
                .into(),
            filters => format!("no kernel dispatch matches {filters}"),
        });
    }
    if summary.warm_up_dispatches > 0 {
        let dispatches = count_of(summary.warm_up_dispatches, "dispatch");
        notes.push(format!("left out as warm-up, before a reset: {dispatches}"));
    }
    if total.replaced > 0 {
        notes.push(format!(
            "{} ran while counters were collected, and took the mean time that the same kernel \
             and launch shape had without counters",
            count_of(total.replaced, "dispatch"),
        ));
    }
    if total.serialised > 0 {
        notes.push(format!(
            "{} ran only while counters were collected, which can change how long a kernel takes",
            count_of(total.serialised, "dispatch"),
        ));
    }
    if summary.costs_were_shared {
        notes.push(
            "some ops ran on several GPUs of one process; their calls and declared costs are \
             shared out by dispatches"
                .into(),
        );
    }
    notes.extend(super::idle_notes::notes(summary));
    notes.extend(missing_streams(summary));
    notes.extend(unseen_captures(summary));
    notes.extend(unseen_ggml(summary));
    notes.extend(uneven_estimates(summary));
    let costs = missing_costs(summary, summary.by());
    notes.extend(costs.or_else(|| pytorch_advice::ops_without_cost(summary)));
    notes
}

/// As [`explain`], with a remedy that suits the profiler that recorded the run.
pub fn explain_in(
    summary: &Summary,
    cause: Unattributed,
) -> (&'static str, &'static str, &'static str) {
    let (name, why, remedy) = explain(cause);
    let (why, remedy) = pytorch_advice::unattributed(summary, cause).unwrap_or((why, remedy));
    (name, why, remedy)
}

/// The name of a cause in JSON, what happened, and what to do.
pub fn explain(cause: Unattributed) -> (&'static str, &'static str, &'static str) {
    match cause {
        Unattributed::SharedQueue => (
            "shared_queue",
            "several threads were launching into one hardware queue",
            "Record with `--backend hip`, or set GPU_MAX_HW_QUEUES to at least the number of streams",
        ),
        Unattributed::GraphMismatch => (
            "graph_mismatch",
            "they were replayed from a graph, and fit no captured kernel or those of several ops",
            "Start rooftrace before the graph is captured, and put identical kernels on parallel \
             branches in one op; or record once without graphs",
        ),
        Unattributed::Dropped => (
            "dropped",
            "the record of their launch or op was dropped from a full queue",
            "Raise ROOFTRACE_QUEUE_KIB",
        ),
        Unattributed::Deferred => (
            "deferred",
            "their hardware queue was full, so the runtime submitted them later from its own thread",
            "Record with `--backend hip`, synchronise more often, or raise ROC_AQL_QUEUE_SIZE above \
             its default of 16384",
        ),
        Unattributed::TooDeep => (
            "too_deep",
            "their ops were nested more than 64 deep",
            "Nest fewer ops, and check that each op that begins also ends",
        ),
        Unattributed::TooManyThreads => (
            "too_many_threads",
            "their thread got no queue: over 4,096 threads were recording at once, or memory ran out",
            "Launch from fewer threads",
        ),
        Unattributed::UnseenCall => (
            "unseen_call",
            "HIP reported them, but rooftrace did not see the call that launched them",
            "A few at the start of a recording are normal. For more, use `rooftrace run --backend sdk`",
        ),
    }
}

/// Each once, although a split gives a name several rows.
fn names_of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    let mut seen = HashSet::default();
    let names = rows.into_iter().map(|row| short_name(&row.key.name));
    some_of(names.filter(|name| seen.insert(name.clone())))
}

/// After a crash or a hang, the oldest is the likeliest cause.
fn unfinished_launches(summary: &Summary) -> impl Iterator<Item = String> {
    const MAX_PROCESSES: usize = 8;
    const MAX_NAMED: usize = 16;
    let describe = |launch: &PendingLaunch| match launch.op.as_str() {
        "" => launch.kernel.clone(),
        op => format!("{} in the op {}", launch.kernel, short_name(op)),
    };
    let processes = summary.processes.iter();
    let affected = processes.filter(|each| !each.in_flight.oldest.is_empty());
    affected.take(MAX_PROCESSES).map(move |each| {
        let mut seen = HashSet::default();
        let mut oldest = Vec::from_iter(each.in_flight.oldest.iter().map(describe));
        oldest.retain(|launch| seen.insert(launch.clone()));
        if oldest.len() > MAX_NAMED {
            let more = oldest.drain(MAX_NAMED..).count();
            oldest.push(format!("and {more} more, which --format json lists"));
        }
        let doubt = match each.process.backend.as_str() {
            "hip" => {
                ". HIP reports kernels in batches, at the latest when the program synchronises, so \
                 some of these may have finished"
            }
            _ => "",
        };
        format!(
            "{} of {} had not been reported as finished when its trace was last written. \
             The oldest first, each once: {}{doubt}",
            count_of(each.in_flight.count, "launch"),
            each.worker.label(),
            oldest.join("; "),
        )
    })
}

fn losses(summary: &Summary) -> impl Iterator<Item = String> {
    let loss = summary.loss;
    let kinds = [
        (
            loss.gpu_records,
            "GPU record",
            "to a full queue or a failed write, so times and counts are too low. Raise \
             ROOFTRACE_QUEUE_KIB, or record to a faster disk with more room",
        ),
        (
            loss.unfinished,
            "GPU record",
            "because the work was launched but not reported back before the recording ended, so \
             the last calls lack their time. Where the program ends the recording, synchronise the \
             GPU first; otherwise record for longer, so that they matter less",
        ),
        (
            (loss.ops).saturating_sub(loss.ops_too_deep.saturating_add(loss.ops_without_queue)),
            "op",
            "to a full queue, so calls and declared costs are too low. Raise ROOFTRACE_QUEUE_KIB",
        ),
        (
            loss.ops_too_deep,
            "op",
            "to nesting more than 64 deep, so calls and declared costs are too low. Nest fewer \
             ops, and check that each op that begins also ends",
        ),
        (
            loss.ops_without_queue,
            "op",
            "because their thread got no queue: over 4,096 threads were recording at once, or \
             memory ran out. Record ops on fewer threads",
        ),
    ];
    let suffered = kinds.into_iter().filter(|&(lost, ..)| lost > 0);
    suffered.map(|(lost, noun, why)| format!("{} lost {why}", count_of(lost, noun)))
}

fn counter_faults(gpu: &GpuSummary) -> Option<String> {
    let name = format!("GPU {}", gpu.gpu.ordinal);
    let level = match gpu.gpu.performance_level.as_str() {
        "" => String::new(),
        level => format!(", at performance level `{level}`"),
    };
    // Only RDNA stops its counters at some performance levels.
    let may_be_level = is_rdna(&gpu.gpu.arch) && gpu.gpu.performance_level != "profile_standard";
    let fix = if may_be_level {
        SET_LEVEL
    } else {
        FREE_COUNTERS
    };
    let (invalid, samples) = (gpu.health.invalid_samples(), gpu.health.samples());
    let is_rdna4 = Generation::of(&gpu.gpu.arch) == Some(Generation::Rdna4);
    Some(if is_rdna4 && gpu.health.has_only_fetch_size() {
        "FETCH_SIZE on gfx12 leaves out 256-byte reads, so it is too low or zero at any \
         performance level. Record GL2C_EA_RDREQ_sum with its _32B_sum, _64B_sum and _128B_sum \
         counters, as `rooftrace run --counters` does, or use a newer SDK"
            .into()
    } else if gpu.health.zeros_may_be_true() {
        let otherwise = if may_be_level {
            SET_LEVEL
        } else {
            "Record GRBM_GUI_ACTIVE too, which tells"
        };
        format!(
            "the counters of {name} are left out: the few that were recorded are all zero, so \
             either they were not counting or the kernels did none of that work. {otherwise}"
        )
    } else if invalid > 0 && invalid == samples {
        format!("the counters of {name} are invalid: every one read zero{level}. {fix}")
    } else if gpu.health.cache_is_silent() {
        format!("the cache counters of {name} are invalid: all read zero{level}. {fix}")
    } else if invalid > 0 {
        format!(
            "{invalid} of {samples} counter samples of {name} are invalid, reading zero \
             throughout, and are left out. Stop any other profiler that uses the GPU"
        )
    } else {
        return None;
    })
}

fn missing_traffic(summary: &Summary, gpu: &GpuSummary) -> Option<String> {
    let doubt = match summary.processes[gpu.process].process.versions().sdk {
        Some(_) => "",
        None => "the recording does not say which release made it, and ",
    };
    let warning = || doubt.to_owned() + &Fault::HalfOfCacheCounted.known().warning();
    gpu.health.misses_memory_traffic().then(warning)
}

/// Only rooftrace's own traces name their SDK.
fn missing_streams(summary: &Summary) -> Option<String> {
    let fault = Fault::StreamCallbacksFail;
    let mut versions = summary.processes.iter().map(|each| each.process.versions());
    let has_fault = versions.any(|versions| versions.sdk.is_some() && versions.has(fault));
    has_fault.then(|| fault.known().warning())
}

fn missing_formulas(gpu: &GpuSummary) -> Option<String> {
    gpu.lacks_formulas.then(|| match gpu.gpu.arch.as_str() {
        "" => "the counters do not say which GPU they are from, so only FETCH_SIZE and WRITE_SIZE \
               can be used. Keep rocprofv3's agent_info.csv, rocprof-compute's sysinfo.csv or \
               rocprof's results.sysinfo.txt beside them"
            .into(),
        arch => format!(
            "rooftrace has no formulas for the counters of {arch}, so only FETCH_SIZE and \
             WRITE_SIZE can be used. Declare costs on ops instead"
        ),
    })
}

fn missing_roofs(summary: &Summary, gpu: &GpuSummary) -> Option<String> {
    let model = gpu.model();
    let Some(ceilings) = &gpu.ceilings else {
        return Some(match gpu.gpu.arch.is_empty() {
            true if pytorch_advice::applies(summary) => pytorch_advice::missing_roofs(&model),
            true => "the recording does not say which GPU it is from, so there are times but no \
                     roofs. Name the GPU, as in --ceilings mi300x; or, if the profiler wrote agent \
                     info or sysinfo, keep that beside it"
                .into(),
            false => format!(
                "the peaks of {model} are not known, so there are times but no roofs. \
                 {GIVE_CEILINGS}"
            ),
        });
    };
    let mut missing: Vec<_> = gpu
        .precisions_without_roof
        .iter()
        .map(|of| of.name())
        .collect();
    if ceilings.peak_flops_per_s(None).is_none() {
        missing = vec!["compute"];
    }
    if ceilings.bytes_per_s(Level::Memory).is_none() {
        missing.push("memory");
    }
    let remedy = match missing[..] {
        ["memory"] => GIVE_BANDWIDTH,
        _ => GIVE_CEILINGS,
    };
    let missing = missing.join(" or ");
    (!missing.is_empty()).then(|| format!("no {missing} roof is known for {model}. {remedy}"))
}

fn calls_without_kernels(summary: &Summary) -> Option<String> {
    let mut calls_by_name = BTreeMap::<&str, u64>::new();
    for row in summary
        .rows(By::Op)
        .iter()
        .filter(|row| row.calls_without_kernels > 0)
    {
        *calls_by_name.entry(&row.key.name).or_default() += row.calls_without_kernels;
    }
    let mut ops = Vec::from_iter(calls_by_name);
    ops.sort_by_key(|&(_, calls)| std::cmp::Reverse(calls));
    let describe = |&(name, calls): &(&str, u64)| {
        format!("{} of {}", count_of(calls, "call"), short_name(name))
    };
    let remedy = match misses_graph_calls(summary) {
        true => format!("{UNSEEN_GRAPHS}. Otherwise, declare"),
        false => "Declare".into(),
    };
    (!ops.is_empty()).then(|| {
        format!(
            "{} declared a cost but launched nothing, so those rates are too high. {remedy} a cost \
             only where a call launches kernels itself, outside any inner op",
            some_of(ops.iter().map(describe)),
        )
    })
}

const UNSEEN_GRAPHS: &str = "This HIP lacks rocprofiler-register, which hides its graphs from the \
    SDK. If the program captures graphs, use `rooftrace run`, or ROOFTRACE_BACKEND=hip, or \
    rooftrace's graph marks";

fn misses_graph_calls(summary: &Summary) -> bool {
    (summary.processes.iter()).any(|each| each.process.misses_graph_calls)
}

/// An op that ran only in an unseen capture has calls and no kernels.
fn unseen_captures(summary: &Summary) -> Option<String> {
    let is_idle = |row: &&Row| row.calls > 0 && row.time.dispatches == 0;
    let rows = summary.rows(By::Op);
    let has_work_outside_ops = summary.outside_ops.dispatches > 0;
    let idle = Vec::from_iter(rows.iter().filter(is_idle));
    (misses_graph_calls(summary) && has_work_outside_ops && !idle.is_empty()).then(|| {
        let names = names_of(idle);
        format!("some kernels ran outside any op, and {names} launched none. {UNSEEN_GRAPHS}")
    })
}

/// A ggml that the hooks saw and refused has left a warning of its own.
fn unseen_ggml(summary: &Summary) -> Option<String> {
    const KERNELS: [&str; 5] = [
        "mul_mat_q<",
        "mul_mat_vec_q<",
        "mul_mat_vec_f<",
        "rms_norm_f32<",
        "k_bin_bcast<",
    ];
    let is_ggmls = |row: &&Row| KERNELS.iter().any(|part| row.key.name.contains(part));
    let mut kernels = summary.rows(By::Kernel).iter().filter(is_ggmls).peekable();
    // Its products may have ops all the same, as calls into BLAS.
    let lacks_ops = kernels.peek().is_some() && kernels.all(|row| row.related.is_empty());
    let is_explained = (summary.recorded_warnings.iter()).any(|it| it.starts_with("ggml "));
    (lacks_ops && !is_explained).then(|| {
        "ggml's kernels have no ops. They get them under `rooftrace run`, unless --ops leaves ggml \
         out or the engine links ggml statically. For a static ggml, build with \
         -DBUILD_SHARED_LIBS=ON, or add the calls of rooftrace_ggml.h (docs/ggml.md)"
            .into()
    })
}

fn above_roof(summary: &Summary) -> Option<String> {
    let rows = summary.rows(summary.by());
    let above: Vec<&Row> = rows
        .iter()
        .rev()
        .filter(|row| row.is_above_roof())
        .collect();
    let is_declared = |row: &&Row| {
        let mut figures = row.flops.figure().into_iter().chain(row.memory().figure());
        figures.any(|figure| {
            matches!(
                figure.basis,
                Basis::Declared | Basis::Inferred | Basis::Mixed
            )
        })
    };
    let cause = match above.iter().any(is_declared) {
        true if above.iter().any(|row| row.calls_without_kernels > 0) => {
            "Calls that launched nothing add to the declared cost; failing that, the cost is too \
             high or the data came from a cache"
        }
        true => "Either the declared cost is too high, or the data came from a cache",
        false => "Traffic beyond L2 includes hits in the Infinity Cache, which outruns memory",
    };
    (!above.is_empty()).then(|| {
        format!(
            "above the roof: {}. {cause}",
            names_of(above.iter().copied())
        )
    })
}

/// Only where it concerns a hundredth of the GPU time and a tenth of the row's.
fn uneven_estimates(summary: &Summary) -> Option<String> {
    let matters = |row: &&Row| {
        row.uneven_ns > (summary.time.duration_ns / 100).max(row.time.duration_ns / 10)
    };
    let rows = summary.rows(summary.by()).iter().filter(matters);
    let names = names_of(rows);
    (!names.is_empty()).then(|| {
        format!(
            "the estimates for {names} rest on dispatches of one kernel and launch shape whose \
             durations differ widely, so their work may differ too. Give such calls their own ops \
             or shapes, or declare costs"
        )
    })
}

/// Why no row of a list has FLOPs, or none has bytes, and how to get them.
pub fn missing_costs(summary: &Summary, by: By) -> Option<String> {
    let rows = summary.rows(by);
    let has_flops = rows.iter().any(|row| row.flops.figure().is_some());
    let has_bytes = rows.iter().any(|row| row.memory().figure().is_some());
    let was_counted = |gpu: &GpuSummary| gpu.health.samples() > 0 || gpu.lacks_formulas;
    let could_count = |each: &GpuSummary| {
        let versions = summary.processes[each.process].process.versions();
        was_counted(each) || each.gpu.arch.is_empty() || versions.can_count_on(&each.gpu.arch)
    };
    let cannot_count = !summary.gpus.is_empty() && !summary.gpus.iter().any(could_count);
    let op_has_cost = |row: &Row| row.flops.figure().or(row.memory().figure()).is_some();
    let is_all_collectives = !rows.is_empty() && rows.iter().all(|row| row.traffic.is_some());
    let note = if summary.time.dispatches == 0 || (has_flops && has_bytes) || is_all_collectives {
        return None;
    } else if pytorch_advice::applies(summary) {
        pytorch_advice::missing_costs(summary, by)
    } else if by.is_of_calls() && rows.is_empty() {
        "the run has no inferred calls. `rooftrace run` finds those into ggml, BLAS and RCCL, \
         unless --ops is off"
    } else if by == By::Op && rows.is_empty() {
        "the run has no ops. Mark them with rooftrace's API or with ROCTx ranges"
    } else if !has_flops && !has_bytes && summary.rows(By::Op).iter().any(op_has_cost) {
        "costs belong to ops: see --by op. Kernels get theirs from `run --counters`, which needs the \
         sdk back end"
    } else if !has_flops && !has_bytes && cannot_count {
        "FLOPs and bytes are unknown, so rows rank by time. For a roofline, declare costs on ops: \
         rooftrace cannot count them on this GPU with this ROCm"
    } else if !has_flops && !has_bytes && !summary.gpus.iter().any(was_counted) {
        "FLOPs and bytes are unknown, so rows rank by time. For a roofline, declare costs on ops \
         or record with `rooftrace run --counters`"
    } else if !has_flops && !has_bytes {
        "FLOPs and bytes are unknown, so rows rank by time: the recorded counters give neither"
    } else if !has_flops && summary.gpus.iter().all(|each| is_rdna(&each.gpu.arch)) {
        "FLOPs are unknown: this GPU has no FLOP counters. Declare them on ops"
    } else if !has_flops {
        "FLOPs are unknown: they were neither declared nor counted"
    } else {
        "bytes are unknown: they were neither declared nor counted"
    };
    Some(note.into())
}
