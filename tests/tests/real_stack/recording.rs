//! Every dispatch is recorded, as rocprofv3 records it, however the program ends.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rooftrace_tests::Run;
use rustix::process::Signal;

use crate::stack::{DECODE_DISPATCHES, Stack, decode, optional};

const ROCPROFV3: &str = r#""$ROCM/bin/rocprofv3" --kernel-trace -f csv -d theirs -o decode"#;

/// The header, and how many rows each kernel has.
fn kernel_trace(folder: &Path) -> (Vec<String>, BTreeMap<String, usize>) {
    let mut files = fs::read_dir(folder).unwrap().map(|f| f.unwrap().path());
    let file = files.find(|file| file.to_str().unwrap().ends_with("kernel_trace.csv"));
    let mut reader = csv::Reader::from_path(file.unwrap()).unwrap();
    let header = Vec::from_iter(reader.headers().unwrap().iter().map(String::from));
    let name = header.iter().position(|column| column == "Kernel_Name");
    let mut counts = BTreeMap::new();
    for row in reader.records() {
        let name = row.unwrap()[name.unwrap()].to_owned();
        *counts.entry(name).or_default() += 1;
    }
    (header, counts)
}

/// Holds the recording in the sandbox against one that rocprofv3 now makes.
#[track_caller]
fn expect_same_as_rocprofv3(stack: &Stack) {
    let script = format!(r#"{ROCPROFV3} -- "$1" 2"#);
    stack.shell(&script, &[&decode()]).expect_success();
    let theirs = kernel_trace(&stack.sandbox.path().join("theirs"));
    assert_eq!(theirs.1.values().sum::<usize>(), DECODE_DISPATCHES);

    let report = stack.sandbox.report();
    assert_eq!(report.rows("kernels").len(), theirs.1.len());
    for (name, &count) in &theirs.1 {
        assert_eq!(report.kernel(name)["dispatches"], count);
    }
    let mut export = (stack.sandbox).rooftrace(&["export", "rooftrace-out", "-o", "ours/"]);
    export.outcome().expect_success();
    assert_eq!(kernel_trace(&stack.sandbox.path().join("ours")), theirs);
}

#[test]
#[ignore = "needs the real stack"]
fn names_counts_and_exported_columns_are_rocprofv3s() {
    for stack in Stack::each() {
        stack.expect_whole_decode(&stack.record(&decode(), "2").expect_success());
        let trace = stack.sandbox.trace();
        assert!(trace.is_complete);
        assert!(trace.gpus.iter().any(|gpu| gpu.arch == stack.arch));
        expect_same_as_rocprofv3(&stack);
    }
}

#[test]
#[ignore = "needs the real stack"]
fn an_abrupt_ending_loses_nothing() {
    for (ending, signal) in [
        ("_exit", None),
        ("abort", Some(Signal::ABORT)),
        ("kill", Some(Signal::KILL)),
    ] {
        let stack = Stack::first();
        // The shell gives the status, whatever the prefix would make of a signal.
        let script = format!(r#""$ROOFTRACE" run -- "$1" 2 eager {ending} || exit $?"#);
        let code = signal.map_or(0, |signal| 128 + signal.as_raw());
        stack.expect_whole_decode(&stack.shell(&script, &[&decode()]).expect_code(code));
    }
}

#[test]
#[ignore = "needs the real stack"]
fn rocprofv3_and_rooftrace_record_together_in_either_order() {
    let ours = r#""$ROOFTRACE" run"#;
    for (outer, inner) in [(ours, ROCPROFV3), (ROCPROFV3, ours)] {
        let stack = Stack::first();
        let script = format!(r#"{outer} -- {inner} -- "$1" 2"#);
        stack.expect_whole_decode(&stack.shell(&script, &[&decode()]).expect_success());
        let (_, theirs) = kernel_trace(&stack.sandbox.path().join("theirs"));
        assert_eq!(theirs.values().sum::<usize>(), DECODE_DISPATCHES);
    }
}

#[test]
#[ignore = "needs the real stack"]
fn the_wheel_records_from_a_fresh_environment() {
    let Some(wheel) = optional("TEST_REAL_WHEEL") else {
        return;
    };
    let stack = Stack::first();
    let script = r#"(unset LD_PRELOAD; python3 -m venv venv; venv/bin/pip install --no-index "$1")
                    venv/bin/rooftrace run -- "$2" 2"#;
    let outcome = stack.shell(script, &[wheel.as_ref(), &decode()]);
    stack.expect_whole_decode(&outcome.expect_success());
    expect_same_as_rocprofv3(&stack);
}
