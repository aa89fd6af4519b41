//! Drains the queues, gives each dispatch its op, and appends to the trace.

mod call_records;
mod call_times;
mod calls;
mod calls_delta;
mod classes;
mod earlier;
mod file;
mod files;
mod in_flight;
pub mod inbox;
mod inferred;
mod inputs;
mod keep;
mod kernels;
mod launch_calls;
mod launches;
mod open_op;
mod output;
mod parents;
mod plans;
mod replays;
mod samples;
mod started;
pub mod symbols;
mod tables;
#[cfg(test)]
mod tests;
mod thread_clock;
mod tickets;
mod timeline;

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use rooftrace_format::{Event, Gpu, Loss, Marker, MarkerKind, Process, Unattributed};

use self::call_records::Hurry;
use self::call_times::CallTimes;
use self::calls::NO_GRAPH_RECORDS;
use self::earlier::EarlierLaunches;
pub use self::file::{Sink, TraceFile};
use self::in_flight::InFlightWriter;
use self::inbox::{GpuRecord, GpuWork, Note};
pub use self::inputs::Inputs;
use self::launches::Lookup;
use self::output::Output;
use self::samples::Samples;
use self::tables::Tables;
use self::timeline::Timeline;
use crate::app::thread_queue::ThreadQueue;
use crate::error::Error;
use crate::summary::Summary;
use crate::system::os;

const CHUNK_INTERVAL_NS: u64 = 100_000_000;
const BATCH_RECORDS: usize = 4096;
/// Records whose replay or HIP call has not ended, or whose inferred call has no name yet. Past this
/// many, all three are taken as they stand.
const MAX_HELD_RECORDS: usize = 16_384;

/// Counts that run for the life of the process.
#[derive(Clone, Copy)]
struct Progress {
    launched: u64,
    arrived: u64,
    dropped: u64,
    lost_ops: u64,
    too_deep_ops: u64,
    ops_without_queue: u64,
    lost_hip_calls: u64,
}

impl Progress {
    fn now(Inputs { inbox, threads, .. }: Inputs) -> Self {
        Self {
            arrived: inbox.arrived(),
            dropped: inbox.dropped(),
            launched: threads.total(|counts| &counts.launched),
            lost_ops: threads.total(|counts| &counts.lost_ops),
            too_deep_ops: threads.total(|counts| &counts.too_deep_ops),
            ops_without_queue: threads.without_queue.lost_ops.load(Relaxed),
            lost_hip_calls: threads.total(|counts| &counts.lost_hip_calls),
        }
    }
}

/// What is being recorded.
#[derive(Default)]
pub struct Subject {
    pub process: Process,
    pub gpus: Vec<Gpu>,
    pub is_counting: bool,
    pub starts_paused: bool,
    /// A record's id names the HIP call that made it, and not one launch.
    pub has_ids_of_calls: bool,
    /// The number of resets before this recording, modulo 256.
    pub generation: u8,
}

pub struct Collector {
    inputs: Inputs,
    tables: Tables,
    /// By the index of the thread's queue.
    timelines: Vec<Timeline>,
    batch: Vec<GpuRecord>,
    held: Vec<GpuRecord>,
    earlier: EarlierLaunches,
    at_start: Progress,
    at_last_chunk: Progress,
    last_chunk_ns: u64,
    loss: Loss,
    has_gpus: bool,
    in_flight: InFlightWriter,
    samples: Samples,
    is_counting: bool,
}

impl Collector {
    pub fn new(inputs: Inputs, sink: Box<dyn Sink>, subject: &Subject) -> Self {
        let &Subject {
            ref process,
            ref gpus,
            is_counting,
            starts_paused,
            has_ids_of_calls,
            generation,
        } = subject;
        let mut out = Output::new(sink, process, is_counting);
        if starts_paused {
            out.start_paused();
        }
        out.write(Event::Process(process));
        gpus.iter().for_each(|gpu| out.write(Event::Gpu(gpu)));
        out.flush();
        // Records that came between two recordings are still queued, and `pass_over` would count them again.
        let mut unclaimed = Vec::new();
        inputs.inbox.take(inputs.inbox.len(), &mut unclaimed);
        let at_start = Progress::now(inputs);
        Self {
            inputs,
            tables: Tables::new(inputs, out, process.start_ns, generation, has_ids_of_calls),
            timelines: Vec::new(),
            batch: Vec::new(),
            held: Vec::new(),
            earlier: EarlierLaunches::before(process.start_ns, inputs),
            at_start,
            at_last_chunk: Progress::now(inputs),
            last_chunk_ns: process.start_ns,
            loss: Loss::default(),
            has_gpus: !gpus.is_empty(),
            in_flight: InFlightWriter::default(),
            samples: Samples::default(),
            is_counting,
        }
    }

