//! The captured graphs that have been replayed, with the costs of their ops as amended.

use std::sync::Arc;

use foldhash::HashMap;
use rooftrace_format::Period;
use rooftrace_roofline::Cost;

use super::calls_delta::CallsDelta;
use super::classes::Classes;
use super::output::Output;
use super::symbols::Symbols;
use super::tickets::{CountedIn, Tickets};
use crate::app::entry::{Header, amended};
use crate::app::label::Place;
use crate::graphs::plan::{Match, Owner, Plan, Work};
use crate::graphs::registry::PlanRegistry;

/// One launch of a replay.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Launched {
    /// Its entry was dropped.
    Unknown,
    Copy,
    Kernel {
        id: u64,
        workgroup_counts: [u32; 3],
    },
}

/// What is open around a replay, and so decides the classes of its ops and calls.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Surroundings {
    pub phase: u8,
    /// That of inferred calls, which a step may set.
    pub call_phase: u8,
    /// The class of the program's own op.
    pub op: Option<u32>,
}

/// Whom a launch of a replay counts for.
pub enum Replayed {
    /// A class.
    For(u32),
    /// Whatever is open around the replay.
    Around,
    Mismatch,
}

impl Replayed {
    /// `of_labels` has the class of each label.
    #[inline]
    pub fn of(
        matched: &Match,
        of_labels: &[u32],
        is_in_op: bool,
        classes: &mut Classes,
        out: &mut Output,
    ) -> Self {
        match matched.owner {
            Owner::Label(label) | Owner::UnknownCall(Some(label)) => {
                let class = of_labels[label as usize];
                Self::For(match matched.parent_is_unknown {
                    true => classes.with_unknown_parent(class, out),
                    false => class,
                })
            }
            Owner::Outside => Self::Around,
            Owner::UnknownCall(None) if is_in_op => Self::Around,
            Owner::UnknownCall(None) | Owner::Unknown => Self::Mismatch,
        }
    }
}

pub struct ReplayedPlan {
    symbols: &'static Symbols,
    pub plan: Arc<Plan>,
    /// By call, as amended.
    costs: Vec<Cost>,
    /// By label: what one replay adds.
    pub calls: Vec<CallsDelta>,
    /// By label, in the surroundings of the latest replay.
    pub classes: Arc<[u32]>,
    surroundings: Option<Surroundings>,
    pub latest: Option<(Header, Period)>,
    group_of: HashMap<Launched, Option<usize>>,
}

pub struct Plans {
    registry: &'static PlanRegistry,
    symbols: &'static Symbols,
    by_id: HashMap<u64, ReplayedPlan>,
    /// A plan's id, and the index of the call.
    call_of_ticket: HashMap<u64, (u64, usize)>,
}

impl Plans {
    pub fn new(registry: &'static PlanRegistry, symbols: &'static Symbols) -> Self {
        Self {
            registry,
            symbols,
            by_id: HashMap::default(),
            call_of_ticket: HashMap::default(),
        }
    }

    pub fn get_mut(&mut self, id: u64) -> Option<&mut ReplayedPlan> {
        self.by_id.get_mut(&id)
    }

    pub fn load(&mut self, id: u64, tickets: &mut Tickets) -> Option<&Plan> {
        if id != 0 && !self.by_id.contains_key(&id) {
            let plan = self.registry.plan(id)?;
            let mut calls = vec![CallsDelta::default(); plan.labels.len()];
            let mut costs = Vec::new();
            for (index, call) in plan.calls.iter().enumerate() {
                let mut cost = call.cost;
                if call.is_kept {
                    cost = tickets
                        .get_mut(call.token)
                        .map_or(cost, |kept| amended(cost, kept.cost));
                    self.call_of_ticket.insert(call.token, (id, index));
                }
                calls[call.label as usize].add(&CallsDelta::one(cost));
                costs.push(cost);
            }
            let (classes, group_of) = Default::default();
            self.by_id.insert(
                id,
                ReplayedPlan {
                    symbols: self.symbols,
                    plan,
                    costs,
                    calls,
                    classes,
                    surroundings: None,
                    latest: None,
                    group_of,
                },
            );
        }
        Some(&self.by_id.get(&id)?.plan)
    }

