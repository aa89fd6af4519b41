//! Streams an RPD file, which rocmProfileData's tracer writes, as the events of its processes.
//!
//! The file calls work on a GPU an op, and links each to the HIP call that launched it. It
//! describes neither the GPUs nor the kernels' registers.

use std::path::Path;

use anyhow::{Result, bail};
use rooftrace_format::{
    CopyDirection, Gpu, Interval, LaunchCall, LaunchShape, MemoryCopy, Process,
};
use rusqlite::{Connection, Row};

use super::emitter::{Caller, Emitter, Launch};
use super::host_calls::{CallList, HostCalls, launches, launches_graph};
use super::markers::{Call, CallId, Markers, Ranges};
use super::names::prefix;
use super::preview::Preview;
use super::progress::{Progress, size_bytes};
use super::sqlite::{has_table, interval, small, text, three, whole};
use super::visit::Visit;

const WORK: &str = "SELECT A.pid, A.tid, A.id, O.start, O.end, O.gpuId, O.queueId,
        T.string, D.string, N.string, C.size, C.kind,
        K.gridX, K.gridY, K.gridZ, K.workgroupX, K.workgroupY, K.workgroupZ,
        K.groupSegmentSize, K.privateSegmentSize, A.start, A.end
    FROM rocpd_op O
    LEFT JOIN (SELECT op_id, min(api_id) AS api_id FROM rocpd_api_ops GROUP BY op_id) L
        ON L.op_id = O.id
    LEFT JOIN rocpd_api A ON A.id = L.api_id
    LEFT JOIN rocpd_string T ON T.id = O.opType_id
    LEFT JOIN rocpd_string D ON D.id = O.description_id
    LEFT JOIN rocpd_string N ON N.id = A.apiName_id
    LEFT JOIN rocpd_copyapi C ON C.api_ptr_id = A.id
    LEFT JOIN rocpd_kernelapi K ON K.api_ptr_id = A.id
    ORDER BY A.pid, O.id";

pub fn preview(database: &Connection, path: &Path) -> Result<Preview> {
    let query = "SELECT count(*), min(start), max(end), (SELECT tid FROM rocpd_api LIMIT 1)
                 FROM rocpd_op";
    let take = |row: &Row<'_>| Ok((whole(row, 0)?, interval(row, 1)?, whole(row, 3)?));
    let (count, span, tid) = database.query_row(query, [], take)?;
    if count == 0 {
        bail!(
            "{} holds no work on a GPU; the tracer writes it when the program exits in good order",
            path.display()
        );
    }
    Ok(Preview {
        tid: Some(tid),
        span_ns: Some((span.start_ns, span.end_ns)),
        counted: false,
    })
}

pub fn read(
    database: &Connection,
    path: &Path,
    progress: &Progress<'_>,
    visit: &mut Visit<'_>,
) -> Result<()> {
    let count = database.query_row("SELECT count(*) FROM rocpd_op", [], |row| whole(row, 0))?;
    let bytes_per_row = size_bytes(path) / count.max(1);
    let grids_are_workgroups = grids_are_workgroups(database)?;
    let mut query = database.prepare(WORK)?;
    let mut rows = query.query([])?;
    let mut next = rows.next()?;
    while let Some(first) = next {
        let pid = whole(first, 0)?;
        let process = Process {
            pid: small(first, 0)?,
            start_ns: whole(first, 3)?,
            run_id: prefix(path),
            producer: "rocmProfileData".into(),
            ..Process::default()
        };
        let (markers, calls) = (markers(database, pid)?, blocking_calls(database, pid)?);
        let mut emitter = Emitter::begin(&process, markers, calls, visit)?;
        while let Some(row) = next
            && whole(row, 0)? == pid
        {
            add_work(row, grids_are_workgroups, &mut emitter)?;
            progress.advance(bytes_per_row);
            next = rows.next()?;
        }
        emitter.end()?;
    }
    Ok(())
}

/// Through roctracer, a grid is as the launch call gave it. Through the SDK, it is in work-items.
fn grids_are_workgroups(database: &Connection) -> Result<bool> {
    let signs_of_roctracer = "SELECT 1 FROM rocpd_string WHERE string = 'hcc_activity_callback'
        UNION ALL SELECT 1 FROM rocpd_kernelapi WHERE gridX < workgroupX AND gridX > 0";
    Ok(database.prepare(signs_of_roctracer)?.exists([])?)
}

/// From a row that begins with a call's id, thread, start and end.
fn call(row: &Row<'_>) -> Result<Call> {
    let Interval { start_ns, end_ns } = interval(row, 2)?;
    Ok(Call {
        id: CallId::of(whole(row, 0)?),
        tid: small(row, 1)?,
        start_ns,
        end_ns,
    })
}

fn blocking_calls(database: &Connection, pid: u64) -> Result<HostCalls> {
    let mut query = database.prepare(
        "SELECT A.id, A.tid, A.start, A.end, N.string FROM rocpd_api A
         JOIN rocpd_string N ON N.id = A.apiName_id WHERE A.pid = ?1",
    )?;
    let mut calls = CallList::default();
    let mut rows = query.query([pid.cast_signed()])?;
    while let Some(row) = rows.next()? {
        calls.add_if_blocking(&text(row, 4)?, call(row)?);
    }
    Ok(calls.finish())
}

