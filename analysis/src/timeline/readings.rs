//! One GPU's clock and power over time.

use rooftrace_format::Sensors;

/// Past this many, every other one is dropped.
const MAX_READINGS: usize = 1 << 14;
/// A reading says nothing of a time that is further from it, unless readings have been dropped.
const MAX_DISTANCE_NS: u64 = 250_000_000;

#[derive(Default)]
pub struct Readings {
    /// In the order of their times.
    pub kept: Vec<Sensors>,
    count: u64,
    /// They are kept 2 to this power readings apart.
    spacing_log: u32,
}

impl Readings {
    pub fn add(&mut self, reading: &Sensors) {
        if self.count.trailing_zeros() >= self.spacing_log {
            if self.kept.len() == MAX_READINGS {
                self.kept = self.kept.drain(..).step_by(2).collect();
                self.spacing_log += 1;
            }
            self.kept.push(*reading);
        }
        self.count += 1;
    }

    /// The mean of the readings in this time, or else the nearest one.
    pub fn watts(&self, start_ns: u64, end_ns: u64) -> Option<f64> {
        let watts = |reading: &Sensors| Some(f64::from(reading.power_milliwatts?) / 1e3);
        let first = self.kept.partition_point(|it| it.time_ns < start_ns);
        let within = self.kept[first..].iter();
        mean(
            within
                .take_while(|it| it.time_ns <= end_ns)
                .filter_map(watts),
        )
        .or_else(|| {
            let distance_ns = |reading: &&Sensors| {
                (reading.time_ns.abs_diff(start_ns)).min(reading.time_ns.abs_diff(end_ns))
            };
            let beside = self.kept[first.saturating_sub(1)..].iter().take(2);
            let nearest = beside.min_by_key(distance_ns);
            watts(nearest.filter(|it| distance_ns(it) >> self.spacing_log <= MAX_DISTANCE_NS)?)
        })
    }
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let add = |(count, sum): (u64, f64), value| (count + 1, sum + value);
    let (count, sum) = values.into_iter().fold((0, 0.0), add);
    (count > 0).then(|| sum / count as f64)
}
