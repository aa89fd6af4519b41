//! One recording: its file, its threads, and its pauses.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use rooftrace_format::{Marker, MarkerKind};

use super::backend_thread::{BackendThread, PATIENCE};
use super::control::{Controlled, Listener};
use crate::app::state;
use crate::backend::Backend;
use crate::collector::inbox::Note;
use crate::collector::{Collector, Inputs, Sink, Subject, TraceFile};
use crate::error::{Error, ErrorKind};
use crate::options::Settings;
use crate::summary::Summary;
use crate::system::lock::{Guard, Lock};
use crate::system::message::report_failure;
use crate::system::status::{self, Status};
use crate::system::{os, threads};
use crate::{identity, warnings};

const IDLE_POLL_NS: u64 = 10_000_000;
const BUSY_POLL_NS: u64 = 500_000;
/// A poll that finds this many words is followed by a short sleep, and one with 16 times as many
/// by none.
const BUSY_WORDS: u64 = 512;
const TIMER_POLL_MS: u64 = 50;
const WATCH_INTERVAL_NS: u64 = 100_000_000;
/// How long a flush waits for the next missing record.
const FLUSH_PATIENCE_NS: u64 = 20_000_000;

#[derive(Default)]
struct Switch {
    is_recording: bool,
    /// The back end cannot record at present, which the trace shows as a pause.
    is_interrupted: bool,
    /// The back end must not be called again.
    is_finished: bool,
    /// The last resume could not get at the collector, so the next does not wait for it.
    is_collector_stalled: bool,
    /// When to pause if recording, or else when to resume.
    flips_at_ns: Option<u64>,
}

pub struct Session {
    backend: &'static dyn Backend,
    inputs: Inputs,
    collector: Lock<Collector>,
    switch: Lock<Switch>,
    backend_thread: Arc<BackendThread>,
    has_reported_stuck_call: AtomicBool,
    duration: Option<Duration>,
    final_patience: Duration,
    has_recorded: AtomicBool,
    is_stopping: AtomicBool,
    listener: Option<Listener>,
}

fn deadline_ns(wait: Duration) -> u64 {
    os::awake_ns().saturating_add(wait.as_nanos() as u64)
}

impl Session {
    pub fn start(backend: &'static dyn Backend, settings: &Settings) -> Result<Arc<Self>, Error> {
        let mut process = identity::describe_process(
            settings.run_id.clone().unwrap_or_else(identity::new_run_id),
        );
        process.keep_ns = settings.keep.map_or(0, |keep| keep.as_nanos() as u64);
        process.has_parents = true;
        backend.describe(&mut process);
        process.misses_graph_calls = super::graph_sight::misses_graph_calls();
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
        if let Some(obstacle) = backend.why_gpus_are_hidden() {
            status::send(&Status::NoGpu(obstacle));
        }
        let sysfs = super::sensors::sysfs_for(&process);
        let subject = Subject {
            process,
            gpus: backend.gpus(),
            is_counting: backend.is_counting(),
            starts_paused: settings.starts_paused(),
            has_ids_of_calls: backend.has_ids_of_calls(),
            generation: state::generation(state::load()),
        };
        let inputs = Inputs::of_this_process();
        let collector = Collector::new(inputs, Box::new(file), &subject);
        if let Some(error) = collector.failure() {
            return Err(error);
        }
        if settings.cpu {
            warnings::add(Settings::CPU_NEEDS_LAUNCHER);
        }
        let listener = Listener::bind(collector.path()).inspect_err(|error| {
            warnings::add(format!(
                "`rooftrace ctl` cannot reach this process: {error}"
            ));
        });
        let session = Arc::new(Self {
            backend,
            inputs,
            collector: Lock::new(collector),
            switch: Lock::default(),
            backend_thread: Arc::new(BackendThread::new(backend)),
            has_reported_stuck_call: AtomicBool::new(false),
            duration: settings.duration,
            final_patience: settings.final_patience,
            has_recorded: AtomicBool::new(false),
            is_stopping: AtomicBool::new(false),
            listener: listener.ok(),
        });
        session
            .launch(settings)
            .inspect_err(|_| _ = session.finish(true))?;
        if let Some(sysfs) = sysfs {
            let watched = session.clone();
            let is_over = move || watched.is_stopping.load(SeqCst);
            super::sensors::spawn(sysfs, backend, inputs.inbox, is_over);
        }
        Ok(session)
    }

