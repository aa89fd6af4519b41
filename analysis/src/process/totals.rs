//! A process that has been read to its end.

use std::sync::Arc;

use foldhash::HashMap;
use rooftrace_format::totals::{Calls, DispatchKey, GpuTime};
use rooftrace_format::{ClassKind, CopyDirection, Gpu, InFlight, Loss, Process};
use rooftrace_roofline::Precision;

use super::activity::Activity;
use super::copies::Copies;
use super::counters::Estimates;
use super::worker::Worker;
use crate::windows::Window;

/// A report shows this many of the warnings that a run's traces hold.
pub const MAX_WARNINGS: usize = 50;

/// GPUs, kernels and classes are listed by their numbers in the trace. No filter has been applied.
pub struct ProcessTotals {
    pub process: Process,
    pub worker: Worker,
    /// The recording ended in good order.
    pub ended: bool,
    /// It ended, or is paused, or the window that was asked for has closed.
    pub is_whole: bool,
    pub windows: Vec<Window>,
    pub gpus: Vec<GpuTotals>,
    pub kernels: Vec<KernelInfo>,
    pub classes: Vec<ClassTotals>,
    /// Ordered by class and then by GPU.
    pub times: Vec<(DispatchKey, GpuTime)>,
    /// By class, GPU and direction.
    pub copies: HashMap<(u32, u32, CopyDirection), Copies>,
    pub estimates: Estimates,
    /// Its classes have their parents, or it shows that they have none.
    pub nesting_is_known: bool,
    pub warm_up_dispatches: u64,
    pub loss: Loss,
    pub in_flight: InFlight,
    /// Each once, and at most one more than [`MAX_WARNINGS`].
    pub warnings: Vec<String>,
}

impl ProcessTotals {
    /// The class that has this one's kernels in a list of ops: an op of the program's own keeps
    /// those of the calls within it.
    pub fn op_of(&self, class: u32) -> u32 {
        self.classes[class as usize].calls.within.unwrap_or(class)
    }

    /// The classes by their numbers, where each first twin has the calls of the later ones too.
    pub fn classes_with_twins_merged(&self) -> Vec<ClassTotals> {
        let mut classes = self.classes.clone();
        for (number, class) in (0..).zip(&self.classes) {
            if class.first_twin != number {
                let first = &mut classes[class.first_twin as usize];
                first.calls.merge(&class.calls);
                first.calls_without_kernels += class.calls_without_kernels;
            }
        }
        classes
    }

    /// A hook cannot always tell in which precision a library will multiply. Such a call gets that
    /// of its kernels, if they agree.
    pub(super) fn take_precisions_from_kernels(&mut self) {
        for times in self.times.chunk_by(|a, b| a.0.class == b.0.class) {
            let calls = &mut self.classes[times[0].0.class as usize].calls;
            if calls.is_inferred && calls.precision.is_none() {
                let kernels = times.iter().map(|(key, _)| key.config.kernel as usize);
                let mut told =
                    kernels.filter_map(|it| Precision::of_kernel(&self.kernels[it].name));
                calls.precision = told.next().filter(|&first| told.all(|it| it == first));
            }
        }
    }
}

pub struct GpuTotals {
    pub gpu: Gpu,
    pub activity: Activity,
}

pub struct KernelInfo {
    pub name: Arc<str>,
    /// Vector, accumulation and scalar. The first kernel with a name has the most of any with it.
    pub registers: [u32; 3],
}

#[derive(Clone)]
pub struct ClassTotals {
    pub name: Arc<str>,
    pub shape: Arc<str>,
    pub phase: Arc<str>,
    pub kind: ClassKind,
    pub role: Arc<str>,
    pub layer: Option<u32>,
    pub calls: Calls,
    /// How many calls are known to have declared work and launched nothing.
    pub calls_without_kernels: u64,
    /// As [`Class::parent`](rooftrace_format::Class::parent).
    pub parent: Option<u32>,
    pub parent_is_unknown: bool,
    /// The first class that differs from it at most in the ops around it.
    pub first_twin: u32,
}

impl ClassTotals {
    /// Whether a list of ops has it: an op with a name, or a call outside every op.
    pub fn is_op(&self) -> bool {
        match self.kind {
            ClassKind::Op => !self.name.is_empty(),
            ClassKind::Call => self.calls.within.is_none(),
            ClassKind::Step => false,
        }
    }
}
