//! A rocpd database, as rocprofv3 writes it and AMD's `rocpd` tools read it.

mod agent;
mod schema;

use std::hash::{BuildHasher, RandomState};
use std::io;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use rooftrace_analysis::dispatches::{CopyRow, DispatchRow, Dispatches, OpRow, Record};
use rooftrace_format::{
    CopyDirection, Gpu, HipCall, Interval, LaunchCall, NO_THREAD, OpRole, Process,
};
use rusqlite::{Connection, ToSql, params};
use serde_json::json;

use crate::output::Output;

/// The GPUs follow it.
const CPU_AGENT: u32 = 0;

pub fn write(dispatches: &Dispatches<'_>, out: &mut Output) -> Result<()> {
    let folder = out.folder().map_or_else(std::env::temp_dir, Into::into);
    let failure = || format!("cannot build the database in {}", folder.display());
    let mut draft = tempfile::Builder::new();
    let draft = draft.prefix(".rooftrace-").tempfile_in(&folder);
    let draft = draft.with_context(failure)?;
    let database = Connection::open(std::path::absolute(draft.path())?).with_context(failure)?;
    (database.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN"))
        .with_context(failure)?;
    // Without a journal the draft needs no name, so not even a kill leaves it behind.
    let mut draft = draft.into_file();
    fill(&database, dispatches).map_err(|error| match error.is::<rusqlite::Error>() {
        true => error.context(failure()),
        false => error,
    })?;
    io::copy(&mut draft, out)?;
    Ok(())
}

fn fill(database: &Connection, dispatches: &Dispatches<'_>) -> Result<()> {
    let tables = schema::Tables::create(database, &new_guid())?;
    let mut process_ids = HashSet::default();
    let mut current: Option<ProcessWriter<'_, '_>> = None;
    dispatches.for_each_record(|record| match (record, &mut current) {
        (Record::Process(process), _) => {
            // AMD's views need a process's row id to be unique, although hosts reuse pids.
            let mut id = i64::from(process.pid);
            while !process_ids.insert(id) {
                id += 1 << 32;
            }
            let next = ProcessWriter::new(&tables, process, id)?;
            current.replace(next).map_or(Ok(()), ProcessWriter::finish)
        }
        (Record::Dispatch(row), Some(writer)) => writer.dispatch(row),
        (Record::Copy(row), Some(writer)) => writer.copy(row),
        (Record::Op(row), Some(writer)) => writer.op(row),
        (Record::HipCall(call), Some(writer)) => writer.hip_call(call),
        _ => Ok(()),
    })?;
    current.map_or(Ok(()), ProcessWriter::finish)?;
    Ok(database.execute_batch("COMMIT")?)
}

fn new_guid() -> String {
    let [high, low] = [0, 1].map(|half| RandomState::new().hash_one(half));
    let digits = format!("{high:016x}{low:016x}");
    let groups = [0..8, 8..12, 12..16, 16..20, 20..32];
    groups.map(|group| &digits[group]).join("-")
}

/// A trace does not name the function that launched work, so that call cannot be a region.
fn launch_details(launch: Option<LaunchCall>) -> String {
    launch.map_or_else(
        || "{}".into(),
        |call| {
            let (start, end, graph) = (call.start_ns, call.end_ns, call.is_graph);
            format!(r#"{{"launch":{{"start":{start},"end":{end},"graph":{graph}}}}}"#)
        },
    )
}

/// The agent and the register counts, which tell apart the kernels of one name.
type KernelVariant = (u32, Option<[u32; 3]>);

/// Writes the rows of one process, which all carry its `guid`.
struct ProcessWriter<'a, 'd> {
    tables: &'a schema::Tables<'d>,
    process: Process,
    guid: String,
    node_id: u32,
    process_id: i64,
    strings: HashMap<String, i64>,
    kernels: HashMap<String, Vec<(KernelVariant, i64)>>,
    counters: HashMap<(u32, String), i64>,
    /// The rows that keep the recording's own numbers: agents, threads, queues and streams.
    numbered: HashSet<(&'static str, u32)>,
    last_ids: HashMap<&'static str, i64>,
    span_ns: Option<(i64, i64)>,
}

impl<'a, 'd> ProcessWriter<'a, 'd> {
    fn new(tables: &'a schema::Tables<'d>, process: &Process, process_id: i64) -> Result<Self> {
        let host = foldhash::quality::FixedState::default().hash_one(&process.host);
        let writer = Self {
            tables,
            process: process.clone(),
            guid: new_guid(),
            node_id: host as u32,
            process_id,
            strings: HashMap::default(),
            kernels: HashMap::default(),
            counters: HashMap::default(),
            numbered: HashSet::default(),
            last_ids: HashMap::default(),
            span_ns: None,
        };
        let (id, host) = (writer.node_id, &process.host);
        let columns = "hash, machine_id, system_name, hostname";
        writer.put(
            "info_node",
            id.into(),
            columns,
            params![id, host, "Linux", host],
        )?;
        writer.agent(CPU_AGENT, None)?;
        Ok(writer)
    }

    fn finish(self) -> Result<()> {
        let process = &self.process;
        let (start, end) = self.span_ns.unwrap_or_default();
        let details = json!({"rank": process.rank, "run_id": process.run_id,
                             "producer": process.producer, "simulated": process.simulated});
        let columns = "pid, nid, init, fini, start, end, command, extdata";
        #[rustfmt::skip]
        let values = params![
            process.pid, self.node_id, start, end, start, end, process.program, details.to_string()
        ];
        self.put("info_process", self.process_id, columns, values)
    }

    fn dispatch(&mut self, row: &DispatchRow<'_>) -> Result<()> {
        let (dispatch, shape) = (row.dispatch, row.dispatch.shape);
        let agent = self.gpu(dispatch.gpu, row.gpu)?;
        let kernel = self.kernel(agent, row)?;
        let (tid, queue) = (
            self.thread(dispatch.origin.tid)?,
            self.queue(dispatch.queue)?,
        );
        let stream = self.stream(dispatch.stream.unwrap_or(0))?;
        let (start, end) = self.times(row.aligned);
        let (op, event) = (
            self.string(&row.class.name)?,
            self.event("KERNEL_DISPATCH", &launch_details(row.launch))?,
        );
        let id = self.next_id("kernel_dispatch");
        let sizes = shape.lds_and_scratch_bytes(row.kernel.registers().is_some());
        let (lds, scratch) = sizes.map(Into::into).unzip();
        let ([wx, wy, wz], [gx, gy, gz]) = (shape.workgroup, shape.grid);
        let columns = "nid, pid, tid, agent_id, kernel_id, dispatch_id, queue_id, stream_id, start, \
             end, private_segment_size, group_segment_size, workgroup_size_x, workgroup_size_y, \
             workgroup_size_z, grid_size_x, grid_size_y, grid_size_z, region_name_id, event_id";
        #[rustfmt::skip]
        let values = params![
            self.node_id, self.process_id, tid, agent, kernel, id, queue, stream, start,
            end, scratch, lds, wx, wy, wz, gx, gy, gz, op, event
        ];
        self.put("kernel_dispatch", id, columns, values)?;
        let recorded = |(_, value): &&(String, f64)| value.is_finite() && *value >= 0.0;
        for (name, value) in row.sample.into_iter().flatten().filter(recorded) {
            let (counter, id) = (self.counter(agent, name)?, self.next_id("pmc_event"));
            self.put(
                "pmc_event",
                id,
                "event_id, pmc_id, value",
                params![event, counter, value],
            )?;
        }
        Ok(())
    }

    fn copy(&mut self, row: &CopyRow<'_>) -> Result<()> {
        let gpu = self.gpu(row.copy.gpu, row.gpu)?;
        let (direction, source, target) = match row.copy.direction {
            CopyDirection::Unknown => ("NONE", gpu, gpu),
            CopyDirection::HostToHost => ("HOST_TO_HOST", CPU_AGENT, CPU_AGENT),
            CopyDirection::HostToDevice => ("HOST_TO_DEVICE", CPU_AGENT, gpu),
            CopyDirection::DeviceToHost => ("DEVICE_TO_HOST", gpu, CPU_AGENT),
            CopyDirection::DeviceToDevice => ("DEVICE_TO_DEVICE", gpu, gpu),
        };
        let name = self.string(&format!("MEMORY_COPY_{direction}"))?;
        let (tid, queue, stream) = (
            self.thread(row.copy.origin.tid)?,
            self.queue(0)?,
            self.stream(0)?,
        );
        let (start, end) = self.times(row.aligned);
        let (op, event) = (
            self.string(&row.class.name)?,
            self.event("MEMORY_COPY", &launch_details(row.launch))?,
        );
        let id = self.next_id("memory_copy");
        let columns = "nid, pid, tid, start, end, name_id, dst_agent_id, src_agent_id, size, \
                       queue_id, stream_id, region_name_id, event_id";
        #[rustfmt::skip]
        let values = params![
            self.node_id, self.process_id, tid, start, end, name, target, source,
            row.copy.bytes.cast_signed(), queue, stream, op, event
        ];
        self.put("memory_copy", id, columns, values)
    }

    /// AMD's tools know ops as ROCTx ranges.
    fn op(&mut self, row: &OpRow<'_>) -> Result<()> {
        let (function, tid) = match row.tid {
            NO_THREAD => ("roctxProcessRangeA", 0),
            tid => ("roctxThreadRangeA", tid),
        };
        let mut details = json!({"message": row.class.name});
        if row.role == OpRole::Continuation {
            details["continued"] = true.into();
        }
        let event = self.event("MARKER_CORE_RANGE_API", &details.to_string())?;
        self.region(function, tid, row.aligned, event)
    }

    fn hip_call(&mut self, call: HipCall<'_>) -> Result<()> {
        let event = self.event("HIP_RUNTIME_API_EXT", "{}")?;
        let interval = Interval {
            start_ns: call.start_ns,
            end_ns: call.end_ns,
        };
        self.region(call.function, call.tid, interval, event)
    }

    fn region(&mut self, function: &str, tid: u32, interval: Interval, event: i64) -> Result<()> {
        let (tid, name) = (self.thread(tid)?, self.string(function)?);
        let (start, end) = self.times(interval);
        let id = self.next_id("region");
        let values = params![self.node_id, self.process_id, tid, start, end, name, event];
        self.put(
            "region",
            id,
            "nid, pid, tid, start, end, name_id, event_id",
            values,
        )
    }

    /// Times that cannot be right take no time, as in a report.
    fn times(&mut self, interval: Interval) -> (i64, i64) {
        if interval.duration_ns().is_none() {
            let latest = self.span_ns.map_or(0, |(_, last)| last);
            return (latest, latest);
        }
        let (start, end) = (interval.start_ns as i64, interval.end_ns as i64);
        let (first, last) = self.span_ns.unwrap_or((start, end));
        self.span_ns = Some((first.min(start), last.max(end)));
        (start, end)
    }

    fn event(&mut self, category: &str, details: &str) -> Result<i64> {
        let (category, id) = (self.string(category)?, self.next_id("event"));
        let columns = "category_id, stack_id, parent_stack_id, correlation_id, extdata";
        self.put("event", id, columns, params![category, id, 0, 0, details])?;
        Ok(id)
    }

    fn string(&mut self, text: &str) -> Result<i64> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = self.next_id("string");
        self.put("string", id, "string", params![text])?;
        self.strings.insert(text.to_owned(), id);
        Ok(id)
    }

    fn kernel(&mut self, agent: u32, row: &DispatchRow<'_>) -> Result<i64> {
        let (name, registers) = (&row.kernel.name, row.kernel.registers());
        let mut known = self.kernels.get(name).into_iter().flatten();
        if let Some(&(_, id)) = known.find(|(key, _)| *key == (agent, registers)) {
            return Ok(id);
        }
        let id = self.next_id("info_kernel_symbol");
        let [vgprs, accum_vgprs, sgprs] = [0, 1, 2].map(|kind| Some(registers?[kind]));
        let short = rooftrace_format::short_name(name);
        let details = json!({"kernel_id": id, "formatted_kernel_name": name,
                             "demangled_kernel_name": name, "truncated_kernel_name": short});
        let columns = "nid, pid, code_object_id, kernel_name, display_name, sgpr_count, \
                       arch_vgpr_count, accum_vgpr_count, extdata";
        #[rustfmt::skip]
        let values = params![
            self.node_id, self.process_id, agent, name, name, sgprs,
            vgprs, accum_vgprs, details.to_string()
        ];
        self.put("info_kernel_symbol", id, columns, values)?;
        let namesakes = self.kernels.entry(name.clone()).or_default();
        namesakes.push(((agent, registers), id));
        Ok(id)
    }

    fn counter(&mut self, agent: u32, name: &str) -> Result<i64> {
        let key = (agent, name.to_owned());
        if let Some(&id) = self.counters.get(&key) {
            return Ok(id);
        }
        let id = self.next_id("info_pmc");
        let columns = "nid, pid, agent_id, target_arch, name, symbol, value_type";
        let values = params![
            self.node_id,
            self.process_id,
            agent,
            "GPU",
            name,
            name,
            "ABS"
        ];
        self.put("info_pmc", id, columns, values)?;
        self.counters.insert(key, id);
        Ok(id)
    }

    /// A trace does not tell code objects apart, so each GPU gets one, with the GPU's id.
    fn gpu(&mut self, number: u32, gpu: &Gpu) -> Result<u32> {
        let id = CPU_AGENT + 1 + number;
        if self.numbered.insert(("info_agent", id)) {
            self.agent(id, Some(gpu))?;
            let values = params![self.node_id, self.process_id, id];
            self.put("info_code_object", id.into(), "nid, pid, agent_id", values)?;
        }
        Ok(id)
    }

    fn agent(&self, id: u32, gpu: Option<&Gpu>) -> Result<()> {
        let kind = if gpu.is_some() { "GPU" } else { "CPU" };
        let (node, details) = (agent::node(gpu), agent::details(id, gpu).to_string());
        let (ordinal, arch, product) =
            gpu.map_or((0, "", ""), |it| (it.ordinal, &*it.arch, &*it.product));
        let columns = "nid, pid, type, absolute_index, logical_index, type_index, name, \
                       vendor_name, product_name, user_name, extdata";
        #[rustfmt::skip]
        let values = params![
            self.node_id, self.process_id, kind, node, node, ordinal, arch,
            gpu.map(|_| "AMD"), product, product, details
        ];
        self.put("info_agent", id.into(), columns, values)
    }

    fn thread(&mut self, tid: u32) -> Result<u32> {
        self.define("info_thread", tid, "nid, pid, tid", || tid)
    }

    fn queue(&mut self, queue: u32) -> Result<u32> {
        self.define("info_queue", queue, "nid, pid, name", || {
            format!("Queue {queue}")
        })
    }

    fn stream(&mut self, stream: u32) -> Result<u32> {
        self.define("info_stream", stream, "nid, pid, name", || {
            format!("Stream {stream}")
        })
    }

    fn define<T: ToSql>(
        &mut self,
        table: &'static str,
        id: u32,
        columns: &'static str,
        last_value: impl FnOnce() -> T,
    ) -> Result<u32> {
        if self.numbered.insert((table, id)) {
            let values = params![self.node_id, self.process_id, last_value()];
            self.put(table, id.into(), columns, values)?;
        }
        Ok(id)
    }

    fn next_id(&mut self, table: &'static str) -> i64 {
        let last = self.last_ids.entry(table).or_default();
        *last += 1;
        *last
    }

    fn put(
        &self,
        table: &'static str,
        id: i64,
        columns: &str,
        values: &[&dyn ToSql],
    ) -> Result<()> {
        self.tables.insert(table, (id, &self.guid), columns, values)
    }
}
