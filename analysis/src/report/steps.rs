//! The steps of a run, such as one token each, by phase.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::idle::Gaps;
use super::naming::{Cause, NamedTimeline, quoted};
use super::query::By;
use crate::timeline::Source;
use crate::timeline::readings::mean;
use crate::timeline::series::{Detailed, Measured, PhaseSteps};
use crate::units::{count_of, some_of};

/// A part that explains less of the slowest step's excess is not named.
const MIN_DIFFERENCE_SHARE: f64 = 0.1;

/// Those of one process. Ranks take their steps together, so one stands for all.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Steps {
    /// An index into [`Summary::processes`](super::Summary::processes).
    pub process: usize,
    pub found_by: FoundBy,
    /// In the order of their first steps.
    pub phases: Vec<Phase>,
    /// Every step, if [`Query::lists_steps`](super::Query::lists_steps) asked for them.
    pub list: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FoundBy {
    Evaluations,
    Ranges(Vec<Arc<str>>),
    Graphs,
    /// With a kernel that comes once in it.
    Sequence {
        length: usize,
        kernel: Arc<str>,
        /// No gap lies between its repeats, so they may be the layers of one step.
        may_be_layers: bool,
    },
    Kernel(Arc<str>),
}

impl FoundBy {
    /// As JSON gives it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Evaluations => "ggml",
            Self::Ranges(_) => "range",
            Self::Graphs => "graph",
            Self::Sequence { .. } => "sequence",
            Self::Kernel(_) => "kernel",
        }
    }

    /// It completes the words "Each step is".
    pub fn describe(&self) -> String {
        match self {
            Self::Evaluations => "one of ggml's evaluations".into(),
            Self::Ranges(names) => {
                let ranges = some_of(names.iter().map(|name| quoted(By::Op, name)));
                format!("a range named {}", ranges.replace("`, `", "` or `"))
            }
            Self::Graphs => "one launch of a graph".into(),
            Self::Sequence {
                length: 1, kernel, ..
            } => {
                format!("one dispatch of {}", quoted(By::Kernel, kernel))
            }
            Self::Sequence {
                length,
                kernel,
                may_be_layers,
            } => format!(
                "a repeating sequence of {} with one {}{}",
                count_of(*length as u64, "launch"),
                quoted(By::Kernel, kernel),
                if *may_be_layers {
                    "; with no gap between them, these may be layers"
                } else {
                    ""
                },
            ),
            Self::Kernel(name) => format!("the work up to {}", quoted(By::Kernel, name)),
        }
    }
}

/// One step. It lasts from the end of the previous step's GPU work to the end of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// From 1, over all phases, and whatever the filters.
    pub number: u64,
    /// Empty if it has none.
    pub phase: Arc<str>,
    /// From the start of the recording.
    pub start_ns: u64,
    pub duration_ns: u64,
    /// The part in which no GPU ran its work.
    pub idle_ns: u64,
    pub dispatches: u64,
    /// Those of them that a graph launched.
    pub graph_dispatches: u64,
}

/// An op's time in a step, or that of a kernel outside ops, or that of the copies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// `None` for the copies.
    pub by: Option<By>,
    pub name: Arc<str>,
    /// Of its dispatches or copies.
    pub count: u64,
    pub duration_ns: u64,
}

/// Something that took longer in the slowest step than in the typical one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    /// With what the host was in during the longest gap, if that is known.
    Idle { more_ns: u64, cause: Option<Cause> },
    Part {
        /// As it was in the slowest step.
        part: Part,
        more_ns: u64,
        typical_count: u64,
    },
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Phase {
    /// Empty if its steps have none.
    pub name: Arc<str>,
    pub count: u64,
    pub median_ns: u64,
    pub p99_ns: u64,
    pub total_ns: u64,
    /// How many launched a graph.
    pub with_graphs: u64,
    /// Of up to 64 evenly spread steps, the one nearest to the median.
    pub typical: Step,
    /// Of the typical step, the longest first. They add up to more than it where work overlaps.
    pub parts: Vec<Part>,
    /// The typical step's gaps whose launch call had not returned when they began.
    pub late_gaps: Gaps,
    pub slowest: Step,
    /// The largest first.
    pub differences: Vec<Difference>,
    /// Those evenly spread steps.
    pub samples: Vec<Step>,
    /// The energy of a median step, from the power of the process's GPUs.
    pub joules: Option<f64>,
}

impl Difference {
    pub fn more_ns(&self) -> u64 {
        match *self {
            Self::Idle { more_ns, .. } | Self::Part { more_ns, .. } => more_ns,
        }
    }

    /// Such as ``1.20 ms more in `attention` ``.
    pub fn describe(&self) -> String {
        let more = crate::units::time(self.more_ns() as f64);
        match self {
            Self::Idle { cause: None, .. } => format!("{more} more idle time"),
            Self::Idle {
                cause: Some(cause), ..
            } => {
                let cause = quoted(By::Op, cause.name());
                format!("{more} more idle time (the longest gap in {cause})")
            }
            Self::Part {
                part,
                typical_count,
                ..
            } => {
                let (name, noun) = match part.by {
                    Some(by) => (quoted(by, &part.name), "kernel"),
                    None => ("copies".into(), "copy"),
                };
                match part.count == *typical_count {
                    true => format!("{more} more in {name}"),
                    false => {
                        let count = count_of(part.count, noun);
                        format!("{more} more in {name} ({count} against {typical_count})")
                    }
                }
            }
        }
    }
}

