//! Everything that a report says of a run, in no particular format.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rooftrace_format::{CopyDirection, Gpu, Loss, Process, Unattributed};
use rooftrace_roofline::counters::Health;
use rooftrace_roofline::{Ceilings, Precision};

use super::activity::Activity;
use super::query::{By, Grouping, Query};
use super::row::{Row, Time, Worker, ratio};

#[derive(Default)]
pub struct Summary {
    /// It covers only the processes of one launcher, so other ranks may rightly be absent.
    pub is_part_of_run: bool,
    pub run: String,
    pub query: Query,
    pub processes: Vec<ProcessSummary>,
    /// One for each process and GPU that it used.
    pub gpus: Vec<GpuSummary>,
    /// Ranked rows, for each grouping that was asked for.
    pub views: Vec<(Grouping, Vec<Row>)>,
    pub time: Time,
    pub outside_ops: Time,
    pub unattributed: BTreeMap<Unattributed, Time>,
    pub phases: BTreeMap<Rc<str>, Time>,
    pub copies: BTreeMap<CopyDirection, Copies>,
    pub warm_up_dispatches: u64,
    /// Dispatches that came when no more launch shapes could be told apart.
    pub unshaped_dispatches: u64,
    /// A declared cost was shared out among the GPUs of one process.
    pub costs_were_shared: bool,
    pub loss: Loss,
    /// A file ended within a chunk.
    pub cut: bool,
    pub recorded_warnings: Vec<String>,
    /// What the filters could have chosen.
    pub offered_phases: BTreeSet<Rc<str>>,
    pub offered_gpus: BTreeSet<u32>,
}

pub struct ProcessSummary {
    pub process: Process,
    pub worker: Worker,
    pub ended: bool,
    pub time: Time,
}

pub struct GpuSummary {
    pub gpu: Gpu,
    /// An index into [`Summary::processes`].
    pub process: usize,
    pub ceilings: Option<Ceilings>,
    pub time: Time,
    pub activity: Activity,
    pub health: Health,
    /// Counters were recorded that no formula of this architecture can use.
    pub lacks_formulas: bool,
    /// Declared precisions that have no roof here.
    pub roofless: BTreeSet<Precision>,
}

impl GpuSummary {
    /// Such as `AMD Instinct MI300X (gfx942)`.
    pub fn model(&self) -> String {
        match (self.gpu.product.as_str(), self.gpu.arch.as_str()) {
            ("", "") => "unknown model".into(),
            (name, "") | ("", name) => name.into(),
            (product, arch) => format!("{product} ({arch})"),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Copies {
    pub count: u64,
    pub bytes: u64,
    pub duration_ns: u64,
    pub untimed: u64,
    timed_bytes: u64,
}

impl Copies {
    pub fn one(bytes: u64, duration_ns: Option<u64>) -> Self {
        Self {
            count: 1,
            bytes,
            duration_ns: duration_ns.unwrap_or(0),
            untimed: duration_ns.is_none().into(),
            timed_bytes: duration_ns.map_or(0, |_| bytes),
        }
    }

    pub fn merge(&mut self, more: Self) {
        self.count += more.count;
        self.untimed += more.untimed;
        self.bytes = self.bytes.saturating_add(more.bytes);
        self.duration_ns = self.duration_ns.saturating_add(more.duration_ns);
        self.timed_bytes = self.timed_bytes.saturating_add(more.timed_bytes);
    }

    /// Some profilers keep no sizes.
    pub fn known_bytes(&self) -> Option<u64> {
        (self.bytes > 0).then_some(self.bytes)
    }

    pub fn bytes_per_s(&self) -> Option<f64> {
        self.known_bytes()?;
        Some(ratio(self.timed_bytes, self.duration_ns)? * 1e9)
    }
}

impl Summary {
    /// The rows as the query splits them.
    pub fn rows(&self, by: By) -> &[Row] {
        let split = self.query.split();
        self.view(Grouping { by, split })
    }

    /// Empty unless the grouping was asked for.
    pub fn view(&self, wanted: Grouping) -> &[Row] {
        let wanted = |(grouping, _): &&(Grouping, _)| *grouping == wanted;
        self.views.iter().find(wanted).map_or(&[], |(_, rows)| rows)
    }

    pub fn has_ops(&self) -> bool {
        self.rows(By::Op).iter().any(|row| row.time.dispatches > 0)
    }

    /// The list to show where only one is shown.
    pub fn by(&self) -> By {
        let only_ops_match = self.rows(By::Kernel).is_empty() && !self.rows(By::Op).is_empty();
        self.query
            .by
            .unwrap_or(match self.has_ops() || only_ops_match {
                true => By::Op,
                false => By::Kernel,
            })
    }

    pub fn is_complete(&self) -> bool {
        !self.cut && self.processes.iter().all(|process| process.ended)
    }

    pub fn is_simulated(&self) -> bool {
        self.processes.iter().any(|each| each.process.simulated)
    }

    pub fn all_unattributed(&self) -> Time {
        let mut all = Time::default();
        self.unattributed.values().for_each(|time| all.merge(time));
        all
    }

    pub fn invalid_timestamps(&self) -> u64 {
        self.time.untimed + self.copies.values().map(|each| each.untimed).sum::<u64>()
    }

    pub fn time_share(&self, time: &Time) -> Option<f64> {
        ratio(time.duration_ns, self.time.duration_ns)
    }

    pub fn has_phases(&self) -> bool {
        self.phases.keys().any(|phase| !phase.is_empty())
    }

    /// The names of the programs that were recorded, or else that of the run.
    pub fn title(&self) -> String {
        let programs = self.processes.iter().map(|each| &each.process.program);
        let commands = programs.filter_map(|program| program.split_whitespace().next());
        let names: BTreeSet<_> = commands
            .filter_map(|path| path.rsplit('/').next())
            .collect();
        match names.is_empty() {
            true => self.run.clone(),
            false => Vec::from_iter(names).join(", "),
        }
    }

    /// The GPUs, gathered by model and roofs.
    pub fn gpu_models(&self) -> Vec<Vec<&GpuSummary>> {
        let mut models: Vec<Vec<&GpuSummary>> = Vec::new();
        for gpu in &self.gpus {
            let is_alike =
                |other: &GpuSummary| other.model() == gpu.model() && other.ceilings == gpu.ceilings;
            match models.iter_mut().find(|model| is_alike(model[0])) {
                Some(model) => model.push(gpu),
                None => models.push(vec![gpu]),
            }
        }
        models
    }
}
