//! Measures the steps that one way of finding them gives.
//!
//! A step lasts from the end of the previous step's GPU work to the end of its own. So steps leave
//! nothing out, and the host's time between two of them counts for the second. The first of a phase
//! begins when the host begins it.

use std::ops::Range;

use foldhash::HashMap;

use super::distribution::Distribution;
use super::excerpt::Excerpt;
use super::host::Label;
use super::log::Log;
use super::work::{COPY, Work};

/// Evenly spread steps whose parts are kept.
const MAX_SAMPLES: usize = 64;
/// Later phases get no excerpt, and so no estimate.
const MAX_PHASES_WITH_EXCERPT: usize = 8;
/// Later phases are passed over.
const MAX_PHASES: usize = 64;
/// From this step on, each power of two begins a new excerpt, which so lies in the steady state.
const FIRST_RENEWAL: u64 = 64;
const ENOUGH_FOR_A_MEDIAN: usize = 5;

/// The work of a step, as a finder gives it.
pub struct Cut {
    /// Places in the log, which are not empty.
    pub work: Range<usize>,
    pub phase: u32,
    /// When the host began it; 0 if only its launches tell.
    pub began_ns: u64,
    /// `Some` where several threads take steps at once, and each counts only its own work.
    pub only_of: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Measured {
    /// From 1, over all phases.
    pub number: u64,
    pub phase: u32,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub busy_ns: u64,
    pub dispatches: u64,
    pub graph_dispatches: u64,
}

/// What a share of a step's time belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// By the first class with its name.
    Op(u32),
    /// Outside every op.
    Kernel(u32),
    Copies,
}

#[derive(Clone, Debug, Default)]
pub struct Detailed {
    pub step: Measured,
    /// With the number of its dispatches or copies, and their nanoseconds.
    pub parts: HashMap<Owner, (u64, u64)>,
    /// What the launching thread was in, in the middle of the longest gap that it caused.
    pub longest_wait: Option<Label>,
    /// The gaps whose launch call had not returned when they began.
    pub late_gaps: Distribution,
}

#[derive(Default)]
pub struct PhaseSteps {
    pub phase: u32,
    pub durations: Distribution,
    pub steps_with_graphs: u64,
    pub samples: Vec<Detailed>,
    /// The samples lie 2 to this power steps apart.
    spacing_log: u32,
    pub slowest: Detailed,
    pub excerpt: Excerpt,
    next_excerpt: Option<Excerpt>,
}

struct Previous {
    until: usize,
    end_ns: u64,
    phase: u32,
    is_counted: bool,
}

#[derive(Default)]
pub struct Series {
    /// In the order of their first steps.
    pub phases: Vec<PhaseSteps>,
    /// Only if it was asked for.
    pub list: Vec<Measured>,
    /// Selected or not.
    pub count: u64,
    /// Those that are left out, since a pause or a counting window lay in them.
    pub broken: u64,
    /// Several threads took steps at once.
    is_concurrent: bool,
    /// The dispatches and copies in them.
    pub covered: u64,
    /// When the steps of `Wanted::step_numbers` were launched: the first launch and the last.
    pub sought_ns: Option<(u64, u64)>,
    previous: HashMap<Option<u32>, Previous>,
}

/// One pass over a step's work.
struct Sums {
    first_start_ns: u64,
    idle_since_ns: u64,
    end_ns: u64,
    busy_ns: u64,
    work: u64,
    dispatches: u64,
    graph_dispatches: u64,
    breaks: u64,
}

