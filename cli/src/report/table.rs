//! The report as text.

use std::io::{self, Write};

use rooftrace_analysis::report::{By, Copies, GpuSummary, GpuTime, Key, Row, Summary, notes};
use rooftrace_analysis::units::{count, digits, metric, percent, some_of, time};
use rooftrace_format::printable;

use super::columns::ROOF_COLUMNS;
use super::grid::Align::{Left, Right};
use super::grid::{Grid, elide};
use super::{labels, timeline};

const MAX_FACET_WIDTH: usize = 40;

#[derive(Clone, Copy)]
pub struct Layout {
    pub max_rows: usize,
    /// The terminal's, if there is one.
    pub width: Option<usize>,
    pub full_names: bool,
    /// Only what is worth reading as a program ends.
    pub short: bool,
}

pub fn write(summary: &Summary, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    write_heading(summary, out)?;
    timeline::write_findings(summary, layout.width, out)?;
    write_body(summary, layout, out)
}

/// All that follows the findings.
pub fn write_body(summary: &Summary, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    timeline::write_steps(summary, out)?;
    if summary.query.lists_steps {
        timeline::write_step_list(summary, layout.max_rows, out)?;
        return write_remarks(&notes::remarks(summary), out);
    }
    write_rows(summary, layout, out)?;
    if !layout.short {
        super::tree::write_table(
            summary,
            layout.max_rows,
            layout.width,
            layout.full_names,
            out,
        )?;
        timeline::write_fixes(summary, layout.width, out)?;
        timeline::write_typical_steps(summary, layout.width, out)?;
        timeline::write_idle(summary, layout.width, out)?;
        super::windows::write_table(summary, out)?;
        write_phases(summary, out)?;
        write_gpus(summary, out)?;
        write_copies(summary, out)?;
    }
    write_remarks(&notes::remarks(summary), out)
}

pub fn write_remarks(remarks: &[(&str, String)], out: &mut dyn Write) -> io::Result<()> {
    if !remarks.is_empty() {
        writeln!(out)?;
    }
    for (kind, text) in remarks {
        writeln!(out, "{kind}: {}", printable(text))?;
    }
    Ok(())
}

pub fn write_heading(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    if summary.is_simulated() {
        writeln!(out, "{}", notes::SIMULATED)?;
    }
    writeln!(out, "{}", printable(&labels::headline(summary)))?;
    for model in summary.gpu_models() {
        let mut line = format!("{}: {}", labels::gpu_names(&model), model[0].model());
        if let [only] = model[..]
            && let Some((share, recorded_ns)) = labels::busy_share(summary, only)
        {
            line += &format!(", busy {} of {}", percent(share), time(recorded_ns as f64));
        }
        writeln!(out, "{}", printable(&line))?;
        if let Some(ceilings) = &model[0].ceilings {
            let roofs = labels::roofs(ceilings, summary.rows(summary.by()));
            writeln!(out, "Roofs: {}", printable(&roofs))?;
        }
    }
    Ok(())
}

fn write_rows(summary: &Summary, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    let by = summary.by();
    let all = summary.rows(by);
    let (working, idle) = all.split_at(all.partition_point(|row| row.time.dispatches > 0));
    let (shown, hidden) = working.split_at(working.len().min(layout.max_rows));

    let mut names = match layout.full_names {
        true => shown.iter().map(|row| row.key.name.to_string()).collect(),
        false => labels::short_names(by, shown.iter().map(|row| &row.key)),
    };
    let mut rest = Vec::new();
    let mut hidden_time = GpuTime::default();
    hidden.iter().for_each(|row| hidden_time.merge(&row.time));
    rest.push((
        format!("({} more)", count(hidden.len() as u64)),
        hidden_time,
    ));
    if let Some((kind, outside)) = summary.outside(by)
        && summary.query.names.is_empty()
    {
        rest.push((format!("(outside {kind}s)"), outside));
        rest.push(("(unattributed)".into(), summary.all_unattributed()));
    }
    rest.retain(|(_, time)| time.dispatches > 0);
    names.extend(rest.iter().map(|(name, _)| name.clone()));
    let rest: Vec<_> = rest.into_iter().map(|(_, time)| time).collect();

    if !names.is_empty() {
        let mut grid = Grid::default();
        grid.column(heading(by), Left, names.into_iter().map(Some));
        let keys = shown.iter().map(|row| &row.key);
        let no_key = Key::default();
        add_facets(
            &mut grid,
            &keys.chain(rest.iter().map(|_| &no_key)).collect::<Vec<_>>(),
        );
        add_figures(&mut grid, summary, shown, &rest, layout.short);
        writeln!(out)?;
        grid.write(out, layout.width.filter(|_| !layout.full_names))?;
    }
    if !layout.short {
        if !hidden.is_empty() {
            writeln!(out, "--top 0 lists every row.")?;
        }
        // An op may be idle in one phase and busy in another.
        let busy = shown.iter().chain(hidden).map(|row| &row.key.name);
        let mut named: foldhash::HashSet<_> = busy.collect();
        let outer = summary.op_tree.iter().flat_map(|tree| &tree.nodes);
        named.extend(outer.map(|node| &node.name).filter(|_| by == By::Op));
        let names = idle.iter().map(|row| &row.key.name);
        let names: Vec<_> = names.filter(|&name| named.insert(name)).collect();
        if !names.is_empty() {
            let names = some_of(names.iter().map(|name| labels::shorten(by, name)));
            writeln!(out, "Ops that launched no kernel of their own: {names}.")?;
        }
    }
    Ok(())
}

