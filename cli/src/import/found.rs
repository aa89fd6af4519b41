//! Sorts the files of one folder into runs.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use rooftrace_format::Process;

use super::columns::Kind;
use super::recording::{self, Glance, prefix, stem};
use super::run::{Run, Source};
use super::sniff::{self, Content};
use super::table::Table;
use super::{rocpd, say};

/// The files of one folder, by what they hold.
#[derive(Default)]
pub struct Found {
    traces: Vec<(PathBuf, Process)>,
    /// Named as traces, but with no readable process; and why.
    damaged: Vec<(PathBuf, &'static str)>,
    pub databases: Vec<(PathBuf, Glance)>,
    pub tables: Vec<Table>,
}

impl Found {
    pub fn add(&mut self, path: &Path, content: Content) {
        let path = path.to_owned();
        match content {
            Content::Trace(Some(process)) => self.traces.push((path, process)),
            Content::Trace(None) => self.damaged.push((path, "")),
            Content::Other(why) if sniff::is_named_as_trace(&path) => {
                self.damaged.push((path, why));
            }
            Content::Database => match rocpd::glance(&path) {
                Ok(glance) => self.databases.push((path, glance)),
                Err(error) => say(&format!("warning: {error:#}")),
            },
            Content::Table(table) => self.tables.push(*table),
            Content::Other(_) => {}
        }
    }

    /// Adds the tables that belong with the named ones, going by their names.
    pub fn add_neighbours(&mut self, folder: &Path, named: &[PathBuf]) {
        let main = self
            .tables
            .iter()
            .filter(|table| matches!(table.kind, Kind::Dispatches | Kind::Counters));
        let main: Vec<_> = main
            .map(|table| (prefix(&table.path), table.kind))
            .collect();
        let counted = main.iter().any(|(_, kind)| *kind == Kind::Counters);
        if main.is_empty() {
            return;
        }
        for path in entries(folder).unwrap_or_default() {
            let belongs = match stem(&path).as_str() {
                "sysinfo" | "roofline" => true,
                "timestamps" => counted,
                _ => main.iter().any(|(name, _)| *name == prefix(&path)),
            };
            if belongs
                && !named.iter().any(|named| named.file_name() == path.file_name())
                && let Ok(Content::Table(table)) = sniff::content(&path)
                // Another file of the same kind and prefix is a copy, not a companion.
                && !main.contains(&(prefix(&path), table.kind))
            {
                self.tables.push(*table);
            }
        }
    }

    pub fn into_runs(self, folder_name: &str, relative: &Path) -> Result<Vec<Run>> {
        let mut runs = trace_runs(self.traces, self.damaged);
        let name = |path: &Path| match prefix(path) {
            prefix if prefix.is_empty() => folder_name.to_owned(),
            prefix => relative.join(prefix).to_string_lossy().into_owned(),
        };
        let mut foreign = Vec::new();
        for (path, glance) in self.databases {
            foreign.push((name(&path), path.clone(), glance, Source::Rocpd(path)));
        }
        let workload = recording::is_workload(&self.tables);
        if workload {
            // They are the passes again, before rocprof-compute converted them.
            foreign.clear();
        }
        let recordings = recording::group(&self.tables);
        let alone = recordings.len() + foreign.len() == 1;
        for recording in recordings {
            let path = recording
                .main_table()
                .context("a recording has no table")?
                .path
                .clone();
            let name = if workload {
                folder_name.to_owned()
            } else {
                name(&path)
            };
            let glance = if alone {
                Glance::default()
            } else {
                recording.glance()
            };
            foreign.push((name, path, glance, Source::Tables(recording)));
        }
        // An export beside its traces is the same run again.
        foreign.retain(|(_, path, ..)| !runs.iter().any(|run| run.name == prefix(path)));
        runs.extend(foreign_runs(foreign));
        Ok(runs)
    }
}

fn trace_runs(mut traces: Vec<(PathBuf, Process)>, damaged: Vec<(PathBuf, &str)>) -> Vec<Run> {
    traces.sort_by_key(|(_, process)| (process.rank, process.host.clone(), process.pid));
    let mut runs: Vec<Run> = Vec::new();
    for (path, process) in traces {
        let merged = process.producer.ends_with(crate::merge::PRODUCER_SUFFIX);
        let has_id = !merged && !process.run_id.is_empty();
        let name = if has_id {
            process.run_id.clone()
        } else {
            stem(&path)
        };
        let unix_ns = match process.start_unix_ns {
            0 => modified_unix_ns(&path),
            // A merged trace yields to the traces that it was made from.
            start => start - u64::from(merged),
        };
        let run = Run {
            name,
            unix_ns,
            sources: vec![Source::Trace(path, Some(process))],
        };
        match runs.iter_mut().find(|old| old.name == run.name) {
            Some(old) => old.absorb(run),
            None => runs.push(run),
        }
    }
    for (path, why) in damaged {
        // Its name still tells its run, which must then fail, or be incomplete, for want of it.
        let owner = runs
            .iter_mut()
            .find(|run| stem(&path).starts_with(&format!("{}_", run.name)));
        match owner {
            Some(run) => run.sources.push(Source::Trace(path, None)),
            None if why.is_empty() => runs.push(Run {
                name: stem(&path),
                unix_ns: modified_unix_ns(&path),
                sources: vec![Source::Trace(path, None)],
            }),
            None => say(&format!("skipping {}, which {why}", path.display())),
        }
    }
    runs
}

/// Other profilers write no run id, so a run is the processes that ran at the same time.
fn foreign_runs(processes: Vec<(String, PathBuf, Glance, Source)>) -> Vec<Run> {
    let mut runs: Vec<(Run, Vec<Glance>)> = Vec::new();
    for (name, path, glance, source) in processes {
        let is_database = matches!(source, Source::Rocpd(_));
        let mut run = Run {
            name,
            unix_ns: modified_unix_ns(&path),
            sources: vec![source],
        };
        let concurrent = |other: &Glance| {
            glance.tid.is_some() && other.tid.is_some() && glance.overlaps(*other, 0) == Some(true)
        };
        let same_process = |other: &Glance| concurrent(other) && other.tid == glance.tid;
        if let Some((old, glances)) = runs.iter_mut().find(|(_, old)| old.iter().any(concurrent)) {
            if !glances.iter().any(same_process) {
                old.absorb(run);
                glances.push(glance);
                continue;
            }
            // rocprofv3 can write a process in both formats.
            if !is_database && matches!(old.sources[0], Source::Rocpd(_)) {
                continue;
            }
        }
        if runs.iter().any(|(old, _)| old.name == run.name) {
            let file = path.file_name().unwrap_or_default();
            run.name = Path::new(&run.name)
                .with_file_name(file)
                .to_string_lossy()
                .into_owned();
        }
        runs.push((run, vec![glance]));
    }
    runs.into_iter().map(|(run, _)| run).collect()
}

fn modified_unix_ns(path: &Path) -> u64 {
    let modified = path
        .metadata()
        .and_then(|metadata| metadata.modified())
        .ok();
    let since = modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    since.map_or(0, |since| since.as_nanos() as u64)
}

/// Hidden files are left out: they are temporary, or another system's metadata.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let failure = || format!("cannot list {}", folder.display());
    let mut paths = Vec::new();
    for entry in folder.read_dir().with_context(failure)? {
        let entry = entry.with_context(failure)?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}
