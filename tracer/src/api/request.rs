//! Every call but an op's begin and end, in a form that can cross to a preloaded recorder.

use prost::Message;

use super::link;
use crate::app::entry::RawCost;
use crate::app::{launch, ops, state};
use crate::graphs::calls;
use crate::process::{self, hosted, linked};
use crate::{Error, ErrorKind, Summary};

pub const SET_COST: u32 = 1;
pub const ATTRIBUTE: u32 = 2;
pub const KEEP: u32 = 3;
pub const AMEND: u32 = 4;
pub const IS_ACTIVE: u32 = 5;
pub const SET_PHASE: u32 = 6;
pub const RESET: u32 = 7;
pub const SET_RECORDING: u32 = 8;
pub const SUMMARY: u32 = 9;
/// Its number must be a stream that is capturing.
pub const BEGIN_CAPTURE: u32 = 10;
pub const END_CAPTURE: u32 = 11;
pub const BEGIN_REPLAY: u32 = 12;
pub const END_REPLAY: u32 = 13;
pub const FORGET_GRAPH: u32 = 14;

pub struct Request<'a> {
    pub code: u32,
    pub number: u64,
    pub cost: RawCost,
    pub texts: [&'a [u8]; 2],
}

#[derive(Default)]
pub struct Reply {
    pub number: u64,
    pub bytes: Vec<u8>,
}

impl Request<'_> {
    #[inline]
    pub fn new(code: u32, number: u64) -> Self {
        Self {
            code,
            number,
            cost: RawCost::UNKNOWN,
            texts: [b""; 2],
        }
    }

    pub fn send(&self) -> Reply {
        match link::preloaded(state::load()) {
            Some(recorder) => recorder.request(self),
            None => serve(self),
        }
    }
}

impl Reply {
    pub fn into_summary(self) -> Result<Summary, Error> {
        match self.number {
            0 => Summary::decode(&*self.bytes)
                .map_err(|error| Error::new(ErrorKind::Internal, error.to_string())),
            code => Err(Error::new(
                ErrorKind::from_code(code),
                String::from_utf8_lossy(&self.bytes),
            )),
        }
    }
}

fn summarise() -> Reply {
    let summary = match process::session() {
        Some(session) => session.flush(),
        None if hosted::is_hosting() => Ok(Summary::default()),
        None => Err(linked::not_recording()),
    };
    match summary {
        Ok(summary) => Reply {
            number: 0,
            bytes: summary.encode_to_vec(),
        },
        Err(error) => Reply {
            number: error.kind() as u64,
            bytes: error.to_string().into(),
        },
    }
}

/// A request of a later release does nothing.
pub fn serve(request: &Request<'_>) -> Reply {
    let &Request {
        code,
        number,
        cost,
        texts,
    } = request;
    let mut reply = Reply::default();
    match code {
        SET_COST => ops::set_cost(number, cost),
        ATTRIBUTE => ops::attribute(number, texts[0], texts[1]),
        KEEP => ops::keep(number),
        AMEND => ops::amend(number, cost),
        IS_ACTIVE => {
            let state = state::load();
            let is_recording = state & (state::TRACKING | state::PAUSED) == state::TRACKING;
            reply.number = (is_recording || state::has_captures(state)).into();
        }
        SET_PHASE => state::set_phase(texts[0]),
        RESET => match process::session() {
            Some(session) => session.reset(),
            None => state::next_generation(),
        },
        SET_RECORDING => match process::session() {
            Some(session) => session.set_recording(number != 0),
            None if number == 0 => state::set(state::PAUSED),
            None => state::clear(state::PAUSED),
        },
        SUMMARY => return summarise(),
        // SAFETY: only `graph::begin_capture` sends this, whose caller vouches for the stream.
        BEGIN_CAPTURE if crate::sdk::client::get().is_some() => unsafe {
            calls::mark_capture(number as usize)
        },
        END_CAPTURE => reply.number = calls::mark_end_of_capture(),
        BEGIN_REPLAY => launch::begin_replay(number),
        END_REPLAY => launch::end_replay(),
        FORGET_GRAPH => calls::forget_marked(number),
        _ => {}
    }
    reply
}
