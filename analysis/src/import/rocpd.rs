//! Streams a rocpd database, rocprofv3's default output, as the events of its processes.
//!
//! It reads the `rocpd_*` views, which stand for the tables of every process in the file and
//! change less between releases than the convenience views do.

use std::path::Path;

use anyhow::{Result, bail};
use foldhash::HashMap;
use rooftrace_format::{CopyDirection, Gpu, Interval, LaunchCall, LaunchShape, OpRole, Process};
use rusqlite::{Connection, Row};
use serde::Deserialize;

use super::agent::Agent;
use super::emitter::{Caller, Emitter, Launch};
use super::host_calls::{CallList, HostCalls};
use super::markers::{Call, CallId, Markers, Ranges};
use super::names::prefix;
use super::preview::Preview;
use super::progress::{Progress, size_bytes};
use super::sample::Sample;
use super::sqlite::{has_table, interval, small, text, three, whole};
use super::visit::Visit;

pub fn preview(database: &Connection, path: &Path) -> Result<Preview> {
    let end = |order: &str| {
        let query = format!(
            "SELECT tid, start, end FROM rocpd_kernel_dispatch ORDER BY id {order} LIMIT 1"
        );
        let take = |row: &Row<'_>| Ok((whole(row, 0)?, whole(row, 1)?, whole(row, 2)?));
        database.query_row(&query, [], take)
    };
    match end("ASC").and_then(|first| Ok((first, end("DESC")?))) {
        Ok((first, last)) => Ok(Preview {
            tid: Some(first.0),
            span_ns: Some((first.1.min(last.1), first.2.max(last.2))),
            counted: has_counters(database)?,
        }),
        Err(rusqlite::Error::QueryReturnedNoRows) => bail!(
            "{} holds no dispatches; run rocprofv3 with --kernel-trace",
            path.display()
        ),
        Err(error) => Err(error.into()),
    }
}

/// rocprof-sys keeps its samples of power and clocks in the same table.
fn has_counters(database: &Connection) -> rusqlite::Result<bool> {
    let query = "SELECT 1 FROM rocpd_pmc_event
                 WHERE event_id IN (SELECT event_id FROM rocpd_kernel_dispatch)";
    Ok(has_table(database, "rocpd_pmc_event")? && database.prepare(query)?.exists([])?)
}

pub fn read(
    database: &Connection,
    path: &Path,
    progress: &Progress<'_>,
    visit: &mut Visit<'_>,
) -> Result<()> {
    let count = "SELECT count(*) FROM rocpd_kernel_dispatch";
    let dispatches = database.query_row(count, [], |row| whole(row, 0))?;
    let bytes_per_dispatch = size_bytes(path) / dispatches.max(1);
    let mut query = database.prepare(
        "SELECT P.guid, P.id, P.pid, P.start, P.command, N.hostname, P.extdata
         FROM rocpd_info_process P
         LEFT JOIN rocpd_info_node N ON N.id = P.nid AND N.guid = P.guid",
    )?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let tables = Tables {
            database,
            guid: row.get(0)?,
            process: row.get(1)?,
        };
        let details: ProcessDetails = json(row, 6)?;
        let process = Process {
            rank: details.rank,
            simulated: details.simulated,
            pid: small(row, 2)?,
            start_ns: whole(row, 3)?,
            program: text(row, 4)?,
            host: text(row, 5)?,
            run_id: prefix(path),
            producer: "rocprofv3".into(),
            ..Process::default()
        };
        let (markers, calls) = tables.regions()?;
        let mut emitter = Emitter::begin(&process, markers, calls, visit)?;
        let tick = || progress.advance(bytes_per_dispatch);
        tables.work(&tables.gpus()?, &mut emitter, tick)?;
        emitter.end()?;
    }
    Ok(())
}

/// The rows of one process.
struct Tables<'a> {
    database: &'a Connection,
    guid: String,
    process: i64,
}

type Gpus = HashMap<u64, Gpu>;

