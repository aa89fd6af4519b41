//! One recording: its file, its two threads, and its pauses.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rooftrace_format::{Marker, MarkerKind};

use super::control::Listener;
use super::status::{self, Status};
use crate::app::state;
use crate::collector::inbox::Note;
use crate::collector::{Collector, TraceFile};
use crate::options::Settings;
use crate::os::{self, lock};
use crate::sdk::client::{self, Client};
use crate::{Error, ErrorKind, Summary, identity};

const IDLE_POLL_NS: u64 = 10_000_000;
const BUSY_POLL_NS: u64 = 500_000;
/// A poll that finds this many words is followed by a short sleep, and one with 16 times as many
/// by none.
const BUSY_WORDS: u64 = 512;
/// With the collector's poll and chunk, a record is in the file within 160 ms.
const SDK_FLUSH_MS: i32 = 50;
/// How long to wait for the next missing record: at a flush, and at the end.
const FLUSH_PATIENCE_NS: u64 = 20_000_000;
const FINAL_PATIENCE_NS: u64 = 500_000_000;
const LONGEST_WAIT_NS: u64 = 5_000_000_000;

#[derive(Default)]
struct Switch {
    is_recording: bool,
    /// The SDK must not be called again.
    is_finished: bool,
    /// When to pause if recording, or else when to resume.
    flips_at_ns: Option<u64>,
}

pub struct Session {
    client: &'static Client,
    collector: Mutex<Collector>,
    switch: Mutex<Switch>,
    /// Held during a flush of the SDK, which must not overlap its end.
    flushing: Mutex<()>,
    duration: Option<Duration>,
    has_recorded: AtomicBool,
    is_stopping: AtomicBool,
    listener: Option<Listener>,
}

fn deadline_ns(wait: Duration) -> u64 {
    os::boot_ns().saturating_add(wait.as_nanos() as u64)
}

impl Session {
    pub fn start(settings: &Settings) -> Result<Arc<Self>, Error> {
        let client = client::get()
            .ok_or_else(|| Error::new(ErrorKind::Internal, "the SDK is not connected"))?;
        let mut process = identity::describe_process(
            settings.run_id.clone().unwrap_or_else(identity::new_run_id),
        );
        process.sdk_version.clone_from(&client.sdk.version);
        process.simulated = client.sdk.is_simulated;
        let file = TraceFile::create(&settings.output, &identity::file_stem(&process)).map_err(
            |error| {
                Error::with_fix(
                    ErrorKind::Output,
                    format!(
                        "cannot create a trace in {}: {error}",
                        settings.output.display()
                    ),
                    "choose a writable folder with -o or ROOFTRACE_OUTPUT",
                )
            },
        )?;
        status::send(&Status::Trace(file.path().into()));
        if let Some(obstacle) = client.hiding_variable() {
            status::send(&Status::NoGpu(obstacle));
        }
        let gpus: Vec<_> = client
            .agents
            .iter()
            .map(|agent| agent.gpu.clone())
            .collect();
        let collector = Collector::new(file, &process, &gpus);
        if let Some(error) = collector.failure() {
            return Err(error);
        }
        let listener = Listener::bind().inspect_err(|error| {
            super::warn(format!(
                "`rooftrace ctl` cannot reach this process: {error}"
            ));
        });
        let session = Arc::new(Self {
            client,
            collector: Mutex::new(collector),
            switch: Mutex::default(),
            flushing: Mutex::default(),
            duration: settings.duration,
            has_recorded: AtomicBool::new(false),
            is_stopping: AtomicBool::new(false),
            listener: listener.ok(),
        });
        session
            .launch(settings)
            .inspect_err(|_| _ = session.finish())?;
        Ok(session)
    }

    fn launch(self: &Arc<Self>, settings: &Settings) -> Result<(), Error> {
        super::shared().is_collecting.store(true, Relaxed);
        let mut switch = lock(&self.switch);
        if settings.starts_paused() {
            state::set(state::PAUSED);
            mark(MarkerKind::Pause);
            switch.flips_at_ns = settings.delay.map(deadline_ns);
        } else {
            self.switch_on(&mut switch)?;
        }
        state::set(state::TRACKING);
        let (collecting, timing) = (self.clone(), self.clone());
        os::spawn(c"rooftrace", move || collecting.collect())
            .and_then(|()| os::spawn(c"rooftrace-timer", move || timing.keep_time()))
            .map_err(|error| {
                let cause = format!("cannot start a thread: {error}");
                Error::with_fix(
                    ErrorKind::Internal,
                    cause,
                    "raise the limit on threads or memory",
                )
            })
    }

    fn collect(&self) {
        let mut sleep_ns = IDLE_POLL_NS;
        loop {
            let mut collector = lock(&self.collector);
            if self.is_stopping.load(SeqCst) {
                return;
            }
            let words = collector.poll();
            drop(collector);
            // Even the shortest sleep lets a flush on another thread take the lock.
            sleep_ns = match words / BUSY_WORDS {
                // One quiet poll amid a burst must not cost a long sleep.
                0 => (2 * sleep_ns).clamp(BUSY_POLL_NS, IDLE_POLL_NS),
                1..16 => BUSY_POLL_NS,
                _ => 1,
            };
            os::sleep_ns(sleep_ns);
        }
    }

