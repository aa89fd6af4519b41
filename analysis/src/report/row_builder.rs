//! Gathers the totals of processes into the rows of one grouping.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rooftrace_format::totals::{Declared, DispatchKey, GpuTime, LaunchConfig};
use rooftrace_format::{ClassKind, Collective};
use rooftrace_roofline::{Basis, Ceilings, Figure, Level, MinimumTime};

use super::inclusive::Inclusive;
use super::inclusive_rows::InclusiveRows;
use super::nest::{Cell, Nest, Part};
use super::query::{By, Grouping, Query, Split};
use super::row::{AllowedTime, Key, Row, ratio};
use super::shapes::describe_launch;
use crate::process::counters::SampleGroup;
use crate::process::totals::{ClassTotals, ProcessTotals};

pub struct RowBuilder {
    grouping: Grouping,
    rows: Vec<Row>,
    places: HashMap<Key, usize>,
    /// The groups of the current process whose samples a row has already been credited with.
    credited: HashSet<(usize, SampleGroup)>,
    /// The launch configurations whose pool of samples a row uses. It holds their classes' samples too.
    pooled: HashSet<(usize, LaunchConfig)>,
    inclusive: InclusiveRows,
    /// Its rows are split by GPU only to be added up again.
    hides_shares: bool,
    /// In a list, classes that differ only in the ops around them are one. A call's cost may be in
    /// one of them, and its kernels in another.
    keeps_twins_apart: bool,
    pub shared_a_cost: bool,
}

/// The part of a class's declared cost that one GPU did.
#[derive(Clone, Copy, Default)]
struct Cost {
    flops: Option<Figure>,
    bytes: Option<Figure>,
}

/// The least time that some dispatches need under the roofs.
struct TimeUnderRoofs {
    needed: MinimumTime,
    flops_are_lower_bound: bool,
    bytes_are_lower_bound: bool,
}

impl RowBuilder {
    pub fn new(grouping: Grouping) -> Self {
        Self {
            grouping,
            rows: Vec::new(),
            places: HashMap::default(),
            credited: HashSet::default(),
            pooled: HashSet::default(),
            inclusive: InclusiveRows::default(),
            hides_shares: false,
            keeps_twins_apart: false,
            shared_a_cost: false,
        }
    }

    /// `ceilings` are those of each GPU of the process, with no roof for an unknown GPU.
    pub fn add(&mut self, process: &ProcessTotals, ceilings: &[Ceilings], query: &Query) {
        self.credited.clear();
        self.pooled.clear();
        match self.grouping.by {
            By::Kernel => self.add_kernels(process, ceilings, query),
            By::Op | By::Call | By::Layer => self.add_ops(process, ceilings, query),
        }
        if let Grouping { by: By::Op, split } = self.grouping {
            let nest = Self::nest(process, ceilings, split, query);
            let key_of = |class: u32| {
                let class = &process.classes[class as usize];
                key(
                    self.grouping,
                    process,
                    &class.name,
                    || class.shape.clone(),
                    class,
                    None,
                )
            };
            self.inclusive.add(process, &nest, split, query, key_of);
        }
    }

    /// The ops of a process by their nesting, each with the figures that its row would have.
    pub fn nest(
        process: &ProcessTotals,
        ceilings: &[Ceilings],
        split: Split,
        query: &Query,
    ) -> Nest {
        let shows_gpus = split.gpu || !query.gpus.is_empty();
        let by_gpu = Split {
            gpu: true,
            ..Split::default()
        };
        let mut builder = Self::new(Grouping {
            by: By::Op,
            split: by_gpu,
        });
        builder.hides_shares = !shows_gpus;
        builder.keeps_twins_apart = true;
        let times = builder.times_by_owner(process);
        let mut used = times
            .iter()
            .map(|(key, _)| &ceilings[key.config.gpu as usize]);
        let common_roofs = used.next().filter(|&first| used.all(|it| it == first));
        let (mut parts, mut rest, everything) = (Vec::new(), &*times, Query::default());
        for (id, class) in (0..).zip(&process.classes) {
            let times = builder.take_times(process, &mut rest, id);
            if !class.is_op() {
                continue;
            }
            let part = |gpu, calls, own| Part {
                class: id,
                cell: Cell {
                    phase: class.phase.clone(),
                    gpu,
                },
                calls,
                own,
            };
            if times.is_empty() && class.calls.count > 0 {
                parts.push(part(
                    None,
                    class.calls.count,
                    declared_alone(class, common_roofs),
                ));
            }
            builder.add_class(process, ceilings, class, times, &everything);
            builder.places.clear();
            parts.extend(
                (builder.rows.drain(..)).map(|row| part(row.key.gpu, row.calls, own_figures(&row))),
            );
        }
        Nest::of(
            process,
            parts,
            shows_gpus || split.phase || !query.phases.is_empty(),
        )
    }

