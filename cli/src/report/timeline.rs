//! Findings, steps, fixes and idle time as text.

use std::io::{self, Write};

use rooftrace_analysis::report::{
    By, Cause, Difference, Fix, Gaps, Part, Phase, Step, Steps, Subject, Summary,
    about_unknown_idle_time, findings,
};
use rooftrace_analysis::units::{count, digits, percent, time};
use rooftrace_format::printable;

use super::grid::Align::{Left, Right};
use super::grid::{Grid, wrap};
use super::labels;

const MAX_PARTS: usize = 8;
const MAX_PHASES_IN_DETAIL: usize = 3;
const MAX_FIXES: usize = 8;
const MAX_FIXES_OF_CAUSES: usize = 3;
const MAX_CAUSES: usize = 6;

fn duration(ns: u64) -> Option<String> {
    Some(time(ns as f64))
}

fn share(part: u64, whole: u64) -> Option<String> {
    (whole > 0).then(|| percent(part as f64 / whole as f64))
}

pub fn write_findings(
    summary: &Summary,
    width: Option<usize>,
    out: &mut dyn Write,
) -> io::Result<()> {
    for (number, finding) in (1..).zip(findings(summary)) {
        if number == 1 {
            writeln!(out)?;
        }
        let next_step = format!("Next: {}", finding.next_step);
        for (lead, text) in [
            (format!("{number}. "), finding.text),
            ("   ".into(), next_step),
        ] {
            let text = printable(&text);
            let lines = wrap(&text, width.map(|width| width.saturating_sub(lead.len())));
            writeln!(out, "{lead}{}", lines.join("\n   "))?;
        }
    }
    Ok(())
}

/// Such as `Each step is one launch of a graph.`
pub fn how_steps_were_found(summary: &Summary, steps: &Steps) -> String {
    let mut text = format!("Each step is {}.", steps.found_by.describe());
    if steps.total_ns() < summary.span_ns() / 10 * 9 {
        let share = share(steps.total_ns(), summary.span_ns()).unwrap_or_default();
        text += &format!(" Together they are {share} of the run.");
    }
    if summary.processes.len() > 1 {
        let worker = summary.processes[steps.process].worker.label();
        text += &format!(" These are the steps of {worker}, which computed the longest.");
    }
    text
}

/// `yes`, `no` or `12 of 64`. Only launch calls tell of graphs.
pub fn use_of_graphs(summary: &Summary, phase: &Phase) -> Option<String> {
    match phase.with_graphs {
        0 => summary.idle.knows_launches().then(|| "no".into()),
        all if all == phase.count => Some("yes".into()),
        some => Some(format!("{} of {}", count(some), count(phase.count))),
    }
}

pub fn write_steps(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let Some(steps) = &summary.steps else {
        return Ok(());
    };
    writeln!(out)?;
    steps_grid(summary, steps).write(out, None)?;
    writeln!(out, "{}", printable(&how_steps_were_found(summary, steps)))
}

pub fn steps_grid(summary: &Summary, steps: &Steps) -> Grid {
    let mut grid = Grid::default();
    let mut column = |heading, align, cell: &dyn Fn(&Phase) -> Option<String>| {
        grid.column(heading, align, steps.phases.iter().map(cell));
    };
    column("Phase", Left, &|it| Some(labels::shorten(By::Op, &it.name)));
    column("Steps", Right, &|it| Some(count(it.count)));
    column("Median", Right, &|it| duration(it.median_ns));
    column("p99", Right, &|it| duration(it.p99_ns));
    column("Idle", Right, &|it| {
        share(it.typical.idle_ns, it.typical.duration_ns)
    });
    column("Kernels", Right, &|it| Some(count(it.typical.dispatches)));
    column("Graphs", Left, &|it| use_of_graphs(summary, it));
    column("Energy", Right, &|it| {
        Some(format!("{} J", digits(it.joules?)))
    });
    grid
}

pub fn write_typical_steps(
    summary: &Summary,
    width: Option<usize>,
    out: &mut dyn Write,
) -> io::Result<()> {
    for phase in summary.steps.iter().flat_map(phases_in_detail) {
        writeln!(out)?;
        typical_step_grid(phase).0.write(out, width)?;
        if let Some(text) = about_slowest(phase) {
            writeln!(out, "{}", printable(&text))?;
        }
    }
    Ok(())
}

/// Those with the most time.
pub fn phases_in_detail(steps: &Steps) -> Vec<&Phase> {
    let mut phases = Vec::from_iter(&steps.phases);
    phases.sort_by_key(|phase| std::cmp::Reverse(phase.total_ns));
    phases.truncate(MAX_PHASES_IN_DETAIL);
    phases
}

/// `decode step`, or `step`.
pub fn step_words(phase: &Phase) -> String {
    let name = labels::shorten(By::Op, &phase.name);
    format!("{name} step").trim_start().to_owned()
}

