//! When each launch was asked for, and the calls of HIP that block.

use rooftrace_format::{Dispatch, LaunchCall};
use rooftrace_tests::{Flavour, Run, Sandbox, Trace, on_each_backend};

use crate::support::recorded_on;

on_each_backend!(
    a_launch_lies_in_its_op_and_before_its_kernel,
    calls_that_block_are_listed_in_order_and_a_copy_is_also_a_launch,
    all_kernels_of_a_replay_carry_its_call,
    each_thread_keeps_its_own_calls,
    calls_made_during_a_pause_are_left_out,
    a_synchronise_ends_with_its_own_stream,
    calls_that_meet_a_full_queue_are_counted,
    the_flight_recorder_keeps_calls_with_their_work,
);

#[track_caller]
fn call_of(dispatch: &Dispatch) -> LaunchCall {
    dispatch.origin.call.expect("the launch has no call")
}

fn functions(trace: &Trace) -> Vec<&str> {
    (trace.hip_calls.iter().map(|call| &*call.function)).collect()
}

#[track_caller]
fn assert_launches_lie_in_their_ops(trace: &Trace, count: usize) {
    assert_eq!(trace.dispatches.len(), count);
    for dispatch in &trace.dispatches {
        let (call, origin) = (call_of(dispatch), dispatch.origin);
        let op = (trace.ops.iter()).find(|op| op.launches.contains(&origin.launch));
        let op = op.expect("the launch has no op");
        let times = [op.start_ns, call.start_ns, call.end_ns, op.end_ns];
        assert!(times.is_sorted_by(|a, b| a < b), "{times:?}");
        assert!(call.start_ns < dispatch.interval.start_ns && !call.is_graph);
        assert_eq!(origin.tid, op.tid);
    }
}

const TWO_LAUNCHES: &str =
    "kernel b module; init; op first; launch a; end; spin 3000; op second; launch b; end; sync";

fn a_launch_lies_in_its_op_and_before_its_kernel(backend: &str) {
    let trace = recorded_on(backend, TWO_LAUNCHES).trace();
    assert_launches_lie_in_their_ops(&trace, 2);
    let mut calls: Vec<_> = trace.dispatches.iter().map(call_of).collect();
    calls.sort_by_key(|call| call.start_ns);
    assert!(calls[1].start_ns - calls[0].end_ns > 2_990_000, "{calls:?}");
}

#[test]
fn the_sdk_times_calls_on_every_release_and_without_rocprofiler_register() {
    for flavour in [Flavour::WithoutRegister, Flavour::Rocm70, Flavour::Rocm72] {
        let sandbox = Sandbox::with(flavour).env("ROOFTRACE_BACKEND", "sdk");
        sandbox.record(TWO_LAUNCHES).expect_success();
        let trace = sandbox.trace();
        assert_launches_lie_in_their_ops(&trace, 2);
        assert_eq!(functions(&trace), ["hipStreamSynchronize"], "{flavour:?}");
    }
}

fn calls_that_block_are_listed_in_order_and_a_copy_is_also_a_launch(backend: &str) {
    let script = "kernel k module; init; allocate 64; launch k; read 2000000; stream 1; after 0; \
                  copy 2000000; sync; sync-device; unload k";
    let trace = recorded_on(backend, script).trace();
    // The synchronise that the hip back end makes at exit is not among them.
    let expected = [
        "hipMalloc",
        "hipFree",
        "hipMemcpy",
        "hipStreamWaitEvent",
        "hipMemcpyAsync",
        "hipStreamSynchronize",
        "hipDeviceSynchronize",
        "hipModuleUnload",
    ];
    assert_eq!(functions(&trace), expected);
    let calls = &trace.hip_calls;
    assert!(calls.is_sorted_by(|a, b| a.end_ns < b.start_ns));
    assert!(calls.iter().all(|call| call.tid == trace.process.pid));
    let copies = trace.copies.iter().filter_map(|copy| copy.origin.call);
    let mut copies: Vec<_> = copies.map(|call| (call.start_ns, call.end_ns)).collect();
    copies.sort_unstable();
    let listed = [&calls[2], &calls[4]].map(|call| (call.start_ns, call.end_ns));
    assert_eq!(copies, listed);
}

