//! rooftrace's own data inside Perfetto's packets.

use prost::{Message, Oneof};

use crate::event::{
    Class, ClassChange, CounterSample, Gpu, InFlight, Kernel, LaunchShape, Loss, Marker, Process,
    Sensors, Thread,
};
use crate::host::{Frame, StackSample};
use crate::period::Period;

/// Launch shapes take this many slots in turn, so that the writer's and reader's tables are bounded.
pub const SHAPE_SLOTS: u32 = 1 << 14;

/// Bits in the flags of a dispatch or a copy.
pub mod flag {
    pub const BEFORE_RESET: u32 = 8;
    pub const SERIALISED: u32 = 16;
    /// The device's own start and end follow, and the slice is only a stand-in.
    pub const INVALID_TIMES: u32 = 32;
    /// The track event ends with the launch's flow id.
    pub const HAS_LAUNCH: u32 = 64;
    /// It was launched by the next of the chunk's launch calls.
    pub const NEXT_CALL: u32 = 256;
    /// That next call launched a graph.
    pub const OF_GRAPH: u32 = 512;
    /// It was launched by the call that the chunk took last.
    pub const SAME_CALL: u32 = 1024;

    /// The code of a reason for having no op takes the three lowest bits, and 128 for its fourth.
    pub fn from_reason(code: u32) -> u32 {
        code & 7 | (code & 8) << 4
    }

    pub fn reason(flags: u32) -> u32 {
        flags & 7 | flags >> 4 & 8
    }
}

/// The interned ids of the argument names that Perfetto shows.
#[derive(Clone, Copy)]
pub enum Argument {
    Kernel = 1,
    Launch = 2,
    Op = 3,
    Flops = 4,
    Bytes = 5,
}

impl Argument {
    pub const NAMES: [(Self, &str); 5] = [
        (Self::Kernel, "kernel"),
        (Self::Launch, "launch"),
        (Self::Op, "op"),
        (Self::Flops, "flops"),
        (Self::Bytes, "bytes"),
    ];
}

#[derive(Clone, PartialEq, Message)]
pub struct Record {
    /// `None` for a kind that a later release added, which is skipped.
    #[prost(
        oneof = "Kind",
        tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 20, 21, 22, 23, 24"
    )]
    pub kind: Option<Kind>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum Kind {
    #[prost(message, tag = "1")]
    Process(Process),
    #[prost(message, tag = "2")]
    Gpu(Gpu),
    #[prost(message, tag = "3")]
    Kernel(Kernel),
    #[prost(message, tag = "4")]
    Class(Class),
    #[prost(message, tag = "5")]
    Thread(Thread),
    #[prost(message, tag = "6")]
    Shape(StoredShape),
    #[prost(message, tag = "7")]
    Track(StoredTrack),
    #[prost(message, tag = "8")]
    ClassChange(ClassChange),
    #[prost(message, tag = "9")]
    Counters(StoredSample),
    #[prost(message, tag = "20")]
    Period(Period),
    #[prost(message, tag = "10")]
    Marker(Marker),
    #[prost(message, tag = "11")]
    Loss(Loss),
    #[prost(string, tag = "12")]
    Warning(String),
    #[prost(bool, tag = "13")]
    End(bool),
    #[prost(message, tag = "14")]
    InFlight(InFlight),
    /// A kind of its own, since a reader refuses a `Track` whose place it does not know.
    #[prost(message, tag = "21")]
    HipCallTrack(StoredTrack),
    #[prost(message, tag = "22")]
    Frame(Frame),
    #[prost(message, tag = "23")]
    Stack(StackSample),
    #[prost(message, tag = "24")]
    Sensors(Sensors),
}

#[derive(Clone, PartialEq, Message)]
pub struct StoredShape {
    #[prost(uint32, tag = "1")]
    pub slot: u32,
    /// Grid, workgroup, LDS and scratch.
    #[prost(uint32, repeated, tag = "2")]
    pub numbers: Vec<u32>,
}

impl StoredShape {
    pub fn new(slot: u32, shape: &LaunchShape) -> Self {
        let sizes = [shape.lds_bytes, shape.scratch_bytes];
        Self {
            slot,
            numbers: [&shape.grid[..], &shape.workgroup, &sizes].concat(),
        }
    }

    pub fn shape(&self) -> Option<LaunchShape> {
        let [x, y, z, group_x, group_y, group_z, lds_bytes, scratch_bytes] =
            *self.numbers.first_chunk()?;
        Some(LaunchShape {
            grid: [x, y, z],
            workgroup: [group_x, group_y, group_z],
            lds_bytes,
            scratch_bytes,
        })
    }
}

/// Where the slices of one sequence happened.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Oneof)]
pub enum Place {
    #[prost(uint32, tag = "2")]
    Thread(u32),
    #[prost(message, tag = "3")]
    Queue(Queue),
    /// The copy engines of this GPU.
    #[prost(uint32, tag = "4")]
    Copies(u32),
    /// The calls of HIP that this thread made.
    #[prost(uint32, tag = "5")]
    HipCalls(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct Queue {
    #[prost(uint32, tag = "1")]
    pub gpu: u32,
    #[prost(uint32, tag = "2")]
    pub queue: u32,
    #[prost(uint32, optional, tag = "3")]
    pub stream: Option<u32>,
}

/// Opens a sequence.
#[derive(Clone, PartialEq, Message)]
pub struct StoredTrack {
    /// What its first time is counted from.
    #[prost(uint64, tag = "1")]
    pub clock_ns: u64,
    #[prost(oneof = "Place", tags = "2, 3, 4, 5")]
    pub place: Option<Place>,
}

#[derive(Clone, PartialEq, Message)]
pub struct StoredSample {
    #[prost(uint32, tag = "1")]
    pub gpu: u32,
    #[prost(uint32, tag = "2")]
    pub kernel: u32,
    #[prost(uint32, tag = "3")]
    pub shape_slot: u32,
    #[prost(string, repeated, tag = "4")]
    pub names: Vec<String>,
    #[prost(double, repeated, tag = "5")]
    pub values: Vec<f64>,
    #[prost(uint32, optional, tag = "6")]
    pub class: Option<u32>,
}

impl StoredSample {
    pub fn new(sample: &CounterSample, shape_slot: u32) -> Self {
        let (names, values) = sample.values.iter().cloned().unzip();
        Self {
            gpu: sample.gpu,
            kernel: sample.kernel,
            shape_slot,
            names,
            values,
            class: sample.class,
        }
    }
}

/// The flow that draws the arrow of a launch, unique in a trace of several processes.
///
/// The bytes are swapped so that those that change lie beside the timestamp, which also changes:
/// the rest of the packet then compresses as one match.
#[inline]
pub fn flow_id(process_index: u32, launch: u64) -> u64 {
    (u64::from(process_index) << 48 | launch).swap_bytes()
}

#[inline]
pub fn launch_of(flow_id: u64) -> u64 {
    flow_id.swap_bytes() & ((1 << 48) - 1)
}
