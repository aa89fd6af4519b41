//! `rooftrace run`: records a program, and says what came of it.

mod child;
pub mod cpu;
mod flags;
mod torch;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use rooftrace::internal::status::{self, Status};
use rooftrace::internal::{EXIT_STATUS, Hook, Settings, new_run_id, preloaded};
use rooftrace::say;

use self::cpu::Sampler;
pub use self::flags::Recording;
use crate::{embedded, report};

/// Record an unmodified program, and print where its GPU time went
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    recording: Recording,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

const EXAMPLES: &str = "Examples:
  rooftrace run -- ./app --steps 100
  rooftrace run --counters --counter-kernels gemm -- python train.py
  rooftrace run --cpu -- python serve.py  Name the functions behind idle time
  rooftrace run --paused -- ./server      then: rooftrace ctl PID start

It exits as CMD did. If CMD succeeded but profiling failed or recorded no dispatch, it exits 125.
Each flag has a variable, such as ROOFTRACE_OUTPUT.";

pub fn main(args: Args) -> Result<ExitCode> {
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    Ok(record(command, &args.recording, &mut std::io::stderr()))
}

/// The value that `command` would give a variable.
fn variable_of(command: &Command, name: &str) -> Option<OsString> {
    match command.get_envs().find(|(known, _)| *known == name) {
        Some((_, value)) => value.map(OsStr::to_owned),
        None => std::env::var_os(name),
    }
}

/// Adds the library to `LD_PRELOAD` and `HSA_TOOLS_LIB`. It goes first, so that its wrappers come before any other.
pub fn preload_into(command: &mut Command, library: &Path) {
    let others = variable_of(command, "LD_PRELOAD").unwrap_or_default();
    let mut list = library.as_os_str().to_owned();
    for entry in others
        .as_bytes()
        .split(|byte| b": ".contains(byte))
        .map(OsStr::from_bytes)
    {
        if !entry.is_empty() && Path::new(entry).file_name() != library.file_name() {
            list.extend([":".as_ref(), entry]);
        }
    }
    let tools = preloaded::with_hsa_tool(variable_of(command, "HSA_TOOLS_LIB"), library);
    command.env("LD_PRELOAD", list).env("HSA_TOOLS_LIB", tools);
}

fn prepare(
    command: &mut Command,
    recording: &Recording,
) -> Result<(Settings, tempfile::NamedTempFile, Option<Sampler>)> {
    let settings = Settings::resolve(&recording.options())?;
    for warning in Settings::unknown_variables() {
        say(&format!("warning: {warning}"));
    }
    report::ceilings_of_environment().check()?;
    preload_into(command, &embedded::preload_library()?);
    if settings.ops.contains(Hook::Torch) {
        torch::arrange(command, variable_of(command, "PYTHONPATH"))?;
    }
    let create_in = |folder: &Path| {
        tempfile::Builder::new()
            .prefix(".rooftrace-status-")
            .tempfile_in(folder)
    };
    let status_file = create_in(&std::env::temp_dir())
        .or_else(|_| {
            std::fs::create_dir_all(&settings.output).and_then(|()| create_in(&settings.output))
        })
        .context("cannot create a temporary file; set TMPDIR to a writable folder")?;
    for (name, value) in recording.values() {
        command.env(format!("ROOFTRACE_{}", name.to_ascii_uppercase()), value);
    }
    command.env("ROOFTRACE_OUTPUT", &settings.output);
    command.env(
        "ROOFTRACE_RUN_ID",
        settings.run_id.clone().unwrap_or_else(new_run_id),
    );
    command.env(status::VARIABLE, status_file.path());
    let sampler = start_sampler(command, &settings)?;
    Ok((settings, status_file, sampler))
}

fn start_sampler(command: &mut Command, settings: &Settings) -> Result<Option<Sampler>> {
    // A process that sees the variable warns that nothing samples it.
    command.env_remove("ROOFTRACE_CPU");
    if !settings.cpu {
        return Ok(None);
    }
    ensure!(
        settings.keep.is_none(),
        "--cpu and --keep do not go together, since stacks are held until the program ends\n  \
         fix: leave out one of them, or its variable"
    );
    match Sampler::start(command, &settings.output) {
        Err(error) if settings.continues_on_error => {
            say(&format!("warning: {error:#}"));
            Ok(None)
        }
        started => started.map(Some),
    }
}

