//! What is known of the calling thread.
//!
//! It has no destructor, so it stays usable while the thread or the process ends, and its first
//! use never waits for the dynamic linker's lock. A pthread key gives the queue back.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use super::entry::{Header, Kind};
use super::thread_queue::{MAX_DEPTH, THREAD_QUEUES, ThreadQueue};
use crate::system::fork::ChildHandler;
use crate::system::message::guarded;
use crate::system::threads::ExitHandler;

#[derive(Clone, Copy)]
pub struct OpenOp {
    pub number: u32,
    /// Of its label, if counters are on.
    pub fingerprint: u32,
    /// The collector knows of it.
    pub is_queued: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Replay {
    None,
    Queued,
    Dropped,
}

/// The outermost HIP call that a thread is in.
#[derive(Clone, Copy)]
pub struct OpenHipCall {
    pub start_ticks: u64,
    pub has_launched: bool,
}

pub struct Thread {
    pub queue: Cell<Option<&'static ThreadQueue>>,
    pub depth: Cell<usize>,
    /// Open ops past the greatest depth.
    pub excess_depth: Cell<usize>,
    /// An inferred call is open, so those within it are ignored.
    pub is_in_call: Cell<bool>,
    /// The number of the stream that the current HIP call names, plus one.
    pub stream: Cell<u32>,
    pub hip_call_depth: Cell<u32>,
    /// `None` too within a call that is not timed.
    pub hip_call: Cell<Option<OpenHipCall>>,
    pub replay: Cell<Replay>,
    pub replay_depth: Cell<u32>,
    /// The replays that this thread has begun.
    pub replay_count: Cell<u32>,
    /// While counting: the launches of the current replay so far.
    pub replayed_launches: Cell<u32>,
    pub open: [Cell<OpenOp>; MAX_DEPTH],
}

thread_local! {
    static THREAD: Thread = const { Thread::new() };
}

/// The address is fetched apart from `action`, which then inlines whatever its size.
#[inline(always)]
pub fn with<T>(action: impl FnOnce(&Thread) -> T) -> T {
    let thread = THREAD.with(std::ptr::from_ref);
    // SAFETY: a thread-local without a destructor lives as long as its thread.
    action(unsafe { &*thread })
}

const _: () = assert!(!std::mem::needs_drop::<Thread>());

impl OpenOp {
    #[inline(always)]
    pub fn queue_end(self, queue: &ThreadQueue) {
        if self.is_queued {
            let ticks = queue.ticks();
            queue.ring.push(2, |cursor| {
                cursor.put(Header::new(Kind::End, 0, 0, self.number).0);
                cursor.put(ticks);
            });
        }
    }
}

impl Thread {
    pub const fn new() -> Self {
        const NO_OP: OpenOp = OpenOp {
            number: 0,
            fingerprint: 0,
            is_queued: false,
        };
        Self {
            queue: Cell::new(None),
            depth: Cell::new(0),
            excess_depth: Cell::new(0),
            is_in_call: Cell::new(false),
            stream: Cell::new(0),
            hip_call_depth: Cell::new(0),
            hip_call: Cell::new(None),
            replay: Cell::new(Replay::None),
            replay_depth: Cell::new(0),
            replay_count: Cell::new(0),
            replayed_launches: Cell::new(0),
            open: [const { Cell::new(NO_OP) }; MAX_DEPTH],
        }
    }

    #[inline(always)]
    pub fn queue(&self) -> Option<&'static ThreadQueue> {
        self.queue.get().or_else(|| self.claim_queue())
    }

    #[cold]
    fn claim_queue(&self) -> Option<&'static ThreadQueue> {
        static AFTER_FORK: ChildHandler = ChildHandler::new(reset_after_fork);
        static AT_EXIT: ExitHandler = ExitHandler::new(give_queue_back);
        AFTER_FORK.install();
        self.queue.set(THREAD_QUEUES.claim());
        AT_EXIT.install_on_this_thread();
        self.queue.get()
    }
}

extern "C" fn give_queue_back(_: *mut c_void) {
    guarded(|| {
        with(|thread| {
            if let Some(queue) = thread.queue.take() {
                let open = &thread.open[..thread.depth.replace(0)];
                open.iter().rev().for_each(|op| op.get().queue_end(queue));
                queue.vacate();
            }
        });
    });
}

/// In a forked child, what is queued is the parent's, and only this thread is left.
extern "C" fn reset_after_fork() {
    let own = with(|thread| thread.queue.get());
    for queue in THREAD_QUEUES.all() {
        queue.ring.discard();
        queue.owned.dropped_ranges.store(0, Relaxed);
        match own {
            Some(own) if own.index == queue.index => queue.name_owner(),
            _ => queue.vacate(),
        }
    }
}
