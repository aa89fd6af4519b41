//! The HTML report and the SVG plot in headless Chromium.

use rooftrace_format::{Event, LaunchShape, Process};
use rooftrace_roofline::Cost;
use serde_json::json;

use crate::browser::{Browser, NARROW_PX, WIDE_PX};
use crate::recording::*;
use crate::support::*;

const SCRIPT: &str = "<script>";
const BREAKOUT: &str = "\"'></title></script><img src=x onerror=injected=1>&lt;";

fn workload() -> Folder {
    let process = Process {
        program: "</title><script>injected=1</script>&amp;".into(),
        run_id: BREAKOUT.into(),
        ..Process::default()
    };
    let mut gpus = [mi300x(0), mi300x(1)];
    gpus.iter_mut().for_each(|gpu| gpu.product += BREAKOUT);
    let mut recording = Recording::of_process(&process, &gpus);
    recording.add(Event::Warning(BREAKOUT)).phase = BREAKOUT;
    recording.call("gemm", bf16(100_000_000_000, 100_000_000), "tile", 100_000);
    recording.phase = "decode";
    recording.call("gemv", bf16(50_000_000, 25_000_000), "row", 50_000);
    recording.gpu = 1;
    recording.call(BREAKOUT, Cost::UNKNOWN, BREAKOUT, 30_000);
    let counters = [
        ("SQ_INSTS_VALU_MFMA_MOPS_BF16", 1000.0),
        ("FETCH_SIZE", 500.0),
        ("WRITE_SIZE", 0.0),
    ];
    recording.launch(SCRIPT, 9900, &counters).saved()
}

/// Points that hide each other, and enough rows with long names that the table scrolls.
fn crowd() -> Folder {
    let mut recording = Recording::new();
    recording.shape = "8x4096";
    recording.call("large", bf16(2_000_000_000, 1_000_000_000), "k", 900_000);
    recording.call("on large", bf16(2_000_000, 1_000_000), "k", 850);
    for twin in ["twin a", "twin b"] {
        recording.call(twin, bf16(900_000_000, 1_000_000), "k", 9000);
    }
    for n in 1..30 {
        let name = format!(
            "op {n} {}hidden<{n}>{}",
            "long ".repeat(400),
            "tail ".repeat(400)
        );
        recording.call(
            &name,
            bf16(50_000_000 * n, 1_000_000),
            "k",
            100_000 + 9000 * n,
        );
    }
    let class = recording.class("scan", None);
    for (grid, duration_ns) in [(512, 300), (4096, 2000), (4096, 2000)] {
        let mut dispatch = recording.next(class, "blocks", duration_ns);
        dispatch.shape = LaunchShape {
            grid: [grid, 2, 1],
            workgroup: [256, 1, 1],
            ..LaunchShape::default()
        };
        recording.add(Event::Dispatch(&dispatch));
    }
    recording.saved()
}

/// Uses the report of the folder afresh at each width.
pub fn wide_and_narrow(folder: &Folder, args: &[&str], uses: &[fn(&mut Browser)]) {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    folder.succeed(&[&["report", "-o", "report.html"], args].concat());
    for width_px in [WIDE_PX, NARROW_PX] {
        for use_page in uses {
            println!("at {width_px} px");
            browser.open(&folder.path("report.html"), width_px);
            use_page(&mut browser);
        }
    }
}

#[track_caller]
pub fn assert_says(page: &mut Browser, selector: &str, phrases: &[&str]) {
    let text = page.eval(&format!("texts({selector:?}).join('\\n')"));
    for phrase in phrases {
        assert!(
            text.as_str().unwrap().contains(phrase),
            "no {phrase:?} in {text}"
        );
    }
}

#[test]
fn the_page_ranks_plots_sorts_and_filters_and_names_stay_text() {
    let uses = [
        ranks_and_marks_the_worst,
        sorts,
        filters_rows_and_totals,
        keeps_names_as_text,
    ];
    wide_and_narrow(&workload(), &[".", "--split", "none"], &uses);
}

#[test]
fn a_crowded_page_can_be_read_and_each_point_reached() {
    let uses = [
        each_point_leads_to_its_own_row,
        the_keyboard_reaches_every_point,
        shows_shapes_matches_and_why_there_is_no_plot,
        stays_readable,
    ];
    wide_and_narrow(&crowd(), &["."], &uses);
}

