//! Pairs the rows of two sides, and says how each changed.

use std::collections::{BTreeMap, BTreeSet};

use super::side::Side;
use super::spread::Spread;
use crate::error::Error;
use crate::report::{By, Key, Query, Row, Summary, check_filters, notes};
use crate::units::some_of;

/// Whether to compare the time of a whole run or that of one call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    PerRun,
    PerCall,
}

/// How a row of B stands against the same row of A.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Faster,
    Slower,
    Same,
    WithinSpread,
    New,
    Gone,
    /// It ran, but without a usable time.
    Unknown,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Faster => "faster",
            Self::Slower => "slower",
            Self::Same => "same",
            Self::WithinSpread => "within spread",
            Self::New => "new",
            Self::Gone => "gone",
            Self::Unknown => "unknown",
        }
    }
}

/// A row on one side. Calls and duration are means over all of the side's runs.
#[derive(Clone, Copy)]
pub struct Figures {
    pub calls: f64,
    pub duration_ns: f64,
    /// Of the side's GPU time.
    pub share: f64,
    /// Nanoseconds of a run or of a call.
    pub measured: Option<Spread>,
}

/// One op or kernel on both sides.
pub struct Change {
    pub key: Key,
    /// `None` where it never ran.
    pub sides: [Option<Figures>; 2],
}

impl Change {
    /// The compared time on side 0 (A) or 1 (B).
    pub fn measured(&self, side: usize) -> Option<Spread> {
        self.sides[side]?.measured
    }

    /// B minus A.
    pub fn difference_ns(&self) -> Option<f64> {
        Some(self.measured(1)?.mean - self.measured(0)?.mean)
    }

    /// The difference as a percentage of A.
    pub fn percent(&self) -> Option<f64> {
        self.percent_of_before(self.difference_ns()?)
    }

    /// How far chance alone may move [`percent`](Self::percent).
    pub fn margin_percent(&self) -> Option<f64> {
        self.percent_of_before(self.measured(0)?.margin(self.measured(1)?)?)
    }

    fn percent_of_before(&self, ns: f64) -> Option<f64> {
        let before_ns = self.measured(0)?.mean;
        (before_ns > 0.0).then(|| 100.0 * ns / before_ns)
    }

    /// Whether it is faster or slower by more than chance would explain.
    pub fn verdict(&self) -> Verdict {
        let margin = self.margin_percent().unwrap_or(0.0);
        match (self.sides, self.percent()) {
            ([None, Some(_)], _) => Verdict::New,
            ([Some(_), None], _) => Verdict::Gone,
            (_, None) => Verdict::Unknown,
            (_, Some(0.0)) => Verdict::Same,
            (_, Some(percent)) if percent.abs() <= margin => Verdict::WithinSpread,
            (_, Some(..0.0)) => Verdict::Faster,
            _ => Verdict::Slower,
        }
    }

    /// The GPU time that the change adds to a run, or saves.
    fn impact_ns(&self, measure: Measure) -> f64 {
        let duration_ns = |side: usize| self.sides[side].map_or(0.0, |each| each.duration_ns);
        match (measure, self.difference_ns(), self.sides[1]) {
            (Measure::PerCall, Some(per_call_ns), Some(after)) => per_call_ns * after.calls,
            (Measure::PerCall, ..) => 0.0,
            (Measure::PerRun, ..) => duration_ns(1) - duration_ns(0),
        }
    }
}

/// Side B held against the baseline, side A.
pub struct Comparison {
    pub sides: [Side; 2],
    pub query: Query,
    pub measure: Measure,
    /// All GPU time of a run, but for what `--phase` and `--gpu` leave out.
    pub total: Change,
    /// The largest change first.
    pub lists: Vec<(By, Vec<Change>)>,
}

impl Comparison {
    /// `query` is the one that both sides were read with. A filter that matches nothing on either
    /// side is an [`Error::NoMatch`].
    pub fn new(sides: [Side; 2], query: &Query, measure: Measure) -> Result<Self, Error> {
        check_filters(&Vec::from_iter(sides.iter().flat_map(|side| &side.runs)))?;
        let mut lists = query.by.map_or(vec![By::Op, By::Kernel], |by| vec![by]);
        lists.retain(|_| !query.lists_steps);
        let list = |by| (by, changes(&sides, by, measure));
        Ok(Self {
            total: Change {
                key: Key::default(),
                sides: sides.each_ref().map(total),
            },
            lists: lists.into_iter().map(list).collect(),
            query: query.clone(),
            measure,
            sides,
        })
    }

    /// The changes of every list.
    pub fn changes(&self) -> impl Iterator<Item = (By, &Change)> {
        let lists = self.lists.iter();
        lists.flat_map(|(by, changes)| changes.iter().map(|change| (*by, change)))
    }

    /// Whether any run is simulated.
    pub fn is_simulated(&self) -> bool {
        let mut runs = self.sides.iter().flat_map(|side| &side.runs);
        runs.any(Summary::is_simulated)
    }

