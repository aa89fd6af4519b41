//! Works out from an excerpt what waited for what.
//!
//! A trace does not name the event or the stream that a call waited for. So the wait is taken to
//! have been for all the work that had ended by then.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Peekable;

use foldhash::HashMap;
use rooftrace_format::HipCallKind;

use super::distribution::median;
use super::excerpt::{Excerpt, ExcerptStep};
use super::host::{Label, Slice};
use super::unclaimed::{Piece, Unclaimed};
use super::work::{COPY, Work};

/// A launch whose work then waits longer than this may have been blocked by a full queue.
const BACKLOG_NS: u64 = 5_000_000;
/// The host's and the GPU's clocks may disagree by this much.
const SKEW_NS: u64 = 2_000;
/// Between two queued kernels, where the excerpt has none to go by.
const DEFAULT_GAP_NS: u64 = 1_500;
/// Further lanes are not searched for dependencies.
const MAX_LANES: usize = 64;
/// With fewer steps, the host would have no time to get ahead of the GPU again.
const STEPS_TO_SETTLE: usize = 3;

/// Steps that follow one another. Times are nanoseconds from the start of the first.
pub struct Script<'a> {
    pub steps: &'a [ExcerptStep],
    pub actions: Vec<Action>,
    pub thread_start_ns: Vec<f64>,
}

pub enum Action {
    Spend {
        thread: usize,
        label: Label,
        ns: f64,
    },
    Launch(Launch),
    Wait(Wait),
}

pub struct Launch {
    /// In the excerpt's work, as are those of `after`.
    pub place: usize,
    /// `None` if its call is unknown.
    pub thread: Option<usize>,
    pub after: Vec<usize>,
    /// The least time from the start of its call.
    pub latency_ns: f64,
    /// The least time from the end of the work that it follows.
    pub gap_ns: f64,
}

pub struct Wait {
    pub thread: usize,
    pub label: Label,
    pub after: Vec<usize>,
    /// From the end of that work, or from the start of the call if that is later.
    pub return_ns: f64,
}

pub struct Recording<'a, 'k> {
    work: &'a [Work],
    /// Each once, inner ones first.
    slices: HashMap<u32, Vec<Slice>>,
    hip_kinds: &'k [Option<HipCallKind>],
    /// Of single launches, and of those of graphs.
    usual: [UsualLaunch; 2],
    usual_gap_ns: u64,
}

#[derive(Clone, Copy)]
struct UsualLaunch {
    /// From the start of the call to that of its work, on an idle GPU.
    latency_ns: u64,
    shortest_call_ns: u64,
}

fn difference_ns(later_ns: u64, earlier_ns: u64) -> f64 {
    (later_ns as i64 - earlier_ns as i64) as f64
}

impl<'a, 'k> Recording<'a, 'k> {
    pub fn of(excerpt: &'a Excerpt, hip_kinds: &'k [Option<HipCallKind>]) -> Self {
        let sorted = |(&tid, slices): (&u32, &Vec<Slice>)| {
            let mut slices = slices.clone();
            slices.sort_by_key(Slice::order);
            slices.dedup();
            (tid, slices)
        };
        let launched = || excerpt.work.iter().filter(|work| work.has_call());
        let usual = [false, true].map(|is_graph| {
            let alike = || launched().filter(|work| work.is_from_graph == is_graph);
            let on_idle_gpu = alike().filter(|work| work.asked_ns >= work.reached_ns);
            let latencies = on_idle_gpu.map(|work| work.start_ns.saturating_sub(work.asked_ns));
            let calls = alike().map(|work| work.returned_ns - work.asked_ns);
            let shortest_call_ns = calls.min().unwrap_or(0);
            UsualLaunch {
                latency_ns: median(latencies).unwrap_or(shortest_call_ns),
                shortest_call_ns,
            }
        });
        let queued = launched().filter(|work| work.returned_ns <= work.reached_ns);
        let gaps = queued.filter_map(|work| work.start_ns.checked_sub(work.reached_ns));
        Self {
            work: &excerpt.work,
            slices: excerpt.slices.iter().map(sorted).collect(),
            hip_kinds,
            usual,
            usual_gap_ns: median(gaps).unwrap_or(DEFAULT_GAP_NS),
        }
    }

