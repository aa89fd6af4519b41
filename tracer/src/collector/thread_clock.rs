//! Turns one thread's ticks into times. Perfetto needs those to be distinct and in order.

use crate::app::clock::{Anchor, Converter};

#[derive(Default)]
pub struct ThreadClock {
    pub last_ns: u64,
    anchor: Option<Anchor>,
    /// The one before it, which is the nearer to the start of a long HIP call.
    earlier_anchor: Option<Anchor>,
}

impl ThreadClock {
    pub fn set_anchor(&mut self, anchor: Anchor) {
        self.earlier_anchor = self.anchor.replace(anchor);
    }

    /// For ticks that were read since the latest anchor.
    #[inline]
    pub fn ns(&self, ticks: u64, converter: &Converter) -> u64 {
        converter.ns(ticks, self.anchor)
    }

    /// Returns that time, or the first after the last one returned.
    #[inline]
    pub fn advance(&mut self, time_ns: u64) -> u64 {
        self.last_ns = time_ns.max(self.last_ns + 1);
        self.last_ns
    }

    #[inline]
    pub fn advance_to_ticks(&mut self, ticks: u64, converter: &Converter) -> u64 {
        self.advance(self.ns(ticks, converter))
    }

    /// The start and the end of a HIP call, which are queued together.
    #[inline]
    pub fn advance_over(&mut self, [start, end]: [u64; 2], converter: &Converter) -> [u64; 2] {
        let anchor_at_start = match self.anchor {
            Some(anchor) if anchor.ticks > start => self.earlier_anchor.or(self.anchor),
            anchor => anchor,
        };
        let start_ns = self.advance(converter.ns(start, anchor_at_start));
        [start_ns, self.advance_to_ticks(end, converter)]
    }
}
