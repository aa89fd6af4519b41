//! Gives the records of HIP's own callback the ops and the shapes of the calls that made them.

use rooftrace_format::{LaunchShape, Moment, Origin, Period, Unattributed};

use super::calls::{Call, CalledWork, PendingReplay};
use super::inbox::{GpuRecord, GpuWork};
use super::plans::{Replayed, labels_without_kernels};
use super::tables::Tables;
use crate::graphs::plan::Work;

/// HIP reports a batch at once, so this long after a replay's last kernel its copies have come too.
const BATCH_NS: u64 = 2_000_000;
/// A replay that lacks kernels is matched as it stands, this long after its latest record.
const PATIENCE_NS: u64 = 1_000_000_000;
const MAX_CACHED_GROUPS: usize = 1 << 15;

impl Tables {
    pub fn take_call_record(&mut self, record: GpuRecord, now_ns: u64) {
        let (key, mut origin) = (record.id.key(), self.origin_of(&record));
        // The runtime's own copies may carry the id of the launch that needed them.
        let is_own_kernel =
            matches!(record.work, GpuWork::Dispatch { .. }) && record.id.is_awaited();
        let mut shape = LaunchShape::default();
        let Some(call) = self.calls.get_mut(key) else {
            origin.class = self.classes.outside_ops(record.id.phase(), &mut self.out);
            let is_dispatch = matches!(record.work, GpuWork::Dispatch { .. });
            origin.unattributed = (record.id.unattributed()).or(match is_own_kernel {
                true => Some(Unattributed::Dropped),
                false => is_dispatch.then_some(Unattributed::UnseenCall),
            });
            return self.write_record(&record, self.out.now(), origin, None);
        };
        (origin.class, origin.tid) = (call.class, call.tid);
        origin.call = call.times.known();
        let moment = call.moment;
        match &mut call.work {
            CalledWork::Replay(replay) => {
                replay.records.push(record);
                replay.kernel_records += usize::from(is_own_kernel);
                replay.latest_record_ns = now_ns;
                let is_first = replay.records.len() == 1;
                self.calls.holding.extend(is_first.then_some(key));
                self.calls.replayed_records += 1;
                return;
            }
            CalledWork::Kernel {
                shape: launched, ..
            } if is_own_kernel => {
                (origin.launch, shape) = (call.arrow, *launched);
                self.calls.remove(key);
            }
            CalledWork::Kernel { .. } => {}
            CalledWork::OpenEnded => origin.launch = std::mem::take(&mut call.arrow),
        }
        self.write_with_shape(record, moment, origin, shape);
    }

    fn write_with_shape(
        &mut self,
        mut record: GpuRecord,
        moment: Moment,
        origin: Origin,
        launched: LaunchShape,
    ) {
        if let GpuWork::Dispatch {
            kernel_id, shape, ..
        } = &mut record.work
        {
            let number = self.kernels.number(*kernel_id, &mut self.out);
            *shape = self.kernels.complete_shape(number, launched);
        }
        self.write_record(&record, moment, origin, None);
    }

    /// Writes the replays that are whole, or that have waited for long. At the end, that is all.
    pub fn write_held_replays(&mut self, now_ns: u64, hurry: Hurry) {
        for key in std::mem::take(&mut self.calls.holding) {
            let Some(Call {
                work: CalledWork::Replay(replay),
                ..
            }) = self.calls.get_mut(key)
            else {
                continue;
            };
            let is_whole = replay.kernel_records >= replay.graph.plan.kernel_count
                && !replay.graph.plan.has_opaque_nodes;
            let waited_ns = now_ns.saturating_sub(replay.latest_record_ns);
            let is_due = match hurry {
                Hurry::None if is_whole => waited_ns > BATCH_NS,
                Hurry::Flush if is_whole => true,
                Hurry::End => true,
                _ => waited_ns > PATIENCE_NS,
            };
            if !is_due {
                self.calls.holding.push(key);
            } else if let Some(Call {
                moment,
                class,
                times,
                tid,
                arrow,
                work: CalledWork::Replay(replay),
                ..
            }) = self.calls.remove(key)
            {
                self.write_replay(
                    *replay,
                    moment,
                    Origin {
                        class,
                        tid,
                        launch: arrow,
                        call: times.known(),
                        ..Origin::default()
                    },
                );
            }
        }
    }

    /// `around` is the op around the replay.
    fn write_replay(&mut self, mut replay: PendingReplay, moment: Moment, mut around: Origin) {
        let graph = &replay.graph;
        // A kernel that waits for another starts after it, whichever was reported first.
        replay
            .records
            .sort_by_key(|record| record.interval.start_ns);
        if self.groups_by_name.len() > MAX_CACHED_GROUPS {
            self.groups_by_name.clear();
        }
        let mut group_of = |record: &GpuRecord| match record.work {
            GpuWork::Copy { .. } => graph.plan.group_of(&Work::Copy),
            GpuWork::Dispatch { kernel_id, .. } => *self
                .groups_by_name
                .entry((graph.plan_id, kernel_id))
                .or_insert_with(|| {
                    let symbol = (*self.symbols.get(kernel_id)?.name).into();
                    graph.plan.group_of(&Work::Kernel {
                        symbol,
                        workgroup_counts: None,
                    })
                }),
        };
        let groups: Vec<_> = replay.records.iter().map(&mut group_of).collect();
        let matched = graph.plan.match_launches(&groups);
        let mut is_warm_up = false;
        for (record, matched) in replay.records.into_iter().zip(&matched) {
            is_warm_up = self.origin_of(&record).before_reset;
            let mut origin = Origin {
                before_reset: is_warm_up,
                ..around
            };
            around.launch = 0;
            let (classes, out) = (&mut self.classes, &mut self.out);
            match Replayed::of(matched, &graph.classes, graph.is_in_op, classes, out) {
                Replayed::For(class) => origin.class = class,
                Replayed::Mismatch if !graph.classes.is_empty() => {
                    origin.class = self.classes.outside_ops(record.id.phase(), &mut self.out);
                    origin.unattributed = Some(Unattributed::GraphMismatch);
                }
                _ => {}
            }
            self.write_with_shape(record, moment, origin, matched.shape);
        }
        let lacks_kernels =
            labels_without_kernels(matched.iter().map(|each| each.owner), &graph.plan);
        if let Some(replayed) = self.plans.get_mut(graph.plan_id).filter(|_| !is_warm_up) {
            for label in (0..graph.classes.len()).filter(|&label| lacks_kernels[label]) {
                self.classes.change(
                    graph.classes[label],
                    Period::at(moment),
                    &replayed.calls[label].costs_withdrawn(),
                );
            }
        }
    }
}

#[derive(Clone, Copy)]
pub enum Hurry {
    None,
    Flush,
    End,
}
