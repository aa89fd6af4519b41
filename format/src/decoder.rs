//! Turns the packets of a chunk into events.

use foldhash::HashMap;
use prost::Message;

use crate::error::Damage;
use crate::event::{
    CopyDirection, CounterSample, Dispatch, Event, Interval, LaunchShape, MemoryCopy, Op, OpRole,
    Origin, Unattributed,
};
use crate::host::HipCall;
use crate::launch_calls::LaunchCallReader;
use crate::perfetto::{TRACE_PACKET, annotation, event, packet};
use crate::record::{Argument, Kind, Place, Record, SHAPE_SLOTS, flag, launch_of};
use crate::wire::{Fields, Value};

/// What the definitions of one process may take in a consumer's memory: a few compressed bytes
/// can claim far more.
const MAX_DEFINITION_BYTES: usize = 256 << 20;
const BYTES_PER_DEFINITION: usize = 128;

const UNDEFINED: Damage = Damage("an event names something that is not defined");
const OUTSIDE: Damage = Damage("an event comes outside any process");

/// Which of the decoder's fields holds the event.
#[derive(Clone, Copy)]
pub enum Found {
    Dispatch,
    Copy,
    Op,
    HipCall,
    Record,
}

#[derive(Default)]
pub struct Decoder {
    current: Option<ProcessState>,
    dispatch: Dispatch,
    copy: MemoryCopy,
    op: Op<'static>,
    hip_call: HipCall<'static>,
    hip_function: String,
    launch_calls: LaunchCallReader,
    details: Details,
    sample: CounterSample,
    record: Option<Kind>,
}

#[derive(Default)]
struct ProcessState {
    gpus: u32,
    kernels: u32,
    classes: u32,
    frames: u32,
    definition_bytes: usize,
    shapes: Vec<LaunchShape>,
    tracks: HashMap<u64, Track>,
}

struct Track {
    place: Place,
    clock_ns: u64,
}

#[derive(Default)]
struct Packet<'a> {
    sequence_id: u64,
    timestamp: u64,
    time_is_absolute: bool,
    track_event: &'a [u8],
    slice: Option<&'a [u8]>,
    launch_calls: Option<&'a [u8]>,
    record: Option<&'a [u8]>,
}

/// What a slice keeps in Perfetto's own fields.
#[derive(Default)]
struct Details {
    flops: Option<u64>,
    bytes: Option<u64>,
    launches: Vec<u64>,
    attributes: Vec<(String, String)>,
}

#[inline(always)]
fn next_packet<'a>(chunk: &mut Fields<'a>) -> Result<Option<Packet<'a>>, Damage> {
    let mut fields = match chunk.bytes_if(TRACE_PACKET)? {
        Some(bytes) => Fields(bytes),
        None if chunk.0.is_empty() => return Ok(None),
        None => return Err(Damage("it holds something other than packets")),
    };
    // A slice's packets have only these fields, in this order.
    let mut found = Packet {
        sequence_id: fields.number_if(packet::SEQUENCE_ID)?.unwrap_or(0),
        slice: fields.bytes_if(packet::SLICE)?,
        track_event: fields.bytes_if(packet::TRACK_EVENT)?.unwrap_or(&[]),
        time_is_absolute: fields.number_if(packet::CLOCK_ID)?.is_some(),
        timestamp: fields.number_if(packet::TIMESTAMP)?.unwrap_or(0),
        launch_calls: None,
        record: None,
    };
    while let Some(field) = fields.next()? {
        match field {
            (packet::SEQUENCE_ID, Value::Number(id)) => found.sequence_id = id,
            (packet::TIMESTAMP, Value::Number(timestamp)) => found.timestamp = timestamp,
            (packet::CLOCK_ID, _) => found.time_is_absolute = true,
            (packet::TRACK_EVENT, Value::Bytes(bytes)) => found.track_event = bytes,
            (packet::SLICE | packet::HIP_CALL, Value::Bytes(bytes)) => found.slice = Some(bytes),
            (packet::LAUNCH_CALLS, Value::Bytes(bytes)) => found.launch_calls = Some(bytes),
            (packet::RECORD, Value::Bytes(bytes)) => found.record = Some(bytes),
            _ => {}
        }
    }
    Ok(Some(found))
}

