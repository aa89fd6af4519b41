//! The totals of one process while its events stream by: state per class and launch, none per call.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use foldhash::HashMap;
use rooftrace_format::{
    Class, ClassChange, CopyDirection, CounterSample, Dispatch, Gpu, LaunchShape, Loss, Marker,
    MarkerKind, MemoryCopy, Op, OpRole, Process, Unattributed,
};
use rooftrace_roofline::Precision;

use super::activity::Tracker;
use super::like_samples::LikeSamples;
use super::summary::Copies;

/// Past this many combinations of op, kernel and launch shape, new shapes are not told apart.
pub const MAX_CELLS: usize = 100_000;
pub const OTHER_SHAPES: LaunchShape = LaunchShape {
    grid: [u32::MAX; 3],
    workgroup: [u32::MAX; 3],
    lds_bytes: 0,
    scratch_bytes: 0,
};

/// The SDK works these out itself, so they mean the same on a GPU that has no formulas here.
const DERIVED: [&str; 2] = ["FETCH_SIZE", "WRITE_SIZE"];
/// Its table reads those two, and claims no FLOPs.
const ARCH_FOR_DERIVED: &str = "gfx1100";

/// What like dispatches have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Launch {
    pub gpu: u32,
    /// The first of the process's kernels that has the name.
    pub kernel: u32,
    pub shape: LaunchShape,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CellKey {
    pub class: u32,
    pub launch: Launch,
    pub unattributed: Option<Unattributed>,
}

#[derive(Clone, Copy, Default)]
pub struct Cell {
    /// Outside counting windows.
    pub plain: Durations,
    pub serialised: Durations,
    /// With timestamps that cannot be right.
    pub untimed: u64,
    pub warm_up: u64,
}

impl Cell {
    pub fn dispatches(&self) -> u64 {
        self.plain.count + self.serialised.count + self.untimed
    }
}

#[derive(Clone, Copy, Default)]
pub struct Durations {
    pub count: u64,
    pub sum_ns: u64,
    pub min_ns: u64,
    pub max_ns: u64,
}

