//! `rooftrace attach`: records a running process and its GPU workers, and prints the report.

mod guest;
#[cfg(target_arch = "x86_64")]
mod inject;
mod joined;
pub mod process;
mod refusals;

#[cfg(not(target_arch = "x86_64"))]
mod inject {
    pub fn start_guest(
        _: super::process::Process,
        _: &std::ffi::OsStr,
        _: &str,
        _: &[u8],
        _: std::time::Duration,
    ) -> anyhow::Result<()> {
        let fix = super::refusals::RESTART;
        anyhow::bail!("attaching works on x86-64 alone\n  fix: {fix}")
    }
}

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use rooftrace::internal::{EXIT_STATUS, Settings, attached, new_run_id};
use rooftrace::{Options, say};

use self::guest::Guest;
use self::joined::Joined;
use self::process::Process;
use crate::signals::{change_mask, set_of, take_signal};
use crate::{ctl, embedded, report};

/// Record a process that is already running, and print where its GPU time went
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The process. Its descendants that have HIP loaded are recorded too
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pid: u32,

    /// The folder for traces [default: rooftrace-out]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,

    /// How long to record, such as 500ms, 30s or 5m [default: until Ctrl-C, or the process ends]
    #[arg(long, value_name = "TIME")]
    duration: Option<String>,

    /// The size of each thread's queue; raise it if events are lost [default: 2048]
    #[arg(long, value_name = "KIB")]
    queue_kib: Option<usize>,

    /// How long to wait for a moment at which the process can safely load rooftrace
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = ctl::time)]
    wait: Duration,
}

const EXAMPLES: &str = "Examples:
  rooftrace attach 4242 --duration 10s
  rooftrace attach $(pgrep -o llama-server)      Ctrl-C ends the recording

The process runs on, whatever becomes of this command. It exits 125 if a process could not be
recorded, or no dispatch was.";

