//! Takes a process's events in the order of its file, and hands them on in the order of time.

use foldhash::HashMap;
use rooftrace_format::{Event, Interval, MarkerKind, NO_THREAD, Op, OpRole, Origin};

use super::causes::{CauseTotals, Causes};
use super::definitions::{Definitions, Wanted};
use super::excerpt::Excerpt;
use super::finders::{Finders, FoundSteps, Source, StepSlice};
use super::gaps::{GapTotals, Gaps};
use super::host::{Host, Label, Sample, Slice};
use super::log::Log;
use super::ordered::Ordered;
use super::readings::Readings;
use super::work::{COPY, Work};

/// Work may come this many records late and still be sorted in.
const HELD_WORK: usize = 1 << 14;
const BATCH_WORK: usize = 1 << 14;
/// The most dispatches and copies that a step may have.
pub const MAX_STEP_WORK: usize = 1 << 15;
/// The slices and samples of all threads that are held.
const MAX_HOST_ITEMS: usize = 1 << 18;
const MAX_LANES: usize = 1 << 12;
/// This much work without a break may stand for a whole run.
const TYPICAL_WORK: usize = 1 << 10;

/// What a process's timeline has shown.
pub struct Followed {
    pub definitions: Definitions,
    pub gaps: GapTotals,
    pub causes: CauseTotals,
    pub steps: Option<FoundSteps>,
    /// The end of the run as one step, for a process that has none.
    pub ending: Excerpt,
    /// Pauses and counting windows have left enough of it to stand for the run.
    pub ending_is_typical: bool,
    /// By GPU.
    pub readings: Vec<Readings>,
}

/// All that a reset discards.
#[derive(Default)]
struct State {
    by_start: Ordered<Work>,
    by_launch: Ordered<Work>,
    host: Host,
    causes: Causes,
    finders: Finders,
}

/// A GPU, a queue and a stream. Copies have neither of the last two.
type LaneKey = (u32, Option<(u32, Option<u32>)>);

pub struct Follower {
    wanted: Wanted,
    span_ns: (u64, u64),
    definitions: Definitions,
    gpu_is_selected: Vec<bool>,
    readings: Vec<Readings>,
    lanes: HashMap<LaneKey, u16>,
    latest_lane: Option<(LaneKey, u16)>,
    gaps: Gaps,
    state: State,
}

