//! Idle time and its causes.

use rooftrace_format::*;
use serde_json::{Value, json};

use crate::machine::*;
use crate::recording::{Recording, mi300x};
use crate::support::Folder;

fn parts(report: &Value) -> [u64; 4] {
    ["host_ns", "launch_ns", "queued_ns", "unknown_ns"]
        .map(|it| report["idle"][it].as_u64().unwrap())
}

fn causes(report: &Value) -> Vec<(&str, u64)> {
    let causes = report["idle"]["causes"].as_array().unwrap().iter();
    Vec::from_iter(causes.map(|it| {
        (
            it["name"].as_str().unwrap(),
            it["duration_ns"].as_u64().unwrap(),
        )
    }))
}

#[test]
fn recordings_from_real_gpus_give_their_reference_idle_time() {
    let Some(data) = rooftrace_skip::shared("data") else {
        return;
    };
    let mut first_findings = std::collections::BTreeMap::new();
    for set in data.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let Ok(answers) = std::fs::read(set.join("answers.json")) else {
            continue;
        };
        let answers: Value = serde_json::from_slice(&answers).unwrap();
        let report = Folder::new().report(&[set.to_str().unwrap()]);
        for (field, expected) in answers["idle"].as_object().unwrap() {
            assert_eq!(report["idle"][field], *expected, "{field} of {set:?}");
        }
        let explained_ns: u64 = causes(&report).iter().map(|cause| cause.1).sum();
        assert_eq!(report["idle"]["host_ns"], explained_ns, "{set:?}");
        let name = set.file_name().unwrap().to_str().unwrap().to_owned();
        first_findings.insert(name, report["findings"][0].clone());
    }
    assert!(first_findings.len() >= 6);
    let bert = &first_findings["mi300x-kineto-bert"];
    assert_says(&bert["text"], &["The host is the limit", "55 gaps"]);
    assert_eq!(first_findings["mi300x-kineto-vllm-graph"]["kind"], "op");
}

#[test]
fn a_gap_goes_to_the_innermost_op_or_call_of_the_launching_thread() {
    let mut machine = Machine::new();
    machine.launch("a", 10_000).launch("b", 10_000).sync();
    machine.spin(100).range("outer", |it| {
        it.spin(20_000)
            .range("inner", |it| it.spin(300_000).hip_call("hipMalloc", 4_000));
        it.launch("c", 10_000)
    });
    let report = machine.report();
    let expected = [
        ("inner", 300_000),
        ("outer", 20_000),
        ("hipStreamSynchronize", WAKE_NS),
        ("hipMalloc", 4_000),
        ("(outside ops)", 100),
    ];
    assert_eq!(causes(&report), expected);
    assert_eq!(parts(&report), [329_100, LATENCY_NS, QUEUED_GAP_NS, 0]);
}

/// More than is held at once, so that the outer op ends long after most of its gaps were split.
#[test]
fn a_long_run_is_split_as_exactly_as_a_short_one() {
    const LAUNCHES: u64 = 100_000;
    let mut machine = Machine::new();
    machine.range("serve", |it| {
        it.repeat(LAUNCHES, |it, _| {
            it.spin(7_000).range("parse", |it| it.spin(20_000));
            it.launch("k", 1_000)
        })
    });
    let (report, gaps) = (machine.report(), LAUNCHES - 1);
    let serve_ns = 7_000 + CALL_NS - LATENCY_NS - 1_000;
    let expected = [("parse", gaps * 20_000), ("serve", gaps * serve_ns)];
    assert_eq!(causes(&report), expected);
    assert_eq!(report["idle"]["gaps"]["late"]["count"], gaps);
    assert_eq!(report["steps"][0]["count"], LAUNCHES);
}

#[test]
fn pauses_counting_windows_and_warm_up_are_not_idle_time() {
    let mut machine = Machine::new();
    machine
        .launch("warm", 1_000)
        .spin(9_000_000)
        .launch("warm", 1_000)
        .sync();
    machine.mark(MarkerKind::Reset).launch("a", 1_000).sync();
    machine
        .mark(MarkerKind::Pause)
        .spin(5_000_000)
        .mark(MarkerKind::Resume);
    machine.spin(700).launch("a", 1_000).sync();
    machine.recording.now_ns = machine.host_ns + 2_000_000;
    machine
        .recording
        .launch("counted", 1_000, &[("SQ_WAVES", 1.0)]);
    machine.spin(4_000_000).launch("a", 1_000);
    assert_eq!(parts(&machine.report()), [700, LATENCY_NS, 0, 0]);
}

#[test]
fn a_trace_without_launch_calls_has_unknown_idle_time() {
    let mut machine = Machine::new();
    machine.records_calls = false;
    machine.repeat(5, |it, _| {
        it.range("wait", |it| it.spin(97_000)).launch("k", 10_000)
    });
    let report = machine.report();
    assert_eq!(parts(&report), [0, 0, 0, 4 * 90_000]);
    assert_eq!(report["idle"]["causes"], json!([]));
    assert_eq!(report["steps"][0]["with_graphs"], Value::Null);
    assert_says(
        &report["findings"][0]["text"],
        &["90.0%", "does not say why"],
    );
}

