//! Streams the CSV files of rocprofv3 or rocprof-compute as the events of one process.

use std::hash::BuildHasher;

use anyhow::{Context, Result, bail};
use foldhash::HashSet;
use rooftrace_format::{Event, Interval, LaunchShape, Process};

use super::columns::Column;
use super::counters::Counts;
use super::emitter::{Caller, Emitter, Launch};
use super::gpus::Machine;
use super::host_calls::{CallList, HostCalls};
use super::markers::{Call, CallId, Markers, Ranges};
use super::names::prefix;
use super::progress::Progress;
use super::recording::Recording;
use super::table::{LOST_DIGITS, Row, Table};
use super::text;
use super::visit::Visit;

pub fn read(recording: &Recording, progress: &Progress<'_>, visit: &mut Visit<'_>) -> Result<()> {
    let main = recording.main_table().context("a recording has no table")?;
    // Its rows are counters, which must not pass for dispatches.
    if main.header.has(&[Column::CounterName]) != main.header.has(&[Column::CounterValue]) {
        bail!(
            "{} has only one of the columns Counter_Name and Counter_Value; restore the other",
            main.path.display()
        );
    }
    let is_v1 = is_from_rocprof_v1(main);
    if !main.header.has(&[Column::Start, Column::End]) && !recording.gives_only_counters {
        let flag = if is_v1 {
            "--timestamp on"
        } else {
            "--kernel-trace"
        };
        bail!(
            "{} lacks the Start_Timestamp or End_Timestamp column. Keep the kernel trace or \
             timestamps.csv of the same run beside it, or record again with {flag}",
            main.path.display()
        );
    }
    let machine = match (&recording.gpus, &recording.rocminfo) {
        (Some(table), _) => Machine::read(table, progress)?,
        (None, Some(path)) => Machine::of_rocminfo(path, progress)?,
        (None, None) => Machine::default(),
    };
    let process = describe(recording, main, &machine);
    let mut markers = read_markers(recording, progress)?;
    let (calls, warnings) = read_calls(recording, &mut markers, progress)?;
    let mut reader = Reader {
        emitter: Emitter::begin(&process, markers, calls, visit)?,
        machine,
        progress,
    };
    for warning in warnings {
        reader.emitter.send(Event::Warning(&warning))?;
    }
    let counts = reader.read_counters(recording)?;
    let dispatches = match &recording.dispatches {
        Some(trace) => reader.read_dispatches(trace, &counts)?,
        None => {
            for counted in &counts.dispatches {
                reader
                    .emitter
                    .dispatch(&counted.launch, Some(counts.values(counted)))?;
            }
            if main.header.has(&[Column::DispatchId]) {
                (counts.by_id.keys()).for_each(|&id| reader.emitter.note_id(id));
            }
            counts.dispatches.len()
        }
    };
    if dispatches == 0 {
        bail!("{} has a header but no dispatches", main.path.display());
    }
    reader.emitter.end()
}

fn is_from_rocprof_v1(table: &Table) -> bool {
    table.header.names.iter().any(|name| name == "queue-index")
}

fn describe(recording: &Recording, main: &Table, machine: &Machine) -> Process {
    let tables = [main]
        .into_iter()
        .chain(&recording.passes)
        .chain(recording.markers.as_deref());
    let first = |table: &Table, column| table.first_row(|row| row.small(column).ok()?);
    let pid = tables
        .into_iter()
        .find_map(|table| first(table, Column::Pid));
    let from_compute = !main.header.has(&[Column::Queue]) || !machine.command.is_empty();
    Process {
        // A kernel trace names only threads, and the main thread's id is the process's.
        pid: pid.or_else(|| first(main, Column::Tid)).unwrap_or(0),
        host: machine.host.clone(),
        run_id: prefix(&main.path),
        program: machine.command.clone(),
        start_ns: main
            .first_row(|row| row.time(Column::Start).ok())
            .unwrap_or(0),
        producer: if from_compute {
            "rocprof-compute"
        } else if is_from_rocprof_v1(main) {
            "rocprof"
        } else {
            "rocprofv3"
        }
        .into(),
        ..Process::default()
    }
}

fn read_markers(recording: &Recording, progress: &Progress<'_>) -> Result<Markers> {
    let Some(table) = &recording.markers else {
        return Ok(Markers::default());
    };
    let mut ranges = Ranges::default();
    table.for_each_row(progress, |row| {
        // The other domains pause the profiler and name threads.
        if row
            .text(Column::Domain)
            .to_ascii_uppercase()
            .starts_with("MARKER_CORE")
        {
            ranges.add(&row.text(Column::Function), call(row)?);
        }
        Ok(())
    })?;
    Ok(ranges.nest())
}

