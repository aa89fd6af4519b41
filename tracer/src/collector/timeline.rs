//! Follows one thread's entries: its stack of ops, and the launches made in them.

use std::sync::atomic::Ordering::Relaxed;

use rooftrace_format::{ClassKind, Event, HipCall, LaunchCall, Moment, NO_THREAD, Period, Thread};

use super::call_times::CallTimes;
use super::calls::{Call, CalledWork, PendingReplay};
use super::inferred::{InferredCall, Pending};
use super::launch_calls::OpenLaunchCall;
use super::launches::{Launch, Launches, Stage};
use super::open_op::{NO_CLASS, OpenOp, recorded_cost};
use super::parents::Parent;
use super::plans::{Launched, Surroundings};
use super::replays::Replay;
use super::started::{Family, StartedRanges};
use super::tables::Tables;
use super::thread_clock::ThreadClock;
use crate::app::clock::Anchor;
use crate::app::entry::{
    CONTINUATION, COPY, Header, IN_CALL, Kind, OF_GRAPH, RawCost, amended, take_shape,
};
use crate::app::hip_calls;
use crate::app::label::{self, Sizes};
use crate::app::launch_id::LaunchId;
use crate::app::ops::token;
use crate::app::ring::Cursor;
use crate::app::state::PAUSED;
use crate::app::thread_queue::ThreadQueue;
use crate::text;

const MAX_ATTRIBUTES: usize = 32;

#[derive(Default)]
pub struct Timeline {
    queue_index: u32,
    tid: u32,
    /// The thread's name, until its first op is written.
    unwritten_name: Option<String>,
    clock: ThreadClock,
    /// Ops, steps, and at most one inferred call.
    open: Vec<OpenOp>,
    inferred: InferredCall,
    /// The phase of the open step, or 0.
    step_phase: u8,
    started: StartedRanges,
    spare_arrows: Vec<Vec<u64>>,
    replay: Option<Replay>,
    launch_call: OpenLaunchCall,
    pub launches: Launches,
}

/// Whom a launch counts for.
struct Attribution {
    class: u32,
    /// 0 for none.
    arrow: u64,
    awaits_name: bool,
}

fn take_label(cursor: &mut Cursor<'_>, words: &mut Vec<u64>) -> Sizes {
    let sizes = Sizes(cursor.take());
    words.clear();
    words.push(sizes.0);
    words.extend((0..sizes.following_words()).map(|_| cursor.take()));
    sizes
}

impl Timeline {
    pub fn drain(&mut self, queue: &ThreadQueue, tables: &mut Tables) -> u64 {
        if self.tid != queue.tid() {
            self.end_replay(tables, false);
            self.replay = None;
            (self.launch_call).end(CallTimes::Unknown, &mut self.launches, &mut tables.calls);
            self.end_open_ops(self.clock.last_ns, tables);
            (self.queue_index, self.tid) = (queue.index, queue.tid());
            self.unwritten_name = Some(text::readable(&queue.owner_name()));
        }
        self.launches.fit_to_queue(queue.ring.word_count());
        tables.calls.fit_to_queue(queue.ring.word_count());
        let words = queue.ring.drain(|cursor| self.take_entry(cursor, tables));
        if queue.owned.has_pending_ends.load(Relaxed) {
            for stop in queue.take_range_stops() {
                self.stop_range(stop.number, stop.time_ns, tables);
            }
        }
        words
    }

