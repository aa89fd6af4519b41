//! The totals of one process. Reports, exports and the in-process summary all get their figures
//! from here, so they agree.

use foldhash::HashMap;
use rooftrace_roofline::{Basis, Figure, Precision, Sum};

use crate::event::{
    Class, ClassChange, ClassKind, Dispatch, Event, LaunchShape, MarkerKind, OpRole, Unattributed,
};
use crate::twins::Twins;

/// Past this many [`DispatchKey`]s, new launch shapes all count as [`OTHER_SHAPES`].
pub const MAX_KEYS: usize = 100_000;
pub const OTHER_SHAPES: LaunchShape = LaunchShape {
    grid: [u32::MAX; 3],
    workgroup: [u32::MAX; 3],
    lds_bytes: 0,
    scratch_bytes: 0,
};

/// Adds up the events of one process. It keeps state for each class and each [`DispatchKey`],
/// and none for a call or a dispatch.
///
/// - A reset makes everything before it warm-up, which is left out.
/// - Collecting counters changes how long a kernel takes. So a dispatch in a counting window is
///   given the mean duration of the same [`LaunchConfig`] outside the windows: of its own class
///   if there is one, or else of all classes. With neither, it keeps its own duration.
/// - Twins are classes that differ only in the ops around them. They are one class to these rules.
/// - A cost that only some calls declare is the sum over those calls, marked as a lower bound.
///
/// ```
/// use rooftrace_format::totals::Totals;
/// use rooftrace_format::{Class, Event, Op};
///
/// let mut totals = Totals::default();
/// totals.add(Event::Class(&Class::default()));
/// totals.add(Event::Op(Op { flops: Some(8), ..Op::default() }));
/// totals.add(Event::Op(Op::default()));
///
/// let op = totals.by_class()[0];
/// let flops = op.flops.total().unwrap();
/// assert_eq!((op.calls, flops.value, flops.lower_bound), (2, 8.0, true));
/// ```
#[derive(Default)]
pub struct Totals {
    classes: Vec<Calls>,
    twins: Twins,
    /// For each kernel, the first kernel that has its name.
    first_with_name: Vec<u32>,
    kernels_by_name: HashMap<Box<str>, u32>,
    dispatches: HashMap<DispatchKey, DispatchTotals>,
    ignores_launch_configs: bool,
}

impl Totals {
    /// For a recording that never collects counters. [`by_class`](Self::by_class) then gives the
    /// same figures, and memory does not grow with the number of kernels or launch shapes.
    pub fn without_counting_windows() -> Self {
        Self {
            ignores_launch_configs: true,
            ..Self::default()
        }
    }

    /// Takes the process's events in the order of its trace.
    ///
    /// # Panics
    /// If an event uses a class or a kernel that no earlier event defined.
    #[inline(always)]
    pub fn add(&mut self, event: Event<'_>) {
        match event {
            Event::Dispatch(dispatch) => self.add_dispatch(dispatch),
            Event::Op(op) if op.role == OpRole::Call => {
                self.classes[op.class as usize].add_call(op.flops, op.bytes);
            }
            Event::ClassChange(change) => self.classes[change.class as usize].change(change),
            Event::Class(class) => self.define_class(class),
            Event::Kernel(kernel) => self.define_kernel(&kernel.name),
            Event::Marker(marker) if marker.kind == MarkerKind::Reset as i32 => self.reset(),
            _ => {}
        }
    }

    /// The totals of each class, by its number. Merge those of one name to get an op's. A call
    /// within an op leaves its time to that op, and its own totals are empty. So does a class
    /// to its first twin, with its calls.
    pub fn by_class(&self) -> Vec<OpTotals> {
        let mut times = vec![GpuTime::default(); self.classes.len()];
        for (key, time) in self.times() {
            let op = self.classes[key.class as usize].within;
            times[self.twins.first(op.unwrap_or(key.class)) as usize].merge(&time);
        }
        let mut calls = self.classes.clone();
        for (class, &first) in self.twins.firsts().iter().enumerate() {
            if first as usize != class {
                let own = std::mem::take(&mut calls[class]);
                calls[first as usize].merge(&own);
            }
        }
        let of_class = |(calls, time): (&Calls, _)| match calls.within {
            Some(_) => OpTotals::default(),
            None => OpTotals::of_class(calls, time),
        };
        calls.iter().zip(times).map(of_class).collect()
    }

