//! Comparisons, their spread, and the gate for CI.

use rooftrace_roofline::Cost;
use serde_json::{Value, json};

use crate::formats::csv_rows;
use crate::recording::*;
use crate::support::*;

const SLOWER: Option<i32> = Some(3);

/// An op's name, its calls and the time of each. Its kernel is named after it.
type Calls<'a> = (&'a str, usize, u64);

fn record(run: &str, ops: &[Calls<'_>]) -> Recording {
    let mut recording = Recording::of(run, None, &[mi300x(0)]);
    for &(op, calls, duration_ns) in ops {
        for _ in 0..calls {
            recording.call(op, Cost::UNKNOWN, &format!("{op}_kernel"), duration_ns);
        }
    }
    recording
}

fn sides(before: &[&[Calls<'_>]], after: &[&[Calls<'_>]]) -> Folder {
    let folder = Folder::new();
    for (side, runs) in [("a", before), ("b", after)] {
        for (n, ops) in runs.iter().enumerate() {
            let trace = record(&format!("{side}-{n}"), ops).end();
            folder.put(&format!("{side}/{n}.pftrace"), trace);
        }
    }
    folder
}

fn diff(folder: &Folder, args: &[&str]) -> Value {
    let (text, _) = folder.succeed(&[&["diff", "--format", "json"], args].concat());
    serde_json::from_str(&text).unwrap()
}

fn gate(folder: &Folder, args: &[&str]) -> (Option<i32>, String) {
    let output = folder.run(&[&["diff", "a", "b", "--fail-above"], args].concat());
    (output.status.code(), stderr(&output))
}

#[test]
fn changes_are_ranked_by_the_time_they_add_or_save() {
    let folder = sides(
        &[&[
            ("gemm", 2, 1000),
            ("norm", 2, 100),
            ("rope", 1, 50),
            ("old", 1, 30),
        ]],
        &[&[
            ("gemm", 2, 750),
            ("norm", 2, 200),
            ("rope", 1, 50),
            ("fused", 1, 40),
        ]],
    );
    let found = diff(&folder, &["a", "b"]);
    assert_eq!(
        names(&found, "ops"),
        ["gemm", "norm", "fused", "old", "rope"]
    );
    let column = |field| Value::from_iter((0..5).map(|n| found["ops"][n][field].clone()));
    assert_eq!(
        column("verdict"),
        json!(["faster", "slower", "new", "gone", "same"])
    );
    assert_eq!(
        column("change_percent"),
        json!([-25.0, 100.0, null, null, 0.0])
    );
    assert_eq!(found["kernels"][0]["name"], "gemm_kernel");
    assert_eq!(found["total"]["change_ns"], -290.0);
    assert!(found["ops"][0]["margin_percent"].is_null());

    let (table, _) = folder.succeed(&["diff", "a", "b"]);
    let is_line = |line: &str| line.starts_with("gemm_kernel") && line.contains("-25.0%");
    assert!(
        table.lines().any(is_line) && table.contains("noise"),
        "{table}"
    );
    let (text, _) = folder.succeed(&["diff", "a", "b", "--by", "op", "--format", "csv"]);
    let rows = csv_rows(&text);
    assert_eq!((rows.len(), rows[1]["b_mean_ns"].as_str()), (5, "400.0"));
}

#[test]
fn repeats_tell_a_change_from_noise() {
    let run = |steady_ns, noisy_ns| [("steady", 1, steady_ns), ("noisy", 1, noisy_ns)];
    let folder = sides(
        &[&run(990, 700), &run(1000, 1000), &run(1010, 1300)],
        &[&run(1090, 900), &run(1100, 1200), &run(1110, 1500)],
    );
    let found = diff(&folder, &["a", "b"]);
    let ops = rows(&found, "ops");
    assert_eq!(ops["steady"]["a"]["deviation_ns"], 10.0);
    // Student's t with four degrees of freedom.
    let margin_percent = 2.776 * (2.0 * 100.0 / 3.0f64).sqrt() / 10.0;
    assert_close(
        &ops["steady"]["margin_percent"],
        &json!(margin_percent),
        "margin",
    );
    assert_eq!(ops["steady"]["verdict"], "slower");
    assert_eq!(ops["noisy"]["verdict"], "within spread");

    let (status, message) = gate(&folder, &["9.9"]);
    assert_eq!(status, SLOWER);
    assert!(message.contains("9.9%: op steady (+10.0%)"), "{message}");
    let (status, message) = gate(&folder, &["10%"]);
    assert_eq!(status, Some(0));
    assert!(message.contains("within the spread") && message.contains("noisy"));
}

#[test]
fn the_gate_sees_new_kernels_and_can_spare_small_rows() {
    let before: &[Calls<'_>] = &[("gemm", 1, 1000), ("tiny", 1, 2)];
    let folder = sides(&[before], &[&[("gemm", 1, 1000), ("tiny", 1, 4)]]);
    assert_eq!(gate(&folder, &["5"]).0, SLOWER);
    assert_eq!(gate(&folder, &["5", "--min-share", "1"]).0, Some(0));
    assert_eq!(gate(&folder, &["5", "--name", "gemm"]).0, Some(0));

    let folder = sides(&[before], &[&[("renamed", 1, 2000)]]);
    let (status, message) = gate(&folder, &["5"]);
    assert!(
        status == SLOWER && message.contains("the total"),
        "{message}"
    );
    let (status, message) = gate(&folder, &["5", "--per-call"]);
    assert!(status == Some(1) && message.contains("no row in common"));
}

#[test]
fn runs_of_different_lengths_compare_by_the_call() {
    let folder = sides(&[&[("gemm", 2, 1000)]], &[&[("gemm", 6, 900)]]);
    let whole = diff(&folder, &["a", "b"]);
    assert_eq!(whole["ops"][0]["change_percent"], 170.0);
    assert!(whole["notes"].to_string().contains("--per-call"));
    let per_call = diff(&folder, &["a", "b", "--per-call"]);
    assert_eq!(per_call["ops"][0]["change_percent"], -10.0);
    assert_eq!(gate(&folder, &["0", "--per-call"]).0, Some(0));
}

#[test]
fn a_killed_or_empty_run_cannot_pass_the_gate() {
    let folder = sides(&[&[("gemm", 4, 1000)]], &[&[]]);
    let args = ["diff", "a", "b", "--fail-above", "5"];
    folder.refuse(&args, &["b-0 of B has no GPU time"]);
    folder.put("b/0.pftrace", record("b-0", &[("gemm", 1, 2000)]).flush());
    folder.refuse(&args, &["b-0 of B is incomplete"]);
    assert_eq!(gate(&folder, &["5", "--per-call"]).0, SLOWER);
    for bad in ["--fail-above=-1", "--fail-above=nan", "--fail-above=five"] {
        assert_eq!(folder.run(&["diff", "a", "b", bad]).status.code(), Some(2));
    }
}

#[test]
fn runs_of_one_folder_are_chosen_by_name() {
    let folder = sides(&[&[("gemm", 1, 1000)], &[("gemm", 1, 1500)]], &[]);
    let chosen = diff(&folder, &["a", "a", "--run-a", "a-0", "--run-b", "a-1"]);
    assert_eq!(chosen["total"]["change_percent"], 50.0);
    assert_eq!(chosen["warnings"], json!([]));
    assert_warns(&diff(&folder, &["a", "a"]), &["on both sides"]);

    let mut other = Recording::of("other", None, &[strix_halo(0)]);
    folder.put("other.pftrace", other.launch("k", 5, &[]).end());
    assert_warns(
        &diff(&folder, &["a", "other.pftrace"]),
        &["the GPUs differ"],
    );
}
