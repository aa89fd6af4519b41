//! A thread's queue to the collector. Queues are never freed: a new thread takes a vacant one.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use crossbeam_utils::CachePadded;

use super::clock::{ANCHOR_INTERVAL_TICKS, Clock};
use super::entry::{Header, Kind};
use super::ring::{Cursor, Ring};
use super::state;
use crate::options::DEFAULT_QUEUE_KIB;
use crate::system::fork::PerProcess;
use crate::system::lock::{Guard, Lock};
use crate::system::os;

pub const MAX_QUEUES: usize = 4096;
/// The deepest nesting of ops.
pub const MAX_DEPTH: usize = 64;
/// Kept free, so that whatever has begun can end: ops, a replay, and a HIP call that has launched.
pub const SPARE_WORDS: usize = 2 * MAX_DEPTH + 1 + 3;
const BLOCK_QUEUES: usize = 64;

type Block = [OnceLock<&'static ThreadQueue>; BLOCK_QUEUES];

/// The queues of all threads.
pub struct ThreadQueues {
    /// In blocks, so that the table takes no room until it is used.
    blocks: [OnceLock<Box<Block>>; MAX_QUEUES / BLOCK_QUEUES],
    count: AtomicUsize,
    /// The size of queues that are made from now on.
    queue_kib: AtomicUsize,
    /// For the threads that got no queue.
    pub without_queue: Counts,
}

pub static THREAD_QUEUES: ThreadQueues = ThreadQueues::new();

#[derive(Default)]
pub struct Counts {
    pub launched: AtomicU64,
    pub lost_ops: AtomicU64,
    /// Those of `lost_ops` that were nested too deeply.
    pub too_deep_ops: AtomicU64,
    pub lost_hip_calls: AtomicU64,
}

/// Numbers go on from one owner to the next, whose GPU work may overlap.
#[derive(Default)]
pub struct Owned {
    pub counts: Counts,
    pub last_op: AtomicU32,
    pub next_launch: AtomicU32,
    /// When the two clocks were last paired.
    anchor_ticks: AtomicU64,
    /// Started ranges that the collector never heard of, and the number of the latest.
    pub dropped_ranges: AtomicU32,
    pub latest_dropped_range: AtomicU32,
    pub has_pending_ends: AtomicBool,
}

/// Ends that have not been queued: another thread made them, or the queue was full.
#[derive(Default)]
pub struct PendingEnds {
    /// By number.
    pub ops: Vec<u32>,
    pub ranges: Vec<RangeStop>,
}

#[derive(Clone, Copy)]
pub struct RangeStop {
    pub number: u32,
    pub time_ns: u64,
    /// The collector knows of the range.
    pub is_queued: bool,
}

pub struct ThreadQueue {
    pub index: u32,
    clock: Clock,
    pub ring: Ring,
    /// Written by the owner alone, but for the flag.
    pub owned: CachePadded<Owned>,
    is_taken: AtomicBool,
    tid: AtomicU32,
    name: [AtomicU64; 2],
    pending_ends: PerProcess<Lock<PendingEnds>>,
}

/// For a counter with one writer, where a locked instruction would be wasted.
#[inline(always)]
pub fn increment(counter: &AtomicU64) {
    counter.store(counter.load(Relaxed) + 1, Relaxed);
}

impl ThreadQueues {
    pub const fn new() -> Self {
        Self {
            blocks: [const { OnceLock::new() }; _],
            count: AtomicUsize::new(0),
            queue_kib: AtomicUsize::new(DEFAULT_QUEUE_KIB),
            without_queue: Counts {
                launched: AtomicU64::new(0),
                lost_ops: AtomicU64::new(0),
                too_deep_ops: AtomicU64::new(0),
                lost_hip_calls: AtomicU64::new(0),
            },
        }
    }

    pub fn set_queue_kib(&self, kib: usize) {
        self.queue_kib.store(kib, Relaxed);
    }

    pub fn queue_kib(&self) -> usize {
        self.queue_kib.load(Relaxed)
    }

    pub fn all(&self) -> impl Iterator<Item = &'static ThreadQueue> {
        let count = self.count.load(Acquire).min(MAX_QUEUES);
        (0..count).filter_map(|index| self.get(index))
    }

    pub fn get(&self, index: usize) -> Option<&'static ThreadQueue> {
        let block = self.blocks.get(index / BLOCK_QUEUES)?.get()?;
        block[index % BLOCK_QUEUES].get().copied()
    }

    pub fn total(&self, counter: impl Fn(&Counts) -> &AtomicU64) -> u64 {
        let counts = self.all().map(|queue| &queue.owned.counts);
        let counts = counts.chain([&self.without_queue]);
        counts.map(|counts| counter(counts).load(Relaxed)).sum()
    }

    /// A vacant queue is taken only once it is drained, so all its entries have one owner.
    pub fn claim(&self) -> Option<&'static ThreadQueue> {
        let vacant = self.all().find(|queue| {
            !queue.is_taken.load(Acquire)
                && queue.ring.is_empty()
                && !queue.is_taken.swap(true, AcqRel)
        });
        let queue = vacant.or_else(|| self.create())?;
        queue.name_owner();
        Some(queue)
    }

    fn create(&self) -> Option<&'static ThreadQueue> {
        if self.count.load(Acquire) >= MAX_QUEUES {
            return None;
        }
        let ring = Ring::new(self.queue_kib() * 1024 / size_of::<u64>())?;
        let index = self.count.fetch_add(1, AcqRel);
        let block = self.blocks.get(index / BLOCK_QUEUES)?;
        let block = block.get_or_init(|| Box::new([const { OnceLock::new() }; _]));
        Some(*block[index % BLOCK_QUEUES].get_or_init(|| {
            Box::leak(Box::new(ThreadQueue {
                index: index as u32,
                clock: Clock::get(),
                ring,
                owned: CachePadded::default(),
                is_taken: AtomicBool::new(true),
                tid: AtomicU32::new(0),
                name: Default::default(),
                pending_ends: PerProcess::new(),
            }))
        }))
    }
}

