//! Sums up a run in one pass over its events.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::HashMap;
use rooftrace_format::totals::{GpuTime, OTHER_SHAPES};
use rooftrace_format::{ClassKind, Event, printable};
use rooftrace_roofline::{Ceilings, Device};

use super::explainer::Explainer;
use super::name_limit::NameLimit;
use super::query::{By, Query, Split};
use super::row_builder::RowBuilder;
use super::sensors::Sensors;
use super::summary::{GpuSummary, ProcessSummary, Summary};
use super::tree::TreeBuilder;
use super::{fixes, spans};
use crate::ceilings::CeilingsSource;
use crate::error::Error;
use crate::import::{Inputs, Run};
use crate::observer::{Observer, Silent};
use crate::process::pass::{ProcessSink, accumulate};
use crate::process::totals::{ClassTotals, MAX_WARNINGS, ProcessTotals};

/// Sums up the latest run at a path, with one row for each name and the default ceilings.
pub fn summarise_path(path: impl AsRef<Path>, observer: &dyn Observer) -> Result<Summary, Error> {
    let run = Inputs::new([path.as_ref()]).select(observer)?;
    summarise(
        &run,
        &Query::default(),
        &CeilingsSource::default(),
        observer,
    )
}

/// Sums up a run. A filter that matches nothing is an [`Error::NoMatch`].
pub fn summarise(
    run: &Run,
    query: &Query,
    ceilings: &CeilingsSource,
    observer: &dyn Observer,
) -> Result<Summary, Error> {
    summarise_top(run, query, ceilings, usize::MAX, observer)
}

/// The same, for a caller that shows only that many rows of a list. If the run has very many
/// names, those with the least time then share one row, and a warning says so.
pub fn summarise_top(
    run: &Run,
    query: &Query,
    ceilings: &CeilingsSource,
    shown_rows: usize,
    observer: &dyn Observer,
) -> Result<Summary, Error> {
    let mut limit = NameLimit::for_rows(shown_rows);
    let mut summary = summarise_within(run, query, ceilings, &mut limit, observer)?;
    if let Some((mut limit, warning)) = limit.tightened(query) {
        drop(summary);
        summary = summarise_within(run, query, ceilings, &mut limit, &Silent)?;
        summary.recorded_warnings.push(warning);
    }
    check_filters(&[&summary])?;
    Ok(summary)
}

/// For a comparison, whose filters need match only one of its runs.
pub fn summarise_unchecked(
    run: &Run,
    query: &Query,
    ceilings: &CeilingsSource,
    observer: &dyn Observer,
) -> Result<Summary, Error> {
    summarise_within(run, query, ceilings, &mut NameLimit::None, observer)
}

fn summarise_within(
    run: &Run,
    query: &Query,
    ceilings: &CeilingsSource,
    limit: &mut NameLimit,
    observer: &dyn Observer,
) -> Result<Summary, Error> {
    let mut groupings = query.split.groupings().to_vec();
    for &more in query.more_groupings.iter().chain(&fixes::GROUPINGS) {
        if !groupings.contains(&more) {
            groupings.push(more);
        }
    }
    let mut summariser = Summariser {
        summary: Summary {
            run: run.name().to_owned(),
            window: run.window(),
            query: query.clone(),
            ..Summary::default()
        },

        tree: Some(TreeBuilder::default()),
        builders: groupings.into_iter().map(RowBuilder::new).collect(),
        explainer: Explainer::new(query, spans::survey(run, query, observer)?),
        limit,
        ceilings: HashMap::default(),
        source: ceilings.with_recorded(run.roofline_csv()),
        observer,
    };
    let outcome = accumulate(run, observer, &mut summariser)?;
    let (mut summary, builders) = (summariser.summary, summariser.builders);
    summary.op_tree = summariser.tree.map(|tree| tree.finish(query));
    summary.cut = outcome.cut;
    for each in summary.processes.iter_mut().filter(|each| !each.ended) {
        each.is_running = run.is_held_open_by(&each.process);
    }
    summary.costs_were_shared = builders.iter().any(|builder| builder.shared_a_cost);
    summary.lists = Vec::from_iter(builders.into_iter().map(|builder| builder.ranked(query)));
    summariser.explainer.finish(&mut summary);
    Ok(summary)
}

struct Summariser<'a> {
    summary: Summary,
    builders: Vec<RowBuilder>,
    tree: Option<TreeBuilder>,
    explainer: Explainer,
    limit: &'a mut NameLimit,
    ceilings: HashMap<Device, Option<Ceilings>>,
    source: CeilingsSource,
    observer: &'a dyn Observer,
}

