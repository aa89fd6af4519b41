//! A recorder belongs to its process, so each test of it runs again in a process of its own.

use std::{env, fs};

use rooftrace_tests::{Outcome, Run, Sandbox, product};

use crate::support::on_rocm;

const IS_CHILD: &str = "TEST_IS_CHILD";

/// In the child, runs `body` and exits. Call it before anything else in a test.
pub fn as_child(body: impl FnOnce()) {
    if env::var_os(IS_CHILD).is_some() {
        body();
        std::process::exit(0);
    }
}

/// Runs the calling test as a child, from a folder that has the preload library.
pub fn run_child(sandbox: &Sandbox, is_under_run: bool) -> Outcome {
    let program = sandbox.path().join("child");
    fs::copy(env::current_exe().unwrap(), &program).unwrap();
    let library = sandbox.path().join("librooftrace_preload.so");
    std::os::unix::fs::symlink(&product().preload_library, library).unwrap();
    let test = std::thread::current();
    on_rocm(sandbox, program, is_under_run)
        .args(["--exact", "--nocapture", test.name().unwrap()])
        .env(IS_CHILD, "1")
        .outcome()
}