/// With the name and the nanoseconds of each line. The last is the idle time.
pub fn typical_step_grid(phase: &Phase) -> (Grid, Vec<(String, u64)>) {
    let (shown, hidden) = phase.parts.split_at(phase.parts.len().min(MAX_PARTS));
    let names = numbered(shown.iter().map(part_name));
    let line = |(name, part): (String, &Part)| (name, Some(part.count), part.duration_ns);
    let mut lines = Vec::from_iter(names.into_iter().zip(shown).map(line));
    if !hidden.is_empty() {
        let sum = |of: fn(&Part) -> u64| hidden.iter().map(of).fold(0, u64::saturating_add);
        let name = format!("({} more)", count(hidden.len() as u64));
        lines.push((name, Some(sum(|it| it.count)), sum(|it| it.duration_ns)));
    }
    lines.push(("(idle)".into(), None, phase.typical.idle_ns));

    let heading = format!("In a typical {}", step_words(phase));
    let mut grid = Grid::default();
    grid.column(&heading, Left, lines.iter().map(|it| Some(it.0.clone())));
    let counts = lines
        .iter()
        .map(|it| Some(it.1.map(count).unwrap_or_default()));
    grid.column("Launches", Right, counts);
    grid.column("Time", Right, lines.iter().map(|it| duration(it.2)));
    let shares = lines
        .iter()
        .map(|it| share(it.2, phase.typical.duration_ns));
    grid.column("Share", Right, shares);
    (grid, lines.into_iter().map(|it| (it.0, it.2)).collect())
}

/// Different kernels may shorten alike.
fn numbered(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut counts = foldhash::HashMap::<String, usize>::default();
    let label = |name: String| {
        let count = counts.entry(name.clone()).or_default();
        *count += 1;
        match *count {
            1 => name,
            number => format!("{name} #{number}"),
        }
    };
    names.map(label).collect()
}

pub fn part_name(part: &Part) -> String {
    labels::shorten(part.by.unwrap_or(By::Op), &part.name)
}

/// What differed in the slowest step. `None` if it was no slower than the typical one.
pub fn about_slowest(phase: &Phase) -> Option<String> {
    let (slowest, typical) = (&phase.slowest, &phase.typical);
    let differences = Vec::from_iter(phase.differences.iter().map(Difference::describe));
    (slowest.duration_ns > typical.duration_ns).then(|| {
        format!(
            "The slowest, step {}, took {}, with {}.",
            count(slowest.number),
            time(slowest.duration_ns as f64),
            match differences.is_empty() {
                true => "a little more in many places".into(),
                false => differences.join("; "),
            },
        )
    })
}

/// The list of `--by step`.
pub fn write_step_list(summary: &Summary, max_rows: usize, out: &mut dyn Write) -> io::Result<()> {
    let list = summary.steps.as_ref().map_or(&[][..], |steps| &steps.list);
    let (shown, hidden) = list.split_at(list.len().min(max_rows));
    let mut grid = Grid::default();
    let mut column = |heading, align, cell: &dyn Fn(&Step) -> Option<String>| {
        grid.column(heading, align, shown.iter().map(cell));
    };
    column("Step", Right, &|it| Some(it.number.to_string()));
    column("Phase", Left, &|it| {
        Some(labels::shorten(By::Op, &it.phase))
    });
    column("Start", Right, &|it| {
        Some(format!("{:.6} s", it.start_ns as f64 / 1e9))
    });
    column("Time", Right, &|it| duration(it.duration_ns));
    column("Idle", Right, &|it| duration(it.idle_ns));
    column("Kernels", Right, &|it| Some(count(it.dispatches)));
    column("From graphs", Right, &|it| {
        Some(
            Some(it.graph_dispatches)
                .filter(|&it| it > 0)
                .map(count)
                .unwrap_or_default(),
        )
    });
    writeln!(out)?;
    grid.write(out, None)?;
    if !hidden.is_empty() {
        let hidden = count(hidden.len() as u64);
        writeln!(out, "{hidden} more follow; --top 0 lists every step.")?;
    }
    Ok(())
}

/// Such as `hides behind the host`.
pub fn remark_on(fix: &Fix) -> Option<String> {
    let lost = duration(fix.headroom_ns?.saturating_sub(fix.gain_ns?))?;
    Some(format!(
        "{lost} of GPU time hides behind {}",
        fix.hidden_by?.describe()
    ))
}

pub const ABOUT_FIXES: &str =
    "These are estimates, from a replay with one change at a time. Their gains do not add up.";

pub fn listed_fixes(summary: &Summary) -> Vec<&Fix> {
    let estimated = summary.fixes.iter().filter(|fix| fix.gain_ns.is_some());
    // A slow host has many causes, which must leave room for the ops that hide behind it.
    let mut causes = 0;
    let fits = |fix: &&Fix| {
        let is_cause = matches!(fix.subject, Subject::Cause(_));
        causes += usize::from(is_cause);
        !is_cause || causes <= MAX_FIXES_OF_CAUSES
    };
    estimated.filter(fits).take(MAX_FIXES).collect()
}

