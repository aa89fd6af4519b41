//! Numbers the classes of ops, within a limit, and gathers the changes to their totals.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use rooftrace_format::totals::OpTotals;
use rooftrace_format::{Class, ClassChange, ClassKind, Event, NameCounters, Period, RangeName};
use rooftrace_roofline::{Cost, Precision};

use super::output::Output;
use crate::app::label::{self, CallLabel, Label, Place, Sizes};
use crate::app::phases::Phases;
use crate::summary::OpSummary;

/// Numbers of classes, and of their labels' words. Past the first limit, shapes are left out.
const LIMIT_WITH_SHAPES: (usize, usize) = (8192, 96 << 10);
const LIMIT: (usize, usize) = (10_240, 128 << 10);
const OTHER_OPS: &[u8] = b"(other ops)";
/// Inferred calls have limits of their own, so that they never crowd out the program's ops. Each
/// layer of a model adds about twenty classes for each size of batch.
const CALL_LIMIT_WITH_DIMS: (usize, usize) = (32_768, 512 << 10);
const CALL_LIMIT: (usize, usize) = (49_152, 768 << 10);
const OTHER_CALLS: &[u8] = b"(other calls)";

/// A key is a label, with these in the spare bytes of its first word.
const PHASE_SHIFT: u32 = 56;
const OUTSIDE_OPS: u64 = 1 << 48;
const STEP: u64 = 1 << 50;

#[derive(Clone, Copy, Default)]
struct Figure {
    sum: i128,
    calls: i64,
}

impl Figure {
    #[inline]
    fn of(value: Option<u64>) -> Self {
        Self {
            sum: value.unwrap_or(0).into(),
            calls: value.is_some().into(),
        }
    }

    #[inline]
    fn add(&mut self, more: Self, sign: i8) {
        self.sum += more.sum * i128::from(sign);
        self.calls += more.calls * i64::from(sign);
    }
}

/// Calls and costs to add to a class, which become a [`ClassChange`].
#[derive(Clone, Copy, Default)]
pub struct CallsDelta {
    count: u64,
    flops: Figure,
    bytes: Figure,
    precision: Option<Precision>,
}

impl CallsDelta {
    #[inline]
    pub fn one(cost: Cost) -> Self {
        Self {
            count: 1,
            flops: Figure::of(cost.flops),
            bytes: Figure::of(cost.bytes),
            precision: cost.precision,
        }
    }

    pub fn without_costs(self) -> Self {
        Self {
            count: self.count,
            ..Self::default()
        }
    }

    /// What takes its costs back out.
    pub fn costs_withdrawn(self) -> Self {
        let mut change = Self::default();
        change.flops.add(self.flops, -1);
        change.bytes.add(self.bytes, -1);
        change
    }

    /// What turns a call of one cost into a call of another.
    pub fn correction(from: Cost, to: Cost) -> Self {
        let mut change = Self {
            count: 0,
            ..Self::one(to)
        };
        change.flops.add(Figure::of(from.flops), -1);
        change.bytes.add(Figure::of(from.bytes), -1);
        change
    }

    #[inline]
    pub fn add(&mut self, more: &Self) {
        self.count += more.count;
        self.flops.add(more.flops, 1);
        self.bytes.add(more.bytes, 1);
        self.precision = more.precision.or(self.precision);
    }
}

struct Entry {
    key: Arc<[u64]>,
    phase: u8,
    has_precision: bool,
}

pub struct Classes {
    phases: &'static Phases,
    number_of_key: HashMap<Arc<[u64]>, u32>,
    entries: Vec<Entry>,
    /// The numbers of classes and of their words, but for those of inferred calls.
    ops_used: (usize, usize),
    calls_used: (usize, usize),
    counters: NameCounters,
    /// A phase and its class, which spares most dispatches a lookup.
    latest_outside_ops: Option<(u8, u32)>,
    /// Gathered for a chunk's length, so that a replay costs the trace nothing for each op.
    changes: BTreeMap<(Period, u32), CallsDelta>,
}

impl Classes {
    pub fn new(phases: &'static Phases) -> Self {
        Self {
            phases,
            number_of_key: HashMap::default(),
            entries: Vec::new(),
            ops_used: (0, 0),
            calls_used: (0, 0),
            counters: NameCounters::default(),
            latest_outside_ops: None,
            changes: BTreeMap::new(),
        }
    }

    /// Overwrites the spare bytes of `label`.
    #[inline]
    pub fn number(&mut self, label: &mut [u64], phase: u8, out: &mut Output) -> u32 {
        label[0] = label[0] & !(0xff << PHASE_SHIFT) | u64::from(phase) << PHASE_SHIFT;
        match self.number_of_key.get(&*label) {
            Some(&number) => number,
            None => self.admit(label, phase, out),
        }
    }

