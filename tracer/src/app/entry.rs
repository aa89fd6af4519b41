//! What a thread tells the collector. An entry is a header and the words that its kind lists.

use rooftrace_format::LaunchShape;
use rooftrace_roofline::{Cost, Precision};

use super::ring::Cursor;
use super::state;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Ticks, FLOPs, bytes and a label.
    Begin,
    /// Ticks.
    End,
    /// As for `Begin`, for a range that need not nest.
    RangeStart,
    /// Nanoseconds.
    RangeStop,
    /// Ticks, and the same moment in nanoseconds.
    ClockAnchor,
    /// A cost, for an op that is open.
    SetCost,
    /// A label that holds the key as its name and the value as its shape.
    Attribute,
    /// Nothing: the op may be amended later.
    Keep,
    /// A ticket and a cost.
    Amend,
    /// The stream's number plus one, or 0.
    Launch,
    /// Nothing. The header's number is the kernel of the latest launch, by the low half of its id.
    LaunchedKernel,
    /// A HIP call whose records will carry its id: a kernel's id or 0, and a shape in four words.
    Call,
    /// Nothing: the call gave the GPU no work.
    CallCancelled,
    /// The id of a plan, or 0.
    ReplayBegin,
    /// A kernel's id, and its workgroup counts in two words.
    Replayed,
    ReplayEnd,
    /// Ticks. An inferred call begins, as yet without a name. It ends as an op does.
    BeginInferred,
    /// FLOPs, bytes and a call's label, for the inferred call that is open.
    NameInferred,
    /// Ticks, and a label whose name is the phase. It ends as an op does.
    BeginStep,
    /// Ticks. A HIP call that only launches ends, after as many ticks as the header's number.
    LaunchReturned,
    /// The ticks at the start and the end of any HIP call. The header's number is that of its name.
    CallReturned,
}

impl Kind {
    const ALL: [Self; 21] = [
        Self::Begin,
        Self::End,
        Self::RangeStart,
        Self::RangeStop,
        Self::ClockAnchor,
        Self::SetCost,
        Self::Attribute,
        Self::Keep,
        Self::Amend,
        Self::Launch,
        Self::LaunchedKernel,
        Self::Call,
        Self::CallCancelled,
        Self::ReplayBegin,
        Self::Replayed,
        Self::ReplayEnd,
        Self::BeginInferred,
        Self::NameInferred,
        Self::BeginStep,
        Self::LaunchReturned,
        Self::CallReturned,
    ];
}

/// The op began during a graph capture.
pub const CAPTURED: u64 = 1 << 5;
/// The op carries on a call that has been counted.
pub const CONTINUATION: u64 = 1 << 6;
/// The launch is a copy engine's.
pub const COPY: u64 = 1 << 7;
/// The launch is made in a HIP call, whose return will be queued.
pub const IN_CALL: u64 = 1 << 28;
/// The call that returns has launched a graph.
pub const OF_GRAPH: u64 = 1 << 29;

/// The lowest four bits hold a kind's low half, and this one the rest.
const HIGH_KIND_SHIFT: u32 = 24;
/// Six bits from here hold the depth of an op that begins, which has neither of the last two flags.
const DEPTH_SHIFT: u32 = 25;
const _: () = assert!(Kind::ALL.len() <= 32);

/// The kind, the flags, the state's context, and the number of an op or a launch.
#[derive(Clone, Copy)]
pub struct Header(pub u64);

impl Header {
    #[inline(always)]
    pub fn new(kind: Kind, state: u64, flags: u64, number: u32) -> Self {
        let kind = kind as u64 & 0xf | (kind as u64 >> 4) << HIGH_KIND_SHIFT;
        Self(kind | state & state::CONTEXT | flags | u64::from(number) << 32)
    }

    #[inline]
    pub fn kind(self) -> Kind {
        Kind::ALL[(self.0 & 0xf | (self.0 >> HIGH_KIND_SHIFT & 1) << 4) as usize]
    }

    /// `depth` counts what is open on the thread's stack, and must be below 64.
    #[inline(always)]
    pub fn at_depth(self, depth: usize) -> Self {
        Self(self.0 | (depth as u64) << DEPTH_SHIFT)
    }

    #[inline]
    pub fn depth(self) -> usize {
        (self.0 >> DEPTH_SHIFT & 63) as usize
    }

    #[inline]
    pub fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    #[inline]
    pub fn number(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub fn phase(self) -> u8 {
        state::phase(self.0)
    }

    #[inline]
    pub fn generation(self) -> u8 {
        state::generation(self.0)
    }
}

/// A [`Cost`] as the C API and the queues hold it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawCost {
    pub flops: u64,
    pub bytes: u64,
    pub precision_code: u32,
}

impl RawCost {
    pub const WORDS: usize = 3;
    const NOT_KNOWN: u64 = u64::MAX;
    pub const UNKNOWN: Self = Self {
        flops: Self::NOT_KNOWN,
        bytes: Self::NOT_KNOWN,
        precision_code: 0,
    };

    #[inline(always)]
    pub fn put(self, cursor: &mut Cursor<'_>) {
        cursor.put(self.flops);
        cursor.put(self.bytes);
        cursor.put(self.precision_code.into());
    }

    pub fn take(cursor: &mut Cursor<'_>) -> Self {
        Self {
            flops: cursor.take(),
            bytes: cursor.take(),
            precision_code: cursor.take() as u32,
        }
    }
}

impl From<Cost> for RawCost {
    #[inline(always)]
    fn from(cost: Cost) -> Self {
        Self {
            flops: cost.flops.unwrap_or(Self::NOT_KNOWN),
            bytes: cost.bytes.unwrap_or(Self::NOT_KNOWN),
            precision_code: Precision::code(cost.precision),
        }
    }
}

impl From<RawCost> for Cost {
    #[inline(always)]
    fn from(raw: RawCost) -> Self {
        let known = |figure: u64| (figure != RawCost::NOT_KNOWN).then_some(figure);
        Self {
            flops: known(raw.flops),
            bytes: known(raw.bytes),
            precision: Precision::from_code(raw.precision_code),
        }
    }
}

/// `cost`, with the figures that `change` knows.
pub fn amended(cost: Cost, change: Cost) -> Cost {
    Cost {
        flops: change.flops.or(cost.flops),
        bytes: change.bytes.or(cost.bytes),
        precision: change.precision.or(cost.precision),
    }
}

pub const SHAPE_WORDS: usize = 4;

#[inline(always)]
pub fn put_shape(shape: &LaunchShape, cursor: &mut Cursor<'_>) {
    for (grid, workgroup) in shape.grid.into_iter().zip(shape.workgroup) {
        cursor.put(u64::from(grid) | u64::from(workgroup) << 32);
    }
    cursor.put(shape.lds_bytes.into());
}

pub fn take_shape(cursor: &mut Cursor<'_>) -> LaunchShape {
    let axes = [cursor.take(), cursor.take(), cursor.take()];
    LaunchShape {
        grid: axes.map(|axis| axis as u32),
        workgroup: axes.map(|axis| (axis >> 32) as u32),
        lds_bytes: cursor.take() as u32,
        scratch_bytes: 0,
    }
}
