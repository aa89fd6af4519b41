//! HIP's graph calls, however they were seen: by the SDK, by a wrapper, or by the engine's marks.

use super::capture::Capture;
use super::registry::{self, Key};
use crate::app::{launch, thread};
use crate::os::lock;
use crate::process;

/// Comes after the call has succeeded.
///
/// # Safety
/// `stream` must be capturing.
pub unsafe fn began_capture(stream: usize) {
    // SAFETY: HIP keeps a stream while it captures.
    let capture = Box::new(unsafe { Capture::begin(stream, false) });
    thread::with(|thread| thread.capture.set(Some(capture)));
}

/// Comes before the call, while the graph can still be reached through its stream.
pub fn ending_capture() {
    if let Some((graph, plan)) = thread::with(|thread| thread.finish_capture(false)) {
        lock(&process::shared().plans).add(plan, |_| Key::Graph(graph));
    }
}

pub fn cloned(clone: usize, graph: usize) {
    lock(&process::shared().plans).copy(Key::Graph(graph), Key::Graph(clone));
}

/// An executable graph was made from `graph`, or updated to it.
pub fn instantiated(executable: usize, graph: usize) {
    lock(&process::shared().plans).copy(Key::Graph(graph), Key::Executable(executable));
}

/// Comes before the call, after which another graph may get the handle.
pub fn destroying_graph(graph: usize) {
    lock(&process::shared().plans).assign(Key::Graph(graph), None);
}

pub fn destroying_executable(executable: usize) {
    lock(&process::shared().plans).assign(Key::Executable(executable), None);
}

pub fn launching(executable: usize) {
    launch::begin_replay(registry::plan_id(executable));
}

pub fn launched() {
    launch::end_replay();
}

/// A mark gives way to the HIP call, if that was seen.
///
/// # Safety
/// `stream` must be capturing.
pub(crate) unsafe fn mark_capture(stream: usize) {
    thread::with(|thread| {
        let seen = thread.capture.take().filter(|capture| !capture.is_marked);
        // SAFETY: HIP keeps a stream while it captures.
        let marked = || Box::new(unsafe { Capture::begin(stream, true) });
        thread.capture.set(Some(seen.unwrap_or_else(marked)));
    });
}

/// Returns the plan's id, or 0 if replays need no mark.
pub(crate) fn mark_end_of_capture() -> u64 {
    let finished = thread::with(|thread| thread.finish_capture(true));
    finished.map_or(0, |(_, plan)| {
        lock(&process::shared().plans).add(plan, Key::Marked)
    })
}

pub(crate) fn forget_marked(plan_id: u64) {
    lock(&process::shared().plans).assign(Key::Marked(plan_id), None);
}
