//! Tests that need more than Rust and a C compiler say so when they cannot run.
//!
//! Each function gives `None` after saying so, and the test then returns:
//! `let Some(node) = tool("node") else { return };`

use std::env;
use std::io::Write;
use std::path::PathBuf;

/// Says that the test is skipped because it lacks `need`, or fails it if `TEST_REQUIRE_TOOLS=1`.
#[track_caller]
pub fn skip<T>(need: &str) -> Option<T> {
    let is_required = env::var_os("TEST_REQUIRE_TOOLS").is_some_and(|value| value == "1");
    assert!(!is_required, "this test needs {need}");
    say_skipped(need)
}

/// Says that the test is skipped because the machine forbids `call`. No install could mend that, so
/// it never fails the test.
pub fn forbidden<T>(call: &str) -> Option<T> {
    say_skipped(&format!("a machine that allows {call}"))
}

fn say_skipped<T>(need: &str) -> Option<T> {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // Not `eprintln`, which the harness hides when a test passes.
    let _ = writeln!(
        std::io::stderr(),
        "skipped all or part of {test}: it needs {need}"
    );
    None
}

/// A path below `TEST_SHARED_DIR`, such as `data/gfx1151-llamacpp`.
#[track_caller]
pub fn shared(relative: &str) -> Option<PathBuf> {
    let Some(folder) = env::var_os("TEST_SHARED_DIR") else {
        return skip("TEST_SHARED_DIR");
    };
    let path = std::path::absolute(PathBuf::from(folder).join(relative)).expect("a path");
    assert!(path.exists(), "{} is missing", path.display());
    Some(path)
}

/// A program on `PATH`.
#[track_caller]
pub fn tool(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&folders).map(|folder| folder.join(name));
    candidates
        .find(|path| path.is_file())
        .or_else(|| skip(name))
}
