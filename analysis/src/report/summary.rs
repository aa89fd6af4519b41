//! Everything that a report says of a run, in no particular format.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rooftrace_format::totals::GpuTime;
use rooftrace_format::{CopyDirection, Gpu, InFlight, Loss, Process, Unattributed};
use rooftrace_roofline::counters::Health;
use rooftrace_roofline::{Ceilings, Precision};

use super::communication::Communication;
use super::fix::Fix;
use super::idle::Idle;
use super::query::{By, Grouping, Query};
use super::row::{Row, ratio};
use super::sensors::Sensors;
use super::steps::Steps;
use super::tree::OpTree;
use crate::import::text::TOO_MUCH_IS_MISSING;
use crate::process::activity::Activity;
use crate::process::copies::Copies;
use crate::process::worker::Worker;
use crate::windows::Window;

/// Everything that a report says of a run. Times and rows cover what the query keeps.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// It covers only the processes of one launcher, so other ranks may rightly be absent.
    pub is_part_of_run: bool,
    /// The name of the run.
    pub run: String,
    /// The one window that it covers, if one was asked for.
    pub window: Option<u32>,
    pub query: Query,
    pub processes: Vec<ProcessSummary>,
    /// One for each process and GPU that it used.
    pub gpus: Vec<GpuSummary>,
    /// Ranked rows, for each grouping that was asked for.
    pub(super) lists: Vec<(Grouping, Vec<Row>)>,
    /// `None` if a trace does not tell how its ops nest.
    pub op_tree: Option<OpTree>,
    /// The time of its dispatches.
    pub time: GpuTime,
    /// Dispatches that were launched outside every op.
    pub outside_ops: GpuTime,
    /// Dispatches that were launched outside every inferred call.
    pub outside_calls: GpuTime,
    /// Dispatches whose op could not be told, by the cause.
    pub unattributed: BTreeMap<Unattributed, GpuTime>,
    /// Work outside every phase is under the empty name.
    pub phases: BTreeMap<Arc<str>, GpuTime>,
    pub copies: BTreeMap<CopyDirection, Copies>,
    pub idle: Idle,
    /// `None` if none were found.
    pub steps: Option<Steps>,
    /// Steps that are left out, since a pause or a counting window lay in them.
    pub broken_steps: u64,
    /// The changes with the most to win first. They are of the same process as the steps.
    pub fixes: Vec<Fix>,
    /// `None` if no collective ran.
    pub communication: Option<Communication>,
    /// The host's stacks were sampled.
    pub has_stack_samples: bool,
    /// A span of time was asked for, and some calls have no time.
    pub(super) calls_were_matched_by_order: bool,
    /// Dispatches that were launched before a reset. No other figure includes them.
    pub warm_up_dispatches: u64,
    /// Dispatches that came when no more launch shapes could be told apart.
    pub other_shape_dispatches: u64,
    /// A declared cost was shared out among the GPUs of one process.
    pub costs_were_shared: bool,
    /// Records that are missing from the traces.
    pub loss: Loss,
    /// A file ended within a chunk.
    pub cut: bool,
    /// What the recorder warned of. [`notes::warnings`](super::notes::warnings) includes them.
    pub recorded_warnings: Vec<String>,
    /// What the filters could have chosen.
    pub(super) available_phases: BTreeSet<Arc<str>>,
    pub(super) available_gpus: BTreeSet<u32>,
}

/// One process of a run.
#[derive(Debug)]
#[non_exhaustive]
pub struct ProcessSummary {
    pub process: Process,
    pub worker: Worker,
    /// Its recording ended in good order.
    pub ended: bool,
    /// It ended, or is paused, or the window that was asked for has closed.
    pub is_whole: bool,
    /// It runs on this machine, with its trace open.
    pub is_running: bool,
    /// All of them. If one was asked for, the others count no dispatches.
    pub windows: Vec<Window>,
    /// The launches without a record when its trace was last written.
    pub in_flight: InFlight,
    /// The time of its dispatches.
    pub time: GpuTime,
}