    /// For each class, the first that differs from it at most in the ops around it.
    pub fn first_twins(&self) -> &[u32] {
        self.twins.firsts()
    }

    /// The GPU time of each key that has dispatches since the last reset, in no order.
    pub fn times(&self) -> impl Iterator<Item = (DispatchKey, GpuTime)> {
        (self.with_means()).map(|(key, each, mean)| (key, each.time(mean)))
    }

    /// The keys whose dispatches in counting windows are given a mean duration, and that mean.
    pub fn replacement_means(&self) -> impl Iterator<Item = (DispatchKey, MeanDuration)> {
        let in_windows = (self.with_means()).filter(|(_, each, _)| each.in_windows.count > 0);
        in_windows.filter_map(|(key, _, mean)| Some((key, mean?)))
    }

    fn with_means(
        &self,
    ) -> impl Iterator<Item = (DispatchKey, &DispatchTotals, Option<MeanDuration>)> {
        let lacks_own_mean =
            |each: &DispatchTotals| each.in_windows.count > 0 && each.outside_windows.count == 0;
        let mut of_all_classes: HashMap<LaunchConfig, Durations> = (self.dispatches.iter())
            .filter(|(_, each)| lacks_own_mean(each))
            .map(|(key, _)| (key.config, Durations::default()))
            .collect();
        let of_first_twin = |key: &DispatchKey| DispatchKey {
            class: self.twins.first(key.class),
            ..*key
        };
        let mut of_twins: HashMap<DispatchKey, Durations> = (self.dispatches.iter())
            .filter(|(_, each)| each.in_windows.count > 0)
            .map(|(key, _)| (of_first_twin(key), Durations::default()))
            .collect();
        for (key, each) in &self.dispatches {
            let sums = [
                of_all_classes.get_mut(&key.config),
                of_twins.get_mut(&of_first_twin(key)),
            ];
            for durations in sums.into_iter().flatten() {
                durations.merge(each.outside_windows);
            }
        }
        let used = self.dispatches.iter().filter(|(_, each)| each.count() > 0);
        used.map(move |(key, each)| {
            let of_any_class = || of_all_classes.get(&key.config)?.mean_ns();
            let own = of_twins.get(&of_first_twin(key));
            let own_ns = own.unwrap_or(&each.outside_windows).mean_ns();
            let mean_ns = own_ns.or_else(of_any_class);
            (*key, each, mean_ns.map(MeanDuration))
        })
    }

    /// The calls of each class, by its number.
    pub fn calls(&self) -> &[Calls] {
        &self.classes
    }

    /// The dispatches as recorded, warm-up included, in no order.
    pub fn dispatches(&self) -> impl Iterator<Item = (&DispatchKey, &DispatchTotals)> {
        self.dispatches.iter()
    }

    #[inline]
    pub fn launch_config(&self, gpu: u32, kernel: u32, shape: LaunchShape) -> LaunchConfig {
        if self.ignores_launch_configs {
            return LaunchConfig::default();
        }
        let kernel = self.first_with_name[kernel as usize];
        LaunchConfig { gpu, kernel, shape }
    }

    /// The key under which a dispatch counts, before or after it is added.
    #[inline]
    pub fn key(&self, dispatch: &Dispatch) -> DispatchKey {
        let mut key = DispatchKey {
            class: dispatch.origin.class,
            config: self.launch_config(dispatch.gpu, dispatch.kernel, dispatch.shape),
            unattributed: dispatch.origin.unattributed,
        };
        if self.dispatches.len() >= MAX_KEYS && !self.dispatches.contains_key(&key) {
            key.config.shape = OTHER_SHAPES;
        }
        key
    }

    #[inline]
    fn add_dispatch(&mut self, dispatch: &Dispatch) {
        let key = self.key(dispatch);
        let totals = self.dispatches.entry(key).or_default();
        match dispatch.interval.duration_ns() {
            _ if dispatch.origin.before_reset => totals.warm_up += 1,
            Some(ns) if dispatch.serialised => totals.in_windows.merge(Durations::one(ns)),
            Some(ns) => totals.outside_windows.merge(Durations::one(ns)),
            None => totals.untimed += 1,
        }
    }

    fn define_class(&mut self, class: &Class) {
        self.twins.add(class);
        self.classes.push(Calls {
            precision: class.precision(),
            is_inferred: class.kind() == ClassKind::Call,
            within: class.within,
            ..Calls::default()
        });
    }

