//! A process that has been read to its end: its times are worked out and its counters judged.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashMap;
use rooftrace_format::CopyDirection;
use rooftrace_roofline::counters::{Counts, Health, Samples};
use rooftrace_roofline::{Ceilings, Device};

use super::like_samples::LikeSamples;
use super::recorded::{
    Cell, CellKey, ClassTotals, Durations, Launch, OTHER_SHAPES, Recorded, RecordedKernel,
};
use super::row::{Time, Worker};
use super::summary::{Copies, GpuSummary, ProcessSummary, Summary};

pub struct Settled {
    pub worker: Worker,
    pub gpus: Vec<SettledGpu>,
    pub kernels: Vec<RecordedKernel>,
    pub classes: Vec<ClassTotals>,
    /// Ordered by class and then by GPU. Filters have not been applied.
    pub cells: Vec<(CellKey, Time)>,
    pub copies: HashMap<(u32, u32, CopyDirection), Copies>,
    samples: HashMap<Group, Drawn>,
}

/// Like dispatches that are estimated from the same samples.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Group {
    pub launch: Launch,
    /// `None` for the pool of all classes.
    pub class: Option<u32>,
}

/// Samples, and the dispatches that they were drawn from.
struct Drawn {
    samples: Samples,
    /// Warm-up included.
    dispatches: u64,
    durations: Durations,
}

pub struct SettledGpu {
    pub ordinal: u32,
    /// Without any roof on an unknown GPU.
    pub ceilings: Ceilings,
    health: Health,
}

impl Settled {
    /// Adds the totals of the process to `summary`.
    pub fn new(
        recorded: Recorded,
        summary: &mut Summary,
        ended: bool,
        mut find_ceilings: impl FnMut(&Device) -> Result<Option<Ceilings>>,
    ) -> Result<Self> {
        let Recorded { process, cells, .. } = recorded;
        let worker = process.rank.map_or_else(
            || Worker::Process {
                host: process.host.as_str().into(),
                pid: process.pid,
            },
            Worker::Rank,
        );
        let mut gpus = Vec::new();
        for each in recorded.gpus {
            gpus.push(GpuSummary {
                gpu: each.gpu,
                process: summary.processes.len(),
                ceilings: None,
                time: Time::default(),
                activity: each.tracker.finish(&recorded.pauses),
                health: Health::default(),
                lacks_formulas: each.lacks_formulas,
                roofless: BTreeSet::new(),
            });
        }
        for (launch, taken) in &recorded.samples {
            gpus[launch.gpu as usize].health.merge(taken.pool.health());
        }
        let samples = groups(recorded.samples, &cells, &gpus);
        summary.warm_up_dispatches += cells.values().map(|cell| cell.warm_up).sum::<u64>();
        let mut settled = Self {
            worker: worker.clone(),
            gpus: Vec::new(),
            kernels: recorded.kernels,
            classes: recorded.classes,
            cells: times(cells),
            copies: recorded.copies,
            samples,
        };
        let time = settled.add_totals(summary, &mut gpus);
        // A GPU that did nothing needs no roofs, and a file of ceilings need not describe it.
        for gpu in gpus.iter_mut().filter(|gpu| gpu.time.dispatches > 0) {
            gpu.ceilings = find_ceilings(&gpu.gpu.device())?;
            let has_roof = |of| gpu.ceilings.as_ref()?.peak_flops_per_s(Some(of));
            gpu.roofless.retain(|&of| has_roof(of).is_none());
        }
        settled.gpus.extend(gpus.iter().map(|gpu| SettledGpu {
            ordinal: gpu.gpu.ordinal,
            ceilings: gpu.ceilings.clone().unwrap_or_else(|| Ceilings::new("")),
            health: gpu.health,
        }));
        gpus.retain(|gpu| gpu.time.dispatches > 0);
        summary.gpus.extend(gpus);
        summary.time.merge(&time);
        summary.loss.add(&recorded.loss);
        summary.processes.push(ProcessSummary {
            process,
            worker,
            ended,
            time,
        });
        Ok(settled)
    }

    /// The cell's own class if that has samples, or else the pool.
    pub fn group(&self, key: &CellKey) -> Group {
        let [own, pool] = Group::own_and_pool(key);
        match self.samples.contains_key(&own) {
            true => own,
            false => pool,
        }
    }

    /// Whether it is a pool that has samples.
    pub fn is_sampled_pool(&self, group: &Group) -> bool {
        group.class.is_none() && self.samples.contains_key(group)
    }

    /// Whether the group's durations differ so much, among themselves or from those of `time`,
    /// that its samples may be of other work.
    pub fn is_uneven(&self, group: &Group, time: &Time) -> bool {
        let durations = self.samples.get(group).map(|drawn| drawn.durations);
        let Some((all, mean_ns)) = durations.and_then(|all| Some((all, all.mean_ns()?))) else {
            return false;
        };
        let min_ns = all.min_ns as f64;
        let stands_out = |own_ns: f64| own_ns.max(mean_ns) > 3.0 * own_ns.min(mean_ns);
        // The mean keeps one slow dispatch from counting as a spread.
        (all.max_ns as f64 > 3.0 * min_ns && mean_ns > 2.0 * min_ns)
            || time.kept.mean_ns().is_some_and(stands_out)
    }

