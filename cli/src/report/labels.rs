//! The words that tables, plots and pages use for rows and GPUs.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rooftrace_analysis::report::{Amount, By, GpuSummary, Key, Row, Summary};
use rooftrace_analysis::units::{count, count_of, metric, time};
use rooftrace_format::{printable, short_name};
use rooftrace_roofline::{Basis, Ceilings, Level, Precision};

use super::grid::elide;

const MAX_OP_WIDTH: usize = 60;

/// Such as `serve: 1,128 dispatches, 66.1 ms of GPU time`.
pub fn headline(summary: &Summary) -> String {
    let mut line = format!(
        "{}: {}, {} of GPU time",
        summary.title(),
        count_of(summary.time.dispatches, "dispatch"),
        time(summary.time.duration_ns as f64),
    );
    if let Some(window) = summary.window {
        line += &format!(" in window {window}");
    }
    if summary.processes.len() > 1 {
        let processes = count_of(summary.processes.len() as u64, "process");
        line += &format!(", summed over {processes}");
    }
    match summary.query.filters().as_str() {
        "" => line,
        filters => format!("{line} ({filters})"),
    }
}

/// With the time that it is a share of. Only the idle time follows phases and spans of time.
pub fn busy_share(summary: &Summary, gpu: &GpuSummary) -> Option<(f64, u64)> {
    let (query, idle, activity) = (&summary.query, &summary.idle, &gpu.activity);
    let is_part = !query.phases.is_empty() || query.steps.is_some() || query.from_ns.is_some();
    match summary.gpus.len() {
        1 if is_part => Some((idle.share(idle.span_ns - idle.total_ns)?, idle.span_ns)),
        _ => Some((
            activity.busy_share()?,
            activity.busy_ns + activity.idle_ns(),
        )),
    }
}

/// A short name for each key. Different names that shorten alike are numbered.
pub fn short_names<'a>(by: By, keys: impl IntoIterator<Item = &'a Key>) -> Vec<String> {
    let mut full_names: HashMap<String, HashMap<&str, usize>> = HashMap::default();
    let label = |key: &'a Key| {
        let short = shorten(by, &key.name);
        let known = full_names.entry(short.clone()).or_default();
        let next = known.len() + 1;
        match *known.entry(&key.name).or_insert(next) {
            1 => short,
            number => format!("{short} #{number}"),
        }
    };
    keys.into_iter().map(label).collect()
}

pub fn shorten(by: By, name: &str) -> String {
    match by {
        By::Kernel => printable(&short_name(name)).into_owned(),
        By::Op | By::Call | By::Layer => elide(&printable(name), MAX_OP_WIDTH),
    }
}

/// The facets of a split row, such as `4x8, decode, GPU 1`.
pub fn facets(key: &Key) -> String {
    let op = key.op.as_ref().map(|op| format!("in {op}"));
    let texts = [&key.role, &key.shape, &key.phase].map(|text| text.as_deref().map(str::to_owned));
    let gpu = key.gpu.map(|ordinal| format!("GPU {ordinal}"));
    let worker = key.worker.as_ref().map(|worker| worker.label());
    let known = [op].into_iter().chain(texts).chain([gpu, worker]).flatten();
    Vec::from_iter(known.filter(|text| !text.is_empty())).join(", ")
}

/// Work outside every phase has the empty name.
pub fn phase(name: &str) -> &str {
    match name {
        "" => "(no phase)",
        name => name,
    }
}

/// Such as `declared` or `estimated 6 of 120`.
pub fn basis(amount: &Amount) -> Option<String> {
    let figure = amount.figure()?;
    Some(match figure.basis {
        Basis::Estimated if figure.samples > 0 => {
            let (samples, of) = (count(figure.samples), count(amount.sampled_from));
            format!("estimated {samples} of {of}")
        }
        basis => basis.name().into(),
    })
}

/// That of the FLOPs and that of the bytes, said once if they agree.
pub fn bases(row: &Row) -> Option<String> {
    Some(match (basis(&row.flops), basis(row.memory())) {
        (None, None) => return None,
        (Some(flops), Some(bytes)) if flops == bytes => flops,
        (Some(flops), Some(bytes)) => format!("FLOPs {flops}, bytes {bytes}"),
        (Some(flops), None) => format!("FLOPs {flops}"),
        (None, Some(bytes)) => format!("bytes {bytes}"),
    })
}

/// `GPU 0`, or `8 GPUs`.
pub fn gpu_names(model: &[&GpuSummary]) -> String {
    match model {
        [only] => format!("GPU {}", only.gpu.ordinal),
        _ => {
            let ordinals: BTreeSet<_> = model.iter().map(|each| each.gpu.ordinal).collect();
            let ordinals: Vec<_> = ordinals.iter().map(u32::to_string).collect();
            format!("GPU {}", ordinals.join(","))
        }
    }
}

/// A compute roof, named by every precision that has it.
pub struct ComputeRoof {
    pub name: String,
    pub flops_per_s: f64,
    /// Whether much of some row's arithmetic lies under it.
    pub is_used: bool,
}

/// The roofs that matter to these rows, highest first.
pub fn compute_roofs(ceilings: &Ceilings, rows: &[Row]) -> Vec<ComputeRoof> {
    let mut used: BTreeSet<_> = BTreeSet::new();
    let mut used_rates = Vec::new();
    for row in rows {
        used.extend(row.declared_precisions.iter().copied());
        let pipes = row.counted.flops_by_pipe.iter();
        let amounts = pipes.filter_map(|(pipe, sum)| Some((pipe, sum.total()?.value)));
        let main = amounts.filter(|&(_, flops)| flops > 0.0);
        if let Some((pipe, _)) = main.max_by(|a, b| a.1.total_cmp(&b.1)) {
            used_rates.extend(pipe.flops_per_s(ceilings));
        }
    }
    let peak = |&precision: &Precision| ceilings.peak_flops_per_s(Some(precision));
    used_rates.extend(used.iter().filter_map(peak));
    if used_rates.is_empty() {
        used_rates.extend(ceilings.peak_flops_per_s(None));
    }

    let mut all: Vec<_> = ceilings.compute_roofs().collect();
    all.sort_by(|a, b| b.2.total_cmp(&a.2).then(b.0.cmp(&a.0)));
    let roofs = all.chunk_by(|a, b| a.2 == b.2).map(|alike| {
        let units = alike.chunk_by(|a, b| a.0 == b.0).map(|of_unit| {
            let precisions: Vec<_> = of_unit.iter().map(|roof| roof.1.name()).collect();
            format!("{} {}", of_unit[0].0.name(), precisions.join("/"))
        });
        ComputeRoof {
            name: Vec::from_iter(units).join(", "),
            flops_per_s: alike[0].2,
            is_used: used_rates.contains(&alike[0].2),
        }
    });
    roofs.collect()
}

/// Such as `memory 5.30 TB/s; matrix f16/bf16 1.31 PFLOP/s (vendor peaks)`.
pub fn roofs(ceilings: &Ceilings, rows: &[Row]) -> String {
    let memory = ceilings.bytes_per_s(Level::Memory);
    let memory = memory.map(|rate| format!("memory {}", metric(rate, "B/s")));
    let used = compute_roofs(ceilings, rows).into_iter();
    let compute = (used.filter(|roof| roof.is_used))
        .map(|roof| format!("{} {}", roof.name, metric(roof.flops_per_s, "FLOP/s")));
    let all: Vec<_> = memory.into_iter().chain(compute).collect();
    format!("{} ({})", all.join("; "), ceilings.source())
}
