//! Works out which of a folder's CSV files one process wrote.

use std::path::{Path, PathBuf};

use super::columns::{Column, Kind};
use super::names::{prefix, stem};
use super::preview::Preview;
use super::progress::Progress;
use super::rocminfo;
use super::table::{Row, Table};

/// The tables of one process, or of the passes of one workload.
#[derive(Clone, Default)]
pub struct Recording {
    pub dispatches: Option<Box<Table>>,
    /// The first gives the dispatches if nothing else does; the others only add counters.
    pub passes: Vec<Table>,
    pub markers: Option<Box<Table>>,
    pub api_calls: Vec<Table>,
    /// Agent info or sysinfo.
    pub gpus: Option<Box<Table>>,
    /// In their place, from rocprof v1.
    pub rocminfo: Option<PathBuf>,
    pub roofline: Option<PathBuf>,
    /// Another run gives the times, so this one need have none.
    pub gives_only_counters: bool,
}

impl Recording {
    pub fn main_table(&self) -> Option<&Table> {
        self.dispatches.as_deref().or(self.passes.first())
    }

    /// The main table comes first.
    pub fn files(&self) -> Vec<&Path> {
        let tables = self.dispatches.as_deref().into_iter().chain(&self.passes);
        let tables = tables.chain(self.markers.as_deref()).chain(&self.api_calls);
        let paths = tables.chain(self.gpus.as_deref()).map(|table| &table.path);
        paths
            .chain(&self.rocminfo)
            .chain(&self.roofline)
            .map(PathBuf::as_path)
            .collect()
    }

    /// A run just before this one may have had the same ids of threads and calls.
    pub fn ran_during(&self, calls: &Table) -> bool {
        (self.main_table()).is_some_and(|main| concurrent(calls, main, 0) != Some(false))
    }

    pub fn preview(&self) -> Preview {
        Preview {
            counted: !self.passes.is_empty(),
            ..self.main_table().map(preview_of_ends).unwrap_or_default()
        }
    }
}

fn preview_of_ends(table: &Table) -> Preview {
    let ends = table.first_row(span).zip(table.last_row(span));
    Preview {
        tid: table.first_row(|row| whole(row, Column::Tid)),
        span_ns: ends.map(|(first, last)| (first.0.min(last.0), first.1.max(last.1))),
        counted: false,
    }
}

/// From every row, which a spreadsheet may have sorted.
fn preview_throughout(table: &Table) -> Preview {
    let mut preview = Preview::default();
    // Faults are left for the real read to report.
    _ = table.for_each_row(&Progress::silent(), |row| {
        span(row).into_iter().for_each(|span| preview.cover(span));
        Ok(())
    });
    preview
}

fn whole(row: &Row<'_>, column: Column) -> Option<u64> {
    row.whole(column).ok().flatten()
}

fn span(row: &Row<'_>) -> Option<(u64, u64)> {
    let time = |column| row.time(column).ok();
    time(Column::Start).zip(time(Column::End))
}

/// Whether two tables cover the same time. The whole of them is read only if their ends say no.
fn concurrent(a: &Table, b: &Table, slack_ns: u64) -> Option<bool> {
    let by = |preview: fn(&Table) -> Preview| preview(a).overlaps(preview(b), slack_ns);
    Some(by(preview_of_ends)? || by(preview_throughout)?)
}

/// Whether a folder's tables are a rocprof-compute workload, which is always one run.
pub fn is_workload(tables: &[Table]) -> bool {
    let has = |kind| tables.iter().any(|table| table.kind == kind);
    let is_pass = |table: &Table| stem(&table.path).contains("pmc_perf");
    has(Kind::Counters) && (has(Kind::Sysinfo) || tables.iter().any(is_pass))
}

