//! `rooftrace merge`: the processes of a run on one timeline.

mod clocks;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use rooftrace_format::{Dispatch, Event, Marker, MemoryCopy, Op, Process, Writer};

pub use clocks::{Clocks, Shift};

use crate::import::{Inputs, Output};

/// Ends the `producer` of each process in a merged trace.
pub const PRODUCER_SUFFIX: &str = ", merged";

/// Join the traces of a run into one Perfetto timeline
///
/// Hosts are aligned by their wall clocks. Durations never change, so the merged trace gives the
/// same report as its parts.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rooftrace merge rooftrace-out -o all.pftrace     Every rank of the latest run
  rooftrace merge node1/ node2/ -o all.pftrace     Folders copied from two hosts
  rooftrace merge app_results.db -o app.pftrace    A recording by rocprofv3")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,

    /// The trace to write
    #[arg(short, long, value_name = "FILE", default_value = "merged.pftrace")]
    output: PathBuf,
}

pub fn main(args: Args) -> Result<ExitCode> {
    if args.output == Path::new("-") && io::stdout().is_terminal() {
        bail!("a trace is binary; redirect standard output, or give -o a file");
    }
    let run = args.inputs.select()?;
    let mut output = Output::create(&args.output, &run.files())?;
    let mut merger = Merger {
        writer: Writer::new(&mut output),
        clocks: Clocks::of(&run),
        shift: Shift::default(),
        processes: 0,
        ended: 0,
        dispatches: 0,
    };
    let read = run.read(&mut |event| Ok(merger.add(event)?))?;
    if merger.processes == 0 {
        bail!(
            "{} was cut off before its first event; there is nothing to merge",
            run.name()
        );
    }
    if read.cut && merger.ended == merger.processes {
        // A file that was cut before its process was named must still make the whole incomplete.
        merger.add(Event::Process(&Process {
            run_id: run.name().into(),
            ..Process::default()
        }))?;
    }
    merger.writer.flush()?;
    let Merger {
        clocks,
        processes,
        ended,
        dispatches,
        ..
    } = merger;
    output.commit()?;

    clocks.warn_if_unaligned();
    if ended < processes {
        rooftrace::say(&format!(
            "warning: {} of the recordings did not end in good order, so the trace is incomplete",
            processes - ended
        ));
    }
    rooftrace::say(&format!(
        "wrote {} (processes: {processes}, dispatches: {dispatches}); open it at https://ui.perfetto.dev",
        args.output.display()
    ));
    Ok(ExitCode::SUCCESS)
}

struct Merger<'a> {
    /// It keeps the tracks, flows and process ids of each process apart.
    writer: Writer<&'a mut Output>,
    clocks: Clocks,
    shift: Shift,
    processes: u64,
    ended: u64,
    dispatches: u64,
}

impl Merger<'_> {
    fn add(&mut self, event: Event<'_>) -> io::Result<()> {
        let shift = self.shift;
        match event {
            Event::Process(process) => {
                self.processes += 1;
                self.shift = self.clocks.shift_for(process);
                let producer = process.producer.trim_end_matches(PRODUCER_SUFFIX);
                self.writer.write(Event::Process(&Process {
                    start_ns: self.shift.time(process.start_ns),
                    producer: format!("{producer}{PRODUCER_SUFFIX}"),
                    ..process.clone()
                }))
            }
            Event::Dispatch(dispatch) => {
                self.dispatches += 1;
                let interval = shift.interval(dispatch.interval);
                self.writer.write(Event::Dispatch(&Dispatch {
                    interval,
                    ..*dispatch
                }))
            }
            Event::Copy(copy) => {
                let interval = shift.interval(copy.interval);
                self.writer
                    .write(Event::Copy(&MemoryCopy { interval, ..*copy }))
            }
            Event::Op(op) => {
                let (start_ns, end_ns) = (shift.time(op.start_ns), shift.time(op.end_ns));
                self.writer.write(Event::Op(Op {
                    start_ns,
                    end_ns,
                    ..op
                }))
            }
            Event::Marker(marker) => {
                let time_ns = shift.time(marker.time_ns);
                self.writer
                    .write(Event::Marker(&Marker { time_ns, ..*marker }))
            }
            timeless => {
                self.ended += u64::from(timeless == Event::End);
                self.writer.write(timeless)
            }
        }
    }
}
