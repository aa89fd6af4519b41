//! Traces that are cut or corrupt, read under a memory cap.

use std::process::Output;

use rooftrace_format::{Event, Kernel, MAX_TEXT_BYTES};
use serde_json::Value;

use crate::support::*;
use crate::traces::*;

const MEMORY_CAP: &str = "ulimit -v 1048576";

fn report(folder: &Folder, trace: &[u8]) -> Output {
    folder.put("t.pftrace", trace);
    folder.run_after(MEMORY_CAP, &["report", "t.pftrace", "--format", "json"])
}

/// A trace of three chunks with two dispatches each, and where each chunk ends.
fn chunked() -> (Vec<u8>, [usize; 3]) {
    let mut trace = Trace::begin("job", "a", 0, 100);
    let (first, second) = (trace.step().flush().len(), trace.step().flush().len());
    let whole = trace.step().end();
    let ends = [first, second, whole.len()];
    (whole, ends)
}

#[test]
fn a_trace_cut_at_any_byte_gives_its_whole_chunks() {
    let (trace, ends) = chunked();
    let folder = Folder::new();
    assert_refused(&report(&folder, b""), &["t.pftrace", "empty"]);
    for length in 1..=trace.len() {
        let output = report(&folder, &trace[..length]);
        assert!(output.status.success(), "{length}: {}", stderr(&output));
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        let whole_chunks = ends.iter().filter(|&&end| end <= length).count() as u64;
        assert_eq!(dispatches(&report), 2 * whole_chunks, "{length}");
        assert_eq!(report["complete"], length == trace.len(), "{length}");
    }
}

#[test]
fn a_changed_byte_is_an_error_and_never_a_wrong_report() {
    let (trace, _) = chunked();
    let folder = Folder::new();
    let intact = report(&folder, &trace).stdout;
    let mut refused = 0;
    for place in 0..trace.len() {
        let mut changed = trace.clone();
        changed[place] ^= 1 << (place % 8);
        let output = report(&folder, &changed);
        if output.status.success() {
            // Deflate has padding bits that mean nothing.
            assert!(output.stdout == intact, "byte {place} changed the report");
        } else {
            assert_refused(&output, &["t.pftrace"]);
            refused += 1;
        }
    }
    assert!(refused > trace.len() * 9 / 10);
}

#[test]
fn the_advice_for_a_corrupt_trace_recovers_its_start() {
    let (mut trace, ends) = chunked();
    trace[ends[2] - 2] ^= 0xFF;
    let folder = Folder::new();
    let advice = format!("head -c {}", ends[1]);
    assert_refused(&report(&folder, &trace), &["corrupt", &advice]);
    assert!(report(&folder, &trace[..ends[1]]).status.success());
}

#[test]
fn a_small_file_that_claims_a_gigabyte_of_names_is_refused() {
    let mut trace = Trace::begin("job", "a", 0, 100);
    let start = trace.flush().len();
    trace.add(Event::Kernel(&Kernel {
        name: "k".repeat(MAX_TEXT_BYTES),
        ..Kernel::default()
    }));
    let mut bytes = trace.flush();
    bytes.extend(bytes[start..].repeat(4096));
    assert_refused(&report(&Folder::new(), &bytes), &["256 MiB"]);
}
