//! Replaces a trace, in one step, by a copy that has its process's samples among its events.

use std::fs::File;
use std::io::{self, Write};
use std::iter::Peekable;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use foldhash::{HashMap, HashSet};
use rooftrace::say;
use rooftrace_format::{Event, Interval, MarkerKind, Origin, Reader, StackSample, Thread, Writer};

use super::frames::Role;
use super::processes::Sampled;
use super::rings::PERIOD_NS;
use super::spool::Entry;
use crate::attach::process::Process;
use crate::output::Output;

const NO_SAMPLES: &str = "a process has no stack samples: it ran too briefly, in a container of its \
    own, or with raised privileges. Run `rooftrace run --cpu` inside its container, and as its user";
const NO_PYTHON_FRAMES: &str = "the stack samples name no Python function: use Python 3.12 or later, \
    without -E and -I, and leave PYTHONPERFSUPPORT unset";
const EXIT_POLL: Duration = Duration::from_millis(20);
/// The first byte of a chunk. A file that ends with it reads as cut off.
const CUT_CHUNK: &[u8] = b"\x0a";

/// What must be known of a trace before its samples can be chosen.
#[derive(Default)]
struct Outline {
    pid: u32,
    start_ns: u64,
    /// In order. The last may have no end.
    pauses: Vec<Range<u64>>,
    named_threads: HashSet<u32>,
    has_work: bool,
    has_end: bool,
}

impl Outline {
    fn read(trace: &Path) -> Result<Self> {
        let (mut reader, mut outline) = (Reader::new(File::open(trace)?), Self::default());
        while let Some(event) = reader.next_event()? {
            match event {
                Event::Process(it) => (outline.pid, outline.start_ns) = (it.pid, it.start_ns),
                // A paused start is marked a little late, but its window tells of it.
                Event::Period(it) if it.last.window == 0 && outline.pauses.is_empty() => {
                    outline.pauses.push(0..u64::MAX)
                }
                Event::Thread(thread) => _ = outline.named_threads.insert(thread.tid),
                Event::Dispatch(_) | Event::Copy(_) => outline.has_work = true,
                Event::Marker(marker) => {
                    let open = outline.pauses.last_mut().filter(|it| it.end == u64::MAX);
                    match (marker.kind(), open) {
                        (MarkerKind::Pause, None) => outline.pauses.push(marker.time_ns..u64::MAX),
                        (MarkerKind::Resume, Some(open)) => open.end = marker.time_ns,
                        _ => {}
                    }
                }
                Event::End => outline.has_end = true,
                _ => {}
            }
        }
        Ok(outline)
    }

    fn was_recording_at(&self, time_ns: u64) -> bool {
        let next = self.pauses.partition_point(|pause| pause.end <= time_ns);
        self.pauses
            .get(next)
            .is_none_or(|pause| time_ns < pause.start)
    }
}

/// When the thread that asked for this work had stopped doing other things, at the latest.
fn launch_ns(origin: Origin, interval: Interval) -> u64 {
    let start_ns = interval.duration_ns().map_or(0, |_| interval.start_ns);
    origin.call.map_or(start_ns, |call| call.end_ns)
}

struct Interleaver<'a, W, I: Iterator> {
    writer: Writer<W>,
    samples: Peekable<I>,
    sampled: &'a Sampled,
    named_threads: HashSet<u32>,
    /// The trace's number for each node that it has.
    numbers: HashMap<u32, u32>,
}

