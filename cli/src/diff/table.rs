//! The comparison as text.

use std::io::{self, Write};

use rooftrace_analysis::compare::{Change, Comparison, Figures, Measure, Spread, Timing};
use rooftrace_analysis::report::{By, notes};
use rooftrace_analysis::units::{count, count_of, percent, time};
use rooftrace_format::printable;

use crate::report::grid::Align::{Left, Right};
use crate::report::grid::Grid;
use crate::report::labels;
use crate::report::table::{add_facets, heading, write_remarks};

pub const ROWS: usize = 30;

pub fn write(
    comparison: &Comparison,
    max_rows: usize,
    full_names: bool,
    width: Option<usize>,
    out: &mut dyn Write,
) -> io::Result<()> {
    write_heading(comparison, out)?;
    write_timings(comparison, out)?;
    for (by, changes) in comparison.lists.iter().filter(|list| !list.1.is_empty()) {
        let (shown, hidden) = changes.split_at(changes.len().min(max_rows));
        writeln!(out)?;
        grid(*by, shown, comparison.measure, full_names)
            .write(out, width.filter(|_| !full_names))?;
        if !hidden.is_empty() {
            let hidden = count(hidden.len() as u64);
            writeln!(out, "{hidden} more changed less; --top 0 lists every row.")?;
        }
    }
    write_remarks(&comparison.remarks(), out)
}

fn write_heading(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    if comparison.is_simulated() {
        writeln!(out, "{}", notes::SIMULATED)?;
    }
    let total = &comparison.total;
    for (place, side) in comparison.sides.iter().enumerate() {
        let (letter, path) = (side.letter, printable(&side.path));
        let runs = count_of(side.runs.len() as u64, "run");
        let duration = total.measured(place).map(scattered).unwrap_or_default();
        writeln!(out, "{letter}: {path}, {runs}, {duration} of GPU time")?;
    }
    if let Some(change) = relative(total).filter(|_| comparison.measure == Measure::PerRun) {
        writeln!(out, "Total: {change}, {}", total.verdict().name())?;
    }
    match comparison.query.filters().as_str() {
        "" => Ok(()),
        filters => writeln!(out, "Only {}", printable(filters)),
    }
}

/// Such as `median decode step`.
pub fn timing_name(change: &Change) -> String {
    match change.key.phase.as_deref() {
        None => "idle time".into(),
        Some("") => "median step".into(),
        Some(phase) => format!("median {} step", labels::shorten(By::Op, phase)),
    }
}

fn write_timings(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let changes = Timing::ALL.map(|timing| timing.changes(comparison));
    let mut changes = Vec::from_iter(changes.into_iter().flatten());
    let has_time = |side: &Figures| side.duration_ns > 0.0;
    changes.retain(|change| change.sides.iter().flatten().any(has_time));
    if changes.is_empty() {
        return Ok(());
    }
    let name = |change: &Change| match (&change.key.phase, comparison.measure) {
        (None, Measure::PerCall) => Some(format!("{}, a dispatch", timing_name(change))),
        _ => Some(timing_name(change)),
    };
    let mut grid = Grid::default();
    grid.column("Timeline", Left, changes.iter().map(name));
    add_figures(&mut grid, &changes, ["Steps or gaps", "A", "B"]);
    writeln!(out)?;
    grid.write(out, None)
}

fn grid(by: By, changes: &[Change], measure: Measure, full_names: bool) -> Grid {
    let keys: Vec<_> = changes.iter().map(|change| &change.key).collect();
    let names = match full_names {
        true => keys.iter().map(|key| key.name.to_string()).collect(),
        false => labels::short_names(by, keys.iter().copied()),
    };
    let mut grid = Grid::default();
    grid.column(heading(by), Left, names.into_iter().map(Some));
    add_facets(&mut grid, &keys);
    let headings = match measure {
        Measure::PerRun => ["Calls", "A", "B"],
        Measure::PerCall => ["Calls", "A, a call", "B, a call"],
    };
    add_figures(&mut grid, changes, headings);
    grid
}

fn add_figures(grid: &mut Grid, changes: &[Change], [counts, before, after]: [&str; 3]) {
    let mut column = |heading, align, cell: &dyn Fn(&Change) -> Option<String>| {
        grid.column(heading, align, changes.iter().map(cell));
    };
    column(counts, Right, &calls);
    column(before, Right, &|change| change.measured(0).map(scattered));
    column(after, Right, &|change| change.measured(1).map(scattered));
    column("B - A", Right, &|change| {
        let ns = change.difference_ns()?;
        Some(format!("{}{}", if ns > 0.0 { "+" } else { "" }, time(ns)))
    });
    column("Change", Right, &relative);
    column("Verdict", Left, &|change| {
        Some(change.verdict().name().into())
    });
}

/// Such as `12.0 ms ±1.5%`.
fn scattered(spread: Spread) -> String {
    let mean = time(spread.mean);
    match spread.deviation.filter(|_| spread.mean > 0.0) {
        Some(deviation) => format!("{mean} ±{}", percent(deviation / spread.mean)),
        None => mean,
    }
}

fn relative(change: &Change) -> Option<String> {
    Some(format!("{:+.1}%", change.percent()?))
}

fn calls(change: &Change) -> Option<String> {
    let text = |calls: f64| match calls.fract() {
        0.0 => count(calls as u64),
        _ => format!("{calls:.1}"),
    };
    let [before, after] = (change.sides).map(|side| text(side.map_or(0.0, |side| side.calls)));
    Some(match before == after {
        true => before,
        false => format!("{before} → {after}"),
    })
}
