//! Launch times and blocking calls, from each of their three sources.

use std::collections::BTreeSet;

use rooftrace_format::{ClassKind, Dispatch, LaunchCall};
use rooftrace_tests::{Trace, product};

use crate::stack::{Stack, decode, optional, serve};

/// The SDK's callbacks, HIP's callback beside the SDK, and the `hip` back end.
fn stacks() -> impl Iterator<Item = Stack> {
    let first = Stack::first;
    [Some(first()), first().stock(), first().without_sdk()]
        .into_iter()
        .flatten()
}

/// An emulator may crash at exit, after the trace has ended.
#[track_caller]
fn record(stack: &Stack, program: &str, arguments: &str) -> Trace {
    let mut command = stack.command("timeout");
    command.args(["-s", "KILL", "600"]).arg(&product().command);
    command.args(["run", "--", program]);
    let outcome = command.args(arguments.split(' ')).output().unwrap();
    let trace = stack.sandbox.trace();
    assert!(trace.is_complete, "{outcome:?}");
    assert_eq!((trace.loss.total(), trace.loss.hip_calls), (0, 0));
    trace
}

/// The program's own kernels, in the order of their launches.
#[track_caller]
fn launches(trace: &Trace) -> Vec<(&Dispatch, LaunchCall)> {
    let own = (trace.dispatches.iter()).filter(|it| !trace.kernel_name(it).starts_with("__amd"));
    let mut launches = Vec::from_iter(own.map(|it| (it, it.origin.call.expect("no call"))));
    launches.sort_by_key(|(_, call)| call.start_ns);
    for (dispatch, call) in &launches {
        assert!(call.start_ns < dispatch.interval.start_ns, "{dispatch:?}");
    }
    launches
}

/// Whether the launching thread's next synchronise outlasted the kernel.
fn is_awaited(trace: &Trace, (dispatch, call): &(&Dispatch, LaunchCall)) -> bool {
    let next = trace.hip_calls.iter().find(|each| {
        each.tid == dispatch.origin.tid
            && each.start_ns > call.end_ns
            && each.function.contains("Synchronize")
    });
    next.is_some_and(|sync| sync.end_ns > dispatch.interval.end_ns)
}

#[test]
#[ignore = "needs the real stack"]
fn a_stall_lies_between_a_synchronise_and_the_next_launch() {
    for stack in stacks() {
        let trace = record(&stack, &serve().to_string_lossy(), "stall 5");
        let launches = launches(&trace);
        assert_eq!(launches.len(), 6);
        assert!(launches.iter().all(|launch| is_awaited(&trace, launch)));
        for pair in launches.windows(2) {
            assert!(pair[1].1.start_ns - pair[0].0.interval.end_ns > 200_000_000);
        }
    }
}

#[test]
#[ignore = "needs the real stack"]
fn a_replay_is_one_call() {
    for stack in stacks() {
        let trace = record(&stack, &serve().to_string_lossy(), "replay 3");
        let launches = launches(&trace);
        assert!(launches.iter().all(|launch| launch.1.is_graph));
        assert!(launches.iter().all(|launch| is_awaited(&trace, launch)));
        let sizes = launches.chunk_by(|a, b| a.1 == b.1).map(<[_]>::len);
        assert_eq!(Vec::from_iter(sizes), [8; 3]);
    }
}

#[test]
#[ignore = "needs the real stack"]
fn each_thread_has_its_own_launches_and_synchronises() {
    for stack in stacks() {
        let trace = record(&stack, &serve().to_string_lossy(), "threads 40");
        let launches = launches(&trace);
        let threads = BTreeSet::from_iter(launches.iter().map(|launch| launch.0.origin.tid));
        // The main thread launches each of four kernels once, to load them.
        assert_eq!((launches.len(), threads.len()), (44, 5));
        assert!(launches.iter().all(|launch| is_awaited(&trace, launch)));
    }
}

#[test]
#[ignore = "needs the real stack"]
fn launches_lie_in_their_ops_and_copies_in_their_calls() {
    for stack in stacks() {
        let trace = record(&stack, &decode().to_string_lossy(), "2");
        assert_eq!(launches(&trace).len(), 16);
        for (dispatch, call) in launches(&trace) {
            let op = (trace.ops.iter()).find(|op| op.launches.contains(&dispatch.origin.launch));
            let op = op.expect("no op");
            assert!(op.start_ns < call.start_ns && call.end_ns < op.end_ns);
        }
        let work = trace.dispatches.iter().map(|it| it.origin);
        let work = work.chain(trace.copies.iter().map(|it| it.origin));
        let starts = BTreeSet::from_iter(work.map(|it| it.call.expect("no call").start_ns));
        let copies = (trace.hip_calls.iter()).filter(|call| call.function == "hipMemcpy");
        let has_work = copies.map(|call| starts.contains(&call.start_ns));
        assert_eq!(Vec::from_iter(has_work), [true; 5]);
    }
}

#[test]
#[ignore = "needs the real stack"]
fn each_step_of_llama_bench_holds_its_launches() {
    let Some(model) = optional("TEST_REAL_MODEL") else {
        return;
    };
    let arguments = format!("-m {model} -p 0 -n 4 -r 1 --no-warmup -ngl 99 -fa 0");
    let stacks = [Stack::first().stock(), Stack::first().without_sdk()];
    for stack in stacks.into_iter().flatten() {
        let trace = record(&stack, "llama-bench", &arguments);
        let launches = launches(&trace);
        assert!(launches.iter().all(|launch| is_awaited(&trace, launch)));
        let steps = trace.ops.iter();
        let steps = steps.filter(|op| trace.classes[op.class as usize].kind() == ClassKind::Step);
        let counts = steps.map(|step| {
            let calls = launches.iter().map(|launch| launch.1);
            (calls.filter(|it| step.start_ns < it.start_ns && it.end_ns < step.end_ns)).count()
        });
        assert_eq!((Vec::from_iter(counts), launches.len()), (vec![19; 4], 76));
    }
}