    fn define_kernel(&mut self, name: &str) {
        if !self.ignores_launch_configs {
            let number = self.first_with_name.len() as u32;
            let first = self.kernels_by_name.entry(name.into()).or_insert(number);
            self.first_with_name.push(*first);
        }
    }

    fn reset(&mut self) {
        for each in self.dispatches.values_mut() {
            *each = DispatchTotals {
                warm_up: each.warm_up + each.count(),
                ..DispatchTotals::default()
            };
        }
        for calls in &mut self.classes {
            *calls = Calls {
                count: 0,
                flops: Declared::default(),
                bytes: Declared::default(),
                ..*calls
            };
        }
    }
}

/// One kernel with one launch shape on one GPU. Its dispatches are taken to do the same work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LaunchConfig {
    pub gpu: u32,
    /// The first of the process's kernels that has the name.
    pub kernel: u32,
    pub shape: LaunchShape,
}

/// Dispatches with the same key are added up together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DispatchKey {
    pub class: u32,
    pub config: LaunchConfig,
    pub unattributed: Option<Unattributed>,
}

/// The dispatches of one key, with their durations as the device told them.
#[derive(Clone, Copy, Debug, Default)]
pub struct DispatchTotals {
    pub outside_windows: Durations,
    pub in_windows: Durations,
    /// With timestamps that cannot be right.
    pub untimed: u64,
    /// Launched before the last reset. No other field includes them.
    pub warm_up: u64,
}

impl DispatchTotals {
    pub fn count(&self) -> u64 {
        self.outside_windows.count + self.in_windows.count + self.untimed
    }

    /// `mean` replaces each duration in a counting window.
    fn time(&self, mean: Option<MeanDuration>) -> GpuTime {
        let (outside, inside) = (self.outside_windows, self.in_windows);
        let recorded_ns = outside.sum_ns.saturating_add(inside.sum_ns);
        let mut time = GpuTime {
            dispatches: self.count(),
            duration_ns: recorded_ns,
            recorded_ns,
            untimed: self.untimed,
            kept: outside,
            ..GpuTime::default()
        };
        if let Some(mean) = mean {
            time.replaced = inside.count;
            time.duration_ns = outside.sum_ns.saturating_add(mean.total_ns(inside.count));
        } else {
            time.serialised = inside.count;
            time.kept = inside;
        }
        time
    }
}

/// The duration that dispatches in counting windows are given.
#[derive(Clone, Copy, Debug)]
pub struct MeanDuration(f64);

impl MeanDuration {
    pub fn total_ns(self, dispatches: u64) -> u64 {
        (self.0 * dispatches as f64).round() as u64
    }

    /// For the dispatch that follows `earlier` others, rounded so that all add up to the total.
    pub fn nth_ns(self, earlier: u64) -> u64 {
        self.total_ns(earlier + 1) - self.total_ns(earlier)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Durations {
    pub count: u64,
    pub sum_ns: u64,
    pub min_ns: u64,
    pub max_ns: u64,
}

impl Durations {
    #[inline]
    pub fn one(duration_ns: u64) -> Self {
        Self {
            count: 1,
            sum_ns: duration_ns,
            min_ns: duration_ns,
            max_ns: duration_ns,
        }
    }

    #[inline]
    pub fn merge(&mut self, more: Self) {
        if self.count == 0 {
            *self = more;
        } else if more.count > 0 {
            self.count += more.count;
            self.sum_ns = self.sum_ns.saturating_add(more.sum_ns);
            self.min_ns = self.min_ns.min(more.min_ns);
            self.max_ns = self.max_ns.max(more.max_ns);
        }
    }

    pub fn mean_ns(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum_ns as f64 / self.count as f64)
    }
}

/// The GPU time of some dispatches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuTime {
    pub dispatches: u64,
    /// With the durations in counting windows replaced.
    pub duration_ns: u64,
    /// As the device told it, counting windows included.
    pub recorded_ns: u64,
    /// Dispatches with timestamps that cannot be right. They add no time.
    pub untimed: u64,
    /// Dispatches in counting windows that were given the mean duration outside the windows.
    pub replaced: u64,
    /// Dispatches in counting windows that kept their own duration, as there was no such mean.
    pub serialised: u64,
    /// The durations that were taken as recorded.
    pub kept: Durations,
}

