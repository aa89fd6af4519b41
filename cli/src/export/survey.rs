//! The first of an export's two passes. A dispatch's row depends on events that may follow it:
//! a reset, the cost of its op, the counters of its like.

use anyhow::{Result, bail};
use foldhash::HashMap;
use rooftrace_format::{CounterSample, Dispatch, Event, LaunchShape, MarkerKind, OpRole, Process};
use rooftrace_roofline::counters::{Counts, Health};

use super::windows::Windows;
use crate::import::{Run, say};
use crate::report::like_samples::LikeSamples;

pub struct Survey {
    pub processes: Vec<Surveyed>,
    cut: bool,
}

#[derive(Default)]
pub struct Surveyed {
    pub process: Process,
    pub complete: bool,
    /// How many dispatches the trace holds, and how many of them precede the last reset.
    pub recorded: u64,
    pub before_reset: u64,
    pub classes: Vec<ClassCost>,
    pub counted: HashMap<Like, Counted>,
    pub windows: Windows,
    /// For each kernel, the first that has its name.
    namesakes: Vec<u32>,
    kernels_by_name: HashMap<String, u32>,
    kept: u64,
    lost: u64,
    archs: Vec<String>,
}

/// The GPU, kernel name and launch shape that like dispatches share.
pub type Like = (u32, u32, LaunchShape);

/// A dispatch's part in its op's cost goes by its time.
pub fn weight(dispatch: &Dispatch) -> u128 {
    dispatch.interval.duration_ns().unwrap_or(0).max(1).into()
}

#[derive(Clone, Copy, Default)]
pub struct ClassCost {
    pub calls: u64,
    pub flops: Declared,
    pub bytes: Declared,
    pub weight: u128,
    /// The first that a change gave; 0 if none did.
    pub late_precision_code: u32,
}

/// A total over the calls that declared it.
#[derive(Clone, Copy, Default)]
pub struct Declared {
    sum: i128,
    calls: i128,
}

impl Declared {
    fn add(&mut self, amount: impl Into<i128>, calls: i64) {
        self.sum = self.sum.saturating_add(amount.into());
        self.calls += i128::from(calls);
    }

    pub fn total(self) -> Option<u128> {
        (self.calls > 0).then_some(self.sum.max(0).unsigned_abs())
    }

    /// Whether only some of that many calls declared it.
    pub fn is_partial(self, calls: u64) -> bool {
        (1..i128::from(calls)).contains(&self.calls)
    }
}

#[derive(Default)]
pub struct Counted {
    pub samples: Vec<Vec<(String, f64)>>,
    /// The class of each sample, if known.
    classes: Vec<Option<u32>>,
    pooled: Counts,
    by_class: HashMap<u32, Counts>,
    /// How many of the like dispatches ran while counters were on.
    pub serialised: usize,
}

impl Counted {
    /// The mean work of one dispatch of the class.
    pub fn each(&self, class: u32) -> &Counts {
        self.by_class.get(&class).unwrap_or(&self.pooled)
    }
}

impl Survey {
    pub fn of(run: &Run) -> Result<Self> {
        let mut processes: Vec<Surveyed> = Vec::new();
        let read = run.read(&mut |event| {
            if let Event::Process(process) = event {
                processes.last_mut().into_iter().for_each(Surveyed::settle);
                processes.push(Surveyed {
                    process: process.clone(),
                    ..Surveyed::default()
                });
            } else if let Some(current) = processes.last_mut() {
                current.add(event);
            }
            Ok(())
        })?;
        processes.last_mut().into_iter().for_each(Surveyed::settle);
        let survey = Self {
            processes,
            cut: read.cut,
        };
        if survey.dispatches() == 0 {
            let when = match survey.sum(|process| process.recorded) {
                0 => "",
                _ => " after its last reset",
            };
            bail!(
                "{} holds no dispatch{when}, so there is nothing to export",
                rooftrace_format::printable(run.name())
            );
        }
        Ok(survey)
    }

    pub fn dispatches(&self) -> u64 {
        self.sum(|process| process.kept)
    }

    pub fn has_counters(&self) -> bool {
        let mut counted = self.processes.iter().flat_map(|p| p.counted.values());
        counted.any(|like| !like.samples.is_empty())
    }

