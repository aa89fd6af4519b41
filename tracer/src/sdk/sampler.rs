//! Decides which dispatches to count.
//!
//! A window must open before the launch that it is for, when the kernel is not yet known. So it
//! is predicted from those that have followed the latest one.

use foldhash::HashMap;
use rooftrace_format::LaunchShape;

/// Later kernels and launch shapes are not counted.
const MAX_KEYS: usize = 8192;
const MAX_SUCCESSORS: usize = 4;
/// Windows that open for a kernel in vain, before it no longer opens any.
const MAX_MISSES: u32 = 16;

/// A kernel's id is for one GPU.
pub type Key = (u64, LaunchShape);

#[derive(Default)]
struct History {
    passes_filter: bool,
    /// Dispatches outside every window, which give its duration.
    timed: u32,
    counted: u32,
    misses: u32,
    successors: Vec<usize>,
}

pub struct Sampler {
    budget: u32,
    index_of_key: HashMap<Key, usize>,
    histories: Vec<History>,
    latest: Option<usize>,
}

impl Sampler {
    pub fn new(budget: u32) -> Self {
        Self {
            budget,
            index_of_key: HashMap::default(),
            histories: Vec::new(),
            latest: None,
        }
    }

    /// A kernel is never counted more often than it is timed.
    fn is_wanted(&self, index: usize) -> bool {
        let history = &self.histories[index];
        history.passes_filter && history.counted < history.timed.min(self.budget)
    }

    fn predicted(&self) -> impl Iterator<Item = usize> {
        let successors = self
            .latest
            .iter()
            .flat_map(|&latest| &self.histories[latest].successors);
        (successors.copied())
            .filter(|&next| self.is_wanted(next) && self.histories[next].misses < MAX_MISSES)
    }

    pub fn wants_window(&self) -> bool {
        self.predicted().next().is_some()
    }

    /// Takes note of every dispatch, before [`choose`](Self::choose) does.
    pub fn observe(&mut self, key: Key, is_in_window: bool, passes_filter: impl FnOnce() -> bool) {
        if !self.index_of_key.contains_key(&key) && self.histories.len() < MAX_KEYS {
            self.index_of_key.insert(key, self.histories.len());
            self.histories.push(History {
                passes_filter: passes_filter(),
                ..History::default()
            });
        }
        let index = self.index_of_key.get(&key).copied();
        if is_in_window && !index.is_some_and(|index| self.is_wanted(index)) {
            for missed in self.predicted().collect::<Vec<_>>() {
                self.histories[missed].misses += 1;
            }
        }
        if let (Some(latest), Some(index)) = (self.latest, index) {
            let successors = &mut self.histories[latest].successors;
            successors.retain(|&known| known != index);
            successors.insert(0, index);
            successors.truncate(MAX_SUCCESSORS);
        }
        if let Some(index) = index.filter(|_| !is_in_window) {
            let history = &mut self.histories[index];
            history.timed = history.timed.saturating_add(1);
        }
        self.latest = index;
    }

    /// For a dispatch in a window: how often it was counted before, if it is to be counted.
    pub fn choose(&mut self, key: &Key) -> Option<u32> {
        let index = self
            .index_of_key
            .get(key)
            .copied()
            .filter(|&index| self.is_wanted(index))?;
        let history = &mut self.histories[index];
        history.counted += 1;
        Some(history.counted - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often each kernel was counted, and how many dispatches were serialised.
    fn play(sequence: impl Iterator<Item = u64>, filter: fn(u64) -> bool) -> ([u32; 3], u32) {
        let (mut sampler, mut counted, mut serialised) = (Sampler::new(6), [0; 3], 0);
        for kernel in sequence {
            let (key, is_open) = ((kernel, LaunchShape::default()), sampler.wants_window());
            sampler.observe(key, is_open, || filter(kernel));
            serialised += u32::from(is_open);
            counted[kernel as usize] += u32::from(is_open && sampler.choose(&key).is_some());
        }
        (counted, serialised)
    }

    #[test]
    fn a_loop_is_counted_up_to_the_budget_and_then_left_alone() {
        assert_eq!(play((0..300).map(|n| n % 3), |_| true), ([6, 6, 6], 18));
        assert_eq!(
            play((0..300).map(|n| n % 3), |kernel| kernel == 1),
            ([0, 6, 0], 6)
        );
    }

    #[test]
    fn at_most_half_of_a_kernels_dispatches_are_counted() {
        assert_eq!(play([0; 6].into_iter(), |_| true).0[0], 3);
    }

    #[test]
    fn a_kernel_that_stops_coming_stops_opening_windows() {
        let sequence = [0, 1].into_iter().chain([0; 1000]);
        assert_eq!(play(sequence, |kernel| kernel == 1), ([0; 3], MAX_MISSES));
    }
}
