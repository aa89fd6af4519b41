//! What a replay adds to a report: an owner for each kernel, and the calls that it stands for.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;
use rooftrace_format::{ClassChange, Event};
use rooftrace_roofline::Cost;

use super::captures::Graph;
use super::catalog::{Catalog, Request};
use super::definitions::Definitions;
use super::launchers::Launchers;
use super::replays::{self, Match};
use super::trace::Work;
use crate::import::classes::Parent;
use crate::units::count_of;

/// Parallel branches may give each replay another order, so not all plans are kept.
const MAX_PLANNED_KERNELS: usize = 1 << 17;

/// Where one piece of work counts.
#[derive(Clone, Copy)]
pub enum Owner {
    /// The op around the call that launched it.
    Caller,
    Captured {
        class: u32,
    },
    /// It fits no captured node.
    Unknown,
}

/// It holds for each replay of the same kernels.
pub struct Plan {
    /// With the request that was captured, if that is certain.
    pub owners: Vec<(Owner, Option<Request>)>,
    calls: Vec<ClassChange>,
    lacks_shapes: bool,
}

/// How an op of a graph fared in a replay.
#[derive(Clone, Copy, Default)]
struct Tally {
    nodes: usize,
    found: usize,
    ran_kernel: bool,
}

pub struct Plans<'a> {
    graphs: &'a [Graph],
    catalog: &'a Catalog,
    by_commands: HashMap<(Parent, Vec<u32>), Rc<Plan>>,
    planned_kernels: usize,
    kernels_without_capture: u64,
    kernels_without_shapes: u64,
}

impl<'a> Plans<'a> {
    pub fn new(graphs: &'a [Graph], catalog: &'a Catalog) -> Self {
        Self {
            graphs,
            catalog,
            by_commands: HashMap::default(),
            planned_kernels: 0,
            kernels_without_capture: 0,
            kernels_without_shapes: 0,
        }
    }

    /// Gives the calls that a replay stands for. `None` if there is no capture at all. `caller`
    /// is the op around the launch, and so around the graph's outermost ops.
    pub fn replay(
        &mut self,
        launched: &[Work],
        caller: Parent,
        launchers: &mut Launchers<'_>,
        out: &mut Definitions<'_, '_>,
    ) -> Result<Option<Rc<Plan>>> {
        let kernels = launched.iter().filter(|work| work.is_kernel(self.catalog));
        let kernels = kernels.count() as u64;
        if self.graphs.is_empty() || launched.is_empty() {
            self.kernels_without_capture += kernels;
            return Ok(None);
        }
        let commands = (
            caller,
            Vec::from_iter(launched.iter().map(|work| work.command)),
        );
        let plan = match self.by_commands.get(&commands) {
            Some(plan) => plan.clone(),
            None => {
                let plan = Rc::new(self.plan(launched, caller, launchers, out)?);
                if self.planned_kernels > MAX_PLANNED_KERNELS {
                    self.by_commands.clear();
                    self.planned_kernels = 0;
                }
                self.planned_kernels += launched.len();
                self.by_commands.insert(commands, plan.clone());
                plan
            }
        };
        self.kernels_without_shapes += kernels * u64::from(plan.lacks_shapes);
        for change in &plan.calls {
            (out.visit)(Event::ClassChange(change))?;
        }
        Ok(Some(plan))
    }

    fn plan(
        &self,
        launched: &[Work],
        caller: Parent,
        launchers: &mut Launchers<'_>,
        out: &mut Definitions<'_, '_>,
    ) -> Result<Plan> {
        let mut plan = Plan {
            owners: vec![(Owner::Unknown, None); launched.len()],
            calls: Vec::new(),
            lacks_shapes: false,
        };
        let Some(found) = replays::find(launched, self.graphs, self.catalog, out.op_names()) else {
            return Ok(plan);
        };
        plan.lacks_shapes = found.is_one_of_several;
        let (ops, has_shapes) = (&found.graph.ops, !plan.lacks_shapes);
        let classes = classes(&found, caller, out)?;
        let mut tallies = vec![Tally::default(); ops.len()];
        for op in found.graph.nodes.iter().filter_map(|node| node.op) {
            tallies[op].nodes += 1;
        }
        for (place, node) in found.nodes.iter().enumerate() {
            let Some(node) = node else { continue };
            let mut owner = Owner::Caller;
            if let Some(op) = node.op {
                owner = Owner::Captured { class: classes[op] };
                tallies[op].found += 1;
                if launched[place].is_kernel(self.catalog) {
                    tallies[op].ran_kernel = true;
                    launchers.add(ops[op].signature);
                }
            }
            let request = has_shapes.then(|| self.catalog.requests[node.request]);
            plan.owners[place] = (owner, request);
        }
        plan.calls = calls(&found, &tallies, &classes, launchers);
        Ok(plan)
    }

    pub fn warnings(self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.kernels_without_capture > 0 {
            warnings.push(format!(
                "graphs replayed {} whose operators are not in the trace. Profile the capture too, \
                 and give its trace with this one; or profile once without graphs",
                count_of(self.kernels_without_capture, "kernel")
            ));
        }
        if self.kernels_without_shapes > 0 {
            warnings.push(format!(
                "several captures with different shapes fit the replays of {}, so their operators \
                 have no costs. Give only the capture of the batch size that ran",
                count_of(self.kernels_without_shapes, "kernel")
            ));
        }
        warnings
    }
}

/// For each op of the graph, nested as in its capture.
fn classes(found: &Match<'_>, caller: Parent, out: &mut Definitions<'_, '_>) -> Result<Vec<u32>> {
    let graph = found.graph;
    let mut classes = Vec::new();
    for (place, op) in graph.ops.iter().enumerate() {
        let mut parent = Parent::Unknown;
        if !found.has_rival[place] {
            parent = caller;
            for outer in Vec::from_iter(graph.around(place)).into_iter().rev() {
                parent = out.as_parent(graph.ops[outer].signature, parent)?;
            }
        }
        classes.push(out.class(op.signature, !found.is_one_of_several, parent)?);
    }
    Ok(classes)
}

/// An op has its cost only if all its own kernels were found.
fn calls(
    found: &Match<'_>,
    tallies: &[Tally],
    classes: &[u32],
    launchers: &Launchers<'_>,
) -> Vec<ClassChange> {
    let has_shapes = !found.is_one_of_several;
    let mut by_class = BTreeMap::<u32, ClassChange>::new();
    for ((op, tally), &class) in found.graph.ops.iter().zip(tallies).zip(classes) {
        if found.is_cut && tally.nodes > 0 && tally.found == 0 {
            continue;
        }
        let cost = match (tally.found == tally.nodes, tally.ran_kernel) {
            (true, true) if has_shapes => op.own_cost,
            (true, false) => launchers.cost_without_kernels(op.signature),
            _ => Cost::UNKNOWN,
        };
        let change = by_class.entry(class).or_default();
        change.class = class;
        change.calls += 1;
        add_figure(cost.flops, &mut change.flops, &mut change.calls_with_flops);
        add_figure(cost.bytes, &mut change.bytes, &mut change.calls_with_bytes);
    }
    by_class.into_values().collect()
}

fn add_figure(figure: Option<u64>, sum: &mut i64, calls_with_it: &mut i64) {
    if let Some(more) = figure.and_then(|figure| sum.checked_add_unsigned(figure)) {
        *sum = more;
        *calls_with_it += 1;
    }
}
