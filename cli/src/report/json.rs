//! The report as JSON. docs/reports.md describes every field; `null` is unknown.

use std::io::{self, Write};

use rooftrace_analysis::report::{
    Amount, By, Copies, GpuSummary, GpuTime, Inclusive, Key, OpNode, ProcessSummary, Row, Summary,
    Traffic, notes,
};
use rooftrace_roofline::{Ceilings, Figure, Level, Precision, Unit};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Map, Value, json};

use super::timeline_json;

pub const SCHEMA: u32 = 1;

pub fn write(summary: &Summary, max_rows: usize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, &Document { summary, max_rows })?;
    writeln!(out)
}

/// Rows are built as they are written, since there may be very many.
struct Document<'a> {
    summary: &'a Summary,
    max_rows: usize,
}

struct Rows<'a>(&'a Document<'a>, By);

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (name, value) in overview(self.summary) {
            map.serialize_entry(&name, &value)?;
        }
        for (name, value) in object([timeline_json::fields(self.summary)]) {
            map.serialize_entry(&name, &value)?;
        }
        if self.summary.query.lists_steps {
            map.serialize_entry("step_list", &StepList(self))?;
        }
        map.serialize_entry("kernels", &Rows(self, By::Kernel))?;
        map.serialize_entry("ops", &Rows(self, By::Op))?;
        map.serialize_entry("op_tree", &op_tree(self.summary, self.max_rows))?;
        map.serialize_entry("calls", &Rows(self, By::Call))?;
        map.serialize_entry("layers", &Rows(self, By::Layer))?;
        map.end()
    }
}

impl Serialize for Rows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let &Self(Document { summary, max_rows }, by) = self;
        let rows = summary.rows(by).iter().take(*max_rows);
        serializer.collect_seq(rows.map(|each| row(summary, by, each)))
    }
}

struct StepList<'a>(&'a Document<'a>);

impl Serialize for StepList<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let steps = self.0.summary.steps.iter().flat_map(|steps| &steps.list);
        serializer.collect_seq(steps.take(self.0.max_rows).map(timeline_json::step))
    }
}

/// Joins JSON objects.
pub fn object(parts: impl IntoIterator<Item = Value>) -> Map<String, Value> {
    let fields = parts.into_iter().filter_map(|part| match part {
        Value::Object(fields) => Some(fields),
        _ => None,
    });
    fields.flatten().collect()
}

/// A whole number where one fits.
pub fn whole(value: Option<f64>) -> Value {
    match value.map(f64::round) {
        Some(value) if value.abs() < i64::MAX as f64 => (value as i64).into(),
        value => value.into(),
    }
}

/// Everything but the rows.
pub fn overview(summary: &Summary) -> Map<String, Value> {
    let causes = summary.unattributed.iter().map(|(&cause, each)| {
        let (name, _, remedy) = notes::explain_in(summary, cause);
        object([json!({"cause": name, "remedy": remedy}), time(each)])
    });
    let phases = summary.phases.iter().filter(|_| summary.has_phases());
    let phases = phases.map(|(name, each)| object([json!({"name": **name}), time(each)]));
    let directions = summary.copies.iter();
    let directions =
        directions.map(|(to, each)| object([json!({"direction": to.name()}), copies(each)]));
    object([json!({
        "schema": SCHEMA,
        "run": summary.run,
        "window": summary.window,
        "complete": summary.is_complete(),
        "simulated": summary.is_simulated(),
        "lost": summary.loss.total(),
        "losses": {
            "gpu_records": summary.loss.gpu_records,
            "unfinished": summary.loss.unfinished,
            "ops": summary.loss.ops,
        },
        "dispatches": summary.time.dispatches,
        "duration_ns": summary.time.duration_ns,
        "invalid_timestamps": summary.invalid_timestamps(),
        "warm_up_dispatches": summary.warm_up_dispatches,
        "outside_ops": time(&summary.outside_ops),
        "unattributed": summary.all_unattributed().dispatches,
        "unattributed_causes": Vec::from_iter(causes),
        "warnings": notes::warnings(summary),
        "notes": notes::notes(summary),
        "processes": Vec::from_iter(summary.processes.iter().map(process)),
        "gpus": Vec::from_iter(summary.gpus.iter().map(gpu)),
        "phases": Vec::from_iter(phases),
        "copies": Vec::from_iter(directions),
    })])
}

fn time(time: &GpuTime) -> Value {
    json!({"dispatches": time.dispatches, "duration_ns": time.duration_ns})
}

fn copies(copies: &Copies) -> Value {
    json!({
        "count": copies.count,
        "bytes": copies.known_bytes().or((copies.count == 0).then_some(0)),
        "duration_ns": copies.duration_ns,
    })
}

