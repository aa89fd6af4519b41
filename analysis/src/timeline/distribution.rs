//! Medians and percentiles of any number of durations, in bounded memory.

/// Up to this many values are kept as they are.
const MAX_EXACT: usize = 1 << 14;
/// Past that, each doubling has 2⁸ bins, so a percentile is within 0.2%.
const BIN_BITS: u32 = 8;

#[derive(Clone, Debug, Default)]
pub struct Distribution {
    pub count: u64,
    pub total_ns: u64,
    pub longest_ns: u64,
    exact: Vec<u64>,
    bins: Vec<u64>,
}

#[inline]
fn bin_of(ns: u64) -> usize {
    let shift = (ns | 1).ilog2().saturating_sub(BIN_BITS);
    ((u64::from(shift) << BIN_BITS) + (ns >> shift)) as usize
}

fn middle_of(bin: usize) -> u64 {
    let shift = (bin as u64 >> BIN_BITS).saturating_sub(1);
    ((bin as u64 - (shift << BIN_BITS)) << shift) + (1 << shift >> 1)
}

impl Distribution {
    #[inline]
    pub fn add(&mut self, ns: u64) {
        self.count += 1;
        self.total_ns = self.total_ns.saturating_add(ns);
        self.longest_ns = self.longest_ns.max(ns);
        self.store(ns);
    }

    #[inline]
    fn store(&mut self, ns: u64) {
        match self.exact.len() < MAX_EXACT {
            true => self.exact.push(ns),
            false => *self.bin(bin_of(ns)) += 1,
        }
    }

    #[inline]
    fn bin(&mut self, bin: usize) -> &mut u64 {
        if self.bins.len() <= bin {
            self.bins.resize(bin + 1, 0);
        }
        &mut self.bins[bin]
    }

    pub fn merge(&mut self, more: &Self) {
        self.count += more.count;
        self.total_ns = self.total_ns.saturating_add(more.total_ns);
        self.longest_ns = self.longest_ns.max(more.longest_ns);
        more.exact.iter().for_each(|&ns| self.store(ns));
        for (bin, count) in more.bins.iter().enumerate() {
            *self.bin(bin) += count;
        }
    }

    /// The least value that this percentage of the values do not exceed.
    pub fn percentile_ns(&self, percent: u64) -> Option<u64> {
        let mut rank = (self.count * percent).div_ceil(100).checked_sub(1)?;
        let exact = self.exact.iter().map(|&ns| (ns, 1));
        let binned = (self.bins.iter().enumerate()).map(|(bin, &count)| (middle_of(bin), count));
        let mut values = Vec::from_iter(exact.chain(binned));
        values.sort_unstable();
        let (ns, _) = values.into_iter().find(|&(_, count)| {
            let is_here = rank < count;
            rank = rank.saturating_sub(count);
            is_here
        })?;
        Some(ns.min(self.longest_ns))
    }

    pub fn median_ns(&self) -> Option<u64> {
        self.percentile_ns(50)
    }
}

/// The lower of the two middle values, if there are two.
pub fn median<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values = Vec::from_iter(values);
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable(middle).1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_values_are_exact_and_many_are_close() {
        let mut values = Distribution::default();
        assert_eq!(values.median_ns(), None);
        (1..=200).for_each(|n| values.add(n * 1001));
        assert_eq!(values.median_ns(), Some(100 * 1001));
        assert_eq!(values.percentile_ns(99), Some(198 * 1001));

        let mut more = Distribution::default();
        (201..=100_000).for_each(|n| more.add(n * 1001));
        values.merge(&more);
        for percent in [50, 99] {
            let share =
                values.percentile_ns(percent).unwrap() as f64 / (percent * 1_001_000) as f64;
            assert!((share - 1.0).abs() < 0.002, "{percent}: {share}");
        }
    }

    #[test]
    fn every_size_lies_near_the_middle_of_its_bin() {
        for ns in [0, 1, 255, 256, 511, 512, 1 << 40, u64::MAX] {
            assert!(middle_of(bin_of(ns)).abs_diff(ns) <= ns / 512, "{ns}");
        }
    }
}
