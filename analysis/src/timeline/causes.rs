//! What the launching thread did while a GPU waited for it.

use foldhash::HashMap;

pub use super::host::Label;
use super::host::{History, Host};
use super::unclaimed::{Piece, Unclaimed, join_oldest};
use super::work::Work;

/// Of all threads together, pieces that wait for a slice around them.
const MAX_UNCLAIMED: usize = 1 << 15;
const MIN_UNCLAIMED_PER_THREAD: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct CauseTotals {
    pub ns_by_label: HashMap<Label, u64>,
    /// The time that the samples of each function stand for.
    pub sampled_ns: HashMap<(Label, u32), u64>,
}

impl CauseTotals {
    #[inline]
    fn add(&mut self, label: Label, ns: u64) {
        if ns > 0 {
            let total = self.ns_by_label.entry(label).or_default();
            *total = total.saturating_add(ns);
        }
    }

    fn add_sample(&mut self, label: Label, sample: Piece) {
        let total = self.sampled_ns.entry((label, sample.function)).or_default();
        *total = total.saturating_add(sample.weight_ns);
    }
}

/// The waits of one GPU for one thread.
#[derive(Default)]
struct Waits {
    times: Unclaimed,
    samples: Unclaimed,
    /// The place of the thread's first slice that has not taken its share.
    next_slice: usize,
}

impl Waits {
    fn share_out(&mut self, thread: &History, until_ns: u64, totals: &mut CauseTotals) {
        let from = self.next_slice.max(thread.slices.first());
        let until = (thread.slices.place_after(|slice| slice.end_ns <= until_ns)).max(from);
        self.next_slice = until;
        if self.times.is_empty() {
            return;
        }
        let has_samples = !self.samples.is_empty();
        for slice in thread.slices.range(from..until) {
            let mut ns = 0;
            (self.times).claim(slice.start_ns, slice.end_ns, |piece| ns += piece.weight_ns);
            totals.add(slice.label, ns);
            if has_samples {
                let take = |sample| totals.add_sample(slice.label, sample);
                self.samples.claim(slice.start_ns, slice.end_ns, take);
            }
        }
    }

    fn keep_at_most(&mut self, limit: usize, totals: &mut CauseTotals) {
        join_oldest(self.times.pass_all(), limit);
        let samples = self.samples.pass_all();
        for sample in samples.drain(..samples.len().saturating_sub(limit)) {
            totals.add_sample(Label::Outside, sample);
        }
    }
}

#[derive(Default)]
pub struct Causes {
    totals: CauseTotals,
    /// By the thread's place in the host, and by GPU.
    waits: HashMap<(usize, u16), Waits>,
}

impl Causes {
    #[inline]
    pub fn add_wait(&mut self, work: &Work, (from_ns, to_ns): (u64, u64), host: &mut Host) {
        let place = host.place_of(work.tid);
        let thread = &host.threads[place];
        let known_from_ns = thread.forgotten_until_ns.clamp(from_ns, to_ns);
        self.totals.add(Label::Forgotten, known_from_ns - from_ns);
        if known_from_ns == to_ns {
            return;
        }
        let waits = self.waits.entry((place, work.gpu)).or_default();
        waits.times.push(Piece::between(known_from_ns, to_ns));
        if thread.samples.len() > 0 {
            let first = thread.samples.place_after(|it| it.time_ns < known_from_ns);
            let samples = thread.samples.range(first..thread.samples.end());
            for sample in samples.take_while(|it| it.time_ns < to_ns) {
                waits.samples.push(Piece {
                    start_ns: sample.time_ns,
                    end_ns: sample.time_ns + 1,
                    weight_ns: sample.period_ns.into(),
                    function: sample.function,
                });
            }
        }
    }

    /// Lets slices take their shares, up to the time before which a GPU will have no further gap.
    pub fn share_out(&mut self, host: &Host, settled_ns: impl Fn(u16) -> u64) {
        let limit = (MAX_UNCLAIMED / self.waits.len().max(1)).max(MIN_UNCLAIMED_PER_THREAD);
        for (&(place, gpu), waits) in &mut self.waits {
            waits.share_out(&host.threads[place], settled_ns(gpu), &mut self.totals);
            waits.keep_at_most(limit, &mut self.totals);
        }
    }

    pub fn finish(mut self, host: &Host) -> CauseTotals {
        for ((place, _), mut waits) in self.waits {
            waits.share_out(&host.threads[place], u64::MAX, &mut self.totals);
            for piece in waits.times.pass_all() {
                self.totals.add(Label::Outside, piece.weight_ns);
            }
            for &mut sample in waits.samples.pass_all() {
                self.totals.add_sample(Label::Outside, sample);
            }
        }
        self.totals
    }
}