fn ranks_and_marks_the_worst(page: &mut Browser) {
    assert_eq!(page.eval("view().rows"), json!(["gemv", BREAKOUT, "gemm"]));
    let phrases = [
        "Ranked by headroom",
        "without a cost",
        "gemv has the most, 45.3 µs",
    ];
    assert_says(page, ".ranking", &phrases);
    assert_says(page, ".unplotted", &["No point for 1 row"]);
    assert_eq!(
        page.eval("texts('.worst text')"),
        json!(["gemv: 45.3 µs to win"])
    );
    assert_eq!(
        page.eval("discOf('gemv').nextSibling.matches('.ring')"),
        true
    );

    let [gemm, gemv] = ["gemm", "gemv"].map(|name| page.eval(&format!("plotted('{name}')")));
    for (found, wanted) in [
        (&gemm["x"], 1000.0),
        (&gemm["y"], 1e15),
        (&gemv["x"], 2.0),
        (&gemv["y"], 1e12),
        (&gemv["roof"], 2.0 * MI300X_BYTES_PER_NS * 1e9),
    ] {
        let error = found.as_f64().unwrap() / wanted - 1.0;
        assert!(error.abs() < 0.01, "{found}, not {wanted}");
    }
    let areas = [gemm, gemv].map(|point| point["radius"].as_f64().unwrap().powi(2));
    assert!((areas[0] / areas[1] - 2.0).abs() < 0.05);
    assert_says(
        page,
        "figcaption",
        &["GPU 1 busy 39.9 µs (99.8%), idle 100 ns"],
    );
}

fn sorts(page: &mut Browser) {
    let orders = json!([
        ["gemm", "gemv", BREAKOUT],
        [BREAKOUT, "gemv", "gemm"],
        ["gemm", "gemv", BREAKOUT],
        ["gemv", "gemm", BREAKOUT],
        [BREAKOUT, "gemm", "gemv"],
        ["gemv", BREAKOUT, "gemm"],
    ]);
    let headings = "['GPU time', 'GPU time', 'FLOP/B', 'FLOP/B', 'Op', '#']";
    assert_eq!(page.eval(&format!("{headings}.map(sortBy)")), orders);
}

fn filters_rows_and_totals(page: &mut Browser) {
    let totals = |page: &mut Browser| page.eval("texts('header dd').slice(0, 3)");
    assert_eq!(totals(page), json!(["190 µs", "4", "99.9%"]));
    let gemv = json!({"rows": ["gemv"], "times": ["50.0 µs"], "points": 1});
    assert_eq!(page.eval("set('text', 'GE*V')"), gemv);
    assert_says(page, "output", &["1 of 3 rows, 26.3% of the GPU time"]);
    page.eval("set('text', '')");

    assert_eq!(
        page.eval("set('phase', 'decode').rows"),
        json!(["gemv", BREAKOUT])
    );
    assert_eq!(totals(page), json!(["decode", "89.9 µs", "3"]));
    assert_says(
        page,
        ".ranking",
        &["decode: 89.9 µs in 3 dispatches, 47.3% of"],
    );
    assert_eq!(page.eval("column('Share')"), json!(["55.6%", "33.4%"]));

    let unplotted = json!({"rows": [BREAKOUT], "times": ["30.0 µs"], "points": 0});
    assert_eq!(page.eval("set('gpu', 'GPU 1')"), unplotted);
    assert_eq!(totals(page), json!(["decode, GPU 1", "39.9 µs", "2"]));
    assert_says(page, ".ranking", &["Ranked by GPU time"]);
    page.eval("set('phase', 'All phases'), set('gpu', 'GPU 0')");
    assert_eq!(totals(page), json!(["GPU 0", "150 µs", "2"]));
}

fn keeps_names_as_text(page: &mut Browser) {
    let kernels = json!(["tile", "row", BREAKOUT, SCRIPT]);
    assert_eq!(page.eval("set('by', 'kernel').rows"), kernels);
    page.hover("centre(discOf('<script>'))");
    assert_says(
        page,
        "#tip",
        &["<script>\n", "GPU time: 9.90 µs", "FLOP/B: ≥1.00"],
    );
    assert_eq!(page.eval("highlighted()"), json!([SCRIPT]));
    page.hover("[1, 1]");
    assert_eq!(page.eval("[shown('#tip'), highlighted()]"), json!([[], []]));
    assert_eq!(page.eval("set('text', '<img src').rows"), json!([BREAKOUT]));

    assert_eq!(page.eval("document.title"), "script>&amp; · rooftrace");
    assert_injects_nothing(page);
}

#[track_caller]
pub fn assert_injects_nothing(page: &mut Browser) {
    let outside = "document.querySelectorAll('[src], [href]:not([href^=\"#\"]), [onerror]').length";
    let found = page.eval(&format!(
        "[document.scripts.length, {outside}, 'injected' in window]"
    ));
    assert_eq!(found, json!([1, 0, false]));
}

fn each_point_leads_to_its_own_row(page: &mut Browser) {
    let long = page.eval("view().rows.find((name) => name.startsWith('op 1 '))");
    let covered = "document.elementFromPoint(...centre(discOf('large'))) === discOf('on large')";
    assert_eq!(page.eval(covered), true);
    // The twins lie in one place, and take turns.
    for name in [json!("twin a"), json!("twin b"), long, json!("large")] {
        page.click(&format!("centre(discOf({name}))"));
        let start = format!("rowNamed({name}).querySelector('summary')");
        assert_eq!(page.eval(&format!("isInView({start})")), true, "{name}");
        page.hover("centre(shown('.rows tbody tr')[5])");
        assert_eq!(page.eval("highlighted()"), json!([name]));
        assert_eq!(page.eval(&format!("{start}.parentNode.open")), true);
    }
}

