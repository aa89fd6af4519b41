//! Compares the time of steps and the idle time, and gates on them.

use std::collections::BTreeSet;
use std::sync::Arc;

use rooftrace_format::printable;

use super::changes::{Change, Comparison, Figures, Measure};
use super::gate::check_evidence;
use super::side::Side;
use super::spread::Spread;
use crate::error::Error;
use crate::report::{Key, Phase, Summary};

/// What a change of the timeline is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// The median step of each phase.
    Step,
    /// Of a run or, with [`Measure::PerCall`], for each dispatch.
    Idle,
}

impl Timing {
    pub const ALL: [Self; 2] = [Self::Step, Self::Idle];

    pub fn name(self) -> &'static str {
        match self {
            Self::Step => "step",
            Self::Idle => "idle",
        }
    }

    /// For steps, each key has a phase, and the calls are the steps. For idle time they are gaps.
    pub fn changes(self, comparison: &Comparison) -> Vec<Change> {
        let change = |phase, figures: &dyn Fn(&Summary) -> Option<[f64; 3]>| Change {
            key: Key {
                name: self.name().into(),
                phase,
                ..Key::default()
            },
            sides: comparison
                .sides
                .each_ref()
                .map(|side| of_side(side, figures)),
        };
        let runs = comparison.sides.iter().flat_map(|side| &side.runs);
        match self {
            Self::Idle => vec![change(None, &|run| idle(run, comparison.measure))],
            Self::Step => {
                let names = BTreeSet::from_iter(runs.flat_map(phases).map(|phase| &phase.name));
                let of_phase = |name: &Arc<str>| {
                    change(Some(name.clone()), &|run| {
                        let phase = phases(run).find(|phase| phase.name == *name)?;
                        Some([phase.count, phase.total_ns, phase.median_ns].map(|it| it as f64))
                    })
                };
                names.into_iter().map(of_phase).collect()
            }
        }
    }

    /// Its changes, or an [`Error::CannotJudge`] if a gate could not trust them.
    pub fn sound_changes(self, comparison: &Comparison) -> Result<Vec<Change>, Error> {
        let flag = format!("--fail-{}-above", self.name());
        let refuse = |why: &str| {
            Err(Error::CannotJudge(format!(
                "{flag} cannot judge, because {why}"
            )))
        };
        if self == Self::Idle {
            check_evidence(comparison, &flag)?;
        }
        for side in &comparison.sides {
            if let Some(run) = side.runs.iter().find(|run| run.lacks_work()) {
                let (run, letter) = (printable(&run.run), side.letter);
                return refuse(&format!(
                    "run {run} of {letter} lacks kernels. Record it again"
                ));
            }
        }
        let changes = self.changes(comparison);
        match self {
            _ if changes.iter().any(|change| change.percent().is_some()) => Ok(changes),
            Self::Step => refuse(
                "A and B have no steps of the same phase. Give --step-name the range around each \
                 step, or a kernel that ends it",
            ),
            Self::Idle => refuse("A has no idle time to take a percentage of. Gate on steps"),
        }
    }
}

fn phases(run: &Summary) -> impl Iterator<Item = &Phase> {
    run.steps.iter().flat_map(|steps| &steps.phases)
}

fn idle(run: &Summary, measure: Measure) -> Option<[f64; 3]> {
    let (idle, total_ns) = (&run.idle, run.idle.total_ns as f64);
    let gaps = idle.late_gaps.count + idle.queued_gaps.count + idle.unknown_gaps.count;
    let measured_ns = match measure {
        Measure::PerRun => total_ns,
        Measure::PerCall => total_ns / run.time.dispatches.max(1) as f64,
    };
    (idle.span_ns > 0).then_some([gaps as f64, total_ns, measured_ns])
}

/// `figures` gives a run's count, its whole time and the time that is compared.
fn of_side(side: &Side, figures: &dyn Fn(&Summary) -> Option<[f64; 3]>) -> Option<Figures> {
    let runs = Vec::from_iter(side.runs.iter().filter_map(figures));
    let spread = |place: usize| Spread::of(runs.iter().map(|run| run[place]));
    Some(Figures {
        calls: spread(0)?.mean,
        duration_ns: spread(1)?.mean,
        share: 1.0,
        measured: spread(2),
    })
}
