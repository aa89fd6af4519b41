//! Finds the runs in what the user names, and streams each as [`Event`]s, whoever recorded it.

mod columns;
mod counters;
mod discover;
mod emitter;
mod endings;
mod found;
mod gpus;
mod markers;
pub mod number;
mod output;
mod progress;
mod recording;
mod rocpd;
mod run;
mod sniff;
mod table;
mod tables;
pub mod text;

use std::path::PathBuf;

use anyhow::{Result, bail};
use rooftrace_format::Event;

pub use columns::Kind;
pub use endings::{named_format, refuse_named_format};
pub use output::Output;
pub use progress::Progress;
pub use run::Run;
pub use table::{Row, Table};
pub use text::defuse_formula;

/// Takes the events of a run, in order.
pub type Visit<'a> = dyn FnMut(Event<'_>) -> Result<()> + 'a;

#[derive(clap::Args, Clone)]
pub struct Inputs {
    /// A trace, a folder of traces, or the output of rocprofv3 or rocprof-compute
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// The run to read, if a folder holds several [default: the latest]
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
}

impl Inputs {
    pub fn from_paths(paths: Vec<PathBuf>) -> Self {
        Self { paths, run: None }
    }

    pub fn with_run(self, run: Option<String>) -> Self {
        Self { run, ..self }
    }

    /// One run of each folder and every named file, to be read together.
    pub fn select(&self) -> Result<Run> {
        let (folders, files) = self.folders_and_files();
        let mut chosen = Vec::new();
        for folder in folders {
            let mut runs = self.matching(discover::in_folder(&folder)?)?;
            let Some(latest) = runs.pop() else { continue };
            if !runs.is_empty() {
                say(&format!(
                    "{} holds {} runs; reading the latest, {}. Pick another with --run: {}",
                    folder.display(),
                    runs.len() + 1,
                    latest.name(),
                    names(&runs)
                ));
            }
            chosen.push(latest);
        }
        if !files.is_empty() {
            let named = self.matching(discover::among_files(&files)?)?;
            discover::check_summable(&named)?;
            chosen.extend(named);
        }
        Run::together(chosen)
    }

    /// Every run, oldest first, for a comparison that needs repeats of one workload.
    pub fn runs(&self) -> Result<Vec<Run>> {
        let (folders, files) = self.folders_and_files();
        let mut all = Vec::new();
        for folder in folders {
            let runs = self.matching(discover::in_folder(&folder)?)?;
            if !runs.windows(2).all(|pair| pair[0].repeats(&pair[1])) {
                bail!(
                    "{} holds recordings that do not look like repeats of one workload: {}. \
                     Name the files to compare",
                    folder.display(),
                    names(&runs)
                );
            }
            all.extend(runs);
        }
        if !files.is_empty() {
            all.extend(self.matching(discover::among_files(&files)?)?);
        }
        Ok(Run::regroup(all))
    }

    fn folders_and_files(&self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        self.paths.iter().cloned().partition(|path| path.is_dir())
    }

    /// The runs that `--run` asks for: by full name, or else by the start of it.
    fn matching(&self, mut runs: Vec<Run>) -> Result<Vec<Run>> {
        let Some(wanted) = &self.run else {
            return Ok(runs);
        };
        let offered = names(&runs);
        if runs.iter().any(|run| run.name() == wanted) {
            runs.retain(|run| run.name() == wanted);
        } else {
            runs.retain(|run| run.name().starts_with(wanted));
        }
        if runs.is_empty() {
            bail!("no run is named {wanted:?}; choose from: {offered}");
        }
        Ok(runs)
    }
}

/// The names of the latest runs, latest first.
fn names(runs: &[Run]) -> String {
    const SHOWN: usize = 12;
    let shown: Vec<_> = runs.iter().rev().take(SHOWN).map(Run::name).collect();
    let list = rooftrace_format::printable(&shown.join(", ")).into_owned();
    match runs.len() - shown.len() {
        0 => list,
        older => format!("{list} and {older} older"),
    }
}

/// Messages quote the names and contents of files, which must not control the terminal.
pub fn say(message: &str) {
    rooftrace::say(&rooftrace_format::printable(message));
}
