//! Small traces of our own, read as a report reads them.

use std::path::{Path, PathBuf};

use rooftrace_format::{CopyDirection, Event, Unattributed};
use serde_json::{Value, json};

use super::fuzz;
use crate::Silent;
use crate::import::Inputs;
use crate::report::{By, Query, Summary, summarise};

/// Builds a trace. Times are microseconds.
#[derive(Clone, Default)]
struct Sample {
    events: Vec<Value>,
    rank: Option<u32>,
    tid: u32,
    origin: u64,
}

impl Sample {
    fn event(&mut self, category: &str, name: &str, [start, duration]: [u64; 2], args: Value) {
        let (pid, ts) = (7 + self.rank.unwrap_or(0), 1_000_000 + self.origin + start);
        self.events
            .push(json!({"ph": "X", "cat": category, "name": name, "pid": pid,
            "tid": self.tid, "ts": ts, "dur": duration, "args": args}));
    }

    fn op(&mut self, name: &str, times: [u64; 2], sizes: Value) {
        let types = vec!["c10::BFloat16"; sizes.as_array().unwrap().len()];
        self.event(
            "cpu_op",
            name,
            times,
            json!({"Input Dims": sizes, "Input type": types}),
        );
    }

    /// Its correlation is its time.
    fn call(&mut self, function: &str, at: u64, kernel: &str) {
        let args =
            json!({"correlation": at, "kernel": kernel, "grid": [512, 1, 1], "block": [64, 1, 1]});
        self.event("cuda_runtime", function, [at, 1], args);
    }

    fn kernel(&mut self, name: &str, launched_at: u64, times: [u64; 2]) {
        self.event(
            "kernel",
            name,
            times,
            json!({"correlation": launched_at, "device": 2, "stream": 0}),
        );
    }

    fn launch(&mut self, kernel: &str, at: u64, duration: u64) {
        self.call("hipLaunchKernel", at, kernel);
        self.kernel(kernel, at, [1000 + 100 * at, duration]);
    }

    /// A product of `rows` rows, a norm and another product.
    fn capture(&mut self, at: u64, rows: u64) {
        self.event("user_annotation", "capturing", [at, 90], json!({}));
        self.call("hipStreamBeginCapture", at + 1, "");
        self.op("aten::linear", [at + 9, 9], json!([[rows, 8], [4, 8]]));
        self.op("aten::mm", [at + 10, 5], json!([[rows, 8], [8, 4]]));
        self.call("hipExtModuleLaunchKernel", at + 11, "gemm");
        self.op("aiter::rms_norm", [at + 20, 5], json!([[rows, 4], [4]]));
        self.call("hipLaunchKernel", at + 21, "norm");
        self.op("aten::bmm", [at + 30, 5], json!([[1, rows, 4], [1, 4, 4]]));
        self.call("hipExtModuleLaunchKernel", at + 31, "gemm");
        self.call("hipStreamEndCapture", at + 80, "");
    }

    /// The kernels take 1, 2, 4… µs.
    fn replay(&mut self, at: u64, kernels: &[&str]) {
        self.event(
            "user_annotation",
            "step[DECODE bs=2]",
            [at - 1, 5],
            json!({}),
        );
        self.call("hipGraphLaunch", at, "");
        for (place, name) in (0..).zip(kernels) {
            self.kernel(name, at, [at + 20 * place, 1 << place]);
        }
    }

    fn text(&self) -> String {
        let mut trace = json!({"deviceProperties": [{"id": 0, "name": "", "computeMajor": 9,
            "computeMinor": 4, "numSms": 304, "warpSize": 64, "totalGlobalMem": 206_141_652_992u64}],
            "baseTimeNanoseconds": 1_775_078_550_000_000_000u64});
        if let Some(rank) = self.rank {
            trace["distributedInfo"] = json!({"rank": rank, "world_size": 2});
        }
        trace["traceEvents"] = self.events.clone().into();
        trace.to_string()
    }

    fn save(&self, folder: &Path, name: &str) -> PathBuf {
        let path = folder.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, self.text()).unwrap();
        path
    }

    fn summary(&self) -> Summary {
        summary_of_text(self.text().as_bytes()).unwrap()
    }
}

fn sample(build: impl FnOnce(&mut Sample)) -> Sample {
    let mut sample = Sample::default();
    build(&mut sample);
    sample
}

fn summary_of(paths: &[&Path]) -> Result<Summary, String> {
    let run = Inputs::new(paths.iter().copied()).select(&Silent);
    let summary =
        run.and_then(|run| summarise(&run, &Query::default(), &Default::default(), &Silent));
    summary.map_err(|error| format!("{:#}", anyhow::Error::from(error)))
}