impl Sums {
    #[inline]
    fn of<'a>(work: impl Iterator<Item = &'a Work>, is_one_thread: bool) -> Self {
        let mut sums = Self {
            first_start_ns: u64::MAX,
            idle_since_ns: u64::MAX,
            end_ns: 0,
            busy_ns: 0,
            work: 0,
            dispatches: 0,
            graph_dispatches: 0,
            breaks: 0,
        };
        work.for_each(|work| {
            let busy_ns = match is_one_thread {
                true => (work.end_ns).saturating_sub(work.start_ns.max(sums.end_ns)),
                false => work.added_busy_ns(),
            };
            sums.busy_ns = sums.busy_ns.saturating_add(busy_ns);
            sums.first_start_ns = sums.first_start_ns.min(work.start_ns);
            sums.idle_since_ns = sums.idle_since_ns.min(work.reached_ns);
            sums.end_ns = sums.end_ns.max(work.end_ns);
            sums.dispatches += u64::from(work.kernel != COPY);
            sums.graph_dispatches += u64::from(work.kernel != COPY && work.is_from_graph);
            sums.breaks += u64::from(work.is_serialised || (work.follows_break && sums.work > 0));
            sums.work += 1;
        });
        sums
    }
}

impl Series {
    /// The phases that can be replayed. One thread's steps lack the work of the others.
    pub fn with_excerpts(&self) -> impl Iterator<Item = &PhaseSteps> {
        (self.phases.iter()).filter(|it| !it.excerpt.steps.is_empty() && !self.is_concurrent)
    }

    pub fn add(&mut self, cut: Cut, log: Log<'_>) {
        let work_in = |places: Range<usize>| {
            (log.work.range(places)).filter(move |it| cut.only_of.is_none_or(|tid| it.tid == tid))
        };
        let Some(first) = work_in(cut.work.clone()).next() else {
            return;
        };
        let previous = self.previous.get(&cut.only_of).filter(|previous| {
            let between = previous.until..cut.work.start.max(previous.until);
            previous.phase == cut.phase
                && !first.follows_break
                && between.start >= log.work.first()
                && (between.is_empty() || {
                    let between = work_in(between);
                    (log.wanted.step_name.is_some() || between.clone().count() <= cut.work.len())
                        && between.clone().all(|work| !work.follows_break)
                })
        });
        let places = previous.map_or(cut.work.start, |it| it.until.min(cut.work.end))..cut.work.end;
        let sums = Sums::of(work_in(places.clone()), cut.only_of.is_some());
        if sums.work == 0 {
            return;
        }
        let start_ns = previous.map(|it| it.end_ns).unwrap_or_else(|| {
            // Work that the trace does not have may have kept the GPU busy until then.
            if first.follows_break || sums.idle_since_ns == 0 {
                return sums.first_start_ns;
            }
            let began_ns = Some(cut.began_ns).filter(|&ns| ns > 0);
            let began_ns = began_ns.unwrap_or(first.launched_ns());
            began_ns.max(sums.idle_since_ns).min(sums.first_start_ns)
        });
        let is_joined = previous.is_some_and(|previous| previous.is_counted);
        let end_ns = sums.end_ns.max(start_ns);
        self.count += 1;
        self.covered += sums.work;

        let launched_ns = (first.launched_ns(), log.at(places.end - 1).launched_ns());
        if (log.wanted.step_numbers).is_some_and(|(a, b)| (a..=b).contains(&self.count)) {
            let from_ns = log.at(places.start).launched_ns();
            self.sought_ns.get_or_insert((from_ns, 0)).1 = launched_ns.1;
        }
        let phase = &log.definitions.phases.texts[cut.phase as usize];
        let is_selected = log.wanted.keeps_phase(phase)
            && launched_ns.0 >= log.span_ns.0
            && launched_ns.1 < log.span_ns.1;
        let is_counted = is_selected && sums.breaks == 0;
        self.broken += u64::from(is_selected && !is_counted);
        self.is_concurrent |= cut.only_of.is_some();
        let previous = Previous {
            until: places.end,
            end_ns,
            phase: cut.phase,
            is_counted,
        };
        self.previous.insert(cut.only_of, previous);
        if is_counted {
            let step = Measured {
                number: self.count,
                phase: cut.phase,
                start_ns,
                duration_ns: end_ns - start_ns,
                busy_ns: sums.busy_ns.min(end_ns - start_ns),
                dispatches: sums.dispatches,
                graph_dispatches: sums.graph_dispatches,
            };
            self.count_step(step, is_joined, work_in(places), log);
        }
    }

