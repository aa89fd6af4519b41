//! Numbers the classes of ops, within a limit, and gathers the changes to their totals.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use rooftrace_format::totals::OpTotals;
use rooftrace_format::{Class, ClassKind, Event, NameCounters, Period, RangeName};
use rooftrace_roofline::Cost;

use super::calls_delta::CallsDelta;
use super::output::Output;
use super::parents::{self, Parent, Parents};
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

struct Entry {
    key: Arc<[u64]>,
    phase: u8,
    has_precision: bool,
}

pub struct Classes {
    phases: &'static Phases,
    /// The first class that had each key. Those with other parents count towards no limit here.
    number_of_key: HashMap<Arc<[u64]>, u32>,
    entries: Vec<Entry>,
    parents: Parents,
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
            parents: Parents::default(),
            ops_used: (0, 0),
            calls_used: (0, 0),
            counters: NameCounters::default(),
            latest_outside_ops: None,
            changes: BTreeMap::new(),
        }
    }

    /// Overwrites the spare bytes of `label`.
    #[inline]
    fn number(&mut self, label: &mut [u64], phase: u8, parent: Parent, out: &mut Output) -> u32 {
        match self.first_with(label, phase) {
            Some(first) => self.with_parent(first, parent, out),
            None => self.admit(label, phase, parent, out),
        }
    }

    #[inline]
    fn first_with(&self, label: &mut [u64], phase: u8) -> Option<u32> {
        label[0] = label[0] & !(0xff << PHASE_SHIFT) | u64::from(phase) << PHASE_SHIFT;
        self.number_of_key.get(&*label).copied()
    }

    #[inline]
    fn with_parent(&mut self, first: u32, parent: Parent, out: &mut Output) -> u32 {
        let known = self.parents.find(first, parent);
        known.unwrap_or_else(|| self.admit_parent(first, parent, out))
    }

    /// Each label may have one class past the budget, whose parent is unknown.
    #[cold]
    fn admit_parent(&mut self, first: u32, parent: Parent, out: &mut Output) -> u32 {
        let Entry { key, phase, .. } = &self.entries[first as usize];
        let (key, phase) = (key.clone(), *phase);
        let fallback = match (Place::of(&key), parent) {
            _ if self.parents.has_room() => parent,
            (Some(_), Parent::Op(op)) => Parent::Op(self.with_unknown_parent(op, out)),
            _ => Parent::Unknown,
        };
        if fallback == parent {
            return self.write(key, phase, parent, Some(first), out);
        }
        out.warn(parents::TOO_MANY);
        self.with_parent(first, fallback, out)
    }

    /// The same op, or the same call within such an op, where the op around that cannot be told.
    pub fn with_unknown_parent(&mut self, class: u32, out: &mut Output) -> u32 {
        let parent = match (
            Place::of(&self.entries[class as usize].key),
            self.parents.of(class),
        ) {
            (Some(_), Parent::Op(op)) => Parent::Op(self.with_unknown_parent(op, out)),
            (Some(_), _) => return class,
            (None, _) => Parent::Unknown,
        };
        self.with_parent(self.parents.first_twin(class), parent, out)
    }

    /// The parent of the ops within an op of this class.
    #[inline]
    pub fn within(&mut self, op: Option<u32>) -> Parent {
        op.map_or(Parent::None, |op| {
            let name = || label::name_words(&self.entries[op as usize].key);
            self.parents.within(op, name)
        })
    }

    /// The class of an op that continues a call. `around` lies around the continuation.
    pub fn continuation(
        &mut self,
        label: &mut [u64],
        phase: u8,
        around: Parent,
        out: &mut Output,
    ) -> u32 {
        let first = self.first_with(label, phase);
        let parent = first.map_or(around, |first| self.parents.of_continuation(first, around));
        self.number_with_data(label, phase, parent, out).0
    }

    /// A call of the op begins, which may be continued.
    #[inline]
    pub fn note_begin(&mut self, class: u32) {
        self.parents.note_begin(class);
    }

    /// The class of an op, whose label may be a ROCTx range's and is overwritten. Also returns the
    /// data that its name carried.
    #[inline]
    pub fn number_with_data(
        &mut self,
        label: &mut [u64],
        phase: u8,
        parent: Parent,
        out: &mut Output,
    ) -> (u32, Option<RangeName>) {
        let sizes = Sizes(label[0]);
        if !sizes.is_range() {
            return (self.number(label, phase, parent, out), None);
        }
        label[0] = sizes.without_precision().0 | u64::from(phase) << PHASE_SHIFT;
        match self.number_of_key.get(&*label) {
            Some(&first) => (self.with_parent(first, parent, out), None),
            None => self.admit_range(label, phase, parent, out),
        }
    }

    #[inline(never)]
    fn admit_range(
        &mut self,
        key: &[u64],
        phase: u8,
        parent: Parent,
        out: &mut Output,
    ) -> (u32, Option<RangeName>) {
        let range = RangeName::read(&label::decode(key).0);
        self.counters.learn(&range.op);
        let range = self.counters.fold(range);
        if range.attributes.is_empty() {
            return (self.admit(key, phase, parent, out), None);
        }
        let shape = range.shape();
        let label = Label {
            name: range.op.as_bytes(),
            shape: shape.as_bytes(),
            ..Label::default()
        };
        (
            self.number(&mut label.to_words(), phase, parent, out),
            Some(range),
        )
    }

    #[inline]
    pub fn outside_ops(&mut self, phase: u8, out: &mut Output) -> u32 {
        match self.latest_outside_ops {
            Some((known_phase, class)) if known_phase == phase => class,
            _ => {
                let class = self.number(&mut [OUTSIDE_OPS], phase, Parent::None, out);
                self.latest_outside_ops = Some((phase, class));
                class
            }
        }
    }

    /// The class of an inferred call, within the class of the op that the program named.
    #[inline]
    pub fn call(&mut self, label: &mut [u64], op: Option<u32>, phase: u8, out: &mut Output) -> u32 {
        label::set_within(label, op.map(|op| self.parents.first_twin(op)));
        self.number(label, phase, op.map_or(Parent::None, Parent::Op), out)
    }

    pub fn step(&mut self, phase: u8, out: &mut Output) -> u32 {
        let name = u64::from_le_bytes(*b"step\0\0\0\0");
        self.number(
            &mut [STEP | "step".len() as u64, name],
            phase,
            Parent::None,
            out,
        )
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
        self.number(&mut entry.key.to_vec(), phase, self.parents.of(class), out)
    }

    #[cold]
    fn admit(&mut self, key: &[u64], phase: u8, parent: Parent, out: &mut Output) -> u32 {
        if Place::of(key).is_some() {
            return self.admit_call(key, phase, parent, out);
        }
        let is_within = |(classes, words)| self.ops_used.0 < classes && self.ops_used.1 < words;
        if is_within(LIMIT_WITH_SHAPES) || key[0] & (OUTSIDE_OPS | STEP) != 0 {
            return self.define(key, phase, parent, out);
        }
        let mut shapeless = label::without_shape(key);
        if shapeless.len() < key.len() {
            out.warn(
                "there were too many op shapes, so later ones are left out: keep ids out of shapes",
            );
            return self.number(&mut shapeless, phase, parent, out);
        }
        let mut other = Label {
            name: OTHER_OPS,
            ..Label::default()
        }
        .to_words();
        let is_other = key[1..] == other[1..] && Sizes(key[0]).precision_code() == 0;
        if is_within(LIMIT) || is_other {
            return self.define(key, phase, parent, out);
        }
        out.warn(
            "there were too many op names, so later ones are counted as \"(other ops)\": \
             put ids into attributes, not names",
        );
        self.number(&mut other, phase, parent, out)
    }

    fn admit_call(&mut self, key: &[u64], phase: u8, parent: Parent, out: &mut Output) -> u32 {
        let is_within = |(classes, words)| self.calls_used.0 < classes && self.calls_used.1 < words;
        if is_within(CALL_LIMIT_WITH_DIMS) {
            return self.define(key, phase, parent, out);
        }
        let mut sizeless = label::without_dims(key);
        if sizeless.len() < key.len() {
            out.warn(
                "calls into libraries had too many shapes, so later ones lack their sizes, though \
                 not their costs: to see every shape, record for a shorter time",
            );
            return self.number(&mut sizeless, phase, parent, out);
        }
        let other = CallLabel {
            name: OTHER_CALLS,
            ..CallLabel::default()
        };
        if is_within(CALL_LIMIT) || names_of(key).0.as_bytes() == OTHER_CALLS {
            return self.define(key, phase, parent, out);
        }
        out.warn(
            "there were too many kinds of calls into libraries, so later ones are counted as \
             \"(other calls)\": record for a shorter time, or choose fewer libraries with --ops",
        );
        self.call(&mut other.to_words(0), parent.class(), phase, out)
    }

    /// The first class with this key.
    fn define(&mut self, key: &[u64], phase: u8, parent: Parent, out: &mut Output) -> u32 {
        let used = match Place::of(key) {
            Some(_) => &mut self.calls_used,
            None => &mut self.ops_used,
        };
        *used = (used.0 + 1, used.1 + key.len());
        let key = Arc::<[u64]>::from(key);
        let number = self.write(key.clone(), phase, parent, None, out);
        self.number_of_key.insert(key, number);
        number
    }

    /// `first` is an earlier class with this key.
    fn write(
        &mut self,
        key: Arc<[u64]>,
        phase: u8,
        parent: Parent,
        first: Option<u32>,
        out: &mut Output,
    ) -> u32 {
        let (name, shape) = names_of(&key);
        let precision_code = Sizes(key[0]).precision_code().into();
        let place = Place::of(&key);
        let kind = match place {
            Some(_) => ClassKind::Call,
            None if key[0] & STEP != 0 => ClassKind::Step,
            None => ClassKind::Op,
        };
        out.write(Event::Class(&Class {
            name,
            shape,
            phase: self.phases.name(phase),
            precision_code,
            kind: kind.into(),
            within: parent.class().filter(|_| kind == ClassKind::Call),
            role: label::role(&key),
            layer: place.and_then(Place::layer),
            parent: parent.class().filter(|_| kind == ClassKind::Op),
            parent_is_unknown: parent == Parent::Unknown,
        }));
        self.parents.add(first, parent, key.len());
        self.entries.push(Entry {
            key,
            phase,
            has_precision: precision_code != 0,
        });
        self.entries.len() as u32 - 1
    }

    /// A call's slice in the trace does not tell a precision that was learnt late.
    #[inline]
    pub fn note_precision(&mut self, class: u32, period: Period, cost: Cost) {
        if cost.precision.is_some() && !self.entries[class as usize].has_precision {
            self.change(class, period, &CallsDelta::of_precision(cost.precision));
        }
    }

    /// For what no slice tells.
    pub fn change(&mut self, class: u32, period: Period, calls: &CallsDelta) {
        let entry = &mut self.entries[class as usize];
        entry.has_precision |= calls.has_precision();
        self.changes.entry((period, class)).or_default().add(calls);
    }

    pub fn write_changes(&mut self, out: &mut Output) {
        for ((period, class), calls) in std::mem::take(&mut self.changes) {
            calls.into_changes(class, |change| {
                out.write_in(period, Event::ClassChange(change))
            });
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
