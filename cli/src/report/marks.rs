//! What is drawn around a chart's roofs and points, in SVG and in PDF alike.

use super::chart::size::text_width;
use super::chart::{Chart, Kind};

/// A class is one or more of those in `plot.css`.
pub enum Mark {
    Grid {
        from: (f64, f64),
        to: (f64, f64),
    },
    Frame {
        corner: (f64, f64),
        width: f64,
        height: f64,
    },
    Text {
        class: &'static str,
        x: f64,
        y: f64,
        text: String,
    },
    /// Centred on its place, and read from below.
    Upright {
        x: f64,
        y: f64,
        text: &'static str,
    },
    /// A sample of a point, in the legend.
    Key {
        class: &'static str,
        x: f64,
        y: f64,
    },
}

pub const KEY_RADIUS: f64 = 5.0;

fn text(class: &'static str, x: f64, y: f64, text: impl Into<String>) -> Mark {
    let text = text.into();
    Mark::Text { class, x, y, text }
}

pub fn axes_and_legend(chart: &Chart<'_>) -> Vec<Mark> {
    let mut marks = axes(chart);
    marks.extend(legend(chart));
    marks
}

/// A power of ten, such as `0.01` or `100 T`.
fn tick(power: i32) -> String {
    const PREFIXES: [&str; 7] = ["", " k", " M", " G", " T", " P", " E"];
    match power {
        -4..0 => format!("{:.*}", -power as usize, 10f64.powi(power)),
        0..21 => format!(
            "{}{}",
            10u32.pow(power as u32 % 3),
            PREFIXES[power as usize / 3]
        ),
        _ => format!("1e{power}"),
    }
}

fn axes(chart: &Chart<'_>) -> Vec<Mark> {
    let (mut marks, bottom) = (Vec::new(), chart.bottom());
    let (left, right, top) = (chart.size.left, chart.size.right, chart.top);
    let grid = |from, to| Mark::Grid { from, to };
    for power in chart.x.ticks() {
        let x = chart.x.px(10f64.powi(power));
        marks.push(grid((x, top), (x, bottom)));
        let class = match x + text_width(&tick(power)) / 2.0 > chart.size.width {
            true => "quiet end x-tick",
            false => "quiet middle x-tick",
        };
        marks.push(text(class, x, bottom + 16.0, tick(power)));
    }
    for power in chart.y.ticks() {
        let y = chart.y.px(10f64.powi(power));
        marks.push(grid((left, y), (right, y)));
        marks.push(text("quiet end y-tick", left - 7.0, y + 4.0, tick(power)));
    }
    let (width, height) = (right - left, bottom - top);
    let (across, up) = match chart.kind {
        Kind::Roofline => ("FLOPs per byte beyond L2", "FLOP/s"),
        Kind::Bandwidth => ("Bytes per call", "Bytes/s beyond L2"),
    };
    marks.push(Mark::Frame {
        corner: (left, top),
        width,
        height,
    });
    marks.push(text("middle", left + width / 2.0, bottom + 34.0, across));
    marks.push(Mark::Upright {
        x: (left - 58.0).max(11.0),
        y: top + height / 2.0,
        text: up,
    });
    marks
}

fn legend(chart: &Chart<'_>) -> Vec<Mark> {
    let mut marks = Vec::new();
    for (place, item) in chart.legend.iter().enumerate() {
        let class = if place == 0 { "" } else { "quiet" };
        marks.push(text(class, item.x, item.y, item.text));
        marks.extend(item.key.map(|class| Mark::Key {
            class,
            x: item.x - 9.0,
            y: item.y - 4.0,
        }));
    }
    marks
}
