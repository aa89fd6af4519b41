//! Calls into hipBLAS, rocBLAS, hipBLASLt and RCCL, which become ops. The libraries are mocks.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rooftrace_tests::{Flavour, Run, Sandbox, c_compiler, on_each_backend, rocm, signatures};
use serde_json::json;

use crate::support::{checkout, scratch};

const FLOPS: u64 = 2 * 64 * 32 * 16;

/// The mocks, and three builds of one engine: with them, with none, and with another hipBLAS.
fn folder() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let (folder, rocm) = (scratch("libraries"), rocm(Flavour::Current));
        for (name, source, needed) in [
            ("hipblaslt", "mock_libraries.c", ""),
            ("rocblas", "mock_libraries.c", "-lhipblaslt"),
            ("hipblas", "mock_libraries.c", "-lrocblas"),
            ("rccl", "mock_libraries.c", ""),
            ("engine", "library_calls.c", "-lhipblas -lhipblaslt -lrccl"),
            ("unlinked", "library_calls.c", ""),
            ("other_release", "mock_libraries.c", ""),
            (
                "other_engine",
                "library_calls.c",
                "-lother_release -lhipblaslt -lrccl -lrocblas",
            ),
        ] {
            let mut compiler = c_compiler();
            compiler
                .current_dir(&folder)
                .arg(checkout().join("tests/tests/engines").join(source));
            compiler.args([
                "-shared",
                "-fPIC",
                "-L.",
                "-Wl,-rpath,$ORIGIN",
                "-lamdhip64",
            ]);
            compiler.args([format!("-D{name}"), format!("-olib{name}.so")]);
            compiler
                .arg("-I")
                .arg(rocm.include())
                .arg("-L")
                .arg(rocm.lib());
            compiler
                .args(needed.split_whitespace())
                .outcome()
                .expect_success();
        }
        folder
    })
}

/// Opens the engine privately, as Python would, and plays the steps.
fn script(steps: &str) -> String {
    format!(
        "init; load {}/libengine.so private; {steps}",
        folder().display()
    )
}

#[track_caller]
fn recorded(steps: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.record(&script(steps)).expect_success();
    sandbox
}

/// Each call as `name | shape | precision | FLOPs | bytes`.
fn calls(sandbox: &Sandbox) -> Vec<String> {
    let trace = sandbox.trace();
    let figure = |figure: Option<u64>| figure.map_or("?".into(), |figure| figure.to_string());
    let describe = |op: &rooftrace_tests::OpSlice| {
        let class = &trace.classes[op.class as usize];
        let precision = class.precision().map_or("?", |known| known.name());
        let (flops, bytes) = (figure(op.flops), figure(op.bytes));
        format!(
            "{} | {} | {precision} | {flops} | {bytes}",
            class.name, class.shape
        )
    };
    trace.ops.iter().map(describe).collect()
}

#[test]
fn every_wrapper_passes_its_arguments_on_and_reads_them_rightly() {
    if rooftrace_tests::tool("c++").is_some() {
        let checked = signatures::check_wrappers(include_str!("library_prototypes.h"), &[]);
        assert_eq!(checked, signatures::wrapped_functions());
    }
}

fn a_product_that_passes_three_libraries_is_one_op(backend: &str) {
    for scope in ["private", ""] {
        let sandbox = Sandbox::on(backend).env("GPU_MAX_HW_QUEUES", "8");
        let script = script("check on_four_threads").replace("private", scope);
        sandbox.record(&script).expect_success();
        let report = sandbox.report();
        let op = report.op("hipblasGemmEx");
        let bytes = 2 * (64 * 16 + 16 * 32 + 64 * 32);
        assert_eq!(
            json!([
                report.rows("ops").len(),
                op["calls"],
                op["flops"],
                op["bytes"]["memory"]
            ]),
            json!([1, 801, 801 * FLOPS, 801 * bytes])
        );
        assert_eq!(
            op["dispatches"].as_u64().unwrap() + report["unattributed"].as_u64().unwrap(),
            801
        );
        assert_eq!(op["flops_basis"]["kind"], "inferred");
    }
}

