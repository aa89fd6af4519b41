//! Splits each gap on a GPU by the call that launched the work after it.

use super::distribution::Distribution;
use super::work::{COPY, Work};

/// Sums over GPUs, and so may exceed the time of the run.
#[derive(Clone, Debug, Default)]
pub struct GapTotals {
    pub busy_ns: u64,
    /// The part of `late_gaps` before the launch call began.
    pub host_ns: u64,
    /// Those whose call had not returned when they began.
    pub late_gaps: Distribution,
    pub queued_gaps: Distribution,
    pub unknown_gaps: Distribution,
    pub communication: Communication,
    /// Work that came too late in its file to be sorted in, and may have filled a gap.
    pub misplaced: u64,
    /// How many dispatches and copies lack their launch call, and how many have it.
    pub work_by_call: [u64; 2],
}

/// The time in which kernels were exchanging data with other GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Communication {
    pub dispatches: u64,
    pub duration_ns: u64,
    /// The part in which another kernel was computing on the same GPU.
    pub overlapped_ns: u64,
}

impl GapTotals {
    pub fn idle_ns(&self) -> u64 {
        let all = [&self.late_gaps, &self.queued_gaps, &self.unknown_gaps];
        (all.iter().map(|gaps| gaps.total_ns)).fold(0, u64::saturating_add)
    }

    pub fn span_ns(&self) -> u64 {
        self.busy_ns.saturating_add(self.idle_ns())
    }

    pub fn merge(&mut self, more: &Self) {
        let (own, other) = (&mut self.communication, more.communication);
        let [without_call, with_call] = &mut self.work_by_call;
        for (total, more) in [
            (without_call, more.work_by_call[0]),
            (with_call, more.work_by_call[1]),
            (&mut self.busy_ns, more.busy_ns),
            (&mut self.host_ns, more.host_ns),
            (&mut self.misplaced, more.misplaced),
            (&mut own.dispatches, other.dispatches),
            (&mut own.duration_ns, other.duration_ns),
            (&mut own.overlapped_ns, other.overlapped_ns),
        ] {
            *total = total.saturating_add(more);
        }
        self.late_gaps.merge(&more.late_gaps);
        self.queued_gaps.merge(&more.queued_gaps);
        self.unknown_gaps.merge(&more.unknown_gaps);
    }
}

#[derive(Clone, Copy, Default)]
struct GpuState {
    /// 0 before its first work.
    busy_until_ns: u64,
    /// Up to when it computed, and up to when it communicated.
    until_ns_by_kind: [u64; 2],
    is_counting: bool,
    last_gap_end_ns: u64,
}

#[derive(Default)]
pub struct Gaps {
    totals: GapTotals,
    gpus: Vec<GpuState>,
    /// Of all GPUs.
    reached_ns: u64,
    last_asked_ns: u64,
    /// In order. The last one ends at `u64::MAX` while it lasts.
    pauses: Vec<(u64, u64)>,
}

impl Gaps {
    pub fn pause(&mut self, time_ns: u64) {
        if self.pauses.last().is_none_or(|pause| pause.1 != u64::MAX) {
            self.pauses.push((time_ns, u64::MAX));
        }
    }

    pub fn resume(&mut self, time_ns: u64) {
        if let Some(pause) = self.pauses.last_mut().filter(|pause| pause.1 == u64::MAX) {
            pause.1 = time_ns;
        }
    }

    pub fn finish(mut self) -> GapTotals {
        // Selected work may have overlapped a collective that is not selected.
        let communication = &mut self.totals.communication;
        communication.overlapped_ns = communication.overlapped_ns.min(communication.duration_ns);
        self.totals
    }

    pub fn reset(&mut self) {
        *self = Self {
            pauses: std::mem::take(&mut self.pauses),
            ..Self::default()
        };
    }

    /// No later gap of this GPU begins earlier.
    pub fn busy_until_ns(&self, gpu: u16) -> u64 {
        (self.gpus.get(usize::from(gpu))).map_or(0, |gpu| gpu.busy_until_ns)
    }

    /// No later gap of any GPU begins earlier.
    pub fn settled_ns(&self) -> u64 {
        let times = self.gpus.iter().map(|gpu| gpu.busy_until_ns);
        times.filter(|&ns| ns > 0).min().unwrap_or(0)
    }