fn text(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

fn process(each: &ProcessSummary) -> Value {
    let process = &each.process;
    json!({
        "pid": process.pid,
        "host": text(&process.host),
        "rank": process.rank,
        "program": text(&process.program),
        "producer": text(&process.producer),
        "backend": process.backend_name(),
        "sdk_version": text(&process.sdk_version),
        "hip_version": text(&process.hip_version),
        "hsa_version": text(&process.hsa_version),
        "complete": each.is_whole,
        "ended": each.ended,
        "discarded_ns": process.kept_from_ns.saturating_sub(process.start_ns),
        "windows": super::windows::json(each),
        "unfinished": {
            "launches": each.in_flight.count,
            "oldest": Vec::from_iter(each.in_flight.oldest.iter().map(|launch| json!({"kernel": launch.kernel, "op": text(&launch.op)}))),
        },
        "dispatches": each.time.dispatches,
        "duration_ns": each.time.duration_ns,
    })
}

fn gpu(each: &GpuSummary) -> Value {
    let (gpu, health) = (&each.gpu, each.health);
    let known = |number: u32| (number > 0).then_some(number);
    let counters = (health.samples() > 0).then(|| {
        json!({
            "valid": health.invalid_samples() < health.samples() && !health.cache_is_silent(),
            "samples": health.samples(),
            "invalid_samples": health.invalid_samples(),
        })
    });
    json!({
        "gpu": gpu.ordinal,
        "process": each.process,
        "arch": text(&gpu.arch),
        "product": text(&gpu.product),
        "compute_units": known(gpu.compute_units),
        "clock_mhz": known(gpu.clock_mhz),
        "dispatches": each.time.dispatches,
        "duration_ns": each.time.duration_ns,
        "busy_ns": each.activity.busy_ns,
        "idle_ns": each.activity.idle_ns(),
        "paused_ns": each.activity.paused_ns,
        "sensors": timeline_json::sensors(each.sensors),
        "counters": counters,
        "ceilings": each.ceilings.as_ref().map(ceilings),
    })
}

fn ceilings(ceilings: &Ceilings) -> Value {
    let of_unit = |unit: Unit| {
        let rate = |&of: &Precision| (of.name(), ceilings.flops_per_s(unit, of));
        (
            unit.name(),
            Value::from_iter(Precision::KNOWN.iter().map(rate)),
        )
    };
    json!({
        "source": ceilings.source(),
        "bytes_per_s": by_level(|level| ceilings.bytes_per_s(level).into()),
        "flops_per_s": Value::from_iter(Unit::ALL.map(of_unit)),
    })
}

fn by_level(value: impl Fn(Level) -> Value) -> Value {
    Value::from_iter(Level::ALL.map(|level| (level.name(), value(level))))
}

fn basis(amount: &Amount) -> Value {
    let figure = amount.figure();
    json!({
        "kind": figure.map_or("unknown", |figure| figure.basis.name()),
        "lower_bound": amount.is_lower_bound(),
        "samples": figure.map_or(0, |figure| figure.samples),
        "of": amount.sampled_from,
    })
}

/// The name, and only those facets that the rows are split by.
pub fn key(key: &Key) -> Value {
    let facets = [
        key.op.as_deref().map(|op| json!({"op": op})),
        key.shape.as_deref().map(|shape| json!({"shape": shape})),
        key.role.as_deref().map(|role| json!({"role": role})),
        key.phase.as_deref().map(|phase| json!({"phase": phase})),
        key.gpu.map(|gpu| json!({"gpu": gpu})),
        (key.worker.as_ref()).map(|each| json!({"rank": each.rank(), "process": each.label()})),
    ];
    let name = json!({"name": *key.name});
    object([name].into_iter().chain(facets.into_iter().flatten())).into()
}

pub fn row(summary: &Summary, by: By, row: &Row) -> Map<String, Value> {
    let bytes = |level: Level| &row.bytes[level as usize];
    let slowest = row.slowest().map(|slowest| {
        json!({
            "rank": slowest.worker.rank(),
            "process": slowest.worker.label(),
            "duration_ns": slowest.duration_ns,
            "mean_duration_ns": whole(Some(slowest.mean_ns)),
            "ranks": slowest.workers,
        })
    });
    let shared = json!({
        "calls": row.calls,
        "dispatches": row.time.dispatches,
        "duration_ns": row.time.duration_ns,
        "recorded_duration_ns": row.time.recorded_ns,
        "serialised_dispatches": row.time.replaced + row.time.serialised,
        "invalid_timestamps": row.time.untimed,
        "time_share": summary.time_share(&row.time),
        "per_call_ns": row.per_call_ns(),
        "flops": whole(row.flops.value()),
        "bytes": by_level(|level| whole(bytes(level).value())),
        "flops_basis": basis(&row.flops),
        "bytes_basis": by_level(|level| basis(bytes(level))),
        "intensity": row.intensity(),
        "flops_per_s": row.per_s(&row.flops),
        "bytes_per_s": row.per_s(row.memory()),
        "bound": row.bound().map(|bound| bound.name()),
        "roof_ns": whole(row.allowed_ns()),
        "roof_share": row.roof_share(),
        "headroom_ns": whole(row.headroom_ns()),
        "headroom_is_upper_bound": row.allowed_ns().is_some() && row.allowed_time.is_lower_bound,
        "above_roof": row.is_above_roof(),
        "counted": counted(row),
        "slowest_rank": slowest,
    });
    let related = row.related_by_time().into_iter().map(|(name, dispatches, ns)| {
        json!({"name": **name, "dispatches": dispatches, "duration_ns": ns})
    });
    let related = Vec::from_iter(related);
    let (kept, registers) = (row.time.kept, row.resources.known_registers());
    let [vgprs, accum_vgprs, sgprs] = [0, 1, 2].map(|kind| Some(registers?[kind]));
    let own = match by {
        By::Kernel => json!({
            "min_ns": (kept.count > 0).then_some(kept.min_ns),
            "max_ns": (kept.count > 0).then_some(kept.max_ns),
            "vgprs": vgprs,
            "accum_vgprs": accum_vgprs,
            "sgprs": sgprs,
            "lds_bytes": row.has_lds_and_scratch.then_some(row.resources.lds_bytes),
            "scratch_bytes": row.has_lds_and_scratch.then_some(row.resources.scratch_bytes),
            "ops": related,
        }),
        By::Op | By::Call | By::Layer => json!({
            "precisions": Vec::from_iter(row.declared_precisions.iter().map(|each| each.name())),
            "copies": copies(&row.copies),
            "collective": row.traffic.as_ref().map(traffic),
            if by == By::Layer { "ops" } else { "kernels" }: related,
        }),
    };
    let inclusive = (by == By::Op).then(|| inclusive_fields(row.inclusive.as_ref()));
    object([key(&row.key), shared, own, inclusive.into()])
}

fn traffic(traffic: &Traffic) -> Value {
    json!({
        "bytes": whole(traffic.bytes()),
        "lower_bound": traffic.bytes().is_some() && traffic.is_lower_bound,
        "ranks": traffic.ranks,
        "bus_bytes_per_s": traffic.bus_bytes_per_s(),
    })
}

fn counted(row: &Row) -> Option<Value> {
    let counted = &row.counted;
    let sums = [counted.flops, counted.memory_read, counted.memory_write];
    let [flops, read, write] = sums.map(|sum| sum.total());
    flops.or(read).or(write)?;
    let value = |figure: Option<Figure>| whole(figure.map(|figure| figure.value));
    let pipes = counted.flops_by_pipe.iter().map(|(pipe, sum)| {
        let name = format!("{}_{}", pipe.unit().name(), pipe.precision_name());
        (name, value(sum.total()))
    });
    Some(json!({
        "flops": value(flops),
        "flops_by_type": Value::from_iter(pipes),
        "read_bytes": value(read),
        "write_bytes": value(write),
        "lower_bound": ([flops, read, write].iter().flatten()).any(|figure| figure.lower_bound),
    }))
}

/// `null` if a trace does not tell how its ops nest.
fn op_tree(summary: &Summary, max_rows: usize) -> Value {
    let node = |node: &OpNode| {
        let own = json!({
            "name": *node.name,
            "depth": node.depth,
            "parent_is_unknown": node.parent_is_unknown,
            "calls": node.calls,
            "dispatches": node.dispatches,
            "duration_ns": node.duration_ns,
        });
        object([own, inclusive_fields(Some(&node.inclusive))])
    };
    let tree = summary.op_tree.as_ref().map(|tree| tree.longest(max_rows));
    tree.map(|tree| Value::from_iter(tree.nodes.iter().map(node)))
        .into()
}

fn inclusive_fields(inclusive: Option<&Inclusive>) -> Value {
    let costs = [Inclusive::flops, Inclusive::bytes].map(|cost| inclusive.and_then(cost));
    let [flops, bytes] = costs.map(|figure| whole(figure.map(|figure| figure.value)));
    json!({
        "inclusive_dispatches": inclusive.map(|it| it.dispatches),
        "inclusive_duration_ns": inclusive.map(|it| it.duration_ns),
        "inclusive_is_lower_bound": inclusive.is_some_and(|it| it.is_lower_bound),
        "inclusive_flops": flops,
        "inclusive_bytes": {"memory": bytes},
        "inclusive_cost_is_lower_bound": costs.iter().flatten().any(|it| it.lower_bound),
        "inclusive_roof_ns": whole(inclusive.and_then(Inclusive::allowed_ns)),
        "inclusive_headroom_ns": whole(inclusive.and_then(Inclusive::headroom_ns)),
        "inclusive_headroom_is_upper_bound": inclusive.is_some_and(Inclusive::headroom_is_upper_bound),
    })
}