    #[inline]
    fn take_entry(&mut self, cursor: &mut Cursor<'_>, tables: &mut Tables) {
        let header = Header(cursor.take());
        let position = |open: &[OpenOp]| {
            open.iter()
                .rposition(|op| op.header.number() == header.number())
        };
        match header.kind() {
            Kind::Begin => {
                let op = self.begin(header, cursor, tables, |_, _, around| around);
                self.open.push(op);
            }
            Kind::BeginInferred => {
                let call = self.begin_unnamed(ClassKind::Call, header, cursor, tables);
                let around = self.surroundings(header, tables);
                self.inferred.begin(around.call_phase, around.op);
                self.open.push(call);
            }
            Kind::NameInferred => {
                let (flops, bytes, position) = (cursor.take(), cursor.take(), position(&self.open));
                let precision_code = self.inferred.take_label(cursor, position.is_some()).into();
                if let Some(call) = position.map(|position| &mut self.open[position]) {
                    let cost = RawCost {
                        flops,
                        bytes,
                        precision_code,
                    };
                    call.cost = recorded_cost(call.header, cost);
                    self.inferred.release(&mut self.launches, tables);
                }
            }
            Kind::BeginStep => {
                let mut step = self.begin_unnamed(ClassKind::Step, header, cursor, tables);
                take_label(cursor, &mut tables.scratch);
                self.step_phase = (tables.classes).phase_number(&label::decode(&tables.scratch).0);
                step.class = (tables.classes).step(self.call_phase(header), &mut tables.out);
                self.open.push(step);
            }
            Kind::RangeStart => self.start_range(header, cursor, tables),
            Kind::RangeStop => self.stop_range(header.number(), cursor.take(), tables),
            Kind::ClockAnchor => self.clock.set_anchor(Anchor {
                ticks: cursor.take(),
                ns: cursor.take(),
            }),
            Kind::End => {
                let end_ns = self.clock.ns(cursor.take(), &tables.clock);
                if let Some(position) = position(&self.open) {
                    self.end(position, end_ns, tables);
                }
            }
            Kind::Launch => self.launch(header, cursor.take() as u32, tables),
            Kind::LaunchedKernel => self.launches.name_latest(header.number()),
            Kind::Call => self.call(header, cursor, tables),
            Kind::LaunchReturned => {
                let end_ticks = cursor.take();
                let start_ticks = end_ticks.wrapping_sub(header.number().into());
                self.end_hip_call(header, [start_ticks, end_ticks], None, tables);
            }
            Kind::CallReturned => {
                let (ticks, name) = (
                    [cursor.take(), cursor.take()],
                    hip_calls::name(header.number()),
                );
                self.end_hip_call(header, ticks, name, tables);
            }
            Kind::CallCancelled => {
                tables.calls.remove(self.key_of(header));
                self.replay
                    .iter_mut()
                    .for_each(|replay| replay.is_one_call = false);
            }
            Kind::SetCost => {
                let change = RawCost::take(cursor).into();
                if let Some(position) = position(&self.open) {
                    self.open[position].cost = amended(self.open[position].cost, change);
                }
            }
            Kind::Attribute => {
                take_label(cursor, &mut tables.scratch);
                if let Some(position) = position(&self.open)
                    && self.open[position].attributes.len() < MAX_ATTRIBUTES
                {
                    self.open[position]
                        .attributes
                        .push(label::decode(&tables.scratch));
                }
            }
            Kind::Keep => {
                if let Some(position) = position(&self.open) {
                    self.open[position].has_ticket = true;
                    tables
                        .tickets
                        .keep(token(self.queue_index, header.number()));
                }
            }
            Kind::Amend => tables.amend_now_or_later(cursor.take(), RawCost::take(cursor).into()),
            Kind::ReplayBegin => {
                let around = self.surroundings(header, tables);
                self.replay = Some(Replay::begin(header, around, cursor.take(), tables));
            }
            Kind::Replayed => {
                let (id, xy, z) = (cursor.take(), cursor.take(), cursor.take());
                self.launches.name_latest(id as u32);
                let workgroup_counts = [xy as u32, (xy >> 32) as u32, z as u32];
                if let Some(replay) = &mut self.replay {
                    replay.identify(
                        header.number(),
                        Launched::Kernel {
                            id,
                            workgroup_counts,
                        },
                    );
                }
            }
            Kind::ReplayEnd => {
                self.end_replay(tables, !header.has(PAUSED));
                self.replay = None;
            }
        }
    }

