//! Puts the times of several hosts on one clock.
//!
//! Each host counts from its own boot. The common clock is that of the host that booted first,
//! so no time becomes negative, and the times of a single host stay as they are.

use rooftrace_format::{Interval, LaunchCall, Origin, Process};

use crate::import::run::Run;

/// Two readings of one host's boot time that differ by less are jitter or slewing. Using the
/// first for both keeps the host's processes exactly in step with one another.
const SAME_BOOT_NS: u64 = 1_000_000_000;

pub struct Clocks {
    /// Hosts, and when they booted by their wall clocks.
    boots: Vec<(String, i64)>,
    first_boot_unix_ns: Option<i64>,
    processes: u64,
    unaligned: u64,
}

impl Clocks {
    pub fn of(run: &Run) -> Self {
        let mut clocks = Self {
            boots: Vec::new(),
            first_boot_unix_ns: None,
            processes: 0,
            unaligned: 0,
        };
        let boots = run
            .first_processes()
            .filter_map(|process| clocks.boot_unix_ns(process));
        clocks.first_boot_unix_ns = boots.min();
        clocks
    }

    pub fn shift_for(&mut self, process: &Process) -> Shift {
        self.processes += 1;
        match self.boot_unix_ns(process) {
            Some(boot) => Shift(boot.saturating_sub(*self.first_boot_unix_ns.get_or_insert(boot))),
            None => {
                self.unaligned += 1;
                Shift(0)
            }
        }
    }

    /// Says so if the processes so far could not all be put on one clock.
    pub fn warning(&self) -> Option<String> {
        (self.unaligned > 0 && self.processes > 1).then(|| {
            format!(
                "{} of the {} processes recorded no wall clock. Their times are unchanged, and \
                 line up only with those of the same host",
                self.unaligned, self.processes
            )
        })
    }

    fn boot_unix_ns(&mut self, process: &Process) -> Option<i64> {
        let boot = process.start_unix_ns.checked_signed_diff(process.start_ns);
        let boot = boot.filter(|_| process.start_unix_ns != 0)?;
        let same = |(host, known): &&(String, i64)| {
            *host == process.host && known.abs_diff(boot) < SAME_BOOT_NS
        };
        Some(
            self.boots
                .iter()
                .find(same)
                .map(|(_, known)| *known)
                .unwrap_or_else(|| {
                    self.boots.push((process.host.clone(), boot));
                    boot
                }),
        )
    }
}

/// Nanoseconds to add to the times of one process.
#[derive(Clone, Copy, Default)]
pub struct Shift(i64);

impl Shift {
    pub fn time(self, time_ns: u64) -> u64 {
        time_ns.saturating_add_signed(self.0).min(i64::MAX as u64)
    }

    pub fn origin(self, origin: Origin) -> Origin {
        let call = origin.call.map(|call| LaunchCall {
            start_ns: self.time(call.start_ns),
            end_ns: self.time(call.end_ns),
            ..call
        });
        Origin { call, ..origin }
    }

    /// Keeps the duration, and leaves a time that cannot be right as wrong as it was.
    pub fn interval(self, interval: Interval) -> Interval {
        let moved = |time_ns: u64| match time_ns {
            0 | 0x8000_0000_0000_0000.. => time_ns,
            _ => self.time(time_ns),
        };
        let shifted = Interval {
            start_ns: moved(interval.start_ns),
            end_ns: moved(interval.end_ns),
        };
        if shifted.duration_ns() == interval.duration_ns() {
            shifted
        } else {
            interval
        }
    }
}
