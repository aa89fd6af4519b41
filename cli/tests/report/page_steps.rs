//! Findings, steps, fixes, idle time and the op tree, in the HTML report and in the PDF.

use rooftrace_format::*;
use rooftrace_roofline::Cost;
use serde_json::json;

use crate::browser::Browser;
use crate::page::{assert_injects_nothing, assert_says, wide_and_narrow};
use crate::recording::*;
use crate::support::*;

const MS: u64 = 1_000_000;
const HOST_OP: &str = "<img src=x onerror=injected=1>";
const GPU_OP: &str = "\"></td><script>injected=1</script>";

/// Twelve steps of 8 ms at 500 W: 2 ms on the host, then two ops of 5 ms and 1 ms. In the seventh,
/// `attention` takes 2 ms more.
fn server() -> Folder {
    let process = Process {
        start_ns: 1,
        has_parents: true,
        ..Process::default()
    };
    let mut trace = Recording::of_process(&process, &[mi300x(0)]);
    let [step, host, attention, other] = [0, 1, 2, 3];
    for name in ["step", HOST_OP, "attention", GPU_OP] {
        trace.add(Event::Class(&Class {
            name: name.into(),
            phase: "decode".into(),
            parent: (name != "step").then_some(step),
            ..Class::default()
        }));
    }
    let op = |class, start_ns, end_ns, cost: Cost| {
        Event::Op(Op {
            start_ns,
            end_ns,
            tid: 1,
            class,
            flops: cost.flops,
            bytes: cost.bytes,
            launches: if class < attention { &[] } else { &[1] },
            ..Op::default()
        })
    };
    let mut start_ns = MS;
    for number in 1..=12 {
        let mut asked_ns = start_ns + 2 * MS;
        trace.add(op(host, start_ns, asked_ns, Cost::UNKNOWN));
        trace.now_ns = asked_ns;
        let attention_ns = if number == 7 { 7 * MS } else { 5 * MS };
        let cost = bf16(1000, MI300X_BYTES_PER_NS as u64 * 2 * MS);
        for (class, cost, ns) in [(attention, cost, attention_ns), (other, Cost::UNKNOWN, MS)] {
            let mut dispatch = trace.next(class, "kernel", ns);
            trace.now_ns -= GAP_NS;
            dispatch.origin.tid = 1;
            dispatch.origin.call = Some(LaunchCall {
                start_ns: asked_ns,
                end_ns: asked_ns + 10,
                is_graph: false,
            });
            trace.add(Event::Dispatch(&dispatch));
            trace.add(op(class, asked_ns, asked_ns + 10, cost));
            asked_ns += 10;
        }
        let end_ns = trace.now_ns;
        trace.add(Event::HipCall(HipCall {
            start_ns: asked_ns,
            end_ns,
            tid: 1,
            function: "hipDeviceSynchronize",
        }));
        trace.add(op(step, start_ns, end_ns, Cost::UNKNOWN));
        trace.add(Event::Sensors(&Sensors {
            gpu: 0,
            time_ns: start_ns + 4 * MS,
            clock_mhz: Some(2000),
            power_milliwatts: Some(500_000),
            temperature_millicelsius: Some(70_000),
        }));
        start_ns = end_ns;
    }
    trace.saved()
}

#[test]
fn the_page_explains_a_step_and_what_to_fix_first() {
    wide_and_narrow(&server(), &["."], &[explains_in_order, folds_the_tree]);
}

fn explains_in_order(page: &mut Browser) {
    let order = json!(["findings", "steps", "fixes", "idle", "rows", "tree"]);
    assert_eq!(
        page.eval("shown('main > [id]:not(#notes)').map((it) => it.id)"),
        order
    );
    assert_eq!(page.eval("isInView(shown('#findings p')[0])"), true);
    assert_says(page, "#findings li:first-child", &["attention", "Next:"]);
    assert_says(page, "#findings code", &[HOST_OP]);

    let steps = json!([
        "decode | 12 | 8.00 ms | 10.0 ms | 25.0% | 2 | no | 4.00 J",
        "attention | 1 | 5.00 ms | 62.5%",
        format!("{GPU_OP} | 1 | 1.00 ms | 12.5%"),
        "(idle) | 2.00 ms | 25.0%",
    ]);
    assert_eq!(page.eval("lines('#steps')"), steps);
    let eighths = "shown('.stack i').map((it) => Math.round(80 * it.offsetWidth / it.parentNode.offsetWidth) / 10)";
    assert_eq!(page.eval(eighths), json!([5, 1, 2]));
    let sentences = [
        "a range named step",
        "step 7, took 10.0 ms, with 2.00 ms more in attention",
    ];
    assert_says(page, "#steps .aside", &sentences);

    let host_fix =
        format!("no host time in {HOST_OP} decode | 24.0 ms | 8.00 ms | 6.00 ms | 25.0%");
    let fixes = page.eval("lines('#fixes')");
    assert!(
        fixes.as_array().unwrap().contains(&json!(host_fix)),
        "{fixes}"
    );
    assert!(
        fixes[0]
            .as_str()
            .unwrap()
            .starts_with("attention at its roof"),
        "{fixes}"
    );

    let idle = json!([
        "Waiting for a launch | 22.0 ms | 22.9% | 11 | 2.00 ms | 2.00 ms",
        format!("{HOST_OP} | 22.0 ms | 22.9%"),
    ]);
    assert_eq!(page.eval("lines('#idle')"), idle);
    assert_says(
        page,
        "figcaption",
        &["While busy: 2000 MHz, 500 W, up to 70 °C"],
    );
    assert_eq!(page.eval("scrollsSideways()"), false);
    assert_injects_nothing(page);
}

fn folds_the_tree(page: &mut Browser) {
    let tree = "lines('#tree').map((line) => line.split(' | ').slice(0, 3).join(' '))";
    let open = json!([
        "step 12 74.0 ms",
        "attention 12 62.0 ms",
        format!("{GPU_OP} 12 12.0 ms")
    ]);
    assert_eq!(page.eval(tree), open);
    page.click("centre(shown('#tree button')[0])");
    assert_eq!(page.eval(tree), json!(["step 12 74.0 ms"]));
    page.press("Enter");
    assert_eq!(page.eval(tree), open);
}

#[test]
fn a_section_with_nothing_known_says_why_or_is_left_out() {
    let mut recording = Recording::new();
    recording.call("copy", bf16(0, 5300), "k", 9000);
    let folder = recording.launch("other", 100, &[]).saved();
    let (page, _) = folder.succeed(&["report", ".", "--format", "html"]);
    for reason in [
        "No steps were found",
        "No gain can be estimated",
        "lacks the launch calls for",
    ] {
        assert!(page.contains(reason), "{reason}");
    }
    let folder = Recording::new().saved();
    let (page, _) = folder.succeed(&["report", ".", "--format", "html"]);
    assert!(
        page.matches("<section").count() == 1 && page.contains("no kernel dispatch was recorded")
    );
}

#[test]
fn the_pdf_opens_with_the_findings() {
    let folder = server();
    folder.succeed(&["report", ".", "-o", "server.pdf"]);
    if tool("pdftotext").is_none() {
        return;
    }
    folder.shell("pdftotext -layout server.pdf");
    let text = folder.text("server.txt");
    let places = ["1. The op `attention`", "Roofline", "Median"].map(|it| text.find(it).expect(it));
    assert!(places.is_sorted(), "{text}");
    assert_eq!(text.matches("1. The op").count(), 1);
}
