//! Counting changes how long a kernel takes. As in a report, a dispatch in a counting window is
//! given the mean time of like ones outside: those of its own op, if there are any.

use foldhash::HashMap;
use rooftrace_format::{Dispatch, Unattributed};

use super::survey::Like;

/// Like dispatches of one op.
pub type Peers = (Like, u32, Option<Unattributed>);

pub fn peers(like: Like, dispatch: &Dispatch) -> Peers {
    (like, dispatch.origin.class, dispatch.origin.unattributed)
}

#[derive(Default)]
pub struct Windows(HashMap<Peers, Times>);

#[derive(Default)]
struct Times {
    any_inside: bool,
    outside: Mean,
}

#[derive(Clone, Copy, Default)]
struct Mean {
    count: u64,
    sum_ns: u128,
}

impl Mean {
    fn add(&mut self, count: u64, sum_ns: u128) {
        self.count += count;
        self.sum_ns += sum_ns;
    }
}

impl Windows {
    pub fn add(&mut self, like: Like, dispatch: &Dispatch) {
        if let Some(duration_ns) = dispatch.interval.duration_ns() {
            let times = self.0.entry(peers(like, dispatch)).or_default();
            match dispatch.serialised {
                true => times.any_inside = true,
                false => times.outside.add(1, duration_ns.into()),
            }
        }
    }

    /// Keeps only the means that will be asked for.
    pub fn settle(&mut self) {
        let mut of_any_op = HashMap::<Like, Mean>::default();
        for ((like, ..), Times { outside, .. }) in &self.0 {
            (of_any_op.entry(*like).or_default()).add(outside.count, outside.sum_ns);
        }
        self.0.retain(|(like, ..), times| {
            if times.outside.count == 0 {
                times.outside = of_any_op[like];
            }
            times.any_inside && times.outside.count > 0
        });
        self.0.shrink_to_fit();
    }

    /// The time of the peers' dispatch in a window that has `earlier` others before it. Rounding
    /// the running total keeps the sum equal to the report's.
    pub fn duration_ns(&self, peers: &Peers, earlier: u64) -> Option<u64> {
        let Mean { count, sum_ns } = self.0.get(peers)?.outside;
        let total_ns = |of: u64| (sum_ns as f64 / count as f64 * of as f64).round() as u64;
        Some(total_ns(earlier + 1) - total_ns(earlier))
    }
}