impl Follower {
    /// Only work that was launched from the first time of `span_ns` up to the second counts.
    pub fn new(wanted: Wanted, span_ns: (u64, u64)) -> Self {
        Self {
            wanted,
            span_ns,
            definitions: Definitions::default(),
            gpu_is_selected: Vec::new(),
            readings: Vec::new(),
            lanes: HashMap::default(),
            latest_lane: None,
            gaps: Gaps::default(),
            state: State::default(),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, event: Event<'_>) {
        match event {
            Event::Dispatch(dispatch) => {
                let kernel = &self.definitions.kernels[dispatch.kernel as usize];
                let work = Work {
                    kernel: kernel.namesake,
                    is_communication: kernel.is_communication,
                    is_serialised: dispatch.serialised,
                    ..Work::default()
                };
                let lane = (dispatch.gpu, Some((dispatch.queue, dispatch.stream)));
                self.add_work(work, dispatch.interval, &dispatch.origin, lane);
            }
            Event::Op(op) => self.add_op(&op),
            rare => self.add_rare(rare),
        }
    }

    fn add_rare(&mut self, event: Event<'_>) {
        match event {
            Event::Copy(copy) => {
                let work = Work {
                    kernel: COPY,
                    ..Work::default()
                };
                self.add_work(work, copy.interval, &copy.origin, (copy.gpu, None));
            }
            Event::HipCall(call) => {
                if let Some(function) = self.definitions.hip_function(call.function) {
                    let label = Label::HipCall(function);
                    self.add_slice(call.tid, call.start_ns, call.end_ns, label);
                }
            }
            Event::Stack(stack) => {
                if let Some(function) = self.definitions.function_of(stack.frame) {
                    let sample = Sample {
                        time_ns: stack.time_ns,
                        function,
                        period_ns: stack.period_ns,
                    };
                    self.state.host.add_sample(stack.tid, sample);
                    self.bound_host();
                }
            }
            Event::Gpu(gpu) => {
                let wanted = &self.wanted.gpus;
                (self.gpu_is_selected).push(wanted.is_empty() || wanted.contains(&gpu.ordinal));
                self.readings.push(Readings::default());
            }
            Event::Kernel(kernel) => self.definitions.add_kernel(&kernel.name, &self.wanted),
            Event::Class(class) => self.definitions.add_class(class, &self.wanted),
            Event::Frame(frame) => self.definitions.add_frame(frame),
            Event::Sensors(reading) => self.readings[reading.gpu as usize].add(reading),
            Event::Marker(marker) => match MarkerKind::try_from(marker.kind) {
                Ok(MarkerKind::Pause) => self.gaps.pause(marker.time_ns),
                Ok(MarkerKind::Resume) => self.gaps.resume(marker.time_ns),
                Ok(MarkerKind::Reset) => {
                    self.gaps.reset();
                    self.state = State::default();
                }
                Err(_) => {}
            },
            _ => {}
        }
    }

    #[inline(always)]
    fn add_work(&mut self, mut work: Work, interval: Interval, origin: &Origin, lane: LaneKey) {
        let gpu = lane.0;
        if origin.before_reset
            || interval.duration_ns().is_none()
            || !self.gpu_is_selected[gpu as usize]
        {
            return;
        }
        (work.start_ns, work.end_ns) = (interval.start_ns, interval.end_ns);
        (work.class, work.tid) = (origin.class, origin.tid);
        (work.gpu, work.lane) = (gpu.min(u16::MAX.into()) as u16, self.lane(lane));
        if let Some(call) = origin.call.filter(|call| call.is_plausible()) {
            (work.asked_ns, work.returned_ns) = (call.start_ns, call.end_ns);
            work.is_from_graph = call.is_graph;
            self.state.finders.has_graphs |= call.is_graph;
        }
        let class = &self.definitions.classes[origin.class as usize];
        work.is_communication |= class.is_communication && work.kernel != COPY;
        work.is_selected =
            class.is_selected && (self.span_ns.0..self.span_ns.1).contains(&work.launched_ns());
        self.state.by_start.push(work, |work| work.start_ns);
        if self.state.by_start.len() == HELD_WORK + BATCH_WORK {
            self.advance(HELD_WORK, false);
        }
    }

    #[inline(always)]
    fn lane(&mut self, key: LaneKey) -> u16 {
        match self.latest_lane {
            Some((latest, lane)) if latest == key => lane,
            _ => {
                if self.lanes.len() == MAX_LANES {
                    self.lanes.clear();
                }
                let next = self.lanes.len() as u16;
                let lane = *self.lanes.entry(key).or_insert(next);
                self.latest_lane = Some((key, lane));
                lane
            }
        }
    }

    #[inline(always)]
    fn add_op(&mut self, op: &Op<'_>) {
        let class = &self.definitions.classes[op.class as usize];
        let label = Label::Op(class.namesake);
        if (class.is_evaluation || class.step_phase.is_some()) && op.role == OpRole::Call {
            self.add_step(op);
        }
        if op.tid != NO_THREAD {
            self.add_slice(op.tid, op.start_ns, op.end_ns, label);
        }
    }

    fn add_step(&mut self, op: &Op<'_>) {
        let Definitions {
            classes, phases, ..
        } = &mut self.definitions;
        let class = &classes[op.class as usize];
        let told = class.step_phase.map_or("", |it| it.of_slice(op.attributes));
        let slice = StepSlice {
            start_ns: op.start_ns,
            end_ns: op.end_ns,
            tid: op.tid,
            phase: match told {
                "" => class.phase,
                told => phases.number(told),
            },
            namesake: class.namesake,
        };
        match class.is_evaluation {
            true if self.wanted.step_name.is_some() => {}
            true => self.state.finders.evaluations.add(slice),
            false => self.state.finders.ranges.add(slice),
        }
    }

    #[inline(always)]
    fn add_slice(&mut self, tid: u32, start_ns: u64, end_ns: u64, label: Label) {
        let slice = Slice {
            start_ns,
            end_ns,
            label,
        };
        self.state.host.add_slice(tid, slice);
        self.bound_host();
    }

    #[inline(always)]
    fn bound_host(&mut self) {
        if self.state.host.len >= MAX_HOST_ITEMS {
            self.make_room_in_host();
        }
    }

    /// Where there are many slices to a launch, less work is held back for sorting.
    #[cold]
    fn make_room_in_host(&mut self) {
        self.advance(self.state.by_start.len() / 4, false);
        let (State { host, causes, .. }, gaps) = (&mut self.state, &self.gaps);
        if host.len > MAX_HOST_ITEMS * 3 / 4 {
            let middle_ns = host.middle_ns();
            causes.share_out(host, |gpu| gaps.busy_until_ns(gpu).max(middle_ns));
            host.forget_until(middle_ns);
        }
        if host.len > MAX_HOST_ITEMS * 7 / 8 {
            causes.share_out(host, |_| u64::MAX);
            host.forget_until(u64::MAX);
        }
    }

    fn advance(&mut self, held: usize, is_whole: bool) {
        let (state, gaps) = (&mut self.state, &mut self.gaps);
        state.host.sort();
        state.by_start.fix(held, |work| work.start_ns);
        for mut work in state.by_start.drain(usize::MAX) {
            if let Some(wait) = gaps.add(&mut work) {
                state.causes.add_wait(&work, wait, &mut state.host);
            }
            state.by_launch.push(work, |work| work.asked_ns);
        }
        (state.causes).share_out(&state.host, |gpu| gaps.busy_until_ns(gpu));

        state.by_launch.fix(held / 2, |work| work.asked_ns);
        state.finders.advance(Log {
            work: &state.by_launch,
            host: &state.host,
            definitions: &self.definitions,
            wanted: &self.wanted,
            span_ns: self.span_ns,
            is_whole,
        });
        if !is_whole {
            let log = &mut state.by_launch;
            drop(log.drain(log.fixed().saturating_sub(MAX_STEP_WORK)));
            let oldest = log.get(log.first()).filter(|_| log.first() > 0);
            let oldest_ns = oldest.map_or(0, Work::launched_ns);
            state.host.forget_until(oldest_ns.min(gaps.settled_ns()));
        }
    }

    pub fn finish(mut self) -> Followed {
        self.advance(0, true);
        let State {
            by_launch: log,
            host,
            causes,
            finders,
            ..
        } = self.state;
        let steps = match self.wanted.step_name {
            Some(_) => finders.finish_named(self.definitions.step_kernel),
            None => finders.finish(),
        };
        let (mut ending, mut ending_is_typical) = (Excerpt::default(), false);
        let may_be_refused = |it: &FoundSteps| matches!(it.source, Source::Sequence { .. });
        if (steps.as_ref())
            .is_none_or(|it| it.series.with_excerpts().next().is_none() || may_be_refused(it))
        {
            let work = Vec::from_iter(log.range(log.first()..log.end()));
            let is_kept = |work: &Work| work.is_selected && !work.is_serialised;
            let unbroken = work.chunk_by(|a, b| is_kept(a) == is_kept(b) && !b.follows_break);
            if let Some(longest) = unbroken
                .filter(|it| is_kept(it[0]))
                .max_by_key(|it| it.len())
            {
                let start_ns = longest.iter().map(|work| work.start_ns).min().unwrap_or(0);
                let selected = work.iter().filter(|work| work.is_selected).count();
                ending_is_typical = longest.len() >= TYPICAL_WORK.min(selected.div_ceil(2));
                ending.add(start_ns, false, longest.iter().copied(), &host);
            }
        }
        Followed {
            definitions: self.definitions,
            gaps: self.gaps.finish(),
            causes: causes.finish(&host),
            steps,
            ending,
            ending_is_typical,
            readings: self.readings,
        }
    }
}
