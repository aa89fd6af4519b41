//! `rooftrace counters`: the hardware counters that this machine's GPUs offer.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use rooftrace::internal::{Counter, offered_counters};
use rooftrace_format::{Gpu, printable};
use serde_json::{Value, json};

/// List the hardware counters that each GPU offers, and those that `run --counters` samples
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  rooftrace counters\n  rooftrace counters --json")]
pub struct Args {
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

/// The sets for the GPU's architecture, split into the counters that are offered and the others.
fn sets(gpu: &Gpu, offered: &[Counter]) -> Vec<(Vec<&'static str>, Vec<&'static str>)> {
    let is_offered = |name: &&str| offered.iter().any(|counter| counter.name == *name);
    let sets = rooftrace_roofline::counters::sets(&gpu.arch).unwrap_or_default();
    sets.iter()
        .map(|set| set.iter().copied().partition(is_offered))
        .collect()
}

fn as_json((gpu, offered): &(Gpu, Vec<Counter>)) -> Value {
    let counter = |counter: &Counter| {
        let Counter {
            name,
            block,
            expression,
            description,
            ..
        } = counter;
        json!({"name": name, "block": block, "expression": expression, "description": description})
    };
    let set = |(sampled, missing)| json!({"sampled": sampled, "missing": missing});
    json!({
        "gpu": gpu.ordinal,
        "arch": gpu.arch,
        "product": gpu.product,
        "sets": sets(gpu, offered).into_iter().map(set).collect::<Value>(),
        "counters": offered.iter().map(counter).collect::<Value>(),
    })
}

fn write_text(gpu: &Gpu, offered: &[Counter], out: &mut impl Write) -> io::Result<()> {
    let width = offered
        .iter()
        .map(|counter| counter.name.len())
        .max()
        .unwrap_or(0);
    for counter in offered {
        let description = counter
            .description
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        writeln!(
            out,
            "  {:width$}  {}",
            printable(&counter.name),
            printable(&description)
        )?;
    }
    let sets = sets(gpu, offered);
    if sets.iter().all(|set| set.0.is_empty()) {
        return writeln!(
            out,
            "`run --counters` has nothing to sample on it: declare costs instead."
        );
    }
    writeln!(out, "`run --counters` rotates these sets:")?;
    for (number, (sampled, missing)) in (1..).zip(sets) {
        writeln!(out, "  {number}: {}", sampled.join(" "))?;
        if !missing.is_empty() {
            writeln!(out, "     not in this SDK: {}", missing.join(" "))?;
        }
    }
    Ok(())
}

pub fn main(args: Args) -> Result<ExitCode> {
    let mut gpus = offered_counters()?;
    for (_, offered) in &mut gpus {
        offered.sort_by(|a, b| a.name.cmp(&b.name));
    }
    let mut out = io::stdout().lock();
    if args.json {
        let gpus: Value = gpus.iter().map(as_json).collect();
        writeln!(out, "{:#}", json!({"schema": 1, "gpus": gpus}))?;
        return Ok(ExitCode::SUCCESS);
    }
    for (index, (gpu, offered)) in gpus.iter().enumerate() {
        let (product, arch) = (printable(&gpu.product), printable(&gpu.arch));
        write!(out, "GPU {}: {product} ({arch}) offers ", gpu.ordinal)?;
        match gpus[..index]
            .iter()
            .find(|(earlier, _)| earlier.arch == gpu.arch)
        {
            Some((earlier, _)) => writeln!(out, "the same as GPU {}", earlier.ordinal)?,
            None => {
                writeln!(out, "{} counters", offered.len())?;
                write_text(gpu, offered, &mut out)?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