    /// How to get a better comparison.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.sides.iter().all(|side| side.runs.len() == 1) {
            notes.push(
                "one run on each side cannot tell a change from noise. Record three or more into \
                 each folder"
                    .to_owned(),
            );
        }
        let calls_differ = |(_, change): (By, &Change)| match change.sides {
            [Some(before), Some(after)] => before.calls != after.calls,
            _ => false,
        };
        if self.measure == Measure::PerRun && self.changes().any(calls_differ) {
            notes.push("the numbers of calls differ; --per-call compares single calls".into());
        }
        notes
    }

    /// What makes the comparison doubtful.
    pub fn warnings(&self) -> Vec<String> {
        let [before, after] = &self.sides;
        let is_per_call = self.measure == Measure::PerCall;
        let mut warnings = [before.warnings(is_per_call), after.warnings(is_per_call)].concat();
        if before.models() != after.models() {
            let [before, after] = [before, after].map(|side| some_of(side.models()));
            warnings.push(format!("the GPUs differ: A ran on {before}, B on {after}"));
        }
        if before.ran_under_counters() != after.ran_under_counters() {
            let side = if before.ran_under_counters() {
                before
            } else {
                after
            };
            warnings.push(format!(
                "{} ran under counters and the other side did not. Counting runs kernels one at a \
                 time and changes their durations, so compare two runs without counters",
                side.letter
            ));
        }
        let ways = |side: &Side| {
            let steps = side.runs.iter().filter_map(|run| run.steps.as_ref());
            BTreeSet::from_iter(steps.map(|steps| steps.found_by.name()))
        };
        let ways = &ways(before) | &ways(after);
        if ways.len() > 1 {
            warnings.push(format!(
                "steps were found in different ways ({}), and may not be alike. --step-name makes \
                 every run use one range or kernel",
                some_of(ways.into_iter().map(String::from)),
            ));
        }
        let is_shared = |run: &&Summary| {
            let is_same = |other: &Summary| {
                let mut pairs = run.processes.iter().zip(&other.processes);
                run.run == other.run
                    && run.time.recorded_ns == other.time.recorded_ns
                    && pairs.all(|(a, b)| a.process == b.process)
            };
            after.runs.iter().any(is_same)
        };
        if let Some(run) = before.runs.iter().find(is_shared) {
            warnings.push(format!(
                "run {} is on both sides. Keep A and B in folders of their own, or choose with \
                 --run-a and --run-b",
                run.run
            ));
        }
        warnings
    }

    /// Notes, then warnings, each with its kind.
    pub fn remarks(&self) -> Vec<(&'static str, String)> {
        notes::labelled(self.notes(), self.warnings())
    }
}

fn total(side: &Side) -> Option<Figures> {
    let runs = side.runs.iter();
    let measured = Spread::of(runs.clone().map(|run| run.time.duration_ns as f64))?;
    Some(Figures {
        calls: Spread::of(runs.map(|run| run.time.dispatches as f64))?.mean,
        duration_ns: measured.mean,
        share: 1.0,
        measured: Some(measured),
    })
}

fn changes(sides: &[Side; 2], by: By, measure: Measure) -> Vec<Change> {
    let mut paired: BTreeMap<&Key, [Vec<&Row>; 2]> = BTreeMap::new();
    for (place, side) in sides.iter().enumerate() {
        let rows = side.runs.iter().flat_map(|run| run.rows(by));
        for row in rows.filter(|row| row.time.dispatches > 0) {
            paired.entry(&row.key).or_default()[place].push(row);
        }
    }
    let totals = sides.each_ref().map(total);
    let change = |(key, rows): (&Key, [Vec<&Row>; 2])| Change {
        key: key.clone(),
        sides: [0, 1].map(|n| figures(&rows[n], sides[n].runs.len(), totals[n]?, measure)),
    };
    let mut changes: Vec<_> = paired.into_iter().map(change).collect();
    let size = |change: &Change| change.impact_ns(measure).abs();
    changes.sort_by(|a, b| size(b).total_cmp(&size(a)));
    changes
}

/// `rows` has one row for each run that had it.
fn figures(rows: &[&Row], runs: usize, total: Figures, measure: Measure) -> Option<Figures> {
    let durations = rows.iter().map(|row| row.time.duration_ns as f64);
    let per_run = Spread::of(durations.chain(std::iter::repeat(0.0)).take(runs))?;
    let measured = match measure {
        Measure::PerRun => Some(per_run),
        Measure::PerCall => Spread::of(rows.iter().filter_map(|row| row.per_call_ns())),
    };
    let is_timed = rows.iter().any(|row| row.time.timed_share() > 0.0);
    (!rows.is_empty()).then(|| Figures {
        calls: rows.iter().map(|row| row.calls as f64).sum::<f64>() / runs as f64,
        duration_ns: per_run.mean,
        share: per_run.mean / total.duration_ns.max(1.0),
        measured: measured.filter(|_| is_timed),
    })
}
