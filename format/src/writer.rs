//! Appends events to a trace.

use std::io::{self, Write};

use foldhash::{HashMap, HashSet};

use crate::callstacks::{Callstacks, SampledThread};
use crate::chunk::ChunkWriter;
use crate::event::{
    Class, Event, Gpu, Interval, Kernel, LaunchShape, Marker, MarkerKind, NO_THREAD, Process,
};
use crate::launch_calls::LaunchCallWriter;
use crate::names::printable;
use crate::perfetto::{TRACE_PACKET, event, packet, track};
use crate::record::{Kind, Place, Queue, SHAPE_SLOTS, StoredSample, StoredShape};
use crate::sensor_tracks::SensorTracks;
use crate::sequence::{BitSet, Sequence, put_record};
use crate::slices::Target;
use crate::wire::Encode;

/// The longest kernel name, or op name with its shape and phase, that can be written.
pub const MAX_TEXT_BYTES: usize = 256 << 10;

/// A chunk is closed at this size, if no flush comes first.
const CHUNK_BYTES: usize = 256 << 10;

/// Past this many, tracks are forgotten and opened anew, as threads and streams come and go.
const MAX_OPEN_PLACES: usize = 1024;

/// Slices that overlap in one place each need a track. This bounds the search for a free one.
const MAX_TRACKS_PER_PLACE: usize = 256;

/// Linux has no process or thread id above this.
const PID_SPAN: u32 = 1 << 22;

/// Writes events as a Perfetto trace. Nothing is certain to reach the sink before a
/// [`flush`](Self::flush), and after an error of the sink the trace cannot be continued.
pub struct Writer<W> {
    chunks: ChunkWriter<W>,
    out: Vec<u8>,
    launch_calls: LaunchCallWriter,
    last_id: u64,
    shown_pids: HashSet<u32>,
    current: ProcessState,
}

/// What is known of the process being written.
#[derive(Default)]
struct ProcessState {
    /// The process's track, and the sequence of what belongs to no other. 0 between processes.
    id: u64,
    index: u32,
    shown_pid: u32,
    /// Added to thread ids too, when an earlier process had the same pid.
    pid_offset: u32,
    start_ns: u64,
    gpus: Vec<Gpu>,
    kernels: Vec<Kernel>,
    classes: Vec<Class>,
    callstacks: Callstacks,
    sensor_tracks: SensorTracks,
    shape_numbers: HashMap<LaunchShape, u64>,
    shape_count: u64,
    thread_names: HashMap<u32, String>,
    /// A place has more than one track only where its slices overlap.
    tracks: HashMap<Place, Vec<Sequence>>,
}

fn invalid(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, what)
}

#[inline]
fn defined<T>(table: &[T], id: u32) -> io::Result<&T> {
    table
        .get(id as usize)
        .ok_or_else(|| invalid("an event names a GPU, kernel or class that is not defined"))
}

/// The number that Perfetto shows for a process or a thread.
fn shown_id(id: u32, pid_offset: u32) -> u32 {
    id.wrapping_add(pid_offset) & i32::MAX as u32
}

fn within_limit(text_bytes: usize) -> io::Result<()> {
    if text_bytes > MAX_TEXT_BYTES {
        return Err(invalid("a name is longer than the limit of 256 KiB"));
    }
    Ok(())
}

impl<W: Write> Writer<W> {
    pub fn new(sink: W) -> Self {
        Self {
            chunks: ChunkWriter::new(sink),
            out: Vec::new(),
            launch_calls: LaunchCallWriter::default(),
            last_id: 0,
            shown_pids: HashSet::default(),
            current: ProcessState::default(),
        }
    }

    pub fn get_ref(&self) -> &W {
        &self.chunks.sink
    }

    pub fn get_mut(&mut self) -> &mut W {
        &mut self.chunks.sink
    }

    /// Bytes that were handed to the sink.
    pub fn written_bytes(&self) -> u64 {
        self.chunks.written_bytes
    }

    /// Later events then need nothing of the earlier ones but the process, and its GPUs, kernels
    /// and classes. So their chunks can also follow those in another file.
    pub fn forget_tracks_and_shapes(&mut self) {
        let current = &mut self.current;
        current.tracks.clear();
        current.sensor_tracks = SensorTracks::default();
        current.shape_numbers.clear();
        current.shape_count = 0;
    }

