//! Helpers that several groups of tests use.

use rooftrace_tests::{Sandbox, Trace};

/// Each op and kernel with its dispatches, such as `ffn/gemm=2 /copy=1`.
pub fn attribution(trace: &Trace) -> String {
    let pairs = trace.by_op_and_kernel().into_iter();
    let pairs: Vec<_> = pairs
        .map(|((op, kernel), count)| format!("{op}/{kernel}={count}"))
        .collect();
    pairs.join(" ")
}

#[track_caller]
pub fn recorded(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.record(script).expect_success();
    sandbox
}

#[track_caller]
pub fn assert_near(value: &serde_json::Value, expected: f64, tolerance: f64) {
    let is_near = value
        .as_f64()
        .is_some_and(|value| (value / expected - 1.0).abs() <= tolerance);
    assert!(is_near, "{value} is not within {tolerance} of {expected}");
}
