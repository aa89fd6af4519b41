//! The arguments that the commands which read traces have in common.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::ValueEnum;
use rooftrace::internal::parse_duration;
use rooftrace_analysis::Observer;
use rooftrace_analysis::import::{Inputs, Run};
use rooftrace_analysis::report::{By, Query, Split};

use crate::endings::refuse_named_format;

#[derive(clap::Args)]
pub struct InputArgs {
    /// A trace, a folder of traces, or the output of PyTorch's profiler, rocprof, rocprofv3, rocprof-compute or RPD
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// The run to read, if a folder holds several [default: the latest]
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
}

impl InputArgs {
    pub fn select(self, observer: &dyn Observer) -> Result<Run> {
        let inputs = Inputs::new(self.paths).with_run(self.run);
        Ok(inputs.select(observer)?)
    }
}

#[derive(clap::Args)]
pub struct WindowedInputArgs {
    #[command(flatten)]
    inputs: InputArgs,

    /// Keep only the work launched in this window: from a start or a resume to the next pause
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    window: Option<u32>,
}

impl WindowedInputArgs {
    pub fn select(self, observer: &dyn Observer) -> Result<Run> {
        Ok(self.inputs.select(observer)?.in_window(self.window))
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum List {
    Kernel,
    /// What the program named, or else its calls into ggml, BLAS and RCCL
    Op,
    /// Those calls, also where they lie within an op of the program's own
    Call,
    /// Those calls, summed for each layer of a ggml model
    Layer,
    /// Each step, such as one token
    Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Facet {
    /// An op's shape, or a kernel's grid and workgroup
    Shape,
    /// A ggml tensor's name without its layer, such as ffn_gate
    Role,
    Phase,
    Gpu,
    /// Or the process, where there are no ranks
    Rank,
    /// One row for each name
    None,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Selection")]
pub struct QueryArgs {
    /// What to list [default: ops, if any launched a kernel]
    #[arg(long, value_enum)]
    by: Option<List>,

    /// Give a name one row for each of these
    #[arg(long, value_enum, value_delimiter = ',', value_name = "FACET,...")]
    split: Vec<Facet>,

    /// Keep rows whose name holds this text, in any case; `*` stands for anything. May be repeated
    #[arg(long = "name", value_name = "TEXT")]
    names: Vec<String>,

    /// Keep the work of this phase. May be repeated
    #[arg(long = "phase", value_name = "NAME")]
    phases: Vec<String>,

    /// Keep the work of these GPUs, by their numbers in the report
    #[arg(long = "gpu", value_name = "N,...", value_delimiter = ',')]
    gpus: Vec<u32>,

    /// Keep the work launched from this time after the recording began, such as 2s or 500ms
    #[arg(long, value_name = "TIME", value_parser = nanoseconds)]
    from: Option<u64>,

    /// Keep the work launched before this time
    #[arg(long, value_name = "TIME", value_parser = nanoseconds)]
    to: Option<u64>,

    /// Keep the work of these steps, counted from 1: 10..50, 10.., ..50 or 7
    #[arg(long, value_name = "A..B", value_parser = step_numbers)]
    steps: Option<(u64, u64)>,

    /// The range around each step, or a kernel that ends each [default: found by itself]
    #[arg(long, value_name = "NAME")]
    step_name: Option<String>,
}

fn nanoseconds(text: &str) -> Result<u64, &'static str> {
    let duration = parse_duration(text).ok_or("give a time such as 500ms, 30s or 5m")?;
    Ok(duration.as_nanos() as u64)
}

fn step_numbers(text: &str) -> Result<(u64, u64), &'static str> {
    let mut halves = ["..", "-", ":"].iter().filter_map(|it| text.split_once(it));
    let (first, last) = halves.next().unwrap_or((text, text));
    let number = |half: &str, open: u64| match half {
        "" => text
            .contains(|it: char| it.is_ascii_digit())
            .then_some(open),
        _ => half.parse().ok(),
    };
    let numbers = number(first, 1).zip(number(last, u64::MAX));
    (numbers.filter(|&(first, last)| (1..=last).contains(&first)))
        .ok_or("give the first step and the last, counted from 1: 10..50, 10.., ..50 or 7")
}

impl QueryArgs {
    /// One op is often compute-bound in prefill and memory-bound in decode, and their blend is
    /// neither.
    pub fn split_by_phase_by_default(mut self) -> Self {
        if self.split.is_empty() && self.phases.len() != 1 {
            self.split.push(Facet::Phase);
        }
        self
    }

    pub fn into_query(self) -> Result<Query> {
        if self.to.is_some_and(|to| to <= self.from.unwrap_or(0)) {
            bail!("--to must be later than --from; both count from the start of the recording");
        }
        let has = |facet| self.split.contains(&facet);
        Ok(Query {
            by: self.by.and_then(|list| match list {
                List::Kernel => Some(By::Kernel),
                List::Op => Some(By::Op),
                List::Call => Some(By::Call),
                List::Layer => Some(By::Layer),
                List::Step => None,
            }),
            lists_steps: matches!(self.by, Some(List::Step)),
            from_ns: self.from,
            to_ns: self.to,
            steps: self.steps,
            step_name: self.step_name,
            split: Split {
                shape: has(Facet::Shape),
                role: has(Facet::Role),
                phase: has(Facet::Phase),
                gpu: has(Facet::Gpu),
                rank: has(Facet::Rank),
            },
            more_groupings: Vec::new(),
            lists_shapes: false,
            names: self.names,
            phases: self.phases,
            gpus: self.gpus,
        })
    }
}

/// The format that was given, or else the one that the ending of the file's name asks for.
pub fn format_of<F: ValueEnum>(given: Option<F>, output: Option<&Path>) -> Result<Option<F>> {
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
