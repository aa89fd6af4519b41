//! What the second pass needs to know of each process.

use foldhash::HashMap;
use rooftrace_format::totals::{LaunchConfig, Totals};
use rooftrace_format::{Event, MarkerKind};

use crate::error::Error;
use crate::process::pass::ProcessSink;
use crate::process::totals::ProcessTotals;

#[derive(Default)]
pub struct FirstPass {
    pub processes: Vec<(ProcessTotals, Details)>,
    current: Details,
}

/// What a report has no use for.
#[derive(Default)]
pub struct Details {
    pub recorded: Totals,
    /// How many dispatches the trace holds, and how many of them precede the last reset.
    pub dispatches: u64,
    pub before_reset: u64,
    /// The same for its copies, its ops and its calls of HIP, counted together.
    pub copies_and_ops: u64,
    pub copies_and_ops_before_reset: u64,
    pub samples: HashMap<LaunchConfig, RawSamples>,
}

/// The counter samples of one launch configuration, as they were recorded.
#[derive(Default)]
pub struct RawSamples {
    pub values: Vec<Vec<(String, f64)>>,
    /// How many of its dispatches since the last reset ran in counting windows.
    pub in_windows: usize,
}

impl ProcessSink for FirstPass {
    #[inline]
    fn event(&mut self, event: Event<'_>, totals: &Totals) {
        let details = &mut self.current;
        match event {
            Event::Dispatch(dispatch) => {
                details.dispatches += 1;
                if dispatch.serialised && !dispatch.origin.before_reset {
                    let config =
                        totals.launch_config(dispatch.gpu, dispatch.kernel, dispatch.shape);
                    details.samples.entry(config).or_default().in_windows += 1;
                }
            }
            Event::Copy(_) | Event::Op(_) | Event::HipCall(_) => details.copies_and_ops += 1,
            Event::Counters(sample) => {
                let config = totals.launch_config(sample.gpu, sample.kernel, sample.shape);
                let samples = details.samples.entry(config).or_default();
                samples.values.push(sample.values.clone());
            }
            Event::Marker(marker) if marker.kind() == MarkerKind::Reset => {
                details.before_reset = details.dispatches;
                details.copies_and_ops_before_reset = details.copies_and_ops;
                (details.samples.values_mut()).for_each(|samples| samples.in_windows = 0);
            }
            _ => {}
        }
    }

    fn recorded(&mut self, totals: Totals) {
        self.current.recorded = totals;
    }

    fn process(&mut self, totals: ProcessTotals) -> Result<(), Error> {
        let details = std::mem::take(&mut self.current);
        self.processes.push((totals, details));
        Ok(())
    }
}
