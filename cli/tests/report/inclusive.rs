//! An op's time and cost with those of the ops within it, and the tree of ops.

use rooftrace_format::*;
use rooftrace_roofline::{Cost, Precision};
use serde_json::{Value, json};

use crate::recording::*;
use crate::support::{Folder, rows};

/// A trace whose classes have parents.
struct Nested {
    trace: Recording,
    classes: Vec<Class>,
}

impl Nested {
    fn new(rank: Option<u32>) -> Self {
        let process = Process {
            pid: 100 + rank.unwrap_or(0),
            rank,
            run_id: "run".into(),
            has_parents: true,
            ..Process::default()
        };
        Self {
            trace: Recording::of_process(&process, &[mi300x(0), mi300x(1)]),
            classes: Vec::new(),
        }
    }

    fn number(&mut self, class: Class) -> u32 {
        let known = self.classes.iter().position(|known| *known == class);
        known.unwrap_or_else(|| {
            self.trace.add(Event::Class(&class));
            self.classes.push(class);
            self.classes.len() - 1
        }) as u32
    }

    /// `path` is such as `step/layer`. One that begins with `?/` has an unknown parent.
    fn class(&mut self, path: &str) -> Class {
        let (outer, name) = path.rsplit_once('/').unwrap_or(("", path));
        let outer_class = (!matches!(outer, "" | "?")).then(|| self.class(outer));
        Class {
            name: name.into(),
            parent: outer_class.map(|class| self.number(class)),
            parent_is_unknown: outer == "?",
            ..Class::default()
        }
    }

    /// One call, which launches a kernel unless `duration_ns` is 0.
    fn call(&mut self, path: &str, cost: Cost, duration_ns: u64) -> &mut Self {
        let class = Class {
            phase: self.trace.phase.into(),
            shape: self.trace.shape.into(),
            precision_code: Precision::code(cost.precision),
            ..self.class(path)
        };
        let class = self.number(class);
        let dispatch = self.trace.next(class, "kernel", duration_ns);
        if duration_ns > 0 {
            self.trace.add(Event::Dispatch(&dispatch));
        }
        self.trace.add(Event::Op(Op {
            start_ns: dispatch.interval.start_ns - 20,
            end_ns: dispatch.interval.start_ns - 10,
            class,
            flops: cost.flops,
            bytes: cost.bytes,
            launches: &[1],
            ..Op::default()
        }));
        self
    }

    fn plain(&mut self, path: &str, duration_ns: u64) -> &mut Self {
        self.call(path, Cost::UNKNOWN, duration_ns)
    }
}

/// The fields of each row or node, joined by spaces.
fn lines(report: &Value, list: &str, fields: &[&str]) -> Vec<String> {
    let line = |row: &Value| {
        let cells = fields.iter().map(|&field| row[field].to_string());
        Vec::from_iter(cells).join(" ").replace('"', "")
    };
    report[list].as_array().unwrap().iter().map(line).collect()
}

/// Sorted.
fn inclusive(report: &Value, facet: &str) -> Vec<String> {
    let mut lines = lines(report, "ops", &["name", facet, "inclusive_duration_ns"]);
    lines.sort();
    lines
}

fn tree(report: &Value) -> Vec<String> {
    let fields = [
        "depth",
        "name",
        "calls",
        "duration_ns",
        "inclusive_duration_ns",
    ];
    lines(report, "op_tree", &fields)
}

