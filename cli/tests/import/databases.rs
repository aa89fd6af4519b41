//! RPD files, and the SQLite databases that hold no recording.

use rusqlite::Connection;

use crate::support::*;

pub fn database(folder: &Folder, name: &str, statements: &str) {
    let database = Connection::open(folder.path(name)).unwrap();
    database.execute_batch(statements).unwrap();
}

/// Process 10 launches `gemm` within the range `ffn`, and then replays a graph of two kernels.
/// Process 11 makes a copy and meets a barrier.
pub const RPD: &str = "
    CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string);
    CREATE TABLE rocpd_api (id INTEGER PRIMARY KEY, pid, tid, start, end, apiName_id, args_id);
    CREATE TABLE rocpd_op (id INTEGER PRIMARY KEY, gpuId, queueId, start, end, description_id, opType_id);
    CREATE TABLE rocpd_api_ops (api_id, op_id);
    CREATE TABLE rocpd_copyapi (api_ptr_id INTEGER PRIMARY KEY, size, kind);
    CREATE TABLE rocpd_kernelapi (api_ptr_id INTEGER PRIMARY KEY, gridX, gridY, gridZ,
        workgroupX, workgroupY, workgroupZ, groupSegmentSize, privateSegmentSize);
    INSERT INTO rocpd_string VALUES (1, ''), (2, 'UserMarker'), (3, 'ffn'), (4, 'hipLaunchKernel'),
        (5, 'hipGraphLaunch'), (6, 'KernelExecution'), (7, 'Task'), (8, 'gemm'), (9, 'norm'),
        (10, 'CopyHostToDevice'), (11, 'Barrier');
    INSERT INTO rocpd_api VALUES (1, 10, 10, 100, 200, 2, 3), (2, 10, 10, 110, 120, 4, 1),
        (3, 10, 10, 300, 310, 5, 1), (4, 11, 11, 110, 120, 1, 1);
    INSERT INTO rocpd_op VALUES (1, 2, 0, 1000, 1700, 8, 6), (2, 3, 0, 1000, 1050, 1, 10),
        (3, 2, 0, 2000, 2010, 9, 7), (4, 2, 0, 2010, 2030, 9, 7), (5, 3, 0, 2000, 2500, 1, 11);
    INSERT INTO rocpd_api_ops VALUES (2, 1), (4, 2), (3, 3), (3, 4), (4, 5);
    INSERT INTO rocpd_copyapi VALUES (4, 4096, 1);
    INSERT INTO rocpd_kernelapi VALUES (2, 10, 2, 1, 64, 1, 1, 512, 0);";

#[test]
fn rpd_files_give_kernels_graphs_ranges_and_copies() {
    let folder = Folder::new();
    database(&folder, "old.rpd", RPD);
    let schema_3 = "CREATE TABLE rocpd_ustring (id INTEGER PRIMARY KEY, string);
                    INSERT INTO rocpd_ustring VALUES (1, ''), (3, 'ffn');
                    UPDATE rocpd_string SET string = 'another' WHERE id = 3;";
    database(&folder, "new.rpd", &format!("{RPD}{schema_3}"));
    folder.shell("gzip new.rpd");
    for name in ["old.rpd", "new.rpd.gz"] {
        let report = folder.report(&[name, "--split", "shape"]);
        assert_eq!(times(&report, "kernels")["gemm"], (1, 700));
        assert_eq!(times(&report, "kernels")["norm"], (2, 30));
        assert_eq!(dispatches(&report), 3);
        assert_eq!(times(&report, "ops")["ffn"], (1, 700));
        let kernels = rows(&report, "kernels");
        assert_eq!(kernels["gemm"]["shape"], "640x2 / 64");
        assert_eq!(kernels["gemm"]["lds_bytes"], 512);
        assert!(kernels["norm"]["lds_bytes"].is_null());
        assert_eq!(report["copies"][0]["bytes"], 4096);
        assert_eq!(report["processes"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn other_databases_are_refused_with_their_true_cause() {
    let folder = Folder::new();
    let endless = "CREATE VIEW rocpd_kernel_dispatch AS WITH RECURSIVE n(id) AS
        (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT id, 1 tid, 1 start, 2 end FROM n";
    for (name, statements, cause) in [
        ("v1.db", "CREATE TABLE A (KernelName)", "rocprof v1"),
        (
            "c.db",
            "CREATE TABLE compute_workload (id)",
            "the workload's folder",
        ),
        (
            "mail.db",
            "CREATE TABLE letters (id)",
            "neither rocprofv3's nor",
        ),
        (
            "empty.rpd",
            &format!("{RPD} DELETE FROM rocpd_op"),
            "no work on a GPU",
        ),
        ("endless.db", endless, "not a rocpd database"),
    ] {
        database(&folder, name, statements);
        folder.refuse(&["report", name], &[name, cause]);
    }
    let mut bytes = std::fs::read(folder.path("empty.rpd")).unwrap();
    let column = bytes.windows(5).position(|name| name == b"gpuId").unwrap();
    bytes[column] = 0xFF;
    folder.put("changed.rpd", bytes);
    folder.refuse(&["report", "changed.rpd"], &["damaged"]);
    folder.shell("head -c 9000 empty.rpd > cut.rpd");
    folder.refuse(&["report", "cut.rpd"], &["cut short"]);
}
