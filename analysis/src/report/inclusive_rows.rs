//! Gives each row of a list of ops its inclusive figures.
//!
//! A parent is known by its name alone. So where a split gives an op several rows, and the work
//! below it could be that of any of them, those rows have no inclusive figures.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::inclusive::Inclusive;
use super::nest::{Cell, Nest, Node, Part};
use super::query::{Query, Split};
use super::row::{Key, Row};
use crate::process::totals::ProcessTotals;

#[derive(Default)]
pub struct InclusiveRows {
    known: HashMap<Key, Inclusive>,
    /// Without their GPUs.
    unknown: HashSet<Key>,
    has_strays: bool,
}

impl InclusiveRows {
    /// `key_of_class` gives the row of a class, without its GPU.
    pub fn add(
        &mut self,
        process: &ProcessTotals,
        nest: &Nest,
        split: Split,
        query: &Query,
        key_of_class: impl Fn(u32) -> Key,
    ) {
        let key_of = |part: &Part| key_of_class(part.class);
        if !process.nesting_is_known {
            let parts = nest.nodes.iter().flat_map(|node| &node.parts);
            self.unknown.extend(parts.map(key_of));
            return;
        }
        self.has_strays |= nest.has_strays();
        // For each cell of each node with work below it, the row that has it.
        let mut owners = Vec::<Vec<Option<Key>>>::new();
        for (place, node) in nest.nodes.iter().enumerate() {
            let own_owners = match node.has_work_below {
                true => self.owners(node, split, query, &key_of_class),
                false => Vec::new(),
            };
            let namesakes = nest.around(place);
            let namesakes =
                Vec::from_iter(namesakes.filter(|&it| nest.nodes[it].name == node.name));
            let mut add = |key: Key, cell: &Cell, figures: &Inclusive| {
                let has_it = |&outer: &usize| {
                    place_of(&nest.nodes[outer], cell)
                        .and_then(|place| owners[outer].get(place)?.as_ref())
                        == Some(&key)
                };
                if !namesakes.iter().any(has_it) {
                    let gpu = cell.gpu.filter(|_| split.gpu);
                    let sum = self.known.entry(Key { gpu, ..key }).or_default();
                    sum.merge(figures);
                }
            };
            if node.has_work_below {
                for ((cell, whole), owner) in node.whole.iter().zip(&own_owners) {
                    owner.iter().for_each(|key| add(key.clone(), cell, whole));
                }
            } else {
                for part in node.parts.iter().filter(|part| part.cell.is_kept_by(query)) {
                    add(key_of(part), &part.cell, &part.own.without_idle_allowance());
                }
            }
            owners.push(own_owners);
        }
    }

    /// Which of an op's rows has each of its cells: the one with its phase, or else the only one.
    fn owners(
        &mut self,
        node: &Node,
        split: Split,
        query: &Query,
        key_of_class: impl Fn(u32) -> Key,
    ) -> Vec<Option<Key>> {
        // By phase, and all of them under `None`.
        let mut rows = HashMap::<Option<Arc<str>>, HashSet<Key>>::default();
        for key in node.parts.iter().map(|part| key_of_class(part.class)) {
            rows.entry(None).or_default().insert(key.clone());
            rows.entry(key.phase.clone()).or_default().insert(key);
        }
        let owner = |(cell, _): &(Cell, _)| {
            if !cell.is_kept_by(query) {
                return None;
            }
            let phase = split.phase.then(|| cell.phase.clone());
            let choice = phase.clone().filter(|_| rows.contains_key(&phase));
            match rows.get_mut(&choice) {
                // No call of it ended here, but its name may have a row from elsewhere.
                None => Some(Key {
                    phase,
                    ..key_of_class(node.class)
                }),
                Some(rows) if rows.len() == 1 => rows.iter().next().cloned(),
                Some(rows) => {
                    self.unknown.extend(std::mem::take(rows));
                    None
                }
            }
        };
        node.whole.iter().map(owner).collect()
    }

    /// An op that launched nothing itself has one row for all GPUs.
    pub fn give_to(mut self, rows: &mut [Row]) {
        let without_gpu = |key: &Key| Key {
            gpu: None,
            ..key.clone()
        };
        for row in rows.iter_mut().filter(|row| row.key.gpu.is_some()) {
            row.inclusive = self.known.remove(&row.key);
        }
        let mut rest = Vec::from_iter(self.known.extract_if(|key, _| key.gpu.is_some()));
        rest.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (key, figures) in rest {
            (self.known.entry(without_gpu(&key)).or_default()).merge(&figures);
        }
        for row in rows {
            let found = row.inclusive.or_else(|| self.known.remove(&row.key));
            let mut figures = found.unwrap_or_default();
            figures.is_lower_bound = self.has_strays;
            row.inclusive = (!self.unknown.contains(&without_gpu(&row.key))).then_some(figures);
        }
    }
}

fn place_of(node: &Node, cell: &Cell) -> Option<usize> {
    node.whole.binary_search_by(|(own, _)| own.cmp(cell)).ok()
}
