//! What `run --cpu` costs the program, the launcher and the trace.

use std::fs;

use rooftrace_tests::{Sandbox, tool};

use crate::{median, native, show};

const ROUNDS: usize = 7;
/// Nothing but calls, which is the worst case for the trampolines. It prints nanoseconds a call.
const PYTHON_CALLS: &str = "
import contextlib, os, sys, time
def empty(): pass
def loop():
    for _ in range(3_000_000): empty()
start = time.process_time_ns()
loop()
print((time.process_time_ns() - start) / 3e6, int(sys.version_info >= (3, 12)))
with contextlib.suppress(OSError): os.remove(f'/tmp/perf-{os.getpid()}.map')
";

pub fn measure() {
    let sandbox = Sandbox::new();
    let program = native::compile(&sandbox, "deep_work", include_str!("c/deep_work.c"), &[]);
    let run = |flags: &[&str]| {
        _ = fs::remove_dir_all(sandbox.output());
        let mut command = sandbox.rooftrace(&["run"]);
        command.args(flags).arg("--").arg(&program).arg("seconds");
        let [_, both_s, peak_mib] = native::usage(&sandbox, &command);
        let own = fs::read_to_string(sandbox.path().join("seconds")).expect("its CPU time");
        let own_s: f64 = own.parse().expect("a number");
        let bytes = sandbox.trace_file().metadata().expect("a trace").len();
        let samples = sandbox.trace().stacks.len();
        [
            own_s,
            both_s - own_s,
            peak_mib,
            bytes as f64,
            samples as f64,
        ]
    };
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| [run(&[]), run(&["--cpu"])]));
    let per_sample = |at: usize| median(rounds.iter().map(|[off, on]| (on[at] - off[at]) / on[4]));
    show(
        "CPU added to the program",
        per_sample(0) * 1e6,
        "µs a sample",
    );
    show(
        "CPU added to the launcher",
        per_sample(1) * 1e6,
        "µs a sample",
    );
    show("added to the trace", per_sample(3), "bytes a sample");
    show(
        "peak memory",
        median(rounds.iter().map(|it| it[1][2])),
        "MiB",
    );
    show("samples", median(rounds.iter().map(|it| it[1][4])), "a run");

    let Some(python) = tool("python3") else {
        return;
    };
    for switch in ["0", "1"] {
        let mut command = sandbox.command(&python);
        command
            .args(["-c", PYTHON_CALLS])
            .env("PYTHONPERFSUPPORT", switch);
        let rounds = Vec::from_iter((0..ROUNDS).map(|_| native::numbers(&mut command)));
        if rounds[0][1] == 0.0 {
            return println!("  Python's calls need a python3 of 3.12 or later");
        }
        let what = format!("an empty Python call in a loop, with PYTHONPERFSUPPORT={switch}");
        show(&what, median(rounds.iter().map(|it| it[0])), "ns");
    }
}