    fn launch(self: &Arc<Self>, settings: &Settings) -> Result<(), Error> {
        self.inputs.plans.set_has_collector(true);
        let (collecting, timing) = (self.clone(), self.clone());
        threads::spawn(c"rooftrace", move || collecting.collect())
            .and_then(|()| self.backend_thread.spawn())
            .and_then(|()| threads::spawn(c"rooftrace-timer", move || timing.keep_time()))
            .map_err(|error| {
                let cause = format!("cannot start a thread: {error}");
                Error::with_fix(
                    ErrorKind::Internal,
                    cause,
                    "raise the limit on threads or memory",
                )
            })?;
        self.backend_thread.begin(!settings.starts_paused())?;
        let mut switch = self.switch.lock();
        if settings.starts_paused() {
            state::set(state::PAUSED);
            self.mark(MarkerKind::Pause);
            switch.flips_at_ns = settings.delay.map(deadline_ns);
        } else {
            self.note_recording(&mut switch);
        }
        state::set(state::TRACKING);
        Ok(())
    }

    fn collect(&self) {
        let (mut sleep_ns, mut next_watch_ns) = (IDLE_POLL_NS, 0);
        loop {
            let mut collector = self.collector.lock();
            if self.is_stopping.load(SeqCst) {
                return;
            }
            let words = collector.poll();
            drop(collector);
            if os::awake_ns() > next_watch_ns {
                next_watch_ns = os::awake_ns() + WATCH_INTERVAL_NS;
                self.backend.watch();
                self.backend_thread
                    .stuck()
                    .inspect(|error| self.report_stuck_call(error));
            }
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

    /// It is said at once, since the program may be stuck as well.
    fn report_stuck_call(&self, error: &Error) {
        if !self.has_reported_stuck_call.swap(true, SeqCst) {
            report_failure(&error.to_string());
            self.inputs
                .warnings
                .add(error.to_string().replace("\n ", ";"));
        }
    }

    /// Answers `rooftrace ctl`, and ends a delay or a duration.
    fn keep_time(&self) {
        while !self.is_stopping.load(SeqCst) {
            let flips_at_ns = self.switch.lock().flips_at_ns.unwrap_or(u64::MAX);
            let until_flip_ms = flips_at_ns
                .saturating_sub(os::awake_ns())
                .div_ceil(1_000_000);
            let wait_ms = until_flip_ms.min(TIMER_POLL_MS);
            if !(self.listener.as_ref())
                .is_some_and(|listener| listener.serve(wait_ms as i32, self))
            {
                os::sleep_ns(wait_ms * 1_000_000);
            }
            let mut switch = self.switch.lock();
            if switch
                .flips_at_ns
                .is_some_and(|flips_at_ns| os::awake_ns() >= flips_at_ns)
            {
                let on = !switch.is_recording;
                self.flip(&mut switch, on);
            }
        }
    }

    fn note_recording(&self, switch: &mut Switch) {
        if !switch.is_interrupted {
            state::clear(state::PAUSED);
        }
        self.has_recorded.store(true, Relaxed);
        switch.is_recording = true;
        switch.flips_at_ns = self.duration.map(deadline_ns);
    }

    fn flip(&self, switch: &mut Switch, on: bool) {
        if switch.is_finished || (on && switch.is_recording) {
            return;
        }
        switch.flips_at_ns = None;
        let mut outcome = Ok(());
        if on {
            if !switch.is_interrupted {
                self.open_window(switch);
            }
            outcome = (self.backend_thread.set_tracing(true))
                .map(|()| self.note_recording(switch))
                .inspect_err(|_| self.mark(MarkerKind::Pause));
        } else if std::mem::take(&mut switch.is_recording) {
            state::set(state::PAUSED);
            outcome = self.backend_thread.set_tracing(false);
            if !switch.is_interrupted {
                self.mark(MarkerKind::Pause);
            }
        }
        match outcome {
            Err(error) if self.backend_thread.stuck().is_some() => self.report_stuck_call(&error),
            Err(error) => report_failure(&error.to_string()),
            Ok(()) => {}
        }
    }

    fn open_window(&self, switch: &mut Switch) {
        let patience = match switch.is_collector_stalled {
            true => Duration::from_millis(1),
            false => PATIENCE,
        };
        let collector = self.collector.lock_within(patience);
        switch.is_collector_stalled = collector.is_none();
        if let Some(mut collector) = collector {
            return collector.open_window();
        }
        self.mark(MarkerKind::Resume);
        self.inputs.warnings.add(
            "recording resumed while a write to the trace was stalled, so some work may count for \
             an earlier window: write to a local disk with -o or ROOFTRACE_OUTPUT"
                .into(),
        );
    }

    pub fn set_interrupted(&self, is_interrupted: bool) {
        let mut switch = self.switch.lock();
        switch.is_interrupted = is_interrupted;
        if switch.is_recording && is_interrupted {
            state::set(state::PAUSED);
            self.mark(MarkerKind::Pause);
        } else if switch.is_recording {
            self.open_window(&mut switch);
            state::clear(state::PAUSED);
        }
    }

    /// The collector's thread holds it while it writes, which a stalled disk can make endless.
    fn lock_collector(&self) -> Result<Guard<'_, Collector>, Error> {
        self.collector.lock_within(PATIENCE).ok_or_else(|| {
            Error::with_fix(
                ErrorKind::Output,
                "the trace is incomplete, because a write to it has not returned for 5 s",
                "write to a local disk with -o or ROOFTRACE_OUTPUT",
            )
        })
    }

    pub fn reset(&self) {
        match self.lock_collector() {
            Ok(mut collector) => collector.reset(state::next_generation),
            Err(error) => report_failure(&format!("cannot reset: {error}")),
        }
    }

    /// Records trail a synchronise, so those of the launches so far are awaited, within bounds.
    fn await_records(&self, patience_ns: u64) -> Result<(), Error> {
        let (launched, _) = self.lock_collector()?.progress();
        let give_up_ns = deadline_ns(PATIENCE);
        let (mut fewest, mut deadline_ns) = (u64::MAX, 0);
        loop {
            self.backend_thread.flush()?;
            let mut collector = self.lock_collector()?;
            if self.is_stopping.load(SeqCst) {
                return Ok(());
            }
            collector.poll();
            let samples = self.backend.awaited_samples();
            let missing = launched.saturating_sub(collector.progress().1) + samples;
            drop(collector);
            if missing < fewest {
                (fewest, deadline_ns) = (missing, give_up_ns.min(os::awake_ns() + patience_ns));
            }
            if missing == 0 || os::awake_ns() > deadline_ns {
                return Ok(());
            }
            os::sleep_ns(BUSY_POLL_NS);
        }
    }

    /// Joins no thread, and bounds each wait, since at exit the other threads may be stuck.
    pub fn finish(&self, is_gpu_open: bool) -> Result<Summary, Error> {
        state::clear(state::TRACKING);
        self.listener.iter().for_each(Listener::unlink);
        if let Some(mut switch) = self.switch.lock_within(PATIENCE) {
            (switch.is_finished, switch.is_recording) = (true, false);
        }
        let awaited = (self.backend_thread.set_tracing(false))
            .and_then(|()| self.await_records(self.final_patience.as_nanos() as u64));
        self.backend_thread.end();
        self.backend.end();
        self.is_stopping.store(true, SeqCst);
        if let Err(error) = &awaited
            && error.kind() == ErrorKind::Output
        {
            return Err(error.clone());
        }
        // What has come is kept, even if the back end is stuck.
        let mut collector = self.lock_collector()?;
        collector.finish();
        self.inputs.plans.set_has_collector(false);
        awaited?;
        match collector.failure() {
            Some(error) => Err(error),
            None if collector.dispatches() == 0 => {
                Err(self.why_nothing(collector.progress().0, is_gpu_open))
            }
            None => Ok(collector.summary()),
        }
    }

    fn why_nothing(&self, launched: u64, is_gpu_open: bool) -> Error {
        let (cause, fix) = if !self.has_recorded.load(Relaxed) {
            (
                "recording was paused throughout",
                "resume it, or shorten the delay",
            )
        } else if let Some(obstacle) = self.backend.why_gpus_are_hidden() {
            let message = format!("no dispatch was recorded: {obstacle}");
            return Error::new(ErrorKind::NothingRecorded, message);
        } else if !is_gpu_open {
            (
                "the program did not start a GPU runtime",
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

    fn mark(&self, kind: MarkerKind) {
        let (kind, time_ns) = (kind.into(), os::boot_ns());
        self.inputs
            .inbox
            .note(Note::Marker(Marker { kind, time_ns }));
    }
}

impl Controlled for Session {
    fn set_recording(&self, on: bool) {
        self.flip(&mut self.switch.lock(), on);
    }

    fn is_recording(&self) -> bool {
        self.switch.lock().is_recording
    }

    fn flush(&self) -> Result<Summary, Error> {
        self.await_records(FLUSH_PATIENCE_NS)?;
        let mut collector = self.lock_collector()?;
        if !self.is_stopping.load(SeqCst) {
            collector.catch_up();
        }
        collector
            .failure()
            .map_or_else(|| Ok(collector.summary()), Err)
    }
}
