//! Says how each gate went.

use anyhow::Result;
use rooftrace_analysis::compare::{Change, Comparison, Gate, Judgement, Timing};
use rooftrace_analysis::report::By;
use rooftrace_analysis::units::some_of;

use super::gates::Gates;
use super::table::timing_name;
use crate::report::labels;
use crate::terminal::say;

pub fn passes(gates: Gates, comparison: &Comparison) -> Result<bool> {
    let mut passes = true;
    if let Some(gate) = gates.rows {
        passes &= announce(gate, &gate.judge(comparison)?, "nothing is slower");
    }
    for (timing, good) in Timing::ALL
        .into_iter()
        .zip(["no step is slower", "idle time has not grown"])
    {
        if let Some(gate) = gates.of(timing) {
            let changes = timing.sound_changes(comparison)?;
            let judged = Vec::from_iter(changes.iter().map(|change| (None, change)));
            passes &= announce(gate, &gate.judge_each(&judged), good);
        }
    }
    Ok(passes)
}

/// True if it passed.
fn announce(gate: Gate, judgement: &Judgement<'_>, good: &str) -> bool {
    let limit = gate.percent;
    if !judgement.within_spread.is_empty() {
        say(&format!(
            "warning: above {limit}%, but within the spread of the runs: {}. More runs would tell",
            list(&judgement.within_spread)
        ));
    }
    say(&match judgement.slower.as_slice() {
        [] => format!("passed: {good} by more than {limit}%"),
        slower => format!("failed: slower by more than {limit}%: {}", list(slower)),
    });
    judgement.slower.is_empty()
}

fn list(changes: &[(Option<By>, &Change)]) -> String {
    some_of(changes.iter().map(|(by, change)| {
        let whole = match change.key.name.is_empty() {
            true => "the total".into(),
            false => timing_name(change),
        };
        let name = by.map_or(whole, |by| {
            let name = labels::shorten(by, &change.key.name);
            format!("{} {name} {}", by.name(), labels::facets(&change.key))
        });
        let percent = change.percent().unwrap_or(0.0);
        format!("{} ({percent:+.1}%)", name.trim_end())
    }))
}