/// One GPU, as one process used it.
#[derive(Debug)]
#[non_exhaustive]
pub struct GpuSummary {
    pub gpu: Gpu,
    /// An index into [`Summary::processes`].
    pub process: usize,
    /// `None` if no roof of this GPU is known.
    pub ceilings: Option<Ceilings>,
    /// The time of its dispatches.
    pub time: GpuTime,
    /// Its part of [`Summary::phases`].
    pub phases: BTreeMap<Arc<str>, GpuTime>,
    pub activity: Activity,
    pub sensors: Sensors,
    /// Whether its counter samples are valid.
    pub health: Health,
    /// Counters were recorded that no formula of this architecture can use.
    pub lacks_formulas: bool,
    /// Declared precisions that have no roof here.
    pub precisions_without_roof: BTreeSet<Precision>,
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

impl Summary {
    /// The rows as the query splits them.
    pub fn rows(&self, by: By) -> &[Row] {
        let split = self.query.split;
        self.rows_of(Grouping { by, split })
    }

    /// Empty unless the grouping was asked for.
    pub fn rows_of(&self, wanted: Grouping) -> &[Row] {
        let wanted = |(grouping, _): &&(Grouping, _)| *grouping == wanted;
        self.lists.iter().find(wanted).map_or(&[], |(_, rows)| rows)
    }

    /// Whether any op launched a kernel.
    pub fn has_ops(&self) -> bool {
        self.rows(By::Op).iter().any(|row| row.time.dispatches > 0)
    }

    /// The dispatches that a list has no row for, but for the unattributed. `None` for kernels.
    pub fn outside(&self, by: By) -> Option<(&'static str, GpuTime)> {
        match by {
            By::Kernel => None,
            By::Op => Some(("op", self.outside_ops)),
            By::Call | By::Layer => Some(("call", self.outside_calls)),
        }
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

    /// The numbers of the windows that any process has, in order.
    pub fn window_numbers(&self) -> Vec<u32> {
        let windows = self.processes.iter().flat_map(|each| &each.windows);
        Vec::from_iter(BTreeSet::from_iter(windows.map(|window| window.number)))
    }

    /// Whether a flight recorder discarded the start of what is reported on.
    pub fn lacks_its_start(&self) -> bool {
        self.processes.iter().any(|each| {
            let is_cut = |window: &Window| {
                Some(window.number) == self.window && window.start_ns <= each.process.kept_from_ns
            };
            each.process.first_stretch > 0
                && (self.window.is_none() || each.windows.iter().any(is_cut))
        })
    }

    /// Whether every recording ended in good order, or has closed the windows that are covered.
    pub fn is_complete(&self) -> bool {
        !self.cut && self.processes.iter().all(|process| process.is_whole)
    }

    /// The time of one GPU, from its first work to its last.
    pub fn span_ns(&self) -> u64 {
        self.idle.span_ns / self.gpus.len().max(1) as u64
    }

    /// Whether over a hundredth of the kernels are missing or have no time, and so look like gaps.
    pub fn lacks_work(&self) -> bool {
        let missing = self.loss.gpu_records.saturating_add(self.time.untimed);
        missing > self.time.dispatches / 100
            || (self.recorded_warnings.iter()).any(|text| text.ends_with(TOO_MUCH_IS_MISSING))
    }

    /// Whether any process ran on the simulated ROCm.
    pub fn is_simulated(&self) -> bool {
        self.processes.iter().any(|each| each.process.simulated)
    }

    /// The unattributed dispatches of all causes.
    pub fn all_unattributed(&self) -> GpuTime {
        let mut all = GpuTime::default();
        self.unattributed.values().for_each(|time| all.merge(time));
        all
    }

    /// How many dispatches and copies have times that cannot be right.
    pub fn invalid_timestamps(&self) -> u64 {
        self.time.untimed + self.copies.values().map(|each| each.untimed).sum::<u64>()
    }

    /// A part's share of the run's GPU time, from 0 to 1.
    pub fn time_share(&self, time: &GpuTime) -> Option<f64> {
        ratio(time.duration_ns, self.time.duration_ns)
    }

    /// Whether any work was done in a named phase.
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
