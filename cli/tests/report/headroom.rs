//! Declared costs under the vendor's peaks, against arithmetic done here.

use rooftrace_format::*;
use rooftrace_roofline::{Cost, Precision};
use serde_json::json;

use crate::recording::*;
use crate::support::*;

const GEMM_FLOPS: u64 = 2 * 4096 * 4096 * 4096;
const GEMM_BYTES: u64 = 3 * 2 * 4096 * 4096;
const GEMV_FLOPS: u64 = 2 * 8192 * 8192;
const GEMV_BYTES: u64 = 2 * 8192 * 8192;

#[test]
fn rows_rank_by_headroom_under_the_roof_that_binds() {
    let mut recording = Recording::new();
    for _ in 0..10 {
        recording.call("gemm", bf16(GEMM_FLOPS, GEMM_BYTES), "a", 120_000);
        recording.call("gemv", bf16(GEMV_FLOPS, GEMV_BYTES), "b", 90_000);
        recording.call("sample", Cost::UNKNOWN, "c", 30_000);
    }
    let report = recording.report();
    assert_eq!(names(&report, "ops"), ["gemv", "sample", "gemm"]);
    assert_eq!(names(&report, "kernels"), ["a", "b", "c"]);
    assert_eq!(report["warnings"], json!([]));

    let ops = rows(&report, "ops");
    let (gemm_ns, gemv_ns) = (
        GEMM_FLOPS as f64 / MI300X_BF16_PER_NS,
        GEMV_BYTES as f64 / MI300X_BYTES_PER_NS,
    );
    for (name, bound, spent_ns, allowed_ns) in [
        ("gemm", "compute", 120_000.0, gemm_ns),
        ("gemv", "memory", 90_000.0, gemv_ns),
    ] {
        let (row, headroom_ns) = (ops[name], 10.0 * (spent_ns - allowed_ns));
        assert_eq!(row["bound"], bound);
        assert_eq!(row["headroom_ns"], headroom_ns.round() as i64);
        assert_close(&row["roof_share"], &json!(allowed_ns / spent_ns), name);
        assert_eq!(row["flops_basis"]["kind"], "declared");
    }
    assert_eq!(ops["gemv"]["intensity"], 1.0);
    let rate = json!(GEMM_FLOPS as f64 / 120e-6);
    assert_close(&ops["gemm"]["flops_per_s"], &rate, "rate");
    for field in ["flops", "bound", "headroom_ns", "intensity"] {
        assert!(ops["sample"][field].is_null(), "{field}");
    }
}

#[test]
fn each_shape_of_an_op_meets_its_own_roof() {
    let mut recording = Recording::new();
    (recording.phase, recording.shape) = ("prefill", "4096");
    recording.call("matmul", bf16(GEMM_FLOPS, GEMM_BYTES), "a", 200_000);
    (recording.phase, recording.shape) = ("decode", "1");
    recording.call("matmul", bf16(GEMV_FLOPS, GEMV_BYTES), "b", 50_000);
    let folder = recording.saved();
    let gemm_ns = GEMM_FLOPS as f64 / MI300X_BF16_PER_NS;
    let gemv_ns = GEMV_BYTES as f64 / MI300X_BYTES_PER_NS;

    let whole = &folder.report(&["."])["ops"][0];
    assert_eq!(whole["roof_ns"], (gemm_ns + gemv_ns).round() as i64);
    let split = &folder.report(&[".", "--split", "shape"])["ops"];
    assert_eq!(
        [&split[0]["shape"], &split[0]["bound"]],
        ["4096", "compute"]
    );
    assert_eq!([&split[1]["shape"], &split[1]["bound"]], ["1", "memory"]);
    let decode = folder.report(&[".", "--phase", "decode"]);
    assert_eq!(decode["ops"][0]["roof_ns"], gemv_ns.round() as i64);
    assert_eq!(names(&decode, "kernels"), ["b"]);
    folder.refuse(&["report", ".", "--phase", "decod"], &["decode, prefill"]);
    folder.refuse(&["report", ".", "--name", "conv"], &["--name conv"]);
}

#[test]
fn a_cost_that_is_too_high_is_flagged_and_not_clamped() {
    let cost = bf16(0, 5300 * 2000);
    let report = Recording::new().call("copy", cost, "k", 1000).report();
    let row = &report["ops"][0];
    assert_eq!([&row["headroom_ns"], &row["roof_ns"]], [-1000, 2000]);
    assert_eq!(row["above_roof"], true);
    assert_warns(&report, &["above the roof: copy", "too high"]);
}

#[test]
fn a_late_cost_amends_its_op_and_picks_its_roof() {
    let mut recording = Recording::new();
    recording.call("experts", Cost::UNKNOWN, "k", 2_000_000);
    let late = ClassChange {
        flops: GEMM_FLOPS as i64,
        calls_with_flops: 1,
        precision_code: Precision::F32 as u32,
        ..ClassChange::default()
    };
    let later = ClassChange {
        bytes: 1000,
        calls_with_bytes: 1,
        ..ClassChange::default()
    };
    recording.add(Event::ClassChange(&late));
    let folder = recording.add(Event::ClassChange(&later)).saved();
    let row = &folder.report(&["."])["ops"][0];
    assert_eq!([&row["calls"], &row["bytes"]["memory"]], [1, 1000]);
    assert_eq!(row["precisions"], json!(["f32"]));
    let allowed_ns = GEMM_FLOPS as f64 / MI300X_F32_PER_NS;
    assert_eq!(row["roof_ns"], allowed_ns.round() as i64);

    folder.succeed(&["export", ".", "-o", "t.parquet"]);
    if let Some(found) = duckdb(
        &folder.path("t.parquet"),
        &["select precision from dispatches"],
    ) {
        assert_eq!(found, [json!([["f32"]])]);
    }
}

