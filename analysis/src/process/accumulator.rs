//! Adds up one process while its events stream by. It keeps no state for a call or a dispatch.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rooftrace_format::totals::Totals;
use rooftrace_format::{
    ClassKind, CopyDirection, Dispatch, Event, Gpu, InFlight, Kernel, LaunchShape, Loss, Marker,
    MarkerKind, MemoryCopy, NameCounters, Op, OpRole, Process,
};

use super::activity::BusyTracker;
use super::copies::Copies;
use super::counters::CounterSamples;
use super::flatness::Flatness;
use super::totals::{ClassTotals, GpuTotals, KernelInfo, MAX_WARNINGS, ProcessTotals};
use super::worker::Worker;
use crate::windows::WindowTracker;

/// Holds each name once for all the processes of a run.
#[derive(Default)]
pub struct Texts(HashSet<Arc<str>>);

impl Texts {
    fn intern(&mut self, text: &str) -> Arc<str> {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let new = Arc::<str>::from(text);
            self.0.insert(new.clone());
            new
        })
    }
}

/// Times, calls and declared costs are left to [`Totals`], as in the recorder's own summary.
#[derive(Default)]
pub struct Accumulator {
    process: Process,
    totals: Totals,
    gpus: Vec<(Gpu, BusyTracker)>,
    kernels: Vec<KernelInfo>,
    classes: Vec<OpenClass>,
    flatness: Flatness,
    samples: CounterSamples,
    copies: HashMap<(u32, u32, CopyDirection), Copies>,
    loss: Loss,
    windows: WindowTracker,
    in_flight: InFlight,
    /// The last one ends at `u64::MAX` while it lasts.
    pauses: Vec<(u64, u64)>,
    warnings: Vec<String>,
}

struct OpenClass {
    name: Arc<str>,
    shape: Arc<str>,
    phase: Arc<str>,
    kind: ClassKind,
    role: Arc<str>,
    layer: Option<u32>,
    /// Calls that declared work and launched nothing in their last slice.
    calls_without_kernels: u64,
    /// A call may have launched its kernels in another slice.
    is_continued: bool,
    parent: Option<u32>,
    parent_is_unknown: bool,
}

impl Accumulator {
    pub fn new(process: Process) -> Self {
        let mut windows = WindowTracker::default();
        windows.add(Event::Process(&process));
        Self {
            process,
            windows,
            ..Self::default()
        }
    }

    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    #[inline]
    pub fn add(&mut self, event: Event<'_>, texts: &mut Texts) {
        self.totals.add(event);
        self.windows.add(event);
        match event {
            Event::Dispatch(dispatch) => self.add_dispatch(dispatch),
            Event::Op(op) => self.add_op(&op),
            Event::Copy(copy) => self.add_copy(copy),
            Event::Gpu(gpu) => {
                self.gpus.push((gpu.clone(), BusyTracker::default()));
                self.samples.define_gpu(&gpu.arch);
            }
            Event::Kernel(kernel) => self.define_kernel(kernel, texts),
            Event::Class(class) => self.classes.push(OpenClass {
                name: texts.intern(&class.name),
                shape: texts.intern(&class.shape),
                phase: texts.intern(&class.phase),
                kind: class.kind(),
                role: texts.intern(&class.role),
                layer: class.layer,
                calls_without_kernels: 0,
                is_continued: false,
                parent: class.parent,
                parent_is_unknown: class.parent_is_unknown,
            }),
            Event::Counters(sample) => self.samples.add(&self.totals, sample),
            Event::Marker(marker) => self.mark(marker),
            Event::Loss(loss) => self.loss.add(loss),
            Event::InFlight(in_flight) => self.in_flight = in_flight.clone(),
            Event::Warning(text) => self.warn(text),
            Event::ClassChange(change) if change.calls > 0 => self.flatness.add_replay(),
            Event::Period(_)
            | Event::ClassChange(_)
            | Event::Process(_)
            | Event::Thread(_)
            | Event::HipCall(_)
            | Event::Frame(_)
            | Event::Stack(_)
            | Event::Sensors(_)
            | Event::End => {}
        }
    }