    pub fn ranked(mut self, query: &Query) -> (Grouping, Vec<Row>) {
        self.rows.retain(|row| query.keeps_name(&row.key.name));
        if self.grouping.by == By::Op {
            self.inclusive.give_to(&mut self.rows);
        }
        self.rows.sort_unstable_by(Row::ranking);
        (self.grouping, self.rows)
    }

    fn add_kernels(&mut self, process: &ProcessTotals, ceilings: &[Ceilings], query: &Query) {
        // Whole groups are scaled from their samples, so that a full count stays a count.
        let mut groups: BTreeMap<(usize, SampleGroup), GpuTime> = BTreeMap::new();
        for (key, time) in &process.times {
            let LaunchConfig { gpu, kernel, shape } = key.config;
            let class = &process.classes[process.op_of(key.class) as usize];
            let ordinal = process.gpus[gpu as usize].gpu.ordinal;
            if !query.keeps_phase(&class.phase) || !query.keeps_gpu(ordinal) {
                continue;
            }
            let kernel = &process.kernels[kernel as usize];
            let describe = || describe_launch(&shape).into();
            let place = self.place(process, &kernel.name, describe, class, Some(ordinal));
            let row = &mut self.rows[place];
            row.calls += time.dispatches;
            add_time(row, process, &class.name, time);
            if query.lists_shapes {
                row.shapes.add_launch(&kernel.name, shape, time);
            }
            let has_registers = kernel.registers != [0; 3];
            row.has_lds_and_scratch |= shape.lds_and_scratch_bytes(has_registers).is_some();
            let most = &mut row.resources;
            most.registers = std::array::from_fn(|n| most.registers[n].max(kernel.registers[n]));
            most.lds_bytes = most.lds_bytes.max(shape.lds_bytes);
            most.scratch_bytes = most.scratch_bytes.max(shape.scratch_bytes);
            let group = process.estimates.group(key);
            if process.estimates.is_sampled_pool(&group) {
                self.pooled.insert((place, key.config));
            }
            groups.entry((place, group)).or_default().merge(time);
        }
        for ((place, group), time) in groups {
            let counted = self.add_counts(place, process, ceilings, group, &time, Cost::default());
            counted.add_to(&mut self.rows[place], &time);
        }
    }

    /// The class under which this list has the work of `class`.
    fn owner(&self, process: &ProcessTotals, class: u32) -> u32 {
        let owner = match self.grouping.by.is_of_calls() {
            true => class,
            false => process.op_of(class),
        };
        match self.keeps_twins_apart {
            true => owner,
            false => process.classes[owner as usize].first_twin,
        }
    }

    fn lists(&self, class: &ClassTotals) -> bool {
        match self.grouping.by.is_of_calls() {
            true => class.kind == ClassKind::Call,
            false => class.is_op(),
        }
    }