fn summary_of_text(text: &[u8]) -> Result<Summary, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.json"), text).unwrap();
    summary_of(&[&folder.path().join("a.json")])
}

/// Each op as `name calls microseconds FLOPs`, by name.
fn ops(summary: &Summary) -> Vec<String> {
    let mut rows = Vec::from_iter(summary.rows(By::Op).iter().map(|row| {
        let flops = row.flops.figure().map_or("?".into(), |flops| {
            format!(
                "{}{}",
                if flops.lower_bound { "≥" } else { "" },
                flops.value
            )
        });
        format!(
            "{} {} {} {flops}",
            row.key.name,
            row.calls,
            row.time.duration_ns / 1000
        )
    }));
    rows.sort();
    rows
}

fn unattributed(summary: &Summary, cause: Unattributed) -> u64 {
    summary
        .unattributed
        .get(&cause)
        .map_or(0, |time| time.dispatches)
}

fn eager() -> Sample {
    sample(|it| {
        it.event("user_annotation", "ProfilerStep#6", [0, 100], json!({}));
        it.op("aiter::gemm_a16w16", [10, 20], json!([[2, 8], [4, 8]]));
        it.op("aten::t", [11, 1], json!([[4, 8]]));
        it.op("aten::mm", [13, 10], json!([[2, 8], [8, 4]]));
        it.launch("gemm<é>", 15, 3);
        it.launch("sampler", 50, 5);
    })
}

const EAGER_OPS: [&str; 3] = [
    "ProfilerStep 1 5 ?",
    "aiter::gemm_a16w16 1 0 ?",
    "aten::mm 1 3 128",
];

#[test]
fn a_kernel_and_its_cost_count_only_for_the_innermost_operator() {
    let mut trace = eager();
    let summary = trace.summary();
    assert_eq!(ops(&summary), EAGER_OPS);
    assert_eq!(summary.gpus[0].model(), "AMD MI300X (gfx942)");
    trace.events.reverse();
    assert_eq!(ops(&trace.summary()), EAGER_OPS);

    // A wrapper that launches a kernel of its own does not count the product again.
    trace.launch("pad", 25, 1);
    assert_eq!(
        ops(&trace.summary())[1..],
        ["aiter::gemm_a16w16 1 1 ?", "aten::mm 1 3 128"]
    );
}

#[test]
fn threads_keep_their_own_operators_and_a_kernel_without_a_launch_has_none() {
    let mut trace = eager();
    trace.tid = 9;
    trace.op("aten::relu", [14, 4], json!([[8]]));
    trace.launch("relu", 16, 7);
    trace.kernel("from_an_earlier_step", 999, [14, 2]);
    let summary = trace.summary();
    assert_eq!(ops(&summary)[2..], ["aten::mm 1 3 128", "aten::relu 1 7 8"]);
    assert_eq!(unattributed(&summary, Unattributed::UnseenCall), 1);
}

#[test]
fn a_cost_is_never_set_against_time_that_is_missing() {
    let trace = sample(|it| {
        it.op("aten::mm", [10, 10], json!([[2, 8], [8, 4]]));
        it.launch("first_half", 11, 3);
        it.call("hipLaunchKernel", 13, "second_half");
        it.op("aten::copy_", [30, 5], json!([[8], [8]]));
        it.launch("convert", 31, 2);
        it.op("aten::copy_", [40, 5], json!([[1000], [1000]]));
        it.event(
            "cuda_runtime",
            "hipMemcpyAsync",
            [41, 1],
            json!({"correlation": 41, "kind": "1"}),
        );
        it.event(
            "gpu_memcpy",
            "Memcpy DtoD",
            [50, 9],
            json!({"correlation": 41, "bytes": 2000, "device": 2}),
        );
    });
    let summary = trace.summary();
    assert_eq!(ops(&summary), ["aten::copy_ 2 2 0", "aten::mm 1 3 ?"]);
    let copy = summary
        .rows(By::Op)
        .iter()
        .find(|row| row.calls == 2)
        .unwrap();
    assert_eq!(
        copy.memory().figure().map(|it| (it.value, it.lower_bound)),
        Some((32.0, false))
    );
    assert_eq!(summary.copies[&CopyDirection::HostToDevice].bytes, 2000);
}