    /// Says what a report would, since rocprofv3's columns have no place for it.
    pub fn warn(&self) {
        if self.processes.iter().any(|p| p.process.simulated) {
            say("these dispatches are simulated, not measured on a GPU");
        }
        if self.cut || self.processes.iter().any(|process| !process.complete) {
            say("warning: a recording did not end in good order, so the export is incomplete");
        }
        match self.sum(|process| process.lost) {
            0 => {}
            lost => say(&format!("warning: {lost} records were lost in recording")),
        }
        match self.sum(|process| process.recorded - process.kept) {
            0 => {}
            count => say(&format!("left out {count} dispatches before the reset")),
        }
    }

    fn sum(&self, of: fn(&Surveyed) -> u64) -> u64 {
        self.processes.iter().map(of).fold(0, u64::saturating_add)
    }
}

impl Surveyed {
    pub fn like(&self, dispatch: &Dispatch) -> Like {
        let kernel = self.namesakes[dispatch.kernel as usize];
        (dispatch.gpu, kernel, dispatch.shape)
    }

    fn add(&mut self, event: Event<'_>) {
        match event {
            Event::Gpu(gpu) => self.archs.push(gpu.arch.clone()),
            Event::Kernel(kernel) => {
                let first = self.kernels_by_name.entry(kernel.name.clone());
                self.namesakes
                    .push(*first.or_insert(self.namesakes.len() as u32));
            }
            Event::Class(_) => self.classes.push(ClassCost::default()),
            Event::Dispatch(dispatch) => {
                self.recorded += 1;
                if !dispatch.origin.before_reset {
                    self.kept += 1;
                    self.classes[dispatch.origin.class as usize].weight += weight(dispatch);
                    let like = self.like(dispatch);
                    self.windows.add(like, dispatch);
                    if dispatch.serialised {
                        self.counted.entry(like).or_default().serialised += 1;
                    }
                }
            }
            Event::Op(op) if op.role == OpRole::Call => {
                let class = &mut self.classes[op.class as usize];
                class.calls = class.calls.saturating_add(1);
                (class.flops).add(op.flops.unwrap_or(0), op.flops.is_some().into());
                (class.bytes).add(op.bytes.unwrap_or(0), op.bytes.is_some().into());
            }
            Event::ClassChange(change) => {
                let class = &mut self.classes[change.class as usize];
                class.calls = class.calls.saturating_add(change.calls);
                if class.late_precision_code == 0 {
                    class.late_precision_code = change.precision_code;
                }
                class.flops.add(change.flops, change.calls_with_flops);
                class.bytes.add(change.bytes, change.calls_with_bytes);
            }
            Event::Counters(CounterSample {
                gpu,
                kernel,
                shape,
                class,
                values,
            }) => {
                let like = (*gpu, self.namesakes[*kernel as usize], *shape);
                let counted = self.counted.entry(like).or_default();
                counted.samples.push(values.clone());
                counted.classes.push(*class);
            }
            Event::Marker(marker) if marker.kind() == MarkerKind::Reset => {
                (self.before_reset, self.kept, self.lost) = (self.recorded, 0, 0);
                self.windows = Windows::default();
                for class in &mut self.classes {
                    *class = ClassCost {
                        late_precision_code: class.late_precision_code,
                        ..ClassCost::default()
                    };
                }
                (self.counted.values_mut()).for_each(|counted| counted.serialised = 0);
            }
            Event::Loss(loss) => self.lost = self.lost.saturating_add(loss.total()),
            Event::End => self.complete = true,
            _ => {}
        }
    }

    /// Works out what the second pass needs, and lets go of the rest.
    fn settle(&mut self) {
        self.kernels_by_name = HashMap::default();
        self.windows.settle();
        let mut health = vec![Health::default(); self.archs.len()];
        let mut totals = Vec::new();
        for (&(gpu, ..), counted) in &mut self.counted {
            if let Some(mut samples) = LikeSamples::new(&self.archs[gpu as usize]) {
                for (&class, values) in counted.classes.iter().zip(&counted.samples) {
                    samples.add(class, values);
                }
                health[gpu as usize].merge(samples.pool.health());
                totals.push((gpu, samples, counted));
            }
        }
        for (gpu, mut samples, counted) in totals {
            let health = health[gpu as usize];
            samples.settle(health);
            counted.pooled = samples.pool.counts(1, false, health);
            for (class, own) in samples.by_class {
                counted.by_class.insert(class, own.counts(1, false, health));
            }
        }
    }
}
