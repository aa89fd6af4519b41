//! Replays an excerpt with one thing changed, to estimate the step time that would result.
//!
//! Work starts once it has been launched and the work that it follows has ended. A thread takes as
//! long between its calls as it did, and leaves a synchronise when its work has ended.

use rooftrace_format::HipCallKind;

use super::distribution::median;
use super::excerpt::Excerpt;
use super::host::Label;
use super::script::{Action, Recording, Script};
use super::work::Work;

/// What is different in a replay. The default changes nothing.
#[derive(Clone, Copy, Default)]
pub struct Change<'a> {
    /// The share of its time that a dispatch or a copy still takes.
    pub work: Option<&'a dyn Fn(&Work) -> f64>,
    /// The share of the host's time that is saved, by what the thread is in.
    pub host: Option<&'a dyn Fn(Label) -> f64>,
    /// Work follows the work before it without a gap.
    pub closes_queued_gaps: bool,
}

pub struct Replay<'a> {
    work: &'a [Work],
    scripts: Vec<Script<'a>>,
}

impl<'a> Replay<'a> {
    /// `None` if most launch calls are unknown, and with them whether the host could keep up.
    pub fn of(excerpt: &'a Excerpt, hip_kinds: &[Option<HipCallKind>]) -> Option<Self> {
        let work = &excerpt.work[..];
        if 2 * work.iter().filter(|work| work.has_call()).count() <= work.len() {
            return None;
        }
        let recording = Recording::of(excerpt, hip_kinds);
        let unbroken = excerpt.steps.chunk_by(|_, next| next.is_joined);
        let scripts = unbroken.map(|steps| recording.script(steps)).collect();
        Some(Self { work, scripts })
    }

    /// The nanoseconds of the median step.
    pub fn step_ns(&self, change: Change<'_>) -> f64 {
        let mut end_ns = vec![0.0; self.work.len()];
        let mut durations = Vec::new();
        for script in &self.scripts {
            self.play(script, change, &mut end_ns);
            let mut previous_ns = 0f64;
            for step in script.steps {
                let ends = end_ns[step.work.clone()].iter();
                let last_ns = ends.fold(previous_ns, |last, &ns| last.max(ns));
                durations.push((last_ns - previous_ns).round() as u64);
                previous_ns = last_ns;
            }
        }
        median(durations).unwrap_or(0) as f64
    }

    fn play(&self, script: &Script<'_>, change: Change<'_>, end_ns: &mut [f64]) {
        let mut now_ns = script.thread_start_ns.clone();
        let left = |label| 1.0 - change.host.map_or(0.0, |saved| saved(label));
        let latest = |after: &[usize], end_ns: &[f64]| {
            (after.iter().map(|&place| end_ns[place])).reduce(f64::max)
        };
        for action in &script.actions {
            match action {
                &Action::Spend { thread, label, ns } => now_ns[thread] += ns * left(label),
                Action::Wait(wait) => {
                    let done_ns = latest(&wait.after, end_ns).unwrap_or(f64::MIN);
                    let now_ns = &mut now_ns[wait.thread];
                    *now_ns = now_ns.max(done_ns) + wait.return_ns * left(wait.label);
                }
                Action::Launch(launch) => {
                    let work = &self.work[launch.place];
                    let gap_ns = match change.closes_queued_gaps {
                        true => launch.gap_ns.min(0.0),
                        false => launch.gap_ns,
                    };
                    let free_ns = latest(&launch.after, end_ns).unwrap_or(0.0) + gap_ns;
                    let latency_ns = launch.latency_ns * left(Label::Launch);
                    let asked_ns = (launch.thread).map_or(f64::MIN, |it| now_ns[it] + latency_ns);
                    let share = change.work.map_or(1.0, |share| share(work));
                    let duration_ns = work.duration_ns() as f64 * share;
                    end_ns[launch.place] = free_ns.max(asked_ns) + duration_ns;
                }
            }
        }
    }
}
