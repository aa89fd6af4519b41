//! How steps are found, measured, selected and compared.

use serde_json::{Value, json};

use crate::machine::*;
use crate::support::{Folder, stderr};

/// Three layers and a head.
fn model(machine: &mut Machine, attention_ns: u64) -> &mut Machine {
    machine.repeat(3, |it, _| {
        it.op("attention", needing_ns(attention_ns / 10), |it| {
            it.launch("flash", attention_ns)
        });
        it.range("ffn", |it| it.launch("gemv", 50_000))
    });
    machine.range("head", |it| it.launch("argmax", 10_000))
}

const IDLE_NS: u64 = WAKE_NS + LATENCY_NS + 6 * QUEUED_GAP_NS;
const STEP_NS: u64 = 3 * 100_000 + 3 * 50_000 + 10_000 + IDLE_NS;

#[track_caller]
fn assert_steps(report: &Value, found_by: &str, count: u64) {
    let steps = &report["steps"][0];
    let found = json!([steps["found_by"], steps["count"], steps["median_ns"]]);
    assert_eq!(found, json!([found_by, count, STEP_NS]), "{steps:#}");
}

#[test]
fn each_way_of_finding_steps_gives_the_same_time() {
    let run = |step: &dyn Fn(&mut Machine) -> &mut Machine| {
        (Machine::new()
            .launch("load", 5_000)
            .sync()
            .repeat(9, |it, _| step(it)))
        .saved()
    };
    let eager = run(&|it| model(it, 100_000).sync());
    assert_steps(&eager.report(&["."]), "sequence", 9);
    assert_eq!(eager.report(&["."])["steps"][0]["with_graphs"], 0);
    assert_steps(&eager.report(&[".", "--step-name", "argmax"]), "kernel", 9);

    assert_steps(&eager.report(&[".", "--step-name", "head"]), "range", 9);

    let replayed = run(&|it| it.graph(|it| model(it, 100_000)).sync()).report(&["."]);
    assert_steps(&replayed, "graph", 9);
    assert_eq!(replayed["steps"][0]["with_graphs"], 9);

    let marked = run(&|it| it.range("token", |it| model(it, 100_000)).sync());
    assert_steps(&marked.report(&["."]), "range", 9);
    let own_name = run(&|it| it.range("round", |it| model(it, 100_000)).sync());
    assert_steps(&own_name.report(&[".", "--step-name", "round"]), "range", 9);
    own_name.refuse(
        &["report", ".", "--step-name", "rund"],
        &["\"rund\"", "--by op"],
    );
}

#[test]
fn many_small_graphs_are_one_step() {
    let mut machine = Machine::new();
    machine.repeat(6, |it, _| {
        it.repeat(4, |it, _| {
            it.graph(|it| it.launch("a", 9_000).launch("b", 9_000))
        });
        it.launch("sample", 9_000).sync()
    });
    let steps = &machine.report()["steps"][0];
    assert_eq!(json!([steps["count"], steps["with_graphs"]]), json!([6, 6]));
}

#[test]
fn threads_that_step_at_once_each_count_their_own_work() {
    let mut machine = Machine::new();
    for (tid, stream) in [(1, 0), (2, 1)] {
        (machine.tid, machine.host_ns) = (tid, 1_000_000);
        machine
            .on(stream)
            .repeat(5, |it, _| it.range("step", |it| model(it, 100_000)).sync());
    }
    let report = machine.report();
    assert_steps(&report, "range", 10);
    assert_eq!(report["steps"][0]["typical"]["dispatches"], 7);
}

#[test]
fn phases_are_apart_and_the_slowest_step_says_what_differed() {
    let mut machine = Machine::new();
    machine.recording.phase = "prefill";
    machine.range("step", |it| model(it, 5_000_000)).sync();
    machine.spin(1_000_000_000).recording.phase = "decode";
    machine.repeat(20, |it, number| {
        it.range("collect", |it| {
            it.spin(if number == 7 { 2_000_000 } else { 0 })
        });
        it.range("step", |it| {
            model(it, if number == 7 { 300_000 } else { 100_000 })
        })
        .sync()
    });
    let report = machine.report();
    let [prefill, decode] = [0, 1].map(|place| &report["steps"][place]);
    assert_eq!(
        json!([prefill["phase"], prefill["count"]]),
        json!(["prefill", 1])
    );
    assert_eq!(decode["median_ns"], STEP_NS);
    assert_eq!(decode["p99_ns"], STEP_NS + 2_600_000);
    assert_eq!(decode["typical"]["idle_ns"], IDLE_NS);
    assert_eq!(
        named(&decode["typical"]["parts"], "ffn")["duration_ns"],
        150_000
    );
    assert_eq!(decode["slowest"]["number"], 8);
    let differences = &decode["slowest"]["differences"];
    assert_eq!(named(differences, "collect")["more_ns"], 2_000_000);
    assert_eq!(named(differences, "attention")["more_ns"], 600_000);
}

