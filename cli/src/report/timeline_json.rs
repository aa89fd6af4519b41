//! Findings, steps, fixes and idle time as JSON. docs/steps.md describes every field.

use rooftrace_analysis::report::{
    By, Cause, Communication, Difference, Finding, Fix, Gaps, Hidden, Idle, Part, Phase, Sensors,
    Step, Steps, Subject, Summary, findings,
};
use serde_json::{Value, json};

pub const STEP_FIELDS: [&str; 7] = [
    "number",
    "phase",
    "start_ns",
    "duration_ns",
    "idle_ns",
    "dispatches",
    "graph_dispatches",
];

pub fn fields(summary: &Summary) -> Value {
    let phases = (summary.steps.iter())
        .flat_map(|steps| steps.phases.iter().map(|each| phase(summary, steps, each)));
    json!({
        "findings": Value::from_iter(findings(summary).iter().map(finding)),
        "steps": Value::from_iter(phases),
        "fixes": Value::from_iter(summary.fixes.iter().map(fix)),
        "idle": idle(&summary.idle),
        "communication": summary.communication.as_ref().map(communication),
    })
}

fn finding(finding: &Finding) -> Value {
    json!({
        "kind": finding.kind,
        "text": finding.text,
        "next_step": finding.next_step,
        "at_stake_ns": finding.at_stake_ns,
    })
}

fn phase(summary: &Summary, steps: &Steps, phase: &Phase) -> Value {
    let mut typical = step(&phase.typical);
    typical["parts"] = phase.parts.iter().map(part).collect();
    let mut slowest = step(&phase.slowest);
    slowest["differences"] = phase.differences.iter().map(difference).collect();
    let knows_graphs = phase.with_graphs > 0 || summary.idle.knows_launches();
    json!({
        "phase": *phase.name,
        "count": phase.count,
        "median_ns": phase.median_ns,
        "p99_ns": phase.p99_ns,
        "total_ns": phase.total_ns,
        "found_by": steps.found_by.name(),
        "found_as": steps.found_by.describe(),
        "process": steps.process,
        "with_graphs": knows_graphs.then_some(phase.with_graphs),
        "joules": phase.joules,
        "typical": typical,
        "slowest": slowest,
    })
}

pub fn step(step: &Step) -> Value {
    json!({
        "number": step.number,
        "phase": *step.phase,
        "start_ns": step.start_ns,
        "duration_ns": step.duration_ns,
        "idle_ns": step.idle_ns,
        "dispatches": step.dispatches,
        "graph_dispatches": step.graph_dispatches,
    })
}

fn part(part: &Part) -> Value {
    json!({
        "kind": part.by.map_or("copies", By::name),
        "name": *part.name,
        "count": part.count,
        "duration_ns": part.duration_ns,
    })
}

fn difference(difference: &Difference) -> Value {
    let mut fields = match difference {
        Difference::Idle { cause, .. } => {
            json!({"kind": "idle", "name": cause.as_ref().map(Cause::name)})
        }
        Difference::Part { part: each, .. } => part(each),
    };
    fields["more_ns"] = difference.more_ns().into();
    fields
}

fn fix(fix: &Fix) -> Value {
    let (kind, name, change) = match &fix.subject {
        Subject::Work { by, name, roof, .. } => (
            by.name(),
            Some(&**name),
            roof.map_or("halved", |_| "at_roof"),
        ),
        Subject::Cause(cause) => ("cause", Some(cause.name()), "removed"),
        Subject::Host => ("host", None, "removed"),
        Subject::Launches => ("launches", None, "removed"),
        Subject::QueuedGaps => ("queued_gaps", None, "removed"),
    };
    json!({
        "kind": kind,
        "name": name,
        "change": change,
        "phase": fix.phase.as_deref(),
        "step_ns": fix.step_ns,
        "estimated_step_ns": fix.new_step_ns(),
        "headroom_ns": fix.headroom_ns,
        "total_gain_ns": fix.total_gain_ns(),
        "hidden_by": fix.hidden_by.map(|hidden| match hidden {
            Hidden::Host => "host",
            Hidden::OtherWork => "other_work",
        }),
    })
}

fn idle(idle: &Idle) -> Value {
    let gaps = |gaps: Gaps| json!({"count": gaps.count, "median_ns": gaps.median_ns, "longest_ns": gaps.longest_ns});
    let cause = |(cause, duration_ns): &(Cause, u64)| {
        let op = match cause {
            Cause::Function { op, .. } => op.as_deref(),
            _ => None,
        };
        json!({"name": cause.name(), "kind": cause.kind(), "op": op, "duration_ns": duration_ns})
    };
    json!({
        "span_ns": idle.span_ns,
        "total_ns": idle.total_ns,
        "host_ns": idle.host_ns,
        "launch_ns": idle.launch_ns,
        "queued_ns": idle.queued_ns,
        "unknown_ns": idle.unknown_ns,
        "causes": Value::from_iter(idle.causes.iter().map(cause)),
        "gaps": {
            "late": gaps(idle.late_gaps),
            "queued": gaps(idle.queued_gaps),
            "unknown": gaps(idle.unknown_gaps),
        },
    })
}

fn communication(all: &Communication) -> Value {
    let awaited = all.awaited.as_ref().map(
        |it| json!({"rank": it.worker.rank(), "process": it.worker.label(), "wait_ns": it.wait_ns}),
    );
    json!({"duration_ns": all.duration_ns, "overlapped_ns": all.overlapped_ns, "awaited": awaited})
}

pub fn sensors(sensors: Sensors) -> Value {
    json!({
        "mean_clock_mhz": sensors.mean_clock_mhz,
        "mean_watts": sensors.mean_watts,
        "highest_celsius": sensors.highest_celsius,
    })
}