#[test]
fn a_call_without_a_cost_makes_the_total_a_lower_bound() {
    let mut recording = Recording::new();
    recording.call("norm", bf16(100, 5300), "k", 1000);
    let folder = recording.call("norm", Cost::UNKNOWN, "k", 1000).saved();
    let row = &folder.report(&["."])["ops"][0];
    assert_eq!([&row["calls"], &row["flops"]], [2, 100]);
    assert_eq!(row["flops_basis"]["lower_bound"], true);
    assert_eq!(row["headroom_is_upper_bound"], true);
    assert!(folder.succeed(&["report", "."]).0.contains("≤2.00 µs"));
}

#[test]
fn an_unknown_gpu_gets_times_and_a_request_for_ceilings() {
    let mut gpu = mi300x(0);
    (gpu.arch, gpu.product) = ("gfx1399".into(), "Future".into());
    let mut recording = Recording::of("run", None, &[gpu]);
    let report = recording.call("gemm", bf16(900, 30), "k", 700).report();
    let row = &report["ops"][0];
    assert_eq!([&row["duration_ns"], &row["flops"]], [700, 900]);
    assert!(row["headroom_ns"].is_null() && report["gpus"][0]["ceilings"].is_null());
    assert_warns(&report, &["gfx1399", "rooftrace ceilings"]);
}

#[test]
fn warm_up_pauses_and_bad_times_stay_out_of_the_figures() {
    let mut recording = Recording::new();
    let cost = bf16(1000, 1000);
    recording.call("op", cost, "k", 99_000);
    recording.mark(MarkerKind::Reset).call("op", cost, "k", 500);
    recording.mark(MarkerKind::Pause).now_ns += 7000;
    recording
        .mark(MarkerKind::Resume)
        .call("op", cost, "k", 500);
    let mut reversed = recording.next(0, "k", 500);
    reversed.interval.end_ns = 5;
    let report = recording.add(Event::Dispatch(&reversed)).report();

    assert_eq!(times(&report, "ops")["op"], (3, 1000));
    assert_eq!(report["ops"][0]["flops"], 2000);
    assert_eq!(report["warm_up_dispatches"], 1);
    let gpu = &report["gpus"][0];
    let found = [&gpu["busy_ns"], &gpu["idle_ns"], &gpu["paused_ns"]];
    assert_eq!(found, [1000, GAP_NS, 7000]);
    assert_warns(&report, &["1 record had invalid timestamps"]);
}

#[test]
fn costed_calls_that_launch_nothing_are_named_and_counted() {
    use rooftrace_format::{Event, Op, OpRole};
    let cost = bf16(0, 4_000_000);
    let mut recording = Recording::new();
    for op in ["mm", "awaited", "free"] {
        recording.call(op, cost, "k", 1000);
    }
    let slices = [
        ("mm", OpRole::Call, cost.bytes),
        ("awaited", OpRole::Continuation, cost.bytes),
        ("awaited", OpRole::Call, cost.bytes),
        ("free", OpRole::Call, Some(0)),
        ("host", OpRole::Call, cost.bytes),
    ];
    for (op, role, bytes) in slices.repeat(3) {
        let (class, start_ns) = (recording.class(op, cost.precision), recording.now_ns);
        recording.now_ns += 10;
        recording.add(Event::Op(Op {
            start_ns,
            end_ns: start_ns + 5,
            tid: 1,
            class,
            role,
            bytes,
            ..Op::default()
        }));
    }
    let report = recording.report();
    let first = report["warnings"][0].as_str().unwrap();
    assert!(
        first.starts_with("3 calls of mm declared a cost but launched nothing"),
        "{first}"
    );
    assert_warns(&report, &["above the roof", "launched nothing"]);
}

#[test]
fn ceilings_that_are_another_gpus_or_blank_get_a_warning() {
    let folder = Recording::new().call("mm", bf16(1, 1), "k", 1000).saved();
    for (values, phrase) in [
        ("4200,900000", ""),
        ("4200,0", ""),
        (
            "1389,170000",
            "memory is 26% and matrix f16 is 13% of the peak",
        ),
        ("10600,900000", "memory is 200% of the peak"),
        (",900000", "no value for HBMBw, so the vendor's peak"),
        ("NaN,900000", "no value for HBMBw"),
        ("0,900000", "no value for HBMBw"),
        ("4200,", "no value for MFMAF16Flops"),
    ] {
        folder.put("roofs", format!("device,HBMBw,MFMAF16Flops\n0,{values}\n"));
        let (_, said) = folder.succeed(&["report", "t.pftrace", "--ceilings", "roofs"]);
        assert!(
            said.contains(phrase) && said.is_empty() == phrase.is_empty(),
            "{values}: {said}"
        );
    }
}
