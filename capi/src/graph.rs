//! Marks for HIP graphs.

use std::ffi::c_void;

use rooftrace::graph::{self, Graph, ReplayGuard};
use rooftrace::internal::guarded;

/// Call just after hipStreamBeginCapture, on the same thread, with its hipStream_t.
///
/// The graph marks are needed only by a linked program, not under `rooftrace run`, on a HIP built
/// without rocprofiler-register. Elsewhere they do nothing, so an engine can always make them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rooftrace_graph_begin_capture(stream: *mut c_void) {
    if !stream.is_null() {
        // SAFETY: the caller vouches for the stream.
        guarded(|| unsafe { graph::begin_capture(stream) });
    }
}

/// Call just before hipStreamEndCapture. Keep the result beside the executable graph.
#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_graph_end_capture() -> u64 {
    guarded(|| graph::end_capture().into_raw())
}

/// Call just before hipGraphLaunch.
#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_graph_begin_replay(graph: u64) {
    let graph = std::mem::ManuallyDrop::new(Graph::from_raw(graph));
    guarded(|| std::mem::forget(graph.replay()));
}

/// Call just after hipGraphLaunch, on the same thread.
#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_graph_end_replay(graph: u64) {
    guarded(|| drop(ReplayGuard::from_raw(graph)));
}

/// Call when the executable graph is destroyed.
#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_graph_forget(graph: u64) {
    guarded(|| drop(Graph::from_raw(graph)));
}
