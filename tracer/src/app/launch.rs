//! Launches and graph replays, as the launching thread sees them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rooftrace_format::Unattributed;

use super::entry::{COPY, Header, Kind};
use super::lane::{self, LANELESS};
use super::state;
use super::thread::{self, Replay, Thread, push};

/// The external id that the SDK hands back in a launch's record. It is never 0.
///
/// From the lowest bit: 32 for the launch's number in its lane, 13 for the lane, 2 for the reason
/// that it has no op, 1 for counting, 8 for the phase and 8 for the number of resets.
#[derive(Clone, Copy, Debug, Default)]
pub struct LaunchId(pub u64);

impl LaunchId {
    const LANE_MASK: u64 = 0x1fff;
    const SERIALISED: u64 = 1 << 47;

    #[inline(always)]
    fn new(state: u64, lane_index: u32, number: u32) -> Self {
        Self((state & 0xff_ff00) << 40 | u64::from(lane_index + 1) << 32 | u64::from(number))
    }

    #[cold]
    fn without_op(state: u64, reason: Unattributed) -> Self {
        Self(Self::new(state, lane::MAX_LANES as u32, 0).0 | (reason as u64) << 45)
    }

    #[inline(always)]
    pub fn serialised(self) -> Self {
        Self(self.0 | Self::SERIALISED)
    }

    pub fn is_serialised(self) -> bool {
        self.0 & Self::SERIALISED != 0
    }

    pub fn number(self) -> u32 {
        self.0 as u32
    }

    /// Past every lane if the launch has none.
    pub fn lane_index(self) -> usize {
        ((self.0 >> 32 & Self::LANE_MASK) as usize).wrapping_sub(1)
    }

    pub fn unattributed(self) -> Option<Unattributed> {
        let code = (self.0 >> 45 & 3) as usize;
        Unattributed::ALL.get(code.wrapping_sub(1)).copied()
    }

    pub fn phase(self) -> u8 {
        (self.0 >> 48) as u8
    }

    pub fn generation(self) -> u8 {
        (self.0 >> 56) as u8
    }
}

/// What stands for a launch's op before the collector has worked that out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Caller {
    Any,
    /// The fingerprint of the innermost op.
    Op(u32),
    /// The launch's place in a replay.
    Node(u32),
}

impl Thread {
    /// Call once for each kernel.
    pub fn note_caller(&self, id: LaunchId) -> Caller {
        let innermost = self.open.get(self.depth.get().wrapping_sub(1));
        let caller = match innermost {
            _ if id.unattributed().is_some() => Caller::Any,
            _ if self.replay.get() != Replay::None => Caller::Node(
                self.replayed_launches
                    .replace(self.replayed_launches.get() + 1),
            ),
            Some(op) => Caller::Op(op.get().fingerprint),
            None => Caller::Any,
        };
        self.latest_launch.set((id, caller));
        caller
    }

    /// `is_own` is false when this thread submits a packet that another one wrote.
    #[inline(always)]
    pub fn launch(&self, is_copy: bool, is_own: bool) -> LaunchId {
        let state = state::load();
        let Some(lane) = self.lane() else {
            LANELESS.launched.fetch_add(1, Relaxed);
            return LaunchId::without_op(state, Unattributed::Dropped);
        };
        lane::increment(&lane.owned.counts.launched);
        if !is_own {
            return LaunchId::without_op(state, Unattributed::SharedQueue);
        }
        self.apply_foreign_ends(lane);
        let number = lane.owned.next_launch.load(Relaxed);
        let header = Header::new(Kind::Launch, state, if is_copy { COPY } else { 0 }, number);
        let is_queued = self.innermost_is_queued()
            && self.replay.get() != Replay::Dropped
            && push(lane, header, 1, |cursor| {
                cursor.put(self.stream.get().into())
            });
        if !is_queued {
            return LaunchId::without_op(state, Unattributed::Dropped);
        }
        let next = number.wrapping_add(1);
        lane.owned.next_launch.store(next, Relaxed);
        LaunchId::new(state, lane.index, number)
    }

    /// Tells which kernel a launch of the current replay is.
    pub fn replayed(&self, id: LaunchId, kernel_id: u64, [x, y, z]: [u32; 3]) {
        if let Some(lane) = self.lane.get()
            && id.lane_index() == lane.index as usize
        {
            let header = Header::new(Kind::Replayed, 0, 0, id.number());
            push(lane, header, 3, |cursor| {
                cursor.put(kernel_id);
                cursor.put(u64::from(x) | u64::from(y) << 32);
                cursor.put(z.into());
            });
        }
    }
}

static HAS_SEEN_REPLAYS: AtomicBool = AtomicBool::new(false);

/// Cheaper to ask than the thread's own state.
#[inline(always)]
pub fn has_seen_replays() -> bool {
    HAS_SEEN_REPLAYS.load(Relaxed)
}

/// Of nested replays, which come from seeing one call twice, the outermost counts.
pub fn begin_replay(plan_id: u64) {
    if !has_seen_replays() {
        HAS_SEEN_REPLAYS.store(true, Relaxed);
    }
    thread::with(|thread| {
        let state = state::load();
        let is_nested = thread.replay_depth.replace(thread.replay_depth.get() + 1) > 0;
        if is_nested || state & state::TRACKING == 0 {
            return;
        }
        let header = Header::new(Kind::ReplayBegin, state, 0, 0);
        let is_queued =
            (thread.lane()).is_some_and(|lane| push(lane, header, 1, |cursor| cursor.put(plan_id)));
        thread.reservation.forget();
        thread.replayed_launches.set(0);
        thread.replay.set(if is_queued {
            Replay::Queued
        } else {
            Replay::Dropped
        });
    });
}

pub fn end_replay() {
    thread::with(|thread| {
        thread.replay_depth.update(|depth| depth.saturating_sub(1));
        if thread.replay_depth.get() == 0
            && thread.replay.replace(Replay::None) == Replay::Queued
            && let Some(lane) = thread.lane.get()
        {
            let header = Header::new(Kind::ReplayEnd, state::load(), 0, 0);
            lane.ring.push(1, |cursor| cursor.put(header.0));
        }
    });
}