    /// `choose_parent` gets the op's label, and what lies around it.
    #[inline(always)]
    fn begin(
        &mut self,
        header: Header,
        cursor: &mut Cursor<'_>,
        tables: &mut Tables,
        choose_parent: impl FnOnce(&mut Self, &[u64], Parent) -> Parent,
    ) -> OpenOp {
        let start_ns = self.clock.advance_to_ticks(cursor.take(), &tables.clock);
        let (flops, bytes) = (cursor.take(), cursor.take());
        let precision_code = take_label(cursor, &mut tables.scratch)
            .precision_code()
            .into();
        let mut cost = RawCost {
            flops,
            bytes,
            precision_code,
        };
        let Tables {
            classes,
            scratch: label,
            out,
            ..
        } = tables;
        let hidden_around = header.depth().saturating_sub(self.open.len()) as u8;
        let outer = self.innermost_op().map(|op| (op.class, op.hidden_around));
        // An op that was dropped lies between this one and the innermost that is known.
        let around = match hidden_around > outer.map_or(0, |op| op.1) {
            true => Parent::Unknown,
            false => classes.within(outer.map(|op| op.0)),
        };
        let parent = choose_parent(self, label, around);
        let (class, range) = if header.has(CONTINUATION) {
            (
                classes.continuation(label, header.phase(), parent, out),
                None,
            )
        } else {
            let found = classes.number_with_data(label, header.phase(), parent, out);
            classes.note_begin(found.0);
            found
        };
        let mut attributes = Vec::new();
        if let Some(range) = range {
            cost.flops = range.flops().unwrap_or(cost.flops);
            attributes = range.attributes;
            attributes.truncate(MAX_ATTRIBUTES);
        }
        let token = token(self.queue_index, header.number());
        let arrows = self.spare_arrows.pop().unwrap_or_default();
        let now = tables.out.now();
        let mut op = OpenOp::new(header, token, class, start_ns, now, cost, arrows);
        (op.attributes, op.hidden_around) = (attributes, hidden_around);
        op
    }

    #[inline]
    fn begin_unnamed(
        &mut self,
        kind: ClassKind,
        header: Header,
        cursor: &mut Cursor<'_>,
        tables: &mut Tables,
    ) -> OpenOp {
        let start_ns = self.clock.advance_to_ticks(cursor.take(), &tables.clock);
        let token = token(self.queue_index, header.number());
        let arrows = self.spare_arrows.pop().unwrap_or_default();
        let (now, cost) = (tables.out.now(), RawCost::UNKNOWN);
        let mut slice = OpenOp::new(header, token, NO_CLASS, start_ns, now, cost, arrows);
        slice.kind = kind;
        slice
    }

    #[inline(never)]
    fn start_range(&mut self, header: Header, cursor: &mut Cursor<'_>, tables: &mut Tables) {
        let mut family = Family::default();
        let range = self.begin(header, cursor, tables, |timeline, label, around| {
            family = Family::of(label);
            timeline.started.join_family(family, around)
        });
        self.started.add(range, family);
    }

    fn stop_range(&mut self, number: u32, end_ns: u64, tables: &mut Tables) {
        if let Some(mut range) = self.started.remove(number) {
            range.write_slice(NO_THREAD, end_ns.max(range.start_ns), true, tables);
        }
    }