/// The recordings among the tables of one folder.
pub fn group(tables: &[Table]) -> Vec<Recording> {
    let of_kind = |kind| tables.iter().filter(move |table| table.kind == kind);
    let mut recordings = Vec::new();
    if is_workload(tables) {
        recordings.push(workload(tables));
    } else {
        recordings.extend(of_kind(Kind::Dispatches).map(|table| Recording {
            dispatches: Some(Box::new(table.clone())),
            ..Recording::default()
        }));
        for counters in of_kind(Kind::Counters) {
            let traced = |recording: &&mut Recording| {
                let trace = recording.dispatches.as_deref();
                trace.is_some_and(|trace| counted_while_traced(counters, trace))
            };
            match recordings.iter_mut().find(traced) {
                Some(recording) => recording.passes.push(counters.clone()),
                None => recordings.push(Recording {
                    passes: vec![counters.clone()],
                    ..Recording::default()
                }),
            }
        }
    }
    let alone = recordings.len() == 1;
    for recording in &mut recordings {
        add_companions(recording, tables, alone);
    }
    recordings
}

fn workload(tables: &[Table]) -> Recording {
    let counters = || tables.iter().filter(|table| table.kind == Kind::Counters);
    let passes: Vec<_> = match counters().find(|table| stem(&table.path) == "pmc_perf") {
        Some(joined) => vec![joined.clone()],
        None => counters().cloned().collect(),
    };
    let timed = passes
        .iter()
        .take(1)
        .any(|pass| pass.header.has(&[Column::Start]));
    let times = tables
        .iter()
        .find(|table| table.kind == Kind::Dispatches && !timed);
    Recording {
        dispatches: times.cloned().map(Box::new),
        passes,
        ..Recording::default()
    }
}

/// A second run with the same `-o` leaves files with the same prefix, so the rows must agree too.
fn counted_while_traced(counters: &Table, trace: &Table) -> bool {
    let tid = |table| preview_of_ends(table).tid;
    let same_thread = || tid(counters).is_some() && tid(counters) == tid(trace);
    prefix(&counters.path) == prefix(&trace.path)
        && concurrent(counters, trace, 0).unwrap_or_else(same_thread)
}

/// `alone` says that the folder has no other recording, so that renamed files can only be its.
fn add_companions(recording: &mut Recording, tables: &[Table], alone: bool) {
    /// Kernels may start a while after the calls that launched them have returned.
    const LAUNCH_SLACK_NS: u64 = 5_000_000_000;

    let Some(main) = recording.main_table().cloned() else {
        return;
    };
    let guid = |table: &Table| {
        table
            .first_row(|row| Some(row.bytes(Column::Guid).to_vec()))
            .filter(|id| !id.is_empty())
    };
    let named_alike = |table: &Table| prefix(&table.path) == prefix(&main.path);
    let mut candidates: Vec<_> = tables
        .iter()
        .filter(|table| alone || named_alike(table))
        .collect();
    candidates.sort_by_key(|table| !named_alike(table));
    let find = |kind| candidates.iter().copied().find(|table| table.kind == kind);
    recording.gpus = find(Kind::Agents)
        .or(find(Kind::Sysinfo))
        .cloned()
        .map(Box::new);
    if recording.gpus.is_none() {
        recording.rocminfo = rocminfo::beside(&main.path);
    }
    recording.roofline = find(Kind::Roofline).map(|table| table.path.clone());

    let same_process = |table: &Table| match (guid(table), guid(&main)) {
        (Some(theirs), Some(ours)) => theirs == ours || named_alike(table),
        _ => {
            let slack_ns = if named_alike(table) {
                LAUNCH_SLACK_NS
            } else {
                0
            };
            concurrent(table, &main, slack_ns) != Some(false)
        }
    };
    let holds_markers = |table: &&Table| {
        table.first_row(|row| {
            Some(
                row.text(Column::Domain)
                    .to_uppercase()
                    .starts_with("MARKER"),
            )
        }) == Some(true)
    };
    let calls = candidates
        .iter()
        .copied()
        .filter(|table| table.kind == Kind::Calls);
    let (markers, api_calls): (Vec<_>, Vec<_>) = calls.partition(holds_markers);
    let markers = markers.into_iter().find(|table| same_process(table));
    recording.markers = markers.cloned().map(Box::new);
    let api_calls = api_calls.into_iter().filter(|table| same_process(table));
    recording.api_calls = api_calls.cloned().collect();
}