    /// A flush of the SDK waits for its callback, so it has a thread apart from the collector's.
    fn keep_time(&self) {
        while !self.is_stopping.load(SeqCst) {
            let flips_at_ns = lock(&self.switch).flips_at_ns.unwrap_or(u64::MAX);
            let until_flip_ms = flips_at_ns
                .saturating_sub(os::boot_ns())
                .div_ceil(1_000_000);
            let wait_ms = until_flip_ms.min(SDK_FLUSH_MS as u64) as i32;
            if !(self.listener.as_ref()).is_some_and(|listener| listener.serve(wait_ms, self)) {
                os::sleep_ns(wait_ms as u64 * 1_000_000);
            }
            let mut switch = lock(&self.switch);
            if switch
                .flips_at_ns
                .is_some_and(|flips_at_ns| os::boot_ns() >= flips_at_ns)
            {
                let on = !switch.is_recording;
                self.flip(&mut switch, on);
            }
            drop(switch);
            let _flushing = lock(&self.flushing);
            if !self.is_stopping.load(SeqCst) {
                self.client.flush();
            }
        }
    }

    fn switch_on(&self, switch: &mut Switch) -> Result<(), Error> {
        self.client.start_tracing()?;
        state::clear(state::PAUSED);
        self.has_recorded.store(true, Relaxed);
        switch.is_recording = true;
        switch.flips_at_ns = self.duration.map(deadline_ns);
        Ok(())
    }

    fn flip(&self, switch: &mut Switch, on: bool) {
        if switch.is_finished || (on && switch.is_recording) {
            return;
        }
        switch.flips_at_ns = None;
        if on {
            match self.switch_on(switch) {
                Ok(()) => mark(MarkerKind::Resume),
                Err(error) => super::report_failure(&error.to_string()),
            }
        } else if std::mem::take(&mut switch.is_recording) {
            state::set(state::PAUSED);
            self.client.stop_tracing();
            mark(MarkerKind::Pause);
        }
    }

    pub fn set_recording(&self, on: bool) {
        self.flip(&mut lock(&self.switch), on);
    }

    pub fn is_recording(&self) -> bool {
        lock(&self.switch).is_recording
    }

    pub fn reset(&self) {
        lock(&self.collector).reset();
    }

    /// Records trail a synchronise, so those of the launches so far are awaited, within bounds.
    fn gather(&self, collector: &mut Collector, patience_ns: u64) {
        let (launched, _) = collector.progress();
        let give_up_ns = os::boot_ns() + LONGEST_WAIT_NS;
        let (mut fewest, mut deadline_ns) = (u64::MAX, 0);
        loop {
            self.client.flush();
            collector.poll();
            let samples = self
                .client
                .counting
                .as_ref()
                .map_or(0, |counting| counting.awaited_samples());
            let missing = launched.saturating_sub(collector.progress().1) + samples;
            if missing < fewest {
                (fewest, deadline_ns) = (missing, give_up_ns.min(os::boot_ns() + patience_ns));
            }
            if missing == 0 || os::boot_ns() > deadline_ns {
                return;
            }
            os::sleep_ns(BUSY_POLL_NS);
        }
    }

    /// Brings the file up to date.
    pub fn flush(&self) -> Result<Summary, Error> {
        let _flushing = lock(&self.flushing);
        let mut collector = lock(&self.collector);
        if !self.is_stopping.load(SeqCst) {
            self.gather(&mut collector, FLUSH_PATIENCE_NS);
            collector.catch_up();
        }
        collector
            .failure()
            .map_or_else(|| Ok(collector.summary()), Err)
    }

    /// Runs on the calling thread and joins none, since at exit the others may be stuck.
    pub fn finish(&self) -> Result<Summary, Error> {
        let stuck = || {
            let cause = "the trace was left incomplete, because its writer did not answer for 5 s";
            Error::with_fix(
                ErrorKind::Output,
                cause,
                "write to a local disk with -o or ROOFTRACE_OUTPUT",
            )
        };
        state::clear(state::TRACKING);
        self.listener.iter().for_each(Listener::unlink);
        if let Some(mut switch) = os::lock_within(&self.switch, LONGEST_WAIT_NS) {
            switch.is_finished = true;
            if std::mem::take(&mut switch.is_recording) {
                self.client.stop_tracing();
            }
        }
        self.is_stopping.store(true, SeqCst);
        let _flushing = os::lock_within(&self.flushing, LONGEST_WAIT_NS).ok_or_else(stuck)?;
        let mut collector = os::lock_within(&self.collector, LONGEST_WAIT_NS).ok_or_else(stuck)?;
        self.gather(&mut collector, FINAL_PATIENCE_NS);
        collector.finish(self.client.counting.is_some());
        super::shared().is_collecting.store(false, Relaxed);
        match collector.failure() {
            Some(error) => Err(error),
            None if collector.dispatches() == 0 => Err(self.why_nothing(collector.progress().0)),
            None => Ok(collector.summary()),
        }
    }

    fn why_nothing(&self, launched: u64) -> Error {
        let (cause, fix) = if !self.has_recorded.load(Relaxed) {
            (
                "recording was paused throughout",
                "resume it, or shorten the delay",
            )
        } else if let Some(obstacle) = self.client.hiding_variable() {
            let message = format!("no dispatch was recorded: {obstacle}");
            return Error::new(ErrorKind::NothingRecorded, message);
        } else if !super::IS_GPU_OPEN.load(Relaxed) {
            (
                "no GPU runtime reported to rocprofiler-sdk",
                "check that the program uses a GPU through HIP or HSA, with `rooftrace doctor -- PROGRAM`",
            )
        } else if launched > 0 {
            (
                "the GPU finished no kernel in time",
                "launch kernels, and synchronise before the recording ends",
            )
        } else {
            (
                "no kernel was launched while it was on",
                "launch kernels between its start and its end",
            )
        };
        Error::with_fix(
            ErrorKind::NothingRecorded,
            format!("no dispatch was recorded: {cause}"),
            fix,
        )
    }
}

fn mark(kind: MarkerKind) {
    let (kind, time_ns) = (kind.into(), os::boot_ns());
    super::note(Note::Marker(Marker { kind, time_ns }));
}
