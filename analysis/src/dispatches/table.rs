//! The dispatches of a run, ready to be visited.

use std::collections::BTreeSet;

use rooftrace_format::Event;
use rooftrace_roofline::releases::Fault;

use super::first_pass::{Details, FirstPass};
use super::records::{DispatchRow, Record};
use super::rows::ProcessRows;
use crate::clocks::Clocks;
use crate::error::Error;
use crate::import::Run;
use crate::observer::Observer;
use crate::process::pass::accumulate;
use crate::process::totals::ProcessTotals;

/// The dispatches of a run since its last reset.
pub struct Dispatches<'a> {
    run: &'a Run,
    observer: &'a dyn Observer,
    processes: Vec<(ProcessTotals, Details)>,
    cut: bool,
}

impl<'a> Dispatches<'a> {
    /// Makes the first pass, which works out the same totals as a report does.
    pub fn read(run: &'a Run, observer: &'a dyn Observer) -> Result<Self, Error> {
        let mut pass = FirstPass::default();
        let outcome = accumulate(run, observer, &mut pass)?;
        Ok(Self {
            run,
            observer,
            processes: pass.processes,
            cut: outcome.cut,
        })
    }

    /// Visits the dispatches that the first pass saw, even if a trace has grown since.
    pub fn for_each<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&DispatchRow<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.for_each_record(|record| match record {
            Record::Dispatch(row) => visit(row),
            _ => Ok(()),
        })
    }

    /// The same, with the processes, copies, ops and calls of HIP among them.
    pub fn for_each_record<E: From<Error>>(
        &self,
        mut visit: impl FnMut(Record<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut clocks = Clocks::of(self.run);
        let mut processes = self.processes.iter().peekable();
        let mut current = None;
        let mut count = 0;
        self.run.read_again(self.observer, |event| {
            match (event, &mut current) {
                (Event::Process(process), _) => {
                    let known = processes.next_if(|(known, _)| known.process == *process);
                    current = known.map(|(totals, details)| {
                        ProcessRows::new(totals, details, clocks.shift_for(process))
                    });
                    if current.is_some() {
                        visit(Record::Process(process))?;
                    }
                }
                (Event::Copy(copy), Some(rows)) => {
                    (rows.copy(copy)).map_or(Ok(()), |row| visit(Record::Copy(&row)))?;
                }
                (Event::Op(op), Some(rows)) => {
                    (rows.op(&op)).map_or(Ok(()), |row| visit(Record::Op(&row)))?;
                }
                (Event::HipCall(call), Some(rows)) => {
                    (rows.hip_call(call)).map_or(Ok(()), |call| visit(Record::HipCall(call)))?;
                }
                (Event::Dispatch(dispatch), Some(rows)) => {
                    if let Some(row) = rows.row(dispatch) {
                        count += 1;
                        visit(Record::Dispatch(&row))?;
                    }
                }
                (_, Some(rows)) => rows.define(event),
                (_, None) => {}
            }
            Ok::<(), E>(())
        })?;
        if count != self.count() {
            let why = "the input was replaced while it was being read; export it again";
            return Err(Error::input(why).into());
        }
        Ok(())
    }

    /// The number of rows.
    pub fn count(&self) -> u64 {
        let times = self.totals().flat_map(|totals| &totals.times);
        times.map(|(_, time)| time.dispatches).sum()
    }

    /// The number of dispatches that were launched before a reset, and so have no row.
    pub fn warm_up_count(&self) -> u64 {
        self.totals().map(|totals| totals.warm_up_dispatches).sum()
    }

    /// The number of records that were lost in recording.
    pub fn lost(&self) -> u64 {
        let lost = self.totals().map(|totals| totals.loss.total());
        lost.fold(0, u64::saturating_add)
    }

    /// Whether every recording ended in good order, or was paused.
    pub fn is_complete(&self) -> bool {
        !self.cut && self.totals().all(|totals| totals.is_whole)
    }

    /// Whether any process ran on the simulated ROCm.
    pub fn is_simulated(&self) -> bool {
        self.totals().any(|totals| totals.process.simulated)
    }

    /// Whether the run has any counter sample.
    pub fn has_counters(&self) -> bool {
        let mut samples = (self.processes.iter()).flat_map(|(_, details)| details.samples.values());
        samples.any(|samples| !samples.values.is_empty())
    }

    /// The warnings that the recordings hold, each once.
    pub fn warnings(&self) -> BTreeSet<&str> {
        let all = self.totals().flat_map(|totals| &totals.warnings);
        all.map(String::as_str).collect()
    }

    /// Whether the counters may miss memory traffic, through [`Fault::HalfOfCacheCounted`].
    pub fn counters_miss_traffic(&self) -> bool {
        let is_affected = |totals: &ProcessTotals| {
            let versions = totals.process.versions();
            (totals.gpus.iter())
                .any(|each| versions.has_on(Fault::HalfOfCacheCounted, &each.gpu.arch))
        };
        self.totals().any(is_affected) && self.has_counters()
    }

    pub(super) fn totals(&self) -> impl Iterator<Item = &ProcessTotals> {
        self.processes.iter().map(|(totals, _)| totals)
    }
}
