//! Keeps the work that a process launched in a span of time, with the calls and costs of that work.
//!
//! A first pass finds the launches at the span's edges, which tell the ops that lie within it. A
//! graph's replays add their calls without a time, and some traces have no launch times. Such calls
//! are matched to their class's dispatches by order.

use rooftrace_format::{ClassChange, Event, Interval, MarkerKind, Op, OpRole, Origin};

/// How many dispatches came before the span, in it and after it.
#[derive(Clone, Copy, Default)]
struct Thirds([u64; 3]);

impl Thirds {
    fn total(self) -> u64 {
        self.0.iter().sum()
    }

    /// Of a class's `calls`, the places of the first that is kept and of the first after those.
    fn kept_of(self, calls: u64) -> (u64, u64) {
        let ([before, within, _], total) = (self.0, u128::from(self.total().max(1)));
        let place =
            |count: u64| ((u128::from(count) * u128::from(calls) + total / 2) / total) as u64;
        (place(before), place(before + within))
    }
}

#[derive(Clone, Copy, Default)]
struct ClassCounts {
    within: Option<u32>,
    /// Of single launches, and of replays.
    dispatches: [Thirds; 2],
    calls: [u64; 2],
    /// In the second pass.
    calls_seen: [u64; 2],
}

/// One process's span. It takes every event twice: to [`survey`](Self::survey), and to pass on.
#[derive(Clone, Default)]
pub struct Span {
    /// From the first up to the second.
    pub times_ns: (u64, u64),
    classes: Vec<ClassCounts>,
    dispatches: [Thirds; 2],
    without_call: u64,
    /// The first launch and the last, before the span, in it and after it.
    launches_ns: [Option<(u64, u64)>; 3],
    /// Some calls were matched by order.
    pub has_matched_by_order: bool,
}

const SINGLE: usize = 0;
const REPLAYED: usize = 1;
const WITHIN: usize = 1;

/// The time by which work is judged.
pub fn launched_ns(origin: &Origin, interval: Interval) -> u64 {
    let call = origin.call.filter(|call| call.is_plausible());
    call.map_or(interval.start_ns, |call| call.start_ns)
}

impl Span {
    pub fn new(times_ns: (u64, u64)) -> Self {
        Self {
            times_ns: (times_ns.0, times_ns.1.max(times_ns.0)),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.launches_ns[WITHIN].is_none()
    }

    fn third(&self, time_ns: u64) -> usize {
        usize::from(time_ns >= self.times_ns.0) + usize::from(time_ns >= self.times_ns.1)
    }

    pub fn survey(&mut self, event: Event<'_>) {
        match event {
            Event::Class(class) => self.classes.push(ClassCounts {
                within: class.within,
                ..ClassCounts::default()
            }),
            Event::Dispatch(it) if !it.origin.before_reset => {
                let third = self.note_launch(&it.origin, it.interval);
                let kind = usize::from(it.origin.call.is_some_and(|call| call.is_graph));
                self.without_call += u64::from(it.origin.call.is_none());
                self.dispatches[kind].0[third] += 1;
                let within = self.classes[it.origin.class as usize].within;
                for class in within.into_iter().chain([it.origin.class]) {
                    self.classes[class as usize].dispatches[kind].0[third] += 1;
                }
            }
            Event::Copy(it) if !it.origin.before_reset => {
                self.note_launch(&it.origin, it.interval);
            }
            Event::Op(op) if op.role == OpRole::Call => {
                self.classes[op.class as usize].calls[SINGLE] += 1;
            }
            Event::ClassChange(change) => {
                let calls = &mut self.classes[change.class as usize].calls[REPLAYED];
                *calls = calls.saturating_add(change.calls);
            }
            Event::Marker(marker) if marker.kind == MarkerKind::Reset as i32 => {
                let cleared = |class: &ClassCounts| ClassCounts {
                    within: class.within,
                    ..ClassCounts::default()
                };
                let classes = self.classes.iter().map(cleared).collect();
                *self = Self {
                    classes,
                    ..Self::new(self.times_ns)
                };
            }
            _ => {}
        }
    }

    fn note_launch(&mut self, origin: &Origin, interval: Interval) -> usize {
        let time_ns = launched_ns(origin, interval);
        let third = self.third(time_ns);
        let (first_ns, last_ns) = self.launches_ns[third].get_or_insert((time_ns, time_ns));
        (*first_ns, *last_ns) = (time_ns.min(*first_ns), time_ns.max(*last_ns));
        third
    }

    /// What is left of the event.
    pub fn pass(&mut self, event: Event<'_>, mut visit: impl FnMut(Event<'_>)) {
        let is_kept = |origin, interval| self.third(launched_ns(origin, interval)) == WITHIN;
        match event {
            Event::Dispatch(it) if !is_kept(&it.origin, it.interval) => {}
            Event::Copy(it) if !is_kept(&it.origin, it.interval) => {}
            Event::Op(op) if op.role == OpRole::Call => {
                self.kept_op(op).inspect(|&op| visit(Event::Op(op)));
            }
            Event::ClassChange(change) => visit(Event::ClassChange(&self.kept_change(change))),
            Event::Marker(marker) if marker.kind == MarkerKind::Reset as i32 => {
                (self.classes.iter_mut()).for_each(|class| class.calls_seen = [0; 2]);
                visit(event)
            }
            _ => visit(event),
        }
    }

