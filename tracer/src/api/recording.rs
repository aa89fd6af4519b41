//! Starting, steering and ending a recording.

use super::link;
use super::request::{IS_ACTIVE, RESET, Request, SET_PHASE, SET_RECORDING, SUMMARY};
use crate::app::state;
use crate::process::{self, hosted, linked};
use crate::{Error, ErrorKind, Options, Summary};

fn is_preloaded() -> bool {
    link::preloaded(state::load()).is_some() || hosted::is_hosting()
}

/// Loads the SDK and starts to record. The first call must come before the first HIP call, while
/// no other thread uses the environment, which the SDK changes.
///
/// Under `rooftrace run` it joins the recording in progress, whose options hold.
pub fn start(options: Options) -> Result<Recording, Error> {
    hosted::check_that_hooks_work()?;
    let is_joined = is_preloaded();
    match is_joined {
        true => options.validate()?,
        false => linked::start(&options)?,
    }
    Ok(Recording { is_joined })
}

/// Loads the SDK without recording, so that [`start`] may come after the first HIP call.
pub fn prepare(options: Options) -> Result<(), Error> {
    match is_preloaded() {
        true => options.validate(),
        false => linked::prepare(&options),
    }
}

/// A recording in progress. Dropping it finishes it, and prints any error.
#[derive(Debug)]
#[must_use = "the recording ends when this drops"]
pub struct Recording {
    is_joined: bool,
}

impl Recording {
    /// Waits for the last records and closes the trace. Synchronise the GPU first.
    ///
    /// It is an error if no dispatch was recorded. A recording that was joined goes on, and its
    /// launcher judges it; with no launcher, it is an error if no GPU was opened.
    pub fn finish(self) -> Result<Summary, Error> {
        match std::mem::ManuallyDrop::new(self).is_joined {
            true => summary().and_then(hosted::check_that_gpu_was_opened),
            false => linked::finish(),
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // A forked child that never opened a GPU has no recording of its own.
        if !self.is_joined
            && let Err(error) = linked::finish()
            && error.kind() != ErrorKind::NotRecording
        {
            process::report_failure(&error.to_string());
        }
    }
}

/// Whether an op would count now. If not, an engine can skip working out its cost.
#[inline]
pub fn is_active() -> bool {
    !state::ignores_ops(state::load()) && Request::new(IS_ACTIVE, 0).send().number != 0
}

/// Labels what all threads launch from now on, such as `prefill` or `decode`. An empty name
/// stands for no phase.
pub fn set_phase(name: impl AsRef<[u8]>) {
    let texts = [name.as_ref(), b""];
    Request {
        texts,
        ..Request::new(SET_PHASE, 0)
    }
    .send();
}

/// Makes everything launched so far warm-up, which summaries and reports leave out.
pub fn reset() {
    Request::new(RESET, 0).send();
}

/// Stops recording launches. Graphs that are captured meanwhile keep their ops.
pub fn pause() {
    Request::new(SET_RECORDING, 0).send();
}

pub fn resume() {
    Request::new(SET_RECORDING, 1).send();
}

/// Writes all finished work to the trace, and returns the totals so far.
///
/// It waits for the launches so far while their records keep coming: 20 ms for the next, and 5 s
/// in all.
pub fn summary() -> Result<Summary, Error> {
    Request::new(SUMMARY, 0).send().into_summary()
}

/// Writes all finished work to the trace now, which otherwise takes up to 160 ms.
pub fn flush() -> Result<(), Error> {
    summary().map(drop)
}
