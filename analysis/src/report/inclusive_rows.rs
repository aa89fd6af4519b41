//! Gives each row of a list of ops its inclusive figures.
//!
//! A parent is known by its name alone. So where a split gives an op several rows, and the work
//! below it could be that of any of them, those rows have no inclusive figures.

use std::collections::BTreeSet;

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
    /// `key_of` gives the row of a class, without its GPU.
    pub fn add(
        &mut self,
        process: &ProcessTotals,
        nest: &Nest,
        split: Split,
        query: &Query,
        key_of_class: impl Fn(u32) -> Key,
    ) {
        let is_kept = |cell: &Cell| cell.is_kept_by(query);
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
            let mut own_owners = Vec::new();
            if node.has_work_below {
                let rows = BTreeSet::from_iter(node.parts.iter().map(key_of));
                for (cell, _) in &node.whole {
                    own_owners.push(match rows.is_empty() {
                        _ if !is_kept(cell) => None,
                        // No call of it ended here, but its name may have a row from elsewhere.
                        true => Some(Key {
                            phase: split.phase.then(|| cell.phase.clone()),
                            ..key_of_class(node.class)
                        }),
                        false => self.owner(&rows, cell),
                    });
                }
            }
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
                for part in node.parts.iter().filter(|part| is_kept(&part.cell)) {
                    add(key_of(part), &part.cell, &part.own.without_idle_allowance());
                }
            }
            owners.push(own_owners);
        }
    }

    /// Which of an op's rows has a cell: the one with its phase, or else the only one.
    fn owner(&mut self, rows: &BTreeSet<Key>, cell: &Cell) -> Option<Key> {
        let is_in_phase = |key: &&Key| key.phase.as_ref() == Some(&cell.phase);
        let mut candidates = Vec::from_iter(rows.iter().filter(is_in_phase));
        if candidates.is_empty() {
            candidates.extend(rows);
        }
        if let [only] = candidates[..] {
            return Some(only.clone());
        }
        self.unknown.extend(candidates.into_iter().cloned());
        None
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