    /// Also returns what the times and calls were worked out from.
    pub fn finish(self, ended: bool) -> (ProcessTotals, Totals) {
        let (totals, versions) = (self.totals, self.process.versions());
        let mut times = Vec::from_iter(totals.times());
        times.sort_unstable_by_key(|(key, _)| *key);
        let finish_gpu = |(gpu, tracker): (Gpu, BusyTracker)| GpuTotals {
            gpu,
            activity: tracker.finish(&self.pauses),
        };
        // The recorder wrote a counter's first values before it knew it for one.
        let counters = NameCounters::marked_in(self.classes.iter().map(|class| &*class.name));
        let twins = totals.first_twins();
        let mut is_continued = vec![false; twins.len()];
        for (class, &first) in self.classes.iter().zip(twins) {
            is_continued[first as usize] |= class.is_continued;
        }
        let finish_class = |((class, &calls), &first_twin): ((OpenClass, _), _)| ClassTotals {
            name: counters.folded(&class.name).map_or(class.name, Arc::from),
            shape: class.shape,
            phase: class.phase,
            kind: class.kind,
            role: class.role,
            layer: class.layer,
            calls,
            parent: class.parent,
            parent_is_unknown: class.parent_is_unknown,
            first_twin,
            // Within an op, a call's launches are listed as the op's.
            calls_without_kernels: match is_continued[first_twin as usize] || calls.is_inferred {
                true => 0,
                false => class.calls_without_kernels,
            },
        };
        let classes = self.classes.into_iter().zip(totals.calls()).zip(twins);
        let mut process = ProcessTotals {
            worker: Worker::of(&self.process),
            process: self.process,
            ended,
            is_whole: ended || (self.windows.is_paused && self.in_flight.count == 0),
            windows: self.windows.finish(),
            gpus: self.gpus.into_iter().map(finish_gpu).collect(),
            kernels: self.kernels,
            classes: classes.map(finish_class).collect(),
            times,
            copies: self.copies,
            estimates: self.samples.finish(&totals, &versions),
            nesting_is_known: false,
            warm_up_dispatches: totals.dispatches().map(|(_, each)| each.warm_up).sum(),
            loss: self.loss,
            in_flight: self.in_flight,
            warnings: self.warnings,
        };
        process.take_precisions_from_kernels();
        process.nesting_is_known = process.process.has_parents || self.flatness.is_proven(&process);
        (process, totals)
    }

    fn define_kernel(&mut self, kernel: &Kernel, texts: &mut Texts) {
        let number = self.kernels.len() as u32;
        let registers = [kernel.vgprs, kernel.accum_vgprs, kernel.sgprs];
        self.kernels.push(KernelInfo {
            name: texts.intern(&kernel.name),
            registers,
        });
        let config = self.totals.launch_config(0, number, LaunchShape::default());
        let most = &mut self.kernels[config.kernel as usize].registers;
        *most = std::array::from_fn(|kind| most[kind].max(registers[kind]));
    }

    #[inline]
    fn add_dispatch(&mut self, dispatch: &Dispatch) {
        let interval = dispatch.interval;
        if !dispatch.origin.before_reset && interval.duration_ns().is_some() {
            let (_, tracker) = &mut self.gpus[dispatch.gpu as usize];
            tracker.add(interval.start_ns, interval.end_ns);
        }
    }

    fn add_copy(&mut self, copy: &MemoryCopy) {
        if !copy.origin.before_reset {
            let key = (copy.origin.class, copy.gpu, copy.direction);
            let copies = self.copies.entry(key).or_default();
            copies.merge(Copies::one(copy.bytes, copy.interval.duration_ns()));
        }
    }

    #[inline]
    fn add_op(&mut self, op: &Op<'_>) {
        let class = &mut self.classes[op.class as usize];
        if !self.process.has_parents
            && class.kind != ClassKind::Step
            && self.totals.calls()[op.class as usize].within.is_none()
        {
            self.flatness.add(op);
        }
        class.is_continued |= op.role == OpRole::Continuation;
        if op.role == OpRole::Call {
            let has_work = || op.flops.max(op.bytes) > Some(0);
            class.calls_without_kernels += u64::from(op.launches.is_empty() && has_work());
        }
    }

    fn warn(&mut self, text: &str) {
        if self.warnings.len() <= MAX_WARNINGS && !self.warnings.iter().any(|known| known == text) {
            self.warnings.push(text.to_owned());
        }
    }

    fn mark(&mut self, marker: &Marker) {
        let open_pause = self.pauses.last_mut().filter(|pause| pause.1 == u64::MAX);
        match (MarkerKind::try_from(marker.kind), open_pause) {
            (Ok(MarkerKind::Pause), None) => self.pauses.push((marker.time_ns, u64::MAX)),
            (Ok(MarkerKind::Resume), Some(pause)) => pause.1 = marker.time_ns,
            (Ok(MarkerKind::Reset), _) => self.reset(),
            _ => {}
        }
    }

    fn reset(&mut self) {
        for class in &mut self.classes {
            class.calls_without_kernels = 0;
        }
        for (_, tracker) in &mut self.gpus {
            *tracker = BusyTracker::default();
        }
        self.copies.clear();
        self.loss = Loss::default();
    }
}
