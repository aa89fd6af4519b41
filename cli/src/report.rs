//! `rooftrace report`: where the GPU time went, and how much of it the roofs leave to win.

mod activity;
mod chart;
mod columns;
pub mod csv;
pub mod grid;
mod html;
pub mod json;
pub mod labels;
pub mod like_samples;
mod markup;
pub mod notes;
pub mod query;
mod ranks;
mod recorded;
pub mod row;
mod scope;
mod settled;
pub mod summary;
mod svg;
pub mod table;
pub mod tally;
pub mod units;
mod view;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use crate::ceilings::Source;
use crate::import::{Inputs, Output, refuse_named_format, say};
use query::Query;
use table::Layout;

const TABLE_ROWS: usize = 30;
const PAGE_ROWS: usize = 500;
const SHORT_ROWS: usize = 12;

/// Rank ops and kernels by the GPU time that their roofs leave to win
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("split", |split| split.help(SPLIT_HELP)))]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,

    /// [default: by the ending of the output file, or else table]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Keep the first N rows; 0 keeps all [default: 30 in a table, 500 in html and svg, else all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// Do not shorten names in the table
    #[arg(long)]
    full_names: bool,

    #[command(flatten)]
    ceilings: Source,

    #[command(flatten)]
    query: Query,
}

const SPLIT_HELP: &str =
    "Give a name one row for each of these [default: phase; none in json and csv]";

const EXAMPLES: &str = "Examples:
  rooftrace report rooftrace-out
  rooftrace report rooftrace-out -o report.html
  rooftrace report rooftrace-out --phase decode --split shape
  rooftrace report rocprof-output --by kernel --name gemm --format json";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
    /// One file with the roofline, a sortable table and busy against idle time
    Html,
    /// The roofline alone
    Svg,
}

/// The format that was given, or else the one that the ending of the file's name asks for.
pub fn format_of<F: clap::ValueEnum>(given: Option<F>, output: Option<&Path>) -> Result<Option<F>> {
    let format = given.or_else(|| F::from_str(output?.extension()?.to_str()?, true).ok());
    if let (None, Some(path)) = (&format, output) {
        refuse_named_format::<F>(path)?;
    }
    Ok(format)
}

/// The most rows to show, given `--top`.
pub fn max_rows(top: Option<usize>, default: Option<usize>) -> usize {
    top.or(default)
        .filter(|&rows| rows > 0)
        .unwrap_or(usize::MAX)
}

pub fn main(args: Args) -> Result<ExitCode> {
    let format = format_of(args.format, args.output.as_deref())?;
    let format = format.unwrap_or(Format::Table);
    let run = args.inputs.select()?;
    let mut out = Output::create(
        args.output.as_deref().unwrap_or(Path::new("-")),
        &run.files(),
    )?;
    let query = match format {
        Format::Table | Format::Html | Format::Svg => args.query.split_by_phase_by_default(),
        Format::Json | Format::Csv => args.query,
    };
    let groupings = match format {
        Format::Html => scope::groupings(query.split()),
        _ => query.split().groupings().into(),
    };
    let summary = tally::summarise(&run, &query, &groupings, &args.ceilings)?;
    tally::check_filters(&[&summary])?;

    let default_rows = match format {
        Format::Table => Some(TABLE_ROWS),
        Format::Html | Format::Svg => Some(PAGE_ROWS),
        Format::Json | Format::Csv => None,
    };
    let max_rows = max_rows(args.top, default_rows);
    match format {
        Format::Table => {
            let layout = Layout {
                max_rows,
                width: grid::terminal_width(std::io::stdout()).filter(|_| args.output.is_none()),
                full_names: args.full_names,
                short: false,
            };
            table::write(&summary, layout, &mut out)?;
        }
        Format::Json => json::write(&summary, max_rows, &mut out)?,
        Format::Csv => csv::write(&summary, max_rows, &mut out)?,
        Format::Html => html::write(&summary, max_rows, &mut out)?,
        Format::Svg => svg::write(&summary, max_rows, &mut out)?,
    }
    out.commit()?;
    // These two have no place for them.
    if matches!(format, Format::Csv | Format::Svg) {
        for (kind, text) in notes::remarks(&summary) {
            say(&format!("{kind}: {text}"));
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub struct Totals {
    /// Every dispatch in the traces, warm-up included.
    pub dispatches: u64,
}

/// Prints the top of the table, with every warning, for a program that has just ended. Without
/// any dispatch there are only the warnings: the caller knows best why.
pub fn print_short(paths: &[PathBuf], out: &mut dyn Write) -> Result<Totals> {
    let run = Inputs::from_paths(paths.to_vec()).select()?;
    let query = Query::default().split_by_phase_by_default();
    let groupings = query.split().groupings();
    let mut summary = tally::summarise(&run, &query, &groupings, &Source::from_env())?;
    summary.is_part_of_run = true;
    let totals = Totals {
        dispatches: summary.time.dispatches + summary.warm_up_dispatches,
    };
    let mut text = Vec::new();
    if totals.dispatches > 0 {
        let layout = Layout {
            max_rows: SHORT_ROWS,
            width: grid::terminal_width(std::io::stderr()),
            full_names: false,
            short: true,
        };
        table::write(&summary, layout, &mut text)?;
    } else {
        for warning in notes::warnings(&summary) {
            writeln!(text, "warning: {}", rooftrace_format::printable(&warning))?;
        }
    }
    out.write_all(&text)?;
    Ok(totals)
}