    /// As [`number`](Self::number), for a label that may be a ROCTx range's. Also returns the data
    /// that its name carried.
    #[inline]
    pub fn number_with_data(
        &mut self,
        label: &mut [u64],
        phase: u8,
        out: &mut Output,
    ) -> (u32, Option<RangeName>) {
        let sizes = Sizes(label[0]);
        if !sizes.is_range() {
            return (self.number(label, phase, out), None);
        }
        label[0] = sizes.without_precision().0 | u64::from(phase) << PHASE_SHIFT;
        match self.number_of_key.get(&*label) {
            Some(&number) => (number, None),
            None => self.admit_range(label, phase, out),
        }
    }

    #[inline(never)]
    fn admit_range(
        &mut self,
        key: &[u64],
        phase: u8,
        out: &mut Output,
    ) -> (u32, Option<RangeName>) {
        let range = RangeName::read(&label::decode(key).0);
        self.counters.learn(&range.op);
        let range = self.counters.fold(range);
        if range.attributes.is_empty() {
            return (self.admit(key, phase, out), None);
        }
        let shape = range.shape();
        let label = Label {
            name: range.op.as_bytes(),
            shape: shape.as_bytes(),
            ..Label::default()
        };
        (self.number(&mut label.to_words(), phase, out), Some(range))
    }

    #[inline]
    pub fn outside_ops(&mut self, phase: u8, out: &mut Output) -> u32 {
        match self.latest_outside_ops {
            Some((known_phase, class)) if known_phase == phase => class,
            _ => {
                let class = self.number(&mut [OUTSIDE_OPS], phase, out);
                self.latest_outside_ops = Some((phase, class));
                class
            }
        }
    }

    /// The class of an inferred call, within the class of the op that the program named.
    #[inline]
    pub fn call(&mut self, label: &mut [u64], op: Option<u32>, phase: u8, out: &mut Output) -> u32 {
        label::set_within(label, op);
        self.number(label, phase, out)
    }

    pub fn step(&mut self, phase: u8, out: &mut Output) -> u32 {
        let name = u64::from_le_bytes(*b"step\0\0\0\0");
        self.number(&mut [STEP | "step".len() as u64, name], phase, out)
    }

    pub fn phase_number(&self, name: &str) -> u8 {
        self.phases.number(name.as_bytes())
    }

    /// That of the op which keeps the class's kernels. Empty for work outside every op.
    pub fn name(&self, class: u32) -> String {
        let op = Place::of(&self.entries[class as usize].key).and_then(Place::within);
        names_of(&self.entries[op.unwrap_or(class) as usize].key).0
    }

    /// The same op in another phase.
    #[inline]
    pub fn in_phase(&mut self, class: u32, phase: u8, out: &mut Output) -> u32 {
        let entry = &self.entries[class as usize];
        if entry.phase == phase {
            return class;
        }
        self.number(&mut entry.key.to_vec(), phase, out)
    }

    #[cold]
    fn admit(&mut self, key: &[u64], phase: u8, out: &mut Output) -> u32 {
        if let Some(place) = Place::of(key) {
            return self.admit_call(key, place, phase, out);
        }
        let is_within = |(classes, words)| self.ops_used.0 < classes && self.ops_used.1 < words;
        if is_within(LIMIT_WITH_SHAPES) || key[0] & (OUTSIDE_OPS | STEP) != 0 {
            return self.define(key, phase, out);
        }
        let mut shapeless = label::without_shape(key);
        if shapeless.len() < key.len() {
            out.warn(
                "there were too many op shapes, so later ones are left out: keep ids out of shapes",
            );
            return self.number(&mut shapeless, phase, out);
        }
        let mut other = Label {
            name: OTHER_OPS,
            ..Label::default()
        }
        .to_words();
        let is_other = key[1..] == other[1..] && Sizes(key[0]).precision_code() == 0;
        if is_within(LIMIT) || is_other {
            return self.define(key, phase, out);
        }
        out.warn(
            "there were too many op names, so later ones are counted as \"(other ops)\": \
             put ids into attributes, not names",
        );
        self.number(&mut other, phase, out)
    }

