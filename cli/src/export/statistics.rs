//! rocprofv3's kernel statistics: a row per kernel name, longest total first.

use std::io::Write;

use anyhow::Result;
use foldhash::HashMap;

use super::rocprofv3::{quoted, write_header};
use super::rows::Row;

const COLUMNS: &str = "Name Calls TotalDurationNs AverageNs Percentage MinNs MaxNs StdDev";

#[derive(Default)]
pub struct Statistics(HashMap<String, Durations>);

#[derive(Default)]
struct Durations {
    calls: u64,
    /// The calls whose times can be right. The other fields are of these alone.
    timed: u64,
    total_ns: u128,
    range_ns: Option<(u64, u64)>,
    mean_ns: f64,
    squared_deviations: f64,
}

impl Statistics {
    pub fn add(&mut self, row: &Row<'_>) {
        let durations = match self.0.get_mut(&row.kernel.name) {
            Some(known) => known,
            None => self.0.entry(row.kernel.name.clone()).or_default(),
        };
        durations.calls += 1;
        if let Some(duration_ns) = row.dispatch.interval.duration_ns() {
            durations.add(duration_ns);
        }
    }

    pub fn write(&self, out: &mut impl Write) -> Result<()> {
        write_header(out, COLUMNS)?;
        let mut kernels: Vec<_> = self.0.iter().collect();
        kernels.sort_by_key(|(name, kernel)| (std::cmp::Reverse(kernel.total_ns), *name));
        let all_ns: u128 = self.0.values().map(|kernel| kernel.total_ns).sum();
        for (name, kernel) in kernels {
            write!(out, "{},{},", quoted(name), kernel.calls)?;
            let Some((min_ns, max_ns)) = kernel.range_ns else {
                writeln!(out, ",,,,,")?;
                continue;
            };
            let total_ns = kernel.total_ns;
            let mean_ns = total_ns as f64 / kernel.timed as f64;
            let percent = 100.0 * total_ns as f64 / all_ns.max(1) as f64;
            // rocprofv3 gives the deviation of a sample, and more digits of a small share.
            let deviation = (kernel.squared_deviations / (kernel.timed - 1).max(1) as f64).sqrt();
            let digits = if percent >= 1.0 { 2 } else { 4 };
            writeln!(
                out,
                "{total_ns},{mean_ns:.6},{percent:.digits$},{min_ns},{max_ns},{deviation:.6}"
            )?;
        }
        Ok(())
    }
}

impl Durations {
    fn add(&mut self, duration_ns: u64) {
        self.timed += 1;
        self.total_ns += u128::from(duration_ns);
        let (min_ns, max_ns) = self.range_ns.unwrap_or((u64::MAX, 0));
        self.range_ns = Some((min_ns.min(duration_ns), max_ns.max(duration_ns)));
        // Welford's method, as a sum of squares would lose a small spread.
        let deviation = duration_ns as f64 - self.mean_ns;
        self.mean_ns += deviation / self.timed as f64;
        self.squared_deviations += deviation * (duration_ns as f64 - self.mean_ns);
    }
}
