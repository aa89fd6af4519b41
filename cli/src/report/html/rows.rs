//! The page's table: one body for each scope.

use std::io::{self, Write};

use rooftrace_analysis::report::{By, Row, Summary, describe_launch};
use rooftrace_analysis::units::{count, count_of, percent, time};

use super::details;
use crate::report::columns::{Column, ROOF_COLUMNS};
use crate::report::grid::UNKNOWN;
use crate::report::markup::Escaped;
use crate::report::scope::Scope;
use crate::report::table;

const LAUNCH_COLUMN: Column = Column {
    heading: "Grid / workgroup",
    meaning: "In work-items: the launch shape with the most GPU time, and how many others there are",
    text: launch_shape,
    number: None,
};

const TIME_COLUMNS: [Column; 3] = [
    Column {
        heading: "Calls",
        meaning: "Calls of an op, or dispatches of a kernel",
        text: |row| Some(count(row.calls)),
        number: Some(|row| Some(row.calls as f64)),
    },
    Column {
        heading: "GPU time",
        meaning: "The sum of the durations of its kernels",
        text: |row| Some(time(row.time.duration_ns as f64)),
        number: Some(|row| Some(row.time.duration_ns as f64)),
    },
    Column {
        heading: "Per call",
        meaning: "GPU time over calls",
        text: |row| row.per_call_ns().map(time),
        number: Some(Row::per_call_ns),
    },
];

fn launch_shape(row: &Row) -> Option<String> {
    let shapes = row.shapes.of_kernel(&row.key.name);
    let longest = describe_launch(shapes.first()?.0);
    Some(match shapes.len() - 1 {
        0 => longest,
        others => format!("{longest} and {} more", count(others as u64)),
    })
}

/// Those with a known cell. Headroom leads, since it ranks the rows.
fn columns(by: By, scopes: &[Scope<'_>]) -> Vec<&'static Column> {
    let entries = || scopes.iter().flat_map(|scope| &scope.entries);
    let is_known = |column: &&Column| entries().any(|entry| (column.text)(entry.row).is_some());
    let launch = (by == By::Kernel).then_some(&LAUNCH_COLUMN);
    let columns = TIME_COLUMNS.iter().chain(&ROOF_COLUMNS).chain(launch);
    let mut columns: Vec<_> = columns.filter(is_known).collect();
    columns.sort_by_key(|column| column.heading != "Headroom");
    columns
}

pub fn write(
    summary: &Summary,
    by: By,
    scopes: &[Scope<'_>],
    out: &mut dyn Write,
) -> io::Result<()> {
    let columns = columns(by, scopes);
    let leading = columns.iter().take_while(|it| it.heading == "Headroom");
    let (before_share, after_share) = columns.split_at(leading.count());
    write!(
        out,
        "<div class=\"scroll rows\"><table><thead><tr><th class=\"number place\" \
         aria-sort=\"ascending\" title=\"Its place in the ranking\"><button>#</button></th>\
         <th class=\"name\"><button>{}</button></th>",
        table::heading(by)
    )?;
    write_headings(before_share, out)?;
    write!(
        out,
        "<th class=\"number\" title=\"Of the GPU time in the chosen phase and GPU. The solid part \
         is headroom\"><button>Share</button></th>"
    )?;
    write_headings(after_share, out)?;
    writeln!(out, "</tr></thead>")?;
    for scope in scopes {
        let (attributes, total_ns) = (scope.attributes(""), scope.time.duration_ns);
        writeln!(out, "<tbody {attributes} data-total=\"{total_ns}\">")?;
        let durations = scope.entries.iter().map(|entry| entry.row.time.duration_ns);
        let longest_ns = durations.max().unwrap_or(0).max(1);
        for (place, entry) in (1..).zip(&scope.entries) {
            let (id, row) = (&entry.id, entry.row);
            write!(
                out,
                "<tr id=\"{id}\"><td class=\"number place\">{place}</td><td class=\"name\">"
            )?;
            details::write(by, entry, out)?;
            write!(out, "</td>")?;
            (before_share.iter()).try_for_each(|column| write_cell(column, row, out))?;
            write_share(row, total_ns, longest_ns, out)?;
            (after_share.iter()).try_for_each(|column| write_cell(column, row, out))?;
            writeln!(out, "</tr>")?;
        }
        writeln!(out, "</tbody>")?;
    }
    writeln!(out, "</table></div>")?;
    write_remainder(summary, by, scopes, out)
}

fn write_headings(columns: &[&Column], out: &mut dyn Write) -> io::Result<()> {
    for column in columns {
        let class = column.number.map_or("", |_| "number");
        let (meaning, heading) = (column.meaning, column.heading);
        writeln!(
            out,
            "<th class=\"{class}\" title=\"{meaning}\"><button>{heading}</button></th>"
        )?;
    }
    Ok(())
}

fn write_share(row: &Row, total_ns: u64, longest_ns: u64, out: &mut dyn Write) -> io::Result<()> {
    let duration_ns = row.time.duration_ns;
    let length = 100.0 * duration_ns as f64 / longest_ns as f64;
    let headroom = 100.0 * row.roof_share().map_or(0.0, |share| 1.0 - share.min(1.0));
    let class = row.bound().map_or("", |bound| bound.name());
    let share = (total_ns > 0).then(|| percent(duration_ns as f64 / total_ns as f64));
    write!(
        out,
        "<td class=\"number spent\" data-value=\"{duration_ns}\"><span class=\"bar {class}\">\
         <i style=\"width:{length:.1}%\"><i style=\"width:{headroom:.1}%\"></i></i></span>\
         <span class=\"share\">{}</span></td>",
        Escaped(share.as_deref().unwrap_or(UNKNOWN)),
    )
}

fn write_cell(column: &Column, row: &Row, out: &mut dyn Write) -> io::Result<()> {
    let class = column.number.map_or("", |_| "number");
    let Some(text) = (column.text)(row) else {
        return write!(out, "<td class=\"{class} unknown\">{UNKNOWN}</td>");
    };
    let text = Escaped(&text);
    match column.number.and_then(|number| number(row)) {
        Some(value) => write!(
            out,
            "<td class=\"number\" data-value=\"{value:.6e}\">{text}</td>"
        ),
        None => write!(out, "<td>{text}</td>"),
    }
}

/// What the rows do not cover.
fn write_remainder(
    summary: &Summary,
    by: By,
    scopes: &[Scope<'_>],
    out: &mut dyn Write,
) -> io::Result<()> {
    for scope in scopes {
        if scope.left_out > 0 {
            writeln!(
                out,
                "<p {}>Left out, as they rank lower: {}. \
                 <code>--top 0</code> keeps every row.</p>",
                scope.attributes("aside"),
                count_of(scope.left_out as u64, "row"),
            )?;
        }
    }
    if let Some((kind, outside)) = summary.outside(by)
        && outside.dispatches > 0
    {
        writeln!(
            out,
            "<p class=\"aside\">Outside every {kind}, over the whole run: {} in {}.</p>",
            time(outside.duration_ns as f64),
            count_of(outside.dispatches, "dispatch"),
        )?;
    }
    Ok(())
}
