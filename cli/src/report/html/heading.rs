//! The top of the page: what ran, on what, and its totals for each choice of phase and GPU.

use std::io::{self, Write};

use rooftrace_analysis::report::{Summary, notes};
use rooftrace_analysis::units::{count, percent, time};

use crate::report::labels;
use crate::report::markup::Escaped;
use crate::report::scope::{Choices, Scope};

pub fn write(summary: &Summary, choices: &Choices, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "<header><div><h1>{}</h1>", Escaped(&summary.title()))?;
    for model in summary.gpu_models() {
        let mut line = format!("{}: {}", labels::gpu_names(&model), model[0].model());
        if let Some(ceilings) = &model[0].ceilings {
            line += &format!(". Roofs: {}", ceilings.source());
        }
        writeln!(out, "<p>{}</p>", Escaped(&line))?;
    }
    match summary.query.filters().as_str() {
        "" => {}
        filters => writeln!(out, "<p>Only <code>{}</code></p>", Escaped(filters))?,
    }
    writeln!(out, "</div>")?;
    for scope in choices.totals(summary) {
        write_totals(summary, &scope, out)?;
    }
    writeln!(out, "</header>")?;
    if summary.is_simulated() {
        writeln!(out, "<p class=\"remark warning\">{}</p>", notes::SIMULATED)?;
    }
    Ok(())
}

fn write_totals(summary: &Summary, scope: &Scope<'_>, out: &mut dyn Write) -> io::Result<()> {
    let label = Some(scope.label()).filter(|label| !label.is_empty());
    let processes = summary.processes.len() as u64;
    let processes = (processes > 1 && label.is_none()).then(|| count(processes));
    let activities = || scope.gpus(summary).map(|gpu| &gpu.activity);
    let busy_ns: f64 = activities().map(|each| each.busy_ns as f64).sum();
    let idle_ns: f64 = activities().map(|each| each.idle_ns() as f64).sum();
    // Busy time is not kept by phase.
    let is_known = busy_ns > 0.0 && scope.phase.is_none();
    let busy = is_known.then(|| percent(busy_ns / (busy_ns + idle_ns)));
    let figures = [
        ("Only", label),
        ("GPU time", Some(time(scope.time.duration_ns as f64))),
        ("Dispatches", Some(count(scope.time.dispatches))),
        ("Processes", processes),
        ("GPU busy", busy),
    ];
    write!(out, "<dl {}>", scope.attributes(""))?;
    for (name, figure) in figures {
        if let Some(figure) = figure {
            let figure = Escaped(&figure);
            write!(out, "<div><dt>{name}</dt><dd>{figure}</dd></div>")?;
        }
    }
    writeln!(out, "</dl>")
}
