//! Follows each process's timeline beside its totals, and adds what they show to the summary.

use std::collections::VecDeque;

use rooftrace_format::Event;

use super::communication::Communication;
use super::fixes;
use super::idle::IdleBuilder;
use super::naming::NamedTimeline;
use super::query::Query;
use super::sensors::Sensors;
use super::spans::EVERYTHING;
use super::steps::{FoundBy, Steps};
use super::summary::{GpuSummary, Summary};
use crate::process::totals::ProcessTotals;
use crate::process::worker::Worker;
use crate::timeline::definitions::Wanted;
use crate::timeline::follower::Follower;
use crate::timeline::gaps;
use crate::timeline::span::Span;

pub struct Explainer {
    wanted: Wanted,
    coming_spans: VecDeque<Span>,
    current: Option<(Follower, Option<Span>)>,
    idle: IdleBuilder,
    communication: Vec<(Worker, gaps::Communication)>,
    has_matched_by_order: bool,
    has_samples: bool,
    /// The process whose steps are shown.
    leader: Option<(NamedTimeline, Option<Steps>)>,
}

/// The rank that computes the longest sets the pace.
fn claim_to_lead((timeline, steps): &(NamedTimeline, Option<Steps>)) -> (bool, u64) {
    let gaps = &timeline.followed.gaps;
    let exposed_ns = gaps.communication.duration_ns - gaps.communication.overlapped_ns;
    (steps.is_some(), gaps.busy_ns.saturating_sub(exposed_ns))
}

impl Explainer {
    pub fn new(query: &Query, spans: VecDeque<Span>) -> Self {
        Self {
            wanted: query.wanted(),
            coming_spans: spans,
            current: None,
            idle: IdleBuilder::default(),
            communication: Vec::new(),
            has_matched_by_order: false,
            has_samples: false,
            leader: None,
        }
    }

    pub fn begin_process(&mut self) {
        let span = self.coming_spans.pop_front();
        let times_ns = span.as_ref().map_or(EVERYTHING, |span| span.times_ns);
        self.current = Some((Follower::new(self.wanted.clone(), times_ns), span));
    }

    /// The timeline needs every event to find the steps. The totals get only what the span keeps.
    #[inline(always)]
    pub fn pass(&mut self, event: Event<'_>, mut add: impl FnMut(Event<'_>)) {
        if let Some((follower, span)) = &mut self.current {
            follower.add(event);
            if let Some(span) = span {
                return span.pass(event, &mut add as &mut dyn FnMut(Event<'_>));
            }
        }
        add(event)
    }

    /// `gpus` are all those of the process, which has this index in the summary.
    pub fn end_process(&mut self, totals: &ProcessTotals, process: usize, gpus: &mut [GpuSummary]) {
        let Some((follower, span)) = self.current.take() else {
            return;
        };
        self.has_matched_by_order |= span.is_some_and(|span| span.has_matched_by_order);
        let timeline = NamedTimeline::new(follower.finish(), totals, process);
        let followed = &timeline.followed;
        for (gpu, readings) in gpus.iter_mut().zip(&followed.readings) {
            gpu.sensors = Sensors::of(readings, &gpu.activity);
        }
        self.has_samples |= !followed.definitions.functions.texts.is_empty();
        self.idle.add(&timeline);
        (self.communication).push((totals.worker.clone(), followed.gaps.communication));

        let used = Vec::from_iter((0..gpus.len()).filter(|&gpu| gpus[gpu].time.dispatches > 0));
        let steps = Steps::of(&timeline, &used, totals.process.start_ns);
        let candidates = [Some((timeline, steps)), self.leader.take()].into_iter();
        self.leader = candidates.flatten().max_by_key(claim_to_lead);
    }

    /// The summary must have its rows.
    pub fn finish(self, summary: &mut Summary) {
        summary.idle = self.idle.finish();
        summary.communication = Communication::of(self.communication);
        summary.calls_were_matched_by_order = self.has_matched_by_order;
        summary.has_stack_samples = self.has_samples;
        if let Some((mut timeline, mut steps)) = self.leader {
            // What repeats in a thinned recording is no step.
            let is_guess = |steps: &mut Steps| matches!(steps.found_by, FoundBy::Sequence { .. });
            if summary.lacks_work() && steps.take_if(is_guess).is_some() {
                timeline.followed.steps = None;
            }
            summary.broken_steps =
                (timeline.followed.steps.as_ref()).map_or(0, |it| it.series.broken);
            summary.steps = steps;
            summary.fixes = fixes::estimate(&timeline, summary);
        }
    }
}
