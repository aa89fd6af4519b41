//! Gathers a process's counter samples, and scales them up to the dispatches that they stand for.
//!
//! One kernel and launch shape may do other work for another op, as matrix products that differ
//! only in K do. So a class of op uses its own samples, and those of all classes if it has none.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use rooftrace_format::CounterSample;
use rooftrace_format::totals::{DispatchKey, Durations, GpuTime, LaunchConfig, MAX_KEYS, Totals};
use rooftrace_roofline::Level;
use rooftrace_roofline::counters::{Counts, Health, Samples};
use rooftrace_roofline::releases::{Fault, Versions};

/// The SDK works these out itself, so they mean the same on a GPU that has no formulas here.
const DERIVED: [&str; 2] = ["FETCH_SIZE", "WRITE_SIZE"];
/// Its table reads those two, and claims no FLOPs.
const ARCH_FOR_DERIVED: &str = "gfx1100";

/// The state of one GPU's counters.
#[derive(Default)]
pub struct GpuCounters {
    arch: String,
    pub health: Health,
    /// It has counter samples, but its architecture has no formulas.
    pub lacks_formulas: bool,
}

/// The samples of a process that is still being read.
#[derive(Default)]
pub struct CounterSamples {
    gpus: Vec<GpuCounters>,
    by_config: HashMap<LaunchConfig, ConfigSamples>,
    /// How many combinations of class and launch configuration have samples of their own.
    class_groups: usize,
}

impl CounterSamples {
    pub fn define_gpu(&mut self, arch: &str) {
        self.gpus.push(GpuCounters {
            arch: arch.to_owned(),
            ..GpuCounters::default()
        });
    }

    pub fn add(&mut self, totals: &Totals, sample: &CounterSample) {
        let config = totals.launch_config(sample.gpu, sample.kernel, sample.shape);
        if self.by_config.len() >= MAX_KEYS && !self.by_config.contains_key(&config) {
            return;
        }
        let gpu = &mut self.gpus[config.gpu as usize];
        let samples = match self.by_config.entry(config) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let own = ConfigSamples::new(&gpu.arch);
                gpu.lacks_formulas = own.is_none();
                let Some(new) = own.or_else(|| ConfigSamples::new(ARCH_FOR_DERIVED)) else {
                    return;
                };
                place.insert(new)
            }
        };
        let is_usable = |(name, value): &(String, f64)| {
            let is_derived = || DERIVED.iter().any(|each| each.eq_ignore_ascii_case(name));
            // No counter holds more, and a sum of larger values could reach infinity.
            *value <= u64::MAX as f64 && (!gpu.lacks_formulas || is_derived())
        };
        let known = samples.by_class.len();
        let has_room = self.class_groups < MAX_KEYS;
        let class = (sample.class).map(|class| totals.first_twins()[class as usize]);
        let class = class.filter(|class| has_room || samples.by_class.contains_key(class));
        if sample.values.iter().all(is_usable) {
            samples.add(class, &sample.values);
        } else {
            let usable = sample.values.iter().filter(|value| is_usable(value));
            samples.add(class, &Vec::from_iter(usable.cloned()));
        }
        self.class_groups += samples.by_class.len() - known;
    }

    pub fn finish(self, totals: &Totals, versions: &Versions) -> Estimates {
        let mut gpus = self.gpus;
        for gpu in &mut gpus {
            if versions.has_on(Fault::HalfOfCacheCounted, &gpu.arch) {
                gpu.health.set_cache_is_partial();
            }
        }
        for (config, samples) in &self.by_config {
            gpus[config.gpu as usize]
                .health
                .merge(samples.pool.health());
        }
        let mut groups = HashMap::default();
        for (config, mut of_config) in self.by_config {
            of_config.drop_incomplete_classes(gpus[config.gpu as usize].health);
            let own = (of_config.by_class.into_iter()).map(|(class, own)| (Some(class), own));
            for (class, samples) in own.chain([(None, of_config.pool)]) {
                let sampled = SampledDispatches {
                    samples,
                    dispatches: 0,
                    durations: Durations::default(),
                };
                groups.insert(SampleGroup { config, class }, sampled);
            }
        }
        for (key, each) in totals.dispatches() {
            for group in SampleGroup::own_and_pool(key, totals.first_twins()) {
                if let Some(sampled) = groups.get_mut(&group) {
                    sampled.dispatches += each.count() + each.warm_up;
                    sampled.durations.merge(match each.outside_windows.count {
                        0 => each.in_windows,
                        _ => each.outside_windows,
                    });
                }
            }
        }
        Estimates {
            gpus,
            groups,
            first_twins: totals.first_twins().to_vec(),
        }
    }
}