impl Tables<'_> {
    /// `query` names the table that belongs to the process `T`, and ends before its `WHERE`.
    fn for_each(&self, query: &str, mut visit: impl FnMut(&Row<'_>) -> Result<()>) -> Result<()> {
        let mut query = self
            .database
            .prepare(&format!("{query} WHERE T.guid = ?1 AND T.pid = ?2"))?;
        let mut rows = query.query((&self.guid, self.process))?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }

    fn regions(&self) -> Result<(Markers, HostCalls)> {
        let regions = |category: &str| {
            format!(
                "SELECT E.stack_id, T.tid, T.start, T.end, E.extdata, N.string FROM rocpd_region T
                 JOIN rocpd_event E ON E.id = T.event_id AND E.guid = T.guid
                 JOIN rocpd_string N ON N.id = T.name_id AND N.guid = T.guid
                 JOIN rocpd_string C ON C.id = E.category_id AND C.guid = T.guid
                     AND C.string {category}"
            )
        };
        let call = |row: &Row<'_>| -> Result<Call> {
            let Interval { start_ns, end_ns } = interval(row, 2)?;
            Ok(Call {
                id: call_id(row, 0)?,
                tid: small(row, 1)?,
                start_ns,
                end_ns,
            })
        };
        let mut ranges = Ranges::default();
        self.for_each(&regions("GLOB 'MARKER_CORE*'"), |row| {
            let details: RangeDetails = json(row, 4)?;
            let role = match details.continued {
                true => OpRole::Continuation,
                false => OpRole::Call,
            };
            ranges.add_in_role(&details.message.unwrap_or(text(row, 5)?), call(row)?, role);
            Ok(())
        })?;
        let (mut markers, mut calls) = (ranges.nest(), CallList::default());
        let categories = match markers.is_empty() {
            true => "GLOB 'H[IS][PA]_*'",
            false => "NOT GLOB 'MARKER*'",
        };
        self.for_each(&regions(categories), |row| {
            let call = call(row)?;
            markers.place(call);
            calls.add(&text(row, 5)?, call);
            Ok(())
        })?;
        Ok((markers, calls.finish()))
    }

    fn gpus(&self) -> Result<Gpus> {
        let mut gpus = Gpus::default();
        let query = "SELECT id, type, type_index, absolute_index, name, product_name, extdata
                     FROM rocpd_info_agent T";
        self.for_each(query, |row| {
            if text(row, 1)? != "GPU" {
                return Ok(());
            }
            let gpu = Gpu {
                node: small(row, 3)?,
                arch: text(row, 4)?,
                product: text(row, 5)?,
                ..json::<Agent>(row, 6)?.gpu(small(row, 2)?)
            };
            gpus.insert(whole(row, 0)?, gpu);
            Ok(())
        })?;
        Ok(gpus)
    }

    /// By the event of their dispatch. A replay of an earlier dispatch has `None`.
    fn counters(&self) -> Result<HashMap<u64, Option<Sample>>> {
        let mut samples = HashMap::<u64, Option<Sample>>::default();
        let query = "SELECT E.event_id, T.name, E.value FROM rocpd_pmc_event E
                     JOIN rocpd_info_pmc T ON T.id = E.pmc_id AND T.guid = E.guid";
        self.for_each(query, |row| {
            let sample = samples.entry(whole(row, 0)?).or_default();
            let sample = sample.get_or_insert_default();
            if let Some(value) = row.get::<_, Option<f64>>(2)? {
                sample.add_instance(&text(row, 1)?, value);
            }
            Ok(())
        })?;
        if samples.is_empty() {
            return Ok(samples);
        }
        let mut first_events = HashMap::default();
        let query = "SELECT event_id, dispatch_id, kernel_id FROM rocpd_kernel_dispatch T";
        self.for_each(query, |row| {
            let (event, dispatch) = (whole(row, 0)?, (whole(row, 1)?, whole(row, 2)?));
            if !samples.contains_key(&event) {
                return Ok(());
            }
            let first = *first_events.entry(dispatch).or_insert(event);
            if first != event
                && let Some(replay) = samples.insert(event, None).flatten()
                && let Some(Some(sample)) = samples.get_mut(&first)
            {
                sample.add_replay(replay);
            }
            Ok(())
        })?;
        Ok(samples)
    }

    /// Gives the dispatches, with each copy before the first that began after it.
    fn work(&self, gpus: &Gpus, emitter: &mut Emitter<'_, '_>, tick: impl Fn()) -> Result<()> {
        let mut query = self.database.prepare(COPIES)?;
        let mut rows = query.query((&self.guid, self.process))?;
        let mut next = rows.next()?.map(Copy::read).transpose()?;
        let mut copies_until = |time_ns: u64, emitter: &mut Emitter<'_, '_>| -> Result<()> {
            while let Some(copy) = next.take_if(|copy| copy.interval.start_ns <= time_ns) {
                copy.give(gpus, emitter)?;
                next = rows.next()?.map(Copy::read).transpose()?;
            }
            Ok(())
        };
        let mut counters = self.counters()?;
        let query = "SELECT T.start, T.end, T.agent_id, T.queue_id, T.stream_id, T.tid,
                 E.stack_id, T.event_id, T.grid_size_x, T.grid_size_y, T.grid_size_z,
                 T.workgroup_size_x, T.workgroup_size_y, T.workgroup_size_z,
                 T.group_segment_size, T.private_segment_size,
                 S.arch_vgpr_count, S.accum_vgpr_count, S.sgpr_count,
                 coalesce(nullif(S.display_name, ''), S.kernel_name, 'kernel ' || T.kernel_id),
                 T.dispatch_id, R.string, E.extdata
             FROM rocpd_kernel_dispatch T
             LEFT JOIN rocpd_string R ON R.id = T.region_name_id AND R.guid = T.guid
             LEFT JOIN rocpd_event E ON E.id = T.event_id AND E.guid = T.guid
             LEFT JOIN rocpd_info_kernel_symbol S ON S.id = T.kernel_id AND S.guid = T.guid";
        self.for_each(query, |row| {
            tick();
            let values = match counters.remove(&whole(row, 7)?) {
                Some(None) => return Ok(()),
                sample => sample.flatten().map(Sample::into_values),
            };
            let launch = Launch {
                interval: interval(row, 0)?,
                gpu: emitter.agent(whole(row, 2)?, gpus)?,
                queue: small(row, 3)?,
                stream: Some(small(row, 4)?),
                caller: caller(row, 5, 22)?,
                shape: LaunchShape {
                    grid: three(row, 8)?,
                    workgroup: three(row, 11)?,
                    lds_bytes: small(row, 14)?,
                    scratch_bytes: small(row, 15)?,
                },
                kernel: emitter.kernel(&text(row, 19)?, three(row, 16)?)?,
            };
            if launch.interval.duration_ns().is_some() {
                copies_until(launch.interval.start_ns, emitter)?;
            }
            emitter.note_id(whole(row, 20)?);
            emitter.dispatch_in(&text(row, 21)?, &launch, values)
        })?;
        copies_until(u64::MAX, emitter)
    }
}

