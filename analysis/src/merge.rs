//! Puts the processes of a run on one timeline.

use rooftrace_format::{
    Dispatch, Event, HipCall, Marker, MarkerKind, MemoryCopy, Op, Process, Sensors, StackSample,
};

use crate::clocks::{Clocks, Shift};
use crate::error::Error;
use crate::import::run::{MERGED_SUFFIX, Run};
use crate::observer::Observer;

/// What went into a merged trace.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Merged {
    /// The number of processes.
    pub processes: u64,
    /// The number of dispatches, warm-up included.
    pub dispatches: u64,
    /// Says so if hosts could not be aligned, or a recording was cut short.
    pub warnings: Vec<String>,
}

/// Streams the events of a run, with its hosts aligned by their wall clocks. Durations never
/// change. A [`Writer`](rooftrace_format::Writer) makes one trace of these events.
pub fn for_each_event<E: From<Error>>(
    run: &Run,
    observer: &dyn Observer,
    mut visit: impl FnMut(Event<'_>) -> Result<(), E>,
) -> Result<Merged, E> {
    let mut merger = Merger {
        clocks: Clocks::of(run),
        shift: Shift::default(),
        processes: 0,
        ended: 0,
        is_paused: false,
        dispatches: 0,
    };
    let outcome = run.read(observer, |event| merger.add(event, &mut visit))?;
    if merger.processes == 0 {
        let name = run.name();
        let why = format!("{name} was cut off before its first event; there is nothing to merge");
        return Err(Error::input(why).into());
    }
    if outcome.cut && merger.ended == merger.processes {
        // A file that was cut before its process was named must still make the whole incomplete.
        let unended = Process {
            run_id: run.name().into(),
            ..Process::default()
        };
        merger.add(Event::Process(&unended), visit)?;
    }
    let mut warnings = Vec::from_iter(merger.clocks.warning());
    if merger.ended < merger.processes {
        warnings.push(format!(
            "{} of the recordings did not end in good order, so the trace is incomplete",
            merger.processes - merger.ended
        ));
    }
    Ok(Merged {
        processes: merger.processes,
        dispatches: merger.dispatches,
        warnings,
    })
}

struct Merger {
    clocks: Clocks,
    shift: Shift,
    processes: u64,
    /// Those that ended or, so far, are paused.
    ended: u64,
    is_paused: bool,
    dispatches: u64,
}

impl Merger {
    fn add<R>(&mut self, event: Event<'_>, visit: impl FnOnce(Event<'_>) -> R) -> R {
        let shift = self.shift;
        match event {
            Event::Process(process) => {
                self.processes += 1;
                self.is_paused = false;
                self.shift = self.clocks.shift_for(process);
                let producer = process.producer.trim_end_matches(MERGED_SUFFIX);
                visit(Event::Process(&Process {
                    start_ns: self.shift.time(process.start_ns),
                    kept_from_ns: match process.kept_from_ns {
                        0 => 0,
                        time_ns => self.shift.time(time_ns),
                    },
                    producer: format!("{producer}{MERGED_SUFFIX}"),
                    ..process.clone()
                }))
            }
            Event::Dispatch(dispatch) => {
                self.dispatches += 1;
                let interval = shift.interval(dispatch.interval);
                visit(Event::Dispatch(&Dispatch {
                    interval,
                    origin: shift.origin(dispatch.origin),
                    ..*dispatch
                }))
            }
            Event::Copy(copy) => {
                let interval = shift.interval(copy.interval);
                visit(Event::Copy(&MemoryCopy {
                    interval,
                    origin: shift.origin(copy.origin),
                    ..*copy
                }))
            }
            Event::HipCall(call) => visit(Event::HipCall(HipCall {
                start_ns: shift.time(call.start_ns),
                end_ns: shift.time(call.end_ns),
                ..call
            })),
            Event::Stack(sample) => {
                let time_ns = shift.time(sample.time_ns);
                visit(Event::Stack(&StackSample { time_ns, ..*sample }))
            }
            Event::Sensors(sensors) => {
                let time_ns = shift.time(sensors.time_ns);
                visit(Event::Sensors(&Sensors {
                    time_ns,
                    ..*sensors
                }))
            }
            Event::Op(op) => {
                let (start_ns, end_ns) = (shift.time(op.start_ns), shift.time(op.end_ns));
                visit(Event::Op(Op {
                    start_ns,
                    end_ns,
                    ..op
                }))
            }
            Event::Marker(marker) => {
                if marker.kind() != MarkerKind::Reset {
                    let is_paused = marker.kind() == MarkerKind::Pause;
                    self.ended = self.ended + u64::from(is_paused) - u64::from(self.is_paused);
                    self.is_paused = is_paused;
                }
                let time_ns = shift.time(marker.time_ns);
                visit(Event::Marker(&Marker { time_ns, ..*marker }))
            }
            timeless => {
                self.ended += u64::from(timeless == Event::End && !self.is_paused);
                visit(timeless)
            }
        }
    }
}
