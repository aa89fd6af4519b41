//! Steps and idle time, with both back ends.

use rooftrace_tests::{Report, product};

use crate::stack::{Stack, optional, serve};

/// The emulator's own thread can crash at exit, so the trace tells whether the run ended.
fn report_of(stack: &Stack, command: &[&str]) -> Report {
    let mut run = stack.command("timeout");
    run.args(["-s", "KILL", "600"]).arg(&product().command);
    let outcome = run.args(["run", "--"]).args(command).output().unwrap();
    let report = stack.sandbox.report();
    let messages = String::from_utf8_lossy(&outcome.stderr);
    assert_eq!(report["complete"], true, "{messages}");
    report
}

#[test]
#[ignore = "needs the real stack"]
fn a_stall_is_blamed_on_its_range() {
    let stacks = [Some(Stack::first()), Stack::first().without_sdk()];
    for stack in stacks.into_iter().flatten() {
        let report = report_of(&stack, &[serve().to_str().unwrap(), "stall", "5"]);
        let cause = &report["idle"]["causes"][0];
        println!("{}: {cause}", report["processes"][0]["backend"]);
        assert_eq!(cause["name"], "tokenize", "{report}");
        let seconds = cause["duration_ns"].as_f64().unwrap() / 1e9;
        assert!((0.99..1.1).contains(&seconds), "{report}");
        let finding = report["findings"][0]["text"].as_str().unwrap();
        assert!(finding.contains("`tokenize`"), "{finding}");
    }
}

#[test]
#[ignore = "needs the real stack"]
fn each_token_of_llama_bench_is_a_decode_step() {
    let Some(model) = optional("TEST_REAL_MODEL") else {
        return;
    };
    let stacks = [
        Stack::on("gfx1100").stock(),
        Stack::on("gfx1100").without_sdk(),
    ];
    for stack in stacks.into_iter().flatten() {
        let arguments = "-p 0 -n 4 -r 1 --no-warmup -ngl 99 -fa 0".split(' ');
        let command = ["llama-bench", "-m", &model].into_iter().chain(arguments);
        let report = report_of(&stack, &Vec::from_iter(command));
        let [steps] = report.rows("steps") else {
            panic!("expected one phase in {report}");
        };
        println!("{}: {}", report["processes"][0]["backend"], report["idle"]);
        assert_eq!([&steps["phase"], &steps["found_by"]], ["decode", "ggml"]);
        assert_eq!(steps["count"], 4, "{report}");
    }
}