/// Places the API calls among the ranges, and keeps those that explain idle time. Also returns
/// warnings: without ranges, a damaged table takes nothing from the times of kernels.
fn read_calls(
    recording: &Recording,
    markers: &mut Markers,
    progress: &Progress<'_>,
) -> Result<(HostCalls, Vec<String>)> {
    let mut calls = CallList::default();
    for table in &recording.api_calls {
        let is_kept = !recording.gives_only_counters && recording.ran_during(table);
        if !is_kept && markers.is_empty() {
            continue;
        }
        let outcome = table.for_each_row(progress, |row| {
            let call = call(row)?;
            markers.place(call);
            if is_kept {
                calls.add(&row.text(Column::Function), call);
            }
            Ok(())
        });
        match outcome {
            Err(error) if recording.markers.is_none() => {
                let warning = format!("the causes of idle time are unknown: {error:#}");
                return Ok((HostCalls::default(), vec![warning]));
            }
            outcome => outcome?,
        }
    }
    Ok((calls.finish(), Vec::new()))
}

fn call(row: &Row<'_>) -> Result<Call> {
    Ok(Call {
        id: call_id(row)?.ok_or_else(|| row.missing(Column::CorrelationId))?,
        tid: row
            .small(Column::Tid)?
            .ok_or_else(|| row.missing(Column::Tid))?,
        start_ns: row.time(Column::Start)?,
        end_ns: row.time(Column::End)?,
    })
}

fn call_id(row: &Row<'_>) -> Result<Option<CallId>> {
    let process = hash(row.bytes(Column::Guid));
    Ok(row.whole(Column::CorrelationId)?.map(|correlation| CallId {
        process,
        correlation,
    }))
}

