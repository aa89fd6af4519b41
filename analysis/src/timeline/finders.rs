//! The four ways of finding steps. All run at once, and the most telling one that fits is taken.

use std::collections::{BTreeSet, VecDeque};

use foldhash::HashMap;

use super::log::Log;
use super::pattern::{Pattern, is_about};
use super::series::{Cut, Series};

/// Past this many ranges without any work, the oldest are dropped.
const MAX_PENDING_RANGES: usize = 1 << 17;
const MAX_RANGE_NAMES: usize = 16;
const MAX_THREADS: usize = 4096;

/// How steps were found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Evaluations,
    /// With the first class of each of their names.
    Ranges(BTreeSet<u32>),
    Graphs,
    Sequence {
        anchor: u32,
        length: usize,
        begins_after_gap: bool,
    },
    /// The kernel that `--step-name` names ends each.
    Kernel(u32),
}

pub struct FoundSteps {
    pub source: Source,
    pub series: Series,
}

#[derive(Clone, Copy)]
pub struct StepSlice {
    pub start_ns: u64,
    pub end_ns: u64,
    pub tid: u32,
    pub phase: u32,
    pub namesake: u32,
}

/// Steps that the host marked.
#[derive(Default)]
pub struct Slices {
    pending: VecDeque<StepSlice>,
    end_ns_by_thread: HashMap<u32, u64>,
    is_concurrent: bool,
    names: BTreeSet<u32>,
    series: Series,
}

impl Slices {
    /// Of ranges that nest, the innermost is the step.
    pub fn add(&mut self, slice: StepSlice) {
        if self.end_ns_by_thread.len() > MAX_THREADS {
            self.end_ns_by_thread.clear();
        }
        let end_ns = self.end_ns_by_thread.entry(slice.tid).or_default();
        if slice.start_ns < *end_ns {
            return;
        }
        *end_ns = slice.end_ns;
        if self.pending.len() == MAX_PENDING_RANGES {
            self.pending.pop_front();
        }
        self.pending.push_back(slice);
    }

    fn advance(&mut self, log: Log<'_>) {
        let (first, fixed) = (log.work.first(), log.work.fixed());
        let Some(last) = fixed.checked_sub(1).and_then(|last| log.work.get(last)) else {
            return;
        };
        // Each thread's slices come in batches of their own.
        let pending = self.pending.make_contiguous();
        pending.sort_by_key(|slice| slice.start_ns);
        self.is_concurrent |= pending.windows(2).any(|it| it[1].start_ns < it[0].end_ns);
        let is_ready = |slice: &mut StepSlice| log.is_whole || slice.end_ns < last.asked_ns;
        while let Some(slice) = self.pending.pop_front_if(is_ready) {
            let from = log.work.place_after(|it| it.asked_ns < slice.start_ns);
            let until = (log.work.place_after(|it| it.asked_ns <= slice.end_ns)).min(fixed);
            let is_cut_short = from == first && first > 0;
            if from >= until || is_cut_short {
                continue;
            }
            if self.names.len() < MAX_RANGE_NAMES {
                self.names.insert(slice.namesake);
            }
            let cut = Cut {
                work: from..until,
                phase: slice.phase,
                began_ns: slice.start_ns,
                only_of: self.is_concurrent.then_some(slice.tid),
            };
            self.series.add(cut, log);
        }
    }
}

fn cut_at(work: std::ops::Range<usize>, log: Log<'_>) -> Cut {
    Cut {
        phase: log.phase_at(work.end - 1),
        work,
        began_ns: 0,
        only_of: None,
    }
}

/// Steps that are told by the work alone.
#[derive(Default)]
struct Scan {
    /// The first place that has not been looked at.
    next: usize,
    /// Where the step that is being read began.
    start: usize,
    series: Series,
}

impl Scan {
    fn advance_by_graphs(&mut self, log: Log<'_>) {
        let until = log.work.fixed().saturating_sub((!log.is_whole).into());
        for place in self.next.max(log.work.first())..until {
            let work = log.at(place);
            if !work.is_from_graph {
                self.start = place + 1;
            } else if !(log.work.get(place + 1)).is_some_and(|next| next.shares_call_with(work)) {
                self.end_step(place + 1, log);
            }
        }
        self.next = until;
    }

    fn advance_by_kernel(&mut self, kernel: u32, log: Log<'_>) {
        for place in self.next.max(log.work.first())..log.work.fixed() {
            if log.at(place).kernel == kernel {
                self.end_step(place + 1, log);
            }
        }
        self.next = log.work.fixed();
    }

    fn end_step(&mut self, until: usize, log: Log<'_>) {
        let from = std::mem::replace(&mut self.start, until);
        if from >= log.work.first() {
            self.series.add(cut_at(from..until, log), log);
        }
    }

