//! What a captured graph will launch, and for which ops.
//!
//! A replay's launches do not name their nodes, and their order is not that of capture. So they
//! are matched in order among those of one kernel and grid, where the graph fixes that order.

use foldhash::HashMap;
use rooftrace_format::LaunchShape;
use rooftrace_roofline::Cost;

use super::order::Order;
use crate::app::label::{self, Place};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    Kernel {
        symbol: Box<[u8]>,
        /// `None` stands for any grid.
        workgroup_counts: Option<[u32; 3]>,
    },
    /// By a copy engine, or by one of HIP's own kernels.
    Copy,
    Fill,
    /// A node that may launch anything.
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// An index into [`Plan::labels`].
    Label(u32),
    /// Captured outside every op, so it belongs to the op around the replay.
    Outside,
    /// Its inferred call cannot be told, but its op can: a label, or else that around the replay.
    UnknownCall(Option<u32>),
    Unknown,
}

impl Owner {
    pub fn label(self) -> Option<u32> {
        match self {
            Self::Label(label) => Some(label),
            _ => None,
        }
    }
}

/// What a launch of a replay is, as far as the nodes that it may be agree.
#[derive(Clone, Copy)]
pub struct Match {
    pub owner: Owner,
    /// The nodes agree on their op, but not on the ops around it.
    pub parent_is_unknown: bool,
    pub shape: LaunchShape,
}

pub struct Node {
    /// `None` for a node that only orders others.
    pub work: Option<Work>,
    pub owner: Owner,
    pub shape: LaunchShape,
}

#[derive(Clone)]
pub struct CapturedCall {
    pub label: u32,
    pub cost: Cost,
    pub token: u64,
    /// Its token is in use as a ticket.
    pub is_kept: bool,
}

/// The nodes that a replay's launches cannot tell apart.
struct Group {
    /// In order of launch. Where the order is open, what the nodes disagree on is unknown.
    launches: Vec<Match>,
    /// What all of them agree on.
    common: Match,
    /// The numbers of launches for which `common` holds.
    plausible_counts: std::ops::RangeInclusive<usize>,
}

/// The op that the program named, for a node that may be an inferred call's.
fn op_of(owner: Owner, labels: &[Vec<u64>]) -> Owner {
    match owner {
        Owner::Label(label) => match Place::of(&labels[label as usize]) {
            Some(place) => Owner::UnknownCall(place.within()),
            None => Owner::UnknownCall(Some(label)),
        },
        Owner::Outside => Owner::UnknownCall(None),
        unknown => unknown,
    }
}

#[derive(Default)]
pub struct Plan {
    /// That of an inferred call names the op around it by an earlier index.
    pub labels: Vec<Vec<u64>>,
    /// For each op's label, the earlier one of the op that was captured around it.
    pub parents: Vec<Option<u32>>,
    /// For each label, the first that differs from it at most in the ops around its op.
    pub first_twin: Vec<u32>,
    first_with_words: HashMap<Vec<u64>, u32>,
    pub calls: Vec<CapturedCall>,
    groups: Vec<Group>,
    group_of_work: HashMap<Work, usize>,
    /// Its kernel nodes, not counting those within child graphs.
    pub kernel_count: usize,
    pub has_opaque_nodes: bool,
}

impl Plan {
    /// Returns its index.
    pub fn add_label(&mut self, label: Vec<u64>, parent: Option<u32>) -> u32 {
        let (index, mut words) = (self.labels.len() as u32, label.clone());
        if let Some(op) = Place::of(&words).and_then(Place::within) {
            label::set_within(&mut words, Some(self.first_twin[op as usize]));
        }
        (self.first_twin).push(*self.first_with_words.entry(words).or_insert(index));
        self.labels.push(label);
        self.parents.push(parent);
        index
    }