    /// Takes work in the order of its starts, and fills in what that order tells. Returns the
    /// time in which the GPU waited for the host to ask for it.
    #[inline(always)]
    pub fn add(&mut self, work: &mut Work) -> Option<(u64, u64)> {
        if self.gpus.len() <= work.gpu.into() {
            (self.gpus).resize(usize::from(work.gpu) + 1, GpuState::default());
        }
        match work.has_call() {
            true => self.last_asked_ns = work.asked_ns,
            false => work.asked_ns = self.last_asked_ns,
        }
        work.reached_ns = self.reached_ns;
        self.reached_ns = self.reached_ns.max(work.end_ns);

        let gpu = &mut self.gpus[usize::from(work.gpu)];
        let before = *gpu;
        let kind = usize::from(work.is_communication);
        gpu.busy_until_ns = before.busy_until_ns.max(work.end_ns);
        if work.kernel != COPY {
            gpu.until_ns_by_kind[kind] = before.until_ns_by_kind[kind].max(work.end_ns);
            gpu.is_counting = work.is_serialised;
        }
        let mut from_ns = before.busy_until_ns;
        let has_gap = from_ns != 0 && from_ns < work.start_ns;
        if has_gap {
            gpu.last_gap_end_ns = work.start_ns;
        }
        let resumed_ns = match before.is_counting || work.is_serialised {
            true => Some(work.start_ns),
            false => self.end_of_pause_within(from_ns, work.start_ns),
        };
        if let Some(resumed_ns) = resumed_ns {
            from_ns = from_ns.max(resumed_ns);
            work.reached_ns = work.reached_ns.max(resumed_ns);
            work.follows_break = true;
        }
        if !work.is_selected {
            return None;
        }
        self.add_busy_time(work, &before);
        (has_gap && from_ns < work.start_ns).then(|| self.add_gap(work, from_ns))?
    }

    /// The GPU may have been busy from a pause's start to the first work recorded after it.
    #[inline(always)]
    fn end_of_pause_within(&self, from_ns: u64, to_ns: u64) -> Option<u64> {
        let begun = self.pauses.partition_point(|pause| pause.0 < to_ns);
        let (began_ns, resumed_ns) = self.pauses[begun.checked_sub(1)?];
        // Work that was launched before a pause may run within it, back to back.
        (began_ns >= from_ns || (from_ns..to_ns).contains(&resumed_ns))
            .then(|| resumed_ns.min(to_ns))
    }

    #[inline(always)]
    fn add_busy_time(&mut self, work: &Work, before: &GpuState) {
        let totals = &mut self.totals;
        let add = |total: &mut u64, from_ns: u64, to_ns: u64| {
            *total = total.saturating_add(to_ns.saturating_sub(from_ns.max(work.start_ns)));
        };
        add(&mut totals.busy_ns, before.busy_until_ns, work.end_ns);
        totals.work_by_call[usize::from(work.has_call())] += 1;
        totals.misplaced += u64::from(work.start_ns < before.last_gap_end_ns);
        if work.kernel == COPY {
            return;
        }
        let (communication, kind) = (&mut totals.communication, work.is_communication);
        let [own_ns, other_ns] = [kind, !kind].map(|it| before.until_ns_by_kind[usize::from(it)]);
        let both_until_ns = work.end_ns.min(other_ns);
        add(&mut communication.overlapped_ns, own_ns, both_until_ns);
        if work.is_communication {
            communication.dispatches += 1;
            add(&mut communication.duration_ns, own_ns, work.end_ns);
        }
    }

    #[inline(always)]
    fn add_gap(&mut self, work: &Work, from_ns: u64) -> Option<(u64, u64)> {
        let (totals, gap_ns) = (&mut self.totals, work.start_ns - from_ns);
        if !work.has_call() {
            totals.unknown_gaps.add(gap_ns);
            return None;
        }
        if work.returned_ns <= from_ns {
            totals.queued_gaps.add(gap_ns);
            return None;
        }
        totals.late_gaps.add(gap_ns);
        let asked_ns = work.asked_ns.clamp(from_ns, work.start_ns);
        totals.host_ns = totals.host_ns.saturating_add(asked_ns - from_ns);
        (from_ns < asked_ns).then_some((from_ns, asked_ns))
    }
}
