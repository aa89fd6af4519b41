//! Traces that are damaged, or sound but outlandish, in every format and under a memory cap.

use rooftrace_format::*;
use rooftrace_roofline::Cost;

use crate::formats::FORMATS;
use crate::recording::*;
use crate::support::*;

/// Of the heap, in KiB.
const MEMORY_CAP: &str = "ulimit -d 65536";

fn in_every_format(trace: &[u8], check: impl Fn(&str, std::process::Output)) {
    let folder = Folder::new();
    folder.put("t.pftrace", trace);
    for format in FORMATS {
        let args = ["report", "t.pftrace", "--format", format];
        check(format, folder.run_after(MEMORY_CAP, &args));
    }
    let args = ["diff", "t.pftrace", "t.pftrace"];
    check("diff", folder.run_after(MEMORY_CAP, &args));
}

fn two_chunks() -> (Vec<u8>, usize) {
    let mut recording = Recording::new();
    let first = recording.call("kept", bf16(9, 9), "k", 100).flush().len();
    (recording.call("cut", bf16(9, 9), "k", 100).end(), first)
}

#[test]
fn a_cut_trace_says_so_and_gives_its_whole_chunks() {
    let (trace, first) = two_chunks();
    in_every_format(&trace[..first + 9], |format, output| {
        assert!(output.status.success(), "{format}: {}", stderr(&output));
        let text = String::from_utf8_lossy(&output.stdout).into_owned() + &stderr(&output);
        assert!(
            text.contains("kept") && text.contains("is incomplete"),
            "{format}"
        );
    });
}

#[test]
fn a_corrupt_trace_is_an_error_with_no_output() {
    let (mut trace, first) = two_chunks();
    trace[first + 20] ^= 0x55;
    in_every_format(&trace, |format, output| {
        assert_refused(&output, &["corrupt", &format!("byte {first}")]);
        assert!(output.stdout.is_empty(), "{format}");
    });
}

#[test]
fn the_largest_and_smallest_numbers_neither_wrap_nor_break_a_plot() {
    let mut recording = Recording::new();
    for _ in 0..3 {
        recording.call("huge", bf16(u64::MAX, u64::MAX), "a", 1);
        recording.call("dense", bf16(u64::MAX, 1), "a", 1);
        recording.call("instant", bf16(1, 1), "b", 0);
        recording.launch(
            "counted",
            5,
            &[("FETCH_SIZE", f64::MAX), ("WRITE_SIZE", f64::NAN)],
        );
    }
    let class = recording.class("endless", None);
    let change = ClassChange {
        class,
        calls: u64::MAX,
        flops: i64::MIN,
        bytes: 1,
        calls_with_flops: i64::MAX,
        calls_with_bytes: i64::MAX,
        precision_code: 77,
    };
    for _ in 0..3 {
        let mut dispatch = recording.next(class, "c", 0);
        dispatch.interval.end_ns = i64::MAX as u64;
        recording.add(Event::Dispatch(&dispatch));
        recording.add(Event::ClassChange(&change));
    }
    in_every_format(&recording.end(), |format, output| {
        assert!(output.status.success(), "{format}: {}", stderr(&output));
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(!text.contains("NaN") && !text.contains("\"inf"), "{format}");
    });
}

#[test]
fn launch_shapes_that_never_repeat_stay_within_the_cap() {
    const DISPATCHES: u32 = 120_000;
    let mut recording = Recording::new();
    recording.call("op", Cost::UNKNOWN, "k", 10);
    for n in 1..DISPATCHES {
        let mut dispatch = recording.next(0, "k", 10);
        dispatch.shape.grid[0] = n;
        recording.add(Event::Dispatch(&dispatch));
    }
    let args = ["report", ".", "--format", "json"];
    let output = recording.saved().run_after(MEMORY_CAP, &args);
    assert!(output.status.success(), "{}", stderr(&output));
    let report = serde_json::from_slice(&output.stdout).unwrap();
    let expected = u64::from(DISPATCHES);
    assert_eq!(times(&report, "kernels")["k"], (expected, 10 * expected));
    assert_warns(&report, &["20,000 dispatches", "other shapes"]);
}
