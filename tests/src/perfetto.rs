//! Perfetto's own trace processor, as the judge of a trace.

use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use serde_json::Value;

use crate::{Run, shared, tool};

/// Some import errors have the severity `info`.
const IMPORT_ERRORS: &str = "select name, value from stats where value > 0 \
    and (severity != 'info' or name glob '*error*' or name glob '*misplaced*')";

/// The rows of each query, as objects. It fails the test if Perfetto has any complaint about the
/// trace, and gives `None` if the test is to be skipped.
#[track_caller]
pub fn query<const N: usize>(trace: &Path, queries: [&str; N]) -> Option<[Vec<Value>; N]> {
    let mut command = Command::new(shared("tools/perfetto/perfetto")?);
    tool("node")?;
    command
        .arg("query")
        .arg(trace)
        .args(queries)
        .arg(IMPORT_ERRORS);

    // Its first use unpacks it, which two must not do at once.
    static IS_UNPACKED: Mutex<bool> = Mutex::new(false);
    let is_unpacked = IS_UNPACKED.lock().unwrap_or_else(|held| held.into_inner());
    let first_use = (!*is_unpacked).then_some(is_unpacked);
    let outcome = command.outcome().expect_success();
    if let Some(mut is_unpacked) = first_use {
        *is_unpacked = true;
    }

    let mut results: Vec<Vec<Value>> = (outcome.stdout.lines())
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {outcome}")))
        .collect();
    let errors = results.pop().expect("a result for each query");
    assert!(
        errors.is_empty(),
        "Perfetto on {}: {errors:?}",
        trace.display()
    );
    Some(results.try_into().expect("a result for each query"))
}

/// The number of kernel slices and the sum of their durations.
#[track_caller]
pub fn kernel_totals(trace: &Path) -> Option<(u64, u64)> {
    let sql = "select count(*) n, coalesce(sum(dur), 0) ns from slice where category = 'kernel'";
    let [rows] = query(trace, [sql])?;
    let number = |column| rows[0][column].as_u64().expect("a slice has no end");
    Some((number("n"), number("ns")))
}