#[inline(always)]
fn below(id: u32, count: u32) -> Result<u32, Damage> {
    if id < count { Ok(id) } else { Err(UNDEFINED) }
}

impl Track {
    #[inline(always)]
    fn time_ns(&mut self, packet: &Packet<'_>) -> u64 {
        if packet.time_is_absolute {
            return packet.timestamp;
        }
        self.clock_ns = self.clock_ns.saturating_add(packet.timestamp);
        self.clock_ns
    }
}

impl Details {
    #[inline(always)]
    fn read(&mut self, track_event: &[u8]) -> Result<(), Damage> {
        (self.flops, self.bytes) = (None, None);
        self.launches.clear();
        self.attributes.clear();
        let mut fields = Fields(track_event);
        fields.number_if(event::TYPE)?;
        fields.number_if(event::CATEGORY_IID)?;
        fields.number_if(event::NAME_IID)?;
        while let Some(bytes) = fields.bytes_if(event::ANNOTATION)? {
            self.read_argument(Fields(bytes))?;
        }
        while let Some(field) = fields.next()? {
            match field {
                (event::FLOW_ID, Value::Number(id)) => self.launches.push(launch_of(id)),
                (event::ANNOTATION, Value::Bytes(bytes)) => self.read_argument(Fields(bytes))?,
                _ => {}
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn read_argument(&mut self, mut fields: Fields<'_>) -> Result<(), Damage> {
        const FLOPS: u64 = Argument::Flops as u64;
        const BYTES: u64 = Argument::Bytes as u64;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        match fields.number_if(annotation::NAME_IID)? {
            Some(FLOPS) => self.flops = fields.number_if(annotation::UINT)?,
            Some(BYTES) => self.bytes = fields.number_if(annotation::UINT)?,
            Some(_) => {}
            None => {
                if let Some(key) = fields.bytes_if(annotation::NAME)?
                    && let Some(value) = fields.bytes_if(annotation::STRING)?
                {
                    self.attributes.push((text(key), text(value)));
                }
            }
        }
        Ok(())
    }
}

/// Reads what ends a dispatch's or a copy's own field. Returns the flags.
#[inline(always)]
fn read_origin(
    mut numbers: Fields<'_>,
    track_event: &[u8],
    classes: u32,
    origin: &mut Origin,
    interval: &mut Interval,
) -> Result<u32, Damage> {
    origin.class = below(numbers.varint32()?, classes)?;
    origin.tid = numbers.varint32()?;
    let flags = numbers.varint32()?;
    origin.before_reset = flags & flag::BEFORE_RESET != 0;
    let reason = flag::reason(flags) as usize;
    origin.unattributed = Unattributed::ALL.get(reason.wrapping_sub(1)).copied();
    origin.launch = 0;
    if flags & flag::HAS_LAUNCH != 0 {
        // The flow is the track event's last field, so the others need no parsing.
        let id = track_event
            .last_chunk()
            .ok_or(Damage("a launch lacks its flow"))?;
        origin.launch = launch_of(u64::from_le_bytes(*id));
    }
    if flags & flag::INVALID_TIMES != 0 {
        *interval = Interval {
            start_ns: numbers.varint()?,
            end_ns: numbers.varint()?,
        };
    }
    Ok(flags)
}

impl Decoder {
    /// Consumes packets up to the next event, if the chunk has one.
    #[inline]
    pub fn decode(&mut self, chunk: &mut Fields<'_>) -> Result<Option<Found>, Damage> {
        while let Some(packet) = next_packet(chunk)? {
            if let Some(numbers) = packet.slice {
                let end = next_packet(chunk)?.ok_or(Damage("a slice has no end"))?;
                return self.decode_slice(Fields(numbers), &packet, &end).map(Some);
            }
            if let Some(numbers) = packet.launch_calls {
                self.launch_calls.begin_chunk(numbers);
            }
            if let Some(record) = packet.record
                && self.decode_record(record, packet.sequence_id)?
            {
                return Ok(Some(Found::Record));
            }
        }
        Ok(None)
    }

    #[inline]
    pub fn event(&self, found: Found) -> Event<'_> {
        let Details {
            launches,
            attributes,
            ..
        } = &self.details;
        match (found, &self.record) {
            (Found::Dispatch, _) => Event::Dispatch(&self.dispatch),
            (Found::Copy, _) => Event::Copy(&self.copy),
            (Found::Op, _) => Event::Op(Op {
                launches,
                attributes,
                ..self.op
            }),
            (Found::HipCall, _) => Event::HipCall(HipCall {
                function: &self.hip_function,
                ..self.hip_call
            }),
            (_, Some(Kind::Frame(frame))) => Event::Frame(frame),
            (_, Some(Kind::Stack(sample))) => Event::Stack(sample),
            (_, Some(Kind::Sensors(sensors))) => Event::Sensors(sensors),
            (_, Some(Kind::Process(process))) => Event::Process(process),
            (_, Some(Kind::Gpu(gpu))) => Event::Gpu(gpu),
            (_, Some(Kind::Kernel(kernel))) => Event::Kernel(kernel),
            (_, Some(Kind::Class(class))) => Event::Class(class),
            (_, Some(Kind::Thread(thread))) => Event::Thread(thread),
            (_, Some(Kind::ClassChange(change))) => Event::ClassChange(change),
            (_, Some(Kind::Counters(_))) => Event::Counters(&self.sample),
            (_, Some(Kind::Period(period))) => Event::Period(period),
            (_, Some(Kind::Marker(marker))) => Event::Marker(marker),
            (_, Some(Kind::Loss(loss))) => Event::Loss(loss),
            (_, Some(Kind::InFlight(in_flight))) => Event::InFlight(in_flight),
            (_, Some(Kind::Warning(text))) => Event::Warning(text),
            (_, Some(Kind::End(_))) => Event::End,
            (_, Some(Kind::Shape(_) | Kind::Track(_) | Kind::HipCallTrack(_)) | None) => {
                unreachable!("these records are no events")
            }
        }
    }

    #[inline(always)]
    fn decode_slice(
        &mut self,
        mut numbers: Fields<'_>,
        begin: &Packet<'_>,
        end: &Packet<'_>,
    ) -> Result<Found, Damage> {
        let current = self.current.as_mut().ok_or(OUTSIDE)?;
        let track = current
            .tracks
            .get_mut(&begin.sequence_id)
            .ok_or(UNDEFINED)?;
        let (start_ns, end_ns) = (track.time_ns(begin), track.time_ns(end));
        if end.sequence_id != begin.sequence_id || end_ns < start_ns {
            return Err(Damage("a slice's end does not fit its beginning"));
        }
        match track.place {
            Place::Queue(queue) => {
                let dispatch = &mut self.dispatch;
                (dispatch.gpu, dispatch.queue, dispatch.stream) =
                    (queue.gpu, queue.queue, queue.stream);
                dispatch.interval = Interval { start_ns, end_ns };
                dispatch.kernel = below(numbers.varint32()?, current.kernels)?;
                dispatch.shape = *current
                    .shapes
                    .get(numbers.varint32()? as usize)
                    .ok_or(UNDEFINED)?;
                let Dispatch {
                    origin, interval, ..
                } = dispatch;
                let flags = read_origin(
                    numbers,
                    begin.track_event,
                    current.classes,
                    origin,
                    interval,
                )?;
                dispatch.origin.call = self.launch_calls.take(flags)?;
                dispatch.serialised = flags & flag::SERIALISED != 0;
                Ok(Found::Dispatch)
            }
            Place::Copies(gpu) => {
                self.details.read(begin.track_event)?;
                let copy = &mut self.copy;
                (copy.gpu, copy.bytes) = (gpu, self.details.bytes.unwrap_or(0));
                copy.interval = Interval { start_ns, end_ns };
                copy.direction = CopyDirection::ALL
                    .get(numbers.varint32()? as usize)
                    .copied()
                    .unwrap_or_default();
                let flags = read_origin(
                    numbers,
                    begin.track_event,
                    current.classes,
                    &mut copy.origin,
                    &mut copy.interval,
                )?;
                copy.origin.call = self.launch_calls.take(flags)?;
                Ok(Found::Copy)
            }
            Place::HipCalls(tid) => {
                let mut fields = Fields(begin.track_event);
                fields.number_if(event::TYPE)?;
                fields.number_if(event::CATEGORY_IID)?;
                let name = (fields.bytes_if(event::NAME)?).ok_or(Damage("a call has no name"))?;
                self.hip_function.clear();
                self.hip_function += &String::from_utf8_lossy(name);
                self.hip_call = HipCall {
                    start_ns,
                    end_ns,
                    tid,
                    function: "",
                };
                Ok(Found::HipCall)
            }
            Place::Thread(tid) => {
                self.details.read(begin.track_event)?;
                let class = below(numbers.varint32()?, current.classes)?;
                let role = if numbers.0.is_empty() {
                    0
                } else {
                    numbers.varint32()?
                };
                let role = *OpRole::ALL
                    .get(role as usize)
                    .ok_or(Damage("an op has an unknown role"))?;
                let Details { flops, bytes, .. } = self.details;
                self.op = Op {
                    start_ns,
                    end_ns,
                    tid,
                    class,
                    role,
                    flops,
                    bytes,
                    launches: &[],
                    attributes: &[],
                };
                Ok(Found::Op)
            }
        }
    }

    /// True if the record is an event.
    fn decode_record(&mut self, bytes: &[u8], sequence_id: u64) -> Result<bool, Damage> {
        let Some(kind) = Record::decode(bytes)?.kind else {
            return Ok(false);
        };
        if matches!(kind, Kind::Process(_)) {
            self.current = Some(ProcessState::default());
        }
        let current = self.current.as_mut().ok_or(OUTSIDE)?;
        if matches!(
            kind,
            Kind::Gpu(_)
                | Kind::Kernel(_)
                | Kind::Class(_)
                | Kind::Frame(_)
                | Kind::Track(_)
                | Kind::HipCallTrack(_)
                | Kind::Warning(_)
        ) {
            current.definition_bytes += bytes.len() + BYTES_PER_DEFINITION;
            if current.definition_bytes > MAX_DEFINITION_BYTES {
                return Err(Damage(
                    "its process defines more than the limit of 256 MiB of names",
                ));
            }
        }
        match &kind {
            Kind::Gpu(_) => current.gpus += 1,
            Kind::Kernel(_) => current.kernels += 1,
            Kind::Class(class) => {
                for op in class.within.into_iter().chain(class.parent) {
                    below(op, current.classes)?;
                }
                current.classes += 1;
            }
            Kind::Frame(frame) => {
                if let Some(caller) = frame.caller {
                    below(caller, current.frames)?;
                }
                current.frames += 1;
            }
            Kind::Stack(sample) => _ = below(sample.frame, current.frames)?,
            Kind::Sensors(sensors) => _ = below(sensors.gpu, current.gpus)?,
            Kind::ClassChange(change) => _ = below(change.class, current.classes)?,
            Kind::Shape(stored) => {
                let shape = stored
                    .shape()
                    .ok_or(Damage("a launch shape is incomplete"))?;
                let slot = below(stored.slot, SHAPE_SLOTS)? as usize;
                current
                    .shapes
                    .resize(current.shapes.len().max(slot + 1), shape);
                current.shapes[slot] = shape;
                return Ok(false);
            }
            Kind::Track(stored) | Kind::HipCallTrack(stored) => {
                let place = stored.place.ok_or(Damage("a track has no place"))?;
                match place {
                    Place::Queue(queue) => _ = below(queue.gpu, current.gpus)?,
                    Place::Copies(gpu) => _ = below(gpu, current.gpus)?,
                    Place::Thread(_) | Place::HipCalls(_) => {}
                }
                current.tracks.insert(
                    sequence_id,
                    Track {
                        place,
                        clock_ns: stored.clock_ns,
                    },
                );
                return Ok(false);
            }
            Kind::Counters(stored) => {
                self.sample = CounterSample {
                    gpu: below(stored.gpu, current.gpus)?,
                    kernel: below(stored.kernel, current.kernels)?,
                    shape: *current
                        .shapes
                        .get(stored.shape_slot as usize)
                        .ok_or(UNDEFINED)?,
                    class: (stored.class)
                        .map(|class| below(class, current.classes))
                        .transpose()?,
                    values: stored
                        .names
                        .iter()
                        .cloned()
                        .zip(stored.values.iter().copied())
                        .collect(),
                };
            }
            Kind::End(_) => self.current = None,
            Kind::Process(_)
            | Kind::Thread(_)
            | Kind::Period(_)
            | Kind::Marker(_)
            | Kind::Loss(_)
            | Kind::InFlight(_)
            | Kind::Warning(_) => {}
        }
        self.record = Some(kind);
        Ok(true)
    }
}
