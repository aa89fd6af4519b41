//! How long a step takes in each phase, and where a typical step's time goes.

use std::io::{self, Write};

use rooftrace_analysis::report::{Phase, Summary};
use rooftrace_analysis::units::time;

use super::figures::{Look, Table, share, write_aside};
use crate::report::markup::Escaped;
use crate::report::timeline;

/// The page's style has a colour for so many parts. The others are grey.
const COLOURS: usize = 8;
const NO_STEPS: &str =
    "No steps were found. Put a range named `step` around each, or give `--step-name`.";

pub fn write(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let Some(steps) = &summary.steps else {
        return match summary.time.dispatches {
            0 => Ok(()),
            _ if summary.lacks_work() => write_aside(
                "No steps were found: too many kernels are missing or have no time.",
                out,
            ),
            _ => write_aside(NO_STEPS, out),
        };
    };
    write_aside(&timeline::how_steps_were_found(summary, steps), out)?;
    let table = Table {
        label: "Steps by phase",
        ..Table::default()
    };
    table.write(&timeline::steps_grid(summary, steps), out)?;
    writeln!(out, "<div class=\"phases\">")?;
    let mut coloured = Vec::new();
    for phase in timeline::phases_in_detail(steps) {
        write_typical_step(phase, &mut coloured, out)?;
    }
    writeln!(out, "</div>")
}

/// Gives each name a place in `coloured`. One that an earlier phase had keeps its colour.
fn give_colours(names: &[&String], coloured: &mut Vec<String>) {
    for &name in names {
        let unused = coloured.iter().position(|it| !names.contains(&it));
        match unused {
            _ if coloured.contains(name) => {}
            Some(place) if coloured.len() == COLOURS => coloured[place] = name.clone(),
            _ => coloured.push(name.clone()),
        }
    }
}

fn write_typical_step(
    phase: &Phase,
    coloured: &mut Vec<String>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (grid, lines) = timeline::typical_step_grid(phase);
    let named = lines.iter().take(phase.parts.len().min(COLOURS));
    give_colours(&Vec::from_iter(named.map(|it| &it.0)), coloured);
    let colour = |place: usize| match coloured.iter().position(|it| *it == lines[place].0) {
        _ if place + 1 == lines.len() => "idle".into(),
        Some(colour) => format!("part{colour}"),
        None => String::new(),
    };
    let title = format!("A typical {}", timeline::step_words(phase));
    let (name, duration_ns) = (Escaped(&title), phase.typical.duration_ns);
    write!(
        out,
        "<div><h3>{name}: {}</h3><div class=\"stack\" aria-hidden=\"true\">",
        time(duration_ns as f64)
    )?;
    let sum_ns = lines.iter().map(|it| it.1).fold(0, u64::saturating_add);
    for (place, (name, ns)) in lines.iter().enumerate().filter(|(_, line)| line.1 > 0) {
        write!(
            out,
            "<i class=\"{}\" style=\"width:{:.2}%\" title=\"{}: {}\"></i>",
            colour(place),
            100.0 * share(*ns, sum_ns),
            Escaped(name),
            time(*ns as f64),
        )?;
    }
    writeln!(out, "</div>")?;
    let key = |place| Look {
        lead: format!("<i class=\"key {}\"></i>", colour(place)),
        ..Look::default()
    };
    let table = Table {
        label: &title,
        names: "Op or kernel",
        looks: (0..lines.len()).map(key).collect(),
        ..Table::default()
    };
    table.write(&grid, out)?;
    if share(sum_ns, duration_ns) > 1.01 {
        write_aside(
            "Some work ran at the same time, so the parts add up to more than the step.",
            out,
        )?;
    }
    if let Some(text) = timeline::about_slowest(phase) {
        write_aside(&text, out)?;
    }
    writeln!(out, "</div>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_its_colour_and_a_new_one_takes_a_free_one() {
        let mut coloured = Vec::new();
        for names in ["a b c d e f g h", "h x a c d e f g"] {
            let names = Vec::from_iter(names.split(' ').map(str::to_owned));
            give_colours(&Vec::from_iter(&names), &mut coloured);
        }
        assert_eq!(coloured.join(" "), "a x c d e f g h");
    }
}
