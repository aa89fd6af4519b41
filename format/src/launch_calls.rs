//! The times of launch calls, which a chunk keeps together in its first packet.
//!
//! They never repeat, so inside the slices they would break up what compression finds there. A call
//! is two numbers: its signed distance from the end of the chunk's previous one, and its duration.
//! A slice's flags tell whether it takes the next call, the previous one again, or none.

use crate::error::Damage;
use crate::host::LaunchCall;
use crate::perfetto::{TRACE_PACKET, packet};
use crate::record::flag;
use crate::wire::{Encode, Fields};

#[derive(Default)]
pub struct LaunchCallWriter {
    numbers: Vec<u8>,
    previous: LaunchCall,
}

impl LaunchCallWriter {
    /// Returns the flags for the slice.
    #[inline(always)]
    pub fn add(&mut self, call: Option<LaunchCall>) -> u32 {
        let Some(call) = call.filter(LaunchCall::is_plausible) else {
            return 0;
        };
        if call == self.previous {
            return flag::SAME_CALL;
        }
        let distance_ns = call.start_ns.wrapping_sub(self.previous.end_ns) as i64;
        (self.numbers).varint((distance_ns << 1 ^ distance_ns >> 63) as u64);
        self.numbers.varint(call.end_ns - call.start_ns);
        self.previous = call;
        flag::NEXT_CALL | if call.is_graph { flag::OF_GRAPH } else { 0 }
    }

    /// Puts the calls so far before the packets of their slices, and begins anew.
    pub fn prepend_to(&mut self, chunk: &mut Vec<u8>) {
        if self.numbers.is_empty() {
            return;
        }
        let slices_len = chunk.len();
        chunk.nested(TRACE_PACKET, |out| {
            out.bytes(packet::LAUNCH_CALLS, &self.numbers)
        });
        chunk.rotate_left(slices_len);
        self.numbers.clear();
        self.previous = LaunchCall::default();
    }
}

#[derive(Default)]
pub struct LaunchCallReader {
    numbers: Vec<u8>,
    position: usize,
    previous: LaunchCall,
}

impl LaunchCallReader {
    pub fn begin_chunk(&mut self, numbers: &[u8]) {
        numbers.clone_into(&mut self.numbers);
        (self.position, self.previous) = (0, LaunchCall::default());
    }

    /// The call of a slice with these flags.
    #[inline(always)]
    pub fn take(&mut self, flags: u32) -> Result<Option<LaunchCall>, Damage> {
        if flags & flag::NEXT_CALL != 0 {
            let mut rest = Fields(&self.numbers[self.position..]);
            let (distance, duration_ns) = (rest.varint()?, rest.varint()?);
            self.position = self.numbers.len() - rest.0.len();
            let distance_ns = distance >> 1 ^ (distance & 1).wrapping_neg();
            let start_ns = self.previous.end_ns.wrapping_add(distance_ns);
            self.previous = LaunchCall {
                start_ns,
                end_ns: start_ns.saturating_add(duration_ns),
                is_graph: flags & flag::OF_GRAPH != 0,
            };
        } else if flags & flag::SAME_CALL == 0 {
            return Ok(None);
        }
        Ok(Some(self.previous).filter(LaunchCall::is_plausible))
    }
}
