//! Replays one excerpt with each change that is worth trying.

use foldhash::HashMap;

use crate::report::fix::{Fix, Hidden, Roof, Subject};
use crate::report::idle::causes_in;
use crate::report::naming::{Cause, NamedTimeline};
use crate::report::query::By;
use crate::report::row::Row;
use crate::timeline::causes::Label;
use crate::timeline::distribution::median;
use crate::timeline::excerpt::Excerpt;
use crate::timeline::readings::mean;
use crate::timeline::replay::{Change, Replay};
use crate::timeline::work::{COPY, Work};

/// For each phase.
const MAX_OPS: usize = 8;
const MAX_CAUSES: usize = 12;
/// Headroom counts as hidden if less of it would be gained.
const HIDDEN_SHARE: f64 = 0.5;

pub fn time_of_one_worker_ns(row: &Row) -> u64 {
    row.time.duration_ns / row.duration_ns_by_worker.len().max(1) as u64
}

pub fn headroom_ns(row: &Row, duration_ns: u64) -> u64 {
    (duration_ns as f64 * (1.0 - share_left(row))).round() as u64
}

pub fn subject_of(by: By, row: &Row, duration_ns: u64, kernel_ns: u64) -> Subject {
    let bound = row.bound();
    Subject::Work {
        by,
        name: row.key.name.clone(),
        roof: row.roof_share().map(|share| Roof { share, bound }),
        duration_ns,
        kernel_ns,
    }
}

pub struct Estimator<'a> {
    pub timeline: &'a NamedTimeline,
    /// Of ops and of kernels, by name and phase.
    pub rows: &'a [HashMap<(&'a str, &'a str), &'a Row>; 2],
    pub lists_kernels: bool,
    pub excerpt: &'a Excerpt,
    /// With its step's time when nothing is changed.
    pub replay: Option<(f64, Replay<'a>)>,
    pub blank: Fix,
}

/// The share of a row's time that would be left.
fn share_left(row: &Row) -> f64 {
    row.roof_share().map_or(0.5, |share| share.min(1.0))
}

fn fast_host(_: Label) -> f64 {
    1.0
}

impl<'a> Estimator<'a> {
    /// Scaled from the excerpt's median step to that of all steps.
    fn gain_ns(&self, change: Change<'_>) -> Option<u64> {
        let (before_ns, replay) = self.replay.as_ref().filter(|(ns, _)| *ns > 0.0)?;
        let share = 1.0 - replay.step_ns(change) / before_ns;
        Some(((share * self.blank.step_ns as f64).round() as u64).min(self.blank.step_ns))
    }

    pub fn of_host(&self) -> Vec<Fix> {
        let fix = |subject, change| Fix {
            subject,
            gain_ns: self.gain_ns(change),
            ..self.blank.clone()
        };
        let saving = |subject, saved: &dyn Fn(Label) -> f64| {
            let change = Change {
                host: Some(saved),
                ..Change::default()
            };
            Fix {
                subject,
                gain_ns: self.gain_ns(change),
                ..self.blank.clone()
            }
        };
        let closed = Change {
            closes_queued_gaps: true,
            ..Change::default()
        };
        let mut fixes = vec![
            saving(Subject::Host, &fast_host),
            saving(Subject::Launches, &|it| f64::from(it == Label::Launch)),
            fix(Subject::QueuedGaps, closed),
        ];
        let mut causes = causes_in(self.timeline);
        causes.truncate(MAX_CAUSES);
        for (place, found) in causes.iter().enumerate() {
            // The ranges `load 1` and `load 2` may have become one op.
            let is_alike = |label| match found.cause {
                Cause::Op(_) => self.timeline.cause(label) == found.cause,
                _ => label == found.label,
            };
            if causes[..place].iter().all(|it| it.cause != found.cause) {
                let saved = |label| f64::from(is_alike(label)) * found.share;
                fixes.push(saving(Subject::Cause(found.cause.clone()), &saved));
            }
        }
        fixes
    }