fn hash(value: impl std::hash::Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

struct Reader<'a, 'v> {
    emitter: Emitter<'a, 'v>,
    machine: Machine,
    progress: &'a Progress<'a>,
}

impl Reader<'_, '_> {
    fn read_dispatches(&mut self, table: &Table, counts: &Counts) -> Result<usize> {
        let mut times = TimeDigits::default();
        let (mut dispatches, mut joined) = (0, HashSet::default());
        table.for_each_row(self.progress, |row| {
            let launch = self.launch(row, Some(&mut times))?;
            let mut values = None;
            if !counts.dispatches.is_empty()
                && let Some(&place) = counts.by_id.get(&dispatch_id(row)?)
                && let counted = &counts.dispatches[place]
                && self.emitter.same_name(counted.launch.kernel, launch.kernel)
            {
                if !joined.insert(place) {
                    // It is a replay for another group of counters.
                    return Ok(());
                }
                values = Some(counts.values(counted));
            }
            // An id only shows what is missing, so a bad one is no reason to refuse the file.
            if let Ok(Some(id)) = row.whole(Column::DispatchId) {
                self.emitter.note_id(id);
            }
            dispatches += 1;
            self.emitter.dispatch(&launch, values)
        })?;
        times.check(table, self.progress)?;
        if joined.len() < counts.dispatches.len() {
            self.emitter.send(Event::Warning(&format!(
                "{} counted dispatches are not in {}, and are left out",
                counts.dispatches.len() - joined.len(),
                table.path.display()
            )))?;
        }
        Ok(dispatches)
    }

    fn read_counters(&mut self, recording: &Recording) -> Result<Counts> {
        let mut counts = Counts::default();
        let mut strays = 0u64;
        for (file, table) in recording.passes.iter().enumerate() {
            let layout = counts.layout(table);
            let gives_times =
                file == 0 && recording.dispatches.is_none() && !recording.gives_only_counters;
            let mut times = TimeDigits::default();
            // The rows of a dispatch are adjacent, and only the first needs parsing in full.
            let mut previous = None;
            table.for_each_row(self.progress, |row| {
                let id = dispatch_id(row)?;
                // The replays of a kernel differ only in their times.
                let marks = [Column::Guid, Column::Pid, Column::Start];
                let pass = hash((file, marks.map(|column| row.bytes(column))));
                let place = match previous {
                    Some((key, place)) if key == (id, pass) => place,
                    _ => {
                        let launch = self.launch(row, gives_times.then_some(&mut times))?;
                        let place = match counts.by_id.get(&id) {
                            Some(&place) => {
                                let first = &counts.dispatches[place].launch;
                                self.is_repeat(first, &launch).then_some(place)
                            }
                            None => (file == 0).then(|| counts.insert(id, launch)),
                        };
                        strays += u64::from(place.is_none());
                        place
                    }
                };
                previous = Some(((id, pass), place));
                place.map_or(Ok(()), |place| counts.add(place, pass, row, &layout))
            })?;
            times.check(table, self.progress)?;
        }
        if strays > 0 {
            self.emitter.send(Event::Warning(&format!(
                "{strays} dispatches of later counter passes match none of the first pass, and \
                 are left out. The program must launch the same kernels in each pass; \
                 `rooftrace run --counters` needs only one"
            )))?;
        }
        Ok(counts)
    }

    fn is_repeat(&self, first: &Launch, later: &Launch) -> bool {
        self.emitter.same_name(first.kernel, later.kernel) && first.shape.grid == later.shape.grid
    }

    /// The times are read only if `times` is there to check them.
    fn launch(&mut self, row: &Row<'_>, times: Option<&mut TimeDigits>) -> Result<Launch> {
        use Column::*;
        let count = |column| row.small(column).map(Option::unwrap_or_default);
        let sizes = |columns: [Column; 3]| -> Result<[u32; 3]> {
            let [x, y, z] = columns.map(|column| row.small(column));
            let (y, z) = (y?.unwrap_or(1), z?.unwrap_or(1));
            Ok(x?.map_or([0; 3], |x| [x, y, z]))
        };
        let mut interval = Interval::default();
        if let Some(times) = times {
            interval = Interval {
                start_ns: row.time(Start)?,
                end_ns: row.time(End)?,
            };
            times.note(interval, row);
        }
        let mut name = row.text(KernelName);
        // No symbol has one, but text that was pasted from a web page does.
        if name.contains('\u{a0}') {
            name = name.replace('\u{a0}', " ").trim().to_owned().into();
        }
        if name.is_empty() {
            return Err(row.missing(KernelName));
        }
        let registers = [count(Vgprs)?, count(AccumVgprs)?, count(Sgprs)?];
        Ok(Launch {
            interval,
            gpu: self
                .emitter
                .gpu(row.bytes(Agent), || self.machine.gpu(row))?,
            queue: count(Queue)?,
            stream: row.small(Stream)?,
            kernel: self
                .emitter
                .kernel(text::restore_formula(&name), registers)?,
            shape: LaunchShape {
                grid: sizes([GridX, GridY, GridZ])?,
                workgroup: sizes([WorkgroupX, WorkgroupY, WorkgroupZ])?,
                lds_bytes: count(Lds)?,
                scratch_bytes: count(Scratch)?,
            },
            caller: Caller {
                tid: row.small(Tid)?,
                id: call_id(row)?,
                times: None,
            },
        })
    }
}

/// The first releases of rocprofv3 numbered only the launching call.
fn dispatch_id(row: &Row<'_>) -> Result<u64> {
    let numbered = row.table.header.has(&[Column::DispatchId]);
    row.required(if numbered {
        Column::DispatchId
    } else {
        Column::CorrelationId
    })
}

/// Notices times whose 16th digit a spreadsheet has made zero. They have one after 12 days' uptime.
#[derive(Default)]
struct TimeDigits {
    /// The offset of the first row with such a time, and that time.
    first: Option<(u64, u64)>,
    round_rows: u64,
    some_exact: bool,
}

impl TimeDigits {
    fn note(&mut self, interval: Interval, row: &Row<'_>) {
        if interval.start_ns < 10u64.pow(15) {
            return;
        }
        self.some_exact |=
            !interval.start_ns.is_multiple_of(10) || !interval.end_ns.is_multiple_of(10);
        self.round_rows += 1;
        self.first.get_or_insert((row.offset, interval.start_ns));
    }

    fn check(&self, table: &Table, progress: &Progress<'_>) -> Result<()> {
        /// Fewer rows may all end in zero by chance, as some GPUs' clocks tick every 10 ns.
        const BEYOND_CHANCE: u64 = 8;
        let Some((offset, time)) = self.first.filter(|_| !self.some_exact) else {
            return Ok(());
        };
        let fault = |verdict: &str| {
            let message = format!("the time {time} ends in 0, as all the others do: {verdict}");
            table.fault_at(offset, &message)
        };
        if table.resaved || self.round_rows >= BEYOND_CHANCE {
            return Err(fault(LOST_DIGITS));
        }
        let doubt = fault("if a spreadsheet saved this file, each duration may be 9 ns off");
        progress.warning(&doubt.to_string());
        Ok(())
    }
}
