//! Findings about an op or a kernel that could be faster.

use rooftrace_roofline::Bound;

use super::finding::{Finding, outcome, subject};
use crate::report::fix::{Fix, Hidden, Roof, Subject};
use crate::report::fixes::GROUPINGS;
use crate::report::naming::quoted;
use crate::report::query::By;
use crate::report::summary::Summary;
use crate::units::{percent, time};

const MAX_NAMED: usize = 3;
/// A kernel needs about this long to fill a GPU.
const SHORT_KERNEL_NS: u64 = 10_000;

/// Those with at least `least_ns` at stake, and the best in any case. Where the most headroom is
/// hidden, that is said too.
pub fn best(summary: &Summary, least_ns: u64) -> Vec<Finding> {
    let fixes = || (summary.fixes.iter()).filter(|fix| fix.headroom_ns.is_some());
    let whole_headroom_ns = |fix: &&Fix| fix.headroom_ns.unwrap_or(0).saturating_mul(fix.steps);
    let hidden = (fixes().max_by_key(whole_headroom_ns)).filter(|fix| fix.hidden_by.is_some());
    let worthwhile = (fixes().filter(|fix| fix.hidden_by.is_none()).enumerate())
        .take_while(|(place, fix)| {
            (*place == 0 && hidden.is_none()) || fix.at_stake_ns() >= least_ns
        })
        .take(MAX_NAMED);
    let chosen = worthwhile.map(|(_, fix)| fix).chain(hidden);
    chosen.filter_map(|fix| describe(summary, fix)).collect()
}

fn describe(summary: &Summary, fix: &Fix) -> Option<Finding> {
    let Subject::Work {
        by,
        ref name,
        roof,
        duration_ns,
        kernel_ns,
    } = fix.subject
    else {
        return None;
    };
    let (standing, change) = match roof {
        Some(Roof { share, bound }) => {
            let bound = bound.map_or(String::new(), |bound| format!("{} ", bound.name()));
            let standing = format!("and runs at {} of its {bound}roof", percent(share));
            (standing, "At the roof")
        }
        None => ("and its roof is unknown".into(), "In half the time"),
    };
    let headroom = time(fix.headroom_ns? as f64);
    let is_beside_steps = fix.phase.is_none() && summary.fixes.iter().any(|it| it.phase.is_some());
    let whole = match is_beside_steps {
        true => "outside the steps".into(),
        false => format!("of {}", subject(fix)),
    };
    let gains_something = fix.gain_ns > Some(fix.step_ns / 10);
    let remedy = remedy(summary, (by, name), roof, kernel_ns);
    let outcome = match (fix.hidden_by, fix.gain_ns) {
        (Some(hidden), Some(gain_ns)) => {
            let gain = match gain_ns > fix.headroom_ns? / 20 {
                true => format!("only {}", time(gain_ns as f64)),
                false => "nothing".into(),
            };
            let hidden = hidden.describe();
            format!("it would save {headroom} but gain {gain}, as that time hides behind {hidden}")
        }
        _ => outcome(fix).unwrap_or_else(|| format!("it would save up to {headroom} of that")),
    };
    Some(Finding {
        kind: by.name(),
        text: format!(
            "The {} {} takes {} {whole}, {standing}. {change}, {outcome}.",
            by.name(),
            quoted(by, name),
            time(duration_ns as f64),
        ),
        next_step: match fix.hidden_by {
            Some(Hidden::Host) if !gains_something => "Leave it until the host keeps up.".into(),
            Some(Hidden::OtherWork) if !gains_something => {
                "Speed it up only together with the work that runs beside it.".into()
            }
            _ => remedy,
        },
        at_stake_ns: fix.at_stake_ns(),
    })
}

fn remedy(summary: &Summary, (by, name): (By, &str), roof: Option<Roof>, kernel_ns: u64) -> String {
    if kernel_ns < SHORT_KERNEL_NS {
        return format!(
            "Its kernels take {} each, too short to fill the GPU: fuse it with its neighbours, or \
             use larger batches.",
            time(kernel_ns as f64)
        );
    }
    let rows = summary.rows_of(GROUPINGS[0]).iter();
    let rows = rows.filter(|row| by == By::Op && *row.key.name == *name);
    let longest = (rows.flat_map(|row| &row.related)).max_by_key(|&(_, &(_, ns))| ns);
    let kernel = longest.map_or("it".into(), |(kernel, _)| {
        format!("its main kernel, {}", quoted(By::Kernel, kernel))
    });
    let aim = match roof.and_then(|roof| roof.bound) {
        Some(Bound::Memory) => ", for bandwidth",
        Some(Bound::Compute) => ", for the matrix and vector units",
        None => "",
    };
    format!("Tune or replace {kernel}{aim}. `--split shape` shows which shapes take the time.")
}
