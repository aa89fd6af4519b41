//! Gives ROCTx ranges as ops: each with its class, and in the order of their ends.

use anyhow::Result;
use foldhash::HashMap;
use rooftrace_format::{Class, Event, NameCounters, Op, RangeName};

use super::classes::{Classes, Parent};
use super::markers::{Call, CallId, Markers, Range};
use super::visit::Visit;

pub struct RangeOps {
    markers: Markers,
    counters: NameCounters,
    classes: Classes,
    /// The distinct names and shapes, without parents.
    kinds: Vec<Class>,
    kind_of_message: Vec<u32>,
    /// The first kind of each name.
    kinds_by_name: HashMap<String, u32>,
    /// For work that names its op, and was not seen to be launched in it.
    classes_by_name: HashMap<String, u32>,
    /// The places of the ranges not yet given. The first to end is last.
    coming: Vec<usize>,
}

impl RangeOps {
    /// Defines the classes.
    pub fn new(markers: Markers, visit: &mut Visit<'_>) -> Result<Self> {
        let mut counters = NameCounters::default();
        for message in &markers.messages {
            counters.learn(&RangeName::read(message).op);
        }
        let mut ops = Self {
            markers,
            counters,
            classes: Classes::new(visit)?,
            kinds: Vec::new(),
            kind_of_message: Vec::new(),
            kinds_by_name: HashMap::default(),
            classes_by_name: HashMap::default(),
            coming: Vec::new(),
        };
        ops.read_messages();
        ops.nest(visit)?;
        let crossed = ops.markers.ranges.len() - ops.coming.len();
        if crossed > 0 {
            visit(Event::Warning(&format!(
                "{crossed} ROCTx ranges overlap without nesting, so they and their dispatches \
                 count for no op; use roctxRangePush and roctxRangePop"
            )))?;
        }
        Ok(ops)
    }

    fn read_messages(&mut self) {
        let mut numbers = HashMap::default();
        for message in &self.markers.messages {
            let range = self.counters.fold(RangeName::read(message));
            let kind = Class {
                shape: range.shape(),
                name: range.op,
                ..Class::default()
            };
            let number = *numbers.entry(kind).or_insert_with_key(|kind| {
                let number = self.kinds.len() as u32;
                (self.kinds_by_name.entry(kind.name.clone())).or_insert(number);
                self.kinds.push(kind.clone());
                number
            });
            self.kind_of_message.push(number);
        }
    }

    /// Gives each range its class, and moves apart those of a thread that begin or end together.
    fn nest(&mut self, visit: &mut Visit<'_>) -> Result<()> {
        let ranges = &mut self.markers.ranges;
        // The class of a kind within a parent, and what it is as a parent itself.
        let mut known = HashMap::<(u32, Parent), (u32, Parent)>::default();
        let mut open: Vec<(usize, Parent)> = Vec::new();
        let (mut latest_ns, mut tid) = (0u64, None);
        for place in 0..=ranges.len() {
            let next = ranges
                .get(place)
                .map(|it| (it.tid, it.start_ns, it.crossed));
            if matches!(next, Some((.., true))) {
                continue;
            }
            let is_over = |range: &Range| {
                next.is_none_or(|(tid, start_ns, _)| tid != range.tid || start_ns >= range.end_ns)
            };
            while let Some((ended, _)) = open.pop_if(|(it, _)| is_over(&ranges[*it])) {
                latest_ns = ranges[ended].end_ns.max(latest_ns.saturating_add(1));
                ranges[ended].end_ns = latest_ns;
                self.coming.push(ended);
            }
            let Some(range) = ranges.get_mut(place) else {
                break;
            };
            if tid.replace(range.tid) != Some(range.tid) {
                latest_ns = 0;
            }
            latest_ns = range.start_ns.max(latest_ns.saturating_add(1));
            range.start_ns = latest_ns;
            let parent = open.last().map_or(Parent::None, |&(_, it)| it);
            let key = (self.kind_of_message[range.message], parent);
            let (class, as_parent) = match known.get(&key) {
                Some(&both) => both,
                None => {
                    let kind = &self.kinds[key.0 as usize];
                    let by_name = Class {
                        name: kind.name.clone(),
                        ..Class::default()
                    };
                    let class = self.classes.number(kind.clone(), parent, visit)?;
                    let as_parent = match kind.name.is_empty() {
                        true => parent,
                        false => Parent::Class(self.classes.number(by_name, parent, visit)?),
                    };
                    *known.entry(key).or_insert((class, as_parent))
                }
            };
            range.class = class;
            open.push((place, as_parent));
        }
        self.coming.sort_by_key(|&place| ranges[place].end_ns);
        self.coming.reverse();
        Ok(())
    }

    pub fn has_ops(&self) -> bool {
        self.markers.ranges.iter().any(|range| !range.crossed)
    }

    pub fn range_of(&self, call: CallId, tid: Option<u32>) -> Option<&Range> {
        self.markers.range_of(call, tid)
    }

    /// The class for work whose record names its op. Only its `launch` can tell the ops around it.
    pub fn class_named(
        &mut self,
        op: &str,
        launch: Option<Call>,
        visit: &mut Visit<'_>,
    ) -> Result<u32> {
        /// An op keeps the work of the inferred calls within it, which are ranges too.
        const MAX_INNER_RANGES: usize = 8;
        let around = (launch.into_iter()).flat_map(|call| self.markers.ranges_around(call));
        let is_it = |range: &&Range| {
            !range.crossed && self.kinds[self.kind_of_message[range.message] as usize].name == op
        };
        if let Some(range) = around.take(MAX_INNER_RANGES).find(is_it) {
            return Ok(range.class);
        }
        if let Some(&known) = self.classes_by_name.get(op) {
            return Ok(known);
        }
        let kind = self.kinds_by_name.get(op);
        let shape = kind.map(|&kind| self.kinds[kind as usize].shape.clone());
        let class = Class {
            name: op.to_owned(),
            shape: shape.unwrap_or_default(),
            ..Class::default()
        };
        let number = self.classes.number(class, Parent::Unknown, visit)?;
        self.classes_by_name.insert(op.to_owned(), number);
        Ok(number)
    }

    pub fn next_end_ns(&self) -> Option<u64> {
        Some(self.markers.ranges[*self.coming.last()?].end_ns)
    }

    pub fn give_next(&mut self, visit: &mut Visit<'_>) -> Result<()> {
        let Some(range) = self.coming.pop().map(|place| &self.markers.ranges[place]) else {
            return Ok(());
        };
        // Messages are parsed again, as their attributes would take more memory.
        let name = (self.counters).fold(RangeName::read(&self.markers.messages[range.message]));
        visit(Event::Op(Op {
            start_ns: range.start_ns,
            end_ns: range.end_ns,
            tid: range.tid,
            class: range.class,
            role: range.role,
            flops: name.flops(),
            attributes: &name.attributes,
            ..Op::default()
        }))
    }
}