    pub fn script(&self, steps: &'a [ExcerptStep]) -> Script<'a> {
        let mut writer = ScriptWriter {
            recording: self,
            origin_ns: steps[0].start_ns,
            end_ns: (steps.iter().flat_map(|step| &self.work[step.work.clone()]))
                .fold(0, |last, work| last.max(work.returned_ns)),
            lanes: BTreeMap::new(),
            script: Script {
                steps,
                actions: Vec::new(),
                thread_start_ns: Vec::new(),
            },
        };
        let mut threads = HashMap::default();
        for place in steps.iter().flat_map(|step| step.work.clone()) {
            let work = &self.work[place];
            let thread = (work.has_call())
                .then(|| (threads.entry(work.tid)).or_insert_with(|| writer.thread_of(work)));
            writer.add(place, thread);
        }
        writer.script
    }

    fn kind_of(&self, slice: &Slice) -> Option<HipCallKind> {
        match slice.label {
            Label::HipCall(function) => self.hip_kinds[function as usize],
            _ => None,
        }
    }
}

struct Thread {
    number: usize,
    /// How far the script has followed it.
    reached_ns: u64,
    /// Its time without overlaps, in order, each part under its innermost slice.
    parts: Peekable<std::vec::IntoIter<Slice>>,
    hip_calls: Peekable<std::vec::IntoIter<(Slice, HipCallKind)>>,
    lanes: BTreeSet<u16>,
    /// Since its last `hipStreamWaitEvent`; `None` before the first.
    lanes_since_wait: Option<BTreeSet<u16>>,
    latest_launch: Option<usize>,
}

struct ScriptWriter<'a, 'r> {
    recording: &'r Recording<'a, 'r>,
    origin_ns: u64,
    /// Of the last launch call.
    end_ns: u64,
    lanes: BTreeMap<u16, Vec<usize>>,
    script: Script<'a>,
}

impl ScriptWriter<'_, '_> {
    fn thread_of(&mut self, first: &Work) -> Thread {
        let recording = self.recording;
        let from_ns = self.origin_ns.min(first.asked_ns);
        let mut start_ns = difference_ns(from_ns, self.origin_ns);
        // A lead that the host had built up earlier would hide how slow it is.
        if self.script.steps.len() >= STEPS_TO_SETTLE {
            let usual = recording.usual[usize::from(first.is_from_graph)];
            start_ns = start_ns.max(-(usual.latency_ns as f64));
        }
        self.script.thread_start_ns.push(start_ns);

        let slices = (recording.slices.get(&first.tid).into_iter().flatten())
            .filter(|slice| slice.end_ns > from_ns && slice.start_ns < self.end_ns);
        let (mut unclaimed, mut parts) = (Unclaimed::default(), Vec::new());
        unclaimed.push(Piece::between(from_ns, self.end_ns.max(from_ns + 1)));
        let part = |piece: Piece, label| Slice {
            start_ns: piece.start_ns,
            end_ns: piece.end_ns,
            label,
        };
        for slice in slices.clone() {
            let take = |piece| parts.push(part(piece, slice.label));
            unclaimed.claim(slice.start_ns, slice.end_ns, take);
        }
        parts.extend((unclaimed.pass_all().iter()).map(|&piece| part(piece, Label::Outside)));
        parts.sort_unstable_by_key(|part| part.start_ns);
        let hip_calls = slices.filter_map(|slice| Some((*slice, recording.kind_of(slice)?)));
        Thread {
            number: self.script.thread_start_ns.len() - 1,
            reached_ns: from_ns,
            parts: parts.into_iter().peekable(),
            hip_calls: Vec::from_iter(hip_calls).into_iter().peekable(),
            lanes: BTreeSet::new(),
            lanes_since_wait: None,
            latest_launch: None,
        }
    }

    fn add(&mut self, place: usize, thread: Option<&mut Thread>) {
        let all = self.recording.work;
        let work = &all[place];
        let mut launch = Launch {
            place,
            thread: thread.as_ref().map(|thread| thread.number),
            after: Vec::new(),
            latency_ns: 0.0,
            gap_ns: 0.0,
        };
        let mut crosses_lanes = work.kernel == COPY;
        if let Some(thread) = thread {
            let previous = thread.latest_launch.map(|previous| &all[previous]);
            if previous.is_none_or(|previous| !previous.shares_call_with(work)) {
                previous.inspect(|previous| self.finish_launch_call(thread, previous));
                self.follow_until(thread, work.asked_ns);
            }
            crosses_lanes |= previous.is_some_and(|previous| previous.kernel == COPY);
            crosses_lanes |=
                (thread.lanes_since_wait.as_mut()).is_some_and(|lanes| lanes.insert(work.lane));
            thread.lanes.insert(work.lane);
            thread.latest_launch = Some(place);
        }
        self.bind(&mut launch, crosses_lanes);
        self.lanes.entry(work.lane).or_default().push(place);
        self.script.actions.push(Action::Launch(launch));
    }

