//! Gives the launches of a graph's replay the ops that captured them.

use rooftrace_format::{Moment, Period};

use super::calls::{NO_GRAPH_RECORDS, ReplayedGraph};
use super::launches::{Launches, Stage};
use super::plans::{Launched, Replayed, Surroundings, labels_without_kernels};
use super::tables::Tables;
use crate::app::entry::Header;
use crate::app::state::PAUSED;

/// A replay with more launches is matched as it stands, and the rest get no op.
const MAX_LAUNCHES: usize = 1 << 16;

pub struct Replay {
    header: Header,
    around: Surroundings,
    /// All its launches share it, so that they stay with the calls that it adds.
    pub moment: Moment,
    plan_id: u64,
    /// False if its launches simply belong to the op around it.
    pub has_ops: bool,
    expects_kernels: bool,
    launch_count: usize,
    /// One HIP call stands for all its launches, which are matched as their records come.
    pub is_one_call: bool,
    launches: Vec<(u32, Launched)>,
}

impl Replay {
    pub fn begin(header: Header, around: Surroundings, plan_id: u64, tables: &mut Tables) -> Self {
        let sees_launches = !tables.has_ids_of_calls;
        let plan = tables.plans.load(plan_id, &mut tables.tickets);
        Self {
            header,
            around,
            moment: tables.out.now(),
            plan_id,
            has_ops: plan.is_some_and(|plan| !plan.labels.is_empty()),
            expects_kernels: sees_launches && plan.is_none_or(|plan| plan.kernel_count > 0),
            launch_count: 0,
            is_one_call: false,
            launches: Vec::new(),
        }
    }

    /// Returns the stage in which the launch starts out.
    pub fn add(&mut self, number: u32, is_copy: bool) -> Stage {
        self.launch_count += 1;
        if !self.has_ops {
            return Stage::Attributed;
        }
        if self.launch_count > MAX_LAUNCHES {
            return Stage::Mismatch;
        }
        let launched = if is_copy {
            Launched::Copy
        } else {
            Launched::Unknown
        };
        self.launches.push((number, launched));
        Stage::Undecided
    }

    /// For a back end that sees only the call that launches the graph.
    pub fn as_one_call(&mut self, tables: &mut Tables) -> Option<ReplayedGraph> {
        self.is_one_call = true;
        let replayed = tables.plans.get_mut(self.plan_id)?;
        replayed.note_replay(
            self.header,
            self.around,
            Period::at(self.moment),
            &mut tables.classes,
            &mut tables.out,
        );
        Some(ReplayedGraph {
            plan_id: self.plan_id,
            plan: replayed.plan.clone(),
            classes: replayed.classes.clone(),
            is_in_op: self.around.op.is_some(),
        })
    }

    pub fn identify(&mut self, number: u32, launched: Launched) {
        if let Some(launch) = self.launches.iter_mut().rfind(|launch| launch.0 == number) {
            launch.1 = launched;
        }
    }

    /// Matches the launches so far. `is_whole` tells that recording was on throughout.
    pub fn assign_ops(&mut self, launches: &mut Launches, tables: &mut Tables, is_whole: bool) {
        let Tables {
            plans,
            classes,
            out,
            ..
        } = tables;
        let is_whole = is_whole && !self.header.has(PAUSED);
        if self.launch_count == 0 && self.expects_kernels && is_whole {
            out.warn(NO_GRAPH_RECORDS);
        }
        let replayed = plans.get_mut(self.plan_id);
        let has_launched = std::mem::take(&mut self.is_one_call) || !self.launches.is_empty();
        let Some(replayed) = replayed.filter(|_| has_launched) else {
            return;
        };
        let period = Period::at(self.moment);
        replayed.note_replay(self.header, self.around, period, classes, out);
        let groups: Vec<_> = self
            .launches
            .iter()
            .map(|launch| replayed.group(launch.1))
            .collect();
        let matched = replayed.plan.match_launches(&groups);
        for ((number, _), matched) in self.launches.drain(..).zip(&matched) {
            let Some(launch) = launches.get_mut(number) else {
                continue;
            };
            launch.stage = Stage::Attributed;
            let is_in_op = self.around.op.is_some();
            match Replayed::of(matched, &replayed.classes, is_in_op, classes, out) {
                Replayed::Around => {}
                Replayed::For(class) => launch.class = class,
                Replayed::Mismatch => {
                    launch.stage = Stage::Mismatch;
                    launch.class = classes.outside_ops(self.header.phase(), out);
                }
            }
        }
        if self.header.generation() == tables.generation {
            let owners = matched.iter().map(|each| each.owner);
            let lacks_kernels = labels_without_kernels(owners, &replayed.plan);
            for (label, &calls) in replayed.calls.iter().enumerate() {
                let calls = if lacks_kernels[label] {
                    calls.without_costs()
                } else {
                    calls
                };
                classes.change(replayed.classes[label], period, &calls);
            }
        }
        // Whatever follows cannot be matched by order.
        self.launch_count = MAX_LAUNCHES;
    }
}
