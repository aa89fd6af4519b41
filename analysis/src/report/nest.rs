//! How the ops of one process nest, by their names, and what each holds.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use rooftrace_format::ClassKind;
use rooftrace_roofline::{Basis, Figure, Sum};

use super::inclusive::Inclusive;
use super::query::Query;
use crate::process::totals::ProcessTotals;

/// No producer goes nearly as deep.
const MAX_DEPTH: usize = 256;

/// What a filter or a split tells work apart by, whatever its op.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    pub phase: Arc<str>,
    /// `None` for the cost of calls that launched nothing.
    pub gpu: Option<u32>,
}

impl Cell {
    pub fn is_kept_by(&self, query: &Query) -> bool {
        let keeps_gpu = (self.gpu).map_or(query.gpus.is_empty(), |gpu| query.keeps_gpu(gpu));
        keeps_gpu && query.keeps_phase(&self.phase)
    }
}

/// What one class launched itself on one GPU.
pub struct Part {
    pub class: u32,
    pub cell: Cell,
    pub calls: u64,
    pub own: Inclusive,
}

/// An op's name within one chain of names.
#[derive(Default)]
pub struct Node {
    pub name: Arc<str>,
    /// The first that has its name and its parent.
    pub class: u32,
    pub parent: Option<usize>,
    pub parent_is_unknown: bool,
    depth: usize,
    pub parts: Vec<Part>,
    pub has_work_below: bool,
    /// Its parts and all below it, ordered by cell.
    pub whole: Vec<(Cell, Inclusive)>,
}

pub struct Nest {
    /// Each comes after its parent.
    pub nodes: Vec<Node>,
}

impl Nest {
    /// `shows_shares` says that a cost which is shared out among cells will be seen in parts.
    pub fn of(process: &ProcessTotals, parts: Vec<Part>, shows_shares: bool) -> Self {
        let (mut nodes, node_of_class) = nodes(process);
        for part in parts {
            if let Some(node) = node_of_class[part.class as usize] {
                nodes[node].parts.push(part);
            }
        }
        for place in (0..nodes.len()).rev() {
            let (earlier, node) = nodes.split_at_mut(place);
            let node = &mut node[0];
            node.add_own_parts(process, shows_shares);
            if let Some(parent) = node.parent {
                let launched = node.whole.iter().filter(|(_, it)| it.dispatches > 0);
                earlier[parent].whole.extend(launched.cloned());
            }
        }
        Self { nodes }
    }

    /// Whether some work may belong below any op.
    pub fn has_strays(&self) -> bool {
        let has_work = |node: &Node| node.whole.iter().any(|(_, it)| it.dispatches > 0);
        (self.nodes.iter()).any(|node| node.parent_is_unknown && has_work(node))
    }

    /// From the inside out.
    pub fn around(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.nodes[node].parent, |&outer| self.nodes[outer].parent)
    }
}

/// Also returns the node of each class, or the one around it if it is no op.
fn nodes(process: &ProcessTotals) -> (Vec<Node>, Vec<Option<usize>>) {
    let (mut nodes, mut of_class) = (Vec::<Node>::new(), Vec::<Option<usize>>::new());
    let mut places = HashMap::default();
    for (number, class) in (0..).zip(&process.classes) {
        let outer = class.calls.within.or(class.parent);
        let outer = outer.and_then(|outer| *of_class.get(outer as usize)?);
        if !class.is_op() {
            of_class.push(outer);
            continue;
        }
        let parent = outer.filter(|&outer| nodes[outer].depth < MAX_DEPTH);
        let parent_is_unknown = parent.is_none() && (class.parent_is_unknown || outer.is_some());
        let place = places.entry((parent, parent_is_unknown, &class.name));
        of_class.push(Some(*place.or_insert_with(|| {
            nodes.push(Node {
                name: class.name.clone(),
                class: number,
                parent,
                parent_is_unknown,
                depth: parent.map_or(0, |parent| nodes[parent].depth + 1),
                ..Node::default()
            });
            nodes.len() - 1
        })));
    }
    (nodes, of_class)
}

/// What a node has in one cell.
struct Sides {
    cell: Cell,
    own: Inclusive,
    below: Inclusive,
}

