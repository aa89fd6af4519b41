//! The ranked ops and kernels: their filters, what ranks them, their charts and their table.

use std::io::{self, Write};

use rooftrace_analysis::report::{By, Summary, notes};
use rooftrace_analysis::units::{count_of, percent, time};

use super::rows;
use crate::report::chart::size::{MEDIUM, NARROW, WIDE};
use crate::report::markup::{Escaped, Prose};
use crate::report::scope::{Choices, Entry, Scope};
use crate::report::{chart, columns, labels, svg, table};

pub fn write(
    summary: &Summary,
    choices: &Choices,
    max_rows: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let has_rows = |&by: &By| summary.rows(by).iter().any(|row| row.time.dispatches > 0);
    let asked_for = Some(summary.by()).filter(|by| by.is_of_calls());
    let lists = [Some(By::Op), asked_for, Some(By::Kernel)];
    let lists: Vec<_> = lists.into_iter().flatten().filter(has_rows).collect();
    let first = Some(summary.by()).filter(has_rows);
    let Some(first) = first.or(lists.first().copied()) else {
        return Ok(());
    };
    write_controls(&lists, first, choices, out)?;
    for by in lists {
        let class = if by == first { "" } else { "off" };
        writeln!(out, "<div class=\"{class}\" data-by=\"{}\">", by.name())?;
        write_list(summary, by, &choices.scopes(summary, by, max_rows), out)?;
        writeln!(out, "</div>")?;
    }
    Ok(())
}

fn write_controls(
    lists: &[By],
    first: By,
    choices: &Choices,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "<form autocomplete=\"off\"><div class=\"tabs\">")?;
    for &by in lists {
        writeln!(
            out,
            "<label><input type=\"radio\" name=\"by\" value=\"{}\"{}><span>{}s</span></label>",
            by.name(),
            if by == first { " checked" } else { "" },
            table::heading(by),
        )?;
    }
    writeln!(
        out,
        "</div><input type=\"search\" name=\"text\" placeholder=\"Filter by name\" \
         aria-label=\"Filter by name\">"
    )?;
    let phases = choices.phases.iter().map(|it| labels::phase(it).to_owned());
    write_select("phase", "All phases", phases.collect(), out)?;
    let gpus = choices.gpus.iter().map(|ordinal| format!("GPU {ordinal}"));
    write_select("gpu", "All GPUs", gpus.collect(), out)?;
    writeln!(out, "<output name=\"shown\"></output></form>")
}

fn write_select(
    name: &str,
    all: &str,
    options: Vec<String>,
    out: &mut dyn Write,
) -> io::Result<()> {
    if options.is_empty() {
        return Ok(());
    }
    write!(
        out,
        "<select name=\"{name}\" aria-label=\"{name}\"><option>{all}</option>"
    )?;
    for option in options {
        write!(out, "<option>{}</option>", Escaped(&option))?;
    }
    writeln!(out, "</select>")
}

/// The table comes after the first chart, so that it is never far down.
fn write_list(
    summary: &Summary,
    by: By,
    scopes: &[Scope<'_>],
    out: &mut dyn Write,
) -> io::Result<()> {
    let sizes = [&WIDE, &MEDIUM, &NARROW].map(|size| chart::charts(summary, by, scopes, size));
    let write_chart = |place: usize, out: &mut dyn Write| {
        let mut charts = sizes.iter().filter_map(|charts| charts.get(place));
        charts.try_for_each(|chart| svg::write_inline(chart, out))
    };
    for scope in scopes {
        let (attributes, totals) = (scope.attributes("ranking"), totals(summary, scope));
        writeln!(out, "<p {attributes}>{totals}{}</p>", ranking(scope))?;
    }
    if sizes[0].is_empty() {
        let mut reason = why_no_plot(summary, by);
        reason
            .get_mut(..1)
            .into_iter()
            .for_each(str::make_ascii_uppercase);
        writeln!(
            out,
            "<p class=\"aside unplotted\">There is no plot. {}.</p>",
            Prose(&reason)
        )?;
    } else {
        write_chart(0, out)?;
        write_captions(summary, by, scopes, out)?;
    }
    rows::write(summary, by, scopes, out)?;
    write_chart(1, out)
}

/// The page's own totals are out of sight from here.
fn totals(summary: &Summary, scope: &Scope<'_>) -> String {
    let label = scope.label();
    if label.is_empty() {
        return String::new();
    }
    let share = summary.time_share(&scope.time).map(percent);
    let share = share.map_or(String::new(), |it| format!(", {it} of the run's GPU time"));
    format!(
        "<b>{}</b>: {} in {}{}. ",
        Escaped(&label),
        time(scope.time.duration_ns as f64),
        count_of(scope.time.dispatches, "dispatch"),
        Escaped(&share),
    )
}

/// What orders the rows, and which has the most headroom.
fn ranking(scope: &Scope<'_>) -> String {
    let has_cost = |entry: &Entry<'_>| entry.row.headroom_ns().is_some();
    let Some(first) = scope.entries.first() else {
        return "No row has any of this work.".into();
    };
    if !scope.entries.iter().any(has_cost) {
        return "Ranked by GPU time, since no headroom is known.".into();
    }
    let mut text = "Ranked by headroom: the GPU time that each would save at its roof.".to_owned();
    if !scope.entries.iter().all(has_cost) {
        text += " A row without a cost ranks by all its time";
        if !has_cost(first) {
            text += &format!(", which puts <b>{}</b> first", Escaped(&first.label));
        }
        text += ".";
    }
    if let Some(worst) = scope.entries.iter().find(|entry| entry.is_worst) {
        let (label, headroom) = (Escaped(&worst.label), columns::headroom(worst.row));
        let known = if has_cost(first) {
            ""
        } else {
            " that is known"
        };
        text += &format!(
            " <b>{label}</b> has the most{known}, {}.",
            headroom.unwrap_or_default()
        );
    }
    text
}

fn why_no_plot(summary: &Summary, by: By) -> String {
    match notes::missing_costs(summary, by) {
        Some(reason) => reason.replace("--by op", "the Ops tab"),
        None if summary.rows(by).iter().any(chart::is_plotted) => {
            "only rows that rank lower have bytes. --top 0 keeps them".into()
        }
        None => format!("no {} has both a time and bytes beyond L2", by.name()),
    }
}

fn write_captions(
    summary: &Summary,
    by: By,
    scopes: &[Scope<'_>],
    out: &mut dyn Write,
) -> io::Result<()> {
    // The narrow chart has no room for the names of its roofs.
    for model in summary.gpu_models() {
        if let Some(ceilings) = &model[0].ceilings {
            let roofs = labels::roofs(ceilings, summary.rows(by));
            writeln!(
                out,
                "<p class=\"aside narrow\">Roofs: {}</p>",
                Escaped(&roofs)
            )?;
        }
    }
    write!(
        out,
        "<p class=\"aside\">Click a point for its row, or tab to the plot and use the arrow keys \
         and Enter."
    )?;
    for scope in scopes {
        let unplotted = scope.entries.iter().filter(|it| !chart::is_plotted(it.row));
        if let rows @ 1.. = unplotted.count() {
            write!(
                out,
                " <span {}>No point for {}, whose bytes or time are unknown or zero.</span>",
                scope.attributes("unplotted"),
                count_of(rows as u64, "row"),
            )?;
        }
    }
    writeln!(out, "</p>")
}
