//! What reaches the collector from the SDK's threads.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use crossbeam_queue::ArrayQueue;
use rooftrace_format::{CopyDirection, Interval, LaunchShape, Marker};

use crate::app::lane;
use crate::app::launch::LaunchId;

/// The default queue size then holds 49,152 records.
const RECORDS_PER_QUEUE_KIB: usize = 24;

static INBOX: OnceLock<Inbox> = OnceLock::new();

#[derive(Clone, Copy)]
pub struct GpuRecord {
    pub id: LaunchId,
    pub interval: Interval,
    pub tid: u32,
    pub gpu: u32,
    pub work: GpuWork,
}

#[derive(Clone, Copy)]
pub enum GpuWork {
    Dispatch {
        kernel_id: u64,
        queue: u32,
        shape: LaunchShape,
    },
    Copy {
        direction: CopyDirection,
        bytes: u64,
    },
}

/// Something rare, which may wait behind a lock.
pub enum Note {
    Marker(Marker),
    Warning(String),
    Counters(Counted),
}

pub struct Counted {
    pub launch: LaunchId,
    pub gpu: u32,
    pub kernel_id: u64,
    pub shape: LaunchShape,
    pub values: Vec<(String, f64)>,
}

pub struct Inbox {
    records: ArrayQueue<GpuRecord>,
    /// Records of launches that were given an id, dropped ones included.
    arrived: AtomicU64,
    dropped: AtomicU64,
}

impl Inbox {
    pub fn get() -> Option<&'static Self> {
        INBOX.get()
    }

    /// Empties it of what an earlier recording left.
    pub fn open() -> &'static Self {
        let inbox = INBOX.get_or_init(|| Self {
            records: ArrayQueue::new(lane::queue_kib() * RECORDS_PER_QUEUE_KIB),
            arrived: AtomicU64::new(0),
            dropped: AtomicU64::new(0),
        });
        while inbox.records.pop().is_some() {}
        inbox
    }

    pub fn deliver(&self, records: impl Iterator<Item = GpuRecord>) {
        let (mut arrived, mut dropped) = (0, 0);
        for record in records {
            arrived += u64::from(record.id.0 != 0);
            dropped += u64::from(self.records.push(record).is_err());
        }
        self.dropped.fetch_add(dropped, Release);
        self.arrived.fetch_add(arrived, Release);
    }

    pub(super) fn take(&self, at_most: usize, into: &mut Vec<GpuRecord>) {
        into.extend(std::iter::from_fn(|| self.records.pop()).take(at_most));
    }

    pub(super) fn len(&self) -> usize {
        self.records.len()
    }

    pub(super) fn arrived(&self) -> u64 {
        self.arrived.load(Acquire)
    }

    pub(super) fn dropped(&self) -> u64 {
        self.dropped.load(Acquire)
    }
}