impl<W: Write, I: Iterator<Item = io::Result<Entry>>> Interleaver<'_, W, I> {
    /// Defines the node's frame, after those of its callers, unless the trace has it.
    fn frame_of(&mut self, node: u32) -> io::Result<u32> {
        if let Some(&number) = self.numbers.get(&node) {
            return Ok(number);
        }
        let frames = &self.sampled.frames;
        let caller = frames
            .caller(node)
            .map(|it| self.frame_of(it))
            .transpose()?;
        self.writer
            .write(Event::Frame(&frames.frame(node, caller)))?;
        let number = self.numbers.len() as u32;
        self.numbers.insert(node, number);
        Ok(number)
    }

    fn write_samples_until(&mut self, end_ns: u64) -> io::Result<()> {
        let is_due = |next: &io::Result<Entry>| !next.as_ref().is_ok_and(|it| it.time_ns > end_ns);
        while let Some(entry) = self.samples.next_if(is_due) {
            let Entry {
                time_ns, tid, node, ..
            } = entry?;
            let Some(node) = node else { continue };
            if self.named_threads.insert(tid)
                && let Some(name) = self.sampled.thread_names.get(&tid).cloned()
            {
                self.writer.write(Event::Thread(&Thread { tid, name }))?;
            }
            let frame = self.frame_of(node)?;
            self.writer.write(Event::Stack(&StackSample {
                time_ns,
                tid,
                frame,
                period_ns: PERIOD_NS,
            }))?;
        }
        Ok(())
    }

    fn write_rest(&mut self, warnings: &[String]) -> io::Result<()> {
        self.write_samples_until(u64::MAX)?;
        let has = |role| (self.numbers.keys()).any(|&node| self.sampled.frames.role(node) == role);
        let own = [
            (self.numbers.is_empty() && warnings.is_empty()).then_some(NO_SAMPLES),
            (has(Role::Interpreter) && !has(Role::Python)).then_some(NO_PYTHON_FRAMES),
        ];
        let mut texts = (warnings.iter().map(String::as_str)).chain(own.into_iter().flatten());
        texts.try_for_each(|text| self.writer.write(Event::Warning(text)))
    }
}

/// Replacing a trace that is still being written would end its recording. Workers often take a
/// moment longer to exit than the command, so they have until `deadline`.
fn outline_once_closed(trace: &Path, deadline: Instant) -> Result<Outline> {
    let outline = Outline::read(trace)?;
    if outline.has_end || !outline.has_work {
        return Ok(outline);
    }
    let has_ended = || Process { pid: outline.pid }.has_ended();
    while !has_ended() && Instant::now() < deadline {
        std::thread::sleep(EXIT_POLL);
    }
    let (has_ended, outline) = (has_ended(), Outline::read(trace)?);
    ensure!(
        has_ended || outline.has_end,
        "its process outlives the command\n  fix: keep the program in the foreground, and let it \
         wait for its workers"
    );
    Ok(outline)
}

/// A trace without GPU work is left as it is.
pub fn add_samples(
    trace: &Path,
    sampled: &Sampled,
    warnings: &[String],
    deadline: Instant,
) -> Result<()> {
    let outline = outline_once_closed(trace, deadline)?;
    if !outline.has_work {
        return Ok(());
    }
    let holds = |entry: &io::Result<Entry>, test: &dyn Fn(&Entry) -> bool| {
        entry.as_ref().map_or(true, test)
    };
    let samples = (sampled.spooled.entries()?)
        .filter(|it| {
            holds(it, &|it| {
                it.pid == outline.pid && it.time_ns >= outline.start_ns
            })
        })
        .take_while(|it| holds(it, &|it| it.node.is_some()))
        .filter(|it| holds(it, &|it| outline.was_recording_at(it.time_ns)));
    let mut samples = samples.peekable();
    // The pid of a process that was never sampled may be another namespace's, and so proves no end.
    if !outline.has_end && samples.peek().is_none() {
        say(&format!("warning: {NO_SAMPLES}"));
        return Ok(());
    }
    let mut output = Output::replacing(trace)?;
    let mut copy = Interleaver {
        writer: Writer::new(&mut output),
        samples,
        sampled,
        named_threads: outline.named_threads.clone(),
        numbers: HashMap::default(),
    };
    let mut reader = Reader::new(File::open(trace)?);
    while let Some(event) = reader.next_event()? {
        match event {
            Event::Dispatch(it) => copy.write_samples_until(launch_ns(it.origin, it.interval))?,
            Event::Copy(it) => copy.write_samples_until(launch_ns(it.origin, it.interval))?,
            Event::Marker(marker) => copy.write_samples_until(marker.time_ns)?,
            Event::End => copy.write_rest(warnings)?,
            _ => {}
        }
        copy.writer.write(event)?;
    }
    if !outline.has_end {
        copy.write_rest(warnings)?;
    }
    copy.writer.flush()?;
    drop(copy);
    if reader.was_cut() {
        output.write_all(CUT_CHUNK)?;
    }
    output.commit_durably()
}
