//! What a fix would gain, held against the same program with that fix made.

use serde_json::Value;

use crate::machine::{Machine, assert_says, named, needing_ns};

const STEPS: u64 = 12;
const SLOW_NS: u64 = 400_000;
const ROOF_NS: u64 = 100_000;

fn slow_op(machine: &mut Machine, duration_ns: u64) -> &mut Machine {
    machine.op("slow", needing_ns(ROOF_NS), |it| {
        it.launch("gemv", duration_ns)
    })
}

fn run(step: impl Fn(&mut Machine) -> &mut Machine) -> Value {
    (Machine::new().repeat(STEPS, |it, _| it.range("step", &step))).report()
}

/// Returns the report of the program before the fix.
#[track_caller]
fn assert_predicts(
    fix: &str,
    [before_ns, after_ns]: [u64; 2],
    step: impl Fn(&mut Machine, u64) -> &mut Machine,
) -> Value {
    let [before, after] = [before_ns, after_ns].map(|ns| run(|it| step(it, ns)));
    let estimate_ns = named(&before["fixes"], fix)["estimated_step_ns"].as_f64();
    let real_ns = after["steps"][0]["median_ns"].as_f64().unwrap();
    let error = estimate_ns.unwrap() / real_ns - 1.0;
    assert!(error.abs() < 0.005, "{estimate_ns:?} against {real_ns}");
    before
}

#[test]
fn a_gpu_bound_step_gains_an_ops_whole_headroom() {
    let report = assert_predicts("slow", [SLOW_NS, ROOF_NS], |it, ns| {
        (it.repeat(4, |it, _| slow_op(it, ns).launch("norm", 20_000))).sync()
    });
    let fix = named(&report["fixes"], "slow");
    assert_eq!(fix["total_gain_ns"], STEPS * 4 * (SLOW_NS - ROOF_NS));
    assert_eq!(report["findings"][0]["kind"], "op");
    let text = &report["findings"][0]["text"];
    assert_says(text, &["`slow`", "25.0% of its memory roof"]);
}

#[test]
fn headroom_behind_a_slow_host_gains_nothing_and_the_report_says_so() {
    let report = assert_predicts("slow", [SLOW_NS, ROOF_NS], |it, ns| {
        slow_op(it.range("prepare", |it| it.spin(1_000_000)), ns)
    });
    let fix = named(&report["fixes"], "slow");
    assert_eq!(fix["total_gain_ns"], 0);
    assert_eq!(fix["hidden_by"], "host");
    let findings = &report["findings"];
    assert_says(
        &findings[0]["text"],
        &["The host is the limit", "`prepare`"],
    );
    assert_says(&findings[1]["text"], &["gain nothing", "behind the host"]);
}

#[test]
fn a_faster_gpu_gains_only_until_the_host_is_the_limit() {
    assert_predicts("slow", [SLOW_NS, ROOF_NS], |it, ns| {
        slow_op(it.range("prepare", |it| it.spin(250_000)), ns)
    });
}

#[test]
fn a_faster_host_gains_only_until_the_gpu_is_the_limit() {
    for waits in [false, true] {
        assert_predicts("prepare", [1_000_000, 0], |it, ns| {
            slow_op(it.range("prepare", |it| it.spin(ns)), SLOW_NS);
            if waits { it.sync() } else { it }
        });
    }
}

#[test]
fn a_blocking_call_can_be_removed() {
    let report = assert_predicts("hipMalloc", [700_000, 0], |it, ns| {
        slow_op(it.hip_call("hipMalloc", ns), SLOW_NS).sync()
    });
    assert_says(&report["findings"][0]["next_step"], &["Allocate once"]);
}

#[test]
fn a_stream_gains_only_until_it_waits_for_the_other() {
    for (side_ns, hidden_by) in [(200_000, Value::Null), (600_000, "other_work".into())] {
        let report = assert_predicts("slow", [SLOW_NS, ROOF_NS], |it, ns| {
            slow_op(it.on(1).launch("side", side_ns).on(0), ns);
            it.join().launch("merge", 50_000).sync()
        });
        assert_eq!(named(&report["fixes"], "slow")["hidden_by"], hidden_by);
    }
}

#[test]
fn an_op_in_a_graph_gains_its_headroom() {
    assert_predicts("slow", [SLOW_NS, ROOF_NS], |it, ns| {
        it.graph(|it| it.repeat(3, |it, _| slow_op(it, ns).launch("norm", 20_000)));
        it.sync().spin(30_000)
    });
}

#[test]
fn without_launch_calls_nothing_is_estimated() {
    let mut machine = Machine::new();
    machine.records_calls = false;
    let report = (machine.repeat(STEPS, |it, _| slow_op(it, SLOW_NS).sync())).report();
    let fix = named(&report["fixes"], "slow");
    assert_eq!(fix["estimated_step_ns"], Value::Null);
    assert_says(&report["findings"][0]["text"], &["up to 300 µs"]);
}

#[test]
fn many_short_gaps_are_one_finding() {
    let report = run(|it| {
        it.launch("long", 400_000);
        it.repeat(100, |it, n| it.launch(&format!("k{n}"), 500))
            .sync()
    });
    let findings = report["findings"].as_array().unwrap();
    let gaps = findings.iter().find(|it| it["kind"] == "gaps").unwrap();
    assert_says(&gaps["text"], &["1,200 gaps with a median of 1.00 µs"]);
    assert!(findings.len() <= 3);
}

#[test]
fn one_long_gap_in_each_step_is_not_taken_for_the_cost_of_launching() {
    let mut machine = Machine::new();
    machine
        .launch("load", 1_000)
        .spin(900_000_000)
        .repeat(STEPS, |it, _| {
            it.range("step", |it| {
                it.launch("a", 2_000).launch("b", 2_000).launch("c", 2_000)
            });
            it.sync().launch("d", 1_000).sync().spin(5_000_000)
        });
    let finding = &machine.report()["findings"][0];
    assert_says(&finding["text"], &["it waits 5.0", "outside every op"]);
    assert_says(&finding["next_step"], &["Shorten that work"]);
}

#[test]
fn work_outside_the_steps_can_come_first() {
    let mut machine = Machine::new();
    machine.launch("prompt_gemm", 100_000_000).sync();
    machine.repeat(STEPS, |it, _| it.graph(|it| slow_op(it, SLOW_NS)).sync());
    let folder = machine.saved();
    let text = &folder.report(&["."])["findings"][0]["text"];
    assert_says(text, &["`prompt_gemm` takes 100 ms outside the steps"]);
    let (table, _) = folder.succeed(&["report", "."]);
    assert!(table.contains("they are 4.7% of the run"), "{table}");
}

#[test]
fn threads_that_step_at_once_are_replayed_together() {
    let mut machine = Machine::new();
    for (tid, stream, duration_ns) in [(1, 0, SLOW_NS), (2, 1, 10_000)] {
        (machine.tid, machine.host_ns) = (tid, 1_000_000);
        machine.on(stream).repeat(STEPS, |it, _| {
            it.range("step", |it| {
                it.launch(&format!("k{tid}"), duration_ns).sync()
            })
        });
    }
    let fix = named(&machine.report()["fixes"], "k1").clone();
    assert_eq!(fix["total_gain_ns"], STEPS * SLOW_NS / 2, "{fix}");
}
