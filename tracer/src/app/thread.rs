//! What is known of the calling thread.
//!
//! It has no destructor, so it stays usable while the thread or the process ends, and its first
//! use never waits for the dynamic linker's lock. A pthread key gives the lane back.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;

use super::entry::Header;
use super::lane::{self, Lane};
use super::launch::{Caller, LaunchId};
use super::ranges::Ranges;
use super::ring::Cursor;
use crate::graphs::capture::Capture;
use crate::graphs::registry::PlanCache;
use crate::sdk::queues::Reservation;
use crate::{os, process};

pub const MAX_DEPTH: usize = 64;

/// Kept free, so that whatever has begun can end.
const SPARE_WORDS: usize = 2 * MAX_DEPTH + 1;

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

pub struct Thread {
    pub lane: Cell<Option<&'static Lane>>,
    pub depth: Cell<usize>,
    /// Open ops past the greatest depth.
    pub excess_depth: Cell<usize>,
    /// The number of the stream that the current HIP call names, plus one.
    pub stream: Cell<u32>,
    pub replay: Cell<Replay>,
    pub replay_depth: Cell<u32>,
    /// While counting: the launches of the current replay so far, and the latest launch.
    pub replayed_launches: Cell<u32>,
    pub latest_launch: Cell<(LaunchId, Caller)>,
    pub reservation: Reservation,
    pub capture: Cell<Option<Box<Capture>>>,
    pub is_reading_capture: Cell<bool>,
    pub plans: Cell<Option<Box<PlanCache>>>,
    pub open: [Cell<OpenOp>; MAX_DEPTH],
    pub ranges: Ranges,
}

thread_local! {
    static THREAD: ManuallyDrop<Thread> = const {
        ManuallyDrop::new(Thread {
            lane: Cell::new(None),
            depth: Cell::new(0),
            excess_depth: Cell::new(0),
            stream: Cell::new(0),
            replay: Cell::new(Replay::None),
            replay_depth: Cell::new(0),
            replayed_launches: Cell::new(0),
            latest_launch: Cell::new((LaunchId(0), Caller::Any)),
            reservation: Reservation::new(),
            capture: Cell::new(None),
            is_reading_capture: Cell::new(false),
            plans: Cell::new(None),
            open: [const { Cell::new(OpenOp { number: 0, fingerprint: 0, is_queued: false }) }; MAX_DEPTH],
            ranges: Ranges::new(),
        })
    };
}

/// The address is fetched apart from `action`, which then inlines whatever its size.
#[inline(always)]
pub fn with<T>(action: impl FnOnce(&Thread) -> T) -> T {
    let thread = THREAD.with(|thread| std::ptr::from_ref::<Thread>(thread));
    // SAFETY: a thread-local without a destructor lives as long as its thread.
    action(unsafe { &*thread })
}

impl Thread {
    #[inline(always)]
    pub fn lane(&self) -> Option<&'static Lane> {
        self.lane.get().or_else(|| self.claim_lane())
    }

    #[cold]
    fn claim_lane(&self) -> Option<&'static Lane> {
        process::watch_forks();
        self.lane.set(Lane::claim());
        os::at_thread_exit(leave);
        self.lane.get()
    }
}

/// Queues an entry of `words` after its header, unless that would use the spare room.
#[inline(always)]
pub fn push(lane: &Lane, header: Header, words: usize, fill: impl FnOnce(&mut Cursor<'_>)) -> bool {
    lane.ring.push(1 + words + SPARE_WORDS, |cursor| {
        cursor.put(header.0);
        fill(cursor);
    })
}

extern "C" fn leave(_: *mut c_void) {
    crate::guarded(|| {
        with(|thread| {
            drop((thread.capture.take(), thread.plans.take()));
            thread.end_all();
            if let Some(lane) = thread.lane.take() {
                lane.vacate();
            }
        });
    });
}

/// In a forked child, what is queued is the parent's, and only this thread is left.
pub fn reset_after_fork() {
    let own = with(|thread| thread.lane.get());
    for lane in lane::all() {
        lane.ring.discard();
        match own {
            Some(own) if own.index == lane.index => lane.name_owner(),
            _ => lane.vacate(),
        }
    }
}