    /// Closes the current chunk and hands it to the sink.
    pub fn flush(&mut self) -> io::Result<()> {
        if !self.out.is_empty() {
            self.launch_calls.prepend_to(&mut self.out);
            let appended = self.chunks.append(&self.out);
            self.out.clear();
            appended?;
        }
        self.chunks.sink.flush()
    }

    /// Bytes of events that are not yet handed to the sink.
    pub fn pending_bytes(&self) -> usize {
        self.out.len()
    }

    pub fn write(&mut self, event: Event<'_>) -> io::Result<()> {
        if self.current.id == 0 && !matches!(event, Event::Process(_)) {
            return Err(invalid("an event comes outside any process"));
        }
        match event {
            Event::Dispatch(dispatch) => {
                let shape_number = self.shape_number(&dispatch.shape);
                let queue = Queue {
                    gpu: dispatch.gpu,
                    queue: dispatch.queue,
                    stream: dispatch.stream,
                };
                let span_ns = self.span_ns(dispatch.interval);
                let (target, kernels, classes) = self.target(Place::Queue(queue), span_ns)?;
                let class = defined(classes, dispatch.origin.class)?;
                target.dispatch(
                    dispatch,
                    defined(kernels, dispatch.kernel)?,
                    class,
                    shape_number,
                );
            }
            Event::Copy(copy) => {
                let (target, _, classes) =
                    self.target(Place::Copies(copy.gpu), self.span_ns(copy.interval))?;
                target.copy(copy, defined(classes, copy.origin.class)?);
            }
            Event::Op(op) => {
                if op.end_ns < op.start_ns || op.end_ns > i64::MAX as u64 {
                    return Err(invalid("an op ends before it begins, or beyond any uptime"));
                }
                let (target, _, classes) =
                    self.target(Place::Thread(op.tid), (op.start_ns, op.end_ns))?;
                target.op(&op, defined(classes, op.class)?);
            }
            Event::HipCall(call) => {
                if call.end_ns < call.start_ns || call.end_ns > i64::MAX as u64 {
                    return Err(invalid(
                        "a call ends before it begins, or beyond any uptime",
                    ));
                }
                within_limit(call.function.len())?;
                let span_ns = (call.start_ns, call.end_ns);
                let (target, ..) = self.target(Place::HipCalls(call.tid), span_ns)?;
                target.hip_call(call.function);
            }
            rare => self.write_rare(rare)?,
        }
        if self.out.len() >= CHUNK_BYTES {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn write_rare(&mut self, event: Event<'_>) -> io::Result<()> {
        let kind = match event {
            Event::Process(process) => {
                self.begin_process(process);
                Kind::Process(process.clone())
            }
            Event::Gpu(gpu) => {
                self.current.gpus.push(gpu.clone());
                Kind::Gpu(gpu.clone())
            }
            Event::Kernel(kernel) => {
                within_limit(kernel.name.len())?;
                self.current.kernels.push(kernel.clone());
                Kind::Kernel(kernel.clone())
            }
            Event::Class(class) => {
                let texts = [&class.name, &class.shape, &class.phase, &class.role];
                within_limit(texts.into_iter().map(String::len).sum())?;
                for op in class.within.into_iter().chain(class.parent) {
                    defined(&self.current.classes, op)?;
                }
                self.current.classes.push(class.clone());
                Kind::Class(class.clone())
            }
            Event::Thread(thread) => {
                if self.current.thread_names.len() >= MAX_OPEN_PLACES {
                    self.current.thread_names.clear();
                }
                self.current
                    .thread_names
                    .insert(thread.tid, thread.name.clone());
                Kind::Thread(thread.clone())
            }
            Event::ClassChange(change) => {
                defined(&self.current.classes, change.class)?;
                Kind::ClassChange(*change)
            }
            Event::Counters(sample) => {
                defined(&self.current.gpus, sample.gpu)?;
                defined(&self.current.kernels, sample.kernel)?;
                if let Some(class) = sample.class {
                    defined(&self.current.classes, class)?;
                }
                let slot = self.shape_number(&sample.shape) % u64::from(SHAPE_SLOTS);
                Kind::Counters(StoredSample::new(sample, slot as u32))
            }
            Event::Frame(frame) => {
                within_limit(frame.function.len() + frame.file.len())?;
                let current = &mut self.current;
                if frame.caller >= Some(current.callstacks.frame_count()) {
                    return Err(invalid("a frame's caller is not defined"));
                }
                current.callstacks.define(&mut self.out, current.id, frame);
                Kind::Frame(frame.clone())
            }
            Event::Stack(sample) => {
                let current = &mut self.current;
                if sample.frame >= current.callstacks.frame_count() {
                    return Err(invalid("a sample's frame is not defined"));
                }
                let thread = SampledThread {
                    pid: current.shown_pid,
                    tid: shown_id(sample.tid, current.pid_offset),
                    name: current.thread_names.get(&sample.tid),
                };
                (current.callstacks).show(&mut self.out, current.id, sample, &thread);
                Kind::Stack(*sample)
            }
            Event::Sensors(sensors) => {
                let current = &mut self.current;
                let ordinal = defined(&current.gpus, sensors.gpu)?.ordinal;
                (current.sensor_tracks).show(&mut self.out, current.id, ordinal, sensors);
                Kind::Sensors(*sensors)
            }
            Event::Period(period) => Kind::Period(*period),
            Event::Marker(marker) => {
                self.show_marker(marker);
                Kind::Marker(*marker)
            }
            Event::Loss(loss) => Kind::Loss(*loss),
            Event::InFlight(in_flight) => Kind::InFlight(in_flight.clone()),
            Event::Warning(text) => Kind::Warning(text.to_owned()),
            Event::End => Kind::End(true),
            Event::Dispatch(_) | Event::Copy(_) | Event::Op(_) | Event::HipCall(_) => {
                unreachable!("slices are written by `write`")
            }
        };
        put_record(&mut self.out, self.current.id, kind);
        if event == Event::End {
            self.current.id = 0;
        }
        Ok(())
    }

    fn begin_process(&mut self, process: &Process) {
        let index = self.shown_pids.len() as u32;
        let mut pid_offset = 0u32;
        let shown = |offset: u32| shown_id(process.pid, offset);
        while !self.shown_pids.insert(shown(pid_offset)) {
            // The odd step reaches every id, however many hosts share a pid.
            pid_offset = pid_offset.wrapping_add(PID_SPAN + 1);
        }
        self.last_id += 1;
        let (id, shown_pid, start_ns) = (self.last_id, shown(pid_offset), process.start_ns);
        self.current = ProcessState {
            id,
            index,
            shown_pid,
            pid_offset,
            start_ns,
            ..ProcessState::default()
        };

        let mut name = process.program.clone();
        if let Some(rank) = process.rank {
            name += &format!(" rank {rank} on {}", process.host);
        }
        if process.simulated {
            name += " (simulated)";
        }
        self.out.nested(TRACE_PACKET, |out| {
            out.number(packet::SEQUENCE_ID, id);
            out.number(packet::SEQUENCE_FLAGS, packet::FLAG_STATE_CLEARED);
            out.nested(packet::TRACK_DESCRIPTOR, |out| {
                out.number(track::UUID, id);
                out.nested(track::PROCESS, |out| {
                    out.number(track::PID, shown_pid.into());
                    out.bytes(track::PROCESS_NAME, printable(&name).as_bytes());
                });
            });
        });
    }

    fn show_marker(&mut self, marker: &Marker) {
        let name: &[u8] = match marker.kind() {
            MarkerKind::Pause => b"paused",
            MarkerKind::Resume => b"resumed",
            MarkerKind::Reset => b"reset",
        };
        self.out.nested(TRACE_PACKET, |out| {
            out.number(packet::SEQUENCE_ID, self.current.id);
            out.number(packet::TIMESTAMP, marker.time_ns);
            out.nested(packet::TRACK_EVENT, |out| {
                out.number(event::TYPE, event::TYPE_INSTANT);
                out.number(event::TRACK_UUID, self.current.id);
                out.bytes(event::NAME, name);
            });
        });
    }

    /// Times that cannot be right are shown as an instant at the one that may be.
    #[inline]
    fn span_ns(&self, interval: Interval) -> (u64, u64) {
        if interval.duration_ns().is_some() {
            return (interval.start_ns, interval.end_ns);
        }
        let plausible = |&time_ns: &u64| (1..=i64::MAX as u64).contains(&time_ns);
        let time_ns = [interval.start_ns, interval.end_ns, self.current.start_ns]
            .into_iter()
            .find(plausible);
        (time_ns.unwrap_or(0), time_ns.unwrap_or(0))
    }

    #[inline]
    fn shape_number(&mut self, shape: &LaunchShape) -> u64 {
        match self.current.shape_numbers.get(shape) {
            Some(&number) => number,
            None => self.define_shape(shape),
        }
    }

    #[cold]
    fn define_shape(&mut self, shape: &LaunchShape) -> u64 {
        let current = &mut self.current;
        let number = current.shape_count;
        let slot = (number % u64::from(SHAPE_SLOTS)) as u32;
        if slot == 0 {
            current.shape_numbers.clear();
            current
                .tracks
                .values_mut()
                .flatten()
                .for_each(|sequence| sequence.shapes = BitSet::default());
        }
        current.shape_count += 1;
        current.shape_numbers.insert(*shape, number);
        put_record(
            &mut self.out,
            current.id,
            Kind::Shape(StoredShape::new(slot, shape)),
        );
        number
    }

    /// Finds the sequence for a slice. Perfetto would nest or cut GPU work that overlaps on one
    /// track, so such work takes the first track that is free at its start.
    #[inline(always)]
    fn target(
        &mut self,
        place: Place,
        span_ns: (u64, u64),
    ) -> io::Result<(Target<'_>, &[Kernel], &[Class])> {
        let ProcessState {
            id: process_id,
            index,
            shown_pid,
            pid_offset,
            gpus,
            kernels,
            classes,
            thread_names,
            tracks,
            ..
        } = &mut self.current;
        if tracks.len() > MAX_OPEN_PLACES {
            tracks.clear();
        }
        let tracks = tracks.entry(place).or_default();
        let nests = matches!(place, Place::Thread(tid) if tid != NO_THREAD);
        let free = match tracks
            .iter()
            .position(|sequence| nests || sequence.clock_ns <= span_ns.0)
        {
            Some(free) => free,
            None => {
                self.last_id += 1;
                let parent = Parent {
                    id: *process_id,
                    shown_pid: *shown_pid,
                    pid_offset: *pid_offset,
                };
                describe_track(
                    &mut self.out,
                    self.last_id,
                    place,
                    &parent,
                    gpus,
                    thread_names,
                )?;
                if tracks.len() == MAX_TRACKS_PER_PLACE {
                    tracks.pop();
                }
                tracks.push(Sequence::open(
                    &mut self.out,
                    self.last_id,
                    place,
                    span_ns.0,
                ));
                tracks.len() - 1
            }
        };
        let target = Target {
            out: &mut self.out,
            sequence: &mut tracks[free],
            launch_calls: &mut self.launch_calls,
            process_index: *index,
            span_ns,
        };
        Ok((target, kernels, classes))
    }
}

struct Parent {
    id: u64,
    shown_pid: u32,
    pid_offset: u32,
}

/// The tracks of one place share its name, so Perfetto draws them as one row.
#[cold]
fn describe_track(
    out: &mut Vec<u8>,
    id: u64,
    place: Place,
    parent: &Parent,
    gpus: &[Gpu],
    thread_names: &mut HashMap<u32, String>,
) -> io::Result<()> {
    let name = match place {
        Place::Thread(NO_THREAD) => "started ranges".to_owned(),
        Place::Thread(tid) => thread_names
            .remove(&tid)
            .unwrap_or_else(|| "thread".to_owned()),
        Place::HipCalls(tid) => format!("HIP calls of thread {tid}"),
        Place::Copies(gpu) => format!("GPU {} copies", defined(gpus, gpu)?.ordinal),
        Place::Queue(Queue { gpu, queue, stream }) => {
            let stream = stream.map_or(String::new(), |stream| format!(" stream {stream},"));
            format!("GPU {}{stream} queue {queue}", defined(gpus, gpu)?.ordinal)
        }
    };
    out.nested(TRACE_PACKET, |out| {
        out.number(packet::SEQUENCE_ID, parent.id);
        out.nested(packet::TRACK_DESCRIPTOR, |out| {
            out.number(track::UUID, id);
            if let Place::Thread(tid) = place
                && tid != NO_THREAD
            {
                out.nested(track::THREAD, |out| {
                    out.number(track::PID, parent.shown_pid.into());
                    out.number(track::TID, shown_id(tid, parent.pid_offset).into());
                    out.bytes(track::THREAD_NAME, printable(&name).as_bytes());
                });
            } else {
                out.number(track::PARENT_UUID, parent.id);
                out.bytes(track::NAME, name.as_bytes());
            }
        });
    });
    Ok(())
}