    /// Takes what is queued. Returns how much that was, in words.
    pub fn poll(&mut self) -> u64 {
        let now_ns = self.tables.clock.update();
        let retired = self.inputs.plans.take_retired();
        let early_amendments = self.tables.tickets.take_early();
        let mut words = 0;
        // Records are taken before the threads' queues are read, so each one's launch is known by then.
        for _ in 0..self.inputs.inbox.len().div_ceil(BATCH_RECORDS).max(1) {
            let mut batch = std::mem::take(&mut self.batch);
            batch.append(&mut self.held);
            let held = batch.len();
            self.inputs.inbox.take(BATCH_RECORDS, &mut batch);
            words += 8 * (batch.len() - held) as u64 + self.drain_threads();
            if held > MAX_HELD_RECORDS {
                self.release_held_records();
            }
            self.write_late_gpus();
            for record in batch.drain(..) {
                match self.tables.has_ids_of_calls {
                    _ if self.earlier.made(&record) => self.pass_over(&record),
                    true => self.take_call_record(record, now_ns),
                    false => self.take_launch_record(record, now_ns),
                }
            }
            self.batch = batch;
        }
        self.tables.write_held_replays(now_ns, Hurry::None);
        for (ticket, cost) in early_amendments {
            self.tables.amend(ticket, cost);
        }
        retired
            .into_iter()
            .for_each(|id| self.tables.plans.remove(id));
        self.write_notes();
        if now_ns - self.last_chunk_ns >= CHUNK_INTERVAL_NS {
            self.close_chunk();
        }
        words
    }

    /// The record is not this recording's, so it must not stand in for one that is awaited.
    #[cold]
    fn pass_over(&mut self, record: &GpuRecord) {
        self.at_start.arrived += u64::from(record.id.is_awaited());
    }

    fn drain_threads(&mut self) -> u64 {
        let mut words = 0;
        let has_news = |queue: &&ThreadQueue| {
            !queue.ring.is_empty() || queue.owned.has_pending_ends.load(Relaxed)
        };
        for queue in self.inputs.threads.all().filter(has_news) {
            let index = queue.index as usize;
            if self.timelines.len() <= index {
                self.timelines.resize_with(index + 1, Timeline::default);
            }
            words += self.timelines[index].drain(queue, &mut self.tables);
        }
        words
    }

    fn write_late_gpus(&mut self) {
        if let Some(gpus) = self.inputs.inbox.late_gpus.get().filter(|_| !self.has_gpus) {
            gpus.iter()
                .for_each(|gpu| self.tables.out.write(Event::Gpu(gpu)));
            self.has_gpus = true;
        }
    }

    fn release_held_records(&mut self) {
        for timeline in &mut self.timelines {
            timeline.end_replay(&mut self.tables, false);
            timeline.release_launches(&mut self.tables);
            timeline.give_up_hip_call(&mut self.tables);
        }
    }

    #[cold]
    fn hold_for_hip_call(&mut self, record: GpuRecord, now_ns: u64) {
        self.timelines[record.id.queue_index()].await_hip_call(now_ns, &mut self.tables);
        self.held.push(record);
    }

    #[inline]
    fn take_call_record(&mut self, record: GpuRecord, now_ns: u64) {
        match self.tables.calls.get(record.id.key()) {
            Some(call) if call.times == CallTimes::Awaited => {
                self.hold_for_hip_call(record, now_ns)
            }
            Some(call) if call.awaits_name => self.held.push(record),
            _ => self.tables.take_call_record(record, now_ns),
        }
    }

    #[inline]
    fn take_launch_record(&mut self, record: GpuRecord, now_ns: u64) {
        let (id, tables) = (record.id, &mut self.tables);
        let timeline = self.timelines.get_mut(id.queue_index());
        let lookup = timeline.map_or(Lookup::Forgotten, |timeline| {
            timeline.launches.take(id.number())
        });
        let mut origin = tables.origin_of(&record);
        let mut launched = tables.out.now();
        let stream = match lookup {
            Lookup::Undecided => return self.held.push(record),
            Lookup::InCall => return self.hold_for_hip_call(record, now_ns),
            Lookup::Found(launch) => {
                origin.call = launch.times.known();
                origin.class = launch.class;
                origin.launch = launch.arrow;
                launched = launch.moment;
                origin.unattributed = launch.is_mismatch().then_some(Unattributed::GraphMismatch);
                launch.stream.checked_sub(1)
            }
            Lookup::Forgotten => {
                origin.class = tables.classes.outside_ops(id.phase(), &mut tables.out);
                origin.unattributed = id.unattributed().or(Some(Unattributed::Dropped));
                None
            }
        };
        tables.write_record(&record, launched, origin, stream);
        let is_dispatch = matches!(record.work, GpuWork::Dispatch { .. });
        if is_dispatch && id.is_serialised() && id.unattributed().is_none() {
            self.samples.note_dispatch(id, origin.class);
        }
    }

