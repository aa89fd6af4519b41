//! What the importers tell of the host: the call that launched each piece of work, and the calls
//! and ops before it.

use rooftrace_analysis::import::Inputs;
use rooftrace_analysis::{Error, Silent};
use rooftrace_format::{Event, Interval, LaunchCall, Origin};
use serde_json::json;

use crate::support::*;

#[derive(Debug, Default, PartialEq)]
struct Timeline {
    /// By start, with the thread and the call that launched each.
    work: Vec<(u64, u32, Option<LaunchCall>)>,
    /// Names and times, in the order of the events.
    calls: Vec<(String, u64, u64)>,
    /// A letter for each dispatch, copy, op and call of HIP.
    order: String,
}

impl Timeline {
    /// Also checks that a thread's slices come by their ends, and before the work launched later.
    fn of(path: impl AsRef<std::path::Path>) -> Self {
        let run = Inputs::new([path.as_ref()]).select(&Silent).unwrap();
        let (mut timeline, mut latest_ns) = (Self::default(), foldhash::HashMap::default());
        let read = run.read(&Silent, |event| {
            let mut work = |interval: Interval, origin: Origin| {
                (timeline.work).push((interval.start_ns, origin.tid, origin.call));
                let latest_ns = latest_ns.entry(origin.tid).or_insert(0);
                *latest_ns = (origin.call).map_or(*latest_ns, |it| it.start_ns.max(*latest_ns));
            };
            let (letter, slice) = match event {
                Event::Dispatch(it) => ('d', (work(it.interval, it.origin), None).1),
                Event::Copy(it) => ('c', (work(it.interval, it.origin), None).1),
                Event::Op(op) => ('o', Some((op.tid, op.end_ns))),
                Event::HipCall(call) => {
                    (timeline.calls).push((call.function.into(), call.start_ns, call.end_ns));
                    ('h', Some((call.tid, call.end_ns)))
                }
                _ => return Ok::<_, Error>(()),
            };
            if let Some((tid, end_ns)) = slice {
                assert!(latest_ns.insert(tid, end_ns) <= Some(end_ns), "{event:?}");
            }
            timeline.order.push(letter);
            Ok(())
        });
        read.unwrap();
        timeline.work.sort_by_key(|&(start_ns, ..)| start_ns);
        timeline
    }

    /// How much work has an eager launch, a graph's, and none.
    fn counts(&self) -> [usize; 3] {
        [Some(false), Some(true), None].map(|is_graph| {
            let calls = self
                .work
                .iter()
                .map(|(.., call)| call.map(|it| it.is_graph));
            calls.filter(|&it| it == is_graph).count()
        })
    }

    fn launches(&self) -> Vec<Option<(u64, u64)>> {
        let times = |call: LaunchCall| (call.start_ns, call.end_ns);
        self.work.iter().map(|(.., call)| call.map(times)).collect()
    }
}

#[test]
fn rocprofv3s_csv_files_and_database_give_the_same_launches() {
    let Some(data) = shared("data/emulated-rocprofv3") else {
        return;
    };
    let [csv, database] = ["decode_kernel_trace.csv", "decode_results.db"]
        .map(|name| Timeline::of(format!("{data}/{name}")));
    assert_eq!((csv.counts(), csv.calls.len()), ([29, 0, 0], 12));
    assert_eq!(csv.launches()[4], Some((3119706755135, 3119709345951)));
    assert!(csv.order.starts_with("hdhhdhhdhhdhdod"), "{}", csv.order);
    assert_eq!((csv.work, csv.calls), (database.work, database.calls));
}

#[test]
fn a_thinned_hip_trace_gives_only_the_launches_that_it_has() {
    let Some(data) = shared("data/gfx1151-llamacpp") else {
        return;
    };
    for (run, counts) in [("decode", [3, 24, 117]), ("prefill", [1, 1123, 4])] {
        let timeline = Timeline::of(format!("{data}/{run}_kernel_trace.csv"));
        assert_eq!(timeline.counts(), counts, "{run}");
    }
}