#[test]
fn an_outer_op_has_the_time_below_it_and_a_name_within_itself_counts_once() {
    let mut run = Nested::new(None);
    run.plain("step/layer/norm", 10).plain("step/layer/mm", 100);
    run.plain("step/layer/layer/mm", 1000)
        .plain("step/layer/layer", 0);
    run.plain("step/layer", 1)
        .plain("step/mm", 5)
        .plain("step", 0);
    let step = run.class("step");
    let call = Class {
        name: "ggml:ADD".into(),
        kind: ClassKind::Call.into(),
        within: Some(run.number(step)),
        ..Class::default()
    };
    let call = run.number(call);
    let dispatch = run.trace.next(call, "add", 20_000);
    run.trace.add(Event::Dispatch(&dispatch));
    run.plain("outer/mm", 7).plain("outer", 0).plain("wait", 0);
    let folder = run.trace.saved();
    let report = folder.report(&["."]);
    let expected = [
        "layer 4 1111",
        "mm 4 1112",
        "norm 1 10",
        "outer 1 7",
        "step 6 21116",
        "wait 0 0",
    ];
    assert_eq!(inclusive(&report, "inclusive_dispatches"), expected);
    let expected = [
        "0 step 1 20000 21116",
        "1 layer 1 1 1111",
        "2 layer 1 0 1000",
        "3 mm 1 1000 1000",
        "2 mm 1 100 100",
        "2 norm 1 10 10",
        "1 mm 1 5 5",
        "0 outer 1 0 7",
        "1 mm 1 7 7",
    ];
    assert_eq!(tree(&report), expected);
    let named = tree(&folder.report(&[".", "--name", "norm"]));
    assert_eq!(named, [expected[0], expected[1], expected[5]]);

    let (table, _) = folder.succeed(&["report", ".", "--top", "6"]);
    let section = table
        .lines()
        .skip_while(|line| !line.starts_with("Op tree"));
    let starts = [
        "step ",
        "  layer ",
        "    layer ",
        "The tree leaves out 6 shorter ops",
    ];
    let is_shown = section
        .skip(1)
        .zip(starts)
        .filter(|(line, start)| line.starts_with(start));
    assert_eq!(is_shown.count(), 4, "{table}");
    assert!(table.contains("no kernel of their own: wait."), "{table}");
    let (csv, _) = folder.succeed(&["report", ".", "--format", "csv", "--name", "outer"]);
    assert!(csv.contains(",simulated,inclusive_dispatches,inclusive_duration_ns,"));
    assert!(csv.ends_with(",false,1,7,false,,,false,,false\n"), "{csv}");
}

#[test]
fn a_declared_cost_is_not_doubled_and_a_missing_one_makes_a_lower_bound() {
    let streaming = |ns: u64| bf16(ns, ns * MI300X_BYTES_PER_NS as u64);
    let mut run = Nested::new(None);
    for (outer, own_cost, own_ns) in [
        ("plain", Cost::UNKNOWN, 0),
        ("same", streaming(30), 0),
        ("more", streaming(50), 100),
        ("less", streaming(20), 100),
        ("gap", Cost::UNKNOWN, 100),
    ] {
        run.call(&format!("all/{outer}/a"), streaming(10), 100);
        run.call(&format!("all/{outer}/b"), streaming(20), 100);
        run.call(&format!("all/{outer}"), own_cost, own_ns);
    }
    run.plain("all/covers/c", 100)
        .call("all/covers", streaming(40), 0);
    let report = run.plain("all", 0).trace.report();
    for (name, flops, is_lower_bound, duration_ns) in [
        ("plain", 30, false, 200),
        ("same", 30, false, 200),
        ("more", 50, false, 300),
        ("less", 30, true, 300),
        ("gap", 30, true, 300),
        ("covers", 40, false, 100),
        ("all", 210, true, 1400),
    ] {
        let row = rows(&report, "ops")[name];
        let fields = ["flops", "bytes", "cost_is_lower_bound", "headroom_ns"];
        let found = fields.map(|field| &row[format!("inclusive_{field}")]);
        let expected =
            json!([flops, {"memory": flops * 5300}, is_lower_bound, duration_ns - flops]);
        assert_eq!(json!(found), expected, "{name}");
        assert_eq!(row["inclusive_headroom_is_upper_bound"], is_lower_bound);
    }
}

