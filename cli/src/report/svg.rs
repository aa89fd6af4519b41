//! Charts as SVG, alone or for the page.

use std::io::{self, Write};

use anyhow::{Result, bail};
use rooftrace_analysis::report::{Summary, notes};
use rooftrace_analysis::units::{count_of, time};

use super::chart::legend::classes;
use super::chart::size::WIDE;
use super::chart::{self, Chart, Point, Roof};
use super::columns::ROOF_COLUMNS;
use super::labels;
use super::marks::{self, KEY_RADIUS, Mark};
use super::markup::Escaped;
use super::scope::{Choices, Entry};

pub const STYLE: &str = include_str!("plot.css");

const CAPTION_LINE_PX: f64 = 18.0;

/// A file of its own, with every chart that has a point.
pub fn write(summary: &Summary, max_rows: usize, out: &mut dyn Write) -> Result<()> {
    let by = summary.by();
    let scopes = Choices::default().scopes(summary, by, max_rows);
    let charts = chart::charts(summary, by, &scopes, &WIDE);
    if charts.is_empty() {
        let reasons = [notes::notes(summary), notes::warnings(summary)].concat();
        let reasons = reasons.iter().map(|reason| format!("; {reason}"));
        bail!(
            "there is nothing to plot, since no {} has both a time and bytes{}. \
             `--format html` shows the times",
            by.name(),
            rooftrace_format::printable(&String::from_iter(reasons)),
        );
    }
    let mut caption = vec![labels::headline(summary)];
    caption.extend(summary.is_simulated().then(|| notes::SIMULATED.into()));
    for model in summary.gpu_models() {
        let source = model[0].ceilings.as_ref().map(|roofs| roofs.source());
        let (names, source) = (labels::gpu_names(&model), source.unwrap_or("unknown"));
        caption.push(format!("{names}: {}. Roofs: {source}", model[0].model()));
    }
    let entries = scopes[0].entries.iter();
    let unplotted = entries.filter(|entry| !chart::is_plotted(entry.row));
    match unplotted.count() + scopes[0].left_out {
        0 => {}
        rows => caption.push(format!("Not shown: {}", count_of(rows as u64, by.name()))),
    }

    let width = WIDE.width;
    let mut top = CAPTION_LINE_PX * (caption.len() as f64 + 0.5);
    let height = top + charts.iter().map(|chart| chart.height).sum::<f64>();
    writeln!(
        out,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"chart\" width=\"{width}\" \
         height=\"{height}\" viewBox=\"0 0 {width} {height}\">\n<style>\n{STYLE}</style>\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>"
    )?;
    for (line, text) in caption.iter().enumerate() {
        let y = CAPTION_LINE_PX * (line + 1) as f64;
        let class = if line == 0 { "" } else { "quiet" };
        write_text(out, class, WIDE.left, y, text)?;
    }
    for chart in &charts {
        writeln!(out, "<g transform=\"translate(0 {top})\">")?;
        write_chart(chart, true, out)?;
        writeln!(out, "</g>")?;
        top += chart.height;
    }
    Ok(writeln!(out, "</svg>")?)
}

/// An element of the page, which has the style, and whose script tells of each point.
pub fn write_inline(chart: &Chart<'_>, out: &mut dyn Write) -> io::Result<()> {
    let (width, height) = (chart.size.width, chart.height);
    let (size, name) = (chart.size.name, chart.kind.title());
    writeln!(
        out,
        "<svg class=\"chart {size}\" viewBox=\"0 0 {width} {height}\" role=\"group\" \
         aria-label=\"{name}\">"
    )?;
    write_chart(chart, false, out)?;
    writeln!(out, "</svg>")
}

fn write_chart(chart: &Chart<'_>, has_titles: bool, out: &mut dyn Write) -> io::Result<()> {
    for mark in marks::axes_and_legend(chart) {
        write_mark(&mark, out)?;
    }
    for roof in &chart.roofs {
        write_roof(roof, out)?;
    }
    for (scope, points) in &chart.points {
        writeln!(out, "<g {}>", scope.attributes("points"))?;
        for point in points {
            write_point(point, has_titles, out)?;
        }
        writeln!(out, "</g>")?;
    }
    Ok(())
}