#[test]
fn grids_are_in_work_items_whichever_call_launched_them() {
    let folder = tempfile::tempdir().unwrap();
    let trace = sample(|it| {
        it.launch("a", 1, 1);
        it.call("hipExtModuleLaunchKernel", 5, "b");
        it.kernel("b", 5, [9000, 1]);
    });
    let run = Inputs::new([trace.save(folder.path(), "a.json")])
        .select(&Silent)
        .unwrap();
    let mut grids = Vec::new();
    let read = run.read(&Silent, |event| {
        if let Event::Dispatch(dispatch) = event {
            grids.push(dispatch.shape.grid[0]);
        }
        Ok::<_, crate::Error>(())
    });
    assert!(read.is_ok() && grids == [512 * 64, 512], "{grids:?}");
}

/// Each slice in the order of the events, with times in microseconds.
fn slices(trace: &Sample) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let run = Inputs::new([trace.save(folder.path(), "a.json")]).select(&Silent);
    let (mut classes, mut slices) = (Vec::new(), Vec::new());
    let span = |start_ns: u64, end_ns: u64| {
        let [start, end] = [start_ns, end_ns].map(|ns| ns / 1000 - 1_000_000);
        format!("{start}-{end}")
    };
    let read = run.unwrap().read(&Silent, |event| {
        match event {
            Event::Class(class) => classes.push(class.name.clone()),
            Event::Op(op) => {
                let name = &classes[op.class as usize];
                slices.push(format!("{name} {}", span(op.start_ns, op.end_ns)));
            }
            Event::HipCall(call) => {
                let times = span(call.start_ns, call.end_ns);
                slices.push(format!("{} {times}", call.function));
            }
            Event::Dispatch(dispatch) => slices.push(match dispatch.origin.call {
                Some(call) if call.is_graph => {
                    format!("graph {}", span(call.start_ns, call.end_ns))
                }
                Some(call) => format!("launch {}", span(call.start_ns, call.end_ns)),
                None => "no launch".into(),
            }),
            _ => {}
        }
        Ok::<_, crate::Error>(())
    });
    read.unwrap();
    slices
}

#[test]
fn work_has_its_launch_and_follows_what_its_thread_did_before() {
    let trace = sample(|it| {
        it.kernel("from_an_earlier_step", 999, [1, 2]);
        it.op("aten::view", [5, 2], json!([[8]]));
        it.op("aten::item", [10, 40], json!([[1]]));
        it.event("cuda_runtime", "hipStreamSynchronize", [12, 30], json!({}));
        it.op("aten::sort", [60, 30], json!([[8]]));
        it.event("cuda_runtime", "hipFree", [85, 7], json!({}));
        it.call("hipGetDevice", 95, "");
        it.launch("gemm", 100, 3);
        it.replay(200, &["gemm"]);
        it.event("cuda_runtime", "hipStreamWaitEvent", [300, 1], json!({}));
    });
    let expected = [
        "no launch",
        "hipStreamSynchronize 12-42",
        "aten::item 10-50",
        "aten::sort 60-90",
        "hipFree 85-92",
        "launch 100-101",
        "graph 200-201",
        "step[DECODE] 199-204",
        "hipStreamWaitEvent 300-301",
    ];
    assert_eq!(slices(&trace), expected);
    assert_eq!(ops(&trace.summary()), ["step[DECODE] 1 1 ?"]);
}

const REPLAYED_OPS: [&str; 5] = [
    "aiter::rms_norm 2 4 72",
    "aten::bmm 2 8 128",
    "aten::linear 2 0 ?",
    "aten::mm 2 2 256",
    "step[DECODE] 2 0 ?",
];

fn two_replays() -> Sample {
    sample(|it| {
        it.origin = 60_000_000;
        it.replay(200, &["gemm", "norm", "gemm"]);
        it.replay(400, &["gemm", "norm", "gemm"]);
    })
}

#[test]
fn a_replay_gets_the_operators_of_its_capture_wherever_that_is() {
    let mut capture = sample(|it| it.capture(0, 2));
    capture.launch("warm_up", 95, 50);
    for name in ["z.json", "capture_traces/bs_2.json", "elsewhere/z.json"] {
        let folder = tempfile::tempdir().unwrap();
        let paths = [
            two_replays().save(folder.path(), "a.json"),
            capture.save(folder.path(), name),
        ];
        let summary = summary_of(&[&paths[1], &paths[0]]).unwrap();
        assert_eq!(
            (ops(&summary), summary.time.dispatches),
            (REPLAYED_OPS.map(String::from).into(), 6)
        );
        if !name.starts_with("elsewhere") {
            assert_eq!(ops(&summary_of(&[folder.path()]).unwrap()), REPLAYED_OPS);
        }
        let alone = summary_of(&[&paths[0]]).unwrap();
        assert_eq!(ops(&alone), ["step[DECODE] 2 14 ?"]);
        assert!(alone.recorded_warnings[0].contains("Profile the capture too"));
    }
    let mut both = two_replays();
    both.capture(0, 2);
    let mut found = ops(&both.summary());
    found.retain(|op| !op.starts_with("capturing"));
    assert_eq!(found, REPLAYED_OPS);
}

