//! Connects to the application's HIP, and starts and stops its timing.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rooftrace_format::{Gpu, Process};
use rooftrace_loader::rocm;
use rooftrace_roofline::releases::Versions;

use super::library::{self, Hip};
use super::mode::{self, Mode};
use super::slot::{Holder, Slot};
use super::{callback, gpus, known_calls};
use crate::app::thread_queue::THREAD_QUEUES;
use crate::app::{hip_calls, state};
use crate::backend::interface::{Backend, Call, Lifecycle};
use crate::backend::versions;
use crate::collector::inbox::Inbox;
use crate::error::{Error, ErrorKind};
use crate::system::message::guarded;
use crate::system::{fork, os, threads};
use crate::warnings;

/// How long HIP goes on timing after a pause: for records that nobody awaits, and for all.
const SHORTEST_DRAIN_NS: u64 = 40_000_000;
const LONGEST_DRAIN_NS: u64 = 5_000_000_000;
const EXIT_SYNCHRONISE_NS: u64 = 2_000_000_000;

static CONNECTION: OnceLock<Connection> = OnceLock::new();

pub struct Connection {
    hip: &'static Hip,
    slot: Slot,
    lifecycle: &'static dyn Lifecycle,
    /// The fork depth of the process in which HIP started. HIP is unusable in its children.
    started_at_depth: OnceLock<u32>,
    is_interrupted: AtomicBool,
    paused_at_ns: AtomicU64,
    /// Records that are no longer expected.
    written_off: AtomicU64,
}

pub fn get() -> Option<&'static Connection> {
    CONNECTION.get()
}

/// Why this back end cannot record in this process, if it cannot.
pub fn check() -> Result<(), String> {
    library::find().map(drop)
}

