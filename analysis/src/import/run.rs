//! A run: the files of the processes that ran together.

use std::collections::HashSet;
use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, bail};
use rooftrace_format::{Event, Process, Reader};

use super::join::{Joiner, Passes};
use super::preview::Preview;
use super::progress::Progress;
use super::pytorch::{self, TraceFile};
use super::recording::Recording;
use super::selection::Selection;
use super::visit::Visit;
use super::{database, open, rocprofv3_json, tables};
use crate::error::Error;
use crate::observer::Observer;

/// Ends the `producer` of each process in a merged trace.
pub const MERGED_SUFFIX: &str = ", merged";

/// The files of the processes that ran together. [`Inputs`](super::Inputs) finds it.
#[derive(Clone)]
pub struct Run {
    pub(super) name: String,
    /// When it was recorded or, failing that, when its files were written.
    pub(super) unix_ns: u64,
    pub(super) sources: Vec<Source>,
    /// Other runs, which give only their counters.
    pub(super) passes: Vec<Run>,
    window: Option<u32>,
}

#[derive(Clone)]
pub(super) enum Source {
    /// With its first process, unless the file is too damaged to tell.
    Trace(PathBuf, Option<Process>),
    Database(PathBuf, Preview),
    /// Its preview takes a whole pass, and so waits until it is needed.
    Rocprofv3Json(PathBuf, Arc<OnceLock<Preview>>),
    Tables(Recording),
    PyTorch(TraceFile),
}

impl Source {
    pub(super) fn files(&self) -> Vec<&Path> {
        match self {
            Self::Trace(path, _) | Self::Database(path, _) | Self::Rocprofv3Json(path, _) => {
                vec![path]
            }
            Self::Tables(recording) => recording.files(),
            Self::PyTorch(file) => vec![&file.path],
        }
    }

    pub(super) fn preview(&self) -> Preview {
        match self {
            Self::Database(_, preview) => *preview,
            Self::Rocprofv3Json(path, known) => {
                *known.get_or_init(|| rocprofv3_json::preview(path))
            }
            Self::Tables(recording) => recording.preview(),
            Self::PyTorch(file) => file.preview(),
            _ => Preview::default(),
        }
    }
}

/// How reading a run ended.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ReadOutcome {
    /// A file ended within a chunk, or before its first.
    pub cut: bool,
}

impl Run {
    pub(super) fn of(name: String, unix_ns: u64, source: Source) -> Self {
        Self {
            name,
            unix_ns,
            sources: vec![source],
            passes: Vec::new(),
            window: None,
        }
    }

    /// The run id, or else a name made from that of its files.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Keeps only the work that was launched in this window of each process. They count from 1.
    pub fn in_window(self, window: Option<u32>) -> Self {
        Self { window, ..self }
    }

    /// The window that was asked for.
    pub fn window(&self) -> Option<u32> {
        self.window
    }

    /// Whether the process has its trace open. That can be seen only on its own machine.
    pub(crate) fn is_held_open_by(&self, process: &Process) -> bool {
        let traces = self.sources.iter().filter_map(|source| match source {
            Source::Trace(path, Some(first)) if first.pid == process.pid => {
                path.canonicalize().ok()
            }
            _ => None,
        });
        let traces = Vec::from_iter(traces);
        let descriptors = std::fs::read_dir(format!("/proc/{}/fd", process.pid));
        (descriptors.into_iter().flatten().flatten()).any(|entry| {
            entry
                .path()
                .read_link()
                .is_ok_and(|file| traces.contains(&file))
        })
    }

    /// Every file that is read.
    pub fn files(&self) -> Vec<&Path> {
        let own = self.sources.iter().flat_map(Source::files);
        own.chain(self.passes.iter().flat_map(Self::files))
            .collect()
    }

    /// The ceilings that rocprof-compute measured for this workload.
    pub fn roofline_csv(&self) -> Option<&Path> {
        let of_passes = self.passes.iter().flat_map(|pass| &pass.sources);
        (self.sources.iter().chain(of_passes)).find_map(|source| match source {
            Source::Tables(recording) => recording.roofline.as_deref(),
            _ => None,
        })
    }

    /// The first process of each trace, known without reading the rest.
    pub fn first_processes(&self) -> impl Iterator<Item = &Process> {
        self.sources.iter().filter_map(|source| match source {
            Source::Trace(_, process) => process.as_ref(),
            _ => None,
        })
    }

