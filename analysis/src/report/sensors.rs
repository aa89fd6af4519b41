//! A GPU's clock, power and temperature while it worked.

use crate::process::activity::Activity;
use crate::timeline::readings::{Readings, mean};

/// Fewer readings say too little.
const MIN_READINGS: usize = 3;

/// From the readings at which it was mostly busy, since an idle GPU lowers its clock.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Sensors {
    pub mean_clock_mhz: Option<f64>,
    pub mean_watts: Option<f64>,
    pub highest_celsius: Option<f64>,
}

impl Sensors {
    pub(super) fn of(readings: &Readings, activity: &Activity) -> Self {
        let busy = readings.kept.iter().filter(|reading| {
            let offset_ns = reading.time_ns.checked_sub(activity.origin_ns);
            let bin = offset_ns.and_then(|ns| ns.checked_div(activity.bin_ns));
            let busy_ns = bin.and_then(|bin| activity.busy_ns_by_bin.get(bin as usize));
            busy_ns.is_some_and(|&ns| ns > activity.bin_ns / 2)
        });
        let values = |value: fn(&rooftrace_format::Sensors) -> Option<f64>| {
            let values = Vec::from_iter(busy.clone().filter_map(value));
            Some(values).filter(|values| values.len() >= MIN_READINGS)
        };
        let celsius = values(|it| Some(f64::from(it.temperature_millicelsius?) / 1e3));
        Self {
            mean_clock_mhz: values(|it| Some(it.clock_mhz.filter(|&mhz| mhz > 0)?.into()))
                .and_then(mean),
            mean_watts: values(|it| Some(f64::from(it.power_milliwatts?) / 1e3)).and_then(mean),
            highest_celsius: celsius.and_then(|all| all.into_iter().reduce(f64::max)),
        }
    }
}