/// The samples of one kernel and launch shape on one GPU.
struct ConfigSamples {
    blank: Samples,
    /// Those of all classes.
    pool: Samples,
    by_class: HashMap<u32, Samples>,
}

impl ConfigSamples {
    /// `None` if there are no formulas for the architecture.
    fn new(arch: &str) -> Option<Self> {
        let blank = Samples::new(arch)?;
        Some(Self {
            pool: blank.clone(),
            blank,
            by_class: HashMap::default(),
        })
    }

    fn add(&mut self, class: Option<u32>, values: &[(String, f64)]) {
        self.pool.add(values);
        if let Some(class) = class {
            let own = self.by_class.entry(class);
            own.or_insert_with(|| self.blank.clone()).add(values);
        }
    }

    /// A class uses the pool if that gives FLOPs or bytes and its own samples do not. Counter sets
    /// are collected in turn, so an op that ran only once has been sampled with only one of them.
    fn drop_incomplete_classes(&mut self, gpu: Health) {
        let gives = |samples: &Samples| {
            let counts = samples.counts(1, false, gpu);
            [counts.flops(), counts.bytes(Level::Memory)].map(|figure| figure.is_some())
        };
        let of_pool = gives(&self.pool);
        self.by_class.retain(|_, own| gives(own) == of_pool);
    }
}

/// Dispatches whose work is estimated from the same samples.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SampleGroup {
    pub config: LaunchConfig,
    /// `None` for the pool of all classes.
    pub class: Option<u32>,
}

impl SampleGroup {
    /// Classes that differ only in the ops around them do the same work, and share their samples.
    fn own_and_pool(key: &DispatchKey, first_twins: &[u32]) -> [Self; 2] {
        let config = key.config;
        [Some(first_twins[key.class as usize]), None].map(|class| Self { config, class })
    }
}

/// The dispatches of a group, and the samples that were taken of them.
struct SampledDispatches {
    samples: Samples,
    /// Warm-up included.
    dispatches: u64,
    durations: Durations,
}

/// What the counters say of a process that has been read to its end.
pub struct Estimates {
    pub gpus: Vec<GpuCounters>,
    groups: HashMap<SampleGroup, SampledDispatches>,
    first_twins: Vec<u32>,
}

impl Estimates {
    /// The key's own class if that has samples, or else the pool.
    pub fn group(&self, key: &DispatchKey) -> SampleGroup {
        let [own, pool] = SampleGroup::own_and_pool(key, &self.first_twins);
        match self.groups.contains_key(&own) {
            true => own,
            false => pool,
        }
    }

    /// Whether it is a pool that has samples.
    pub fn is_sampled_pool(&self, group: &SampleGroup) -> bool {
        group.class.is_none() && self.groups.contains_key(group)
    }

    /// Whether the group's durations differ so much, among themselves or from those of `time`,
    /// that its samples may be of other work.
    pub fn is_uneven(&self, group: &SampleGroup, time: &GpuTime) -> bool {
        let durations = self.groups.get(group).map(|sampled| sampled.durations);
        let Some((all, mean_ns)) = durations.and_then(|all| Some((all, all.mean_ns()?))) else {
            return false;
        };
        let min_ns = all.min_ns as f64;
        let stands_out = |own_ns: f64| own_ns.max(mean_ns) > 3.0 * own_ns.min(mean_ns);
        // The mean keeps one slow dispatch from counting as a spread.
        (all.max_ns as f64 > 3.0 * min_ns && mean_ns > 2.0 * min_ns)
            || time.kept.mean_ns().is_some_and(stands_out)
    }

    /// The work of that many of the group's dispatches, and how many the whole group has.
    pub fn counts(&self, group: &SampleGroup, dispatches: u64) -> (Counts, u64) {
        let Some(sampled) = self.groups.get(group) else {
            return Default::default();
        };
        let health = self.gpus[group.config.gpu as usize].health;
        let is_whole_group = dispatches == sampled.dispatches;
        let counts = sampled.samples.counts(dispatches, is_whole_group, health);
        (counts, sampled.dispatches)
    }
}
