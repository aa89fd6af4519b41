//! The comparison as JSON, and the same rows as CSV. docs/reports.md describes every field.

use std::io::{self, Write};

use rooftrace_analysis::compare::{Change, Comparison, Figures, Gate, Measure, Side, Timing};
use rooftrace_analysis::report::By;
use serde_json::{Map, Value, json};

use super::gates::Gates;
use crate::report::csv;
use crate::report::json::{SCHEMA, key, object};

const CSV_FIELDS: [&str; 12] = [
    "a/calls",
    "a/mean_ns",
    "a/deviation_ns",
    "b/calls",
    "b/mean_ns",
    "b/deviation_ns",
    "change_ns",
    "change_percent",
    "margin_percent",
    "verdict",
    "fails",
    "simulated",
];

pub fn write(
    comparison: &Comparison,
    gates: Gates,
    max_rows: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let gate = gates.rows;
    let list = |wanted: By| {
        let changes = comparison.changes().filter(|&(by, _)| by == wanted);
        Value::from_iter(changes.take(max_rows).map(|(_, change)| row(change, gate)))
    };
    let side = |side: &Side| {
        let runs = Vec::from_iter(side.runs.iter().map(|run| &run.run));
        json!({"path": side.path, "runs": runs})
    };
    let total_gate = gate.filter(|_| Gate::covers_total(comparison));
    let document = json!({
        "schema": SCHEMA,
        "simulated": comparison.is_simulated(),
        "measure": match comparison.measure {
            Measure::PerRun => "per_run",
            Measure::PerCall => "per_call",
        },
        "a": side(&comparison.sides[0]),
        "b": side(&comparison.sides[1]),
        "warnings": comparison.warnings(),
        "notes": comparison.notes(),
        "total": figures(&comparison.total, total_gate),
        "steps": timing_rows(comparison, gates, Timing::Step),
        "idle": timing_rows(comparison, gates, Timing::Idle).first(),
        "kernels": list(By::Kernel),
        "ops": list(By::Op),
        "calls": list(By::Call),
        "layers": list(By::Layer),
    });
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}

pub fn write_csv(
    comparison: &Comparison,
    gates: Gates,
    max_rows: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let gate = gates.rows;
    let mut fields = vec!["kind"];
    let query = &comparison.query;
    fields.extend(csv::key_fields(query.by == Some(By::Call), query.split));
    fields.extend(CSV_FIELDS);
    let simulated = comparison.is_simulated();
    let rows = comparison.lists.iter().flat_map(|(by, changes)| {
        changes.iter().take(max_rows).map(|change| {
            let context = json!({"kind": by.name(), "simulated": simulated});
            Value::from(object([context, row(change, gate).into()]))
        })
    });
    if !query.lists_steps {
        return csv::write_fields(&fields, rows, out);
    }
    let fields = [&["kind", "name", "phase"][..], &CSV_FIELDS].concat();
    let rows = Timing::ALL.into_iter().flat_map(|timing| {
        let context = json!({"kind": timing.name(), "simulated": simulated});
        let rows = timing_rows(comparison, gates, timing).into_iter();
        rows.map(move |row| Value::from(object([context.clone(), row.into()])))
    });
    csv::write_fields(&fields, rows, out)
}

fn timing_rows(comparison: &Comparison, gates: Gates, timing: Timing) -> Vec<Map<String, Value>> {
    let changes = timing.changes(comparison);
    Vec::from_iter(changes.iter().map(|change| row(change, gates.of(timing))))
}

fn row(change: &Change, gate: Option<Gate>) -> Map<String, Value> {
    object([key(&change.key), figures(change, gate)])
}

fn figures(change: &Change, gate: Option<Gate>) -> Value {
    let side = |side: Figures| {
        json!({
            "calls": side.calls,
            "duration_ns": side.duration_ns,
            "mean_ns": side.measured.map(|spread| spread.mean),
            "deviation_ns": side.measured.and_then(|spread| spread.deviation),
        })
    };
    json!({
        "a": change.sides[0].map(side),
        "b": change.sides[1].map(side),
        "change_ns": change.difference_ns(),
        "change_percent": change.percent(),
        "margin_percent": change.margin_percent(),
        "verdict": change.verdict().name(),
        "fails": gate.map(|gate| gate.fails(change)),
    })
}