const COPIES: &str = "SELECT T.start, T.end, T.src_agent_id, T.dst_agent_id, T.size, T.tid,
        E.stack_id, R.string, N.string, E.extdata
    FROM rocpd_memory_copy T
    LEFT JOIN rocpd_string R ON R.id = T.region_name_id AND R.guid = T.guid
    LEFT JOIN rocpd_string N ON N.id = T.name_id AND N.guid = T.guid
    LEFT JOIN rocpd_event E ON E.id = T.event_id AND E.guid = T.guid
    WHERE T.guid = ?1 AND T.pid = ?2 ORDER BY T.start";

/// A row of [`COPIES`].
struct Copy {
    interval: Interval,
    agents: [u64; 2],
    bytes: u64,
    caller: Caller,
    op: String,
    has_direction: bool,
}

impl Copy {
    fn read(row: &Row<'_>) -> Result<Self> {
        Ok(Self {
            interval: interval(row, 0)?,
            agents: [whole(row, 2)?, whole(row, 3)?],
            bytes: whole(row, 4)?,
            caller: caller(row, 5, 9)?,
            op: text(row, 7)?,
            has_direction: text(row, 8)? != "MEMORY_COPY_NONE",
        })
    }

    fn give(self, gpus: &Gpus, emitter: &mut Emitter<'_, '_>) -> Result<()> {
        let Some(mut copy) = emitter.copy_between(self.agents, gpus)? else {
            return Ok(());
        };
        (copy.interval, copy.bytes) = (self.interval, self.bytes);
        if !self.has_direction {
            copy.direction = CopyDirection::Unknown;
        }
        emitter.copy(&self.op, self.caller, copy)
    }
}

/// The event's `stack_id` follows the thread in the row.
fn caller(row: &Row<'_>, tid_place: usize, details_place: usize) -> Result<Caller> {
    let details: WorkDetails = json(row, details_place)?;
    Ok(Caller {
        tid: Some(small(row, tid_place)?),
        id: Some(call_id(row, tid_place + 1)?),
        times: details.launch.map(|launch| LaunchCall {
            start_ns: launch.start,
            end_ns: launch.end,
            is_graph: launch.graph,
        }),
    })
}

/// What an export of rooftrace's adds.
#[derive(Default, Deserialize)]
struct ProcessDetails {
    rank: Option<u32>,
    simulated: bool,
}

#[derive(Default, Deserialize)]
struct RangeDetails {
    message: Option<String>,
    /// From an export of rooftrace's: the range is no call of its op.
    #[serde(default)]
    continued: bool,
}

/// What an export of rooftrace's adds to a dispatch or a copy.
#[derive(Default, Deserialize)]
struct WorkDetails {
    launch: Option<LaunchDetails>,
}

#[derive(Deserialize)]
struct LaunchDetails {
    start: u64,
    end: u64,
    graph: bool,
}

fn json<T: Default + for<'a> Deserialize<'a>>(row: &Row<'_>, place: usize) -> Result<T> {
    Ok(serde_json::from_str(&text(row, place)?).unwrap_or_default())
}

/// What the CSV files call the correlation id is the event's `stack_id` here.
fn call_id(row: &Row<'_>, place: usize) -> rusqlite::Result<CallId> {
    whole(row, place).map(CallId::of)
}
