//! `--cpu`: samples the program's stacks from outside it, and adds them to its traces at the end.
//!
//! One thread empties the kernel's rings. Another unwinds and names each sample, which can take a
//! while when it meets a large library, and spools the result.

mod address_space;
mod binary;
mod frames;
mod perf_map;
mod processes;
mod records;
mod refusal;
mod rewrite;
mod rings;
mod spool;

use std::io::{self, PipeWriter};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rooftrace::say;

use self::processes::{Processes, Sampled};
pub use self::refusal::Refusal;
use self::rings::Rings;
use self::spool::Spool;
use crate::signals::{change_mask, every_signal};

/// Each holds at most 32 KiB of stack.
const QUEUED_RECORDS: usize = 2048;
/// Demangling recurses deeply, and an overflow would end the program along with the launcher.
const STACK_BYTES: usize = 16 << 20;
/// How long the processes that outlive the command have to end.
const WORKERS_PATIENCE: Duration = Duration::from_secs(2);

pub struct Sampler {
    /// Closing it ends both threads.
    stop: PipeWriter,
    /// It returns what to say of the samples that the kernel dropped.
    draining: JoinHandle<Vec<String>>,
    unwinding: JoinHandle<Sampled>,
    has_switched_python: bool,
}

/// Whether this process would be allowed to sample.
pub fn check() -> Result<(), Refusal> {
    Rings::open().map(drop)
}

/// The launcher's main thread waits for signals, so no other may take one. That includes
/// `SIGXFSZ`, whose default would end the launcher and, with it, the program.
fn spawn_without_signals<T: Send + 'static>(
    body: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let original_mask = change_mask(libc::SIG_BLOCK, &every_signal());
    let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(body);
    change_mask(libc::SIG_SETMASK, &original_mask);
    thread
}

fn result_of<T>(thread: JoinHandle<T>) -> Result<T> {
    thread.join().map_err(|_| anyhow!("the sampler failed"))
}

impl Sampler {
    /// The calling thread must be the one that then starts `command`.
    pub fn start(command: &mut Command, output: &Path) -> Result<Self> {
        let rings = Rings::open()?;
        let spool = Spool::create(output)
            .context("cannot create a file for stack samples; choose a writable folder with -o")?;
        let python_switch = perf_map::switch_for(command);
        let removes_maps = python_switch.is_some();
        let (sender, receiver) = mpsc::sync_channel(QUEUED_RECORDS);
        let spawn_both = || {
            let (stopped, stop) = io::pipe()?;
            let draining = spawn_without_signals(move || records::drain(rings, &stopped, &sender))?;
            let unwinding = spawn_without_signals(move || {
                let mut processes = Processes::new(spool, removes_maps);
                receiver.iter().for_each(|record| processes.take(record));
                processes.finish()
            })?;
            io::Result::Ok(Self {
                stop,
                draining,
                unwinding,
                has_switched_python: removes_maps,
            })
        };
        let sampler = spawn_both().context("cannot start the sampler's threads")?;
        command.envs(python_switch);
        Ok(sampler)
    }

    /// Naming Python's functions is the one thing that sampling changes in a program.
    pub fn warn_of_crash(&self, ending: ExitStatus) {
        let signal = (ending.signal()).or(ending.code().map(|code| code - 128));
        if self.has_switched_python && signal == Some(libc::SIGSEGV) {
            say(
                "warning: under --cpu, each Python call uses the C stack, which deep recursion in a \
                 small thread can overflow\n  fix: if this is Python and it crashes only with --cpu, \
                 set PYTHONPERFSUPPORT=0",
            );
        }
    }

    /// Ends the sampling. False if a trace could not take its samples, and so stays as it was.
    pub fn add_to<'a>(self, traces: impl Iterator<Item = &'a Path>) -> bool {
        let traces = Vec::from_iter(traces.filter(|it| it.exists()).map(Path::to_owned));
        let adding = spawn_without_signals(move || {
            drop(self.stop);
            let mut warnings = result_of(self.draining)?;
            let sampled = result_of(self.unwinding)?;
            warnings.extend(sampled.warnings.iter().cloned());
            let deadline = Instant::now() + WORKERS_PATIENCE;
            let failures = traces.iter().filter_map(|trace| {
                let added = rewrite::add_samples(trace, &sampled, &warnings, deadline);
                let context = || format!("{} has no stack samples", trace.display());
                added.with_context(context).err()
            });
            Ok(Vec::from_iter(failures))
        });
        let failures = (adding.map_err(Into::into).and_then(result_of).flatten())
            .unwrap_or_else(|error| vec![error.context("the traces have no stack samples")]);
        for failure in &failures {
            say(&format!("error: {failure:#}"));
        }
        failures.is_empty()
    }
}