    /// Slices must nest, so the ops within one that ends early are split around its end.
    #[inline]
    fn end(&mut self, position: usize, end_ns: u64, tables: &mut Tables) {
        for index in (position..self.open.len()).rev() {
            let end_ns = self.clock.advance(end_ns);
            if self.open[index].kind == ClassKind::Call {
                self.open[index].class = self.inferred.class(tables);
            }
            if self.open[index].is_written()
                && let Some(name) = self.unwritten_name.take()
            {
                tables.out.write(Event::Thread(&Thread {
                    tid: self.tid,
                    name,
                }));
            }
            self.open[index].write_slice(self.tid, end_ns, index == position, tables);
        }
        let op = self.open.remove(position);
        match op.kind {
            ClassKind::Op => {}
            ClassKind::Call => {
                self.release_launches(tables);
                self.inferred.is_open = false;
            }
            ClassKind::Step => self.step_phase = 0,
        }
        self.spare_arrows.push(op.arrows);
        if let Some(outer) = position.checked_sub(1) {
            self.open[outer].has_launched |= op.has_launched;
        }
        for index in position..self.open.len() {
            self.open[index].start_ns = self.clock.advance(end_ns);
        }
    }

    #[inline]
    fn moment(&self, tables: &Tables) -> Moment {
        (self.replay.as_ref()).map_or(tables.out.now(), |replay| replay.moment)
    }

    /// The program's own phase comes before a step's.
    #[inline]
    fn call_phase(&self, header: Header) -> u8 {
        match header.phase() {
            0 => self.step_phase,
            phase => phase,
        }
    }

    /// The op or the range that the program began last.
    #[inline]
    fn innermost_op(&mut self) -> Option<&mut OpenOp> {
        let innermost = self.open.iter_mut().rfind(|op| op.kind == ClassKind::Op);
        match self.started.latest() {
            Some(range) if (innermost.as_ref()).is_none_or(|op| op.begin_ns < range.begin_ns) => {
                Some(range)
            }
            _ => innermost,
        }
    }

    #[inline]
    fn surroundings(&mut self, header: Header, tables: &mut Tables) -> Surroundings {
        let (phase, Tables { classes, out, .. }) = (header.phase(), tables);
        Surroundings {
            phase,
            call_phase: self.call_phase(header),
            op: (self.innermost_op()).map(|op| classes.in_phase(op.class, phase, out)),
        }
    }

    /// For a launch that is made now. `pending` is `None` within a replay, which cannot wait.
    #[inline]
    fn attribute(
        &mut self,
        header: Header,
        pending: Option<Pending>,
        tables: &mut Tables,
    ) -> Attribution {
        let (moment, call_phase) = (self.moment(tables), self.call_phase(header));
        let (mut op, mut arrow) = (None, 0);
        if let Some(innermost) = self.innermost_op() {
            op = Some((tables.classes).in_phase(innermost.class, header.phase(), &mut tables.out));
            arrow = innermost.add_launch(moment, &mut tables.last_arrow);
        }
        let (mut class, mut awaits_name) = (op, false);
        if self.inferred.is_open
            && let Some(call) = self.open.iter_mut().rfind(|it| it.kind == ClassKind::Call)
        {
            match op {
                Some(_) => call.note_launch(moment),
                None => arrow = call.add_launch(moment, &mut tables.last_arrow),
            }
            match self.inferred.add_launch(op, tables) {
                None => awaits_name = pending.is_some_and(|it| self.inferred.hold(it, op)),
                named => class = named,
            }
        } else if self.step_phase != 0
            && let Some(step) = self.open.iter_mut().rfind(|it| it.kind == ClassKind::Step)
        {
            step.note_launch(moment);
        }
        Attribution {
            class: class.unwrap_or_else(|| tables.classes.outside_ops(call_phase, &mut tables.out)),
            arrow,
            awaits_name,
        }
    }

    #[inline]
    fn launch(&mut self, header: Header, stream: u32, tables: &mut Tables) {
        let mut stage = (self.replay.as_mut()).map_or(Stage::Attributed, |replay| {
            replay.add(header.number(), header.has(COPY))
        });
        let (class, arrow) = match stage {
            Stage::Mismatch => (
                tables.classes.outside_ops(header.phase(), &mut tables.out),
                0,
            ),
            _ => {
                let pending = (self.replay.is_none()).then_some(Pending::Launch(header.number()));
                let attribution = self.attribute(header, pending, tables);
                if attribution.awaits_name {
                    stage = Stage::Undecided;
                }
                (attribution.class, attribution.arrow)
            }
        };
        let times = self.launch_call.add_launch(header.has(IN_CALL), None);
        self.launches.push(
            header.number(),
            Launch {
                stage,
                class,
                stream,
                kernel_id: 0,
                times,
                moment: self.moment(tables),
                arrow,
            },
        );
    }