    fn times_by_owner<'a>(&self, process: &'a ProcessTotals) -> Cow<'a, [(DispatchKey, GpuTime)]> {
        let mut times = Cow::from(&process.times);
        let order = |(key, _): &(DispatchKey, _)| (self.owner(process, key.class), key.config.gpu);
        if !times.is_sorted_by_key(order) {
            times.to_mut().sort_by_key(order);
        }
        times
    }

    /// Takes those of one owner from the start of `rest`.
    fn take_times<'a>(
        &self,
        process: &ProcessTotals,
        rest: &mut &'a [(DispatchKey, GpuTime)],
        owner: u32,
    ) -> &'a [(DispatchKey, GpuTime)] {
        let is_own = |(key, _): &(DispatchKey, _)| self.owner(process, key.class) == owner;
        let own;
        (own, *rest) = rest.split_at(rest.partition_point(is_own));
        own
    }

    fn add_ops(&mut self, process: &ProcessTotals, ceilings: &[Ceilings], query: &Query) {
        let times = self.times_by_owner(process);
        for (key, _) in &*times {
            let class = &process.classes[self.owner(process, key.class) as usize];
            let ordinal = process.gpus[key.config.gpu as usize].gpu.ordinal;
            if process
                .estimates
                .is_sampled_pool(&process.estimates.group(key))
                && self.lists(class)
                && query.keeps_phase(&class.phase)
                && query.keeps_gpu(ordinal)
            {
                let place = self.place_of_class(process, class, Some(ordinal));
                self.pooled.insert((place, key.config));
            }
        }
        let mut rest = &*times;
        for (id, class) in (0..).zip(&process.classes_with_twins_merged()) {
            let times = self.take_times(process, &mut rest, id);
            if class.first_twin != id || !self.lists(class) || !query.keeps_phase(&class.phase) {
                continue;
            }
            if times.is_empty() && class.calls.count > 0 && query.gpus.is_empty() {
                self.add_class_without_kernels(process, class);
            }
            self.add_class(process, ceilings, class, times, query);
        }
        for (&(class, gpu, _), &copies) in &process.copies {
            let class = &process.classes[self.owner(process, class) as usize];
            let ordinal = process.gpus[gpu as usize].gpu.ordinal;
            if self.lists(class) && query.keeps_phase(&class.phase) && query.keeps_gpu(ordinal) {
                let place = self.place_of_class(process, class, Some(ordinal));
                self.rows[place].copies.merge(copies);
            }
        }
    }

    /// A class that launched no kernel of its own.
    fn add_class_without_kernels(&mut self, process: &ProcessTotals, class: &ClassTotals) {
        let place = self.place_of_class(process, class, None);
        let row = &mut self.rows[place];
        row.calls = row.calls.saturating_add(class.calls.count);
        add_declared(row, class, Cost::of(class, 1.0, false), 0.0);
        add_traffic(row, class, 1.0, &GpuTime::default());
    }

    /// Calls and costs belong to no GPU, so they are shared out by dispatches.
    fn add_class(
        &mut self,
        process: &ProcessTotals,
        ceilings: &[Ceilings],
        class: &ClassTotals,
        times: &[(DispatchKey, GpuTime)],
        query: &Query,
    ) {
        let dispatches = sum(times).dispatches;
        let shows_shares =
            (self.grouping.split.gpu || !query.gpus.is_empty()) && !self.hides_shares;
        let calls_until = |done: u64| {
            (u128::from(class.calls.count) * u128::from(done) / u128::from(dispatches)) as u64
        };
        let (mut done, mut calls_without_kernels) = (0, class.calls_without_kernels);
        for times in times.chunk_by(|a, b| a.0.config.gpu == b.0.config.gpu) {
            let time = sum(times);
            let calls = calls_until(done + time.dispatches) - calls_until(done);
            done += time.dispatches;
            let number = times[0].0.config.gpu as usize;
            let gpu = &process.gpus[number].gpu;
            if !query.keeps_gpu(gpu.ordinal) {
                continue;
            }
            let share = ratio(time.dispatches, dispatches).unwrap_or(1.0);
            let cost = Cost::of(class, share, shows_shares && share < 1.0);
            let is_declared = cost.flops.is_some() || cost.bytes.is_some();
            self.shared_a_cost |= is_declared && share < 1.0;

            let place = self.place_of_class(process, class, Some(gpu.ordinal));
            let mut whole = TimeUnderRoofs::NOTHING;
            for (key, time) in times {
                // The links between GPUs hold a collective back, whatever its counters say.
                let counted = collective(class).is_none().then(|| {
                    let group = process.estimates.group(key);
                    self.add_counts(place, process, ceilings, group, time, cost)
                });
                let counted = counted.unwrap_or(TimeUnderRoofs::NOTHING);
                let row = &mut self.rows[place];
                let kernel = &process.kernels[key.config.kernel as usize];
                let related = match self.grouping.by.other() {
                    By::Kernel => &kernel.name,
                    _ => &class.name,
                };
                add_time(row, process, related, time);
                if query.lists_shapes && self.grouping.by != By::Layer {
                    row.shapes.add_op(&class.shape, time);
                    row.shapes.add_launch(&kernel.name, key.config.shape, time);
                }
                match is_declared {
                    true => whole.merge(&counted),
                    false => counted.add_to(row, time),
                }
            }
            let row = &mut self.rows[place];
            row.calls = row.calls.saturating_add(calls);
            row.calls_without_kernels += std::mem::take(&mut calls_without_kernels);
            add_declared(row, class, cost, time.timed_share());
            add_traffic(row, class, share, &time);
            if let Some(flops) = cost.flops {
                whole.needed.compute_ns = MinimumTime::declared_compute_ns(
                    flops.value,
                    class.calls.precision,
                    &ceilings[number],
                );
                whole.flops_are_lower_bound = flops.lower_bound;
            }
            if let Some(bytes) = cost.bytes {
                whole.needed.memory_ns = MinimumTime::memory_ns(bytes.value, &ceilings[number]);
                whole.bytes_are_lower_bound = bytes.lower_bound;
            }
            if is_declared {
                whole.add_to(row, &time);
            }
        }
    }

    /// Adds what the counters say of some dispatches of one group, except where `declared` says it.
    fn add_counts(
        &mut self,
        place: usize,
        process: &ProcessTotals,
        ceilings: &[Ceilings],
        group: SampleGroup,
        time: &GpuTime,
        declared: Cost,
    ) -> TimeUnderRoofs {
        let (counts, group_size) = process.estimates.counts(&group, time.dispatches);
        let is_in_pool = group.class.is_some() && self.pooled.contains(&(place, group.config));
        let is_new = group_size > 0 && !is_in_pool && self.credited.insert((place, group));
        let credit = |figure: Option<Figure>| {
            figure.map(|mut figure| {
                figure.samples *= u64::from(is_new);
                figure
            })
        };
        let (of, timed) = (group_size * u64::from(is_new), time.timed_share());
        let (flops, bytes) = (counts.flops(), counts.bytes(Level::Memory));

        let row = &mut self.rows[place];
        let mut shown = [(declared.flops, flops), (declared.bytes, bytes)].into_iter();
        let is_scaled = |figure: Figure| figure.samples < group_size;
        if shown.any(|(declared, counted)| declared.is_none() && counted.is_some_and(is_scaled))
            && process.estimates.is_uneven(&group, time)
        {
            row.uneven_ns = row.uneven_ns.saturating_add(time.duration_ns);
        }
        if declared.flops.is_none() {
            row.flops.add(credit(flops), of, timed);
        }
        for level in Level::ALL {
            if level != Level::Memory || declared.bytes.is_none() {
                row.bytes[level as usize].add(credit(counts.bytes(level)), of, timed);
            }
        }
        row.counted.flops.add(flops);
        row.counted.memory_read.add(counts.memory_read);
        row.counted.memory_write.add(counts.memory_write);
        for &(pipe, flops) in &counts.flops_by_pipe {
            let total = row.counted.flops_by_pipe.entry(pipe).or_default();
            total.add(flops);
        }

        let ceilings = &ceilings[group.config.gpu as usize];
        TimeUnderRoofs {
            needed: MinimumTime {
                compute_ns: MinimumTime::counted_compute_ns(&counts.flops_by_pipe, ceilings),
                memory_ns: bytes.and_then(|bytes| MinimumTime::memory_ns(bytes.value, ceilings)),
            },
            flops_are_lower_bound: flops.is_none_or(|flops| flops.lower_bound),
            bytes_are_lower_bound: bytes.is_none_or(|bytes| bytes.lower_bound),
        }
    }

    fn place_of_class(
        &mut self,
        process: &ProcessTotals,
        class: &ClassTotals,
        gpu: Option<u32>,
    ) -> usize {
        let name = match (self.grouping.by, class.layer) {
            (By::Layer, Some(layer)) => format!("layer {layer}").into(),
            (By::Layer, None) => "(no layer)".into(),
            _ => class.name.clone(),
        };
        self.place(process, &name, || class.shape.clone(), class, gpu)
    }

    fn place(
        &mut self,
        process: &ProcessTotals,
        name: &Arc<str>,
        shape: impl FnOnce() -> Arc<str>,
        class: &ClassTotals,
        gpu: Option<u32>,
    ) -> usize {
        let key = key(self.grouping, process, name, shape, class, gpu);
        *self.places.entry(key).or_insert_with_key(|key| {
            self.rows.push(Row {
                key: key.clone(),
                ..Row::default()
            });
            self.rows.len() - 1
        })
    }
}

