//! What the timeline keeps of a process's kernels, classes and frames. Names are looked up later.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use rooftrace_format::{Class, ClassKind, Frame, FrameKind, HipCallKind, short_name};

use super::step_names::{self, Phase};

/// Further names of HIP's functions are passed over. HIP has some hundreds.
const MAX_HIP_FUNCTIONS: usize = 1024;

/// What the report wants of the timeline.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// All, if empty.
    pub phases: Vec<String>,
    /// By ordinal. All, if empty.
    pub gpus: Vec<u32>,
    /// The range or the kernel that marks a step.
    pub step_name: Option<String>,
    pub lists_steps: bool,
    /// The first and last of the steps whose launch times are sought.
    pub step_numbers: Option<(u64, u64)>,
}

impl Wanted {
    pub fn keeps_phase(&self, phase: &str) -> bool {
        self.phases.is_empty() || self.phases.iter().any(|wanted| wanted == phase)
    }
}

pub struct ClassFacts {
    /// The first class with its name.
    pub namesake: u32,
    /// The same for the op that has its kernels. A range around a whole step counts as none.
    pub op: Option<u32>,
    pub phase: u32,
    pub is_selected: bool,
    pub is_communication: bool,
    pub is_evaluation: bool,
    /// `Some` if its slices are ranges around steps.
    pub step_phase: Option<Phase>,
}

pub struct KernelFacts {
    /// The first kernel with its name.
    pub namesake: u32,
    pub is_communication: bool,
}

/// Numbers each text once, in the order in which they come.
#[derive(Default)]
pub struct Names {
    pub texts: Vec<Arc<str>>,
    numbers: HashMap<Arc<str>, u32>,
}

impl Names {
    pub fn number(&mut self, text: &str) -> u32 {
        self.numbers.get(text).copied().unwrap_or_else(|| {
            let (number, text) = (self.texts.len() as u32, Arc::<str>::from(text));
            self.numbers.insert(text.clone(), number);
            self.texts.push(text);
            number
        })
    }
}

#[derive(Default)]
pub struct Definitions {
    pub classes: Vec<ClassFacts>,
    pub kernels: Vec<KernelFacts>,
    /// The kernel that `--step-name` names.
    pub step_kernel: Option<u32>,
    pub phases: Names,
    pub hip_functions: Names,
    pub hip_kinds: Vec<Option<HipCallKind>>,
    pub functions: Names,
    /// For each frame, the function that names its samples, and that function's kind.
    frames: Vec<(Option<u32>, FrameKind)>,
    /// By the hash of a name and whether it is a kernel's, since a run may have very many.
    namesakes: HashMap<u64, u32>,
}

/// RCCL's kernels, and those with which vLLM, SGLang and AITER reduce across GPUs.
fn is_communication(kernel: &str) -> bool {
    let name = short_name(kernel).to_ascii_lowercase();
    let marks = ["nccl", "rccl", "msccl", "cross_device_reduce", "allreduce"];
    marks.iter().any(|mark| name.contains(mark))
}

impl Definitions {
    fn namesake(&mut self, is_kernel: bool, name: &str, own: usize) -> u32 {
        let hash = foldhash::quality::FixedState::default().hash_one((is_kernel, name));
        *self.namesakes.entry(hash).or_insert(own as u32)
    }

    pub fn add_kernel(&mut self, name: &str, wanted: &Wanted) {
        let namesake = self.namesake(true, name, self.kernels.len());
        if (wanted.step_name.as_ref()).is_some_and(|it| *it == name || *it == short_name(name)) {
            self.step_kernel.get_or_insert(namesake);
        }
        self.kernels.push(KernelFacts {
            namesake,
            is_communication: is_communication(name),
        });
    }

    pub fn add_class(&mut self, class: &Class, wanted: &Wanted) {
        let namesake = self.namesake(false, &class.name, self.classes.len());
        let within = class.within.map(|op| &self.classes[op as usize]);
        let is_step = class.kind() == ClassKind::Op
            && match &wanted.step_name {
                Some(wanted) => step_names::is_meant(wanted, &class.name),
                None => step_names::is_usual(&class.name),
            };
        let facts = ClassFacts {
            namesake,
            op: (within.and_then(|op| op.op))
                .or((!class.name.is_empty() && !is_step).then_some(namesake)),
            phase: self.phases.number(&class.phase),
            is_selected: wanted.keeps_phase(&class.phase),
            is_communication: class.kind() == ClassKind::Call && class.name.starts_with("nccl"),
            is_evaluation: class.kind() == ClassKind::Step,
            step_phase: is_step.then(|| match class.phase.is_empty() {
                true => step_names::phase(&class.name),
                false => Phase::Fixed(""),
            }),
        };
        self.classes.push(facts);
    }

    /// A sample is named by its innermost Python function, or else by the innermost function that
    /// is not the system's.
    pub fn add_frame(&mut self, frame: &Frame) {
        let rank = |kind| match kind {
            FrameKind::System => 0,
            FrameKind::Native => 1,
            FrameKind::Python => 2,
        };
        // The C++ library's templates are compiled into the program.
        let is_template = ["std::", "__gnu_cxx::"]
            .iter()
            .any(|it| frame.function.starts_with(it));
        let kind = if is_template {
            FrameKind::System
        } else {
            frame.kind()
        };
        let caller = frame.caller.map(|caller| self.frames[caller as usize]);
        let naming = match caller {
            Some(caller) if rank(caller.1) > rank(kind) => caller,
            _ if !frame.function.is_empty() => (Some(self.functions.number(&frame.function)), kind),
            _ => {
                let file = frame.file.rsplit('/').next().filter(|it| !it.is_empty());
                let name = file.map(|file| self.functions.number(&format!("(in {file})")));
                (name, kind)
            }
        };
        self.frames.push(naming);
    }

    pub fn function_of(&self, frame: u32) -> Option<u32> {
        self.frames[frame as usize].0
    }

    pub fn hip_function(&mut self, name: &str) -> Option<u32> {
        let functions = &mut self.hip_functions;
        if functions.texts.len() == MAX_HIP_FUNCTIONS {
            return functions.numbers.get(name).copied();
        }
        let number = functions.number(name);
        if number as usize == self.hip_kinds.len() {
            self.hip_kinds.push(HipCallKind::of(name));
        }
        Some(number)
    }
}
