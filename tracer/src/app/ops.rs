//! Beginning, describing and ending ops.

use std::sync::atomic::Ordering::Relaxed;

use super::entry::{CAPTURED, CONTINUATION, Header, Kind, RawCost};
use super::label::Label;
use super::lane::{self, LANELESS, Lane};
use super::ring::Cursor;
use super::state;
use super::thread::{self, MAX_DEPTH, OpenOp, Thread, push};

/// The number of every op past the greatest depth.
const TOO_DEEP: u32 = 0;

/// Names an op among all threads. It is never 0.
#[inline(always)]
pub fn token(lane_index: u32, number: u32) -> u64 {
    u64::from(lane_index + 1) << 32 | u64::from(number)
}

#[inline(always)]
fn lane_index(token: u64) -> u32 {
    ((token >> 32) as u32).wrapping_sub(1)
}

#[cold]
fn count_lost(lane: &Lane, state: u64) {
    if state & (state::TRACKING | state::PAUSED) == state::TRACKING {
        lane::increment(&lane.owned.counts.lost_ops);
    }
}

/// Returns the op's token, or 0. The label must be clipped.
#[inline(always)]
pub fn begin(state: u64, label: &Label<'_>, cost: RawCost, is_continuation: bool) -> u64 {
    thread::with(|thread| {
        let Some(lane) = thread.lane() else {
            LANELESS.lost_ops.fetch_add(1, Relaxed);
            return 0;
        };
        thread.apply_foreign_ends(lane);
        let depth = thread.depth.get();
        if depth >= MAX_DEPTH {
            thread.excess_depth.update(|excess| excess + 1);
            count_lost(lane, state);
            return token(lane.index, TOO_DEEP);
        }
        let number = lane.owned.last_op.load(Relaxed).wrapping_add(1).max(1);
        lane.owned.last_op.store(number, Relaxed);
        let token = token(lane.index, number);

        let mut flags = if is_continuation { CONTINUATION } else { 0 };
        if state::has_captures(state) && thread.capture_op(token, label, cost, is_continuation) {
            flags |= CAPTURED;
        }
        let header = Header::new(Kind::Begin, state, flags, number);
        let is_queued = state & state::TRACKING != 0
            && push(
                lane,
                header,
                4 + label.sizes().following_words(),
                |cursor| {
                    cursor.put(lane.clock.ticks());
                    cursor.put(cost.flops);
                    cursor.put(cost.bytes);
                    label.encode(|word| cursor.put(word));
                },
            );
        if !is_queued {
            count_lost(lane, state);
        }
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
    })
}

#[inline(always)]
pub fn end(state: u64, token: u64) {
    thread::with(|thread| {
        let innermost = thread.depth.get().wrapping_sub(1);
        if let (Some(lane), Some(op)) = (thread.lane.get(), thread.open.get(innermost))
            && token == self::token(lane.index, op.get().number)
            && !state::has_captures(state)
        {
            thread.depth.set(innermost);
            queue_end(lane, op.get());
        } else {
            thread.end_anywhere(token);
        }
    });
}

#[inline(always)]
fn queue_end(lane: &Lane, op: OpenOp) {
    if op.is_queued {
        lane.ring.push(2, |cursor| {
            cursor.put(Header::new(Kind::End, 0, 0, op.number).0);
            cursor.put(lane.clock.ticks());
        });
    }
}

impl Thread {
    /// Ends an op that need not be the innermost, nor this thread's.
    #[cold]
    fn end_anywhere(&self, token: u64) {
        let Some(lane) = lane::get(lane_index(token) as usize) else {
            return;
        };
        if self.lane.get().is_none_or(|own| own.index != lane.index) {
            return lane.end_from_afar(token as u32);
        }
        if token as u32 == TOO_DEEP {
            return self.excess_depth.update(|excess| excess.saturating_sub(1));
        }
        let open = &self.open[..self.depth.get()];
        let Some(position) = open.iter().position(|op| op.get().number == token as u32) else {
            return;
        };
        self.with_capture(|capture| capture.end_op(token));
        queue_end(lane, open[position].get());
        for pair in open[position..].windows(2) {
            pair[0].set(pair[1].get());
        }
        self.depth.set(open.len() - 1);
    }

    #[inline(always)]
    pub fn apply_foreign_ends(&self, lane: &Lane) {
        if lane.owned.has_foreign_ends.load(Relaxed) {
            self.end_foreign(lane);
        }
    }

    #[cold]
    fn end_foreign(&self, lane: &Lane) {
        for number in lane.take_foreign_ends() {
            self.end_anywhere(token(lane.index, number));
        }
    }

    pub fn end_all(&self) {
        if let Some(lane) = self.lane.get() {
            let open = &self.open[..self.depth.replace(0)];
            open.iter().rev().for_each(|op| queue_end(lane, op.get()));
        }
    }

    /// False if a launch now would be given to an op further out.
    #[inline(always)]
    pub fn innermost_is_queued(&self) -> bool {
        let innermost = self.open.get(self.depth.get().wrapping_sub(1));
        self.excess_depth.get() == 0 && innermost.is_none_or(|op| op.get().is_queued)
    }
}

/// Queues an entry about an open op of this thread.
fn describe(token: u64, kind: Kind, words: usize, fill: impl FnOnce(&mut Cursor<'_>)) {
    thread::with(|thread| {
        let state = state::load();
        if let Some(lane) = thread.lane.get()
            && lane.index == lane_index(token)
            && state & state::TRACKING != 0
            && !push(lane, Header::new(kind, 0, 0, token as u32), words, fill)
        {
            count_lost(lane, state);
        }
    });
}

pub fn set_cost(token: u64, cost: RawCost) {
    thread::with(|thread| thread.with_capture(|capture| capture.set_cost(token, cost.into())));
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
pub fn keep(token: u64) {
    thread::with(|thread| thread.with_capture(|capture| capture.keep(token)));
    describe(token, Kind::Keep, 0, |_| {});
}

pub fn amend(ticket: u64, cost: RawCost) {
    let state = state::load();
    if state & state::TRACKING == 0 {
        return;
    }
    let Some(lane) = thread::with(Thread::lane) else {
        return;
    };
    let header = Header::new(Kind::Amend, state, 0, 0);
    let is_queued = push(lane, header, 1 + RawCost::WORDS, |cursor| {
        cursor.put(ticket);
        cost.put(cursor);
    });
    if !is_queued {
        count_lost(lane, state);
    }
}
