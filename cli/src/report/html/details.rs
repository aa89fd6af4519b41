//! A row's name, which opens to show what the table has no column for.

use std::io::{self, Write};

use rooftrace_analysis::report::{By, GpuTime, Row, describe_launch};
use rooftrace_analysis::units::{count, count_of, metric, time};
use rooftrace_roofline::Level;

use crate::report::labels;
use crate::report::markup::Escaped;
use crate::report::scope::Entry;

/// Of each kind.
const MAX_LINES: usize = 8;

pub fn write(by: By, entry: &Entry<'_>, out: &mut dyn Write) -> io::Result<()> {
    let (label, row) = (Escaped(&entry.label), entry.row);
    write!(
        out,
        "<details><summary>{label}</summary><code>{}</code><ul>",
        Escaped(&row.key.name)
    )?;
    let shapes = match by {
        By::Kernel => launch_shapes(row),
        _ => op_shapes(row),
    };
    for line in [shapes, resources(row), traffic(row), related(by, row)].concat() {
        write!(out, "<li>{}</li>", Escaped(&line))?;
    }
    write!(out, "</ul></details>")
}

fn spent(dispatches: u64, duration_ns: u64) -> String {
    let dispatches = count_of(dispatches, "dispatch");
    format!("{} in {dispatches}", time(duration_ns as f64))
}

fn first_lines<T>(all: &[T], noun: &str, line: impl Fn(&T) -> String) -> Vec<String> {
    let mut lines = Vec::from_iter(all.iter().take(MAX_LINES).map(line));
    if all.len() > MAX_LINES {
        let more = count_of((all.len() - MAX_LINES) as u64, &format!("more {noun}"));
        lines.push(format!("and {more}"));
    }
    lines
}

fn shape_line(shape: &str, time: &GpuTime) -> String {
    format!("{shape}: {}", spent(time.dispatches, time.duration_ns))
}

fn launch_shapes(row: &Row) -> Vec<String> {
    let shapes = row.shapes.of_kernel(&row.key.name);
    first_lines(&shapes, "launch shape", |(shape, time)| {
        shape_line(
            &format!("grid / workgroup {}", describe_launch(shape)),
            time,
        )
    })
}

fn op_shapes(row: &Row) -> Vec<String> {
    first_lines(&row.shapes.of_op(), "shape", |(shape, time)| {
        shape_line(&format!("shape {shape}"), time)
    })
}

fn resources(row: &Row) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some([vector, accumulation, scalar]) = row.resources.known_registers() {
        lines.push(format!(
            "{vector} VGPRs, {accumulation} AGPRs, {scalar} SGPRs"
        ));
    }
    if row.has_lds_and_scratch {
        lines.push(format!(
            "{} B of LDS, {} B of scratch",
            count(row.resources.lds_bytes.into()),
            count(row.resources.scratch_bytes.into()),
        ));
    }
    lines
}

fn traffic(row: &Row) -> Vec<String> {
    let lines = Level::ALL.into_iter().filter_map(|level| {
        let amount = &row.bytes[level as usize];
        let mark = if amount.is_lower_bound() { "≥" } else { "" };
        let bytes = metric(amount.value()?, "B");
        Some(format!("{}: {mark}{bytes}", level.name()))
    });
    lines.collect()
}

/// A kernel's ops, or an op's kernels, each with the launch shape that took longest.
fn related(by: By, row: &Row) -> Vec<String> {
    let (other, kind) = (by.other(), by.other().name());
    first_lines(&row.related_by_time(), kind, |&(name, dispatches, ns)| {
        let short_name = labels::shorten(other, name);
        let mut line = format!("{kind} {short_name}: {}", spent(dispatches, ns));
        let shapes = row.shapes.of_kernel(name);
        if let (By::Kernel, [(longest, _), others @ ..]) = (other, &shapes[..]) {
            line += &format!(", grid / workgroup {}", describe_launch(longest));
            if !others.is_empty() {
                line += &format!(" and {}", count_of(others.len() as u64, "other"));
            }
        }
        line
    })
}