const ENDING_SIGNALS: [libc::c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

enum Recording {
    Guest(Guest),
    Joined(Joined),
}

/// The processes that are being recorded.
#[derive(Default)]
struct Attachment {
    recordings: Vec<(Process, Recording)>,
    has_failed: bool,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let is_recorded = record(&args).unwrap_or_else(|error| {
        say(&format!("error: {error:#}"));
        false
    });
    Ok(if is_recorded { 0 } else { EXIT_STATUS }.into())
}

fn record(args: &Args) -> Result<bool> {
    let mut options = Options::new();
    if let Some(output) = &args.output {
        options = options.output(output);
    }
    if let Some(duration) = &args.duration {
        options = options.set("duration", duration);
    }
    if let Some(kib) = args.queue_kib {
        options = options.queue_kib(kib);
    }
    let mut settings = Settings::resolve(&options)?;
    attached::check(&settings)?;
    if settings.cpu {
        say(&format!("warning: {}", Settings::CPU_NEEDS_LAUNCHER));
    }
    settings.run_id.get_or_insert_with(new_run_id);
    let library = fs::canonicalize(embedded::preload_library()?)?;

    let original_mask = change_mask(libc::SIG_BLOCK, &set_of(ENDING_SIGNALS));
    let mut attachment = Attachment::default();
    for process in attachment.find_gpu_users(Process { pid: args.pid }) {
        if take_signal(&set_of(ENDING_SIGNALS), Duration::ZERO) {
            say("error: interrupted before every process was being recorded");
            return Ok(false);
        }
        // Ctrl-Z would freeze a borrowed thread along with this command.
        let mask = change_mask(libc::SIG_BLOCK, &set_of([libc::SIGTSTP]));
        match start(process, &library, &settings, args.wait) {
            Ok(recording) => attachment.recordings.push((process, recording)),
            Err(error) => attachment.refuse(process, &error),
        }
        change_mask(libc::SIG_SETMASK, &mask);
    }
    if attachment.recordings.is_empty() {
        return Ok(false);
    }
    attachment.announce(settings.duration);
    attachment.await_end(settings.duration);
    change_mask(libc::SIG_SETMASK, &original_mask);
    attachment.stop();
    attachment.print_report()?;
    Ok(!attachment.has_failed)
}

fn start(
    process: Process,
    library: &Path,
    settings: &Settings,
    wait: Duration,
) -> Result<Recording> {
    if let Some(joined) = Joined::start(process)? {
        return Ok(Recording::Joined(joined));
    }
    refusals::check(process)?;
    let output = &settings.output;
    let output =
        (fs::create_dir_all(output).and_then(|()| fs::canonicalize(output))).map_err(|error| {
            let folder = output.display();
            anyhow::anyhow!("cannot create {folder}: {error}\n  fix: choose another folder with -o")
        })?;
    refusals::check_surroundings(process, &[library, &output])?;
    let request = attached::request(settings, &output);
    Guest::start(process, library, &request, wait).map(Recording::Guest)
}

/// What the user should know of a recording, mostly what it cannot see.
fn notes_on(process: Process, recording: &Recording) -> Vec<String> {
    if let Recording::Joined(joined) = recording {
        let action = match joined.was_paused() {
            true => "is paused: it is resumed for now",
            false => "goes on as it is",
        };
        return vec![format!(
            "process {} has a recording of its own, which {action}. The report covers all of its \
             trace, which stays where it is",
            process.pid
        )];
    }
    let has = |stem| process.has_library(stem).unwrap_or(false);
    let mut notes = vec![
        "attaching cannot see counters, workers that start later, or the ops of graphs that were \
         captured earlier",
        if has("librocprofiler-sdk-roctx") {
            "ranges of librocprofiler-sdk-roctx cannot be seen from an attached process: for ops, \
             use `rooftrace run`"
        } else if has("libroctx64") {
            "ROCTx ranges that begin from now on become ops"
        } else {
            "a process without libroctx64 loaded shows kernels alone: for ops, use `rooftrace run`"
        },
    ];
    notes.extend(has("librooftrace").then_some(
        "ops of the linked rooftrace API are seen only by a recording that the program starts",
    ));
    notes.into_iter().map(String::from).collect()
}

impl Attachment {
    fn refuse(&mut self, process: Process, error: &anyhow::Error) {
        let pid = process.pid;
        say(&format!("error: cannot attach to process {pid}: {error:#}"));
        self.has_failed = true;
    }

    fn find_gpu_users(&mut self, root: Process) -> Vec<Process> {
        if let Err(error) = refusals::check_that_it_exists(root) {
            self.refuse(root, &error);
            return Vec::new();
        }
        let mut found = Vec::new();
        for process in ctl::family(root.pid).into_iter().map(|pid| Process { pid }) {
            // A program that uses HSA alone may have a recording of its own.
            let is_recorded = ctl::connect(process.pid).is_some();
            match refusals::has_hip(process) {
                Ok(false) if !is_recorded => {}
                Err(error) if !is_recorded => self.refuse(process, &error),
                _ => found.push(process),
            }
        }
        if found.is_empty() && !self.has_failed {
            self.refuse(root, &refusals::no_hip());
        }
        found
    }

    fn announce(&self, duration: Option<Duration>) {
        let mut said = BTreeSet::new();
        for (process, recording) in &self.recordings {
            let notes = notes_on(*process, recording).into_iter();
            (notes.filter(|note| said.insert(note.clone())))
                .for_each(|note| say(&format!("note: {note}")));
        }
        let pids: Vec<_> = (self.recordings.iter())
            .map(|(process, _)| process.pid.to_string())
            .collect();
        let plural = if pids.len() == 1 { "" } else { "es" };
        let until = duration.map_or("until Ctrl-C".into(), |time| format!("for {time:?}"));
        say(&format!(
            "recording process{plural} {} {until}",
            pids.join(", ")
        ));
    }

    fn await_end(&self, duration: Option<Duration>) {
        let has_ended = |(process, recording): &(Process, Recording)| {
            process.has_ended() || matches!(recording, Recording::Guest(it) if it.has_finished())
        };
        let start = Instant::now();
        while !self.recordings.iter().all(has_ended) {
            let left = (duration.unwrap_or(Duration::MAX)).saturating_sub(start.elapsed());
            if left.is_zero() || take_signal(&set_of(ENDING_SIGNALS), left.min(WATCH_INTERVAL)) {
                return;
            }
        }
    }

    fn stop(&mut self) {
        for (_, recording) in &self.recordings {
            if let Recording::Guest(guest) = recording {
                guest.ask_to_stop();
            }
        }
        for (process, recording) in &mut self.recordings {
            let outcome = match recording {
                Recording::Guest(guest) => guest.await_end(),
                Recording::Joined(joined) => joined.leave(),
            };
            if let Err(error) = outcome {
                say(&format!("error: process {}: {error:#}", process.pid));
                self.has_failed = true;
            }
        }
    }

    fn print_report(&self) -> Result<()> {
        let (mut new, mut joined) = (Vec::new(), Vec::new());
        for (_, recording) in &self.recordings {
            match recording {
                Recording::Guest(guest) => new.push(guest.trace.clone()),
                Recording::Joined(it) => joined.push(it.trace.clone()),
            }
        }
        let mut dispatches = 0;
        // The two kinds belong to different runs.
        for traces in [new, joined].iter().filter(|traces| !traces.is_empty()) {
            let mut text = Vec::new();
            let totals = report::print_short(traces, &mut text);
            dispatches += totals.context("cannot report on the recording")?.dispatches;
            match io::Write::write_all(&mut io::stdout(), &text).map_err(anyhow::Error::from) {
                Err(error) if !crate::broken_pipe::reader_left(&error) => return Err(error),
                _ => {}
            }
            for trace in traces {
                say(&format!("wrote {}", trace.display()));
            }
        }
        ensure!(
            dispatches > 0,
            "no dispatch was recorded: no kernel was launched meanwhile, or HIP has yet to report \
             it\n  fix: give the process work, and record for longer than it goes between synchronises"
        );
        say("for more: `rooftrace report TRACE`, or open a trace at https://ui.perfetto.dev");
        Ok(())
    }
}
