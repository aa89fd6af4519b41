//! Beginning, describing and ending ops.

use std::sync::atomic::Ordering::Relaxed;

use super::entry::{CAPTURED, CONTINUATION, Header, Kind, RawCost};
use super::label::Label;
use super::ring::Cursor;
use super::thread::{self, OpenOp, Thread};
use super::thread_queue::{self, MAX_DEPTH, RangeStop, THREAD_QUEUES, ThreadQueue};
use super::{capture_observer, state};
use crate::system::os;

/// The number of every op past the greatest depth.
const TOO_DEEP: u32 = 0;

/// Names an op among all threads. It is never 0.
#[inline(always)]
pub fn token(queue_index: u32, number: u32) -> u64 {
    u64::from(queue_index + 1) << 32 | u64::from(number)
}

#[inline(always)]
fn queue_index(token: u64) -> u32 {
    ((token >> 32) as u32).wrapping_sub(1)
}

/// Returns false if the op would not have been recorded anyway.
#[cold]
pub(super) fn count_lost(queue: &ThreadQueue, state: u64) -> bool {
    if state::is_recording(state) {
        thread_queue::increment(&queue.owned.counts.lost_ops);
    }
    state::is_recording(state)
}

/// Returns the op's token, or 0. The label must be clipped.
#[inline(always)]
pub fn begin(state: u64, label: &Label<'_>, cost: RawCost, is_continuation: bool) -> u64 {
    // Left to the compiler, the closure is a call whose arguments pass through memory.
    thread::with(
        #[inline(always)]
        |thread| {
            let Some(queue) = thread.queue() else {
                THREAD_QUEUES.without_queue.lost_ops.fetch_add(1, Relaxed);
                return 0;
            };
            thread.apply_pending_ends(queue);
            let depth = thread.depth.get();
            if depth >= MAX_DEPTH {
                thread.excess_depth.update(|excess| excess + 1);
                if count_lost(queue, state) {
                    thread_queue::increment(&queue.owned.counts.too_deep_ops);
                }
                return token(queue.index, TOO_DEEP);
            }
            let number = queue.next_op_number();
            let token = token(queue.index, number);

            let mut flags = if is_continuation { CONTINUATION } else { 0 };
            if state::has_captures(state)
                && begin_in_capture(state, token, label, cost, is_continuation)
            {
                flags |= CAPTURED;
            }
            let header = Header::new(Kind::Begin, state, flags, number).at_depth(depth);
            let is_queued = push_begin(queue, state, header, label, cost);
            let fingerprint = if state & state::COUNTING == 0 {
                0
            } else {
                label.fingerprint()
            };
            thread.open[depth].set(OpenOp {
                number,
                fingerprint,
                is_queued,
            });
            thread.depth.set(depth + 1);
            token
        },
    )
}

#[inline(always)]
fn push_begin(
    queue: &ThreadQueue,
    state: u64,
    header: Header,
    label: &Label<'_>,
    cost: RawCost,
) -> bool {
    if state & state::TRACKING == 0 {
        return false;
    }
    let ticks = queue.ticks();
    let is_queued = queue.push(header, 4 + label.sizes().following_words(), |cursor| {
        cursor.put(ticks);
        cursor.put(cost.flops);
        cursor.put(cost.bytes);
        label.encode(|word| cursor.put(word));
    });
    if !is_queued {
        count_lost(queue, state);
    }
    is_queued
}

/// An op that need not nest, so it takes no place on its thread's stack.
pub struct StartedRange {
    queue: &'static ThreadQueue,
    number: u32,
    is_queued: bool,
}

/// The label must be clipped.
pub fn start_range(state: u64, label: &Label<'_>) -> Option<StartedRange> {
    thread::with(|thread| {
        let Some(queue) = thread.queue() else {
            THREAD_QUEUES.without_queue.lost_ops.fetch_add(1, Relaxed);
            return None;
        };
        thread.apply_pending_ends(queue);
        let (number, cost) = (queue.next_op_number(), RawCost::UNKNOWN);
        let is_captured = begin_in_capture(state, token(queue.index, number), label, cost, false);
        let flags = if is_captured { CAPTURED } else { 0 };
        let depth = thread.depth.get().min(MAX_DEPTH - 1);
        let header = Header::new(Kind::RangeStart, state, flags, number).at_depth(depth);
        let is_queued = push_begin(queue, state, header, label, cost);
        if !is_queued {
            queue.owned.dropped_ranges.fetch_add(1, Relaxed);
            queue.owned.latest_dropped_range.store(number, Relaxed);
        }
        Some(StartedRange {
            queue,
            number,
            is_queued,
        })
    })
}

impl StartedRange {
    /// On any thread.
    pub fn stop(self) {
        let Self {
            queue,
            number,
            is_queued,
        } = self;
        let stop = RangeStop {
            number,
            time_ns: os::boot_ns(),
            is_queued,
        };
        queue.add_pending_end(|ends| ends.ranges.push(stop));
        thread::with(|thread| {
            if thread
                .queue
                .get()
                .is_some_and(|own| own.index == queue.index)
            {
                thread.apply_pending_ends(queue);
            }
        });
    }
}

/// As [`begin`], for callers that need no inlining.
#[inline(never)]
pub fn begin_unless_ignored(label: &Label<'_>, cost: RawCost, is_continuation: bool) -> u64 {
    match state::load() {
        state if state::ignores_ops(state) => 0,
        state => begin(state, &label.clipped(), cost, is_continuation),
    }
}

