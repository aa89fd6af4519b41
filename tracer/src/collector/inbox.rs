//! What reaches the collector from a back end.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_queue::ArrayQueue;
use rooftrace_format::{CopyDirection, Gpu, Interval, LaunchShape, Marker, Sensors};

use crate::app::launch_id::LaunchId;
use crate::system::fork::PerProcess;
use crate::system::lock::Lock;

/// The default queue size then holds 49,152 records.
const RECORDS_PER_QUEUE_KIB: usize = 24;

/// A stalled disk must not let notes pile up.
const MAX_NOTES: usize = 16_384;

static INBOX: PerProcess<OnceLock<Inbox>> = PerProcess::new();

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
    Counters(Counted),
    Sensors(Sensors),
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
    /// Records that were awaited, dropped ones included.
    arrived: AtomicU64,
    dropped: AtomicU64,
    notes: Lock<Vec<Note>>,
    /// A bit for each of the first 64 GPUs, set when the collector takes a record of its work.
    active_gpus: AtomicU64,
    /// From a back end that may learn of them only after the recording has started.
    pub late_gpus: OnceLock<Vec<Gpu>>,
}

impl Inbox {
    pub fn new(queue_kib: usize) -> Self {
        Self {
            records: ArrayQueue::new(queue_kib * RECORDS_PER_QUEUE_KIB),
            arrived: AtomicU64::new(0),
            dropped: AtomicU64::new(0),
            notes: Lock::default(),
            active_gpus: AtomicU64::new(0),
            late_gpus: OnceLock::new(),
        }
    }

    /// This process's, once a recording has opened it.
    pub fn get() -> Option<&'static Self> {
        INBOX.get().get()
    }

    /// This process's, emptied of what an earlier recording left.
    pub fn open(queue_kib: usize) -> &'static Self {
        let inbox = INBOX.get().get_or_init(|| Self::new(queue_kib));
        while inbox.records.pop().is_some() {}
        inbox
    }

    pub fn note(&self, note: Note) {
        let mut notes = self.notes.lock();
        if notes.len() < MAX_NOTES {
            notes.push(note);
        }
    }

    /// Readings leave room for the other notes, which matter more.
    pub fn note_sensors(&self, sensors: Sensors) {
        let mut notes = self.notes.lock();
        if notes.len() < MAX_NOTES / 2 {
            notes.push(Note::Sensors(sensors));
        }
    }

    /// The GPUs that have finished work since the last call.
    pub fn take_active_gpus(&self) -> impl Iterator<Item = u32> {
        let bits = self.active_gpus.swap(0, Relaxed);
        (0..u64::BITS).filter(move |gpu| bits >> gpu & 1 == 1)
    }

    pub(super) fn take_notes(&self) -> Vec<Note> {
        std::mem::take(&mut self.notes.lock())
    }

    pub fn deliver(&self, records: impl Iterator<Item = GpuRecord>) {
        let (mut arrived, mut dropped) = (0, 0);
        for record in records {
            arrived += u64::from(record.id.is_awaited());
            dropped += u64::from(self.records.push(record).is_err());
        }
        if dropped > 0 {
            self.dropped.fetch_add(dropped, Release);
        }
        self.arrived.fetch_add(arrived, Release);
    }

    pub(super) fn take(&self, at_most: usize, into: &mut Vec<GpuRecord>) {
        let mut gpus = 0;
        let records = std::iter::from_fn(|| self.records.pop()).take(at_most);
        into.extend(records.inspect(|record| gpus |= 1u64.unbounded_shl(record.gpu)));
        self.active_gpus.fetch_or(gpus, Relaxed);
    }

    pub(super) fn len(&self) -> usize {
        self.records.len()
    }

    pub fn arrived(&self) -> u64 {
        self.arrived.load(Acquire)
    }

    pub(super) fn dropped(&self) -> u64 {
        self.dropped.load(Acquire)
    }
}
