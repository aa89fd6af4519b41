//! The choices of phase and GPU that the page offers, each with its own ranked rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use rooftrace_analysis::report::{By, GpuSummary, GpuTime, Grouping, Row, Split, Summary};

use super::labels;

/// More phases than this are left to `--phase`: each repeats the rows in the page.
const MAX_PHASES: usize = 16;
/// The same for `--gpu`.
const MAX_GPUS: usize = 64;
/// The narrower choices share this many times the rows of the whole run, so the page stays small.
const NARROWER_ROWS_FACTOR: usize = 2;
const MIN_NARROWER_ROWS: usize = 10;

/// Empty where there is nothing to choose between.
#[derive(Default)]
pub struct Choices {
    pub phases: Vec<Arc<str>>,
    pub gpus: Vec<u32>,
}

#[derive(Default)]
pub struct Scope<'a> {
    /// The places of the phase and the GPU among the choices, with 0 for all: `2-0`.
    pub id: String,
    pub phase: Option<Arc<str>>,
    pub gpu: Option<u32>,
    /// Of all its dispatches, whether or not they have a row.
    pub time: GpuTime,
    pub entries: Vec<Entry<'a>>,
    /// How many more rows there are.
    pub left_out: usize,
}

pub struct Entry<'a> {
    /// Unique in the page.
    pub id: String,
    pub label: String,
    pub row: &'a Row,
    /// It has the most headroom in its scope.
    pub is_worst: bool,
}

impl Scope<'_> {
    /// Such as `decode, GPU 1`; empty for the whole run.
    pub fn label(&self) -> String {
        let phase = self.phase.as_deref().map(labels::phase).map(str::to_owned);
        let gpu = self.gpu.map(|ordinal| format!("GPU {ordinal}"));
        Vec::from_iter(phase.into_iter().chain(gpu)).join(", ")
    }

    /// The class and the mark of what the page shows only for this choice.
    pub fn attributes(&self, class: &str) -> String {
        let is_whole_run = self.phase.is_none() && self.gpu.is_none();
        let off = if is_whole_run { "" } else { " off" };
        format!("class=\"{class}{off}\" data-scope=\"{}\"", self.id)
    }

    pub fn gpus<'a>(&self, summary: &'a Summary) -> impl Iterator<Item = &'a GpuSummary> + use<'a> {
        let wanted = self.gpu;
        (summary.gpus.iter()).filter(move |each| wanted.is_none_or(|it| it == each.gpu.ordinal))
    }

    fn sum_time(&mut self, summary: &Summary) {
        for gpu in self.gpus(summary) {
            match &self.phase {
                Some(phase) => self
                    .time
                    .merge(&gpu.phases.get(phase).copied().unwrap_or_default()),
                None => self.time.merge(&gpu.time),
            }
        }
    }
}

/// The lists that give every choice its rows.
pub fn groupings(split: Split) -> Vec<Grouping> {
    let mut all = Vec::new();
    for (phase, gpu) in [(false, false), (true, false), (false, true), (true, true)] {
        let finer = finer(split, phase, gpu).groupings();
        if !all.contains(&finer[0]) {
            all.extend(finer);
        }
    }
    all
}

fn finer(split: Split, phase: bool, gpu: bool) -> Split {
    Split {
        phase: split.phase || phase,
        gpu: split.gpu || gpu,
        ..split
    }
}

impl Choices {
    pub fn of(summary: &Summary) -> Self {
        let gpus: BTreeSet<_> = summary.gpus.iter().map(|each| each.gpu.ordinal).collect();
        let mut choices = Self::default();
        if (2..=MAX_PHASES).contains(&summary.phases.len()) {
            choices.phases.extend(summary.phases.keys().cloned());
        }
        if (2..=MAX_GPUS).contains(&gpus.len()) {
            choices.gpus.extend(gpus);
        }
        choices
    }

    /// Without their rows. The first is that of the whole run.
    pub fn totals<'a>(&self, summary: &Summary) -> Vec<Scope<'a>> {
        let mut scopes = Vec::new();
        for (phase_place, phase) in all_or_one(&self.phases) {
            for (gpu_place, gpu) in all_or_one(&self.gpus) {
                let mut scope = Scope {
                    id: format!("{phase_place}-{gpu_place}"),
                    phase: phase.cloned(),
                    gpu: gpu.copied(),
                    ..Scope::default()
                };
                scope.sum_time(summary);
                scopes.push(scope);
            }
        }
        scopes
    }

    /// The first is that of the whole run.
    pub fn scopes<'a>(&self, summary: &'a Summary, by: By, max_rows: usize) -> Vec<Scope<'a>> {
        let mut scopes = self.totals(summary);
        let shared_out = max_rows.saturating_mul(NARROWER_ROWS_FACTOR) / (scopes.len() - 1).max(1);
        let narrower_rows = shared_out.max(MIN_NARROWER_ROWS).min(max_rows);
        for (place, scope) in scopes.iter_mut().enumerate() {
            let max_rows = if place == 0 { max_rows } else { narrower_rows };
            add_rows(scope, summary, by, max_rows);
        }
        add_labels(&mut scopes, by, summary.query.split);
        scopes
    }
}

fn add_rows<'a>(scope: &mut Scope<'a>, summary: &'a Summary, by: By, max_rows: usize) {
    let (phase, gpu) = (&scope.phase, scope.gpu);
    let split = finer(summary.query.split, phase.is_some(), gpu.is_some());
    let mut rows = summary
        .rows_of(Grouping { by, split })
        .iter()
        .filter(|row| {
            row.time.dispatches > 0
                && (phase.is_none() || row.key.phase == *phase)
                && (gpu.is_none() || row.key.gpu == gpu)
        });
    let entry = |(place, row)| Entry {
        id: format!("{}-{}-{place}", by.name(), scope.id),
        label: String::new(),
        row,
        is_worst: false,
    };
    scope.entries = Vec::from_iter(rows.by_ref().take(max_rows).enumerate().map(entry));
    scope.left_out = rows.count();
    let has_headroom = |entry: &&mut Entry<'_>| entry.row.headroom_ns() >= Some(1.0);
    if let Some(worst) = scope.entries.iter_mut().find(has_headroom) {
        worst.is_worst = true;
    }
}

fn all_or_one<T>(choices: &[T]) -> impl Iterator<Item = (usize, Option<&T>)> {
    let each = choices.iter().map(Some);
    std::iter::once(None).chain(each).enumerate()
}

/// All at once, so that rows with the same short name get the same numbers in every scope.
fn add_labels(scopes: &mut [Scope<'_>], by: By, split: Split) {
    let entries = scopes.iter_mut().flat_map(|scope| &mut scope.entries);
    let entries: Vec<_> = entries.collect();
    let names = labels::short_names(by, entries.iter().map(|entry| &entry.row.key));
    for (entry, name) in entries.into_iter().zip(names) {
        let mut key = entry.row.key.clone();
        key.phase.take_if(|_| !split.phase);
        key.gpu.take_if(|_| !split.gpu);
        entry.label = match labels::facets(&key).as_str() {
            "" => name,
            facets => format!("{name} [{facets}]"),
        };
    }
}