    /// A range around a whole step says no more than the step does, unless it has a cost.
    fn row_of(&self, work: &Work) -> Option<(By, &'a Row)> {
        let timeline = self.timeline;
        let kernel = (work.kernel != COPY).then(|| &timeline.kernels[work.kernel as usize])?;
        let (op, phase) = &timeline.classes[work.class as usize].op;
        let is_in_op = (timeline.followed.definitions.classes[work.class as usize].op).is_some();
        let [ops, kernels] = self.rows;
        let op = ops.get(&(&**op, &**phase)).filter(|_| !self.lists_kernels);
        match op.filter(|row| is_in_op || row.roof_share().is_some()) {
            Some(row) => Some((By::Op, row)),
            None => Some((By::Kernel, kernels.get(&(&**kernel, &**phase))?)),
        }
    }

    pub fn times_by_row(&self) -> HashMap<*const Row, RowTimes<'a>> {
        let Excerpt { steps, work, .. } = self.excerpt;
        let mut by_row = HashMap::<*const Row, RowTimes<'a>>::default();
        for (number, step) in steps.iter().enumerate() {
            for work in &work[step.work.clone()] {
                if let Some((by, row)) = self.row_of(work) {
                    let times = by_row.entry(row).or_insert_with(|| RowTimes {
                        by,
                        row,
                        ns_by_step: vec![0; steps.len()],
                        kernel_ns: Vec::new(),
                    });
                    let ns = &mut times.ns_by_step[number];
                    *ns = ns.saturating_add(work.duration_ns());
                    times.kernel_ns.push(work.duration_ns());
                }
            }
        }
        by_row
    }

    pub fn of_work(&self) -> Vec<Fix> {
        let by_row = self.times_by_row();
        let mut rows = Vec::from_iter(by_row.into_values().map(|it| (self.headroom(&it), it)));
        rows.sort_by(|a, b| (b.0.headroom_ns, &a.1.row.key).cmp(&(a.0.headroom_ns, &b.1.row.key)));
        rows.truncate(MAX_OPS);
        Vec::from_iter((rows.into_iter()).map(|(fix, times)| self.replayed(fix, times.row)))
    }

    fn headroom(&self, times: &RowTimes<'_>) -> Fix {
        let row = times.row;
        let duration_ns = match self.blank.phase {
            Some(_) => median(times.ns_by_step.iter().copied()).unwrap_or(0),
            // The excerpt may be only the end of the run.
            None => time_of_one_worker_ns(row),
        };
        let kernel_ns = median(times.kernel_ns.iter().copied()).unwrap_or(0);
        Fix {
            subject: subject_of(times.by, row, duration_ns, kernel_ns),
            headroom_ns: Some(headroom_ns(row, duration_ns)),
            ..self.blank.clone()
        }
    }

    fn replayed(&self, mut fix: Fix, row: &Row) -> Fix {
        let share = |work: &Work| match self.row_of(work) {
            Some((_, own)) if std::ptr::eq(own, row) => share_left(row),
            _ => 1.0,
        };
        let gain_ns = |work, host| {
            self.gain_ns(Change {
                work,
                host,
                ..Change::default()
            })
        };
        let headroom_ns = fix.headroom_ns.unwrap_or(0);
        let is_hidden = |gain_ns: u64| (gain_ns as f64) < HIDDEN_SHARE * headroom_ns as f64;
        fix.gain_ns = gain_ns(Some(&share), None).map(|ns| ns.min(headroom_ns));
        if fix.gain_ns.is_some_and(is_hidden) {
            let both_ns = gain_ns(Some(&share), Some(&fast_host)).unwrap_or(0);
            let host_ns = gain_ns(None, Some(&fast_host)).unwrap_or(0);
            fix.hidden_by = Some(match is_hidden(both_ns.saturating_sub(host_ns)) {
                true => Hidden::OtherWork,
                false => Hidden::Host,
            });
        }
        fix
    }
}

pub struct RowTimes<'a> {
    by: By,
    row: &'a Row,
    ns_by_step: Vec<u64>,
    kernel_ns: Vec<u64>,
}

impl RowTimes<'_> {
    pub fn mean_ns(&self) -> f64 {
        mean(self.ns_by_step.iter().map(|&ns| ns as f64)).unwrap_or(0.0)
    }
}