impl ThreadQueue {
    /// Queues an entry of `words` after its header, unless that would use the spare room.
    #[inline(always)]
    pub fn push(&self, header: Header, words: usize, fill: impl FnOnce(&mut Cursor<'_>)) -> bool {
        self.ring.push(1 + words + SPARE_WORDS, |cursor| {
            cursor.put(header.0);
            fill(cursor);
        })
    }

    /// The time for an entry that is about to be pushed.
    #[inline(always)]
    pub fn ticks(&self) -> u64 {
        let ticks = self.clock.ticks();
        if ticks.wrapping_sub(self.owned.anchor_ticks.load(Relaxed)) > ANCHOR_INTERVAL_TICKS {
            return self.push_anchor();
        }
        ticks
    }

    #[cold]
    fn push_anchor(&self) -> u64 {
        let anchor = self.clock.anchor();
        let is_queued = self.push(Header::new(Kind::ClockAnchor, 0, 0, 0), 2, |cursor| {
            cursor.put(anchor.ticks);
            cursor.put(anchor.ns);
        });
        if is_queued {
            self.owned.anchor_ticks.store(anchor.ticks, Relaxed);
        }
        anchor.ticks
    }

    /// Returns the number for a new op, which is never 0.
    #[inline(always)]
    pub fn next_op_number(&self) -> u32 {
        let number = self.owned.last_op.load(Relaxed).wrapping_add(1).max(1);
        self.owned.last_op.store(number, Relaxed);
        number
    }

    pub fn name_owner(&self) {
        let name = os::thread_name();
        for (word, bytes) in self.name.iter().zip(name.as_chunks().0) {
            word.store(u64::from_le_bytes(*bytes), Relaxed);
        }
        self.tid.store(os::tid(), Release);
    }

    pub fn vacate(&self) {
        self.is_taken.store(false, Release);
    }

    pub fn tid(&self) -> u32 {
        self.tid.load(Acquire)
    }

    pub fn owner_name(&self) -> Vec<u8> {
        let words = self.name.iter().map(|word| word.load(Relaxed));
        let bytes = words.flat_map(u64::to_le_bytes);
        bytes.take_while(|&byte| byte != 0).collect()
    }

    /// The owner applies the end before it next begins an op or launches.
    pub fn add_pending_end(&self, add: impl FnOnce(&mut PendingEnds)) {
        let mut ends = self.pending_ends();
        add(&mut ends);
        self.owned.has_pending_ends.store(true, Release);
    }

    /// Whoever empties them clears `has_pending_ends` before letting go.
    pub fn pending_ends(&self) -> Guard<'static, PendingEnds> {
        self.pending_ends.get().lock()
    }

    /// For the collector, since the owner may be idle for long. The stops must follow all that the
    /// owner has queued, so they are given only while the queue is empty.
    pub fn take_range_stops(&self) -> Vec<RangeStop> {
        let mut ends = self.pending_ends();
        // A capture hears of a stop only from the owner.
        if !self.ring.is_empty() || state::has_captures(state::load()) {
            return Vec::new();
        }
        let stops = ends.ranges.extract_if(.., |stop| stop.is_queued).collect();
        let are_any_left = !ends.ops.is_empty() || !ends.ranges.is_empty();
        self.owned.has_pending_ends.store(are_any_left, Release);
        stops
    }
}
