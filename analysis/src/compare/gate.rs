//! `--fail-above`: the judgement that CI acts on.

use rooftrace_format::printable;

use super::changes::{Change, Comparison, Measure, Verdict};
use crate::error::Error;
use crate::report::By;

/// How much slower anything may get.
#[derive(Clone, Copy, Debug)]
pub struct Gate {
    /// A change fails if it is slower by more than this, and by more than the runs' spread.
    pub percent: f64,
    /// No row fails that takes less than this share of the GPU time on both sides, from 0 to 1.
    pub min_share: f64,
}

/// The changes that exceed a gate, each with its list. The total, steps and idle time have none.
pub struct Judgement<'a> {
    /// The gate is passed if there are none.
    pub slower: Vec<(Option<By>, &'a Change)>,
    /// These may be chance, and do not fail.
    pub within_spread: Vec<(Option<By>, &'a Change)>,
}

impl Gate {
    /// Whether this change fails the gate.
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

    /// An [`Error::CannotJudge`] if the runs lack records, or have no row in common.
    pub fn judge(self, comparison: &Comparison) -> Result<Judgement<'_>, Error> {
        check_evidence(comparison, "--fail-above")?;
        let total = Self::covers_total(comparison).then_some((None, &comparison.total));
        let rows = comparison.changes().map(|(by, change)| (Some(by), change));
        let judged: Vec<_> = total.into_iter().chain(rows).collect();
        if !judged.iter().any(|(_, change)| change.percent().is_some()) {
            let why = "--fail-above has nothing to judge: A and B have no row in common";
            return Err(Error::CannotJudge(why.into()));
        }
        Ok(self.judge_each(&judged))
    }

    /// Sorts out these changes, each with its list.
    pub fn judge_each<'a>(self, judged: &[(Option<By>, &'a Change)]) -> Judgement<'a> {
        let exceeding = |verdict: Verdict| {
            let is_chosen = |each: &Change| self.is_exceeded_by(each) && each.verdict() == verdict;
            Vec::from_iter(judged.iter().copied().filter(|(_, each)| is_chosen(each)))
        };
        Judgement {
            slower: exceeding(Verdict::Slower),
            within_spread: exceeding(Verdict::WithinSpread),
        }
    }
}

/// Missing records make a run look fast.
pub(super) fn check_evidence(comparison: &Comparison, flag: &str) -> Result<(), Error> {
    let runs = comparison.sides.iter().flat_map(|side| &side.runs);
    let most_processes = runs.map(|run| run.processes.len()).max().unwrap_or(0);
    for side in &comparison.sides {
        for run in &side.runs {
            let count = run.processes.len();
            let lacks_ranks = count < most_processes
                && (run.processes.iter()).any(|each| count < each.process.rank_count as usize);
            let loss = run.loss;
            let has_gaps = loss.gpu_records > 0 || loss.unfinished > 0 || run.time.untimed > 0;
            let (fault, remedy) = match comparison.measure {
                _ if run.time.duration_ns == 0 => ("has no GPU time", ""),
                Measure::PerRun if !run.is_complete() => ("is incomplete", OR_PER_CALL),
                Measure::PerRun if lacks_ranks => ("lacks some of its ranks", OR_PER_CALL),
                Measure::PerRun if run.lacks_its_start() => ("is only a kept stretch", OR_PER_CALL),
                Measure::PerRun if has_gaps => ("lacks the times of some kernels", OR_PER_CALL),
                _ => continue,
            };
            return Err(Error::CannotJudge(format!(
                "{flag} cannot judge, because run {} of {} {fault}. Record it again{remedy}",
                printable(&run.run),
                side.letter,
            )));
        }
    }
    Ok(())
}

const OR_PER_CALL: &str = ", or compare what there is with --per-call";
