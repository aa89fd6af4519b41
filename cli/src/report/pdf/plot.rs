//! A chart on a page, in the look that `plot.css` gives it in SVG.

use std::f64::consts::FRAC_PI_2;

use super::canvas::{ALARM, Canvas, Colour, Font, INK, Pen, Place, QUIET, Style};
use crate::report::chart::{Chart, Roof, legend};
use crate::report::marks::{self, KEY_RADIUS, Mark};

const FRAME: Colour = 0xd5dae3;
const GRID: Colour = 0xedf0f5;
const MEMORY: Colour = 0x2270d8;
const COMPUTE: Colour = 0xdd7a0b;

fn solid(colour: Colour, width: f32) -> Pen {
    let dashes = &[];
    Pen {
        colour,
        width,
        dashes,
    }
}

fn style(classes: &str) -> Style {
    let mut style = Style::new(Font::Sans, 12.0, INK);
    for class in classes.split(' ') {
        match class {
            "quiet" => style.colour = QUIET,
            "middle" => style.anchor = 0.5,
            "end" => style.anchor = 1.0,
            _ => {}
        }
    }
    style
}

pub fn draw(chart: &Chart<'_>, canvas: &mut Canvas) {
    for mark in marks::axes_and_legend(chart) {
        match mark {
            Mark::Grid { from, to } => canvas.line(from, to, solid(GRID, 1.0)),
            Mark::Frame {
                corner,
                width,
                height,
            } => canvas.frame(corner, width, height, solid(FRAME, 1.0)),
            Mark::Text { class, x, y, text } => canvas.text(&text, (x, y), style(class)),
            Mark::Upright { x, y, text } => {
                let radians = -FRAC_PI_2;
                canvas.text(
                    text,
                    (x, y),
                    Style {
                        radians,
                        ..style("middle")
                    },
                );
            }
            Mark::Key { class, x, y } => disc(&[class], (x, y), KEY_RADIUS, canvas),
        }
    }
    chart.roofs.iter().for_each(|it| roof(it, canvas));
    let points = || chart.points.iter().flat_map(|(_, points)| points);
    for point in points() {
        let centre = (point.x, point.y);
        disc(&legend::classes(point.entry), centre, point.radius, canvas);
        if let Some(worst) = &point.worst {
            disc(&["ring"], centre, worst.ring_radius, canvas);
        }
        if let Some([from, to]) = point.line_to_roof() {
            let mut pen = solid(INK, 1.0);
            pen.dashes = &[2.0, 2.0];
            canvas.line(from, to, pen);
        }
    }
    for point in points() {
        let Some(label) = &point.label else { continue };
        let mut style = style(label.anchor);
        if point.worst.is_some() {
            style.font = Font::Bold;
        }
        canvas.text(&label.text, (label.x, label.y), style);
    }
}

fn roof(roof: &Roof, canvas: &mut Canvas) {
    let (pen, style) = match roof.is_used {
        true => (solid(INK, 1.75), style("")),
        false => (
            Pen {
                dashes: &[3.0, 4.0],
                ..solid(QUIET, 0.75)
            },
            style("quiet"),
        ),
    };
    canvas.line(roof.from, roof.to, pen);
    let Some(label) = &roof.label else { return };
    if roof.is_level() {
        return canvas.text(
            label,
            (roof.to.0 - 6.0, roof.to.1 - 4.0),
            Style {
                anchor: 1.0,
                ..style
            },
        );
    }
    let (across, down) = (roof.to.0 - roof.from.0, roof.to.1 - roof.from.1);
    let (radians, anchor) = (down.atan2(across), 0.5);
    let above_middle = (roof.from.0 + across / 2.0, roof.from.1 + down / 2.0 - 7.0);
    canvas.text(
        label,
        above_middle,
        Style {
            radians,
            anchor,
            ..style
        },
    );
}

fn disc(classes: &[&str], centre: Place, radius: f64, canvas: &mut Canvas) {
    let has = |class| classes.contains(&class);
    if has("ring") {
        return canvas.circle(centre, radius, None, solid(INK, 2.0));
    }
    let fill = match (has("memory"), has("compute")) {
        (true, _) => MEMORY,
        (_, true) => COMPUTE,
        _ => QUIET,
    };
    let mut pen = if has("above") {
        solid(ALARM, 2.5)
    } else {
        solid(fill, 1.25)
    };
    if has("partial") {
        pen.dashes = &[3.0, 2.0];
    }
    canvas.circle(centre, radius, Some(fill), pen);
}
