//! `run --cpu`. The tests of Python's functions are in `python/tests/test_host_stacks.py`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use rooftrace_format::{Event, Frame, FrameKind, Reader, StackSample};
use rooftrace_tests::{Run, Sandbox, Trace, eventually, forbidden, perfetto, product, trace_files};
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use serde_json::json;

fn compiled(sandbox: &Sandbox) -> PathBuf {
    let source = [include_str!("engine.h"), include_str!("host_stacks.c")].concat();
    let flags = [
        "-O2",
        "-fomit-frame-pointer",
        "-D_GNU_SOURCE",
        "-pthread",
        "-fPIC",
    ];
    sandbox.compile("engine", &source, &flags)
}

/// `None` on a machine that forbids sampling, which the program finds out without rooftrace.
fn sampled(sandbox: &Sandbox, mode: &str) -> Option<Command> {
    let program = compiled(sandbox);
    let may_sample = sandbox
        .command(&program)
        .arg("may-sample")
        .status()
        .unwrap();
    if !may_sample.success() {
        return forbidden("perf_event_open");
    }
    // The shell puts a fork and an exec between the launcher and the program.
    let mut command = sandbox.rooftrace(&["run", "--cpu", "--", "sh", "-c", "\"$0\" $1 && true"]);
    command.arg(program).arg(mode);
    Some(command)
}

/// The innermost first, without those that work for their callers.
fn own_functions<'a>(trace: &'a Trace, sample: &StackSample) -> Vec<&'a str> {
    let at = |frame: u32| &trace.frames[frame as usize];
    let outwards = std::iter::successors(Some(at(sample.frame)), |it| it.caller.map(at));
    let own = outwards.filter(|it: &&Frame| it.kind() != FrameKind::System);
    Vec::from_iter(own.map(|it| &*it.function))
}

fn samples_in(trace: &Trace, function: &str) -> usize {
    let is_inside = |it: &&StackSample| own_functions(trace, it).contains(&function);
    trace.stacks.iter().filter(is_inside).count()
}

/// Each sample comes after the launches before it, and before those after it.
fn expect_time_order(file: &Path) {
    let (mut reader, mut latest_ns) = (Reader::new(File::open(file).unwrap()), 0);
    while let Some(event) = reader.next_event().unwrap() {
        let time_ns = match event {
            Event::Stack(sample) => sample.time_ns,
            Event::Dispatch(it) => it
                .origin
                .call
                .map_or(it.interval.start_ns, |call| call.end_ns),
            _ => continue,
        };
        assert!(time_ns + 5_000_000 > latest_ns, "{event:?} is late");
        latest_ns = latest_ns.max(time_ns);
    }
}

#[test]
fn a_function_that_spins_between_launches_is_named_with_its_callers() {
    let sandbox = Sandbox::new().env("ROCSIM_QUIRKS", "real-time");
    let Some(mut command) = sampled(&sandbox, "fork") else {
        return;
    };
    command.outcome().expect_success();
    let trace = sandbox.trace();
    assert!(trace.is_complete && trace.dispatches.len() == 11);
    let tid = trace.dispatches[0].origin.tid;
    let of_thread = Vec::from_iter(trace.stacks.iter().filter(|it| it.tid == tid));
    let is_expected =
        |it: &&&StackSample| own_functions(&trace, it) == ["tokenize", "serve", "worker"];
    let named = of_thread.iter().filter(is_expected).count();
    assert!(
        named > 50 && 4 * named > 3 * of_thread.len(),
        "{named} of {}",
        of_thread.len()
    );
    assert_eq!(samples_in(&trace, "unrecorded"), 0, "that is the parent's");
    expect_time_order(&sandbox.trace_file());
    // On a busy machine, the time that the thread waited for a CPU may rank above every function.
    let report = sandbox.report();
    let mut causes = report["idle"]["causes"].as_array().unwrap().iter();
    let first = causes.find(|cause| cause["kind"] == "function").unwrap();
    assert_eq!(first["name"], "tokenize");
    assert!(first["duration_ns"].as_u64() > Some(50_000_000), "{first}");

    let mut merge = sandbox.rooftrace(&["merge", "rooftrace-out", "-o", "all.pftrace"]);
    merge.outcome().expect_success();
    let sql = "with recursive stack(utid, callsite) as (select utid, callsite_id from perf_sample \
        union all select utid, parent_id from stack join stack_profile_callsite c on c.id = callsite) \
        select thread.name thread, m.name glob '/*/engine' is_in_program, count(*) n from stack \
        join thread using (utid) join stack_profile_callsite c on c.id = callsite \
        join stack_profile_frame f on f.id = frame_id join stack_profile_mapping m on m.id = mapping \
        where f.name = 'tokenize' group by 1, 2";
    if let Some([rows]) = perfetto::query(&sandbox.path().join("all.pftrace"), [sql]) {
        let n = samples_in(&trace, "tokenize");
        assert_eq!(
            rows,
            [json!({"thread": "worker", "is_in_program": 1, "n": n})]
        );
    }
}

