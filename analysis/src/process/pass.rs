//! The pass over a run's events that gives each process its own accumulator.

use rooftrace_format::Event;
use rooftrace_format::totals::Totals;

use super::accumulator::{Accumulator, Texts};
use super::totals::ProcessTotals;
use crate::error::Error;
use crate::import::run::{ReadOutcome, Run};
use crate::observer::Observer;

pub trait ProcessSink {
    /// A process begins.
    fn begin(&mut self) {}

    /// Hands `add` what the totals should have of an event.
    #[inline(always)]
    fn select(&mut self, event: Event<'_>, mut add: impl FnMut(Event<'_>)) {
        add(event)
    }

    /// Sees an event of the current process, after it was added to `totals`.
    #[inline]
    fn event(&mut self, _event: Event<'_>, _totals: &Totals) {}

    /// Takes the totals as recorded, just before their process. They may be large, so by default
    /// they are dropped.
    fn recorded(&mut self, _totals: Totals) {}

    /// Takes a process that has been read to its end.
    fn process(&mut self, process: ProcessTotals) -> Result<(), Error>;
}

pub fn accumulate(
    run: &Run,
    observer: &dyn Observer,
    sink: &mut impl ProcessSink,
) -> Result<ReadOutcome, Error> {
    let mut current = None;
    let mut wanted = Wanted {
        window: run.window(),
        ..Wanted::default()
    };
    let mut texts = Texts::default();
    let outcome = run.read(observer, |event| {
        match (event, &mut current) {
            (Event::Process(process), _) => {
                finish(&mut current, false, &mut wanted, sink)?;
                current = Some(Accumulator::new(process.clone()));
                sink.begin();
            }
            (_, None) => return Err(Error::input("an event comes outside any process")),
            (Event::End, _) => finish(&mut current, true, &mut wanted, sink)?,
            (_, Some(accumulator)) => {
                sink.select(event, |event| accumulator.add(event, &mut texts));
                sink.event(event, accumulator.totals());
            }
        }
        Ok(())
    })?;
    finish(&mut current, false, &mut wanted, sink)?;
    wanted.check(run)?;
    Ok(outcome)
}

/// The window that was asked for, and those that were found.
#[derive(Default)]
struct Wanted {
    window: Option<u32>,
    is_found: bool,
    lowest_and_highest: Option<(u32, u32)>,
}

impl Wanted {
    fn look_in(&mut self, process: &mut ProcessTotals) {
        let latest = process.windows.last().map(|window| window.number);
        for window in &process.windows {
            let number = window.number;
            let (lowest, highest) = self.lowest_and_highest.unwrap_or((number, number));
            self.lowest_and_highest = Some((lowest.min(number), highest.max(number)));
            if self.window == Some(number) {
                self.is_found = true;
                let may_await_records = process.in_flight.count > 0 && Some(number) == latest;
                process.is_whole |= window.end_ns.is_some() && !may_await_records;
            }
        }
    }

    fn check(&self, run: &Run) -> Result<(), Error> {
        let Some(window) = self.window.filter(|_| !self.is_found) else {
            return Ok(());
        };
        let choices = match self.lowest_and_highest {
            None => "it was paused throughout".into(),
            Some((only, highest)) if only == highest => format!("it holds only window {only}"),
            Some((lowest, highest)) => format!("choose from {lowest} to {highest}"),
        };
        let name = rooftrace_format::printable(run.name());
        Err(Error::NoMatch(format!(
            "run {name} has no window {window}; {choices}"
        )))
    }
}

#[cold]
fn finish(
    current: &mut Option<Accumulator>,
    ended: bool,
    wanted: &mut Wanted,
    sink: &mut impl ProcessSink,
) -> Result<(), Error> {
    let Some(accumulator) = current.take() else {
        return Ok(());
    };
    let (mut process, recorded) = accumulator.finish(ended);
    wanted.look_in(&mut process);
    sink.recorded(recorded);
    sink.process(process)
}