    /// What the counters say of that many dispatches, and how many the samples were drawn from.
    pub fn counts(&self, group: &Group, dispatches: u64) -> (Counts, u64) {
        let Some(drawn) = self.samples.get(group) else {
            return Default::default();
        };
        let health = self.gpus[group.launch.gpu as usize].health;
        let counts = (drawn.samples).counts(dispatches, dispatches == drawn.dispatches, health);
        (counts, drawn.dispatches)
    }

    /// Returns the time of the process.
    fn add_totals(&self, summary: &mut Summary, gpus: &mut [GpuSummary]) -> Time {
        let is_kept = |summary: &mut Summary, class: &ClassTotals, gpu: &GpuSummary| {
            summary.offered_phases.insert(class.phase.clone());
            summary.offered_gpus.insert(gpu.gpu.ordinal);
            summary.query.keeps_phase(&class.phase) && summary.query.keeps_gpu(gpu.gpu.ordinal)
        };
        let mut whole = Time::default();
        for (key, time) in &self.cells {
            let class = &self.classes[key.class as usize];
            let gpu = &mut gpus[key.launch.gpu as usize];
            if !is_kept(summary, class, gpu) {
                continue;
            }
            whole.merge(time);
            gpu.time.merge(time);
            (gpu.roofless).extend(class.precision.filter(|_| class.flops.total > 0));
            let phase = summary.phases.entry(class.phase.clone());
            phase.or_default().merge(time);
            match key.unattributed {
                Some(cause) => summary.unattributed.entry(cause).or_default().merge(time),
                None if class.name.is_empty() => summary.outside_ops.merge(time),
                None => {}
            }
            if key.launch.shape == OTHER_SHAPES {
                summary.unshaped_dispatches += time.dispatches;
            }
        }
        for (&(class, gpu, direction), &copies) in &self.copies {
            if is_kept(summary, &self.classes[class as usize], &gpus[gpu as usize]) {
                summary.copies.entry(direction).or_default().merge(copies);
            }
        }
        whole
    }
}

impl Group {
    fn own_and_pool(key: &CellKey) -> [Self; 2] {
        let launch = key.launch;
        [Some(key.class), None].map(|class| Self { launch, class })
    }
}

fn groups(
    taken: HashMap<Launch, LikeSamples>,
    cells: &HashMap<CellKey, Cell>,
    gpus: &[GpuSummary],
) -> HashMap<Group, Drawn> {
    let mut groups = HashMap::default();
    for (launch, mut like) in taken {
        like.settle(gpus[launch.gpu as usize].health);
        let own = (like.by_class.into_iter()).map(|(class, samples)| (Some(class), samples));
        for (class, samples) in own.chain([(None, like.pool)]) {
            let drawn = Drawn {
                samples,
                dispatches: 0,
                durations: Durations::default(),
            };
            groups.insert(Group { launch, class }, drawn);
        }
    }
    for (key, cell) in cells {
        for group in Group::own_and_pool(key) {
            if let Some(drawn) = groups.get_mut(&group) {
                drawn.dispatches += cell.dispatches() + cell.warm_up;
                drawn.durations.merge(match cell.plain.count {
                    0 => cell.serialised,
                    _ => cell.plain,
                });
            }
        }
    }
    groups
}

/// Counting changes how long a kernel takes. So a dispatch in a counting window is given the mean
/// time of like ones outside: those of its own op if there are any.
fn times(cells: HashMap<CellKey, Cell>) -> Vec<(CellKey, Time)> {
    let wanting = |cell: &Cell| cell.serialised.count > 0 && cell.plain.count == 0;
    let wanted = cells.iter().filter(|(_, cell)| wanting(cell));
    let mut plain_by_launch: HashMap<Launch, Durations> = wanted
        .map(|(key, _)| (key.launch, Durations::default()))
        .collect();
    for (key, cell) in &cells {
        if let Some(plain) = plain_by_launch.get_mut(&key.launch) {
            plain.merge(cell.plain);
        }
    }
    let time = |key: &CellKey, cell: &Cell| {
        let recorded_ns = cell.plain.sum_ns.saturating_add(cell.serialised.sum_ns);
        let mut time = Time {
            dispatches: cell.dispatches(),
            duration_ns: recorded_ns,
            recorded_ns,
            untimed: cell.untimed,
            kept: cell.plain,
            ..Time::default()
        };
        let of_launch = || plain_by_launch.get(&key.launch)?.mean_ns();
        if let Some(mean_ns) = cell.plain.mean_ns().or_else(of_launch) {
            time.replaced = cell.serialised.count;
            let replacement_ns = (mean_ns * time.replaced as f64).round() as u64;
            time.duration_ns = cell.plain.sum_ns.saturating_add(replacement_ns);
        } else {
            time.serialised = cell.serialised.count;
            time.kept = cell.serialised;
        }
        time
    };
    let used = cells.iter().filter(|(_, cell)| cell.dispatches() > 0);
    let mut times: Vec<_> = used.map(|(key, cell)| (*key, time(key, cell))).collect();
    times.sort_unstable_by_key(|(key, _)| *key);
    times
}
