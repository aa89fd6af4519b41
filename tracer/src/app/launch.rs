//! Launches and graph replays, as the launching thread sees them.

use std::sync::atomic::Ordering::Relaxed;

use rooftrace_format::{LaunchShape, Unattributed};

use super::entry::{COPY, Header, Kind, SHAPE_WORDS, put_shape};
use super::launch_id::LaunchId;
use super::ring::Cursor;
use super::state;
use super::thread::{self, Replay, Thread};
use super::thread_queue::{THREAD_QUEUES, ThreadQueue};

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
        match innermost {
            _ if id.unattributed().is_some() => Caller::Any,
            _ if self.replay.get() != Replay::None => Caller::Node(
                self.replayed_launches
                    .replace(self.replayed_launches.get() + 1),
            ),
            Some(op) => Caller::Op(op.get().fingerprint),
            None => Caller::Any,
        }
    }

    /// Notes that so many more records are to come.
    #[inline(always)]
    pub fn count_launches(&self, count: u64) {
        match self.queue() {
            Some(queue) => {
                let launched = &queue.owned.counts.launched;
                launched.store(launched.load(Relaxed) + count, Relaxed);
            }
            None => {
                _ = THREAD_QUEUES
                    .without_queue
                    .launched
                    .fetch_add(count, Relaxed)
            }
        }
    }

    /// For work that this thread submits, but whose op it cannot know.
    #[cold]
    pub fn launch_without_op(&self, reason: Unattributed) -> LaunchId {
        self.count_launches(1);
        LaunchId::without_op(state::load(), reason)
    }

    /// For one kernel or copy, as it is submitted.
    #[inline(always)]
    pub fn launch(&self, is_copy: bool) -> LaunchId {
        self.count_launches(1);
        let state = state::load();
        let queue = match self.queue_for_launch() {
            Ok(queue) => queue,
            Err(reason) => return LaunchId::without_op(state, reason),
        };
        let number = queue.owned.next_launch.load(Relaxed);
        let header = Header::new(Kind::Launch, state, self.launch_flags(is_copy), number);
        if !queue.push(header, 1, |cursor| cursor.put(self.stream.get().into())) {
            return LaunchId::without_op(state, Unattributed::Dropped);
        }
        self.note_queued_launch();
        queue
            .owned
            .next_launch
            .store(number.wrapping_add(1), Relaxed);
        LaunchId::new(state, queue.index, number)
    }

    #[inline(always)]
    fn launch_flags(&self, is_copy: bool) -> u64 {
        self.in_call_flag() | if is_copy { COPY } else { 0 }
    }

    /// The id for a HIP call. HIP wants it before it tells the call's arguments.
    #[inline(always)]
    pub fn next_call_id(&self) -> LaunchId {
        let state = state::load();
        match self.queue_for_launch() {
            Ok(queue) => {
                let number = queue.owned.next_launch.load(Relaxed);
                queue
                    .owned
                    .next_launch
                    .store(number.wrapping_add(1), Relaxed);
                LaunchId::new(state, queue.index, number)
            }
            Err(reason) => LaunchId::without_op(state, reason),
        }
    }

    /// The caller counts the launches, once it knows that the call has made any.
    #[inline(always)]
    pub fn begin_call(&self, id: LaunchId, is_copy: bool, kernel_id: u64, shape: &LaunchShape) {
        // If the entry does not fit, the call's records get no op.
        if self.replay.get() != Replay::Dropped {
            let header = Header::new(
                Kind::Call,
                id.context(),
                self.launch_flags(is_copy),
                id.number(),
            );
            self.add_to_launch(id, header, 1 + SHAPE_WORDS, |cursor| {
                self.note_queued_launch();
                cursor.put(kernel_id);
                put_shape(shape, cursor);
            });
        }
    }

    pub fn cancel_call(&self, id: LaunchId) {
        self.add_to_launch(
            id,
            Header::new(Kind::CallCancelled, 0, 0, id.number()),
            0,
            |_| {},
        );
    }

    /// The error tells why a launch now can have no op.
    #[inline(always)]
    fn queue_for_launch(&self) -> Result<&'static ThreadQueue, Unattributed> {
        let queue = self.queue().ok_or(Unattributed::TooManyThreads)?;
        self.apply_pending_ends(queue);
        match self.innermost_is_queued(queue) && self.replay.get() != Replay::Dropped {
            true => Ok(queue),
            false if self.excess_depth.get() > 0 => Err(Unattributed::TooDeep),
            false => Err(Unattributed::Dropped),
        }
    }

    /// Does nothing if the launch itself was not queued.
    #[inline(always)]
    fn add_to_launch(
        &self,
        id: LaunchId,
        header: Header,
        words: usize,
        fill: impl FnOnce(&mut Cursor<'_>),
    ) {
        if let Some(queue) = self.queue.get()
            && id.queue_index() == queue.index as usize
        {
            queue.push(header, words, fill);
        }
    }

    /// Tells which kernel the latest launch is, in case its record never comes.
    #[inline(always)]
    pub fn launched_kernel(&self, id: LaunchId, kernel_id: u64) {
        self.add_to_launch(
            id,
            Header::new(Kind::LaunchedKernel, 0, 0, kernel_id as u32),
            0,
            |_| {},
        );
    }

    /// Tells which kernel a launch of the current replay is.
    pub fn replayed(&self, id: LaunchId, kernel_id: u64, [x, y, z]: [u32; 3]) {
        let header = Header::new(Kind::Replayed, 0, 0, id.number());
        self.add_to_launch(id, header, 3, |cursor| {
            cursor.put(kernel_id);
            cursor.put(u64::from(x) | u64::from(y) << 32);
            cursor.put(z.into());
        });
    }
}

/// Of nested replays, which come from seeing one call twice, the outermost counts.
pub fn begin_replay(plan_id: u64) {
    thread::with(|thread| {
        let state = state::load();
        let is_nested = thread.replay_depth.replace(thread.replay_depth.get() + 1) > 0;
        if is_nested || state & state::TRACKING == 0 {
            return;
        }
        let header = Header::new(Kind::ReplayBegin, state, 0, 0);
        let is_queued = (thread.queue())
            .is_some_and(|queue| queue.push(header, 1, |cursor| cursor.put(plan_id)));
        thread.replay_count.update(|count| count.wrapping_add(1));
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
            && let Some(queue) = thread.queue.get()
        {
            let header = Header::new(Kind::ReplayEnd, state::load(), 0, 0);
            queue.ring.push(1, |cursor| cursor.put(header.0));
        }
    });
}
