//! `rooftrace report`: where the GPU time went, and how much of it the roofs leave to win.

mod chart;
mod columns;
pub mod csv;
pub mod grid;
mod html;
pub mod json;
pub mod labels;
mod marks;
mod markup;
mod pdf;
mod scope;
mod svg;
pub mod table;
mod timeline;
mod timeline_json;
mod tree;
mod windows;

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use rooftrace_analysis::ceilings::CeilingsSource;
use rooftrace_analysis::import::Inputs;
use rooftrace_analysis::report::{notes, summarise_top};

use crate::args::{QueryArgs, WindowedInputArgs, format_of, max_rows};
use crate::output::Output;
use crate::terminal::{Terminal, say};
use table::Layout;

const CEILINGS_VARIABLE: &str = "ROOFTRACE_CEILINGS";
const TABLE_ROWS: usize = 30;
const PAGE_ROWS: usize = 500;
const SHORT_ROWS: usize = 12;

/// Say what to fix first, and rank ops and kernels by the GPU time that their roofs leave to win
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("split", |split| split.help(SPLIT_HELP)))]
pub struct Args {
    #[command(flatten)]
    inputs: WindowedInputArgs,

    /// [default: by the ending of the output file, or else table]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Keep the first N rows; 0 keeps all [default: 30 in a table or pdf, 500 in html and svg, else all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// Do not shorten names in the table
    #[arg(long)]
    full_names: bool,

    /// A ceilings file, rocprof-compute's roofline.csv, a GPU's name such as mi300x, a memory
    /// bandwidth such as 120GB/s, or `vendor` for the data sheet's peaks
    /// [default: what `rooftrace ceilings` saved, else `vendor`]
    #[arg(long, value_name = "FILE|GPU", env = CEILINGS_VARIABLE)]
    ceilings: Option<PathBuf>,

    #[command(flatten)]
    query: QueryArgs,
}

const SPLIT_HELP: &str =
    "Give a name one row for each of these [default: phase; none in json and csv]";

const EXAMPLES: &str = "Examples:
  rooftrace report rooftrace-out
  rooftrace report rooftrace-out -o report.html
  rooftrace report rooftrace-out --phase decode --split shape
  rooftrace report rooftrace-out --steps 10..
  rooftrace report rocprof-output --by kernel --name gemm --format json";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
    /// One page with the findings, steps, fixes, idle time, roofline and a sortable table
    Html,
    /// The roofline alone
    Svg,
    /// The findings, the roofline and the table, on paper
    Pdf,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let format = format_of(args.format, args.output.as_deref())?;
    let format = format.unwrap_or(Format::Table);
    let is_stdout = args
        .output
        .as_deref()
        .is_none_or(|path| path == Path::new("-"));
    if format == Format::Pdf && is_stdout && std::io::stdout().is_terminal() {
        bail!("PDF is binary; redirect standard output, or give -o a file");
    }
    let terminal = Terminal::default();
    let run = args.inputs.select(&terminal)?;
    let mut out = Output::create(
        args.output.as_deref().unwrap_or(Path::new("-")),
        &run.files(),
    )?;
    let query = match format {
        Format::Table | Format::Html | Format::Svg | Format::Pdf => {
            args.query.split_by_phase_by_default()
        }
        Format::Json | Format::Csv => args.query,
    };
    let mut query = query.into_query()?;
    if query.lists_steps && matches!(format, Format::Html | Format::Svg | Format::Pdf) {
        bail!("--by step lists steps as a table, json or csv; give one of those to --format");
    }
    if format == Format::Html {
        query.more_groupings = scope::groupings(query.split);
        query.lists_shapes = true;
    }
    let ceilings = args.ceilings.map(CeilingsSource::given).unwrap_or_default();
    let default_rows = match format {
        Format::Table | Format::Pdf => Some(TABLE_ROWS),
        Format::Html | Format::Svg => Some(PAGE_ROWS),
        Format::Json | Format::Csv => None,
    };
    let max_rows = max_rows(args.top, default_rows);
    let summary = summarise_top(&run, &query, &ceilings, max_rows, &terminal)?;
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
        Format::Pdf => pdf::write(&summary, max_rows, args.full_names, &mut out)?,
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
    let terminal = Terminal::default();
    let run = Inputs::new(paths).select(&terminal)?;
    let query = QueryArgs::default().split_by_phase_by_default();
    let ceilings = ceilings_of_environment();
    let mut summary = summarise_top(&run, &query.into_query()?, &ceilings, SHORT_ROWS, &terminal)?;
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

pub fn ceilings_of_environment() -> CeilingsSource {
    let given = std::env::var_os(CEILINGS_VARIABLE).filter(|path| !path.is_empty());
    given.map(CeilingsSource::given).unwrap_or_default()
}
