//! One finding, and the words that several share.

use crate::report::fix::Fix;
use crate::report::row::ratio;
use crate::report::steps::Phase;
use crate::report::summary::Summary;
use crate::units::{elide, time};

/// Its texts quote the names of ops and kernels, between backticks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// `host`, `op`, `kernel`, `gaps`, `idle`, `turns`, `rank`, `communication` or `slow_steps`.
    pub kind: &'static str,
    pub text: String,
    pub next_step: String,
    /// The time that there is to win in the run.
    pub at_stake_ns: u64,
}

/// `decode step`, or `step`.
pub fn step_words(phase: &str) -> String {
    format!("{} step", elide(phase)).trim_start().to_owned()
}

pub fn phase_of<'a>(summary: &'a Summary, fix: &Fix) -> Option<&'a Phase> {
    let phases = &summary.steps.as_ref()?.phases;
    (phases.iter()).find(|phase| Some(&phase.name) == fix.phase.as_ref())
}

/// Such as `a decode step would take about 4.10 ms instead of 6.30 ms`.
pub fn outcome(fix: &Fix) -> Option<String> {
    Some(format!(
        "{} would take about {} instead of {}",
        subject(fix),
        time(fix.new_step_ns()? as f64),
        time(fix.step_ns as f64),
    ))
}

/// `each decode step`, or `the run`.
pub fn subject(fix: &Fix) -> String {
    let phase = fix.phase.as_deref();
    phase.map_or("the run".into(), |it| format!("each {}", step_words(it)))
}

/// A typical step's idle share, or else the share that `run_ns` has of the run, and which it is.
pub fn idle_share(summary: &Summary, phase: Option<&Phase>, run_ns: u64) -> Option<(f64, String)> {
    Some(match phase {
        Some(Phase { typical, name, .. }) => (
            ratio(typical.idle_ns, typical.duration_ns)?,
            format!("a typical {}", step_words(name)),
        ),
        None => (summary.idle.share(run_ns)?, "the run".into()),
    })
}