fn markers(database: &Connection, pid: u64) -> Result<Markers> {
    // Schema 3 moved the arguments of calls to a table of their own.
    let arguments = match has_table(database, "rocpd_ustring")? {
        true => "rocpd_ustring",
        false => "rocpd_string",
    };
    let mut query = database.prepare(&format!(
        "SELECT A.id, A.tid, A.start, A.end, M.string FROM rocpd_api A
         JOIN {arguments} M ON M.id = A.args_id
         WHERE A.pid = ?1
             AND A.apiName_id IN (SELECT id FROM rocpd_string WHERE string = 'UserMarker')"
    ))?;
    let mut ranges = Ranges::default();
    let mut rows = query.query([pid.cast_signed()])?;
    while let Some(row) = rows.next()? {
        ranges.add(&text(row, 4)?, call(row)?);
    }
    let mut markers = ranges.nest();
    if !markers.is_empty() {
        let mut query = database.prepare(
            "SELECT id, tid, start, end FROM rocpd_api
             WHERE pid = ?1 AND id IN (SELECT api_id FROM rocpd_api_ops)",
        )?;
        let mut rows = query.query([pid.cast_signed()])?;
        while let Some(row) = rows.next()? {
            markers.place(call(row)?);
        }
    }
    Ok(markers)
}

fn add_work(
    row: &Row<'_>,
    grids_are_workgroups: bool,
    emitter: &mut Emitter<'_, '_>,
) -> Result<()> {
    let (kind, description) = (text(row, 7)?, text(row, 8)?);
    // A kernel of a graph is a task.
    let is_kernel = matches!(kind.as_str(), "KernelExecution" | "Task");
    let direction = copy_direction(&kind, whole(row, 11)?);
    if !is_kernel && direction.is_none() {
        return Ok(());
    }
    let number = small(row, 5)?;
    let gpu = emitter.gpu(&number.to_le_bytes(), || {
        Ok(Gpu {
            ordinal: number,
            node: number,
            ..Gpu::default()
        })
    })?;
    let tid = Some(small(row, 1)?).filter(|&tid| tid != 0);
    let (function, Interval { start_ns, end_ns }) = (text(row, 9)?, interval(row, 20)?);
    let caller = Caller {
        tid,
        id: tid.and(Some(CallId::of(whole(row, 2)?))),
        times: launches(&function).then(|| LaunchCall {
            start_ns,
            end_ns,
            is_graph: launches_graph(&function),
        }),
    };
    if let Some(direction) = direction {
        let copy = MemoryCopy {
            interval: interval(row, 3)?,
            gpu,
            direction,
            bytes: whole(row, 10)?,
            ..MemoryCopy::default()
        };
        return emitter.copy("", caller, copy);
    }
    let name = Some(description.as_str()).filter(|name| !name.is_empty());
    let launch = Launch {
        interval: interval(row, 3)?,
        gpu,
        queue: small(row, 6)?,
        stream: None,
        kernel: emitter.kernel(name.unwrap_or("(unnamed kernel)"), [0; 3])?,
        shape: launch_shape(row, &function, grids_are_workgroups)?,
        caller,
    };
    emitter.dispatch(&launch, None)
}

/// `None` for what moves no data, such as a barrier.
fn copy_direction(kind: &str, hip_memcpy_kind: u64) -> Option<CopyDirection> {
    let kind = kind.to_ascii_lowercase().replace('_', "");
    let named = |direction: &CopyDirection| kind.ends_with(&direction.name().replace(' ', ""));
    match kind.as_str() {
        "memcpy" => Some(match hip_memcpy_kind {
            1 => CopyDirection::HostToDevice,
            2 => CopyDirection::DeviceToHost,
            3 => CopyDirection::DeviceToDevice,
            _ => CopyDirection::Unknown,
        }),
        _ if kind.contains("copy") || kind.contains("fill") => Some(
            CopyDirection::ALL
                .into_iter()
                .find(named)
                .unwrap_or_default(),
        ),
        _ => None,
    }
}

fn launch_shape(row: &Row<'_>, launcher: &str, grids_are_workgroups: bool) -> Result<LaunchShape> {
    // One call stands for all the kernels of a graph.
    if launcher.contains("Graph") {
        return Ok(LaunchShape::default());
    }
    let (mut grid, workgroup) = (three(row, 12)?, three(row, 15)?);
    let takes_work_items = matches!(
        launcher,
        "hipExtModuleLaunchKernel" | "hipHccModuleLaunchKernel"
    );
    if grids_are_workgroups && !takes_work_items {
        grid = std::array::from_fn(|axis| grid[axis].saturating_mul(workgroup[axis]));
    }
    Ok(LaunchShape {
        grid,
        workgroup,
        lds_bytes: small(row, 18)?,
        scratch_bytes: small(row, 19)?,
    })
}
