//! A thread's queue to the collector. Lanes are never freed: a new thread takes a vacant one.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use crossbeam_utils::CachePadded;

use super::clock::Clock;
use super::ring::Ring;
use crate::os::{self, lock};

pub const MAX_LANES: usize = 4096;
const BLOCK_LANES: usize = 64;
pub const DEFAULT_QUEUE_KIB: usize = 2048;

type Block = [OnceLock<&'static Lane>; BLOCK_LANES];

/// In blocks, so that the table takes no room until it is used.
static LANES: [OnceLock<Box<Block>>; MAX_LANES / BLOCK_LANES] = [const { OnceLock::new() }; _];
static LANE_COUNT: AtomicUsize = AtomicUsize::new(0);
static QUEUE_KIB: AtomicUsize = AtomicUsize::new(DEFAULT_QUEUE_KIB);
/// For the threads that found no lane.
pub static LANELESS: Counts = Counts {
    launched: AtomicU64::new(0),
    lost_ops: AtomicU64::new(0),
};

#[derive(Default)]
pub struct Counts {
    pub launched: AtomicU64,
    pub lost_ops: AtomicU64,
}

/// Numbers go on from one owner to the next, whose GPU work may overlap.
#[derive(Default)]
pub struct Owned {
    pub counts: Counts,
    pub last_op: AtomicU32,
    pub next_launch: AtomicU32,
    pub has_foreign_ends: AtomicBool,
}

pub struct Lane {
    pub index: u32,
    pub clock: Clock,
    pub ring: Ring,
    /// Written by the owner alone, but for the flag.
    pub owned: CachePadded<Owned>,
    is_taken: AtomicBool,
    tid: AtomicU32,
    name: [AtomicU64; 2],
    /// Ops of this thread that another has ended.
    foreign_ends: Mutex<Vec<u32>>,
}

/// For a counter with one writer, where a locked instruction would be wasted.
#[inline(always)]
pub fn increment(counter: &AtomicU64) {
    counter.store(counter.load(Relaxed) + 1, Relaxed);
}

pub fn set_queue_kib(kib: usize) {
    QUEUE_KIB.store(kib, Relaxed);
}

pub fn queue_kib() -> usize {
    QUEUE_KIB.load(Relaxed)
}

pub fn all() -> impl Iterator<Item = &'static Lane> {
    let count = LANE_COUNT.load(Acquire).min(MAX_LANES);
    (0..count).filter_map(get)
}

pub fn get(index: usize) -> Option<&'static Lane> {
    let block = LANES.get(index / BLOCK_LANES)?.get()?;
    block[index % BLOCK_LANES].get().copied()
}

pub fn total(counter: impl Fn(&Counts) -> &AtomicU64) -> u64 {
    let counts = all().map(|lane| &lane.owned.counts).chain([&LANELESS]);
    counts.map(|counts| counter(counts).load(Relaxed)).sum()
}

impl Lane {
    /// A vacant lane is taken only once it is drained, so all its entries have one owner.
    pub fn claim() -> Option<&'static Self> {
        let vacant = all().find(|lane| {
            !lane.is_taken.load(Acquire)
                && lane.ring.is_empty()
                && !lane.is_taken.swap(true, AcqRel)
        });
        let lane = vacant.or_else(Self::create)?;
        lane.name_owner();
        Some(lane)
    }

    fn create() -> Option<&'static Self> {
        if LANE_COUNT.load(Acquire) >= MAX_LANES {
            return None;
        }
        let ring = Ring::new(queue_kib() * 1024 / size_of::<u64>())?;
        let index = LANE_COUNT.fetch_add(1, AcqRel);
        let block = LANES.get(index / BLOCK_LANES)?;
        let block = block.get_or_init(|| Box::new([const { OnceLock::new() }; _]));
        Some(*block[index % BLOCK_LANES].get_or_init(|| {
            Box::leak(Box::new(Self {
                index: index as u32,
                clock: Clock::get(),
                ring,
                owned: CachePadded::default(),
                is_taken: AtomicBool::new(true),
                tid: AtomicU32::new(0),
                name: Default::default(),
                foreign_ends: Mutex::default(),
            }))
        }))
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

    /// The owner ends the op before it next begins one or launches.
    pub fn end_from_afar(&self, number: u32) {
        let mut ends = lock(&self.foreign_ends);
        if ends.len() < 4 * super::thread::MAX_DEPTH {
            ends.push(number);
        }
        self.owned.has_foreign_ends.store(true, Release);
    }

    pub fn take_foreign_ends(&self) -> Vec<u32> {
        let mut ends = lock(&self.foreign_ends);
        self.owned.has_foreign_ends.store(false, Release);
        std::mem::take(&mut ends)
    }
}
