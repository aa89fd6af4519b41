//! rocprofv3's JSON file.

use serde_json::{Value, json};

use crate::support::*;

fn timed(correlation: u64, start_ns: u64, end_ns: u64) -> Value {
    json!({"thread_id": 7, "correlation_id": {"internal": correlation},
           "start_timestamp": start_ns, "end_timestamp": end_ns})
}

fn dispatch(id: u64, correlation: u64, start_ns: u64) -> Value {
    let mut record = timed(correlation, start_ns, start_ns + 100 * id);
    record["dispatch_info"] = json!({
        "agent_id": {"handle": 501}, "kernel_id": 3, "dispatch_id": id,
        "workgroup_size": {"x": 64, "y": 1, "z": 1}, "grid_size": {"x": 640, "y": 2, "z": 1}});
    record
}

/// Two dispatches of 100 and 200 ns, and a copy. The range `ffn` holds the first and the copy.
pub fn process(pid: u32) -> Value {
    let mut copy = timed(2, 1500, 1600);
    copy["src_agent_id"] = json!({"handle": 500});
    copy["dst_agent_id"] = json!({"handle": 501});
    copy["bytes"] = 4096.into();
    json!({
        "metadata": {"pid": pid, "command": ["./app", "-v"], "node": {"hostname": "node1"}},
        "agents": [
            {"id": {"handle": 500}, "type": 1, "name": "CPU"},
            {"id": {"handle": 501}, "type": 2, "name": "gfx942", "cu_count": 304,
             "product_name": "AMD Instinct MI300X", "max_engine_clk_fcompute": 2100}],
        "counters": [
            {"id": {"handle": 1}, "name": "SQ_INSTS_VALU_MFMA_MOPS_BF16"},
            {"id": {"handle": 2}, "name": "FETCH_SIZE"},
            {"id": {"handle": 3}, "name": "L2CacheHit"}],
        "strings": {"marker_api": [{"key": 1, "value": "ffn"}]},
        "kernel_symbols": [{"kernel_id": 3, "kernel_name": "_Z4gemmv.kd",
                            "formatted_kernel_name": "gemm(\"NaN\")", "arch_vgpr_count": 24}],
        "buffer_records": {
            "kernel_dispatch": [dispatch(1, 2, 1000), dispatch(2, 3, 2000)],
            "hip_api": [timed(2, 510, 520), timed(3, 910, 920)],
            "marker_api": [timed(1, 500, 900)],
            "memory_copy": [copy]},
    })
}

pub fn file(processes: &[Value]) -> String {
    json!({"rocprofiler-sdk-tool": processes}).to_string()
}

const GEMM: &str = "gemm(\"NaN\")";

#[test]
fn dispatches_ranges_copies_and_gpus_are_read_in_any_order_and_encoding() {
    let mut sorted = process(7);
    sorted.sort_all_objects();
    let plain = file(&[process(7)]);
    let windows = format!("\u{feff}{:#}", json!({"rocprofiler-sdk-tool": [sorted]}));
    let windows = windows.replace('\n', "\r\n");
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for contents in [plain.into_bytes(), windows.into_bytes(), utf16] {
        let folder = Folder::new();
        folder.put("7_results.json", contents);
        folder.shell("gzip 7_results.json");
        let report = folder.report(&["."]);
        assert_eq!(times(&report, "kernels")[GEMM], (2, 300));
        assert_eq!(times(&report, "ops")["ffn"], (1, 100));
        assert_eq!(report["ops"][0]["copies"]["bytes"], 4096);
        assert_eq!(report["kernels"][0]["vgprs"], 24);
        assert_eq!(report["gpus"][0]["arch"], "gfx942");
    }
}

#[test]
fn every_process_is_read_and_one_that_is_also_in_csv_counts_once() {
    let folder = Folder::new();
    folder.put("both.json", file(&[process(7), process(8)]));
    assert_eq!(dispatches(&folder.report(&["both.json"])), 4);
    folder.put("out/7_results.json", file(&[process(7)]));
    folder.succeed(&["export", "out", "-o", "out/7_kernel_trace.csv"]);
    let (_, messages) = folder.succeed(&["report", "out"]);
    assert_eq!((dispatches(&folder.report(&["out"])), &*messages), (2, ""));
}

#[test]
fn instances_are_summed_and_replays_are_not() {
    let replay = |start_ns, values: &[(u64, f64)]| {
        let record = |&(id, value)| json!({"counter_id": {"handle": id}, "value": value});
        let records = Vec::from_iter(values.iter().map(record));
        json!({"thread_id": 7, "dispatch_data": dispatch(1, 2, start_ns), "records": records})
    };
    let mut counted = process(7);
    counted["callback_records"] = json!({"counter_collection": [
        replay(1000, &[(1, 3.0), (1, 5.0), (3, 0.125)]),
        replay(1200, &[(1, 3.0), (1, 5.0), (2, 2.0), (3, 0.375)]),
    ]});
    let folder = Folder::new();
    for traced in [
        json!([]),
        json!([dispatch(1, 2, 1000), dispatch(1, 2, 1200)]),
    ] {
        counted["buffer_records"]["kernel_dispatch"] = traced;
        let text = file(std::slice::from_ref(&counted)).replace("0.125", "NaN");
        folder.put("7_results.json", text.replace("0.375", "-Infinity"));
        let report = folder.report(&["."]);
        assert_eq!(times(&report, "kernels")[GEMM], (1, 100));
        assert_eq!(report["kernels"][0]["flops"], 8 * 512);
        assert_eq!(report["kernels"][0]["bytes"]["memory"], 2048);
    }
}

#[test]
fn cut_nested_and_endless_files_are_refused_under_a_memory_cap() {
    let folder = Folder::new();
    let refused = |name, cause| {
        let output = folder.run_after("ulimit -v 524288", &["report", name]);
        assert_refused(&output, &[name, cause]);
    };
    let whole = file(&[process(7)]);
    for length in [30, whole.len() / 2, whole.len() - 1] {
        folder.put("cut.json", &whole[..length]);
        refused("cut.json", "cut short");
    }
    let start = "{\"rocprofiler-sdk-tool\": [{\"summary\": ";
    folder.put("deep.json", start.to_owned() + &"[".repeat(100_000));
    refused("deep.json", "nested more than 64 deep");
    folder.put("start", format!("{start}\""));
    folder.put("more", "a".repeat(1 << 20));
    folder.shell("gzip start more && cat start.gz $(yes more.gz | head -2000) > endless.json.gz");
    refused("endless.json.gz", "expands more than 200 times");
    folder.put("long.json", format!("{start}\"{}", "a".repeat(17 << 20)));
    refused("long.json", "longer than 16 MiB");
    folder.put("wrong.json", whole.replace("1000", "\"1000\""));
    refused("wrong.json", "not as rocprofv3 writes it");
}
