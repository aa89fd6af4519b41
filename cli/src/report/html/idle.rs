//! Idle time by part and cause, and a strip for each GPU from its first kernel to its last.

use std::io::{self, Write};

use rooftrace_analysis::report::{Activity, Sensors, Summary};
use rooftrace_analysis::units::{count_of, percent, time};

use super::figures::{Look, Table, share, write_aside};
use crate::report::markup::Escaped;
use crate::report::timeline;

const MAX_STRIPS: usize = 64;
/// More strips than this start folded.
const MAX_OPEN_STRIPS: usize = 2;
const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 100.0;

pub fn write(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let idle = &summary.idle;
    if summary.lacks_work() {
        write_aside(
            "Many kernels are missing or have no time, and show here as idle time.",
            out,
        )?;
    } else if let Some(of_run) = idle.share(idle.total_ns) {
        let summed = if summary.gpus.len() > 1 {
            ", summed over GPUs"
        } else {
            ""
        };
        let text = format!(
            "No kernel or copy ran for {}, or {} of the time from the first to the last{summed}.",
            time(idle.total_ns as f64),
            percent(of_run),
        );
        write_aside(&text, out)?;
    }
    let (grid, lines) = timeline::idle_grid(summary);
    let look = |(name, ns): &(String, u64)| Look {
        depth: usize::from(name.starts_with(' ')),
        bar: Some(("idle", share(*ns, idle.span_ns))),
        ..Look::default()
    };
    let table = Table {
        label: "Idle time by part and cause",
        names: "Part and cause",
        looks: lines.iter().map(look).collect(),
        ..Table::default()
    };
    table.write(&grid, out)?;
    for text in timeline::about_idle(summary) {
        write_aside(&text, out)?;
    }
    write_strips(summary, out)
}

fn write_strips(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let gpus = summary.gpus.iter();
    let shares = gpus.filter_map(|gpu| Some((gpu, gpu.activity.busy_share()?)));
    let mut gpus: Vec<_> = shares.collect();
    if gpus.is_empty() {
        return Ok(());
    }
    gpus.sort_by(|a, b| a.1.total_cmp(&b.1));
    let busier = gpus.split_off(gpus.len().min(MAX_STRIPS)).len();
    let worker = |process: usize| &summary.processes[process].worker;
    gpus.sort_by_key(|(gpu, _)| (worker(gpu.process), gpu.gpu.ordinal));

    writeln!(
        out,
        "<details{}><summary>When kernels ran, from each GPU's first to its last</summary>",
        if gpus.len() > MAX_OPEN_STRIPS {
            ""
        } else {
            " open"
        },
    )?;
    // The strips know only of kernels, and the idle time above knows of copies too.
    let between = if summary.copies.is_empty() {
        "idle"
    } else {
        "idle or copying"
    };
    for (gpu, share) in gpus {
        let activity = &gpu.activity;
        let mut name = format!("GPU {}", gpu.gpu.ordinal);
        if summary.processes.len() > 1 {
            name += &format!(", {}", worker(gpu.process).label());
        }
        let mut figures = format!(
            "busy {} ({}), {between} {}",
            time(activity.busy_ns as f64),
            percent(share),
            time(activity.idle_ns() as f64),
        );
        if activity.paused_ns > 0 {
            figures += &format!(", not recording {}", time(activity.paused_ns as f64));
        }
        figures.extend(while_busy(gpu.sensors));
        let (name, figures) = (Escaped(&name), Escaped(&figures));
        writeln!(
            out,
            "<figure><figcaption><b>{name}</b> {figures}</figcaption>"
        )?;
        write_strip(activity, out)?;
        writeln!(out, "</figure>")?;
    }
    if busier > 0 {
        let busier = count_of(busier as u64, "busier GPU");
        writeln!(out, "<p class=\"aside\">Not shown: {busier}.</p>")?;
    }
    writeln!(out, "</details>")
}

fn while_busy(sensors: Sensors) -> Option<String> {
    let readings = [
        sensors.mean_clock_mhz.map(|mhz| format!("{mhz:.0} MHz")),
        sensors.mean_watts.map(|watts| format!("{watts:.0} W")),
        sensors
            .highest_celsius
            .map(|it| format!("up to {it:.0} °C")),
    ];
    let known = Vec::from_iter(readings.into_iter().flatten());
    (!known.is_empty()).then(|| format!(". While busy: {}", known.join(", ")))
}

fn write_strip(activity: &Activity, out: &mut dyn Write) -> io::Result<()> {
    let span_ns = activity.last_ns.saturating_sub(activity.origin_ns).max(1) as f64;
    let x = |offset_ns: f64| WIDTH * (offset_ns / span_ns).min(1.0);
    write!(
        out,
        "<svg viewBox=\"0 0 {WIDTH} {HEIGHT}\" preserveAspectRatio=\"none\" aria-hidden=\"true\">\
         <path class=\"paused\" d=\""
    )?;
    // Pauses that would share a pixel are drawn once, however many there are.
    let mut drawn_to = 0.0;
    for &(from_ns, to_ns) in &activity.pauses {
        let [from, to] = [from_ns, to_ns].map(|ns| x(ns.saturating_sub(activity.origin_ns) as f64));
        if to >= drawn_to + 1.0 {
            write!(out, "M{from:.1} 0H{to:.1}V{HEIGHT}H{from:.1}Z")?;
            drawn_to = to;
        }
    }
    write!(out, "\"/><path class=\"busy\" d=\"M0 {HEIGHT}")?;
    for (bin, &busy_ns) in activity.busy_ns_by_bin.iter().enumerate() {
        let from_ns = bin as f64 * activity.bin_ns as f64;
        let to_ns = (from_ns + activity.bin_ns as f64).min(span_ns);
        let share = (busy_ns as f64 / (to_ns - from_ns).max(1.0)).min(1.0);
        // Round up, so that a short kernel in a long wait still shows.
        let top = HEIGHT - (HEIGHT * share / 4.0).ceil() * 4.0;
        write!(out, "V{top}H{:.1}", x(to_ns))?;
    }
    writeln!(out, "V{HEIGHT}Z\"/></svg>")
}