impl Steps {
    /// `gpus` are those that the process used, and `origin_ns` is when its recording began.
    pub(super) fn of(timeline: &NamedTimeline, gpus: &[usize], origin_ns: u64) -> Option<Self> {
        let found = timeline.followed.steps.as_ref()?;
        let kernel = |kernel: u32| timeline.kernels[kernel as usize].clone();
        let reader = Reader {
            timeline,
            gpus,
            origin_ns,
        };
        let steps = Self {
            process: timeline.process,
            found_by: match &found.source {
                Source::Evaluations => FoundBy::Evaluations,
                Source::Ranges(classes) => {
                    let names = classes.iter().map(|&it| timeline.class_name(it).clone());
                    let mut names = Vec::from_iter(names);
                    names.dedup();
                    FoundBy::Ranges(names)
                }
                Source::Graphs => FoundBy::Graphs,
                &Source::Sequence {
                    anchor,
                    length,
                    begins_after_gap,
                } => FoundBy::Sequence {
                    length,
                    may_be_layers: !begins_after_gap,
                    kernel: kernel(anchor),
                },
                &Source::Kernel(name) => FoundBy::Kernel(kernel(name)),
            },
            phases: (found.series.phases.iter().filter_map(|it| reader.phase(it))).collect(),
            list: found.series.list.iter().map(|it| reader.step(it)).collect(),
        };
        (!steps.phases.is_empty()).then_some(steps)
    }

    pub fn total_ns(&self) -> u64 {
        (self.phases.iter().map(|phase| phase.total_ns)).fold(0, u64::saturating_add)
    }

    /// The phase whose steps took the most time.
    pub fn main_phase(&self) -> &Phase {
        let longest = self.phases.iter().max_by_key(|phase| phase.total_ns);
        longest.expect("there are no `Steps` without a phase")
    }
}

struct Reader<'a> {
    timeline: &'a NamedTimeline,
    gpus: &'a [usize],
    origin_ns: u64,
}

impl Reader<'_> {
    fn step(&self, step: &Measured) -> Step {
        Step {
            number: step.number,
            phase: self.timeline.phase_name(step.phase),
            start_ns: step.start_ns.saturating_sub(self.origin_ns),
            duration_ns: step.duration_ns,
            idle_ns: step.duration_ns - step.busy_ns,
            dispatches: step.dispatches,
            graph_dispatches: step.graph_dispatches,
        }
    }

    fn phase(&self, steps: &PhaseSteps) -> Option<Phase> {
        let median_ns = steps.durations.median_ns()?;
        let distance_ns = |it: &&Detailed| it.step.duration_ns.abs_diff(median_ns);
        let typical = steps.samples.iter().min_by_key(distance_ns)?;
        let parts = self.parts(typical);
        Some(Phase {
            name: self.timeline.phase_name(steps.phase),
            count: steps.durations.count,
            median_ns,
            p99_ns: steps.durations.percentile_ns(99)?,
            total_ns: steps.durations.total_ns,
            with_graphs: steps.steps_with_graphs,
            typical: self.step(&typical.step),
            late_gaps: Gaps::of(&typical.late_gaps),
            slowest: self.step(&steps.slowest.step),
            differences: self.differences(&steps.slowest, &typical.step, &parts),
            parts,
            samples: steps.samples.iter().map(|it| self.step(&it.step)).collect(),
            joules: self
                .watts(steps)
                .map(|watts| watts * median_ns as f64 / 1e9),
        })
    }

    fn parts(&self, step: &Detailed) -> Vec<Part> {
        let mut by_name = BTreeMap::new();
        for (&owner, &(count, duration_ns)) in &step.parts {
            let (by, name) = self.timeline.owner(owner);
            let part = (by_name.entry((name.clone(), by.map(By::name)))).or_insert(Part {
                by,
                name,
                count: 0,
                duration_ns: 0,
            });
            part.count += count;
            part.duration_ns = part.duration_ns.saturating_add(duration_ns);
        }
        let mut parts = Vec::from_iter(by_name.into_values());
        parts.sort_by_key(|part| std::cmp::Reverse(part.duration_ns));
        parts
    }

    fn differences(
        &self,
        slowest: &Detailed,
        typical: &Measured,
        usual: &[Part],
    ) -> Vec<Difference> {
        let usual = foldhash::HashMap::from_iter(usual.iter().map(|it| (&it.name, it)));
        let of_parts = self.parts(slowest).into_iter().map(|part| {
            let usual = usual.get(&part.name).filter(|usual| usual.by == part.by);
            Difference::Part {
                more_ns: (part.duration_ns).saturating_sub(usual.map_or(0, |it| it.duration_ns)),
                typical_count: usual.map_or(0, |it| it.count),
                part,
            }
        });
        let idle = Difference::Idle {
            more_ns: (self.step(&slowest.step).idle_ns).saturating_sub(self.step(typical).idle_ns),
            cause: slowest.longest_wait.map(|it| self.timeline.cause(it)),
        };
        let excess_ns = slowest.step.duration_ns.saturating_sub(typical.duration_ns);
        let matters = |each: &Difference| {
            excess_ns > 0 && each.more_ns() as f64 >= MIN_DIFFERENCE_SHARE * excess_ns as f64
        };
        let mut all = Vec::from_iter(of_parts.chain([idle]).filter(matters));
        all.sort_by_key(|each| std::cmp::Reverse(each.more_ns()));
        all.truncate(3);
        all
    }

    /// Unknown unless every GPU has readings.
    fn watts(&self, steps: &PhaseSteps) -> Option<f64> {
        let of_gpu = |&gpu: &usize| {
            let readings = &self.timeline.followed.readings[gpu];
            mean(steps.samples.iter().filter_map(|Detailed { step, .. }| {
                readings.watts(step.start_ns, step.start_ns + step.duration_ns)
            }))
        };
        let watts = self.gpus.iter().map(of_gpu).sum::<Option<f64>>();
        watts.filter(|_| !self.gpus.is_empty())
    }
}