fn each_replay_of_a_graph_counts_its_calls(backend: &str) {
    let sandbox = Sandbox::on(backend);
    sandbox.record(&script("check in_a_graph")).expect_success();
    let report = sandbox.report();
    let (product, collective) = (report.op("hipblasGemmEx"), report.op("ncclAllReduce"));
    assert_eq!(
        json!([product["dispatches"], product["flops"]]),
        json!([3, 3 * FLOPS])
    );
    assert_eq!(
        json!([collective["dispatches"], collective["collective"]["bytes"]]),
        json!([3, 3 * 8000])
    );
}

on_each_backend!(
    a_product_that_passes_three_libraries_is_one_op,
    each_replay_of_a_graph_counts_its_calls,
);

#[test]
fn types_are_right_or_unknown_and_a_call_that_failed_is_no_op() {
    let calls = calls(&recorded("check of_each_type"));
    assert_eq!(
        Vec::from_iter(
            calls
                .iter()
                .map(|call| call.trim_start_matches("hipblasGemmEx | "))
        ),
        [
            "1x32x16 TN f16*f16->f32 | f16 | 1024 | 1184",
            // With a beta that is not zero, C is read too.
            "2x32x16 TN f32 | f32 | 2048 | 2688",
            "3x32x16 TN f16 | f16 | 3072 | 1504",
            "4x32x16 TN f32 | bf16 | 4096 | 2816",
            "5x32x16 TN f32 | ? | 5120 | 3008",
            "6x32x16 TN ?*?->f16 | ? | 6144 | ?",
            "7x32x16 TN ? | ? | 7168 | ?",
            "8x32x16 TN bf16 | bf16 | 8192 | 1792",
        ]
    );
}

#[test]
fn hipblaslt_products_have_the_sizes_of_their_descriptors() {
    let sandbox = recorded("check through_descriptors");
    assert_eq!(
        calls(&sandbox),
        [
            "hipblasLtMatmul | 64x32x16 NN fp8*fp8->bf16 | fp8 | 65536 | 9728",
            // The batch shares A, and beta is on the device.
            "hipblasLtMatmul | 3x64x32x16 TN fp4*fp4->f32 | fp4 | 196608 | 25856",
            "hipblasLtMatmul |  | ? | ? | ?",
        ]
    );
    assert!(sandbox.trace().warnings[0].contains("their descriptors were not seen"));
}

#[test]
fn a_range_keeps_the_kernels_of_the_calls_within_it() {
    let sandbox = recorded("range ffn; check through_three_libraries; check collectives; end");
    let report = sandbox.report();
    let (ops, range) = (report.rows("ops"), report.op("ffn"));
    assert_eq!(
        json!([
            ops.len(),
            range["dispatches"],
            range["flops"],
            range["collective"]
        ]),
        json!([1, 7, null, null])
    );
    let mut table = sandbox.rooftrace(&["report", "--by", "call"]);
    let table = table
        .arg(sandbox.output())
        .outcome()
        .expect_success()
        .stdout;
    assert!(
        table.contains("hipblasGemmEx") && table.contains("Bus GB/s"),
        "{table}"
    );
}

#[test]
fn a_call_lies_within_its_op_under_each_parent_and_stays_one_row() {
    // One call of the product is eager, and three are replayed.
    let linear = "range linear; check through_three_libraries; check in_a_graph; end";
    let sandbox = recorded(&format!(
        "range attention; {linear}; end; range ffn; {linear}; {linear}; end"
    ));
    let trace = sandbox.trace();
    let class = |number: Option<u32>| &trace.classes[number.unwrap() as usize];
    let products = trace
        .dispatches
        .iter()
        .filter(|it| trace.kernel_name(it) == "gemm");
    let mut outer = Vec::from_iter(products.map(|dispatch| {
        let op = class(class(Some(dispatch.origin.class)).within);
        &*class(op.parent).name
    }));
    outer.sort_unstable();
    assert_eq!(outer, [&["attention"; 4][..], &["ffn"; 8]].concat());
    let report = sandbox.report_on(&sandbox.output(), &["--by", "call"]);
    let rows = report.rows("calls").iter();
    let products = rows.filter(|row| row["name"] == "hipblasGemmEx");
    let figures = Vec::from_iter(products.map(|row| [&row["calls"], &row["flops"]]));
    assert_eq!(json!(figures), json!([[12, 12 * FLOPS]]));
}