impl ProcessSink for Summariser<'_> {
    fn begin(&mut self) {
        self.explainer.begin_process();
    }

    #[inline(always)]
    fn select(&mut self, event: Event<'_>, add: impl FnMut(Event<'_>)) {
        self.explainer.pass(event, add);
    }

    fn process(&mut self, mut totals: ProcessTotals) -> Result<(), Error> {
        if !self.limit.admits(&mut totals, &self.summary.query) {
            self.builders.clear();
        }
        if self.builders.is_empty() || !totals.nesting_is_known {
            self.tree = None;
        }
        let mut gpus = gpu_summaries(&totals, self.summary.processes.len());
        let time = add_times(&mut self.summary, &totals, &mut gpus);
        (self.explainer).end_process(&totals, self.summary.processes.len(), &mut gpus);
        // A GPU that did nothing needs no roofs, and a file of ceilings need not describe it.
        for gpu in gpus.iter_mut().filter(|gpu| gpu.time.dispatches > 0) {
            gpu.ceilings = self.ceilings_of(gpu.gpu.device())?;
            let roof = |of| gpu.ceilings.as_ref()?.peak_flops_per_s(Some(of));
            gpu.precisions_without_roof.retain(|&of| roof(of).is_none());
        }
        let summary = &mut self.summary;
        let roofs = |gpu: &GpuSummary| gpu.ceilings.clone().unwrap_or_else(|| Ceilings::new(""));
        let ceilings = Vec::from_iter(gpus.iter().map(roofs));
        for builder in &mut self.builders {
            builder.add(&totals, &ceilings, &summary.query);
        }
        if let Some(tree) = &mut self.tree {
            let nest = RowBuilder::nest(&totals, &ceilings, Split::default(), &summary.query);
            tree.add(&nest, &summary.query);
        }
        gpus.retain(|gpu| gpu.time.dispatches > 0);
        summary.gpus.extend(gpus);
        summary.time.merge(&time);
        summary.warm_up_dispatches += totals.warm_up_dispatches;
        summary.loss.add(&totals.loss);
        for warning in totals.warnings {
            add_warning(&mut summary.recorded_warnings, warning);
        }
        summary.processes.push(ProcessSummary {
            worker: totals.worker,
            process: totals.process,
            ended: totals.ended,
            is_whole: totals.is_whole,
            is_running: false,
            windows: totals.windows,
            in_flight: totals.in_flight,
            time,
        });
        Ok(())
    }
}

impl Summariser<'_> {
    fn ceilings_of(&mut self, device: Device) -> Result<Option<Ceilings>, Error> {
        if let Some(known) = self.ceilings.get(&device) {
            return Ok(known.clone());
        }
        let found = self.source.resolve(&device, self.observer)?;
        self.ceilings.insert(device, found.clone());
        Ok(found)
    }
}

/// As yet without times and roofs.
fn gpu_summaries(totals: &ProcessTotals, process: usize) -> Vec<GpuSummary> {
    let gpus = totals.gpus.iter().zip(&totals.estimates.gpus);
    let summaries = gpus.map(|(each, counters)| GpuSummary {
        gpu: each.gpu.clone(),
        process,
        ceilings: None,
        time: GpuTime::default(),
        phases: Default::default(),
        activity: each.activity.clone(),
        sensors: Sensors::default(),
        health: counters.health,
        lacks_formulas: counters.lacks_formulas,
        precisions_without_roof: BTreeSet::new(),
    });
    summaries.collect()
}

/// Adds the dispatches and copies that the query keeps. Returns the time of the process.
fn add_times(summary: &mut Summary, totals: &ProcessTotals, gpus: &mut [GpuSummary]) -> GpuTime {
    let is_kept = |summary: &mut Summary, class: &ClassTotals, gpu: &GpuSummary| {
        summary.available_phases.insert(class.phase.clone());
        summary.available_gpus.insert(gpu.gpu.ordinal);
        summary.query.keeps_phase(&class.phase) && summary.query.keeps_gpu(gpu.gpu.ordinal)
    };
    // A call within an op may have a step's phase, which the op has not.
    let is_of_calls = summary.query.by.is_some_and(By::is_of_calls);
    let class_of = |class: u32| match is_of_calls {
        true => &totals.classes[class as usize],
        false => &totals.classes[totals.op_of(class) as usize],
    };
    let mut whole = GpuTime::default();
    for (key, time) in &totals.times {
        let class = class_of(key.class);
        let gpu = &mut gpus[key.config.gpu as usize];
        if !is_kept(summary, class, gpu) {
            continue;
        }
        whole.merge(time);
        gpu.time.merge(time);
        let has_flops = class.calls.flops.total() > Some(0);
        (gpu.precisions_without_roof).extend(class.calls.precision.filter(|_| has_flops));
        for phases in [&mut summary.phases, &mut gpu.phases] {
            phases.entry(class.phase.clone()).or_default().merge(time);
        }
        match key.unattributed {
            Some(cause) => summary.unattributed.entry(cause).or_default().merge(time),
            None if class.name.is_empty() => summary.outside_ops.merge(time),
            None => {}
        }
        if key.unattributed.is_none() && totals.classes[key.class as usize].kind != ClassKind::Call
        {
            summary.outside_calls.merge(time);
        }
        if key.config.shape == OTHER_SHAPES {
            summary.other_shape_dispatches += time.dispatches;
        }
    }
    for (&(class, gpu, direction), &copies) in &totals.copies {
        if is_kept(summary, class_of(class), &gpus[gpu as usize]) {
            summary.copies.entry(direction).or_default().merge(copies);
        }
    }
    whole
}

