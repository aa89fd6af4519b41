//! `merge`, judged by Perfetto and by the report.

use serde_json::json;

use crate::support::*;
use crate::traces::*;

/// Three ranks with the same ids, on two hosts that booted an hour apart.
fn cluster() -> Folder {
    let folder = Folder::new();
    for (rank, host, uptime_s) in [(0, "a", 100), (1, "b", 3700), (2, "b", 3700)] {
        let trace = Trace::begin("job", host, rank, uptime_s).steps(5).end();
        folder.put(&format!("{host}/job_{rank}.pftrace"), trace);
    }
    folder
}

#[test]
fn hosts_are_aligned_and_no_id_collides() {
    let folder = cluster();
    folder.succeed(&["merge", "a", "b", "-o", "all.pftrace"]);
    let queries = [
        "select p.name, count(*) n, sum(dur) dur, min(ts) ts from slice s
         join process_track t on t.id = s.track_id join process p using (upid)
         where category = 'kernel' group by upid order by 1",
        "select count(*) flows, sum(thread.upid = t.upid) within from flow
         join slice o on o.id = slice_out join thread_track h on h.id = o.track_id
         join thread using (utid)
         join slice i on i.id = slice_in join process_track t on t.id = i.track_id",
    ];
    let Some(answers) = perfetto(&folder.path("all.pftrace"), &queries) else {
        return;
    };
    let rank = |name| json!({"name": name, "n": 10, "dur": 4505, "ts": 3700 * SECOND_NS + 100});
    let names = [
        "serve rank 0 on a",
        "serve rank 1 on b",
        "serve rank 2 on b",
    ];
    assert_eq!(answers[0], json!(names.map(rank)));
    assert_eq!(answers[1], json!([{"flows": 30, "within": 30}]));
}

#[test]
fn a_merged_trace_reports_as_its_parts_and_merges_again() {
    let folder = cluster();
    let parts = folder.report(&["a", "b"]);
    assert_eq!(dispatches(&parts), 30);
    folder.succeed(&["merge", "b", "-o", "b.pftrace"]);
    folder.succeed(&["merge", "a", "b.pftrace", "-o", "all.pftrace"]);
    let whole = folder.report(&["all.pftrace"]);
    for field in ["kernels", "ops", "complete"] {
        assert_eq!(whole[field], parts[field], "{field}");
    }
}

#[test]
fn a_merged_trace_beside_its_parts_is_not_counted_twice() {
    let folder = cluster();
    folder.succeed(&["merge", "b", "-o", "b/all.pftrace"]);
    assert_eq!(dispatches(&folder.report(&["b"])), 20);
    let every_file = ["b/all.pftrace", "b/job_1.pftrace", "b/job_2.pftrace"];
    assert_eq!(dispatches(&folder.report(&every_file)), 20);
}

#[test]
fn a_killed_rank_makes_the_merged_trace_incomplete() {
    for kept_bytes in [0, 20, usize::MAX] {
        let folder = cluster();
        let mut killed = Trace::begin("job", "b", 3, 3700).steps(2).flush();
        killed.truncate(kept_bytes);
        folder.put("b/job_3.pftrace", killed);
        let (_, messages) = folder.succeed(&["merge", "a", "b", "-o", "all.pftrace"]);
        assert!(messages.contains("incomplete"), "{messages}");
        assert_eq!(folder.report(&["all.pftrace"])["complete"], false);
    }
}

#[test]
fn an_input_is_never_overwritten() {
    let folder = cluster();
    folder.refuse(
        &["merge", "b", "-o", "b/job_1.pftrace"],
        &["one of the inputs"],
    );
    assert_eq!(dispatches(&folder.report(&["b"])), 20);
}

#[test]
fn rocprofv3s_database_opens_in_perfetto_with_its_ranges() {
    let Some(database) = shared("data/emulated-rocprofv3/decode_results.db") else {
        return;
    };
    let folder = Folder::new();
    folder.succeed(&["merge", &database]);
    let queries = [
        "select count(*) n, sum(dur) dur from slice where category = 'kernel'",
        "select name, depth, count(*) n from slice where category = 'op' group by 1, 2",
    ];
    let Some(answers) = perfetto(&folder.path("merged.pftrace"), &queries) else {
        return;
    };
    assert_eq!(answers[0], json!([{"n": 29, "dur": 271_868_400}]));
    let op = |(name, depth, n)| json!({"name": name, "depth": depth, "n": n});
    let ops = [("ffn", 1, 6), ("norm", 1, 6), ("step", 0, 3)];
    assert_eq!(answers[1], json!(ops.map(op)));
}