#[test]
fn lost_kernels_are_not_blamed_on_the_host() {
    let mut machine = Machine::new();
    machine.repeat(5, |it, _| it.spin(1_000_000).launch("k", 10_000));
    let loss = Loss {
        gpu_records: 50,
        ..Loss::default()
    };
    let report = machine.recording.add(Event::Loss(&loss)).report();
    assert_eq!(report["findings"][0]["kind"], "kernel");
    assert_eq!(report["steps"], json!([]));
}

#[test]
fn a_sample_is_named_by_its_python_function_or_else_by_the_programs_own() {
    let mut machine = Machine::new();
    let frames = [
        ("main", None, FrameKind::Native),
        ("parse", Some(0), FrameKind::Native),
        ("std::sort", Some(1), FrameKind::Native),
        ("detokenize", Some(0), FrameKind::Python),
        ("helper", Some(3), FrameKind::Native),
        ("memcpy", Some(2), FrameKind::System),
    ];
    for (function, caller, kind) in frames {
        machine.recording.add(Event::Frame(&Frame {
            function: function.into(),
            caller,
            kind: kind.into(),
            ..Frame::default()
        }));
    }
    let run_in = |machine: &mut Machine, frame| {
        let sample = StackSample {
            time_ns: machine.host_ns + 500,
            tid: 1,
            frame,
            period_ns: 1_000_000,
        };
        machine.spin(1_000_000).recording.add(Event::Stack(&sample));
    };
    machine.launch("k", 1_000).sync().range("host", |it| {
        [1, 2, 5, 4].into_iter().for_each(|frame| run_in(it, frame));
        it.spin(4_000_000)
    });
    let report = machine.launch("k", 1_000).report();
    let expected = [
        ("host", 4_000_000),
        ("parse", 3_000_000),
        ("detokenize", 1_000_000),
    ];
    assert_eq!(causes(&report)[..3], expected);
    assert_eq!(named(&report["idle"]["causes"], "parse")["op"], "host");
    assert_says(
        &report["findings"][0]["text"],
        &["`parse` (3.00 ms), `detokenize`"],
    );
}

#[test]
fn the_rank_with_the_shortest_collectives_is_the_one_that_is_awaited() {
    let folder = Folder::new();
    for (rank, compute_ns) in [(0, 100_000), (1, 500_000), (2, 100_000)] {
        let mut machine = Machine::of(Recording::of("run", Some(rank), &[mi300x(rank)]));
        machine.repeat(4, |it, _| {
            it.on(0).launch("gemm", compute_ns);
            it.launch("ncclDevKernel_Generic", 600_000 - compute_ns)
                .sync()
        });
        machine
            .launch("ncclDevKernel_Generic", 50_000)
            .on(1)
            .launch("gemm", 20_000);
        folder.put(&format!("{rank}.pftrace"), machine.recording.end());
    }
    let report = folder.report(&["."]);
    let communication = &report["communication"];
    assert_eq!(communication["duration_ns"], 4 * 1_100_000 + 3 * 50_000);
    assert_eq!(communication["overlapped_ns"], 3 * 20_000);
    assert_eq!(communication["awaited"]["rank"], 1);
    assert_eq!(communication["awaited"]["wait_ns"], 4 * 400_000);
    assert_says(&report["findings"][0]["text"], &["wait for rank 1"]);
    assert_eq!(report["steps"][0]["process"], 1);
}

#[test]
fn power_gives_joules_a_step_and_a_low_clock_gets_a_note() {
    for (clock_mhz, is_noted) in [(1200, true), (2050, false), (0, false)] {
        let mut machine = Machine::new();
        machine.repeat(8, |it, _| {
            let reading = Sensors {
                gpu: 0,
                time_ns: it.host_ns + 50_000_000,
                clock_mhz: Some(clock_mhz),
                power_milliwatts: Some(500_000),
                temperature_millicelsius: None,
            };
            it.recording.add(Event::Sensors(&reading));
            it.launch("k", 100_000_000 - LATENCY_NS - WAKE_NS).sync()
        });
        let report = machine.report();
        assert_eq!(report["steps"][0]["joules"], 50.0);
        assert_eq!(report["gpus"][0]["sensors"]["highest_celsius"], Value::Null);
        let notes = report["notes"].to_string();
        assert_eq!(notes.contains("of the 2100 MHz"), is_noted, "{notes}");
    }
}

#[test]
fn gpus_that_take_turns_are_a_finding() {
    let mut machine = Machine::of(Recording::of("run", None, &[mi300x(0), mi300x(1)]));
    machine.repeat(10, |it, number| {
        it.recording.gpu = number as u32 % 2;
        it.range(&format!("half {}", number % 2), |it| {
            it.launch(&format!("k{}", number % 2), 4_000_000)
        })
        .sync()
    });
    let text = &machine.report()["findings"][0]["text"];
    assert_says(text, &["2 GPUs take turns", "49.8%"]);
}