#[test]
fn a_selection_keeps_the_calls_and_costs_of_its_own_steps() {
    for (as_graph, records_calls) in [(false, true), (true, true), (false, false), (true, false)] {
        let mut machine = Machine::new();
        machine.records_calls = records_calls;
        machine.repeat(10, |it, number| match as_graph {
            true => it.graph(|it| model(it, number * 100_000)).sync(),
            false => model(it, number * 100_000).sync(),
        });
        let folder = machine.saved();
        let list = folder.report(&[".", "--by", "step"])["step_list"].clone();
        let [from, to] =
            [3, 6].map(|place| format!("{}ms", list[place]["start_ns"].as_f64().unwrap() / 1e6));
        for selection in [&["--steps", "4..6"][..], &["--from", &from, "--to", &to]] {
            let report = folder.report(&[&["."], selection].concat());
            let context = format!("{selection:?}, {as_graph}, {records_calls}");
            let attention = named(&report["ops"], "attention");
            let found = json!([
                report["dispatches"],
                attention["calls"],
                attention["duration_ns"]
            ]);
            assert_eq!(found, json!([21, 9, 3 * 1_500_000]), "{context}");
            assert_eq!(attention["roof_ns"], 3 * 150_000, "{context}");
            assert_eq!(report["steps"][0]["count"], 3, "{context}");
            assert_eq!(report["steps"][0]["typical"]["number"], 5, "{context}");
            assert_eq!(report["idle"]["total_ns"], 3 * IDLE_NS, "{context}");
        }
    }
}

#[test]
fn a_selection_of_nothing_is_refused() {
    let folder = Machine::new()
        .repeat(4, |it, _| model(it, 100_000).sync())
        .saved();
    folder.refuse(&["report", ".", "--steps", "9.."], &["only 4 steps"]);
    folder.refuse(&["report", ".", "--from", "1h"], &["no work was launched"]);
    folder.refuse(
        &["report", ".", "--from", "2.2ms", "--steps", "1"],
        &["no work was launched"],
    );
    folder.refuse(
        &["report", ".", "--from", "2s", "--to", "1s"],
        &["later than --from"],
    );
    for bad in ["0", "5..3", "..", "a"] {
        let output = folder.run(&["report", ".", "--steps", bad]);
        assert!(stderr(&output).contains("10..50"), "{bad}");
    }
    let (csv, _) = folder.succeed(&["report", ".", "--by", "step", "--format", "csv"]);
    assert_eq!(csv.lines().count(), 5, "{csv}");
    let single = Machine::new().launch("k", 1_000).saved();
    single.refuse(
        &["report", ".", "--by", "step"],
        &["no steps", "--step-name"],
    );
}

#[test]
fn diff_gates_on_steps_and_idle_time_only_when_asked() {
    let folder = Folder::new();
    for (side, wait_ns) in [("a", 0), ("b", STEP_NS / 10)] {
        let mut machine = Machine::new();
        machine.repeat(5, |it, _| model(it, 100_000).sync().spin(wait_ns));
        folder.put(&format!("{side}/t.pftrace"), machine.recording.end());
    }
    let diff =
        |more: &[&str]| folder.run(&[&["diff", "a", "b", "--format", "json"], more].concat());
    let changes: Value = serde_json::from_slice(&diff(&[]).stdout).unwrap();
    assert_eq!(changes["steps"][0]["change_percent"], 10.0);
    assert_eq!(changes["idle"]["change_ns"], (4 * STEP_NS / 10) as f64);
    for (flag, percent, status) in [
        ("--fail-above", "1", 0),
        ("--fail-step-above", "11", 0),
        ("--fail-step-above", "9", 3),
        ("--fail-idle-above", "500", 0),
        ("--fail-idle-above", "50", 3),
    ] {
        assert_eq!(
            diff(&[flag, percent]).status.code(),
            Some(status),
            "{flag} {percent}"
        );
    }
    folder.put(
        "c/t.pftrace",
        Machine::new().launch("k", 1_000).recording.end(),
    );
    folder.refuse(
        &["diff", "a", "c", "--fail-step-above", "5"],
        &["no steps of the same phase"],
    );
}
