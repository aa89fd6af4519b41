//! Programs that were not written for these tests.

use crate::stack::{Stack, optional};

#[test]
#[ignore = "needs the real stack"]
fn an_unmodified_llama_bench_is_recorded() {
    let (Some(model), Some(stack)) = (optional("TEST_REAL_MODEL"), Stack::first().stock()) else {
        return;
    };
    let arguments = format!("-m {model} -p 0 -n 2 -r 1 --no-warmup -ngl 99 -fa 0");
    let outcome = stack.record("llama-bench".as_ref(), &arguments);
    outcome.expect_success();
    let report = stack.sandbox.report();
    assert_eq!(
        (&report["complete"], &report["lost"]),
        (&true.into(), &0.into())
    );
    for family in ["mul_mat_vec", "rms_norm", "rope", "soft_max"] {
        let mut names = report.rows("kernels").iter().map(|row| &row["name"]);
        let is_seen = names.any(|name| name.to_string().contains(family));
        assert!(is_seen, "no {family} in {report}");
    }
    println!("{} dispatches", report.total("dispatches"));
}
