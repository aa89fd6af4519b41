//! The table, CSV and SVG, and where they go.

use std::collections::HashMap;

use rooftrace_format::Process;
use rooftrace_roofline::Cost;

use crate::recording::*;
use crate::support::*;

pub const FORMATS: [&str; 5] = ["table", "json", "csv", "html", "svg"];

pub fn csv_rows(text: &str) -> Vec<HashMap<String, String>> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    reader.deserialize().map(Result::unwrap).collect()
}

#[test]
fn csv_has_plain_numbers_empty_unknowns_and_no_formulas() {
    let mut recording = Recording::new();
    recording.call("=SUM(A1), \"x\"", bf16(4000, 5300 * 250), "k", 1000);
    let folder = recording.call("bare", Cost::UNKNOWN, "k", 10).saved();
    folder.succeed(&["report", ".", "-o", "ops.csv"]);
    let rows = csv_rows(&folder.text("ops.csv"));
    let cells = |row: usize| {
        [
            "name",
            "duration_ns",
            "flops",
            "headroom_ns",
            "flops_basis_kind",
        ]
        .map(|column| rows[row][column].as_str())
    };
    assert_eq!(
        cells(0),
        ["'=SUM(A1), \"x\"", "1000", "4000", "750", "declared"]
    );
    assert_eq!(cells(1), ["bare", "10", "", "", "unknown"]);
}

#[test]
fn every_csv_column_is_filled_where_its_figure_is_known() {
    let Some(source) = shared("data/mi325x-bf16-gemm") else {
        return;
    };
    let args = [
        "report",
        &source,
        "--format",
        "csv",
        "--top",
        "1",
        "--split",
        "shape,gpu",
    ];
    let rows = csv_rows(&Folder::new().succeed(&args).0);
    assert_eq!(rows.len(), 1);
    for (column, cell) in &rows[0] {
        assert_eq!(cell.is_empty(), column.starts_with("slowest"), "{column}");
    }
}

#[test]
fn no_format_passes_control_characters_on() {
    let name = "a\u{1b}[2J\u{7}\r\u{202e}b";
    let mut recording = Recording::new();
    recording.phase = name;
    let folder = recording.call(name, bf16(5, 5), name, 100).saved();
    for format in ["table", "csv", "html", "svg"] {
        let (text, _) = folder.succeed(&["report", ".", "--split", "phase", "--format", format]);
        assert!(
            !text.contains(['\u{1b}', '\u{7}', '\r', '\u{202e}']),
            "{format}"
        );
        assert!(text.contains(r"a\u{1b}[2J"), "{format}");
    }
    assert_eq!(names(&folder.report(&["."]), "kernels"), [name]);
}

#[test]
fn simulated_figures_say_so_in_every_format() {
    let process = Process {
        simulated: true,
        ..Process::default()
    };
    let mut recording = Recording::of_process(&process, &[mi300x(0)]);
    let folder = recording.call("op", bf16(5, 5), "k", 100).saved();
    let shown = |format| folder.succeed(&["report", ".", "--format", format]).0;
    for format in ["table", "html", "svg"] {
        assert!(shown(format).contains("SIMULATED"), "{format}");
    }
    assert_eq!(csv_rows(&shown("csv"))[0]["simulated"], "true");
    assert_eq!(folder.report(&["."])["simulated"], true);
}

#[test]
fn a_plot_of_nothing_is_an_error_and_leaves_no_file() {
    let folder = Recording::new().launch("k", 100, &[]).saved();
    let args = ["report", ".", "-o", "plot.svg"];
    folder.refuse(&args, &["nothing to plot", "--counters"]);
    assert_eq!(folder.list(""), ["t.pftrace"]);
}

#[test]
fn a_short_table_accounts_for_the_rest_of_the_time() {
    let mut recording = Recording::new();
    for (op, duration_ns) in [("a", 500), ("b", 200), ("c", 200)] {
        recording.call(op, Cost::UNKNOWN, "k", duration_ns);
    }
    let folder = recording.launch("k", 100, &[]).saved();
    let (table, _) = folder.succeed(&["report", ".", "--top", "1"]);
    for (start, share) in [
        ("a ", "50.0%"),
        ("(2 more)", "40.0%"),
        ("(outside ops)", "10.0%"),
    ] {
        let is_line = |line: &str| line.starts_with(start) && line.contains(share);
        assert!(table.lines().any(is_line), "{table}");
    }
}

#[test]
fn formats_for_people_keep_phases_apart_unless_told_otherwise() {
    let mut recording = Recording::new();
    for (phase, flops) in [("prefill", 777_000_000), ("decode", 1_000_000)] {
        recording.phase = phase;
        recording.call("proj", bf16(flops, 1_000_000), "k", 9000);
    }
    let folder = recording.saved();
    let shown = |format, split: &[&str]| {
        folder
            .succeed(&[&["report", ".", "--format", format], split].concat())
            .0
    };
    for (format, default) in [
        ("table", "phase"),
        ("html", "phase"),
        ("svg", "phase"),
        ("json", "none"),
        ("csv", "none"),
    ] {
        for split in ["phase", "none"] {
            let is_default = shown(format, &[]) == shown(format, &["--split", split]);
            assert_eq!(is_default, split == default, "{format} by {split}");
        }
    }
    assert!(shown("table", &[]).contains(" 777 "));
    assert!(shown("table", &["--split", "none"]).contains(" 389 "));
}

#[test]
fn a_name_that_promises_another_format_needs_the_format_given() {
    let folder = Recording::new().launch("k", 1000, &[]).saved();
    for (command, name) in [
        (&["diff", "t.pftrace", "t.pftrace"][..], "d.html"),
        (&["report", "t.pftrace"], "r.PARQUET"),
        (&["export", "t.pftrace"], "x.json"),
    ] {
        let args = [command, &["-o", name]].concat();
        folder.refuse(&args, &[name, "--format", "csv"]);
        assert!(!folder.path(name).exists());
        folder.succeed(&[&args[..], &["--format", "csv"]].concat());
        assert!(folder.text(name).contains(','));
    }
    folder.succeed(&["report", "t.pftrace", "-o", "r.txt"]);
    folder.succeed(&["export", "t.pftrace", "-o", "folder.json/"]);
}

#[test]
fn an_op_in_several_phases_is_named_once_below_the_table() {
    let mut recording = Recording::new();
    for (phase, bytes) in [("prefill", 1 << 30), ("decode", 1 << 40)] {
        recording.phase = phase;
        recording.call("a", bf16(0, bytes), "k", 9000);
        recording.call("b", bf16(0, 2 * bytes), "k", 9000);
    }
    recording.phase = "idle";
    let (class, calls) = (recording.class("a", None), 1);
    let change = rooftrace_format::ClassChange {
        class,
        calls,
        ..Default::default()
    };
    recording.add(rooftrace_format::Event::ClassChange(&change));
    let (table, _) = recording.saved().succeed(&["report", "."]);
    assert!(table.contains("above the roof: b, a. "), "{table}");
    assert!(!table.contains("launched no kernel"), "{table}");
}