#[test]
fn pauses_have_no_samples_and_a_trace_that_was_cut_off_stays_so() {
    let sandbox = Sandbox::new();
    let Some(mut command) = sampled(&sandbox, "pause-and-die") else {
        return;
    };
    let mut running = command.start();
    running.read_line();
    eventually("all dispatches", || {
        let file = trace_files(&sandbox.output()).pop()?;
        (Trace::read(&file).dispatches.len() == 4).then_some(())
    });
    running.send_line();
    running.finish().expect_success();
    let trace = sandbox.trace();
    assert!(!trace.is_complete && trace.dispatches.len() == 4);
    assert_eq!(samples_in(&trace, "unrecorded"), 0);
    let is_after_resume = |it: &&StackSample| it.time_ns > trace.markers[1].time_ns;
    let later = trace.stacks.iter().filter(is_after_resume).count();
    assert!(later > 10 && trace.stacks.len() > later + 10, "{later}");
}

#[test]
fn samples_that_a_stalled_launcher_misses_are_counted() {
    let sandbox = Sandbox::new();
    let Some(mut command) = sampled(&sandbox, "on-one-cpu") else {
        return;
    };
    let mut running = command.start();
    for signal in [Signal::STOP, Signal::CONT] {
        running.read_line();
        running.signal(signal);
        running.send_line();
    }
    let outcome = running.finish().expect_success();
    outcome.expect_message("stack samples of this run were lost");
    let trace = sandbox.trace();
    let count = |text: &String| text.strip_prefix("up to ")?.split(' ').next()?.parse().ok();
    let lost: usize = trace.warnings.iter().find_map(count).unwrap();
    assert!(lost > 50 && lost + trace.stacks.len() > 250, "{lost}");
}

#[test]
fn a_trace_that_cannot_take_its_samples_stays_whole() {
    let sandbox = Sandbox::new();
    if sampled(&sandbox, "").is_none() {
        return;
    }
    let script = "kernel gemm jitter=900; launch gemm 8000; sync; say ready; await-line";
    let mut running = sandbox.under_run(&["--cpu"], script).start();
    running.read_line();
    let (current, maximum) = (Some(8192), Some(8192));
    let launcher = Pid::from_raw(running.pid() as i32);
    prlimit(launcher, Resource::Fsize, Rlimit { current, maximum }).unwrap();
    running.send_line();
    let outcome = running.finish().expect_code(125);
    outcome.expect_message("has no stack samples: cannot write");
    let trace = sandbox.trace();
    assert!(trace.is_complete && trace.dispatches.len() == 8000);
    assert_eq!(fs::read_dir(sandbox.output()).unwrap().count(), 1);
}

#[test]
fn a_worker_that_outlives_the_command_goes_on_recording() {
    let sandbox = Sandbox::new();
    if sampled(&sandbox, "").is_none() {
        return;
    }
    let script =
        "block 10; launch gemm; spin 50000; sync; say-pid; await-signal 10; launch gemm; sync";
    let mut command = sandbox.rooftrace(&["run", "--cpu", "--", "sh", "-c"]);
    command.arg("\"$0\" -c \"$1\" & read line");
    let mut running = command.arg(sandbox.rocm().player()).arg(script).start();
    let worker = Pid::from_raw(running.read_line().parse().unwrap()).unwrap();
    let trace = || Trace::read(&sandbox.trace_file());
    eventually("a dispatch", || trace().dispatches.pop());
    running.send_line();
    // These come while the launcher waits for the worker, and must not cost the stacks.
    for _ in 0..5 {
        std::thread::sleep(std::time::Duration::from_millis(50));
        running.signal(Signal::INT);
    }
    assert!(
        running
            .await_message_or_end("outlives the command")
            .is_some()
    );
    kill_process(worker, Signal::USR1).unwrap();
    eventually("the trace's end", || trace().is_complete.then_some(()));
    assert_eq!(trace().dispatches.len(), 2);
}

#[test]
fn where_sampling_is_forbidden_the_remedy_comes_before_the_program_starts() {
    let sandbox = Sandbox::new();
    let program = compiled(&sandbox);
    let filtered = |arguments: &[&str]| {
        let mut command = sandbox.command(&program);
        command
            .arg("forbid")
            .arg(&product().command)
            .args(arguments);
        command.outcome()
    };
    let refused = filtered(&["run", "--cpu", "--", "./engine"]).expect_code(125);
    refused.expect_message("--cap-add PERFMON");
    assert!(!sandbox.output().exists());

    let continued = filtered(&["run", "--cpu", "--on-error", "continue", "--", "./engine"]);
    continued.expect_success().expect_message("seccomp");
    assert_eq!(sandbox.trace().dispatches.len(), 2);

    let doctor = filtered(&["doctor", "--root", sandbox.rocm().root().to_str().unwrap()]);
    assert!(doctor.expect_success().stdout.contains("PERFMON"));
}

#[test]
fn a_request_for_stacks_that_cannot_be_met_is_never_ignored() {
    let sandbox = Sandbox::new().env("ROOFTRACE_CPU", "1");
    let kept = sandbox
        .under_run(&["--keep", "1s"], "launch gemm")
        .outcome();
    kept.expect_code(125).expect_message("--cpu and --keep");
    let alone = sandbox.preloaded("launch gemm; sync").outcome();
    alone
        .expect_success()
        .expect_message("only `rooftrace run --cpu`");
}

#[test]
fn a_crash_names_the_one_change_that_sampling_makes() {
    let sandbox = Sandbox::new();
    if sampled(&sandbox, "").is_none() {
        return;
    }
    let mut command = sandbox.rooftrace(&["run", "--cpu", "--", "sh", "-c", "kill -SEGV $$"]);
    let outcome = command.outcome().expect_signal(Signal::SEGV);
    outcome.expect_message("set PYTHONPERFSUPPORT=0");
}
