//! A real recording and the demo, judged by the report and by Perfetto's own tools.

use std::collections::HashSet;
use std::io::Read;

use protobuf::MessageDyn;
use protobuf::reflect::ReflectValueRef;
use rooftrace_tests::perfetto_schema::{field, packets};
use rooftrace_tests::{Run, Sandbox, perfetto, play_llama_cpp};

use crate::support::{assert_near, recorded};

const DISPATCHES: u64 = 1128;
const DURATION_NS: u64 = 66_066_571;

fn is_slice_begin(packet: &dyn MessageDyn) -> bool {
    let Some(ReflectValueRef::Message(event)) = field(packet, "track_event") else {
        return false;
    };
    let Some(ReflectValueRef::Enum(types, number)) = field(&*event, "type") else {
        return false;
    };
    number == types.value_by_name("TYPE_SLICE_BEGIN").unwrap().value()
}

fn slice_begins(bytes: &[u8]) -> u64 {
    let count = |packet: Box<dyn MessageDyn>| {
        let Some(compressed) = field(&*packet, "compressed_packets") else {
            return u64::from(is_slice_begin(&*packet));
        };
        let mut inflated = Vec::new();
        flate2::read::ZlibDecoder::new(compressed.to_bytes().unwrap())
            .read_to_end(&mut inflated)
            .unwrap();
        slice_begins(&inflated)
    };
    packets(bytes).into_iter().map(count).sum()
}

#[test]
fn llama_cpp_has_the_same_totals_for_every_reader() {
    let Some(sandbox) = play_llama_cpp(false) else {
        return;
    };
    let report = sandbox.report();
    assert_eq!(report.rows("kernels").len(), 27);
    assert_eq!(
        (report.total("dispatches"), report.total("duration_ns")),
        (DISPATCHES, DURATION_NS)
    );
    assert_eq!(
        slice_begins(&std::fs::read(sandbox.trace_file()).unwrap()),
        DISPATCHES
    );

    let sql = "select extract_arg(arg_set_id, 'debug.kernel') kernel, dur from slice where category = 'kernel'";
    let Some([slices]) = perfetto::query(&sandbox.trace_file(), [sql]) else {
        return;
    };
    let name = |slice: &serde_json::Value| {
        slice["kernel"]
            .as_str()
            .unwrap()
            .rsplit_once(" [")
            .unwrap()
            .0
            .to_owned()
    };
    assert_eq!(slices.iter().map(name).collect::<HashSet<_>>().len(), 27);
    assert_eq!(slices.len() as u64, DISPATCHES);
    assert_eq!(
        slices
            .iter()
            .map(|slice| slice["dur"].as_u64().unwrap())
            .sum::<u64>(),
        DURATION_NS
    );
}

#[test]
fn llama_cpp_takes_few_bytes_a_dispatch() {
    for (ops, limit) in [(false, 22.0), (true, 36.0)] {
        let size = |sandbox: &Sandbox| {
            sandbox.trace_file().metadata().unwrap().len() as f64 / DISPATCHES as f64
        };
        // A run that is often preempted has ragged times, which compress less.
        let mut runs = (0..3).map_while(|_| play_llama_cpp(ops)).enumerate();
        let Some((_, sandbox)) = runs.find(|(run, it)| *run == 2 || size(it) <= limit) else {
            return;
        };
        let bytes = size(&sandbox);
        println!("{bytes:.1} bytes a dispatch; ops: {ops}");
        assert!(bytes <= limit, "{bytes} bytes a dispatch; ops: {ops}");
        if ops
            && let Some([arrows]) =
                perfetto::query(&sandbox.trace_file(), ["select count(*) n from flow"])
        {
            assert_eq!(arrows[0]["n"], DISPATCHES);
        }
    }
}

#[test]
fn headroom_is_the_time_beyond_the_roof() {
    let report = recorded(
        "kernel stream ns=2000000; kernel gemm ns=1000000
         op copy flops=1000 bytes=5324800000 precision=f16; launch stream; end
         op matmul flops=326860800000 bytes=1000 precision=f16; launch gemm; end",
    )
    .report();
    // An MI300X moves 5.3248 TB/s and does 1307.4432 TFLOP/s, so the roofs allow 1 ms and 0.25 ms.
    for (op, bound, headroom_ns, share) in [
        ("copy", "memory", 1e6, 0.5),
        ("matmul", "compute", 75e4, 0.25),
    ] {
        assert_eq!(report.op(op)["bound"], bound);
        assert_near(&report.op(op)["headroom_ns"], headroom_ns, 1e-6);
        assert_near(&report.op(op)["roof_share"], share, 1e-6);
    }
}

#[test]
fn the_demo_records_exactly_what_is_asked_and_says_that_it_is_simulated() {
    for dispatches in [1, 259, 1000, 60_001] {
        let sandbox = Sandbox::new().env("HIP_VISIBLE_DEVICES", "7");
        let demo = sandbox
            .rooftrace(&["demo", "--dispatches", &dispatches.to_string()])
            .outcome()
            .expect_success();
        assert!(
            demo.stdout.contains("SIMULATED") && demo.stdout.contains("Headroom"),
            "{demo}"
        );
        let report = sandbox.report();
        assert_eq!(
            (report.total("dispatches"), &report["lost"]),
            (dispatches, &0.into())
        );
    }
}
