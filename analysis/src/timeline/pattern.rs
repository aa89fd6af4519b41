//! Finds a sequence of kernels that repeats.
//!
//! A model's layers repeat too. So a step is told by the rarest kernel that comes at even
//! distances, such as the one that picks the token.

use std::ops::Range;

use foldhash::HashMap;

use super::distribution::median;
use super::log::Log;
use super::work::COPY;

/// Anything longer is more likely a whole request than a step.
const MAX_LENGTH: usize = 5000;
const MIN_REPEATS: usize = 3;

/// The sequence around a kernel that comes once in it.
pub struct Pattern {
    pub anchor: u32,
    /// The anchor's place in `kernels`.
    pub offset: usize,
    pub kernels: Vec<u32>,
    /// A gap comes before each repeat, as when an engine waits for a step's result.
    pub begins_after_gap: bool,
}

/// Within a tenth, since an engine may change a few kernels as its context grows.
pub fn is_about(length: usize, usual: usize) -> bool {
    length.abs_diff(usual) <= usual / 10
}

impl Pattern {
    pub fn learn(log: Log<'_>, places: Range<usize>) -> Option<Self> {
        let mut places_by_kernel = HashMap::<u32, Vec<usize>>::default();
        for (place, work) in places.clone().zip(log.work.range(places.clone())) {
            places_by_kernel.entry(work.kernel).or_default().push(place);
        }
        places_by_kernel.remove(&COPY);
        let regular = places_by_kernel.iter().filter_map(|(&kernel, found)| {
            let distances = || found.windows(2).map(|pair| pair[1] - pair[0]);
            let length = median(distances())?;
            let repeats = 1 + distances().filter(|&it| is_about(it, length)).count();
            let is_regular = repeats >= MIN_REPEATS && 2 * repeats * length > places.len();
            (is_regular && length <= MAX_LENGTH).then_some((length, repeats, kernel))
        });
        let (length, _, anchor) = regular.max()?;
        let pairs = places_by_kernel[&anchor].windows(2);
        let firsts = pairs.filter(|pair| pair[1] - pair[0] == length);
        let firsts = Vec::from_iter(firsts.map(|pair| pair[0]));

        let by_gaps = offset_by_gaps(log, &firsts, length);
        let offset =
            by_gaps.unwrap_or_else(|| offset_by_start(log, places.start..firsts[0], length));
        let start = firsts[firsts.len() / 2] + length - offset;
        let kernel_at = |place| {
            log.at(if place < places.end {
                place
            } else {
                place - length
            })
            .kernel
        };
        Some(Self {
            anchor,
            offset,
            begins_after_gap: by_gaps.is_some(),
            kernels: (start..start + length).map(kernel_at).collect(),
        })
    }

    /// Whether nine in ten of the kernels from this place are the pattern's.
    pub fn fits(&self, log: Log<'_>, start: usize) -> bool {
        let found = log.work.range(start..start + self.kernels.len());
        let same = found.zip(&self.kernels).filter(|(a, b)| a.kernel == **b);
        is_about(same.count(), self.kernels.len())
    }
}

/// Most engines wait for each step's result, so a step begins after the longest gap.
fn offset_by_gaps(log: Log<'_>, anchors: &[usize], length: usize) -> Option<usize> {
    let gap_ns = |place| (log.at(place).start_ns).saturating_sub(log.at(place).reached_ns);
    let usual_gap_ns = |offset| {
        let gaps = anchors
            .iter()
            .take(15)
            .map(|it| gap_ns(it + length - offset));
        median(gaps).unwrap_or(0)
    };
    let gaps = Vec::from_iter((0..length).map(usual_gap_ns));
    let (offset, &longest_ns) = gaps.iter().enumerate().max_by_key(|&(_, ns)| ns)?;
    (longest_ns / 4 > median(gaps.iter().copied())?).then_some(offset)
}

/// Otherwise it begins where the repeats do.
fn offset_by_start(log: Log<'_>, before: Range<usize>, length: usize) -> usize {
    let repeats = |place: &usize| log.at(*place).kernel == log.at(place + length).kernel;
    before.rev().take_while(repeats).count() % length
}
