//! Sums up a run in one pass over its events.

use std::rc::Rc;

use anyhow::{Context, Result, bail};
use foldhash::{HashMap, HashSet};
use rooftrace_format::{Event, printable};
use rooftrace_roofline::{Ceilings, Device};

use super::query::{By, Grouping, Query};
use super::recorded::Recorded;
use super::settled::Settled;
use super::summary::Summary;
use super::view::View;
use crate::ceilings::Source;
use crate::import::Run;

const MAX_WARNINGS: usize = 50;

struct Tally {
    summary: Summary,
    views: Vec<View>,
    current: Option<Recorded>,
    texts: HashSet<Rc<str>>,
    ceilings: HashMap<Device, Option<Ceilings>>,
    source: Source,
}

/// `groupings` must include those of the query's own split.
pub fn summarise(
    run: &Run,
    query: &Query,
    groupings: &[Grouping],
    source: &Source,
) -> Result<Summary> {
    let mut tally = Tally {
        summary: Summary {
            run: run.name().to_owned(),
            query: query.clone(),
            ..Summary::default()
        },
        views: groupings.iter().copied().map(View::new).collect(),
        current: None,
        texts: HashSet::default(),
        ceilings: HashMap::default(),
        source: source.clone().with_recorded(run.roofline_csv()),
    };
    let read = run.read(&mut |event| tally.add(event))?;
    tally.close_process(false)?;
    let mut summary = tally.summary;
    summary.cut = read.cut;
    let ranked = tally.views.into_iter().map(|view| view.ranked(query));
    summary.views = ranked.collect();
    Ok(summary)
}

impl Tally {
    #[inline]
    fn add(&mut self, event: Event<'_>) -> Result<()> {
        if let Event::Process(process) = event {
            self.close_process(false)?;
            self.current = Some(Recorded::new(process.clone()));
        }
        let recorded = (self.current.as_mut()).context("an event comes outside any process")?;
        let mut intern = |text: &str| intern(&mut self.texts, text);
        match event {
            Event::Dispatch(dispatch) => recorded.add_dispatch(dispatch),
            Event::Op(op) => recorded.add_op(&op),
            Event::Copy(copy) => recorded.add_copy(copy),
            Event::Gpu(gpu) => recorded.define_gpu(gpu.clone()),
            Event::Kernel(kernel) => recorded.define_kernel(
                intern(&kernel.name),
                [kernel.vgprs, kernel.accum_vgprs, kernel.sgprs],
            ),
            Event::Class(class) => recorded.define_class(class, intern),
            Event::ClassChange(change) => recorded.change_class(change),
            Event::Counters(sample) => recorded.add_sample(sample),
            Event::Marker(marker) => recorded.mark(marker),
            Event::Loss(loss) => recorded.loss.add(loss),
            Event::Warning(text) => self.warn(text),
            Event::End => self.close_process(true)?,
            Event::Process(_) | Event::Thread(_) => {}
        }
        Ok(())
    }

    /// Every rank is likely to give the same warnings.
    fn warn(&mut self, text: &str) {
        let warnings = &mut self.summary.recorded_warnings;
        if warnings.len() <= MAX_WARNINGS && !warnings.iter().any(|known| known == text) {
            warnings.push(match warnings.len() {
                MAX_WARNINGS => "the trace holds further warnings; Perfetto shows them all".into(),
                _ => text.to_owned(),
            });
        }
    }

    fn close_process(&mut self, ended: bool) -> Result<()> {
        let Some(recorded) = self.current.take() else {
            return Ok(());
        };
        let settled = Settled::new(recorded, &mut self.summary, ended, |device| {
            if !self.ceilings.contains_key(device) {
                let found = self.source.resolve(device)?;
                self.ceilings.insert(device.clone(), found);
            }
            Ok(self.ceilings[device].clone())
        })?;
        for view in &mut self.views {
            view.add(&settled, &self.summary.query);
        }
        self.summary.costs_were_shared |= self.views.iter().any(|view| view.shared_a_cost);
        Ok(())
    }
}

fn intern(texts: &mut HashSet<Rc<str>>, text: &str) -> Rc<str> {
    texts.get(text).cloned().unwrap_or_else(|| {
        let new = Rc::<str>::from(text);
        texts.insert(new.clone());
        new
    })
}

/// A mistyped filter must not pass for a run in which nothing happened.
pub fn check_filters(summaries: &[&Summary]) -> Result<()> {
    let Some(Summary { query, .. }) = summaries.first() else {
        return Ok(());
    };
    let all = || summaries.iter();
    let phases: Vec<_> = all().flat_map(|each| &each.offered_phases).collect();
    let is_offered = |wanted: &str| phases.iter().any(|phase| ***phase == *wanted);
    if let Some(phase) = query.phases.iter().find(|phase| !is_offered(phase)) {
        match choices(phases.iter().filter(|phase| !phase.is_empty())).as_str() {
            "" => bail!("the run has no phases; leave out --phase, or have the engine set them"),
            offered => bail!("no work was done in the phase {phase:?}; choose from: {offered}"),
        }
    }
    let gpus: Vec<_> = all().flat_map(|each| &each.offered_gpus).collect();
    if let Some(gpu) = query.gpus.iter().find(|gpu| !gpus.contains(gpu)) {
        bail!(
            "no work was done on GPU {gpu}; choose from: {}",
            choices(gpus)
        );
    }
    let has_rows = |by| all().any(|summary| !summary.rows(by).is_empty());
    let lists = query.by.map_or(vec![By::Kernel, By::Op], |by| vec![by]);
    if !query.names.is_empty() && !lists.iter().any(|&by| has_rows(by)) {
        let lists: Vec<_> = lists.into_iter().map(By::name).collect();
        bail!(
            "no {} matches {}; leave out --name to see what there is",
            lists.join(" or "),
            printable(&query.filters())
        );
    }
    Ok(())
}

fn choices(offered: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 20;
    let mut names: Vec<_> = offered.into_iter().map(|each| each.to_string()).collect();
    names.sort();
    names.dedup();
    if names.len() > SHOWN {
        names.splice(SHOWN.., ["…".to_owned()]);
    }
    printable(&names.join(", ")).into_owned()
}