impl Node {
    /// Until now, `whole` has only what lies below.
    fn add_own_parts(&mut self, process: &ProcessTotals, shows_shares: bool) {
        self.has_work_below = !self.whole.is_empty();
        let nothing = Inclusive::default();
        let below = (self.whole.drain(..)).map(|(cell, below)| (cell, nothing, below));
        let own = (self.parts.iter()).map(|part| (part.cell.clone(), part.own, nothing));
        let sides = |(cell, own, below)| Sides { cell, own, below };
        let mut cells = Vec::from_iter(own.chain(below).map(sides));
        cells.sort_by(|a, b| a.cell.cmp(&b.cell));
        cells.dedup_by(|later, kept| {
            let is_same = later.cell == kept.cell;
            if is_same {
                kept.own.merge(&later.own);
                kept.below.merge(&later.below);
            }
            is_same
        });
        // The calls of an op with one phase hold all that is below it, in whichever phase that is.
        let phases = BTreeSet::from_iter(self.parts.iter().map(|part| &part.cell.phase));
        let is_alike = |a: &Cell, b: &Cell| phases.len() == 1 || a.phase == b.phase;
        for group in cells.chunk_by_mut(|a, b| is_alike(&a.cell, &b.cell)) {
            if group.iter().all(|sides| sides.below.dispatches == 0) {
                for sides in group {
                    sides.own = sides.own.without_idle_allowance();
                }
                continue;
            }
            let parts = (self.parts.iter()).filter(|part| is_alike(&part.cell, &group[0].cell));
            let [flops, bytes] = declarations(process, parts);
            let allowed = (flops.into_iter().chain(bytes)).reduce(|a, b| a && b);
            for (cost, by_every_call) in [flops, bytes, allowed].into_iter().enumerate() {
                if let Some(by_every_call) = by_every_call {
                    keep_larger_side(group, cost, by_every_call, shows_shares);
                }
            }
        }
        self.whole.extend(cells.into_iter().map(|mut sides| {
            sides.own.merge(&sides.below);
            (sides.cell, sides.own)
        }));
    }
}

/// For FLOPs and for bytes: whether every class declared them, or `None` if none did. An inferred
/// cost is no declaration, as it is only that of the call's own kernels.
fn declarations<'a>(
    process: &ProcessTotals,
    parts: impl Iterator<Item = &'a Part>,
) -> [Option<bool>; 2] {
    let (mut by_any, mut by_all) = ([false; 2], [true; 2]);
    for part in parts {
        let class = &process.classes[part.class as usize];
        for (place, amount) in [class.calls.flops, class.calls.bytes].iter().enumerate() {
            let is_declared = class.kind == ClassKind::Op && amount.total().is_some();
            by_any[place] |= is_declared;
            by_all[place] &= is_declared;
        }
    }
    [0, 1].map(|place| by_any[place].then_some(by_all[place]))
}

/// A declared cost covers the ops within, so it and theirs are never added up.
fn keep_larger_side(group: &mut [Sides], cost: usize, by_every_call: bool, shows_shares: bool) {
    let (mut own, mut below) = (Inclusive::default(), Inclusive::default());
    for sides in &*group {
        own.merge(&sides.own);
        below.merge(&sides.below);
    }
    let is_larger = |declared: &Figure| {
        (below.costs[cost].total()).is_none_or(|below| declared.value >= below.value)
    };
    let declared = own.costs[cost].total().filter(is_larger);
    for sides in group {
        sides.own.costs[cost] = Sum::default();
        let dispatches = sides.own.dispatches + sides.below.dispatches;
        match declared {
            Some(mut figure) if dispatches > 0 => {
                let share = dispatches as f64 / (own.dispatches + below.dispatches) as f64;
                figure.value *= share;
                if shows_shares && share < 1.0 {
                    figure.basis = Basis::Estimated;
                }
                sides.own.costs[cost].add(Some(figure.at_least_if(!by_every_call)));
                sides.below.costs[cost] = Sum::default();
            }
            // Its own kernels did some work, but how much of what it declared is not known.
            None if sides.own.dispatches > 0 => sides.own.costs[cost].add(None),
            _ => {}
        }
    }
}