    fn count_step<'a>(
        &mut self,
        step: Measured,
        is_joined: bool,
        work: impl Iterator<Item = &'a Work> + Clone,
        log: Log<'_>,
    ) {
        if log.wanted.lists_steps {
            self.list.push(step);
        }
        let place = self.phases.iter().position(|it| it.phase == step.phase);
        let place = place.unwrap_or(self.phases.len());
        if place == MAX_PHASES {
            return;
        }
        if place == self.phases.len() {
            self.phases.push(PhaseSteps {
                phase: step.phase,
                ..PhaseSteps::default()
            });
        }
        let phase = &mut self.phases[place];
        if place < MAX_PHASES_WITH_EXCERPT {
            phase.add_to_excerpt(step.start_ns, is_joined, work.clone(), log);
        }
        phase.add(step, || Detailed::of(step, work.clone(), log));
    }
}

impl PhaseSteps {
    #[inline]
    fn add(&mut self, step: Measured, details: impl Fn() -> Detailed) {
        let earlier = self.durations.count;
        if earlier == 0 || step.duration_ns > self.durations.longest_ns {
            self.slowest = details();
        }
        if earlier.trailing_zeros() >= self.spacing_log {
            if self.samples.len() == MAX_SAMPLES {
                self.samples = self.samples.drain(..).step_by(2).collect();
                self.spacing_log += 1;
            }
            self.samples.push(details());
        }
        self.durations.add(step.duration_ns);
        self.steps_with_graphs += u64::from(step.graph_dispatches > 0);
    }

    #[inline]
    fn add_to_excerpt<'a>(
        &mut self,
        start_ns: u64,
        is_joined: bool,
        work: impl Iterator<Item = &'a Work>,
        log: Log<'_>,
    ) {
        let earlier = self.durations.count;
        // Where one step fills an excerpt, the first must not stand for all: it is warm-up.
        let is_short = self.excerpt.steps.len() < ENOUGH_FOR_A_MEDIAN;
        if earlier.is_power_of_two()
            && (earlier >= FIRST_RENEWAL || (is_short && self.excerpt.is_full()))
        {
            self.next_excerpt = Some(Excerpt::default());
        }
        if let Some(next) = &mut self.next_excerpt {
            next.add(start_ns, is_joined, work, log.host);
            if next.is_full() {
                self.excerpt = self.next_excerpt.take().unwrap_or_default();
            }
        } else if earlier < FIRST_RENEWAL && !self.excerpt.is_full() {
            self.excerpt.add(start_ns, is_joined, work, log.host);
        }
    }
}

impl Owner {
    pub fn of(work: &Work, op: Option<u32>) -> Self {
        match (work.kernel, op) {
            (COPY, _) => Self::Copies,
            (_, Some(op)) => Self::Op(op),
            (kernel, None) => Self::Kernel(kernel),
        }
    }
}

impl Detailed {
    #[cold]
    fn of<'a>(step: Measured, work: impl Iterator<Item = &'a Work>, log: Log<'_>) -> Self {
        let mut parts = HashMap::<Owner, (u64, u64)>::default();
        let (mut longest, mut late_gaps) = ((0, 0, 0), Distribution::default());
        for work in work {
            let op = log.definitions.classes[work.class as usize].op;
            let (count, ns) = parts.entry(Owner::of(work, op)).or_default();
            (*count, *ns) = (*count + 1, ns.saturating_add(work.duration_ns()));
            if work.has_call() {
                let from_ns = work.reached_ns.max(step.start_ns);
                if work.returned_ns > from_ns && work.start_ns > from_ns {
                    late_gaps.add(work.start_ns - from_ns);
                }
                let wait_ns = work.asked_ns.saturating_sub(from_ns);
                longest = longest.max((wait_ns, from_ns + wait_ns / 2, work.tid));
            }
        }
        let (wait_ns, middle_ns, tid) = longest;
        let thread = log.host.thread(tid).filter(|_| wait_ns > 0);
        let slice = thread.and_then(|thread| thread.around(middle_ns, middle_ns).next());
        Self {
            step,
            parts,
            longest_wait: slice.map(|slice| slice.label),
            late_gaps,
        }
    }
}
