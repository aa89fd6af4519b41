//! The time that GPUs spent exchanging data, and which rank the others waited for.

use crate::process::worker::Worker;
use crate::timeline::gaps::Communication as Totals;

/// Ranks whose times in collectives differ by less count as even.
const MIN_WAIT_SHARE: f64 = 0.1;

/// Summed over GPUs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Communication {
    /// While a kernel of a collective ran.
    pub duration_ns: u64,
    /// The part in which another kernel was computing on the same GPU.
    pub overlapped_ns: u64,
    /// How many processes took part.
    pub workers: usize,
    pub awaited: Option<Awaited>,
}

/// A collective's kernel runs until the last rank has joined it. So the rank that spends the least
/// time in collectives is the one that comes last.
#[derive(Clone, Debug)]
pub struct Awaited {
    pub worker: Worker,
    /// How much longer the others' collectives took, in the mean.
    pub wait_ns: u64,
}

impl Communication {
    pub(super) fn of(mut workers: Vec<(Worker, Totals)>) -> Option<Self> {
        workers.retain(|(_, each)| each.dispatches > 0);
        let (worker, least) = workers.iter().min_by_key(|(_, each)| each.duration_ns)?;
        let sum = |ns: fn(&Totals) -> u64| {
            (workers.iter().map(|(_, each)| ns(each))).fold(0, u64::saturating_add)
        };
        let duration_ns = sum(|each| each.duration_ns);
        let others_ns = (duration_ns - least.duration_ns).checked_div(workers.len() as u64 - 1);
        // Otherwise they were recorded for different times, or are not of one group.
        let took_the_same_part = workers.iter().all(|it| it.1.dispatches == least.dispatches);
        let awaited = others_ns
            .filter(|_| took_the_same_part)
            .and_then(|others_ns| {
                let wait_ns = others_ns.saturating_sub(least.duration_ns);
                (wait_ns as f64 > MIN_WAIT_SHARE * others_ns as f64).then(|| Awaited {
                    worker: worker.clone(),
                    wait_ns,
                })
            });
        Some(Self {
            duration_ns,
            overlapped_ns: sum(|each| each.overlapped_ns),
            workers: workers.len(),
            awaited,
        })
    }
}
