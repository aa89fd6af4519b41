//! Steps and idle time of recorded programs. Real time passes, so only lower bounds are checked.

use rooftrace_tests::Sandbox;

const BACKENDS: [&str; 2] = ["sdk", "hip"];

#[test]
fn a_stall_on_the_host_is_blamed_on_its_range() {
    for backend in BACKENDS {
        let sandbox = Sandbox::on(backend).env("ROCSIM_QUIRKS", "real-time");
        let script = "stream 1; launch k; sync; repeat 5; range tokenize; sleep 100; end; launch k; sync; end";
        let outcome = sandbox.record(script).expect_success();
        outcome.expect_message("1. The host is the limit");
        let report = sandbox.report();
        let cause = &report["idle"]["causes"][0];
        assert_eq!(cause["name"], "tokenize", "{report}");
        assert!(
            cause["duration_ns"].as_u64() > Some(499_000_000),
            "{report}"
        );
        assert_eq!(report["idle"]["unknown_ns"], 0, "{report}");
    }
}

#[test]
fn replays_are_steps_and_a_selection_of_them_keeps_their_costs() {
    for backend in BACKENDS {
        let sandbox = Sandbox::on(backend);
        let layer = "op ffn flops=100 bytes=10; launch gemm; end; op norm bytes=1; launch rms; end";
        let script = format!(
            "stream 1; capture 1; repeat 3; {layer}; end; end; repeat 8; replay 1; sync; end"
        );
        sandbox.record(&script).expect_success();
        let report = sandbox.report_on(&sandbox.output(), &["--steps", "3..6"]);
        let (steps, ffn) = (&report["steps"][0], report.op("ffn"));
        assert_eq!(steps["found_by"], "graph", "{report}");
        let found = [
            &steps["count"],
            &steps["with_graphs"],
            &ffn["calls"],
            &ffn["dispatches"],
            &ffn["flops"],
        ];
        assert_eq!(found, [4, 4, 12, 12, 1200], "{report}");
    }
}