/// Each node as `depth name inclusive-microseconds`, with a `?` for an unknown parent.
fn tree(trace: &Sample) -> Vec<String> {
    let nodes = trace.summary().op_tree.unwrap().nodes.into_iter();
    Vec::from_iter(nodes.map(|node| {
        let mark = if node.parent_is_unknown { "?" } else { "" };
        let inclusive_us = node.inclusive.duration_ns / 1000;
        format!("{}{mark} {} {inclusive_us}", node.depth, node.name)
    }))
}

#[test]
fn replayed_operators_nest_as_in_their_capture_within_the_op_that_launched_the_graph() {
    let mut trace = two_replays();
    trace.capture(0, 2);
    let expected = [
        "0 step[DECODE] 14",
        "1 aten::bmm 8",
        "1 aiter::rms_norm 4",
        "1 aten::linear 2",
        "2 aten::mm 2",
    ];
    assert_eq!(tree(&trace), expected);
    let step = trace.summary().op_tree.unwrap().nodes.remove(0);
    assert_eq!(step.inclusive.flops().unwrap().value, 72.0 + 128.0 + 256.0);
}

#[test]
fn like_operators_on_parallel_branches_have_no_known_parent() {
    let trace = sample(|it| {
        it.call("hipStreamBeginCapture", 1, "");
        for (at, branch, kernel) in [
            (10, "left", "relu"),
            (30, "right", "relu"),
            (50, "last", "end"),
        ] {
            it.event("user_annotation", branch, [at, 10], json!({}));
            it.op("aten::relu", [at + 1, 5], json!([[8]]));
            it.call("hipLaunchKernel", at + 2, kernel);
        }
        it.call("hipStreamEndCapture", 80, "");
        it.replay(200, &["end", "relu", "relu"]);
    });
    let expected = [
        "0? aten::relu 6",
        "0 step[DECODE] 1",
        "1 last 1",
        "2 aten::relu 1",
    ];
    assert_eq!(tree(&trace), expected);
}

#[test]
fn a_replay_that_its_capture_does_not_fit_is_unattributed() {
    for (kernels, unknown) in [
        (&["gemm", "norm"][..], 2),
        (&["gemm", "norm", "other"], 3),
        (&["gemm", "norm", "gemm", "gemm"], 4),
        // On parallel branches the two products cannot be told apart.
        (&["norm", "gemm", "gemm"], 2),
    ] {
        let summary = sample(|it| {
            it.capture(0, 2);
            it.replay(200, kernels);
        })
        .summary();
        assert_eq!(
            unattributed(&summary, Unattributed::GraphMismatch),
            unknown,
            "{kernels:?}"
        );
        let costed = summary
            .rows(By::Op)
            .iter()
            .filter(|row| row.flops.value().is_some());
        assert!(
            costed.into_iter().all(|row| row.time.dispatches > 0),
            "{kernels:?}"
        );
    }
}

#[test]
fn a_long_replay_may_lack_its_last_kernel_but_no_other() {
    for (missing, mismatched) in [(99, 0), (50, 99)] {
        let mut trace = Sample::default();
        trace.call("hipStreamBeginCapture", 1, "");
        for place in 0..100 {
            let name = format!("kernel_{place}");
            trace.op("aten::relu", [10 + 5 * place, 4], json!([[8]]));
            trace.call("hipLaunchKernel", 11 + 5 * place, &name);
            if place != missing {
                trace.kernel(&name, 900, [1000 + 5 * place, 1]);
            }
        }
        trace.call("hipStreamEndCapture", 800, "");
        trace.call("hipGraphLaunch", 900, "");
        let summary = trace.summary();
        assert_eq!(
            unattributed(&summary, Unattributed::GraphMismatch),
            mismatched
        );
        assert_eq!(ops(&summary) == ["aten::relu 99 99 792"], mismatched == 0);
    }
}

#[test]
fn captures_that_differ_only_in_shape_give_names_but_no_costs() {
    let mut trace = two_replays();
    trace.capture(0, 2);
    trace.capture(100, 4);
    let summary = trace.summary();
    assert!(ops(&summary).contains(&"aten::mm 2 2 ?".into()));
    assert!(summary.recorded_warnings[0].contains("batch size"));
}

