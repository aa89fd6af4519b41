//! `--fail-above`: the judgement that CI acts on.

use anyhow::{Result, bail};
use rooftrace_format::printable;

use super::compare::{Change, Comparison, Measure, Verdict};
use crate::import::say;
use crate::report::{labels, notes};

#[derive(Clone, Copy)]
pub struct Gate {
    pub percent: f64,
    pub min_share: f64,
}

impl Gate {
    pub fn fails(self, change: &Change) -> bool {
        self.is_exceeded_by(change) && change.verdict() == Verdict::Slower
    }

    /// The total catches new kernels. It says nothing of single calls, or of chosen names.
    pub fn covers_total(comparison: &Comparison) -> bool {
        comparison.measure == Measure::PerRun && comparison.query.names.is_empty()
    }

    fn is_exceeded_by(self, change: &Change) -> bool {
        let mut sides = change.sides.iter().flatten();
        sides.any(|side| side.share >= self.min_share)
            && change.percent().is_some_and(|found| found > self.percent)
    }

    /// Says how it went. True if it passes; an error if the runs cannot show that it does.
    pub fn judge(self, comparison: &Comparison) -> Result<bool> {
        check_evidence(comparison)?;
        let total = Self::covers_total(comparison).then_some((None, &comparison.total));
        let rows = comparison.changes().map(|(by, change)| (Some(by), change));
        let judged: Vec<_> = total.into_iter().chain(rows).collect();
        if !judged.iter().any(|(_, change)| change.percent().is_some()) {
            bail!("--fail-above has nothing to judge: A and B have no row in common");
        }
        let named = |verdict: Verdict| {
            let exceeding = judged.iter().filter(|(_, each)| self.is_exceeded_by(each));
            let chosen = exceeding.filter(|(_, change)| change.verdict() == verdict);
            notes::some_of(chosen.map(|(by, change)| {
                let name = by.map_or("the total".into(), |by| {
                    let name = labels::shorten(by, &change.key.name);
                    format!("{} {name} {}", by.name(), labels::facets(&change.key))
                });
                let percent = change.percent().unwrap_or(0.0);
                format!("{} ({percent:+.1}%)", name.trim_end())
            }))
        };
        let limit = self.percent;
        match named(Verdict::WithinSpread).as_str() {
            "" => {}
            doubtful => say(&format!(
                "warning: above {limit}%, but within the spread of the runs: {doubtful}. More \
                 runs would tell"
            )),
        }
        let slower = named(Verdict::Slower);
        say(&match slower.as_str() {
            "" => format!("passed: nothing is slower by more than {limit}%"),
            slower => format!("failed: slower by more than {limit}%: {slower}"),
        });
        Ok(slower.is_empty())
    }
}

/// Missing records make a run look fast.
fn check_evidence(comparison: &Comparison) -> Result<()> {
    for side in &comparison.sides {
        for run in &side.runs {
            let loss = run.loss;
            let has_gaps = loss.gpu_records > 0 || loss.unfinished > 0 || run.time.untimed > 0;
            let (fault, remedy) = match comparison.measure {
                _ if run.time.duration_ns == 0 => ("has no GPU time", ""),
                Measure::PerRun if !run.is_complete() => ("is incomplete", OR_PER_CALL),
                Measure::PerRun if has_gaps => ("lacks the times of some kernels", OR_PER_CALL),
                _ => continue,
            };
            bail!(
                "--fail-above cannot judge, because run {} of {} {fault}. Record it again{remedy}",
                printable(&run.run),
                side.letter,
            );
        }
    }
    Ok(())
}

const OR_PER_CALL: &str = ", or compare what there is with --per-call";