    pub fn remove(&mut self, id: u64) {
        if self.by_id.remove(&id).is_some() {
            self.call_of_ticket.retain(|_, call| call.0 != id);
        }
        self.registry.remove(id);
    }

    /// Changes a captured op's cost for later replays. Returns its cost until now, and where the
    /// latest replay counted it.
    pub fn amend(&mut self, ticket: u64, change: Cost) -> Option<(Cost, Option<CountedIn>)> {
        let &(id, index) = self.call_of_ticket.get(&ticket)?;
        let replayed = self.by_id.get_mut(&id)?;
        let (before, label) = (
            replayed.costs[index],
            replayed.plan.calls[index].label as usize,
        );
        replayed.costs[index] = amended(before, change);
        replayed.calls[label].add(&CallsDelta::correction(before, replayed.costs[index]));
        let counted_in = |(latest, period): (Header, Period)| CountedIn {
            class: replayed.classes[label],
            generation: latest.generation(),
            period,
        };
        Some((before, replayed.latest.map(counted_in)))
    }
}

impl ReplayedPlan {
    /// `header` began a replay.
    pub fn note_replay(
        &mut self,
        header: Header,
        around: Surroundings,
        period: Period,
        classes: &mut Classes,
        out: &mut Output,
    ) {
        if self.surroundings.replace(around) != Some(around) {
            let mut numbers: Vec<u32> = Vec::new();
            for (mut label, parent) in self.plan.labels.iter().cloned().zip(&self.plan.parents) {
                numbers.push(match Place::of(&label) {
                    Some(place) => {
                        let op = place.within().map(|op| numbers[op as usize]);
                        classes.call(&mut label, op.or(around.op), around.call_phase, out)
                    }
                    None => {
                        let op = parent.map(|op| numbers[op as usize]);
                        let parent = classes.within(op.or(around.op));
                        classes
                            .number_with_data(&mut label, around.phase, parent, out)
                            .0
                    }
                });
            }
            self.classes = numbers.into();
        }
        self.latest = Some((header, period));
    }

    pub fn group(&mut self, launched: Launched) -> Option<usize> {
        *self.group_of.entry(launched).or_insert_with(|| {
            self.plan.group_of(&match launched {
                Launched::Unknown => return None,
                Launched::Copy => Work::Copy,
                Launched::Kernel {
                    id,
                    workgroup_counts,
                } => Work::Kernel {
                    symbol: (*self.symbols.get(id)?.name).into(),
                    workgroup_counts: Some(workgroup_counts),
                },
            })
        })
    }
}

/// For each label, whether its calls must go without their costs: some kernels fit no op and none
/// fit this one, so it would show a cost without a time.
pub fn labels_without_kernels(owners: impl Iterator<Item = Owner>, plan: &Plan) -> Vec<bool> {
    let mut lacks_kernels = vec![true; plan.labels.len()];
    // Labels that differ only in their parents are one op to a reader, and share the answer.
    let first = |label: u32| plan.first_twin[label as usize] as usize;
    let (mut has_unknown_op, mut has_unknown_call) = (false, false);
    for owner in owners {
        match owner {
            Owner::Label(label) => lacks_kernels[first(label)] = false,
            Owner::UnknownCall(op) => {
                has_unknown_call = true;
                if let Some(op) = op {
                    lacks_kernels[first(op)] = false;
                }
            }
            Owner::Unknown => has_unknown_op = true,
            Owner::Outside => {}
        }
    }
    // A call comes after the op around it, which keeps its kernels.
    for (index, label) in plan.labels.iter().enumerate().rev() {
        if first(index as u32) != index {
            continue;
        }
        let place = Place::of(label);
        if let Some(op) = place.and_then(Place::within) {
            lacks_kernels[first(op)] &= lacks_kernels[index];
        }
        lacks_kernels[index] &= has_unknown_op || has_unknown_call && place.is_some();
    }
    let of_label = |&first: &u32| lacks_kernels[first as usize];
    plan.first_twin.iter().map(of_label).collect()
}