#[test]
fn collectives_have_bytes_ranks_and_bus_bandwidth() {
    let report = recorded("check collectives").report();
    // Each kernel takes 1 µs, so the bus bandwidth is a million times a kernel's bus bytes.
    let expected = [
        (
            "ncclAllReduce",
            2,
            json!(24_000),
            json!(12_000.0 * 2.0 * 7.0 / 8.0 * 1e6),
        ),
        (
            "ncclAllToAll",
            1,
            json!(3200),
            json!(3200.0 * 7.0 / 8.0 * 1e6),
        ),
        ("ncclSend+ncclRecv", 1, json!(2000), json!(2000.0 * 1e6)),
        ("ncclAllReduce+ncclAllGather", 1, json!(34), json!(null)),
        ("ncclAllGather", 1, json!(null), json!(null)),
    ];
    assert_eq!(report.rows("ops").len(), expected.len(), "{report}");
    for (name, calls, bytes, bus_bytes_per_s) in expected {
        let (op, traffic) = (report.op(name), &report.op(name)["collective"]);
        assert_eq!(
            json!([
                op["calls"],
                op["dispatches"],
                traffic["bytes"],
                traffic["ranks"],
                traffic["bus_bytes_per_s"]
            ]),
            json!([calls, calls, bytes, [8], bus_bytes_per_s]),
            "{name}"
        );
        assert_eq!(
            json!([op["bytes"]["memory"], op["roof_ns"]]),
            json!([null, null])
        );
    }
}

#[test]
fn counted_bytes_do_not_put_a_collective_under_the_memory_roof() {
    let (sandbox, script) = (Sandbox::new(), script("repeat 8; check collectives; end"));
    sandbox
        .under_run(&["--counters"], &script)
        .outcome()
        .expect_success();
    let report = sandbox.report();
    assert!(
        report.kernel("collective")["roof_ns"].is_number(),
        "{report}"
    );
    let op = report.op("ncclAllReduce");
    assert_eq!(
        json!([op["roof_ns"], op["collective"]["bytes"]]),
        json!([null, 8 * 24_000])
    );
}

#[test]
fn a_non_blocking_communicator_gets_a_warning_and_no_op() {
    let trace = recorded("launch k; check without_blocking").trace();
    assert_eq!(trace.ops.len(), 0);
    assert!(trace.warnings[0].contains("non-blocking communicator"));
}

#[test]
fn ops_chooses_the_libraries() {
    let script = script("check through_three_libraries; check collectives");
    for (hooks, expected) in [("off", [0, 0]), ("blas", [1, 0]), ("rccl", [0, 6])] {
        let sandbox = Sandbox::new();
        sandbox
            .under_run(&["--ops", hooks], &script)
            .outcome()
            .expect_success();
        let calls = calls(&sandbox);
        let count = |start| calls.iter().filter(|call| call.starts_with(start)).count();
        assert_eq!(
            (
                ["hipblas", "nccl"].map(count),
                sandbox.trace().dispatches.len()
            ),
            (expected, 7)
        );
    }
}

#[test]
fn each_engine_reaches_its_own_private_copy_of_a_library() {
    for hooks in ["auto", "off"] {
        let call = "check through_three_libraries";
        let other = format!(
            "load {}/libother_engine.so private; {call}",
            folder().display()
        );
        let script = format!("{}; {other}; {}", script(call), script(call));
        let sandbox = Sandbox::new();
        sandbox
            .under_run(&["--ops", hooks], &script)
            .outcome()
            .expect_success();
        let trace = sandbox.trace();
        let mut dispatches = trace.dispatches.clone();
        dispatches.sort_by_key(|each| each.interval.start_ns);
        let kernels = Vec::from_iter(dispatches.iter().map(|each| trace.kernel_name(each)));
        assert_eq!(kernels, ["gemm", "other_gemm", "gemm"]);
        assert_eq!(trace.ops.len(), if hooks == "off" { 0 } else { 3 });
    }
}

#[test]
fn a_wrapper_without_its_library_fails_as_the_library_would_until_that_is_opened() {
    let unlinked = folder().join("libunlinked.so");
    let sandbox = Sandbox::new();
    let later = script("check through_three_libraries");
    let script = format!(
        "load {} private; check without_libraries; {later}",
        unlinked.display()
    );
    sandbox.record(&script).expect_success();
    assert_eq!(calls(&sandbox).len(), 1);
}
