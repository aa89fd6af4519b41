//! A few steps in full detail, to be replayed once the roofs are known.

use std::ops::Range;

use foldhash::HashMap;

use super::host::{Host, Slice};
use super::work::Work;

const ENOUGH_STEPS: usize = 32;
const ENOUGH_WORK: usize = 8192;
/// A long step is not followed by others.
const ENOUGH_SLICES: usize = 1 << 15;

#[derive(Clone, Debug)]
pub struct ExcerptStep {
    pub start_ns: u64,
    /// Its places in the excerpt's work.
    pub work: Range<usize>,
    /// It begins where the step before it ended.
    pub is_joined: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Excerpt {
    pub steps: Vec<ExcerptStep>,
    /// In the order of its launches.
    pub work: Vec<Work>,
    /// Those of the launching threads. A slice that spans steps is there once for each.
    pub(super) slices: HashMap<u32, Vec<Slice>>,
}

impl Excerpt {
    pub fn is_full(&self) -> bool {
        self.steps.len() >= ENOUGH_STEPS
            || self.work.len() >= ENOUGH_WORK
            || self.slices.values().map(Vec::len).sum::<usize>() >= ENOUGH_SLICES
    }

    pub(super) fn add<'a>(
        &mut self,
        start_ns: u64,
        is_joined: bool,
        work: impl Iterator<Item = &'a Work>,
        host: &Host,
    ) {
        let first = self.work.len();
        self.work.extend(work);
        let is_joined = is_joined && first > 0;
        let launches = || self.work[first..].iter().filter(|work| work.has_call());
        // The host may have run ahead, so its part of a step may lie before the step.
        let from_ns = match is_joined {
            true => self.work[first - 1].asked_ns,
            false => launches().fold(start_ns, |ns, work| ns.min(work.asked_ns)),
        };
        let until_ns_by_thread = HashMap::from_iter(launches().map(|it| (it.tid, it.returned_ns)));
        for (tid, to_ns) in until_ns_by_thread {
            let slices = (host.thread(tid).into_iter()).flat_map(|it| it.around(from_ns, to_ns));
            self.slices.entry(tid).or_default().extend(slices);
        }
        self.steps.push(ExcerptStep {
            start_ns,
            work: first..self.work.len(),
            is_joined,
        });
    }
}
