//! When a GPU was running kernels: the union of intervals that come roughly in order.

/// An interval may come half this many intervals late and still be merged exactly.
const MAX_PENDING: usize = 1 << 15;
const MAX_MOVES: usize = 16;
const MAX_BINS: usize = 512;

#[derive(Default)]
pub struct BusyTracker {
    pending: Vec<(u64, u64)>,
    merged: Activity,
}

/// When one GPU was running the kernels of one process.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Activity {
    /// The start of the first kernel.
    pub first_ns: u64,
    /// The end of the last kernel.
    pub last_ns: u64,
    /// How long at least one kernel was running.
    pub busy_ns: u64,
    /// How much of the time between kernels fell in pauses of the recording.
    pub paused_ns: u64,
    /// Where the first bin begins.
    pub origin_ns: u64,
    /// The width of each bin of `busy_ns_by_bin`.
    pub bin_ns: u64,
    /// The busy time in each of up to 512 equal intervals.
    pub busy_ns_by_bin: Vec<u64>,
    /// The pauses between the first kernel and the last.
    pub pauses: Vec<(u64, u64)>,
}

impl BusyTracker {
    #[inline]
    pub fn add(&mut self, start_ns: u64, end_ns: u64) {
        // Putting neighbours in order here leaves long runs for the sort.
        let later = self.pending.iter().rev().take(MAX_MOVES);
        let later = later.take_while(|earlier| earlier.0 > start_ns).count();
        (self.pending).insert(self.pending.len() - later, (start_ns, end_ns));
        if self.pending.len() == MAX_PENDING {
            self.merge_pending(MAX_PENDING / 2);
        }
    }

    pub fn finish(mut self, pauses: &[(u64, u64)]) -> Activity {
        self.merge_pending(0);
        let mut activity = self.merged;
        let clip =
            |&(from, to): &(u64, u64)| (from.max(activity.first_ns), to.min(activity.last_ns));
        activity.pauses = pauses.iter().map(clip).filter(|(a, b)| a < b).collect();
        let lengths = activity.pauses.iter().map(|(from, to)| to - from);
        let paused_ns = lengths.fold(0, u64::saturating_add);
        activity.paused_ns = paused_ns.min(activity.span_ns() - activity.busy_ns);
        activity
    }

    /// Merges what overlaps, and adds all but the latest `keep` intervals to the totals.
    fn merge_pending(&mut self, keep: usize) {
        // The stable sort is linear on the long ordered runs that queues give.
        self.pending.sort();
        self.pending.dedup_by(|next, earlier| {
            let touches = next.0 <= earlier.1;
            if touches {
                earlier.1 = earlier.1.max(next.1);
            }
            touches
        });
        let count = self.pending.len().saturating_sub(keep);
        for (start_ns, end_ns) in self.pending.drain(..count) {
            self.merged.add(start_ns, end_ns);
        }
    }
}

impl Activity {
    /// From the start of the first kernel to the end of the last.
    pub fn span_ns(&self) -> u64 {
        self.last_ns - self.first_ns
    }

    /// The time between kernels, without pauses.
    pub fn idle_ns(&self) -> u64 {
        self.span_ns() - self.busy_ns - self.paused_ns
    }

    /// Of the time that was recorded.
    pub fn busy_share(&self) -> Option<f64> {
        let recorded_ns = self.span_ns() - self.paused_ns;
        (recorded_ns > 0).then(|| self.busy_ns as f64 / recorded_ns as f64)
    }

    fn add(&mut self, start_ns: u64, end_ns: u64) {
        if self.bin_ns == 0 {
            (self.first_ns, self.origin_ns, self.bin_ns) = (start_ns, start_ns, 1);
        }
        self.first_ns = self.first_ns.min(start_ns);
        self.last_ns = self.last_ns.max(end_ns);
        // A very late interval may overlap ones already added, but no GPU is busier than always.
        self.busy_ns = (self.busy_ns + (end_ns - start_ns)).min(self.span_ns());

        let offset = |time_ns: u64| time_ns.saturating_sub(self.origin_ns);
        let (mut from, to) = (offset(start_ns), offset(end_ns));
        while to >> self.bin_ns.trailing_zeros() >= MAX_BINS as u64 {
            let pairs = self.busy_ns_by_bin.chunks(2);
            self.busy_ns_by_bin = pairs.map(|pair| pair.iter().sum()).collect();
            self.bin_ns *= 2;
        }
        while from < to {
            let bin = (from >> self.bin_ns.trailing_zeros()) as usize;
            let until = to.min((bin as u64 + 1) * self.bin_ns);
            if self.busy_ns_by_bin.len() <= bin {
                self.busy_ns_by_bin.resize(bin + 1, 0);
            }
            let busy_ns = &mut self.busy_ns_by_bin[bin];
            *busy_ns = (*busy_ns + (until - from)).min(self.bin_ns);
            from = until;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_and_late_intervals_count_once() {
        // Two queues each run 60 ns in every 100, 20 ns apart, and report in turns of 1,000.
        let mut tracker = BusyTracker::default();
        for turn in 0..100 {
            for lag_ns in [20, 0] {
                for step in turn * 1000..(turn + 1) * 1000 {
                    let start_ns = 1000 + step * 100 + lag_ns;
                    tracker.add(start_ns, start_ns + 60);
                }
            }
        }
        let activity = tracker.finish(&[(0, 500), (1085, 1095)]);
        assert_eq!(activity.busy_ns, 100_000 * 80);
        assert_eq!(activity.paused_ns, 10);
        assert_eq!(activity.idle_ns(), 99_999 * 20 - 10);
        assert_eq!(activity.busy_ns_by_bin.iter().sum::<u64>(), 100_000 * 80);
        assert!(activity.busy_ns_by_bin.len() <= MAX_BINS);
    }

    #[test]
    fn the_longest_possible_interval_fits() {
        let mut tracker = BusyTracker::default();
        tracker.add(1, i64::MAX as u64);
        assert_eq!(tracker.finish(&[]).busy_share(), Some(1.0));
    }
}