#[test]
fn a_folders_latest_run_is_one_trace_of_each_rank() {
    let folder = tempfile::tempdir().unwrap();
    for (run, rank) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let trace = sample(|it| {
            (it.rank, it.origin) = (Some(rank), run * 10_000_000 + u64::from(rank) * 4_000_000);
            it.launch("gemm", 1, 10 * run + 1);
        });
        trace.save(folder.path(), &format!("{}-TP-{rank}.trace.json", 9 - run));
    }
    let summary = summary_of(&[folder.path()]).unwrap();
    let ranks = Vec::from_iter(summary.processes.iter().map(|each| each.process.rank));
    assert_eq!(
        (ranks, summary.time.duration_ns),
        (vec![Some(0), Some(1)], 22_000)
    );

    let apart = tempfile::tempdir().unwrap();
    for rank in [0, 1] {
        let trace = sample(|it| {
            it.rank = Some(rank);
            it.launch("gemm", 1, 1);
        });
        trace.save(apart.path(), &format!("rank{rank}/trace.json"));
    }
    assert_eq!(summary_of(&[apart.path()]).unwrap().processes.len(), 2);

    let other = tempfile::tempdir().unwrap();
    let copies = ["a/x.json", "b/y.json"].map(|name| eager().save(other.path(), name));
    assert_eq!(
        ops(&summary_of(&[&copies[0], &copies[1]]).unwrap()),
        EAGER_OPS
    );
}

#[test]
fn a_trace_is_the_same_however_it_was_saved() {
    let text = eager().text();
    let pretty = serde_json::to_string_pretty(&text.parse::<Value>().unwrap()).unwrap();
    let events = Value::from(eager().events).to_string();
    for saved in [
        pretty.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{text}\n\n")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        text.chars().map(|c| c as u8).collect(),
        text.replace('<', "\\u003c")
            .replace('é', "\\u00e9")
            .into_bytes(),
        text.replace("\"stream\":0", "\"stream\":0,\"GB/s\":inf,")
            .into_bytes(),
        text.replace("\"dur\":3,", "\"dur\":3.0e0,").into_bytes(),
        format!("{{\"traceEvents\":{events},\"deviceProperties\":[]}}").into_bytes(),
        events.into_bytes(),
    ] {
        let summary = summary_of_text(&saved).unwrap();
        assert_eq!(ops(&summary), EAGER_OPS);
        assert!(
            summary
                .rows(By::Kernel)
                .iter()
                .any(|row| &*row.key.name == "gemm<é>")
        );
    }
}

#[test]
fn a_damaged_trace_is_refused_with_its_fault() {
    let text = eager().text();
    let mut merged = eager();
    merged.rank = Some(1);
    merged.launch("gemm", 15, 1);
    let nested = format!("\"args\":{{\"a\":{}", "[".repeat(100_000));
    for (damaged, fault) in [
        (text[..text.len() - 1].to_owned(), "cut short"),
        (text[..text.len() / 2].to_owned(), "cut short"),
        (
            text.replacen("\"args\":{", &nested, 1),
            "nested more than 64 deep",
        ),
        (
            text.replace("\"dur\":3,", "\"dur\":3,5,"),
            "damaged at byte",
        ),
        (text.replace("\"dur\":3,", "\"dur\":\"3,5\","), "no number"),
        (text.repeat(2), "more follows"),
        (merged.text(), "several processes"),
    ] {
        let error = summary_of_text(damaged.as_bytes()).unwrap_err();
        assert!(error.contains(fault) && error.contains("a.json"), "{error}");
    }
}

#[test]
fn an_event_that_cannot_be_used_is_not_skipped_in_silence() {
    let text = eager().text();
    assert_eq!(eager().summary().recorded_warnings, [""; 0]);
    for (from, to, warning) in [
        ("\"dur\":10,", "\"dur\":-1,", "1 event on the host"),
        (
            "\"cat\":\"kernel\"",
            "\"cat\":\"shader\"",
            "2 events on a GPU",
        ),
    ] {
        let summary = summary_of_text(text.replace(from, to).as_bytes()).unwrap();
        assert!(summary.recorded_warnings[0].contains(warning), "{to}");
    }
}

#[test]
fn no_changed_byte_makes_a_trace_panic_or_lose_work() {
    let mut trace = eager();
    trace.capture(100, 2);
    trace.replay(300, &["gemm", "norm", "gemm"]);
    let text = trace.text().into_bytes();
    for place in (0..text.len()).step_by(7) {
        let mut changed = text.clone();
        let bytes = b"09-\"[],\\e";
        changed[place] = bytes[place % bytes.len()];
        fuzz::check_trace(&changed);
        fuzz::check_json(&changed[place.saturating_sub(place % 2 * place)..]);
    }
}
