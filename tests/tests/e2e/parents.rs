//! Which op lay around each op, for inclusive time.

use std::collections::BTreeMap;

use rooftrace_format::ClassKind;
use rooftrace_tests::{Run, Sandbox, Trace, on_each_backend};

use crate::support::{compile_engine, recorded, recorded_on};

on_each_backend!(
    an_op_has_a_class_under_each_chain_of_names,
    a_replayed_op_lies_in_its_captured_ops_and_then_in_that_of_the_replay,
    alike_kernels_on_parallel_branches_keep_their_op_but_not_its_parent,
);

/// Such as `layer/norm`. A `?` stands for a parent that is unknown.
fn chain(trace: &Trace, class: u32) -> String {
    let class = &trace.classes[class as usize];
    match class.parent {
        Some(parent) => format!("{}/{}", chain(trace, parent), class.name),
        None if class.parent_is_unknown => format!("?/{}", class.name),
        None => class.name.clone(),
    }
}

/// Each chain with its dispatches.
fn chains(trace: &Trace) -> String {
    let mut counts = BTreeMap::<_, u32>::new();
    for dispatch in &trace.dispatches {
        *counts
            .entry(chain(trace, dispatch.origin.class))
            .or_default() += 1;
    }
    let counts = counts.iter().map(|(chain, n)| format!("{chain}={n}"));
    Vec::from_iter(counts).join(" ")
}

fn an_op_has_a_class_under_each_chain_of_names(backend: &str) {
    let layer =
        "range attention; op norm; launch k; end; end; op ffn; op norm; launch k 2; end; end";
    let script = format!(
        "init; op layer shape=1; {layer}; end; op layer shape=2; {layer}; launch k; end; \
         op norm; launch k; call rooftrace_set_phase decode; op norm; launch k; end; launch k; end"
    );
    let trace = recorded_on(backend, &script).trace();
    assert!(trace.process.has_parents);
    assert_eq!(
        chains(&trace),
        "layer=1 layer/attention/norm=2 layer/ffn/norm=4 norm=2 norm/norm=1"
    );
    // The outer op's second shape adds one class, and none below it.
    let named = |name| trace.classes.iter().filter(move |class| class.name == name);
    assert_eq!(["layer", "ffn"].map(|name| named(name).count()), [2, 1]);
    assert!(named("norm").all(|class| class.kind() == ClassKind::Op));
}

fn a_replayed_op_lies_in_its_captured_ops_and_then_in_that_of_the_replay(backend: &str) {
    let script = "init; op setup; capture 0; op attention; amendable norm flops=1; launch k; end; end; \
                  op ffn; op norm flops=10; launch k; end; end; launch k; end; end; \
                  op decode; replay 0; end; amend flops=2; op draft; replay 0; end; replay 0; sync";
    let sandbox = recorded_on(backend, script);
    let trace = sandbox.trace();
    assert_eq!(
        chains(&trace),
        "=1 attention/norm=1 decode=1 decode/attention/norm=1 decode/ffn/norm=1 \
         draft=1 draft/attention/norm=1 draft/ffn/norm=1 ffn/norm=1"
    );
    let flops = |name: &str| -> i64 {
        let changes = trace.class_changes.iter();
        let own = changes.filter(|change| chain(&trace, change.class) == name);
        own.map(|change| change.flops).sum()
    };
    let names = ["decode/attention/norm", "draft/attention/norm", "ffn/norm"];
    assert_eq!(names.map(flops), [2, 2, 10]);
    let report = sandbox.report();
    assert_eq!(report.op("norm")["calls"], 6);
    assert_eq!(report.op("norm")["flops"], 36);
}

fn alike_kernels_on_parallel_branches_keep_their_op_but_not_its_parent(backend: &str) {
    let gemm = "op gemm flops=100 bytes=10; launch k; end";
    let script = format!(
        "init; capture 0; stream 2; after 1; op left; {gemm}; end; \
         stream 1; op right; {gemm}; end; after 2; end; replay 0; sync"
    );
    let sandbox = recorded_on(backend, &script);
    assert_eq!(chains(&sandbox.trace()), "?/gemm=2");
    let without_parents = script
        .replace("op left;", "repeat 1;")
        .replace("op right;", "repeat 1;");
    let expected = recorded_on(backend, &without_parents).report();
    assert_same_own_figures(sandbox.report().op("gemm"), expected.op("gemm"));
}

#[track_caller]
fn assert_same_own_figures(row: &serde_json::Value, expected: &serde_json::Value) {
    for (field, value) in expected.as_object().unwrap() {
        if !field.starts_with("inclusive") {
            assert_eq!(&row[field], value, "{field}");
        }
    }
}

#[test]
fn started_ranges_nest_unless_they_are_of_one_kind() {
    let sandbox = Sandbox::new();
    let program = compile_engine(
        &sandbox,
        r#"
        int main(void) {
            roctxRangePushA("server");
            uint64_t first = roctxRangeStartA("request 1");
            uint64_t second = roctxRangeStartA("request 2");
            roctxRangeStop(first);
            uint64_t inner = roctxRangeStartA("prefill");
            launch_in("gemm", "k", NULL);
            roctxRangeStop(inner), roctxRangeStop(second);
            launch_in("gemm", "k", NULL);
            roctxRangePop();
            return hipDeviceSynchronize();
        }"#,
    );
    let mut run = sandbox.rooftrace(&["run", "--"]);
    run.arg(program).outcome().expect_success();
    assert_eq!(
        chains(&sandbox.trace()),
        "server/gemm=1 server/request 2/prefill/gemm=1"
    );
}

#[test]
fn past_their_budget_parents_are_unknown_and_shapes_and_totals_stay() {
    let inner: String = (0..4)
        .map(|size| format!("op gemm shape={size} flops=1; launch k; end;"))
        .collect();
    let script = format!(
        "init; repeat 5; repeat 900; op request#; {inner} end; end; check rooftrace_flush; end; \
         op late shape=7; launch k; end"
    );
    let sandbox = recorded(&script);
    let trace = sandbox.trace();
    let [warning] = &trace.warnings[..] else {
        panic!("{:?}", trace.warnings);
    };
    assert!(warning.contains("outer op"), "{warning}");
    let unknown = trace.classes.iter().filter(|class| class.parent_is_unknown);
    let shapes = Vec::from_iter(unknown.map(|class| &*class.shape));
    assert_eq!(shapes, ["0", "1", "2", "3"]);
    assert_eq!(trace.classes.last().unwrap().shape, "7");
    let report = sandbox.report();
    assert_eq!(report.op("gemm")["dispatches"], 18_000);
    assert_eq!(report.op("gemm")["flops"], 18_000);
}

#[test]
fn an_op_shares_its_counter_samples_among_its_parents() {
    let kernel =
        |name, mops| format!("kernel {name} name=gemm SQ_INSTS_VALU_MFMA_MOPS_F16={mops};");
    let kernels = kernel("small", 1000) + &kernel("large", 50_000);
    let step = "op small; launch small; end; op large; launch large; end; sync";
    let script = format!(
        "{kernels} repeat 60; op early; {step}; end; end; repeat 20; op late; {step}; end; end"
    );
    let sandbox = Sandbox::new();
    let mut run = sandbox.under_run(&["--counters"], &script);
    run.outcome().expect_success();
    let trace = sandbox.trace();
    let mut counted = trace.counters.iter().filter_map(|sample| sample.class);
    assert!(counted.all(|class| chain(&trace, class).starts_with("early")));
    assert_eq!(sandbox.report().op("small")["flops"], 80 * 1000 * 512);
}
