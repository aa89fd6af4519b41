//! The second pass: each dispatch, with all that is known of it.

use foldhash::HashMap;
use rooftrace_format::totals::{Declared, DispatchKey, LaunchConfig, MeanDuration};
use rooftrace_format::{
    Class, ClassKind, Dispatch, Event, HipCall, Interval, Kernel, MemoryCopy, Op, OpRole,
};
use rooftrace_roofline::{Figure, Level, Precision};

use super::first_pass::Details;
use super::records::{CopyRow, DispatchRow, OpRow};
use crate::clocks::Shift;
use crate::process::totals::ProcessTotals;

/// Makes the rows of one process.
pub struct ProcessRows<'a> {
    totals: &'a ProcessTotals,
    details: &'a Details,
    shift: Shift,
    kernels: Vec<Kernel>,
    classes: Vec<Class>,
    shares: Vec<CostShares>,
    keys: HashMap<DispatchKey, KeyState>,
    samples_used: HashMap<LaunchConfig, SamplesUsed>,
    dispatches: u64,
    copies_and_ops: u64,
}

struct KeyState {
    counted_flops: Option<Figure>,
    counted_bytes: Option<Figure>,
    mean: Option<MeanDuration>,
    /// How many dispatches have been given the mean.
    replaced: u64,
}

/// Shares out the declared cost of one class. A dispatch weighs as much as its nanoseconds, and
/// one without a usable time weighs 1.
#[derive(Clone, Copy, Default)]
struct CostShares {
    dispatches: u64,
    total_weight: u128,
    weight_so_far: u128,
}

impl CostShares {
    /// Returns the next dispatch's share of a total. Each is a difference of running totals, so
    /// that the shares add up to the last unit.
    fn next(&mut self, duration_ns: Option<u64>) -> impl Fn(Declared) -> Option<u128> + use<> {
        let (weight, whole) = match self.total_weight {
            0 => (1, self.dispatches.into()),
            whole => (duration_ns.unwrap_or(1), whole),
        };
        let before = self.weight_so_far;
        let after = (before + u128::from(weight)).min(whole);
        self.weight_so_far = after;
        move |declared| {
            let total = declared.total()?;
            let up_to = |weight| total.checked_mul(weight)?.checked_div(whole);
            Some(up_to(after)? - up_to(before)?)
        }
    }
}

/// How many samples of one launch configuration have been put into rows.
#[derive(Default)]
struct SamplesUsed {
    in_all: usize,
    outside_windows: usize,
}

impl<'a> ProcessRows<'a> {
    pub fn new(totals: &'a ProcessTotals, details: &'a Details, shift: Shift) -> Self {
        let means: HashMap<_, _> = details.recorded.replacement_means().collect();
        let mut shares = vec![CostShares::default(); totals.classes.len()];
        let mut keys = HashMap::default();
        for (key, time) in &totals.times {
            let shares = &mut shares[totals.op_of(key.class) as usize];
            shares.dispatches += time.dispatches;
            shares.total_weight += u128::from(time.duration_ns) + u128::from(time.untimed);
            let (counts, _) = totals.estimates.counts(&totals.estimates.group(key), 1);
            let state = KeyState {
                counted_flops: counts.flops(),
                counted_bytes: counts.bytes(Level::Memory),
                mean: means.get(key).copied(),
                replaced: 0,
            };
            keys.insert(*key, state);
        }
        Self {
            totals,
            details,
            shift,
            kernels: Vec::new(),
            classes: Vec::new(),
            shares,
            keys,
            samples_used: HashMap::default(),
            dispatches: 0,
            copies_and_ops: 0,
        }
    }

    pub fn define(&mut self, event: Event<'_>) {
        match event {
            Event::Kernel(kernel) => self.kernels.push(kernel.clone()),
            Event::Class(class) => {
                // A precision may have been learnt after the class was defined.
                let known = self.totals.classes.get(self.classes.len());
                self.classes.push(Class {
                    precision_code: Precision::code(known.and_then(|known| known.calls.precision)),
                    ..class.clone()
                });
            }
            _ => {}
        }
    }