fn the_keyboard_reaches_every_point(page: &mut Browser) {
    let mut names = page.eval("view().rows.filter((name) => name !== 'scan')");
    page.eval("document.forms[0].elements.text.focus()");
    page.eval("scrollTo(0, 0)");
    page.press("Tab");
    let tip = "shown('#tip')[0].getBoundingClientRect()";
    assert_eq!(page.eval(&format!("{tip}.bottom <= innerHeight")), true);
    for name in names.as_array().unwrap() {
        assert_eq!(page.eval("texts('#tip')[0].split('\\n')[0]"), *name);
        page.press("ArrowRight");
    }
    page.press("ArrowLeft");
    page.press("Enter");
    let last = names.as_array_mut().unwrap().pop().unwrap();
    assert_eq!(page.eval("highlighted()"), json!([last]));
    assert_eq!(page.eval("document.activeElement.textContent"), last);
    assert_eq!(page.eval("isInView(document.activeElement)"), true);
}

fn shows_shapes_matches_and_why_there_is_no_plot(page: &mut Browser) {
    assert_eq!(page.eval("set('text', 'op*HIDDEN<17>').rows.length"), 1);
    assert_eq!(page.eval("texts('mark')"), json!(["op", "hidden<17>"]));
    assert_eq!(
        page.eval("shown('mark').every((it) => centre(it) && isInView(it))"),
        true
    );
    page.eval("set('text', 'twin')");
    assert_eq!(page.eval("texts('mark')"), json!(["twin", "twin"]));
    page.eval("set('text', '')");
    assert_eq!(page.eval("texts('mark, .excerpt')"), json!([]));

    page.eval(
        "['large', 'scan'].forEach((name) => rowNamed(name).querySelector('summary').click())",
    );
    let lines = [
        "shape 8x4096: 900 µs in 1 dispatch",
        "kernel blocks: 4.30 µs in 3 dispatches, grid / workgroup 4096x2 / 256 and 1 other",
    ];
    assert_says(page, ".rows li", &lines);

    assert_eq!(page.eval("set('by', 'kernel').points"), 0);
    assert_says(
        page,
        ".unplotted",
        &[
            "There is no plot. Costs belong to ops: see the Ops tab",
            "--counters",
        ],
    );
    assert_eq!(
        page.eval("column('Grid / workgroup')[1]"),
        "4096x2 / 256 and 1 more"
    );
    page.eval("rowNamed('blocks').querySelector('summary').click()");
    assert_says(
        page,
        ".rows li",
        &["grid / workgroup 512x2 / 256: 300 ns in 1 dispatch"],
    );
}

fn stays_readable(page: &mut Browser) {
    page.eval("centre(rowNamed('large')), shown('.rows')[0].scrollLeft = 9999");
    assert_eq!(
        page.eval("isInView(rowNamed('large').querySelector('summary'))"),
        true
    );
    // Each size of plot is at its smallest at one of these.
    for width_px in [NARROW_PX, 360, 680, 1060] {
        page.resize(width_px);
        let found = page.eval("[shown('.chart').length, unreadable(), scrollsSideways()]");
        assert_eq!(found, json!([1, [], false]), "at {width_px} px");
    }
}

#[test]
fn the_plots_for_other_programs_mark_the_worst_op_and_names_stay_text() {
    let folder = workload();
    folder.succeed(&["report", ".", "--split", "none", "-o", "ops.pdf"]);
    if tool("pdftotext").is_some() {
        folder.shell("pdftotext ops.pdf");
        assert!(folder.text("ops.txt").contains("gemv: 45.3 µs to win"));
    }
    let Some(mut page) = Browser::start() else {
        return;
    };
    folder.succeed(&["report", ".", "--split", "none", "-o", "ops.svg"]);
    page.open(&folder.path("ops.svg"), WIDE_PX);
    assert_says(&mut page, ".worst text", &["gemv: 45.3 µs to win"]);

    folder.succeed(&["report", ".", "--by", "kernel", "-o", "kernels.svg"]);
    page.open(&folder.path("kernels.svg"), WIDE_PX);
    assert_eq!(
        page.eval("document.querySelectorAll('parsererror, script, img').length"),
        0
    );
    let titles =
        "[...document.querySelectorAll('title')].map((it) => it.textContent.split('\\n')[0])";
    assert_eq!(page.eval(titles), json!([format!("{SCRIPT} [decode]")]));
}

#[test]
fn the_choices_of_gpu_share_a_number_of_rows() {
    let mut recording = Recording::of("run", None, &[0, 1, 2, 3].map(mi300x));
    for n in 0..200 {
        recording.gpu = n % 4;
        recording.launch(&format!("k{}", n / 4), 100, &[]);
    }
    let folder = recording.saved();
    for (top, rows) in [("30", 30 + 4 * 15), ("12", 12 + 4 * 10), ("0", 5 * 50)] {
        let (page, _) = folder.succeed(&["report", ".", "--format", "html", "--top", top]);
        assert_eq!(page.matches("<tr id=").count(), rows, "--top {top}");
        assert_eq!(page.contains("Left out"), top != "0");
    }
}