    /// Streams the events of every process in turn. One that lacks an `End` was cut short.
    ///
    /// The first error of `visit` ends the pass, and is returned as it is.
    pub fn read<E: From<Error>>(
        &self,
        observer: &dyn Observer,
        visit: impl FnMut(Event<'_>) -> Result<(), E>,
    ) -> Result<ReadOutcome, E> {
        self.read_with(&Progress::over(&self.files(), observer), visit)
    }

    /// The same, without repeating the messages of the first pass.
    pub fn read_again<E: From<Error>>(
        &self,
        observer: &dyn Observer,
        visit: impl FnMut(Event<'_>) -> Result<(), E>,
    ) -> Result<ReadOutcome, E> {
        self.read_with(&Progress::over(&self.files(), observer).muted(), visit)
    }

    fn read_with<E: From<Error>>(
        &self,
        progress: &Progress<'_>,
        mut visit: impl FnMut(Event<'_>) -> Result<(), E>,
    ) -> Result<ReadOutcome, E> {
        let mut callers_error = None;
        let outcome = self.read_joined(progress, &mut |event| {
            visit(event).map_err(|error| {
                callers_error = Some(error);
                anyhow!("the caller stopped reading")
            })
        });
        match callers_error {
            Some(error) => Err(error),
            None => Ok(outcome.map_err(Error::input)?),
        }
    }

    fn read_joined(&self, progress: &Progress<'_>, visit: &mut Visit<'_>) -> Result<ReadOutcome> {
        if self.passes.is_empty() {
            return self.read_sources(progress, visit);
        }
        let mut passes = Passes::default();
        for (number, pass) in self.passes.iter().enumerate() {
            pass.as_pass().read_sources(progress, &mut |event| {
                passes.add(number, event);
                Ok(())
            })?;
        }
        let mut joiner = Joiner::new(&passes);
        let outcome = self.read_sources(progress, &mut |event| joiner.pass_on(event, visit))?;
        joiner.finish(&names(&self.passes), progress, visit)?;
        Ok(outcome)
    }

    fn read_sources(&self, progress: &Progress<'_>, visit: &mut Visit<'_>) -> Result<ReadOutcome> {
        let mut seen = HashSet::new();
        let mut cut = false;
        for source in &self.sources {
            match source {
                Source::Trace(path, _) => {
                    cut |= read_trace(path, self.window, progress, &mut seen, visit)?
                }
                Source::Database(path, _) => database::read(path, progress, visit)?,
                Source::Rocprofv3Json(path, _) => rocprofv3_json::read(path, progress, visit)?,
                Source::Tables(recording) => tables::read(recording, progress, visit)?,
                Source::PyTorch(file) => {
                    let mut repeated = false;
                    pytorch::read(file, &self.pytorch_files(), progress, &mut |event| {
                        if let Event::Process(process) = event {
                            repeated = is_repeated(process, &file.path, &mut seen, progress);
                        }
                        if repeated { Ok(()) } else { visit(event) }
                    })?
                }
            }
        }
        Ok(ReadOutcome { cut })
    }

    fn pytorch_files(&self) -> Vec<&TraceFile> {
        let files = self.sources.iter().filter_map(|source| match source {
            Source::PyTorch(file) => Some(file),
            _ => None,
        });
        files.collect()
    }

    pub(super) fn is_foreign(&self) -> bool {
        !matches!(self.sources.first(), Some(Source::Trace(..)))
    }

    /// Whether another profiler ran all its processes under counters.
    pub(super) fn is_counted(&self) -> bool {
        self.sources.iter().all(|source| source.preview().counted)
    }

    /// On its host's clock, as far as a preview tells.
    pub(super) fn last_dispatch_ns(&self) -> Option<u64> {
        let spans = self.sources.iter().filter_map(|it| it.preview().span_ns);
        spans.map(|(_, end_ns)| end_ns).max()
    }

    /// Its own files, to be read even if they have no times.
    pub(super) fn as_pass(&self) -> Self {
        let mut pass = self.clone();
        pass.passes.clear();
        for source in &mut pass.sources {
            if let Source::Tables(recording) = source {
                recording.gives_only_counters = true;
            }
        }
        pass
    }

    /// Whether both may be recordings of one workload. Other profilers' files have only their
    /// names to go by, which differ in a process id or a count if they are repeats.
    pub(super) fn repeats(&self, other: &Self) -> bool {
        let letters = |run: &Self| run.name.replace(|c: char| c.is_ascii_digit(), "");
        match (self.is_foreign(), other.is_foreign()) {
            (false, false) => true,
            (true, true) => letters(self) == letters(other),
            _ => false,
        }
    }

    /// Joins the parts of each run, which may come from several folders. Oldest first.
    pub(super) fn regroup(parts: Vec<Self>) -> Vec<Self> {
        let mut runs: Vec<Self> = Vec::new();
        for part in parts {
            let same = |run: &&mut Self| {
                run.files() == part.files()
                    || (run.name == part.name && run.has_id() && part.has_id())
            };
            match runs.iter_mut().find(same) {
                Some(run) => run.absorb(part),
                None => runs.push(part),
            }
        }
        runs.sort_by(|a, b| (a.unix_ns, &a.name).cmp(&(b.unix_ns, &b.name)));
        runs
    }

    pub(super) fn together(parts: Vec<Self>, observer: &dyn Observer) -> Result<Self> {
        let mut runs = Self::regroup(parts);
        let mut passes = Vec::new();
        if runs.len() > 1 && !runs.iter().all(Self::is_counted) {
            (passes, runs) = runs.into_iter().partition(Self::is_counted);
        }
        if runs.len() > 1 {
            observer.note(&format!(
                "reading {} runs as one, since each was named: {}",
                runs.len(),
                names(&runs)
            ));
        }
        if runs.is_empty() {
            bail!("there is no trace to read");
        }
        let mut whole = runs.remove(0);
        runs.into_iter().for_each(|run| whole.absorb(run));
        whole.add_passes(passes);
        Ok(whole)
    }

    fn add_passes(&mut self, passes: Vec<Self>) {
        for pass in passes {
            if self.passes.iter().all(|old| old.files() != pass.files()) {
                self.passes.push(pass);
            }
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.add_passes(other.passes);
        self.unix_ns = self.unix_ns.max(other.unix_ns);
        for source in other.sources {
            let identity = |source: &Source| source.files().first()?.canonicalize().ok();
            let name = |source: &Source| Some(source.files().first()?.file_name()?.to_owned());
            let known =
                |old: &Source| name(old) == name(&source) && identity(old) == identity(&source);
            if !self.sources.iter().any(known) {
                self.sources.push(source);
            }
        }
    }

    /// Whether the name is a run id rather than a file's name.
    fn has_id(&self) -> bool {
        self.first_processes()
            .any(|first| first.run_id == self.name)
    }
}

/// What tells one recorded process from every other, in whichever file it is found.
type Identity = (String, String, u32, Option<u32>, u64);

fn is_repeated(
    process: &Process,
    path: &Path,
    seen: &mut HashSet<Identity>,
    progress: &Progress<'_>,
) -> bool {
    // A PyTorch trace's run id is only the name of a file.
    let run_id = match pytorch::is_import(process) {
        true => String::new(),
        false => process.run_id.clone(),
    };
    let (pid, start_unix_ns) = (process.pid, process.start_unix_ns);
    let identity = (
        run_id,
        process.host.clone(),
        pid,
        process.rank,
        start_unix_ns,
    );
    let is_repeated = start_unix_ns != 0 && !seen.insert(identity);
    if is_repeated {
        progress.note(&format!(
            "{} holds process {pid} again, as a copy or a merged trace would; it is counted once",
            path.display()
        ));
    }
    is_repeated
}

fn read_trace(
    path: &Path,
    window: Option<u32>,
    progress: &Progress<'_>,
    seen: &mut HashSet<Identity>,
    visit: &mut Visit<'_>,
) -> Result<bool> {
    let failure = || format!("cannot read {}", path.display());
    // A flight recorder replaces its trace, so both passes use one descriptor.
    let mut file = File::open(path).with_context(failure)?;
    let mut selection = Selection::everything();
    if let Some(window) = window {
        let trace = open::unpacked(&file).with_context(failure)?;
        selection = Selection::of_window(window, trace).with_context(failure)?;
        file.rewind().with_context(failure)?;
    }
    let mut reader =
        Reader::with_second_thread(open::unpacked(progress.wrap(file)).with_context(failure)?);
    let (mut repeated, mut empty) = (false, true);
    while let Some(event) = reader.next_event().with_context(failure)? {
        if let Event::Process(process) = event {
            repeated = is_repeated(process, path, seen, progress);
        }
        empty = false;
        match repeated {
            true => selection.pass(event, &mut |_| Ok(()))?,
            false => selection.pass(event, visit)?,
        }
    }
    if empty {
        progress.note(&format!(
            "{} was cut off before its first event",
            path.display()
        ));
    }
    Ok(reader.was_cut() || empty)
}

/// The names of the latest runs, latest first.
pub(super) fn names(runs: &[Run]) -> String {
    const SHOWN: usize = 12;
    let shown: Vec<_> = runs.iter().rev().take(SHOWN).map(Run::name).collect();
    let list = rooftrace_format::printable(&shown.join(", ")).into_owned();
    match runs.len() - shown.len() {
        0 => list,
        older => format!("{list} and {older} older"),
    }
}