    /// `None` for warm-up, and for a dispatch that the first pass did not see.
    pub fn row<'r>(&'r mut self, dispatch: &'r Dispatch) -> Option<DispatchRow<'r>> {
        let (totals, details) = (self.totals, self.details);
        let kept = (details.before_reset..details.dispatches).contains(&self.dispatches);
        self.dispatches += 1;
        if !kept || dispatch.origin.before_reset {
            return None;
        }
        totals.kernels.get(dispatch.kernel as usize)?;
        let sample = self.next_sample(dispatch);
        let state = self.keys.get_mut(&details.recorded.key(dispatch))?;
        let duration_ns = dispatch.interval.duration_ns().map(|recorded_ns| {
            let mean = state.mean.filter(|_| dispatch.serialised);
            state.replaced += u64::from(mean.is_some());
            mean.map_or(recorded_ns, |mean| mean.nth_ns(state.replaced - 1))
        });
        let (counted_flops, counted_bytes) = (state.counted_flops, state.counted_bytes);
        let class = totals.op_of(dispatch.origin.class) as usize;
        let calls = &totals.classes[class].calls;
        let share = self.shares[class].next(duration_ns);
        let is_partial =
            |declared: Declared| (declared.figure(calls.count)).is_some_and(|sum| sum.lower_bound);
        Some(DispatchRow {
            process: &totals.process,
            complete: totals.is_whole,
            dispatch,
            aligned: self.shift.interval(dispatch.interval),
            launch: self.shift.origin(dispatch.origin).call,
            duration_ns,
            gpu: &totals.gpus[dispatch.gpu as usize].gpu,
            kernel: &self.kernels[dispatch.kernel as usize],
            class: &self.classes[class],
            call: self.call(dispatch.origin.class),
            flops: share(calls.flops),
            bytes: share(calls.bytes),
            declared_in_part: is_partial(calls.flops) || is_partial(calls.bytes),
            counted_flops,
            counted_bytes,
            sample,
        })
    }

    /// `None` as for a dispatch.
    pub fn copy<'r>(&'r mut self, copy: &'r MemoryCopy) -> Option<CopyRow<'r>> {
        if !self.is_next_kept() || copy.origin.before_reset {
            return None;
        }
        Some(CopyRow {
            process: &self.totals.process,
            complete: self.totals.is_whole,
            copy,
            aligned: self.shift.interval(copy.interval),
            launch: self.shift.origin(copy.origin).call,
            gpu: &self.totals.gpus.get(copy.gpu as usize)?.gpu,
            class: &self.classes[self.op_of(copy.origin.class)?],
            call: self.call(copy.origin.class),
        })
    }

    /// `None` as for a dispatch.
    pub fn op(&mut self, op: &Op<'_>) -> Option<OpRow<'_>> {
        let is_kept = self.is_next_kept() && op.role != OpRole::BeforeReset;
        is_kept.then(|| OpRow {
            aligned: Interval {
                start_ns: self.shift.time(op.start_ns),
                end_ns: self.shift.time(op.end_ns),
            },
            tid: op.tid,
            role: op.role,
            class: &self.classes[op.class as usize],
        })
    }

    /// `None` as for a dispatch.
    pub fn hip_call<'r>(&mut self, call: HipCall<'r>) -> Option<HipCall<'r>> {
        self.is_next_kept().then(|| HipCall {
            start_ns: self.shift.time(call.start_ns),
            end_ns: self.shift.time(call.end_ns),
            ..call
        })
    }

    fn is_next_kept(&mut self) -> bool {
        let kept = self.details.copies_and_ops_before_reset..self.details.copies_and_ops;
        self.copies_and_ops += 1;
        kept.contains(&(self.copies_and_ops - 1))
    }

    fn op_of(&self, class: u32) -> Option<usize> {
        self.totals.classes.get(class as usize)?;
        Some(self.totals.op_of(class) as usize)
    }

    fn call(&self, class: u32) -> Option<&Class> {
        Some(&self.classes[class as usize]).filter(|class| class.kind() == ClassKind::Call)
    }

    /// Samples go to the dispatches that were counted; those from the warm-up go to others.
    fn next_sample(&mut self, dispatch: &Dispatch) -> Option<&'a [(String, f64)]> {
        let recorded = &self.details.recorded;
        let config = recorded.launch_config(dispatch.gpu, dispatch.kernel, dispatch.shape);
        let samples = self.details.samples.get(&config)?;
        let used = self.samples_used.entry(config).or_default();
        if !dispatch.serialised {
            if samples.in_windows + used.outside_windows >= samples.values.len() {
                return None;
            }
            used.outside_windows += 1;
        }
        used.in_all += 1;
        samples.values.get(used.in_all - 1).map(Vec::as_slice)
    }
}
