//! An op that has begun, and the slices that are written for it.

use rooftrace_format::{ClassKind, Event, Moment, Op, OpRole, Period};
use rooftrace_roofline::{Cost, Precision};

use super::tables::Tables;
use super::tickets::CountedIn;
use crate::app::entry::{CAPTURED, CONTINUATION, Header, RawCost, amended};
use crate::app::state::PAUSED;

/// An op's later launches still count for it, but Perfetto draws no arrow to them.
const MAX_ARROWS: usize = 64;

pub const NO_CLASS: u32 = u32::MAX;

pub struct OpenOp {
    pub header: Header,
    pub token: u64,
    pub kind: ClassKind,
    /// An inferred call has none until its slice is written, and none without a name.
    pub class: u32,
    /// Distinct on its thread, so of two open ops the later one is the inner.
    pub begin_ns: u64,
    /// How many ops around it on the stack the collector never heard of.
    pub hidden_around: u8,
    /// Where its next slice starts.
    pub start_ns: u64,
    begun: Moment,
    /// From its own first launch to its own last.
    launched: Option<Period>,
    pub cost: Cost,
    pub has_ticket: bool,
    /// It, or an op within it, has launched something.
    pub has_launched: bool,
    pub arrows: Vec<u64>,
    pub attributes: Vec<(String, String)>,
}

/// Of an op that began during a pause, only a part of the work can be recorded.
#[inline]
pub fn recorded_cost(begin: Header, cost: RawCost) -> Cost {
    match begin.has(PAUSED) {
        true => Cost {
            precision: Precision::from_code(cost.precision_code),
            ..Cost::UNKNOWN
        },
        false => cost.into(),
    }
}

impl OpenOp {
    #[inline]
    pub fn new(
        header: Header,
        token: u64,
        class: u32,
        start_ns: u64,
        begun: Moment,
        cost: RawCost,
        arrows: Vec<u64>,
    ) -> Self {
        Self {
            header,
            token,
            kind: ClassKind::Op,
            class,
            begin_ns: start_ns,
            hidden_around: 0,
            start_ns,
            begun,
            launched: None,
            cost: recorded_cost(header, cost),
            has_ticket: false,
            has_launched: false,
            arrows,
            attributes: Vec::new(),
        }
    }

    #[inline]
    pub fn note_launch(&mut self, moment: Moment) {
        self.launched.get_or_insert(Period::at(moment)).last = moment;
        self.has_launched = true;
    }

    /// Returns the id of the arrow to the launch, or 0.
    #[inline]
    pub fn add_launch(&mut self, moment: Moment, last_arrow: &mut u64) -> u64 {
        self.note_launch(moment);
        if self.arrows.len() == MAX_ARROWS {
            return 0;
        }
        *last_arrow += 1;
        self.arrows.push(*last_arrow);
        *last_arrow
    }

    /// An op that began during a pause is left out, unless it has launched something since.
    #[inline]
    pub fn is_written(&self) -> bool {
        (!self.header.has(PAUSED) || self.has_launched) && self.class != NO_CLASS
    }

    /// The last slice of an op is the one that counts, as its cost is final only then.
    #[inline]
    pub fn write_slice(&mut self, tid: u32, end_ns: u64, is_last: bool, tables: &mut Tables) {
        let header = self.header;
        let role = if header.has(CAPTURED) && !self.has_launched {
            OpRole::Captured
        } else if header.has(CONTINUATION) || !is_last {
            OpRole::Continuation
        } else if header.generation() != tables.generation {
            OpRole::BeforeReset
        } else {
            OpRole::Call
        };
        let period = self.launched.unwrap_or(match header.has(PAUSED) {
            true => Period::at(tables.out.now()),
            false => Period::at(self.begun),
        });
        let counts = self.is_written() && role == OpRole::Call;
        if is_last
            && self.has_ticket
            && let Some(kept) = tables.tickets.get_mut(self.token)
        {
            self.cost = amended(self.cost, kept.cost);
            kept.cost = self.cost;
            kept.counted_in = counts.then_some(CountedIn {
                class: self.class,
                generation: tables.generation,
                period,
            });
        }
        if counts {
            tables.classes.note_precision(self.class, period, self.cost);
        }
        if self.is_written() {
            tables.out.write_in(
                period,
                Event::Op(Op {
                    start_ns: self.start_ns,
                    end_ns,
                    tid,
                    class: self.class,
                    role,
                    flops: self.cost.flops,
                    bytes: self.cost.bytes,
                    launches: &self.arrows,
                    attributes: &self.attributes,
                }),
            );
        }
        self.arrows.clear();
    }
}