    fn advance_by_pattern(&mut self, pattern: &Pattern, log: Log<'_>) {
        let length = pattern.kernels.len();
        let after = length - pattern.offset;
        let places = self.next.max(log.work.first() + pattern.offset)
            ..(log.work.fixed() + 1).saturating_sub(after);
        if places.is_empty() {
            return;
        }
        for (place, work) in places.clone().zip(log.work.range(places.clone())) {
            let (from, until) = (place - pattern.offset, place + after);
            if work.kernel != pattern.anchor || until <= self.start {
                continue;
            }
            if self.start > 0 && is_about(until - self.start, length) {
                self.end_step(until, log);
            } else if from >= self.start && pattern.fits(log, from) {
                self.start = from;
                self.end_step(until, log);
            }
        }
        self.next = places.end;
    }
}

#[derive(Default)]
pub struct Finders {
    pub evaluations: Slices,
    pub ranges: Slices,
    pub has_graphs: bool,
    graphs: Scan,
    named_kernel: Scan,
    /// The pattern that is being followed, and the best of the earlier ones.
    sequences: [Option<(Pattern, Scan)>; 2],
    /// The log's fixed place at the last advance.
    seen: usize,
}

impl Finders {
    pub fn advance(&mut self, log: Log<'_>) {
        let seen = std::mem::replace(&mut self.seen, log.work.fixed());
        self.ranges.advance(log);
        if log.wanted.step_name.is_some() {
            if let Some(kernel) = log.definitions.step_kernel {
                self.named_kernel.advance_by_kernel(kernel, log);
            }
            return;
        }
        self.evaluations.advance(log);
        if self.evaluations.series.count > 0 || self.covers_most(&self.ranges.series) {
            return;
        }
        if self.has_graphs {
            self.graphs.advance_by_graphs(log);
        }
        self.advance_sequence(seen, log);
    }

    fn covers_most(&self, series: &Series) -> bool {
        2 * series.covered > self.seen as u64
    }

    fn advance_sequence(&mut self, seen: usize, log: Log<'_>) {
        let new = seen.max(log.work.first())..log.work.fixed();
        let [current, best] = &mut self.sequences;
        if let Some((pattern, scan)) = current {
            let before = scan.series.covered;
            scan.advance_by_pattern(pattern, log);
            if 4 * (scan.series.covered - before) >= new.len() as u64 {
                return;
            }
        }
        let Some(pattern) = Pattern::learn(log, new.clone()) else {
            return;
        };
        let is_same = |slot: &Option<(Pattern, Scan)>| {
            slot.as_ref().is_some_and(|(known, _)| {
                known.anchor == pattern.anchor
                    && is_about(known.kernels.len(), pattern.kernels.len())
            })
        };
        if is_same(current) {
            return;
        }
        let comes_back = is_same(best);
        if comes_back || covered(current) > covered(best) {
            std::mem::swap(current, best);
        }
        if !comes_back {
            *current = Some((pattern, Scan::default()));
        }
        if let Some((pattern, scan)) = current {
            scan.advance_by_pattern(pattern, log);
        }
    }

    pub fn finish(self) -> Option<FoundSteps> {
        let found = |source, series: Series| Some(FoundSteps { source, series });
        if self.evaluations.series.count > 0 {
            return found(Source::Evaluations, self.evaluations.series);
        }
        let [current, best] = self.sequences;
        let sequence = std::cmp::max_by_key(best, current, covered);
        let sequence = sequence.filter(|(_, scan)| scan.series.count > 1);
        let (ranges, graphs) = (self.ranges.series, self.graphs.series);
        let most_covered = covered(&sequence).max(graphs.covered);
        if ranges.count > 0 && 2 * ranges.covered > most_covered {
            return found(Source::Ranges(self.ranges.names), ranges);
        }
        // An engine may launch a step as many small graphs.
        let graph_is_whole_step = sequence.as_ref().is_none_or(|(pattern, scan)| {
            2 * graphs.covered > scan.series.covered
                && 3 * graphs.covered > 2 * graphs.count * pattern.kernels.len() as u64
        });
        if graphs.count > 0 && graph_is_whole_step {
            return found(Source::Graphs, graphs);
        }
        let (pattern, scan) = sequence?;
        let source = Source::Sequence {
            anchor: pattern.anchor,
            length: pattern.kernels.len(),
            begins_after_gap: pattern.begins_after_gap,
        };
        let is_common = 4 * scan.series.covered > self.seen as u64;
        found(source, scan.series).filter(|_| is_common)
    }

    /// For `--step-name`, where a range comes before a kernel of the same name.
    pub fn finish_named(self, kernel: Option<u32>) -> Option<FoundSteps> {
        let (source, series) = match self.ranges.series.count {
            0 => (Source::Kernel(kernel?), self.named_kernel.series),
            _ => (Source::Ranges(self.ranges.names), self.ranges.series),
        };
        (series.count > 0).then_some(FoundSteps { source, series })
    }
}

fn covered(sequence: &Option<(Pattern, Scan)>) -> u64 {
    sequence.as_ref().map_or(0, |(_, scan)| scan.series.covered)
}
