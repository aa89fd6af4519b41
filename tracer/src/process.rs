//! The one recorder of a process, from its start to the process's exit or fork.

pub mod control;
pub mod hosted;
pub mod linked;
pub mod session;
pub mod status;
pub mod survey;

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use self::session::Session;
use self::status::Status;
use crate::app::{state, thread};
use crate::collector::inbox::Note;
use crate::graphs::capture::Watched;
use crate::graphs::registry::Registry;
use crate::options::Settings;
use crate::os::{self, lock, try_lock};
use crate::sdk::symbols::Symbols;
use crate::{Error, ErrorKind, guarded, say};

/// A stalled disk must not let notes pile up.
const MAX_NOTES: usize = 16_384;

/// Everything behind a lock. A forked child gets a new one, as another thread may hold any.
#[derive(Default)]
pub struct Shared {
    pub phase_names: Mutex<Vec<String>>,
    /// Tokens, by the ids of ROCTx.
    pub started_ranges: Mutex<HashMap<u64, u64>>,
    pub capturing_streams: Mutex<Vec<Watched>>,
    pub plans: Mutex<Registry>,
    pub symbols: Mutex<Symbols>,
    pub notes: Mutex<Vec<Note>>,
    /// Held while a recording starts.
    starting: Mutex<()>,
    session: Mutex<Option<Arc<Session>>>,
    /// What to record with when this process, or a forked child, opens a GPU.
    standing_order: Mutex<Option<Settings>>,
    is_collecting: AtomicBool,
}

static SHARED: AtomicPtr<Shared> = AtomicPtr::new(null_mut());
static IS_GPU_OPEN: AtomicBool = AtomicBool::new(false);

pub fn shared() -> &'static Shared {
    if SHARED.load(Acquire).is_null() {
        let new = Box::into_raw(Box::default());
        if SHARED
            .compare_exchange(null_mut(), new, AcqRel, Acquire)
            .is_ok()
        {
            os::in_forked_child(after_fork);
        }
    }
    // SAFETY: it only ever points to a box that is never freed.
    unsafe { &*SHARED.load(Acquire) }
}

pub fn watch_forks() {
    shared();
}

/// The parent's trace is never touched. HIP is unusable in the child if the parent had opened a
/// GPU; otherwise the child starts its own trace when it opens one.
extern "C" fn after_fork() {
    guarded(|| {
        let (parents, own) = (shared(), Shared::default());
        if let Some(names) = try_lock(&parents.phase_names) {
            lock(&own.phase_names).clone_from(&names);
        }
        if IS_GPU_OPEN.load(Relaxed) {
            state::clear(state::TRACKING);
        } else if let Some(order) = try_lock(&parents.standing_order) {
            lock(&own.standing_order).clone_from(&order);
        }
        SHARED.store(Box::into_raw(Box::new(own)), Release);
        thread::reset_after_fork();
        control::close_after_fork();
    });
}

pub fn session() -> Option<Arc<Session>> {
    lock(&shared().session).clone()
}

pub fn is_collecting() -> bool {
    shared().is_collecting.load(Relaxed)
}

fn begin_session(settings: &Settings) -> Result<(), Error> {
    let session = Session::start(settings)?;
    *lock(&shared().session) = Some(session);
    Ok(())
}

/// The HSA runtime has handed over its table.
pub fn gpu_opened() {
    IS_GPU_OPEN.store(true, Relaxed);
    // A linked start holds the lock if the SDK replays the table within it.
    let Some(_starting) = try_lock(&shared().starting) else {
        return;
    };
    let order = lock(&shared().standing_order).clone();
    if let Some(mut settings) = order.filter(|_| session().is_none()) {
        // The program may have paused or resumed since.
        let is_paused = state::load() & state::PAUSED != 0;
        if is_paused != settings.starts_paused() {
            (settings.paused, settings.delay) = (is_paused, None);
        }
        if let Err(error) = begin_session(&settings) {
            fail(&error);
        }
    }
}

/// The SDK is about to end.
pub fn exiting() {
    *lock(&shared().standing_order) = None;
    let Some(session) = lock(&shared().session).take() else {
        return;
    };
    match session.finish() {
        // The launcher judges the run as a whole, in which some processes may only look at a GPU.
        Err(error) if error.kind() == ErrorKind::NothingRecorded && status::has_launcher() => {}
        Err(error) => report_failure(&error.to_string()),
        Ok(_) if status::has_launcher() => {}
        Ok(summary) => {
            let path = summary.trace().unwrap_or("".as_ref()).display();
            let (dispatches, lost) = (summary.dispatches, summary.lost);
            say(&format!(
                "{dispatches} dispatches recorded and {lost} events lost: {path}"
            ));
        }
    }
}

pub fn note(note: Note) {
    let mut notes = lock(&shared().notes);
    if notes.len() < MAX_NOTES {
        notes.push(note);
    }
}

/// Puts a warning into the trace.
pub fn warn(text: String) {
    note(Note::Warning(text));
}

/// Under the launcher, its report shows the trace's warnings.
pub fn report_warning(text: &str) {
    if !status::has_launcher() {
        say(&format!("warning: {text}"));
    }
}

pub fn report_failure(text: &str) {
    say(&format!("error: {text}"));
    status::send(&Status::Failed(text.into()));
}

/// Recording cannot start. Only the preload library may end the process for that.
pub fn fail(error: &Error) {
    report_failure(&error.to_string());
    if hosted::stops_on_error() {
        say("the program is stopped; ROOFTRACE_ON_ERROR=continue lets it run on unprofiled");
        os::exit_at_once(hosted::EXIT_STATUS.into());
    }
}
