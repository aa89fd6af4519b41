//! Another profiler in the same process loses nothing, and neither does rooftrace.

use std::process::Command;

use rooftrace_tests::{Part, Run, Sandbox, product};

const WORK: &str = "launch gemm 21; sync";

fn client(sandbox: &Sandbox) -> String {
    let path = sandbox.rocm().library(Part::OTHER_CLIENT);
    path.to_str().unwrap().into()
}

#[track_caller]
fn expect_both_record(sandbox: &Sandbox, mut command: Command) {
    let outcome = command.outcome().expect_success();
    let is_told = outcome.stdout.contains("other client: 21 dispatches");
    assert!(is_told, "{outcome}");
    let trace = sandbox.trace();
    assert_eq!((trace.dispatches.len(), trace.is_complete), (21, true));
}

#[test]
fn preloaded_before_or_after_rooftrace() {
    for is_first in [true, false] {
        let sandbox = Sandbox::new();
        let ours = product().preload_library.to_str().unwrap().to_owned();
        let mut libraries = [ours, client(&sandbox)];
        libraries.rotate_left(usize::from(is_first));
        let mut command = sandbox.player(WORK);
        command.env("LD_PRELOAD", libraries.join(":"));
        expect_both_record(&sandbox, command);
    }
}

#[test]
fn opened_by_the_program_as_pytorch_is() {
    for scope in ["", "private"] {
        for start in ["", "check rocsim_client_start"] {
            let sandbox = Sandbox::new();
            let client = rooftrace_tests::escape(client(&sandbox));
            let script = format!("load {client} {scope}; {start}; {WORK}");
            expect_both_record(&sandbox, sandbox.under_run(&[], &script));
        }
    }
}

#[test]
fn named_in_the_environment_as_rocprofv3_is() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.under_run(&[], WORK);
    command.env("ROCP_TOOL_LIBRARIES", client(&sandbox));
    expect_both_record(&sandbox, command);
}
