//! How the ops of one process nest, by their names, and what each holds.

use std::collections::BTreeMap;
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
                // Most nodes have one part, and there may be very many of them.
                let parts = &mut nodes[node].parts;
                parts.reserve_exact(usize::from(parts.is_empty()));
                parts.push(part);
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
#[derive(Default)]
struct Sides {
    own: Inclusive,
    below: Inclusive,
    /// For FLOPs and for bytes: whether each of its classes declared them.
    declarations: [Declarations; 2],
}

#[derive(Clone, Copy, Default)]
struct Declarations {
    by_some: bool,
    not_by_all: bool,
}

impl Declarations {
    fn with(self, more: Self) -> Self {
        Self {
            by_some: self.by_some || more.by_some,
            not_by_all: self.not_by_all || more.not_by_all,
        }
    }
}

impl Node {
    /// Until now, `whole` has only what lies below.
    fn add_own_parts(&mut self, process: &ProcessTotals, shows_shares: bool) {
        self.has_work_below = !self.whole.is_empty();
        let mut cells = BTreeMap::<Cell, Sides>::new();
        for (cell, below) in std::mem::take(&mut self.whole) {
            cells.entry(cell).or_default().below.merge(&below);
        }
        for part in &self.parts {
            let class = &process.classes[part.class as usize];
            let sides = cells.entry(part.cell.clone()).or_default();
            sides.own.merge(&part.own);
            let amounts = [class.calls.flops, class.calls.bytes];
            for (declarations, amount) in sides.declarations.iter_mut().zip(amounts) {
                // An inferred cost is only that of the call's own kernels.
                let is_declared = class.kind == ClassKind::Op && amount.total().is_some();
                declarations.by_some |= is_declared;
                declarations.not_by_all |= !is_declared;
            }
        }
        // The calls of an op with one phase hold all that is below it, in whichever phase that is.
        let has_one_phase = (self.parts.windows(2)).all(|it| it[0].cell.phase == it[1].cell.phase);
        let mut cells = Vec::from_iter(cells);
        for group in cells.chunk_by_mut(|a, b| has_one_phase || a.0.phase == b.0.phase) {
            let mut group = Vec::from_iter(group.iter_mut().map(|(_, sides)| sides));
            if group.iter().all(|sides| sides.below.dispatches == 0) {
                for sides in group {
                    sides.own = sides.own.without_idle_allowance();
                }
                continue;
            }
            let [flops, bytes] = [0, 1].map(|cost| {
                let of_cells = group.iter().map(|sides| sides.declarations[cost]);
                of_cells.fold(Declarations::default(), Declarations::with)
            });
            for (cost, declarations) in [flops, bytes, flops.with(bytes)].into_iter().enumerate() {
                if declarations.by_some {
                    keep_larger_side(&mut group, cost, declarations.not_by_all, shows_shares);
                }
            }
        }
        self.whole.reserve_exact(cells.len());
        self.whole
            .extend(cells.into_iter().map(|(cell, mut sides)| {
                sides.own.merge(&sides.below);
                (cell, sides.own)
            }));
    }
}

/// A declared cost covers the ops within, so it and theirs are never added up.
fn keep_larger_side(group: &mut [&mut Sides], cost: usize, is_in_part: bool, shows_shares: bool) {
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
                sides.own.costs[cost].add(Some(figure.at_least_if(is_in_part)));
                sides.below.costs[cost] = Sum::default();
            }
            // Its own kernels did some work, but how much of what it declared is not known.
            None if sides.own.dispatches > 0 => sides.own.costs[cost].add(None),
            _ => {}
        }
    }
}