impl Durations {
    #[inline]
    fn one(duration_ns: u64) -> Self {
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

pub struct ClassTotals {
    pub name: Rc<str>,
    pub shape: Rc<str>,
    pub phase: Rc<str>,
    pub precision: Option<Precision>,
    pub calls: u64,
    pub flops: Declared,
    pub bytes: Declared,
    /// Calls that declared work and launched nothing in their last slice.
    idle_calls: u64,
    /// A call may have launched its kernels in another slice.
    is_continued: bool,
}

impl ClassTotals {
    /// How many calls are known to have declared work and launched nothing.
    pub fn idle_calls(&self) -> u64 {
        if self.is_continued {
            0
        } else {
            self.idle_calls
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Declared {
    pub total: i128,
    /// How many calls declared an amount.
    pub calls: i128,
}

impl Declared {
    #[inline]
    fn add(&mut self, amount: i128, calls: i128) {
        self.total += amount;
        self.calls += calls;
    }
}

pub struct RecordedGpu {
    pub gpu: Gpu,
    pub tracker: Tracker,
    /// It has counter samples, but its architecture has no formulas.
    pub lacks_formulas: bool,
}

pub struct RecordedKernel {
    pub name: Rc<str>,
    /// Vector, accumulation and scalar: the most of any kernel with the name.
    pub registers: [u32; 3],
    first_namesake: u32,
}

#[derive(Default)]
pub struct Recorded {
    pub process: Process,
    pub gpus: Vec<RecordedGpu>,
    pub kernels: Vec<RecordedKernel>,
    pub classes: Vec<ClassTotals>,
    pub cells: HashMap<CellKey, Cell>,
    pub samples: HashMap<Launch, LikeSamples>,
    /// By class, GPU and direction.
    pub copies: HashMap<(u32, u32, CopyDirection), Copies>,
    pub loss: Loss,
    /// The last one ends at `u64::MAX` while it lasts.
    pub pauses: Vec<(u64, u64)>,
    kernels_by_name: HashMap<Rc<str>, u32>,
    /// How many combinations of class and launch have samples of their own.
    sampled_apart: usize,
}

impl Recorded {
    pub fn new(process: Process) -> Self {
        Self {
            process,
            ..Self::default()
        }
    }

    pub fn define_gpu(&mut self, gpu: Gpu) {
        self.gpus.push(RecordedGpu {
            gpu,
            tracker: Tracker::default(),
            lacks_formulas: false,
        });
    }

    pub fn define_kernel(&mut self, name: Rc<str>, registers: [u32; 3]) {
        let id = self.kernels.len() as u32;
        let first_namesake = *self.kernels_by_name.entry(name.clone()).or_insert(id);
        self.kernels.push(RecordedKernel {
            name,
            registers,
            first_namesake,
        });
        let most = &mut self.kernels[first_namesake as usize].registers;
        *most = std::array::from_fn(|kind| most[kind].max(registers[kind]));
    }

    pub fn define_class(&mut self, class: &Class, mut intern: impl FnMut(&str) -> Rc<str>) {
        self.classes.push(ClassTotals {
            name: intern(&class.name),
            shape: intern(&class.shape),
            phase: intern(&class.phase),
            precision: class.precision(),
            calls: 0,
            flops: Declared::default(),
            bytes: Declared::default(),
            idle_calls: 0,
            is_continued: false,
        });
    }

    #[inline]
    fn launch(&self, gpu: u32, kernel: u32, shape: LaunchShape) -> Launch {
        let kernel = self.kernels[kernel as usize].first_namesake;
        Launch { gpu, kernel, shape }
    }

    #[inline]
    pub fn add_dispatch(&mut self, dispatch: &Dispatch) {
        let mut key = CellKey {
            class: dispatch.origin.class,
            launch: self.launch(dispatch.gpu, dispatch.kernel, dispatch.shape),
            unattributed: dispatch.origin.unattributed,
        };
        if self.cells.len() >= MAX_CELLS && !self.cells.contains_key(&key) {
            key.launch.shape = OTHER_SHAPES;
        }
        let cell = self.cells.entry(key).or_default();
        if dispatch.origin.before_reset {
            cell.warm_up += 1;
        } else if let Some(duration_ns) = dispatch.interval.duration_ns() {
            match dispatch.serialised {
                true => cell.serialised.merge(Durations::one(duration_ns)),
                false => cell.plain.merge(Durations::one(duration_ns)),
            }
            let tracker = &mut self.gpus[dispatch.gpu as usize].tracker;
            tracker.add(dispatch.interval.start_ns, dispatch.interval.end_ns);
        } else {
            cell.untimed += 1;
        }
    }

    pub fn add_copy(&mut self, copy: &MemoryCopy) {
        if !copy.origin.before_reset {
            let key = (copy.origin.class, copy.gpu, copy.direction);
            let copies = self.copies.entry(key).or_default();
            copies.merge(Copies::one(copy.bytes, copy.interval.duration_ns()));
        }
    }

    #[inline]
    pub fn add_op(&mut self, op: &Op<'_>) {
        let class = &mut self.classes[op.class as usize];
        class.is_continued |= op.role == OpRole::Continuation;
        if op.role == OpRole::Call {
            let has_work = || op.flops.max(op.bytes) > Some(0);
            class.idle_calls += u64::from(op.launches.is_empty() && has_work());
            class.calls = class.calls.saturating_add(1);
            for (declared, amount) in [(&mut class.flops, op.flops), (&mut class.bytes, op.bytes)] {
                declared.add(amount.unwrap_or(0).into(), amount.is_some().into());
            }
        }
    }

    pub fn change_class(&mut self, change: &ClassChange) {
        let class = &mut self.classes[change.class as usize];
        class.precision = (class.precision).or(Precision::from_code(change.precision_code));
        class.calls = class.calls.saturating_add(change.calls);
        (class.flops).add(change.flops.into(), change.calls_with_flops.into());
        (class.bytes).add(change.bytes.into(), change.calls_with_bytes.into());
    }

    pub fn add_sample(&mut self, sample: &CounterSample) {
        let launch = self.launch(sample.gpu, sample.kernel, sample.shape);
        if self.samples.len() >= MAX_CELLS && !self.samples.contains_key(&launch) {
            return;
        }
        let gpu = &mut self.gpus[sample.gpu as usize];
        let samples = match self.samples.entry(launch) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let own = LikeSamples::new(&gpu.gpu.arch);
                gpu.lacks_formulas = own.is_none();
                let Some(new) = own.or_else(|| LikeSamples::new(ARCH_FOR_DERIVED)) else {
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
        let has_room = self.sampled_apart < MAX_CELLS;
        let class = (sample.class).filter(|class| has_room || samples.by_class.contains_key(class));
        if sample.values.iter().all(is_usable) {
            samples.add(class, &sample.values);
        } else {
            let usable = sample.values.iter().filter(|value| is_usable(value));
            samples.add(class, &Vec::from_iter(usable.cloned()));
        }
        self.sampled_apart += samples.by_class.len() - known;
    }

    pub fn mark(&mut self, marker: &Marker) {
        let open_pause = self.pauses.last_mut().filter(|pause| pause.1 == u64::MAX);
        match (MarkerKind::try_from(marker.kind), open_pause) {
            (Ok(MarkerKind::Pause), None) => self.pauses.push((marker.time_ns, u64::MAX)),
            (Ok(MarkerKind::Resume), Some(pause)) => pause.1 = marker.time_ns,
            (Ok(MarkerKind::Reset), _) => self.reset(),
            _ => {}
        }
    }

    fn reset(&mut self) {
        for cell in self.cells.values_mut() {
            *cell = Cell {
                warm_up: cell.warm_up + cell.dispatches(),
                ..Cell::default()
            };
        }
        for class in &mut self.classes {
            (class.calls, class.flops, class.bytes, class.idle_calls) = Default::default();
        }
        for gpu in &mut self.gpus {
            gpu.tracker = Tracker::default();
        }
        self.copies.clear();
        self.loss = Loss::default();
    }
}