pub fn heading(by: By) -> &'static str {
    match by {
        By::Kernel => "Kernel",
        By::Op => "Op",
        By::Call => "Call",
        By::Layer => "Layer",
    }
}

/// A column for each facet that the rows are split by.
pub fn add_facets(grid: &mut Grid, keys: &[&Key]) {
    let mut column = |heading, cell: &dyn Fn(&Key) -> Option<String>| {
        let cell = |key: &&Key| Some(elide(&cell(key).unwrap_or_default(), MAX_FACET_WIDTH));
        grid.column(heading, Left, keys.iter().map(cell));
    };
    column("In op", &|key| Some(key.op.as_ref()?.to_string()));
    column("Tensor", &|key| Some(key.role.as_ref()?.to_string()));
    column("Shape", &|key| Some(key.shape.as_ref()?.to_string()));
    column("Phase", &|key| Some(key.phase.as_ref()?.to_string()));
    column("GPU", &|key| Some(key.gpu?.to_string()));
    column("Rank", &|key| Some(key.worker.as_ref()?.label()));
}

/// `rest` are the lines below the rows, which have only a time.
fn add_figures(grid: &mut Grid, summary: &Summary, rows: &[Row], rest: &[GpuTime], short: bool) {
    let times = || rows.iter().map(|row| &row.time).chain(rest);
    let cells = |cell: &dyn Fn(&Row) -> Option<String>| -> Vec<_> {
        let blanks = rest.iter().map(|_| Some(String::new()));
        rows.iter().map(cell).chain(blanks).collect()
    };

    if summary.by() != By::Kernel {
        grid.column("Calls", Right, cells(&|row| Some(count(row.calls))));
    }
    if summary.by() == By::Kernel || !short {
        let dispatches = times().map(|each| Some(count(each.dispatches)));
        let heading = match summary.by() {
            By::Kernel => "Calls",
            _ => "Kernels",
        };
        grid.column(heading, Right, dispatches);
    }
    let duration = |each: &GpuTime| Some(time(each.duration_ns as f64));
    grid.column("GPU time", Right, times().map(duration));
    let share = |each| summary.time_share(each).map(percent);
    grid.column("Share", Right, times().map(share));
    if !short {
        grid.column("Per call", Right, cells(&|row| row.per_call_ns().map(time)));
    }
    for column in &ROOF_COLUMNS {
        grid.column(column.heading, column.align(), cells(&column.text));
    }
}

fn write_phases(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    if summary.phases.len() < 2 {
        return Ok(());
    }
    let mut grid = Grid::default();
    let names = summary.phases.keys().map(|name| match &**name {
        "" => Some("(none)".into()),
        name => Some(elide(name, MAX_FACET_WIDTH)),
    });
    grid.column("Phase", Left, names);
    let mut column = |heading, cell: &dyn Fn(&GpuTime) -> Option<String>| {
        grid.column(heading, Right, summary.phases.values().map(cell));
    };
    column("Kernels", &|each| Some(count(each.dispatches)));
    column("GPU time", &|each| Some(time(each.duration_ns as f64)));
    column("Share", &|each| summary.time_share(each).map(percent));
    writeln!(out)?;
    grid.write(out, None)
}

fn write_gpus(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    if summary.gpus.len() < 2 {
        return Ok(());
    }
    let mut gpus: Vec<_> = summary.gpus.iter().collect();
    let worker = |process: usize| &summary.processes[process].worker;
    gpus.sort_by_key(|gpu| (worker(gpu.process), gpu.gpu.ordinal));
    let mut grid = Grid::default();
    let mut column = |heading, align, cell: &dyn Fn(&GpuSummary) -> Option<String>| {
        grid.column(heading, align, gpus.iter().map(|gpu| cell(gpu)));
    };
    column("Process", Left, &|gpu| Some(worker(gpu.process).label()));
    column("GPU", Right, &|gpu| Some(gpu.gpu.ordinal.to_string()));
    column("Kernels", Right, &|gpu| Some(count(gpu.time.dispatches)));
    column("GPU time", Right, &|gpu| {
        Some(time(gpu.time.duration_ns as f64))
    });
    column("Idle", Right, &|gpu| {
        Some(time(gpu.activity.idle_ns() as f64))
    });
    column("Busy", Right, &|gpu| gpu.activity.busy_share().map(percent));
    writeln!(out)?;
    grid.write(out, None)
}

fn write_copies(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    if summary.copies.is_empty() {
        return Ok(());
    }
    let mut grid = Grid::default();
    let directions = summary.copies.keys().map(|each| Some(each.name().into()));
    grid.column("Copy", Left, directions);
    let mut column = |heading, cell: &dyn Fn(&Copies) -> Option<String>| {
        grid.column(heading, Right, summary.copies.values().map(cell));
    };
    column("Count", &|each| Some(count(each.count)));
    column("Size", &|each| {
        Some(metric(each.known_bytes()? as f64, "B"))
    });
    column("Time", &|each| Some(time(each.duration_ns as f64)));
    column("GB/s", &|each| Some(digits(each.bytes_per_s()? / 1e9)));
    writeln!(out)?;
    grid.write(out, None)
}