fn key(
    Grouping { by, split }: Grouping,
    process: &ProcessTotals,
    name: &Arc<str>,
    shape: impl FnOnce() -> Arc<str>,
    class: &ClassTotals,
    gpu: Option<u32>,
) -> Key {
    let op = class.calls.within.filter(|_| by == By::Call);
    Key {
        name: name.clone(),
        op: op.map(|op| process.classes[op as usize].name.clone()),
        shape: split.shape.then(shape),
        role: split.role.then(|| class.role.clone()),
        phase: split.phase.then(|| class.phase.clone()),
        gpu: gpu.filter(|_| split.gpu),
        worker: split.rank.then(|| process.worker.clone()),
    }
}

fn own_figures(row: &Row) -> Inclusive {
    let allowed = allowance(row.allowed_ns(), row.allowed_time);
    Inclusive::of(
        &row.time,
        [row.flops.figure(), row.memory().figure(), allowed],
    )
}

/// The cost of a class that launched no kernel, which is that of the ops within it.
fn declared_alone(class: &ClassTotals, roofs: Option<&Ceilings>) -> Inclusive {
    let Cost { flops, bytes } = Cost::of(class, 1.0, false);
    let mut allowed = AllowedTime::default();
    if let Some(roofs) = roofs.filter(|_| class.kind == ClassKind::Op) {
        let precision = class.calls.precision;
        let needed = MinimumTime {
            compute_ns: flops
                .and_then(|it| MinimumTime::declared_compute_ns(it.value, precision, roofs)),
            memory_ns: bytes.and_then(|it| MinimumTime::memory_ns(it.value, roofs)),
        };
        let are_lower_bounds = [flops, bytes].map(|it| it.is_some_and(|it| it.lower_bound));
        allowed.add(needed, are_lower_bounds, 1.0);
    }
    let allowed = allowance(allowed.total_ns(), allowed);
    Inclusive::of(&GpuTime::default(), [flops, bytes, allowed])
}