impl GpuTime {
    pub fn merge(&mut self, more: &Self) {
        self.dispatches += more.dispatches;
        self.duration_ns = self.duration_ns.saturating_add(more.duration_ns);
        self.recorded_ns = self.recorded_ns.saturating_add(more.recorded_ns);
        self.untimed += more.untimed;
        self.replaced += more.replaced;
        self.serialised += more.serialised;
        self.kept.merge(more.kept);
    }

    /// The share of the dispatches that `duration_ns` covers, from 0 to 1.
    pub fn timed_share(&self) -> f64 {
        (self.dispatches - self.untimed) as f64 / self.dispatches.max(1) as f64
    }
}

/// The calls of one class, and the cost that they declared.
#[derive(Clone, Copy, Debug, Default)]
pub struct Calls {
    pub count: u64,
    pub flops: Declared,
    pub bytes: Declared,
    /// The class's own, or else the first that a [`ClassChange`] gave.
    pub precision: Option<Precision>,
    /// They are calls into a library, and no ops of the program's own.
    pub is_inferred: bool,
    /// As [`Class::within`](crate::Class::within).
    pub within: Option<u32>,
}

impl Calls {
    /// Its FLOPs or its bytes, with their basis.
    pub fn figure(&self, amount: Declared) -> Option<Figure> {
        let mut figure = amount.figure(self.count)?;
        if self.is_inferred {
            figure.basis = Basis::Inferred;
        }
        Some(figure)
    }

    #[inline]
    fn add_call(&mut self, flops: Option<u64>, bytes: Option<u64>) {
        self.count = self.count.saturating_add(1);
        for (declared, amount) in [(&mut self.flops, flops), (&mut self.bytes, bytes)] {
            declared.add(amount.unwrap_or(0).into(), amount.is_some().into());
        }
    }

    /// Adds the calls of a twin.
    pub fn merge(&mut self, more: &Self) {
        self.count = self.count.saturating_add(more.count);
        self.precision = self.precision.or(more.precision);
        for (declared, more) in [(&mut self.flops, more.flops), (&mut self.bytes, more.bytes)] {
            declared.sum += more.sum;
            declared.calls += more.calls;
        }
    }

    fn change(&mut self, change: &ClassChange) {
        self.precision = (self.precision).or(Precision::from_code(change.precision_code));
        self.count = self.count.saturating_add(change.calls);
        (self.flops).add(change.flops.into(), change.calls_with_flops);
        (self.bytes).add(change.bytes.into(), change.calls_with_bytes);
    }
}

/// FLOPs or bytes, summed over the calls that declared them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Declared {
    sum: i128,
    calls: i128,
}

impl Declared {
    #[inline]
    fn add(&mut self, amount: i128, calls: i64) {
        self.sum += amount;
        self.calls += i128::from(calls);
    }

    /// The exact sum. `None` if no call declared an amount.
    pub fn total(self) -> Option<u128> {
        (self.calls > 0).then_some(self.sum.max(0).unsigned_abs())
    }

    /// The sum, as a lower bound if only some of the class's `calls` declared an amount.
    pub fn figure(self, calls: u64) -> Option<Figure> {
        Some(Figure::declared(self.total()? as f64).at_least_if(self.calls < calls.into()))
    }
}

/// The totals of a class, or of all classes of an op. Its costs are the declared ones.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OpTotals {
    pub calls: u64,
    pub time: GpuTime,
    pub flops: Sum,
    pub bytes: Sum,
}

impl OpTotals {
    fn of_class(calls: &Calls, time: GpuTime) -> Self {
        let sum = |declared: Declared| {
            let (mut sum, figure) = (Sum::default(), calls.figure(declared));
            // A class that launched nothing leaves no gap in its op's cost.
            if figure.is_some() || time.dispatches > 0 {
                sum.add(figure);
            }
            sum
        };
        Self {
            calls: calls.count,
            time,
            flops: sum(calls.flops),
            bytes: sum(calls.bytes),
        }
    }

    pub fn merge(&mut self, more: &Self) {
        self.calls = self.calls.saturating_add(more.calls);
        self.time.merge(&more.time);
        for (sum, more) in [(&mut self.flops, more.flops), (&mut self.bytes, more.bytes)] {
            if more != Sum::default() {
                sum.add(more.total());
            }
        }
    }
}