    fn lacks_calls(&self) -> bool {
        2 * self.without_call > self.dispatches[SINGLE].total() + self.dispatches[REPLAYED].total()
    }

    fn kept_op<'a>(&mut self, op: Op<'a>) -> Option<Op<'a>> {
        if self.lacks_calls() {
            return (self.match_calls(op.class, SINGLE, 1) == 1).then_some(op);
        }
        let [before, within, after] = self.launches_ns;
        let (first_ns, last_ns) = within?;
        let has_other_work = before.is_some_and(|(_, ns)| op.start_ns <= ns)
            || after.is_some_and(|(ns, _)| op.end_ns >= ns);
        (op.end_ns >= first_ns && op.start_ns <= last_ns).then_some(match has_other_work {
            // Its cost is that of all its kernels, and would make the rest look too fast.
            true => Op {
                flops: None,
                bytes: None,
                ..op
            },
            false => op,
        })
    }

    /// The dispatches that a class's calls of one kind are matched to.
    fn thirds(&self, class: u32, kind: usize) -> Thirds {
        // Without launch calls, replays cannot be told from single launches.
        let kind = if self.lacks_calls() { SINGLE } else { kind };
        let own = self
            .classes
            .get(class as usize)
            .map(|it| it.dispatches[kind]);
        (own.filter(|own| own.total() > 0)).unwrap_or(self.dispatches[kind])
    }

    /// How many of a class's next `calls` are kept.
    fn match_calls(&mut self, class: u32, kind: usize, calls: u64) -> u64 {
        let (thirds, lacks_calls) = (self.thirds(class, kind), self.lacks_calls());
        // A trace may have grown since the survey.
        let Some(class) = self.classes.get_mut(class as usize) else {
            return 0;
        };
        let (total, seen) = match lacks_calls {
            true => (
                class.calls[0].saturating_add(class.calls[1]),
                &mut class.calls_seen[SINGLE],
            ),
            false => (class.calls[kind], &mut class.calls_seen[kind]),
        };
        let (first, until) = thirds.kept_of(total);
        let from = std::mem::replace(seen, seen.saturating_add(calls));
        let kept = until.min(*seen).saturating_sub(first.max(from));
        self.has_matched_by_order |= kept > 0 && until - first < total;
        kept
    }

    fn kept_change(&mut self, change: &ClassChange) -> ClassChange {
        // One without calls is a cost that was set late, on a call that is not known.
        let (calls, (part, whole)) = match change.calls {
            0 => {
                let thirds = self.thirds(change.class, SINGLE);
                self.has_matched_by_order |= change.flops != 0 || change.bytes != 0;
                (0, (thirds.0[WITHIN], thirds.total()))
            }
            all => {
                let kept = self.match_calls(change.class, REPLAYED, all);
                (kept, (kept, all))
            }
        };
        let share =
            |amount: i64| (i128::from(amount) * i128::from(part) / i128::from(whole.max(1))) as i64;
        ClassChange {
            calls,
            flops: share(change.flops),
            bytes: share(change.bytes),
            calls_with_flops: share(change.calls_with_flops),
            calls_with_bytes: share(change.calls_with_bytes),
            ..*change
        }
    }
}