    fn key_of(&self, call: Header) -> u64 {
        LaunchId::new(0, self.queue_index, call.number()).key()
    }

    fn call(&mut self, header: Header, cursor: &mut Cursor<'_>, tables: &mut Tables) {
        let (id, shape) = (cursor.take(), take_shape(cursor));
        let (key, tid) = (self.key_of(header), self.tid);
        let pending = self.replay.is_none().then_some(Pending::HipCall(key));
        let Attribution {
            class,
            arrow,
            awaits_name,
        } = self.attribute(header, pending, tables);
        let work = match self
            .replay
            .as_mut()
            .map(|replay| replay.as_one_call(tables))
        {
            Some(Some(graph)) => {
                tables.calls.replays_launched += u64::from(graph.plan.kernel_count > 0);
                let replay = PendingReplay {
                    graph,
                    records: Vec::new(),
                    kernel_records: 0,
                    latest_record_ns: 0,
                };
                CalledWork::Replay(Box::new(replay))
            }
            None if !header.has(COPY) => CalledWork::Kernel { id, shape },
            _ => CalledWork::OpenEnded,
        };
        let moment = self.moment(tables);
        tables.calls.add(
            key,
            Call {
                moment,
                class,
                awaits_name,
                times: self.launch_call.add_launch(header.has(IN_CALL), Some(key)),
                tid,
                arrow,
                work,
            },
        );
    }

    /// A call with a `name` is also written by itself.
    #[inline]
    fn end_hip_call(
        &mut self,
        header: Header,
        ticks: [u64; 2],
        name: Option<&str>,
        tables: &mut Tables,
    ) {
        let [start_ns, end_ns] = self.clock.advance_over(ticks, &tables.clock);
        let times = CallTimes::Known(LaunchCall {
            start_ns,
            end_ns,
            is_graph: header.has(OF_GRAPH),
        });
        (self.launch_call).end(times, &mut self.launches, &mut tables.calls);
        // A call that began in an earlier recording may end after it.
        if let Some(function) = name.filter(|_| start_ns >= tables.start_ns) {
            let call = HipCall {
                start_ns,
                end_ns,
                tid: self.tid,
                function,
            };
            (tables.out).write_in(Period::at(tables.out.now()), Event::HipCall(call));
        }
    }

    /// A record waits for the thread's HIP call to return, but not for ever.
    pub fn await_hip_call(&mut self, now_ns: u64, tables: &mut Tables) {
        if self.launch_call.is_overdue(now_ns) {
            self.give_up_hip_call(tables);
        }
    }

    pub fn give_up_hip_call(&mut self, tables: &mut Tables) {
        (self.launch_call).give_up(&mut self.launches, &mut tables.calls);
    }

    pub fn end_replay(&mut self, tables: &mut Tables, is_whole: bool) {
        if let Some(replay) = &mut self.replay {
            replay.assign_ops(&mut self.launches, tables, is_whole);
        }
    }

    /// The records of an inferred call wait no longer for its name.
    pub fn release_launches(&mut self, tables: &mut Tables) {
        self.inferred.release(&mut self.launches, tables);
    }

    pub fn end_open_ops(&mut self, end_ns: u64, tables: &mut Tables) {
        while let Some(innermost) = self.open.len().checked_sub(1) {
            self.end(innermost, end_ns, tables);
        }
        for mut range in self.started.take_all() {
            range.write_slice(NO_THREAD, end_ns.max(range.start_ns), true, tables);
        }
    }
}
