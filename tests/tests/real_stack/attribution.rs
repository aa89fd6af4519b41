//! Each dispatch has the right op, or is marked as having none.

use rooftrace_tests::Trace;

use crate::stack::{Stack, checkout, compile_with_roctx, decode_source};

#[test]
#[ignore = "needs the real stack"]
fn graphs_and_threads_give_the_same_ops_as_plain_launches() {
    let decode = compile_with_roctx("decode-roctx", &decode_source());
    for (mode, times) in [("eager", 1), ("graph", 1), ("threads", 2)] {
        let stack = Stack::first();
        stack.record(&decode, &format!("3 {mode}")).expect_success();
        let report = stack.sandbox.report();
        for (op, calls, dispatches) in [("norm", 6, 6), ("ffn", 6, 18)] {
            assert_eq!(report.op(op)["calls"], calls * times, "{mode} {op}");
            let found = &report.op(op)["dispatches"];
            assert_eq!(*found, dispatches * times, "{mode} {op}");
        }
    }
}

/// Records `ops.hip`, and returns how many of its launches have their op, and how many are marked.
fn right_and_marked(mode: &str) -> (usize, usize) {
    let source = checkout().join("tests/tests/real_stack/ops.hip");
    let stack = Stack::first();
    let outcome = stack.record(&compile_with_roctx("ops", &source), mode);
    outcome.expect_success();
    let trace: Trace = stack.sandbox.trace();
    let (mut right, mut marked) = (0, 0);
    for dispatch in &trace.dispatches {
        let op = trace.op_name(dispatch);
        if trace.kernel_name(dispatch) != "work" {
            assert_eq!(op, "", "a copy was given an op");
        } else if dispatch.origin.unattributed.is_some() {
            marked += 1;
        } else {
            assert_eq!(op, dispatch.shape.grid[0].to_string());
            right += 1;
        }
    }
    println!("{mode}: {right} right, {marked} marked");
    (right, marked)
}

#[test]
#[ignore = "needs the real stack"]
fn threads_that_share_queues_are_never_given_a_wrong_op() {
    let (right, marked) = right_and_marked("threads");
    assert_eq!(right + marked, 12 * 25);
    assert!(right > 0);
}

#[test]
#[ignore = "needs the real stack"]
fn a_forked_graph_with_copies_keeps_its_ops() {
    assert_eq!(right_and_marked("forked"), (6, 0));
}
