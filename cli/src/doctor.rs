//! `rooftrace doctor`: would recording work here, and if not, why not.

mod backends;
mod checklist;
mod child;
mod counting;
mod install;
mod machine;
mod probe;
mod program;
mod release;
mod sampling;
mod trial;
mod variables;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use rooftrace_loader::shown;

use checklist::Checklist;
use install::Install;
use trial::Trials;

/// Check whether recording would work, and say how to fix what would not
///
/// It ends by recording a test kernel with each back end, says which of them `run` would take, and
/// exits 0 only if recording would work.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rooftrace doctor                      This machine's ROCm
  rooftrace doctor -- python serve.py   The ROCm that this program uses
  rooftrace doctor --root dist/         One install or bundle
  rooftrace doctor --json               For scripts")]
pub struct Args {
    /// Print the checklist as JSON
    #[arg(long)]
    json: bool,

    /// Examine only this install, bundle or Python environment
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,

    /// Run one step that loads ROCm, in the child process that `doctor` starts for it
    #[arg(long, hide = true)]
    probe: Option<probe::Probe>,

    #[arg(long, hide = true, requires = "probe")]
    runtime: Option<PathBuf>,

    /// A program whose ROCm to examine. It runs until it first uses the GPU
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    if let Some(probe) = args.probe {
        return probe.run(args.runtime.as_deref());
    }
    if let Some(root) = &args.root {
        ensure!(
            root.is_dir(),
            "{} is not a folder; give --root an install, such as /opt/rocm, or a bundle",
            shown(root)
        );
    }
    let scratch = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
    let mut list = Checklist::default();
    let install = Install::examine(
        args.root.as_deref(),
        &args.command,
        scratch.path(),
        &mut list,
    )?;
    let trials = Trials::run(&install, scratch.path())?;
    let recorded = &backends::examine(&install, &trials, &mut list).recorded;
    machine::examine(&recorded.gpus, &mut list);
    counting::examine(&install, &recorded.gpus, &mut list);
    release::examine(&install, &trials, &mut list);
    sampling::examine(&mut list);
    variables::examine(&mut list);

    let text = match args.json {
        true => format!("{:#}\n", list.to_json()),
        false => list.to_string(),
    };
    // The exit status must give the verdict even if the output pipe was closed.
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ if list.would_record() => Ok(ExitCode::SUCCESS),
        _ => Ok(ExitCode::FAILURE),
    }
}