    fn in_common(&self, nodes: &[Node], members: &[usize]) -> Match {
        fn agreed<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
            values
                .next()
                .filter(|first| values.all(|other| other == *first))
        }
        let members = || members.iter().map(|&member| &nodes[member]);
        let first_twin = |owner| match owner {
            Owner::Label(label) => Owner::Label(self.first_twin[label as usize]),
            Owner::UnknownCall(op) => Owner::UnknownCall(op.map(|op| self.first_twin[op as usize])),
            other => other,
        };
        let agreed_owner = |of: &dyn Fn(Owner) -> Owner| {
            let owners = || members().map(|node| of(node.owner));
            let in_any_parent = || Some((agreed(owners().map(first_twin))?, true));
            agreed(owners())
                .map(|owner| (owner, false))
                .or_else(in_any_parent)
        };
        let (owner, parent_is_unknown) = agreed_owner(&|owner| owner)
            .or_else(|| agreed_owner(&|owner| op_of(owner, &self.labels)))
            .unwrap_or((Owner::Unknown, false));
        Match {
            owner,
            parent_is_unknown,
            shape: agreed(members().map(|node| node.shape)).unwrap_or_default(),
        }
    }

    /// Adds a graph's nodes, which `edges` names by index.
    pub fn add_nodes(&mut self, nodes: &[Node], edges: &[(usize, usize)]) {
        self.first_with_words = HashMap::default();
        let order = Order::new(nodes.len(), edges);
        let mut members: HashMap<Work, Vec<usize>> = HashMap::default();
        for &node in &order.sorted {
            let Some(work) = &nodes[node].work else {
                continue;
            };
            members.entry(work.clone()).or_default().push(node);
            if let Some(any_grid) = work.with_any_grid() {
                members.entry(any_grid).or_default().push(node);
                self.kernel_count += 1;
            }
        }
        self.has_opaque_nodes = members.remove(&Work::Opaque).is_some();

        for (work, members) in members {
            let runs = order.runs(&members);
            let in_common = |members: &[usize]| self.in_common(nodes, members);
            let of_run = |run: &&[usize]| std::iter::repeat_n(in_common(run), run.len());
            let group = Group {
                launches: runs.iter().flat_map(of_run).collect(),
                common: in_common(&members),
                plausible_counts: match work {
                    _ if self.has_opaque_nodes => 0..=0,
                    Work::Kernel { .. } => 1..=members.len(),
                    // HIP splits some copies and fills into several launches.
                    _ => 1..=usize::MAX,
                },
            };
            self.groups.push(group);
            self.group_of_work.insert(work, self.groups.len() - 1);
        }
    }

    /// The owner and the captured shape of each launch of a replay, given their groups in order.
    pub fn match_launches(&self, groups: &[Option<usize>]) -> Vec<Match> {
        // For each group: its launches, and how many of them have been matched.
        let mut counts = vec![(0, 0); self.groups.len()];
        groups
            .iter()
            .flatten()
            .for_each(|&group| counts[group].0 += 1);
        let mut next_of = |index: usize| {
            let (group, (count, position)) = (&self.groups[index], counts[index]);
            counts[index].1 += 1;
            match count == group.launches.len() {
                true => Some(group.launches[position]),
                false => group
                    .plausible_counts
                    .contains(&count)
                    .then_some(group.common),
            }
        };
        let unknown = Match {
            owner: Owner::Unknown,
            parent_is_unknown: false,
            shape: LaunchShape::default(),
        };
        let has_only_calls = self.has_only_calls();
        let matched =
            groups.iter().map(
                |group| match group.and_then(&mut next_of).unwrap_or(unknown) {
                    matched if matched.owner == Owner::Unknown && has_only_calls => Match {
                        owner: Owner::UnknownCall(None),
                        ..matched
                    },
                    matched => matched,
                },
            );
        matched.collect()
    }

    /// Whether it has inferred calls, and no op that the program named.
    fn has_only_calls(&self) -> bool {
        !self.labels.is_empty() && (self.labels.iter()).all(|label| Place::of(label).is_some())
    }

    /// The group of a launch. A grid that was changed after capture falls back on the name.
    pub fn group_of(&self, work: &Work) -> Option<usize> {
        let find = |work: &Work| self.group_of_work.get(work).copied();
        find(work).or_else(|| match work {
            Work::Kernel { symbol, .. } if symbol.starts_with(b"__amd_rocclr_copy") => {
                find(&Work::Copy)
            }
            Work::Kernel { symbol, .. } if symbol.starts_with(b"__amd_rocclr_fill") => {
                find(&Work::Fill)
            }
            _ => find(&work.with_any_grid()?),
        })
    }
}

impl Work {
    fn with_any_grid(&self) -> Option<Self> {
        let Self::Kernel { symbol, .. } = self else {
            return None;
        };
        Some(Self::Kernel {
            symbol: symbol.clone(),
            workgroup_counts: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Owner::*, *};

    fn kernel(name: &str, workgroups: u32) -> Work {
        Work::Kernel {
            symbol: name.as_bytes().into(),
            workgroup_counts: Some([workgroups, 1, 1]),
        }
    }

    fn owners(
        nodes: &[(Work, u32)],
        edges: &[(usize, usize)],
        work: Work,
        count: usize,
    ) -> Vec<Owner> {
        let node = |(work, label): &(Work, u32)| Node {
            work: Some(work.clone()),
            owner: Label(*label),
            shape: LaunchShape::default(),
        };
        let mut plan = Plan::default();
        for name in 0..8 {
            plan.add_label(vec![1, name], None);
        }
        plan.add_nodes(&nodes.iter().map(node).collect::<Vec<_>>(), edges);
        let matched = plan.match_launches(&vec![plan.group_of(&work); count]);
        matched.into_iter().map(|each| each.owner).collect()
    }

    #[test]
    fn identical_kernels_match_only_where_their_order_is_fixed() {
        let nodes = [0, 1, 2].map(|label| (kernel("k", 1), label));
        let matched = |edges, count| owners(&nodes, edges, kernel("k", 1), count);
        assert_eq!(
            matched(&[(0, 1), (1, 2)], 3),
            [Label(0), Label(1), Label(2)]
        );
        assert_eq!(matched(&[(0, 1), (0, 2)], 3), [Label(0), Unknown, Unknown]);
        assert_eq!(matched(&[(0, 1), (1, 2)], 2), [Unknown, Unknown]);
    }

    #[test]
    fn a_changed_grid_matches_only_a_kernel_of_one_op() {
        let nodes = [
            (kernel("a", 1), 0),
            (kernel("b", 1), 1),
            (kernel("b", 2), 2),
        ];
        let matched = |work| owners(&nodes, &[(0, 1), (1, 2)], work, 1);
        assert_eq!(matched(kernel("a", 9)), [Label(0)]);
        assert_eq!(matched(kernel("b", 9)), [Unknown]);
    }

    #[test]
    fn a_copy_node_matches_the_kernel_that_it_becomes() {
        let copies = owners(
            &[(Work::Copy, 7)],
            &[],
            kernel("__amd_rocclr_copyBuffer", 4),
            2,
        );
        assert_eq!(copies, [Label(7), Label(7)]);
    }
}
