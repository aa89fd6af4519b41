//! The ops of a run as a tree of names, with the time and cost below each.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;

use super::inclusive::Inclusive;
use super::nest::Nest;
use super::query::Query;

const MAX_NODES: usize = 2000;

/// The ops that have GPU time within them. It sums over ranks, GPUs, phases and shapes, as far as
/// the query keeps them. A filter by name keeps the ops around and within those that match.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OpTree {
    /// Each is followed by those below it, and siblings come longest first.
    pub nodes: Vec<OpNode>,
    /// How many shorter ones were left out. Their time still counts for the ops around them.
    pub omitted: usize,
}

/// The calls of one name within one chain of names.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OpNode {
    pub name: Arc<str>,
    /// 0 outside every other op.
    pub depth: usize,
    /// Its depth is 0 only because the trace does not tell what lay around it.
    pub parent_is_unknown: bool,
    pub calls: u64,
    /// Those that it launched itself or through inferred calls.
    pub dispatches: u64,
    /// The time of those.
    pub duration_ns: u64,
    pub inclusive: Inclusive,
}

impl OpTree {
    /// Whether any op has the time of another within it.
    pub fn nests(&self) -> bool {
        (self.nodes.iter()).any(|node| node.inclusive.dispatches > node.dispatches)
    }

    /// Only so many nodes, those with the most inclusive time.
    pub fn longest(&self, count: usize) -> Self {
        // Of equals the earlier is kept, so no node loses its parent.
        let mut places = Vec::from_iter(0..self.nodes.len());
        places.sort_by_key(|&place| Reverse(self.nodes[place].inclusive.duration_ns));
        places.truncate(count);
        places.sort_unstable();
        Self {
            omitted: self.omitted + self.nodes.len() - places.len(),
            nodes: Vec::from_iter(places.into_iter().map(|place| self.nodes[place].clone())),
        }
    }
}

#[derive(Default)]
pub struct TreeBuilder {
    /// Each with its parent, which comes earlier.
    nodes: Vec<(Option<usize>, OpNode)>,
    places: HashMap<(Option<usize>, bool, Arc<str>), usize>,
    has_strays: bool,
}

impl TreeBuilder {
    pub fn add(&mut self, nest: &Nest, query: &Query) {
        self.has_strays |= nest.has_strays();
        let mut places = Vec::<usize>::new();
        for node in &nest.nodes {
            let parent = node.parent.map(|parent| places[parent]);
            let place = (self.places).entry((parent, node.parent_is_unknown, node.name.clone()));
            let place = *place.or_insert_with(|| {
                let new = OpNode {
                    name: node.name.clone(),
                    depth: parent.map_or(0, |parent| self.nodes[parent].1.depth + 1),
                    parent_is_unknown: node.parent_is_unknown,
                    ..OpNode::default()
                };
                self.nodes.push((parent, new));
                self.nodes.len() - 1
            });
            places.push(place);
            let sum = &mut self.nodes[place].1;
            let kept = Vec::from_iter(node.whole.iter().filter(|it| it.0.is_kept_by(query)));
            if kept.iter().all(|(_, whole)| whole.dispatches == 0) && !query.gpus.is_empty() {
                continue;
            }
            kept.iter().for_each(|(_, it)| sum.inclusive.merge(it));
            for part in &node.parts {
                // Calls that launched nothing themselves belong to no GPU.
                let cell = &part.cell;
                if query.keeps_phase(&cell.phase) && cell.gpu.is_none_or(|it| query.keeps_gpu(it)) {
                    sum.calls = sum.calls.saturating_add(part.calls);
                    sum.dispatches += part.own.dispatches;
                    sum.duration_ns = sum.duration_ns.saturating_add(part.own.duration_ns);
                }
            }
        }
    }

    pub fn finish(mut self, query: &Query) -> OpTree {
        let mut children = vec![Vec::new(); self.nodes.len()];
        let mut roots = Vec::new();
        for (place, is_shown) in self.shown(query).into_iter().enumerate() {
            match self.nodes[place].0 {
                _ if !is_shown => {}
                Some(parent) => children[parent].push(place),
                None => roots.push(place),
            }
        }
        for siblings in children.iter_mut().chain([&mut roots]) {
            siblings.sort_by_key(|&place| {
                let node = &self.nodes[place].1;
                (node.inclusive.duration_ns, Reverse(&node.name))
            });
        }
        let (mut tree, mut coming) = (OpTree::default(), roots);
        while let Some(place) = coming.pop() {
            let mut node = std::mem::take(&mut self.nodes[place].1);
            node.inclusive.is_lower_bound = self.has_strays;
            tree.nodes.push(node);
            coming.append(&mut children[place]);
        }
        tree.longest(MAX_NODES)
    }

    fn shown(&self, query: &Query) -> Vec<bool> {
        let mut is_within_match = Vec::<bool>::new();
        for (parent, node) in &self.nodes {
            let is_within = parent.is_some_and(|parent| is_within_match[parent]);
            is_within_match.push(is_within || query.keeps_name(&node.name));
        }
        let mut shown = is_within_match;
        for (place, (parent, node)) in self.nodes.iter().enumerate().rev() {
            shown[place] &= node.inclusive.dispatches > 0;
            if let Some(parent) = *parent {
                shown[parent] |= shown[place];
            }
        }
        shown
    }
}
