//! Times the calls of HIP that launch work or may block.
//!
//! A call's start stays on its thread, and is queued with its end. Launches that are queued
//! meanwhile carry a flag, which makes the collector wait for that entry.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

use rooftrace_format::HipCallKind;

use super::entry::{Header, IN_CALL, Kind, OF_GRAPH};
use super::state;
use super::thread::{self, OpenHipCall, Thread};
use super::thread_queue::{self, THREAD_QUEUES, ThreadQueue};

/// HIP 7.15 has about 130 functions that are listed, and two sources may each name them all.
const MAX_NAMES: usize = 512;

static NAMES: [OnceLock<Box<str>>; MAX_NAMES] = [const { OnceLock::new() }; _];
/// The number 0 stands for no name.
static NEXT_NAME: AtomicU16 = AtomicU16::new(1);

/// A function of HIP whose calls are timed.
#[derive(Clone, Copy)]
pub struct TimedFunction {
    /// The number of its name, if its calls are listed in the trace by themselves. Else 0.
    name: u16,
    launches_graph: bool,
}

impl TimedFunction {
    pub const GRAPH_LAUNCH: Self = Self {
        name: 0,
        launches_graph: true,
    };

    /// `None` unless it launches or may block. A back end asks once for each function.
    pub fn named(name: &[u8]) -> Option<Self> {
        let name = std::str::from_utf8(name).ok()?;
        if HipCallKind::of(name).is_some() {
            let number = NEXT_NAME.fetch_add(1, Relaxed);
            NAMES.get(usize::from(number))?.set(name.into()).ok()?;
            return Some(Self {
                name: number,
                launches_graph: false,
            });
        }
        (name.contains("Launch") && !name.contains("HostFunc")).then(|| Self {
            name: 0,
            launches_graph: name.starts_with("hipGraphLaunch"),
        })
    }

    pub fn launches_graph(self) -> bool {
        self.launches_graph
    }
}

/// For the number in a [`Kind::CallReturned`]. `None` for a call that only launches.
pub fn name(number: u32) -> Option<&'static str> {
    NAMES.get(number as usize)?.get().map(|name| &**name)
}

/// Makes calls of HIP that are rooftrace's own, and so not recorded.
pub fn unrecorded<T>(calls: impl FnOnce() -> T) -> T {
    thread::with(|thread| {
        thread.hip_call_depth.update(|depth| depth + 1);
        let result = calls();
        thread.hip_call_depth.update(|depth| depth - 1);
        result
    })
}

impl Thread {
    /// Of nested calls, which may also come from seeing one call twice, the outermost counts.
    #[inline(always)]
    pub fn enter_hip_call(&self) {
        let is_nested = self.hip_call_depth.replace(self.hip_call_depth.get() + 1) > 0;
        if is_nested || !state::is_recording(state::load()) {
            return;
        }
        if let Some(queue) = self.queue() {
            self.apply_pending_ends(queue);
            self.hip_call.set(Some(OpenHipCall {
                start_ticks: queue.ticks(),
                has_launched: false,
            }));
        }
    }

    /// Comes once for each [`enter_hip_call`](Self::enter_hip_call).
    #[inline(always)]
    pub fn leave_hip_call(&self, function: TimedFunction) {
        self.hip_call_depth.update(|depth| depth.saturating_sub(1));
        if self.hip_call_depth.get() > 0 {
            return;
        }
        match (self.hip_call.take(), self.queue.get()) {
            (Some(call), Some(queue)) => queue_return(queue, call, function),
            (_, None) if function.name != 0 && state::is_recording(state::load()) => {
                let lost = &THREAD_QUEUES.without_queue.lost_hip_calls;
                lost.fetch_add(1, Relaxed);
            }
            _ => {}
        }
    }

    /// The flag for a launch that is about to be queued.
    #[inline(always)]
    pub(super) fn in_call_flag(&self) -> u64 {
        self.hip_call.get().map_or(0, |_| IN_CALL)
    }

    /// The collector now waits for the end of the open call, if there is one.
    #[inline(always)]
    pub(super) fn note_queued_launch(&self) {
        let with_launch = |call| OpenHipCall {
            has_launched: true,
            ..call
        };
        self.hip_call.update(|call| call.map(with_launch));
    }
}

#[inline(always)]
fn queue_return(queue: &ThreadQueue, call: OpenHipCall, function: TimedFunction) {
    if !call.has_launched && function.name == 0 {
        return;
    }
    let end_ticks = queue.ticks();
    let flags = if function.launches_graph { OF_GRAPH } else { 0 };
    // The entry of a call that has launched takes spare room if it must, so it always fits.
    if function.name == 0
        && let Ok(ticks) = u32::try_from(end_ticks.wrapping_sub(call.start_ticks))
    {
        queue.ring.push(2, |cursor| {
            cursor.put(Header::new(Kind::LaunchReturned, 0, flags, ticks).0);
            cursor.put(end_ticks);
        });
        return;
    }
    let header = Header::new(Kind::CallReturned, 0, flags, function.name.into());
    let room = match call.has_launched {
        true => 3,
        false => 3 + thread_queue::SPARE_WORDS,
    };
    let is_queued = queue.ring.push(room, |cursor| {
        cursor.put(header.0);
        cursor.put(call.start_ticks);
        cursor.put(end_ticks);
    });
    if !is_queued {
        thread_queue::increment(&queue.owned.counts.lost_hip_calls);
    }
}