#[inline(always)]
pub fn end(state: u64, token: u64) {
    thread::with(|thread| {
        let innermost = thread.depth.get().wrapping_sub(1);
        if let (Some(queue), Some(op)) = (thread.queue.get(), thread.open.get(innermost))
            && token == self::token(queue.index, op.get().number)
            && !state::has_captures(state)
        {
            thread.depth.set(innermost);
            op.get().queue_end(queue);
        } else {
            thread.end_anywhere(token);
        }
    });
}

/// Returns whether this thread is capturing.
#[cold]
fn begin_in_capture(
    state: u64,
    token: u64,
    label: &Label<'_>,
    cost: RawCost,
    is_continuation: bool,
) -> bool {
    capture_observer::get(state)
        .is_some_and(|observer| observer.begin_op(token, label, cost.into(), is_continuation))
}

impl Thread {
    /// Ends an op that need not be the innermost, nor this thread's.
    #[cold]
    fn end_anywhere(&self, token: u64) {
        let Some(queue) = THREAD_QUEUES.get(queue_index(token) as usize) else {
            return;
        };
        if self.queue.get().is_none_or(|own| own.index != queue.index) {
            // Only a caller that repeats its tokens can have this many.
            let has_room = |ops: &Vec<u32>| ops.len() < 64 * MAX_DEPTH;
            return queue.add_pending_end(|ends| {
                let number = has_room(&ends.ops).then_some(token as u32);
                ends.ops.extend(number);
            });
        }
        if token as u32 == TOO_DEEP {
            return self.excess_depth.update(|excess| excess.saturating_sub(1));
        }
        let open = &self.open[..self.depth.get()];
        let Some(position) = open.iter().position(|op| op.get().number == token as u32) else {
            return;
        };
        if let Some(observer) = capture_observer::get(state::load()) {
            observer.end_op(token);
        }
        open[position].get().queue_end(queue);
        for pair in open[position..].windows(2) {
            pair[0].set(pair[1].get());
        }
        self.depth.set(open.len() - 1);
    }

    #[inline(always)]
    pub fn apply_pending_ends(&self, queue: &ThreadQueue) {
        if queue.owned.has_pending_ends.load(Relaxed) {
            self.queue_pending_ends(queue);
        }
    }

    #[cold]
    fn queue_pending_ends(&self, queue: &ThreadQueue) {
        let mut ends = queue.pending_ends();
        for number in std::mem::take(&mut ends.ops) {
            self.end_anywhere(token(queue.index, number));
        }
        while let Some(&stop) = ends.ranges.last() {
            if let Some(observer) = capture_observer::get(state::load()) {
                observer.end_op(token(queue.index, stop.number));
            }
            let header = Header::new(Kind::RangeStop, 0, 0, stop.number);
            if !stop.is_queued {
                queue.owned.dropped_ranges.fetch_sub(1, Relaxed);
            } else if !queue.push(header, 1, |cursor| cursor.put(stop.time_ns)) {
                // No later entry fits either, until the collector makes room.
                return;
            }
            ends.ranges.pop();
        }
        queue.owned.has_pending_ends.store(false, Relaxed);
    }

    /// False if the collector would give a launch now to an op further out.
    #[inline(always)]
    pub fn innermost_is_queued(&self, queue: &ThreadQueue) -> bool {
        let innermost = self.open.get(self.depth.get().wrapping_sub(1));
        let is_in_dropped_range = queue.owned.dropped_ranges.load(Relaxed) != 0 && {
            let range = queue.owned.latest_dropped_range.load(Relaxed);
            innermost.is_none_or(|op| range.wrapping_sub(op.get().number) as i32 > 0)
        };
        self.excess_depth.get() == 0
            && !is_in_dropped_range
            && innermost.is_none_or(|op| op.get().is_queued)
    }
}

/// Queues an entry about an open op of this thread.
#[inline]
pub(super) fn describe(token: u64, kind: Kind, words: usize, fill: impl FnOnce(&mut Cursor<'_>)) {
    thread::with(|thread| {
        let state = state::load();
        if let Some(queue) = thread.queue.get()
            && queue.index == queue_index(token)
            && state & state::TRACKING != 0
            && !queue.push(Header::new(kind, 0, 0, token as u32), words, fill)
        {
            count_lost(queue, state);
        }
    });
}

pub fn set_cost(token: u64, cost: RawCost) {
    if let Some(observer) = capture_observer::get(state::load()) {
        observer.set_cost(token, cost.into());
    }
    describe(token, Kind::SetCost, RawCost::WORDS, |cursor| {
        cost.put(cursor);
    });
}

pub fn attribute(token: u64, key: &[u8], value: &[u8]) {
    let pair = Label {
        name: key,
        shape: value,
        ..Label::default()
    }
    .clipped();
    let words = 1 + pair.sizes().following_words();
    describe(token, Kind::Attribute, words, |cursor| {
        pair.encode(|word| cursor.put(word));
    });
}

/// Makes the token serve as a ticket.
pub fn issue_ticket(token: u64) {
    if let Some(observer) = capture_observer::get(state::load()) {
        observer.issue_ticket(token);
    }
    describe(token, Kind::Keep, 0, |_| {});
}

pub fn amend(ticket: u64, cost: RawCost) {
    let state = state::load();
    if state & state::TRACKING == 0 {
        return;
    }
    let Some(queue) = thread::with(Thread::queue) else {
        return;
    };
    let header = Header::new(Kind::Amend, state, 0, 0);
    let is_queued = queue.push(header, 1 + RawCost::WORDS, |cursor| {
        cursor.put(ticket);
        cost.put(cursor);
    });
    if !is_queued {
        count_lost(queue, state);
    }
}