#[test]
fn splits_and_filters_give_each_row_its_own_share_or_nothing() {
    let folder = Folder::new();
    for rank in [0, 1] {
        let mut run = Nested::new(Some(rank));
        let scale = 1 + 9 * u64::from(rank);
        for (phase, shape, gpu, duration_ns) in [("fill", "64", 0, 4), ("decode", "1", 1, 1)] {
            (run.trace.phase, run.trace.shape, run.trace.gpu) = (phase, shape, gpu);
            run.plain("serve/layer/mm", scale * duration_ns);
            run.plain("serve/layer", 0).plain("serve/mm", 0);
        }
        (run.trace.phase, run.trace.shape) = ("", "");
        folder.put(
            &format!("{rank}.pftrace"),
            run.plain("serve", 0).trace.end(),
        );
    }
    let split = |facet| inclusive(&folder.report(&[".", "--split", facet]), facet).join(", ");
    for (facet, expected) in [
        (
            "rank",
            "layer 0 5, layer 1 50, mm 0 5, mm 1 50, serve 0 5, serve 1 50",
        ),
        (
            "phase",
            "layer decode 11, layer fill 44, mm decode 11, mm fill 44, serve  55",
        ),
        ("gpu", "layer null 55, mm 0 44, mm 1 11, serve null 55"),
        (
            "shape",
            "layer 1 null, layer 64 null, mm 1 11, mm 64 44, serve  55",
        ),
    ] {
        assert_eq!(split(facet), expected);
    }
    let decode = folder.report(&[".", "--phase", "decode"]);
    assert_eq!(inclusive(&decode, "calls"), ["layer 2 11", "mm 4 11"]);
    assert_eq!(
        tree(&decode),
        ["0 serve 0 0 11", "1 layer 2 0 11", "2 mm 2 11 11"]
    );
    let first = folder.report(&[".", "--gpu", "0"]);
    assert_eq!(inclusive(&first, "calls"), ["mm 4 44"]);
    assert_eq!(
        tree(&first),
        ["0 serve 2 0 44", "1 layer 4 0 44", "2 mm 2 44 44"]
    );
}

#[test]
fn an_op_whose_parent_is_unknown_makes_the_others_lower_bounds() {
    let mut run = Nested::new(None);
    run.plain("step/mm", 10).plain("?/norm", 5).plain("step", 0);
    let folder = run.trace.saved();
    let report = folder.report(&["."]);
    assert_eq!(
        inclusive(&report, "inclusive_is_lower_bound")[2],
        "step true 10"
    );
    let (table, _) = folder.succeed(&["report", "."]);
    assert!(
        table.contains("? > norm") && table.contains("≥10"),
        "{table}"
    );
}

#[test]
fn a_trace_without_parents_has_no_inclusive_time_unless_no_op_nests() {
    let outer = |class| Op {
        start_ns: 2,
        end_ns: 9000,
        tid: 1,
        class,
        ..Op::default()
    };
    for case in ["flat", "nested", "replayed", "cut"] {
        let mut trace = Recording::new();
        trace.call("mm", Cost::UNKNOWN, "gemm", 10);
        trace.call("mm", Cost::UNKNOWN, "gemm", 20);
        let class = trace.class("layer", None);
        let replay = ClassChange {
            class,
            calls: 1,
            ..ClassChange::default()
        };
        match case {
            "nested" => trace.add(Event::Op(outer(class))),
            "replayed" => trace.add(Event::ClassChange(&replay)),
            _ => &mut trace,
        };
        let folder = Folder::new();
        folder.put(
            "t.pftrace",
            if case == "cut" {
                trace.flush()
            } else {
                trace.end()
            },
        );
        let (report, is_flat) = (folder.report(&["."]), case == "flat");
        let found = &rows(&report, "ops")["mm"]["inclusive_duration_ns"];
        assert_eq!(*found, json!(is_flat.then_some(30)), "{case}");
        assert_eq!(report["op_tree"].is_array(), is_flat, "{case}");
        assert!(!folder.succeed(&["report", "."]).0.contains("Op tree"));
    }
}