fn write_text(out: &mut dyn Write, class: &str, x: f64, y: f64, text: &str) -> io::Result<()> {
    let text = Escaped(text);
    writeln!(
        out,
        "<text class=\"{class}\" x=\"{x:.1}\" y=\"{y:.1}\">{text}</text>"
    )
}

fn write_line(
    out: &mut dyn Write,
    class: &str,
    from: (f64, f64),
    to: (f64, f64),
) -> io::Result<()> {
    let ((x1, y1), (x2, y2)) = (from, to);
    writeln!(
        out,
        "<line class=\"{class}\" x1=\"{x1:.1}\" y1=\"{y1:.1}\" x2=\"{x2:.1}\" y2=\"{y2:.1}\"/>"
    )
}

fn write_mark(mark: &Mark, out: &mut dyn Write) -> io::Result<()> {
    match *mark {
        Mark::Grid { from, to } => write_line(out, "grid", from, to),
        Mark::Frame {
            corner: (x, y),
            width,
            height,
        } => writeln!(
            out,
            "<rect class=\"frame\" x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\"/>"
        ),
        Mark::Text {
            class,
            x,
            y,
            ref text,
        } => write_text(out, class, x, y, text),
        Mark::Upright { x, y, text } => {
            writeln!(out, "<g transform=\"rotate(-90)\">")?;
            write_text(out, "middle", -y, x, text)?;
            writeln!(out, "</g>")
        }
        Mark::Key { class, x, y } => writeln!(
            out,
            "<circle class=\"{class}\" cx=\"{x:.1}\" cy=\"{y}\" r=\"{KEY_RADIUS}\"/>"
        ),
    }
}

fn write_roof(roof: &Roof, out: &mut dyn Write) -> io::Result<()> {
    let class = if roof.is_used { "roof" } else { "roof unused" };
    writeln!(out, "<g class=\"{class}\">")?;
    write_line(out, "", roof.from, roof.to)?;
    match &roof.label {
        Some(label) if roof.is_level() => {
            write_text(out, "end", roof.to.0 - 6.0, roof.to.1 - 4.0, label)?;
        }
        Some(label) => {
            let (across, down) = (roof.to.0 - roof.from.0, roof.to.1 - roof.from.1);
            let ((x, y), degrees) = (roof.to, down.atan2(across).to_degrees());
            writeln!(
                out,
                "<g transform=\"translate({x:.1} {y:.1}) rotate({degrees:.2})\">"
            )?;
            write_text(out, "middle", -0.5 * across, -7.0, label)?;
            writeln!(out, "</g>")?;
        }
        None => {}
    }
    writeln!(out, "</g>")
}

fn write_point(point: &Point<'_>, has_title: bool, out: &mut dyn Write) -> io::Result<()> {
    let Point { x, y, entry, .. } = point;
    let class = if entry.is_worst { " worst" } else { "" };
    write!(out, "<g class=\"point{class}\" data-row=\"{}\">", entry.id)?;
    if has_title {
        write_title(entry, out)?;
    }
    let mut write_circle = |class: &str, radius: f64| {
        write!(
            out,
            "<circle class=\"{class}\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius:.1}\"/>"
        )
    };
    write_circle(&classes(entry).join(" "), point.radius)?;
    if let Some(worst) = &point.worst {
        write_circle("ring", worst.ring_radius)?;
    }
    if let Some([from, to]) = point.line_to_roof() {
        write_line(out, "", from, to)?;
    }
    if let Some(label) = &point.label {
        write_text(out, label.anchor, label.x, label.y, &label.text)?;
    }
    writeln!(out, "</g>")
}

fn write_title(entry: &Entry<'_>, out: &mut dyn Write) -> io::Result<()> {
    let row = entry.row;
    write!(
        out,
        "<title>{}\nGPU time: {} in {}",
        Escaped(&entry.label),
        time(row.time.duration_ns as f64),
        count_of(row.calls, "call"),
    )?;
    for column in &ROOF_COLUMNS {
        if let Some(text) = (column.text)(row) {
            write!(out, "\n{}: {}", column.heading, Escaped(&text))?;
        }
    }
    write!(out, "</title>")
}