    /// Whichever held the work back keeps the delay that it had. The other gets the usual one.
    fn bind(&self, launch: &mut Launch, mut crosses_lanes: bool) {
        let (all, usual_gap_ns) = (self.recording.work, self.recording.usual_gap_ns);
        let work = &all[launch.place];
        let usual_latency_ns = self.recording.usual[usize::from(work.is_from_graph)].latency_ns;
        let earliest_ns = work.asked_ns.saturating_add(usual_latency_ns);
        let ahead = self.lanes.get(&work.lane).and_then(|lane| lane.last());
        launch.after.extend(ahead);
        let free_ns = |after: &[usize]| {
            let ends = after.iter().map(|&place| all[place].end_ns);
            ends.max().unwrap_or(self.origin_ns)
        };
        let leads_its_call = ahead.is_none_or(|&ahead| !all[ahead].shares_call_with(work));
        let delay_ns = (work.start_ns).saturating_sub(free_ns(&launch.after).max(earliest_ns));
        crosses_lanes |= delay_ns > usual_gap_ns.saturating_mul(3).saturating_add(SKEW_NS);
        if crosses_lanes || (work.is_from_graph && leads_its_call) {
            let ended = self.ended_by(work.start_ns, |lane| lane != work.lane);
            launch.after.extend(ended);
        }

        let free_ns = free_ns(&launch.after);
        launch.gap_ns = difference_ns(work.start_ns, free_ns);
        launch.latency_ns = difference_ns(work.start_ns, work.asked_ns);
        let was_asked_late =
            work.asked_ns >= free_ns || earliest_ns > free_ns.saturating_add(usual_gap_ns);
        match work.has_call() && leads_its_call && was_asked_late {
            true => launch.gap_ns = launch.gap_ns.min(usual_gap_ns as f64),
            false => launch.latency_ns = launch.latency_ns.min(usual_latency_ns as f64),
        }
    }

    /// The last work of each of these lanes that had ended by then.
    fn ended_by(&self, time_ns: u64, is_wanted: impl Fn(u16) -> bool) -> Vec<usize> {
        let lanes = self.lanes.iter().filter(|(lane, _)| is_wanted(**lane));
        let last_ended = |(_, places): (_, &Vec<usize>)| {
            let ended = places.partition_point(|&it| self.recording.work[it].end_ns <= time_ns);
            places[..ended].last().copied()
        };
        lanes.take(MAX_LANES).filter_map(last_ended).collect()
    }

    fn finish_launch_call(&mut self, thread: &mut Thread, work: &Work) {
        let next_call = thread.hip_calls.peek();
        if next_call.is_some_and(|(call, _)| call.start_ns < work.returned_ns) {
            return;
        }
        let mut ns = work.returned_ns.saturating_sub(thread.reached_ns);
        if work.start_ns.saturating_sub(work.returned_ns) > BACKLOG_NS {
            ns = ns.min(self.recording.usual[usize::from(work.is_from_graph)].shortest_call_ns);
        }
        self.spend(thread, Label::Launch, ns);
        thread.reached_ns = thread.reached_ns.max(work.returned_ns);
    }

    fn follow_until(&mut self, thread: &mut Thread, time_ns: u64) {
        while let Some((call, kind)) = thread.hip_calls.next_if(|(it, _)| it.end_ns <= time_ns) {
            let latest = thread.latest_launch.map(|it| &self.recording.work[it]);
            let within_call = call.start_ns..=call.end_ns.saturating_add(SKEW_NS);
            let saw_work_end = latest.is_some_and(|work| within_call.contains(&work.end_ns));
            match kind {
                HipCallKind::StreamWait => thread.lanes_since_wait = Some(BTreeSet::new()),
                HipCallKind::Synchronise => self.wait(thread, call),
                HipCallKind::Copy | HipCallKind::Allocation if saw_work_end => {
                    self.wait(thread, call)
                }
                _ => {}
            }
        }
        self.spend_until(thread, time_ns);
    }

    fn wait(&mut self, thread: &mut Thread, call: Slice) {
        self.spend_until(thread, call.start_ns);
        let is_own = |lane| thread.lanes.is_empty() || thread.lanes.contains(&lane);
        let after = self.ended_by(call.end_ns.saturating_add(SKEW_NS), is_own);
        let ends = after.iter().map(|&it| self.recording.work[it].end_ns);
        let from_ns = ends.fold(thread.reached_ns, u64::max);
        self.script.actions.push(Action::Wait(Wait {
            thread: thread.number,
            label: call.label,
            after,
            return_ns: call.end_ns.saturating_sub(from_ns) as f64,
        }));
        thread.reached_ns = thread.reached_ns.max(call.end_ns);
    }

    fn spend_until(&mut self, thread: &mut Thread, time_ns: u64) {
        while let Some(&part) = thread.parts.peek().filter(|_| thread.reached_ns < time_ns) {
            let until_ns = part.end_ns.clamp(thread.reached_ns, time_ns);
            self.spend(thread, part.label, until_ns - thread.reached_ns);
            thread.reached_ns = until_ns;
            thread.parts.next_if(|part| part.end_ns <= time_ns);
        }
    }

    fn spend(&mut self, thread: &Thread, label: Label, ns: u64) {
        if ns > 0 {
            let (thread, ns) = (thread.number, ns as f64);
            (self.script.actions).push(Action::Spend { thread, label, ns });
        }
    }
}
