//! Remedies for runs that PyTorch's profiler recorded, on which our own flags have no effect.

use rooftrace_format::{Unattributed, short_name};

use super::query::By;
use super::summary::Summary;
use crate::import::pytorch::is_import;
use crate::units::some_of;

pub const NO_KERNELS: &str = "the trace has no kernel. Add ProfilerActivity.CUDA to the profiler's \
    activities, and give the traces of the processes that use the GPUs";

pub fn applies(summary: &Summary) -> bool {
    let processes = &summary.processes;
    !processes.is_empty() && processes.iter().all(|each| is_import(&each.process))
}

/// What happened, and what to do.
pub fn unattributed(
    summary: &Summary,
    cause: Unattributed,
) -> Option<(&'static str, &'static str)> {
    let advice = match cause {
        Unattributed::GraphMismatch => (
            "they were replayed from a graph, and fit no capture or the kernels of several ops",
            "Give the capture of the same model, rank and batch size, or profile once without graphs",
        ),
        Unattributed::UnseenCall => (
            "their launches are not in the trace, as when they were queued before it began",
            "Call torch.cuda.synchronize() before the profiler starts, and before each of its steps",
        ),
        _ => return None,
    };
    applies(summary).then_some(advice)
}

pub fn missing_costs(summary: &Summary, by: By) -> &'static str {
    let ops = summary.rows(By::Op);
    let has_cost = ops
        .iter()
        .any(|row| row.flops.figure().or(row.memory().figure()).is_some());
    match by {
        By::Kernel if has_cost => "a PyTorch trace gives costs to ops, not kernels: see --by op",
        _ => {
            "FLOPs or bytes are unknown. A PyTorch trace gives them for the operators that rooftrace \
             knows, if it has ProfilerActivity.CPU and record_shapes=True"
        }
    }
}

/// Only where they take a tenth of the GPU time.
pub fn ops_without_cost(summary: &Summary) -> Option<String> {
    let rows = summary.rows(By::Op).iter().filter(|row| {
        let matters = row.time.duration_ns > summary.time.duration_ns / 10;
        matters && row.flops.figure().or(row.memory().figure()).is_none()
    });
    let names = some_of(rows.map(|row| short_name(&row.key.name)));
    (applies(summary) && summary.by() == By::Op && !names.is_empty()).then(|| {
        format!(
            "{names}: no cost is known, so only time ranks them. The trace does not tell the work \
             of paged attention, of experts, or of operators that rooftrace does not know"
        )
    })
}

pub fn missing_roofs(model: &str) -> String {
    format!(
        "the trace's GPU, {model}, was not recognised, so there are times but no roofs. Give \
         --ceilings a file of its peaks, or its name, as in --ceilings mi300x"
    )
}