fn all_kernels_of_a_replay_carry_its_call(backend: &str) {
    let script = "capture 0; op a; launch x 2; end; fill 64; end; capture 1; launch y 3; end; \
                  replay 0; replay 1; replay 0; sync";
    let trace = recorded_on(backend, script).trace();
    let mut calls: Vec<_> = trace.dispatches.iter().map(call_of).collect();
    calls.sort_by_key(|call| call.start_ns);
    assert!(calls.iter().all(|call| call.is_graph));
    let sizes: Vec<_> = calls.chunk_by(|a, b| a == b).map(<[_]>::len).collect();
    assert_eq!(sizes, [3, 3, 3]);
}

fn each_thread_keeps_its_own_calls(backend: &str) {
    let sandbox = Sandbox::on(backend).env("GPU_MAX_HW_QUEUES", "8");
    let script = "init; repeat 4; thread; stream 1; repeat 50; op a; launch k; end; sync; end; end; \
                  end; join";
    sandbox.record(script).expect_success();
    let trace = sandbox.trace();
    assert_launches_lie_in_their_ops(&trace, 200);
    for op in &trace.ops {
        let own = trace.hip_calls.iter().filter(|call| call.tid == op.tid);
        assert_eq!(own.count(), 50);
    }
}

fn calls_made_during_a_pause_are_left_out(backend: &str) {
    let script = "launch k; sync; check rooftrace_pause; allocate 8; launch k; sync-device; \
                  check rooftrace_resume; launch k; sync";
    let trace = recorded_on(backend, script).trace();
    assert_eq!(functions(&trace), ["hipStreamSynchronize"; 2]);
    let timed = trace.dispatches.iter().filter_map(|each| each.origin.call);
    assert_eq!(timed.count(), 2);
}

fn a_synchronise_ends_with_its_own_stream(backend: &str) {
    let sandbox = Sandbox::on(backend).env("ROCSIM_QUIRKS", "real-time");
    let script = "kernel long ns=600000000; kernel short ns=5000000; stream 1; launch long; \
                  stream 2; launch short; sync; after 1; launch last; sync";
    sandbox.record(script).expect_success();
    let trace = sandbox.trace();
    let [short, long, last] = ["short", "long", "last"].map(|name| {
        let mut dispatches = trace.dispatches.iter();
        let found = dispatches.find(|each| trace.kernel_name(each) == name);
        found.expect(name).interval
    });
    let [first_sync, _, second_sync] = &trace.hip_calls[..] else {
        panic!("{:?}", trace.hip_calls);
    };
    // The host's times are converted from another clock.
    const CLOCK_ERROR_NS: u64 = 5000;
    let times = [
        short.end_ns,
        first_sync.end_ns + CLOCK_ERROR_NS,
        long.end_ns,
        last.start_ns,
        last.end_ns,
        second_sync.end_ns + CLOCK_ERROR_NS,
    ];
    assert!(times.is_sorted(), "{times:?}");
}

fn calls_that_meet_a_full_queue_are_counted(backend: &str) {
    let sandbox = Sandbox::on(backend).env("ROOFTRACE_QUEUE_KIB", "16");
    let script = "launch k; repeat 20000; allocate 8; end; check rooftrace_flush; launch k; sync";
    sandbox.record(script).expect_success();
    let trace = sandbox.trace();
    assert_eq!(trace.hip_calls.len() as u64 + trace.loss.hip_calls, 40_001);
    let is_told = trace.warnings.iter().any(|it| it.contains("--queue-kib"));
    assert_eq!(is_told, trace.loss.hip_calls > 0);
    assert_eq!(trace.dispatches.iter().map(call_of).count(), 2);
}

fn the_flight_recorder_keeps_calls_with_their_work(backend: &str) {
    let sandbox = Sandbox::on(backend).env("ROOFTRACE_KEEP", "50ms");
    let script = "init; repeat 8; op a; launch k; end; sync; sleep 60; check rooftrace_flush; end; \
                  op a; launch k; end; sync";
    sandbox.preloaded(script).outcome().expect_success();
    let trace = sandbox.trace();
    assert!(trace.process.first_stretch > 0);
    let latest = trace.dispatches.last().map(call_of).unwrap();
    let op = trace.ops.last().unwrap();
    assert!((op.start_ns..op.end_ns).contains(&latest.start_ns));
    assert!(trace.hip_calls.last().unwrap().start_ns > latest.end_ns);
    assert!(trace.hip_calls.len() < 9);
}
