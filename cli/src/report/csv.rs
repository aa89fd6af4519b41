//! The rows as CSV, in plain numbers. An empty cell is unknown.

use std::io::{self, Write};

use rooftrace_analysis::import::defuse_formula;
use rooftrace_analysis::report::{By, Split, Summary};
use rooftrace_format::printable;
use serde_json::Value;

use super::{json, timeline_json};

/// Paths into a row of the JSON report. A heading is its path, joined by `_`.
const FIELDS: &[&str] = &[
    "calls",
    "dispatches",
    "duration_ns",
    "time_share",
    "per_call_ns",
    "flops",
    "bytes/memory",
    "bytes/l2",
    "bytes/l1",
    "bytes/lds",
    "intensity",
    "flops_per_s",
    "bytes_per_s",
    "bound",
    "roof_share",
    "headroom_ns",
    "headroom_is_upper_bound",
    "above_roof",
    "flops_basis/kind",
    "flops_basis/samples",
    "flops_basis/lower_bound",
    "bytes_basis/memory/kind",
    "bytes_basis/memory/samples",
    "bytes_basis/memory/lower_bound",
    "slowest_rank/process",
    "slowest_rank/duration_ns",
];
const KERNEL_FIELDS: &[&str] = &[
    "min_ns",
    "max_ns",
    "vgprs",
    "accum_vgprs",
    "sgprs",
    "lds_bytes",
    "scratch_bytes",
];
/// Only where a row has them.
const COLLECTIVE_FIELDS: &[&str] = &[
    "collective/bytes",
    "collective/ranks",
    "collective/bus_bytes_per_s",
];

/// Only for ops.
const INCLUSIVE_FIELDS: &[&str] = &[
    "inclusive_dispatches",
    "inclusive_duration_ns",
    "inclusive_is_lower_bound",
    "inclusive_flops",
    "inclusive_bytes/memory",
    "inclusive_cost_is_lower_bound",
    "inclusive_headroom_ns",
    "inclusive_headroom_is_upper_bound",
];

pub fn write(summary: &Summary, max_rows: usize, out: &mut dyn Write) -> io::Result<()> {
    if summary.query.lists_steps {
        let steps = summary.steps.iter().flat_map(|steps| &steps.list);
        let rows = steps.take(max_rows).map(timeline_json::step);
        return write_fields(&timeline_json::STEP_FIELDS, rows, out);
    }
    let by = summary.by();
    let mut fields = key_fields(by == By::Call, summary.query.split);
    fields.extend(FIELDS);
    if by == By::Kernel {
        fields.extend(KERNEL_FIELDS);
    }
    if summary.rows(by).iter().any(|row| row.traffic.is_some()) {
        fields.extend(COLLECTIVE_FIELDS);
    }
    fields.push("simulated");
    if by == By::Op {
        fields.extend(INCLUSIVE_FIELDS);
    }
    let rows = summary.rows(by).iter().take(max_rows).map(|row| {
        let mut row = json::row(summary, by, row);
        row.insert("simulated".into(), summary.is_simulated().into());
        Value::from(row)
    });
    write_fields(&fields, rows, out)
}

pub fn key_fields(has_ops_around: bool, split: Split) -> Vec<&'static str> {
    let fields = [
        ("name", true),
        ("op", has_ops_around),
        ("shape", split.shape),
        ("role", split.role),
        ("phase", split.phase),
        ("gpu", split.gpu),
        ("rank", split.rank),
        ("process", split.rank),
    ];
    let shown = fields.into_iter().filter(|&(_, is_shown)| is_shown);
    shown.map(|(field, _)| field).collect()
}

/// Writes those fields of each JSON object.
pub fn write_fields(
    fields: &[&str],
    rows: impl Iterator<Item = Value>,
    out: &mut dyn Write,
) -> io::Result<()> {
    // The crate's own conversion would hide a broken pipe from `main`.
    let unwrapped = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut writer = csv::Writer::from_writer(out);
    let headings = fields.iter().map(|field| field.replace('/', "_"));
    writer.write_record(headings).map_err(unwrapped)?;
    for row in rows {
        let cell = |field: &&str| match field.split('/').fold(&row, |value, step| &value[step]) {
            Value::Null => String::new(),
            Value::String(text) => defuse_formula(&printable(text)).into_owned(),
            other => other.to_string(),
        };
        let cells = fields.iter().map(cell);
        writer.write_record(cells).map_err(unwrapped)?;
    }
    writer.flush()
}
