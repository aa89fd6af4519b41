//! The latest work in the order of its launches, with all that is needed to measure a step of it.

use super::definitions::{Definitions, Wanted};
use super::host::Host;
use super::ordered::Ordered;
use super::work::Work;

#[derive(Clone, Copy)]
pub struct Log<'a> {
    /// Only what is fixed may be used.
    pub work: &'a Ordered<Work>,
    pub host: &'a Host,
    pub definitions: &'a Definitions,
    pub wanted: &'a Wanted,
    /// Only steps that were launched from the first time up to the second count.
    pub span_ns: (u64, u64),
    /// Nothing more will come.
    pub is_whole: bool,
}

impl Log<'_> {
    /// # Panics
    /// If the place has been dropped, or is yet to come.
    #[inline]
    pub fn at(&self, place: usize) -> &Work {
        self.work.get(place).expect("the place is in the log")
    }

    pub fn phase_at(&self, place: usize) -> u32 {
        self.definitions.classes[self.at(place).class as usize].phase
    }
}