/// Runs `command` and prints the short report to `out`. It does not return if a signal ended it.
pub fn record(mut command: Command, recording: &Recording, out: &mut dyn Write) -> ExitCode {
    let (settings, status_file, sampler) = match prepare(&mut command, recording) {
        Ok(prepared) => prepared,
        Err(error) => {
            say(&format!("error: {error:#}"));
            return EXIT_STATUS.into();
        }
    };
    let (ending, held_signals) = match child::run(&mut command) {
        Ok(ended) => ended,
        Err(error) => {
            say(&format!(
                "error: cannot run {}: {error}",
                command.get_program().display()
            ));
            // A shell exits so when it cannot find or run a command.
            return if error.kind() == std::io::ErrorKind::NotFound {
                127
            } else {
                126
            }
            .into();
        }
    };
    let statuses = status::parse(&std::fs::read(status_file.path()).unwrap_or_default());
    drop(status_file);
    let traces = statuses.iter().filter_map(|status| match status {
        Status::Trace(path) => Some(path.as_path()),
        _ => None,
    });
    sampler.as_ref().inspect(|it| it.warn_of_crash(ending));
    let has_stacks = sampler.is_none_or(|sampler| sampler.add_to(traces));
    drop(held_signals);
    let is_recorded = print_outcome(&statuses, &settings, command.get_program(), out) && has_stacks;
    if settings.ops.contains(Hook::Torch) {
        torch::warn_unless_enabled(&statuses);
    }
    if ending.success() && !is_recorded && !settings.continues_on_error {
        return EXIT_STATUS.into();
    }
    child::end_as_child_did(ending)
}

/// Returns whether profiling succeeded. A process that failed has said why itself.
fn print_outcome(
    statuses: &[Status],
    settings: &Settings,
    program: &OsStr,
    out: &mut dyn Write,
) -> bool {
    let mut traces: Vec<PathBuf> = Vec::new();
    let (mut failure, mut no_gpu) = (None, None);
    for status in statuses {
        match status {
            Status::Trace(path) => traces.push(path.clone()),
            Status::Failed(text) => failure = failure.or(Some(text)),
            Status::NoGpu(text) => no_gpu = Some(text),
            Status::Torch(_) => {}
        }
    }
    let trace_count = traces.len();
    traces.retain(|path| path.metadata().is_ok_and(|file| file.len() > 0));
    let mut text = Vec::new();
    let totals = (!traces.is_empty())
        .then(|| report::print_short(&traces, &mut text))
        .transpose();
    // A reader that has left changes nothing about whether the run was recorded.
    let totals = match out.write_all(&text).map_err(anyhow::Error::from) {
        Err(error) if !crate::broken_pipe::reader_left(&error) => Err(error),
        _ => totals,
    };
    let dispatches = match totals {
        Ok(totals) => totals.map_or(0, |totals| totals.dispatches),
        Err(error) => {
            say(&format!("error: cannot report on the run: {error:#}"));
            return false;
        }
    };
    if dispatches > 0 {
        let here = std::env::current_dir().unwrap_or_default();
        let shown = |path: &Path| {
            path.strip_prefix(&here)
                .unwrap_or(path)
                .display()
                .to_string()
        };
        let traces = match &traces[..] {
            [trace] => shown(trace),
            _ => format!("{} traces in {}", traces.len(), shown(&settings.output)),
        };
        say(&format!(
            "wrote {traces}\n  for more: `rooftrace report {}`, or open a trace at https://ui.perfetto.dev",
            shown(&settings.output)
        ));
    }
    if let Some(failure) = failure {
        // Repeated, because the first message may be far up in the program's own output.
        if dispatches > 0 {
            say(&format!(
                "error: profiling failed in part: {}",
                failure.lines().next().unwrap_or_default()
            ));
        }
    } else if traces.len() < trace_count {
        say(
            "error: a trace was removed during the run\n  fix: keep the output folder until the run ends",
        );
    } else if dispatches == 0 {
        let cause = no_gpu
            .cloned()
            .unwrap_or_else(|| why_no_dispatch(trace_count > 0, settings, program));
        say(&format!("error: no dispatch was recorded: {cause}"));
    }
    dispatches > 0 && failure.is_none() && traces.len() == trace_count
}

fn why_no_dispatch(has_opened_gpu: bool, settings: &Settings, program: &OsStr) -> String {
    let program = program.display();
    if !has_opened_gpu {
        format!(
            "{program} never started HIP or HSA where rooftrace could see it\n  fix: check that it \
             uses an AMD GPU, is linked dynamically, and passes LD_PRELOAD on to its workers; \
             `rooftrace doctor -- CMD...` says more"
        )
    } else if settings.starts_paused() {
        let fix = match settings.delay {
            Some(_) => "shorten the delay",
            None => "resume it with `rooftrace ctl PID start`",
        };
        format!("recording began paused, and no kernel ran while it was on\n  fix: {fix}")
    } else {
        format!(
            "{program} opened a GPU, but launched no kernel, or was ended before one was written\n  \
             fix: check that it runs its work on the GPU; `_exit` and signals lose the last 250 ms"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_keep_their_other_entries_and_hold_the_library_once() {
        let mut command = Command::new("app");
        command.env("LD_PRELOAD", "liba.so /old/librooftrace_preload.so:libb.so");
        command.env("HSA_TOOLS_LIB", "libtool.so");
        for _ in 0..2 {
            preload_into(&mut command, "/new/librooftrace_preload.so".as_ref());
        }
        let value = |name| variable_of(&command, name).unwrap();
        assert_eq!(
            value("LD_PRELOAD"),
            "/new/librooftrace_preload.so:liba.so:libb.so"
        );
        assert_eq!(
            value("HSA_TOOLS_LIB"),
            "libtool.so /new/librooftrace_preload.so"
        );
    }
}