#[test]
fn a_hip_trace_that_is_damaged_or_of_another_run_gives_no_launch_and_costs_no_kernel() {
    let folder = Folder::new();
    let kernels = "Kind,Agent_Id,Queue_Id,Thread_Id,Kernel_Name,Correlation_Id,Start_Timestamp,\
                   End_Timestamp\nKERNEL_DISPATCH,1,1,7,gemm,1,5000,6000\n";
    folder.put("7_kernel_trace.csv", kernels);
    for (launch_end, wait_end, launch, is_damaged) in [
        ("200", 7000, Some((100, 200)), false),
        ("200", 400, None, false),
        ("soon", 7000, None, true),
    ] {
        let calls = format!(
            "Domain,Function,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n\
             HIP_RUNTIME_API,hipLaunchKernel,7,1,100,{launch_end}\n\
             HIP_RUNTIME_API,hipDeviceSynchronize,7,2,300,{wait_end}\n"
        );
        folder.put("7_hip_api_trace.csv", calls);
        assert_eq!(Timeline::of(folder.path("")).launches(), [launch]);
        let report = folder.report(&["."]);
        let warnings = report["warnings"].to_string();
        assert_eq!(dispatches(&report), 1);
        assert_eq!(warnings.contains("7_hip_api_trace.csv"), is_damaged);
    }
}

#[test]
fn rocprofv3s_json_names_its_calls_by_number_and_has_copies_among_its_kernels() {
    let mut process = crate::json::process(7);
    process["strings"]["buffer_records"] = json!([
        {"kind": "NONE", "operations": []},
        {"kind": "HIP_RUNTIME_API", "operations": ["hipGraphLaunch", "hipMemcpy"]}]);
    for (place, operation) in [(0, 1), (1, 0)] {
        let call = &mut process["buffer_records"]["hip_api"][place];
        (call["kind"], call["operation"]) = (1.into(), operation.into());
    }
    let mut sorted = process.clone();
    sorted.sort_all_objects();
    let folder = Folder::new();
    for process in [process, sorted] {
        folder.put("7_results.json", crate::json::file(&[process]));
        let timeline = Timeline::of(folder.path(""));
        let launches = [(510, 520), (510, 520), (910, 920)].map(Some);
        assert_eq!(timeline.launches(), launches);
        assert_eq!((timeline.counts(), &*timeline.order), ([2, 1, 0], "dchod"));
    }
}

#[test]
fn an_rpd_file_gives_launches_and_blocking_calls() {
    let folder = Folder::new();
    let more = "INSERT INTO rocpd_string VALUES (12, 'hipStreamSynchronize');
                INSERT INTO rocpd_api VALUES (5, 10, 10, 210, 290, 12, 1);";
    crate::databases::database(&folder, "a.rpd", &[crate::databases::RPD, more].concat());
    let timeline = Timeline::of(folder.path(""));
    let launches = [Some((110, 120)), None, Some((300, 310)), Some((300, 310))];
    assert_eq!(timeline.launches(), launches);
    assert_eq!((timeline.counts(), &*timeline.order), ([1, 2, 1], "dohddc"));
}

#[test]
fn exports_keep_the_launches_and_a_database_also_the_calls_and_the_nesting() {
    let Some(trace) = shared("data/mi300x-kineto-bert/trace.json.gz") else {
        return;
    };
    let folder = Folder::new();
    for name in ["db/bert.db", "bert.parquet"] {
        std::fs::create_dir_all(folder.path("db")).unwrap();
        folder.succeed(&["export", &trace, "-o", name]);
    }
    let [original, exported] = [trace.clone().into(), folder.path("db")].map(Timeline::of);
    assert_eq!(original.counts(), [61, 0, 0]);
    assert_eq!(original.work, exported.work);
    assert_eq!(original.calls, exported.calls);
    let [before, after] = [&trace, "db"].map(|path| {
        let report = folder.report(&[path]);
        let figures = |row: &serde_json::Value| {
            json!([
                row["name"],
                row["calls"],
                row["inclusive_duration_ns"],
                row["depth"]
            ])
        };
        let mut ops = Vec::from_iter(rows(&report, "ops").into_values().map(figures));
        ops.extend(report["op_tree"].as_array().unwrap().iter().map(figures));
        assert!(report["idle"]["host_ns"].as_u64() > Some(0));
        ops.push(report["idle"].clone());
        ops
    });
    assert_eq!(before, after);

    let query = "select sum(launch_end_ns - launch_start_ns)::bigint, max(launch_kind) \
                 from dispatches";
    let launches = original.launches().into_iter().flatten();
    let total_ns: u64 = launches.map(|(start_ns, end_ns)| end_ns - start_ns).sum();
    if let Some(answers) = duckdb(&folder.path("bert.parquet"), &[query]) {
        assert_eq!(answers, [json!([[total_ns, "eager"]])]);
    }
}