pub fn connect(lifecycle: &'static dyn Lifecycle) -> Result<&'static Connection, Error> {
    let hip = library::find().map_err(|cause| Error::new(ErrorKind::NoSdk, cause))?;
    Ok(CONNECTION.get_or_init(|| {
        _ = known_calls::AT_FIRST_CALL.set(announce_start);
        os::at_exit(finish_at_exit);
        Connection {
            hip,
            slot: Slot::claim(hip, callback::on_activity),
            lifecycle,
            started_at_depth: OnceLock::new(),
            is_interrupted: AtomicBool::new(false),
            paused_at_ns: AtomicU64::new(0),
            written_off: AtomicU64::new(0),
        }
    }))
}

fn announce_start() {
    // The connection may be a moment from complete, if HIP was in use while it was made.
    let connection = CONNECTION.wait();
    connection.started_at_depth.get_or_init(fork::depth);
    // Exit handlers run latest first, and this one needs what HIP has just set up.
    os::at_exit(finish_at_exit);
    connection.lifecycle.gpu_opened();
}

extern "C" fn finish_at_exit() {
    guarded(|| {
        let connection = get()?;
        connection.collect_last_batches();
        connection.lifecycle.exiting();
        Some(())
    });
}

impl Connection {
    fn missing_records(&self) -> u64 {
        let launched = THREAD_QUEUES.total(|counts| &counts.launched);
        launched.saturating_sub(Inbox::get().map_or(0, Inbox::arrived))
    }

    fn awaits_records(&self) -> bool {
        self.missing_records() > self.written_off.load(SeqCst)
    }

    /// HIP reports commands only once something waits for them. It waits for all at exit, but later
    /// than this. A new thread does it, as this one's thread-locals in HIP are gone.
    fn collect_last_batches(&self) {
        let is_usable = self.started_at_depth.get() == Some(&fork::depth());
        // Waiting would break a capture that another thread has in progress.
        if !is_usable || mode::get() == Mode::Off || state::has_captures(state::load()) {
            return;
        }
        let (hip, is_done) = (self.hip, Arc::new(AtomicU32::new(0)));
        let done = is_done.clone();
        let synchronise = move || {
            let mut count = 0;
            // SAFETY: these calls take no pointer but `count`, and change only this thread's state.
            hip_calls::unrecorded(|| unsafe {
                (hip.device_count)(&mut count);
                for device in 0..count {
                    (hip.set_device)(device);
                    (hip.synchronise_device)();
                }
            });
            done.store(1, SeqCst);
            os::wake_waiters(&done);
        };
        if threads::spawn(c"rooftrace-exit", synchronise).is_ok() {
            os::wait_while(&is_done, 0, EXIT_SYNCHRONISE_NS);
        }
    }

    fn switch_off(&self) {
        mode::set(Mode::Off);
        self.written_off.store(self.missing_records(), SeqCst);
    }
}

impl Backend for Connection {
    fn stuck_in(&self, _: Call, waited: Duration) -> Error {
        let cause = format!(
            "rooftrace's own thread has not run for {} s",
            waited.as_secs()
        );
        Error::with_fix(
            ErrorKind::Internal,
            cause,
            "give the process more processor time",
        )
    }

    /// PyTorch's profiler takes HIP's callback while it runs, and clears it afterwards.
    fn watch(&self) {
        if !matches!(self.slot.holder(), Holder::Us) && !self.is_interrupted.swap(true, SeqCst) {
            warnings::add(
                "another profiler, such as PyTorch's, took HIP's one callback for a while. What \
                 ran meanwhile is missing, and shows as a pause: run one profiler at a time, or \
                 use `--backend sdk`",
            );
            self.lifecycle.set_interrupted(true);
        }
        if self.is_interrupted.load(SeqCst) && self.slot.take_if_free() {
            self.is_interrupted.store(false, SeqCst);
            self.written_off.store(self.missing_records(), SeqCst);
            self.lifecycle.set_interrupted(false);
        }
    }

    fn describe(&self, process: &mut Process) {
        process.backend = "hip".into();
        let Versions { hip, hsa, .. } = versions::with_sdk(None);
        [process.hip_version, process.hsa_version] =
            [hip, hsa].map(|version| version.map_or(String::new(), |it| it.to_string()));
        process.simulated = self.hip.is_simulated;
        known_calls::warn_if_calls_are_unseen();
        // Another profiler may have cleared it since an earlier recording.
        self.slot.take_if_free();
        if !self.slot.is_watched() {
            warnings::add(format!(
                "rooftrace cannot read the callback of {}, so it would not notice another \
                 profiler taking it: do not run PyTorch's profiler meanwhile",
                self.hip.library.path().display()
            ));
        }
    }

    fn gpus(&self) -> Vec<Gpu> {
        gpus::list().unwrap_or_default().to_vec()
    }

    fn has_ids_of_calls(&self) -> bool {
        true
    }

    fn start_tracing(&self) -> Result<(), Error> {
        mode::set(Mode::On);
        Ok(())
    }

    fn stop_tracing(&self) {
        self.paused_at_ns.store(os::awake_ns(), SeqCst);
        mode::set(Mode::Draining);
    }

    /// HIP hands over each record as it has it, so only a pause is left to complete.
    fn flush(&self) {
        let paused_ns = os::awake_ns() - self.paused_at_ns.load(SeqCst);
        let drain_ns = if self.awaits_records() {
            LONGEST_DRAIN_NS
        } else {
            SHORTEST_DRAIN_NS
        };
        if mode::get() == Mode::Draining && paused_ns > drain_ns {
            self.switch_off();
        }
    }

    fn end(&self) {
        self.switch_off();
    }

    fn is_counting(&self) -> bool {
        false
    }

    fn awaited_samples(&self) -> u64 {
        0
    }

    fn why_gpus_are_hidden(&self) -> Option<String> {
        // Files that seem to be missing are no obstacle if HSA has found a GPU.
        let may_lack_gpu = gpus::list().is_none() && !self.hip.is_simulated;
        let mut obstacles = rocm::gpu_obstacles().into_iter();
        let found = obstacles.find(|each| may_lack_gpu || each.kind == rocm::ObstacleKind::Hidden);
        Some(found?.to_string())
    }
}