fn allowance(ns: Option<f64>, allowed: AllowedTime) -> Option<Figure> {
    Some(Figure::declared(ns?).at_least_if(allowed.is_lower_bound))
}

impl Cost {
    fn of(class: &ClassTotals, share: f64, is_estimate: bool) -> Self {
        let figure = |declared: Declared| {
            let mut figure = class.calls.figure(declared)?;
            figure.value *= share;
            if is_estimate {
                figure.basis = Basis::Estimated;
            }
            Some(figure)
        };
        Self {
            flops: figure(class.calls.flops),
            bytes: figure(class.calls.bytes),
        }
    }
}

impl TimeUnderRoofs {
    const NOTHING: Self = Self {
        needed: MinimumTime {
            compute_ns: None,
            memory_ns: None,
        },
        flops_are_lower_bound: false,
        bytes_are_lower_bound: false,
    };

    fn merge(&mut self, more: &Self) {
        let add = |total: &mut Option<f64>, more: Option<f64>| {
            *total = total.iter().copied().chain(more).reduce(|a, b| a + b);
            more.is_none()
        };
        self.flops_are_lower_bound |=
            add(&mut self.needed.compute_ns, more.needed.compute_ns) | more.flops_are_lower_bound;
        self.bytes_are_lower_bound |=
            add(&mut self.needed.memory_ns, more.needed.memory_ns) | more.bytes_are_lower_bound;
    }

    fn add_to(&self, row: &mut Row, time: &GpuTime) {
        let are_lower_bounds = [self.flops_are_lower_bound, self.bytes_are_lower_bound];
        (row.allowed_time).add(self.needed, are_lower_bounds, time.timed_share());
    }
}

fn sum(times: &[(DispatchKey, GpuTime)]) -> GpuTime {
    let mut whole = GpuTime::default();
    times.iter().for_each(|(_, time)| whole.merge(time));
    whole
}

fn add_time(row: &mut Row, process: &ProcessTotals, related: &Arc<str>, time: &GpuTime) {
    row.time.merge(time);
    let of_worker = row.duration_ns_by_worker.entry(process.worker.clone());
    let of_worker = of_worker.or_default();
    *of_worker = of_worker.saturating_add(time.duration_ns);
    if !related.is_empty() {
        let (dispatches, duration_ns) = row.related.entry(related.clone()).or_default();
        *dispatches += time.dispatches;
        *duration_ns = duration_ns.saturating_add(time.duration_ns);
    }
}

fn add_declared(row: &mut Row, class: &ClassTotals, cost: Cost, timed_share: f64) {
    if cost.flops.is_some() {
        row.flops.add(cost.flops, 0, timed_share);
        row.declared_precisions.extend(class.calls.precision);
    }
    if cost.bytes.is_some() {
        row.bytes[Level::Memory as usize].add(cost.bytes, 0, timed_share);
    }
}

fn collective(class: &ClassTotals) -> Option<Collective> {
    Collective::of(&class.name, &class.shape).filter(|_| class.kind == ClassKind::Call)
}

/// `share` is the part of the class's calls that took this time.
fn add_traffic(row: &mut Row, class: &ClassTotals, share: f64, time: &GpuTime) {
    if let Some(each) = collective(class) {
        let calls = share * class.calls.count as f64;
        (row.traffic.get_or_insert_default()).add(&class.name, each, calls, time);
    }
}