    fn admit_call(&mut self, key: &[u64], place: Place, phase: u8, out: &mut Output) -> u32 {
        let is_within = |(classes, words)| self.calls_used.0 < classes && self.calls_used.1 < words;
        if is_within(CALL_LIMIT_WITH_DIMS) {
            return self.define(key, phase, out);
        }
        let mut sizeless = label::without_dims(key);
        if sizeless.len() < key.len() {
            out.warn(
                "calls into libraries had too many shapes, so later ones lack their sizes, though \
                 not their costs: to see every shape, record for a shorter time",
            );
            return self.number(&mut sizeless, phase, out);
        }
        let other = CallLabel {
            name: OTHER_CALLS,
            ..CallLabel::default()
        };
        if is_within(CALL_LIMIT) || names_of(key).0.as_bytes() == OTHER_CALLS {
            return self.define(key, phase, out);
        }
        out.warn(
            "there were too many kinds of calls into libraries, so later ones are counted as \
             \"(other calls)\": record for a shorter time, or choose fewer libraries with --ops",
        );
        self.call(&mut other.to_words(0), place.within(), phase, out)
    }

    fn define(&mut self, key: &[u64], phase: u8, out: &mut Output) -> u32 {
        let (name, shape) = names_of(key);
        let precision_code = Sizes(key[0]).precision_code().into();
        let place = Place::of(key);
        let (kind, used) = match place {
            Some(_) => (ClassKind::Call, &mut self.calls_used),
            None if key[0] & STEP != 0 => (ClassKind::Step, &mut self.ops_used),
            None => (ClassKind::Op, &mut self.ops_used),
        };
        *used = (used.0 + 1, used.1 + key.len());
        out.write(Event::Class(&Class {
            name,
            shape,
            phase: self.phases.name(phase),
            precision_code,
            kind: kind.into(),
            within: place.and_then(Place::within),
            role: label::role(key),
            layer: place.and_then(Place::layer),
            ..Class::default()
        }));
        let (number, key) = (self.entries.len() as u32, Arc::<[u64]>::from(key));
        self.number_of_key.insert(key.clone(), number);
        self.entries.push(Entry {
            key,
            phase,
            has_precision: precision_code != 0,
        });
        number
    }

    /// A call's slice in the trace does not tell a precision that was learnt late.
    #[inline]
    pub fn note_precision(&mut self, class: u32, period: Period, cost: Cost) {
        if cost.precision.is_some() && !self.entries[class as usize].has_precision {
            self.change(
                class,
                period,
                &CallsDelta {
                    precision: cost.precision,
                    ..CallsDelta::default()
                },
            );
        }
    }

    /// For what no slice tells.
    pub fn change(&mut self, class: u32, period: Period, calls: &CallsDelta) {
        let entry = &mut self.entries[class as usize];
        entry.has_precision |= calls.precision.is_some();
        self.changes.entry((period, class)).or_default().add(calls);
    }

    pub fn write_changes(&mut self, out: &mut Output) {
        for ((period, class), mut calls) in std::mem::take(&mut self.changes) {
            // A sum that outgrows the field goes in several parts.
            let take_part = |figure: &mut Figure| {
                let part = figure.sum.clamp(i64::MIN.into(), i64::MAX.into());
                figure.sum -= part;
                part as i64
            };
            loop {
                out.write_in(
                    period,
                    Event::ClassChange(&ClassChange {
                        class,
                        calls: std::mem::take(&mut calls.count),
                        flops: take_part(&mut calls.flops),
                        bytes: take_part(&mut calls.bytes),
                        calls_with_flops: std::mem::take(&mut calls.flops.calls),
                        calls_with_bytes: std::mem::take(&mut calls.bytes.calls),
                        precision_code: Precision::code(calls.precision),
                    }),
                );
                if (calls.flops.sum, calls.bytes.sum) == (0, 0) {
                    break;
                }
            }
        }
    }

    /// Merges the totals of each class into those of its name and phase, the longest first.
    pub fn summarise_ops(&self, by_class: &[OpTotals]) -> Vec<OpSummary> {
        let mut by_op: BTreeMap<(String, u8), OpTotals> = BTreeMap::new();
        for (Entry { key, phase, .. }, totals) in self.entries.iter().zip(by_class) {
            if key[0] & (OUTSIDE_OPS | STEP) == 0 && totals.calls + totals.time.dispatches > 0 {
                let name = names_of(key).0;
                by_op
                    .entry((self.counters.folded(&name).unwrap_or(name), *phase))
                    .or_default()
                    .merge(totals);
            }
        }
        let summarise =
            |((name, phase), totals)| OpSummary::new(name, self.phases.name(phase), &totals);
        let mut ops: Vec<_> = by_op.into_iter().map(summarise).collect();
        ops.sort_unstable_by(|a, b| {
            (b.duration_ns, &a.name, &a.phase).cmp(&(a.duration_ns, &b.name, &b.phase))
        });
        ops
    }
}

/// In a trace, the empty name is kept for work outside every op.
fn names_of(key: &[u64]) -> (String, String) {
    match label::decode(key) {
        (name, shape) if name.is_empty() && key[0] & OUTSIDE_OPS == 0 => {
            ("(unnamed)".into(), shape)
        }
        names => names,
    }
}