/// Every rank is likely to give the same warnings.
fn add_warning(warnings: &mut Vec<String>, text: String) {
    if warnings.len() <= MAX_WARNINGS && !warnings.contains(&text) {
        warnings.push(match warnings.len() {
            MAX_WARNINGS => format!(
                "the run holds further warnings; only its first {MAX_WARNINGS} are shown. If it \
                 has several traces, report on each by itself to see more"
            ),
            _ => text,
        });
    }
}

/// A mistyped filter must not pass for a run in which nothing happened.
pub fn check_filters(summaries: &[&Summary]) -> Result<(), Error> {
    if let Some(why) = unmatched_filter(summaries) {
        return Err(Error::NoMatch(why));
    }
    match summaries.first().map(|first| &first.query) {
        Some(query)
            if (query.lists_steps || query.step_name.is_some())
                && summaries.iter().all(|each| each.steps.is_none()) =>
        {
            Err(match summaries.iter().any(|each| each.broken_steps > 0) {
                true => Error::NoMatch(
                    "each of these steps has a pause or a counting window in it, and so no time. \
                     Choose other steps, or record without --counters"
                        .into(),
                ),
                false => spans::no_steps(query),
            })
        }
        _ => Ok(()),
    }
}

fn unmatched_filter(summaries: &[&Summary]) -> Option<String> {
    let query = &summaries.first()?.query;
    let all = || summaries.iter();
    let phases: Vec<_> = all().flat_map(|each| &each.available_phases).collect();
    let is_available = |wanted: &str| phases.iter().any(|phase| ***phase == *wanted);
    if let Some(phase) = query.phases.iter().find(|phase| !is_available(phase)) {
        let named = choices(phases.iter().filter(|phase| !phase.is_empty()));
        let within = query.time_filters().join(" ");
        let is_of_steps = all().any(|each| each.steps.is_some());
        return Some(match named.as_str() {
            "" if is_of_steps => format!(
                "only steps have the phase {phase:?}, by the name of their range. Select them \
                 with --steps, or have the engine set phases"
            ),
            "" => "the run has no phases; leave out --phase, or have the engine set them".into(),
            _ if within.is_empty() => {
                format!("no work was done in the phase {phase:?}; choose from: {named}")
            }
            _ => format!("{within} has no work in the phase {phase:?}; choose from: {named}"),
        });
    }
    let gpus: Vec<_> = all().flat_map(|each| &each.available_gpus).collect();
    if let Some(gpu) = query.gpus.iter().find(|gpu| !gpus.contains(gpu)) {
        return Some(format!(
            "no work was done on GPU {gpu}; choose from: {}",
            choices(gpus)
        ));
    }
    let has_rows = |by| all().any(|summary| !summary.rows(by).is_empty());
    let lists = query.by.map_or(vec![By::Kernel, By::Op], |by| vec![by]);
    if !query.names.is_empty() && !lists.iter().any(|&by| has_rows(by)) {
        let lists: Vec<_> = lists.into_iter().map(By::name).collect();
        return Some(format!(
            "no {} matches {}; leave out --name to see what there is. It matches names, not roles \
             or shapes",
            lists.join(" or "),
            printable(&query.filters())
        ));
    }
    None
}

fn choices(available: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 20;
    let mut names: Vec<_> = available.into_iter().map(|each| each.to_string()).collect();
    names.sort();
    names.dedup();
    if names.len() > SHOWN {
        names.splice(SHOWN.., ["…".to_owned()]);
    }
    printable(&names.join(", ")).into_owned()
}
