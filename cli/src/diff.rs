//! `rooftrace diff`: what got faster or slower between two sets of runs.

mod gates;
mod json;
mod judgement;
mod table;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use rooftrace_analysis::compare::{Comparison, Gate, Measure, Side};
use rooftrace_analysis::import::{Inputs, Run};

use self::gates::Gates;
use crate::args::{QueryArgs, format_of, max_rows};
use crate::broken_pipe::reader_left;
use crate::output::Output;
use crate::report::grid;
use crate::terminal::{Terminal, say};

/// Apart from 1 and 2, so that a script can tell a regression from a mistake.
const EXIT_SLOWER: u8 = 3;

/// Show which steps, ops and kernels got faster or slower
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("by", |by| by.help("Compare only this list [default: ops and kernels]")))]
pub struct Args {
    /// The baseline: whatever `report` reads. Several runs in a folder are taken as repeats
    #[arg(value_name = "A")]
    before: PathBuf,

    /// What to hold against it
    #[arg(value_name = "B")]
    after: PathBuf,

    /// Take only the runs of A whose names begin so
    #[arg(long, value_name = "NAME")]
    run_a: Option<String>,

    /// Take only the runs of B whose names begin so
    #[arg(long, value_name = "NAME")]
    run_b: Option<String>,

    /// Take only this window of A: from a start or a resume to the next pause
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    window_a: Option<u32>,

    /// Take only this window of B, which may be the same path as A
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    window_b: Option<u32>,

    /// Compare the time of one call, for runs of different lengths [default: that of a whole run]
    #[arg(long)]
    per_call: bool,

    /// Exit with 3 if any op or kernel is slower by more than this, and by more than the runs' spread
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_above: Option<f64>,

    /// Exit with 3 if the median step of any phase is slower by more than this
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_step_above: Option<f64>,

    /// Exit with 3 if the idle time has grown by more than this
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_idle_above: Option<f64>,

    /// Let no row fail that takes less than this share of the GPU time, in both A and B
    #[arg(long, value_name = "PERCENT", value_parser = percentage, requires = "fail_above")]
    min_share: Option<f64>,

    /// [default: by the ending of the output file, or else table]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Show the N largest changes; 0 shows all [default: 30 in a table, all elsewhere]
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// Do not shorten names in the table
    #[arg(long)]
    full_names: bool,

    #[command(flatten)]
    query: QueryArgs,
}

const EXAMPLES: &str = "Examples:
  rooftrace diff before after
  rooftrace diff before after --fail-above 5 --min-share 1
  rooftrace diff before after --steps 10.. --fail-step-above 3
  rooftrace diff before after --per-call --phase decode --split shape
  rooftrace diff out out --window-a 1 --window-b 2 --per-call";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    let number = number.filter(|number| number.is_finite() && *number >= 0.0);
    number.ok_or("give a percentage of zero or more, such as 5 or 2.5")
}

pub fn main(args: Args) -> Result<ExitCode> {
    let format = format_of(args.format, args.output.as_deref())?;
    let format = format.unwrap_or(Format::Table);
    let terminal = Terminal::default();
    let runs = |path: &Path, name, window| {
        let runs = Inputs::new([path]).with_run(name).runs(&terminal)?;
        anyhow::Ok(Vec::from_iter(
            runs.into_iter().map(|run| run.in_window(window)),
        ))
    };
    let before = runs(&args.before, args.run_a, args.window_a)?;
    let after = runs(&args.after, args.run_b, args.window_b)?;
    let files: Vec<_> = before.iter().chain(&after).flat_map(Run::files).collect();
    let mut out = Output::create(args.output.as_deref().unwrap_or(Path::new("-")), &files)?;

    let query = args.query.into_query()?;
    if query.lists_steps && args.fail_above.is_some() {
        bail!("--fail-above judges ops and kernels; with --by step, give --fail-step-above");
    }
    let before = Side::read("A", &args.before, &before, &query, &terminal)?;
    let after = Side::read("B", &args.after, &after, &query, &terminal)?;
    let measure = match args.per_call {
        true => Measure::PerCall,
        false => Measure::PerRun,
    };
    let comparison = Comparison::new([before, after], &query, measure)?;
    let gate = |percent: Option<f64>| {
        percent.map(|percent| Gate {
            percent,
            min_share: args.min_share.unwrap_or(0.0) / 100.0,
        })
    };
    let gates = Gates {
        rows: gate(args.fail_above),
        step: gate(args.fail_step_above),
        idle: gate(args.fail_idle_above),
    };

    let max_rows = max_rows(args.top, (format == Format::Table).then_some(table::ROWS));
    match format {
        Format::Table => {
            let width = grid::terminal_width(std::io::stdout()).filter(|_| args.output.is_none());
            table::write(&comparison, max_rows, args.full_names, width, &mut out)
        }
        Format::Json => json::write(&comparison, gates, max_rows, &mut out),
        Format::Csv => {
            for (kind, text) in comparison.remarks() {
                say(&format!("{kind}: {text}"));
            }
            json::write_csv(&comparison, gates, max_rows, &mut out)
        }
    }
    .map_err(anyhow::Error::from)
    .and_then(|()| out.commit())
    // A reader that has seen enough, such as `head`, must not turn a failed gate into a pass.
    .or_else(|error| match gates.any() && reader_left(&error) {
        true => Ok(()),
        false => Err(error),
    })?;

    Ok(match judgement::passes(gates, &comparison)? {
        true => ExitCode::SUCCESS,
        false => ExitCode::from(EXIT_SLOWER),
    })
}