    fn write_notes(&mut self) {
        let out = &mut self.tables.out;
        self.inputs
            .warnings
            .take()
            .iter()
            .for_each(|text| out.warn(text));
        for note in self.inputs.inbox.take_notes() {
            match note {
                Note::Marker(marker) => out.write(Event::Marker(&marker)),
                Note::Sensors(sensors) => out.write(Event::Sensors(&sensors)),
                Note::Counters(counted) => self.samples.add(counted),
            }
        }
        self.samples.write(&mut self.tables, false);
    }

    fn write_loss(&mut self, loss: Loss) {
        if loss != Loss::default() {
            self.tables.out.write(Event::Loss(&loss));
            self.loss.add(&loss);
        }
    }

    fn write_new_losses(&mut self) {
        let now = Progress::now(self.inputs);
        let before = std::mem::replace(&mut self.at_last_chunk, now);
        self.write_loss(Loss {
            gpu_records: now.dropped - before.dropped,
            unfinished: 0,
            ops: now.lost_ops - before.lost_ops,
            ops_too_deep: now.too_deep_ops - before.too_deep_ops,
            ops_without_queue: now.ops_without_queue - before.ops_without_queue,
            hip_calls: now.lost_hip_calls - before.lost_hip_calls,
        });
        if now.lost_hip_calls > before.lost_hip_calls {
            self.tables.out.warn(
                "some calls of HIP found no room in a queue, so idle time may lack their names: \
                 raise --queue-kib, or use at most 4,096 threads",
            );
        }
    }

    pub fn close_chunk(&mut self) {
        self.write_new_losses();
        let progress = self.progress();
        self.earlier.note_launched(progress.0);
        self.in_flight
            .write(progress, &self.timelines, &mut self.tables);
        self.tables.classes.write_changes(&mut self.tables.out);
        self.tables.out.flush();
        self.last_chunk_ns = os::boot_ns();
    }

    /// Everything launched so far becomes warm-up. `next_generation` makes the threads stamp their
    /// entries with a new number of resets, and returns that number.
    pub fn reset(&mut self, next_generation: impl FnOnce() -> u8) {
        self.poll();
        self.tables.classes.write_changes(&mut self.tables.out);
        self.tables.generation = next_generation();
        self.tables.out.write(Event::Marker(&Marker {
            kind: MarkerKind::Reset.into(),
            time_ns: os::boot_ns(),
        }));
    }

    /// Call it before launches are traced again. What the threads have queued is read first, and
    /// so stays in the window that has closed.
    pub fn open_window(&mut self) {
        self.tables.clock.update();
        self.drain_threads();
        self.write_notes();
        self.write_new_losses();
        self.tables.out.write(Event::Marker(&Marker {
            kind: MarkerKind::Resume.into(),
            time_ns: os::boot_ns(),
        }));
    }

    /// The launches of this recording, and how many of their records have come.
    pub fn progress(&self) -> (u64, u64) {
        let (now, start) = (Progress::now(self.inputs), self.at_start);
        let arrived = now.arrived.saturating_sub(start.arrived);
        (now.launched - start.launched, arrived)
    }

    /// Leaves nothing in the queues, not even an amendment that overtook its op.
    pub fn catch_up(&mut self) {
        self.poll();
        self.poll();
        self.tables.write_held_replays(os::boot_ns(), Hurry::Flush);
        self.close_chunk();
    }

    pub fn finish(&mut self) {
        self.poll();
        self.release_held_records();
        let now_ns = self.tables.clock.update();
        for timeline in &mut self.timelines {
            timeline.end_open_ops(now_ns, &mut self.tables);
        }
        let (launched, arrived) = self.progress();
        self.catch_up();
        self.tables.write_held_replays(now_ns, Hurry::End);
        self.tables.classes.write_changes(&mut self.tables.out);
        let calls = &self.tables.calls;
        if calls.replays_launched > 0 && calls.replayed_records == 0 {
            self.tables.out.warn(NO_GRAPH_RECORDS);
        }
        self.write_loss(Loss {
            unfinished: launched.saturating_sub(arrived),
            ..Loss::default()
        });
        self.samples.write(&mut self.tables, true);
        if self.is_counting && self.samples.written == 0 && self.tables.dispatches > 0 {
            self.tables.out.warn(
                "no dispatch was counted: on a GPU that can count, a kernel is counted from its \
                 second or third launch with one shape, so run more steps, and check the kernel filter",
            );
        }
        self.tables.out.write(Event::End);
        self.tables.out.flush();
    }

    pub fn dispatches(&self) -> u64 {
        self.tables.dispatches
    }

    pub fn path(&self) -> &Path {
        self.tables.out.path()
    }

    /// Why the trace could not be written in full.
    pub fn failure(&self) -> Option<Error> {
        self.tables.out.failure()
    }

    pub fn lost(&self) -> u64 {
        self.loss.total() + self.tables.out.unwritten_records()
    }

    pub fn summary(&self) -> Summary {
        let totals = &self.tables.out.totals;
        let ops = self.tables.classes.summarise_ops(&totals.by_class());
        Summary::new(ops, totals, self.lost(), self.path())
    }
}