pub fn write_fixes(summary: &Summary, width: Option<usize>, out: &mut dyn Write) -> io::Result<()> {
    let fixes = listed_fixes(summary);
    if fixes.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    fixes_grid(&fixes).write(out, width)?;
    writeln!(out, "{ABOUT_FIXES}")
}

pub fn fixes_grid(fixes: &[&Fix]) -> Grid {
    let mut grid = Grid::default();
    let mut column = |heading, align, cell: &dyn Fn(&Fix) -> Option<String>| {
        grid.column(heading, align, fixes.iter().map(|fix| cell(fix)));
    };
    column("With", Left, &|fix| Some(fix.describe()));
    column("Phase", Left, &|fix| {
        Some(labels::shorten(By::Op, fix.phase.as_ref()?))
    });
    let whole = if fixes.iter().any(|fix| fix.phase.is_some()) {
        "Step"
    } else {
        "Run"
    };
    column("Time to win", Right, &|fix| duration(fix.total_gain_ns()?));
    column(whole, Right, &|fix| duration(fix.step_ns));
    column("Then", Right, &|fix| duration(fix.new_step_ns()?));
    column("Gain", Right, &|fix| share(fix.gain_ns?, fix.step_ns));
    column("", Left, &|fix| Some(remark_on(fix).unwrap_or_default()));
    grid
}

/// Such as `parse, in tokenize`.
pub fn cause_name(cause: &Cause) -> String {
    let name = labels::shorten(By::Op, cause.name());
    match cause {
        Cause::Function { op: Some(op), .. } => {
            format!("{name}, in {}", labels::shorten(By::Op, op))
        }
        _ => name,
    }
}

pub fn write_idle(summary: &Summary, width: Option<usize>, out: &mut dyn Write) -> io::Result<()> {
    let (grid, lines) = idle_grid(summary);
    if !lines.is_empty() {
        writeln!(out)?;
        grid.write(out, width)?;
    }
    for sentence in about_idle(summary) {
        writeln!(out, "{}", printable(&sentence))?;
    }
    Ok(())
}

/// With the name and the nanoseconds of each line. A cause's name is indented.
pub fn idle_grid(summary: &Summary) -> (Grid, Vec<(String, u64)>) {
    let idle = &summary.idle;
    let part = |name: &str, gaps: Gaps| (name.to_owned(), gaps.total_ns, Some(gaps));
    let cause = |name: String, ns| (format!("  {name}"), ns, None);
    let (shown, hidden) = idle.causes.split_at(idle.causes.len().min(MAX_CAUSES));
    let hidden_ns = hidden.iter().map(|it| it.1).fold(0, u64::saturating_add);
    let mut lines = vec![part("Waiting for a launch", idle.late_gaps)];
    lines.extend(shown.iter().map(|(it, ns)| cause(cause_name(it), *ns)));
    lines.extend([
        cause(format!("({} more)", count(hidden.len() as u64)), hidden_ns),
        cause("(the launch itself)".into(), idle.launch_ns),
        part("Between queued kernels", idle.queued_gaps),
        part("Launch unknown", idle.unknown_gaps),
    ]);
    lines.retain(|line| line.1 > 0);
    let of_gaps = |cell: fn(Gaps) -> Option<String>| {
        (lines.iter()).map(move |line| Some(line.2.and_then(cell).unwrap_or_default()))
    };
    let mut grid = Grid::default();
    grid.column("Idle time", Left, lines.iter().map(|it| Some(it.0.clone())));
    grid.column("Time", Right, lines.iter().map(|it| duration(it.1)));
    let shares = lines.iter().map(|it| idle.share(it.1).map(percent));
    grid.column("Of the run", Right, shares);
    grid.column("Gaps", Right, of_gaps(|it| Some(count(it.count))));
    grid.column("Median", Right, of_gaps(|it| duration(it.median_ns?)));
    grid.column("Longest", Right, of_gaps(|it| duration(it.longest_ns?)));
    (grid, lines.into_iter().map(|it| (it.0, it.1)).collect())
}

pub fn about_idle(summary: &Summary) -> Vec<String> {
    let sentences = [
        about_unknown_idle_time(summary),
        about_communication(summary),
    ];
    sentences.into_iter().flatten().collect()
}

pub fn about_communication(summary: &Summary) -> Option<String> {
    let all = summary.communication.as_ref()?;
    let mut text = format!(
        "Communication took {}, and {} of it overlapped compute.",
        time(all.duration_ns as f64),
        share(all.overlapped_ns, all.duration_ns)?,
    );
    if let Some(awaited) = &all.awaited {
        let (wait, worker) = (time(awaited.wait_ns as f64), awaited.worker.label());
        text += &format!(" The other ranks each waited about {wait} for {worker}.");
    }
    Some(text)
}
