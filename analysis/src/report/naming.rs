//! A process's timeline with the names that its numbers stand for.

use std::sync::Arc;

use rooftrace_format::{ClassKind, HipCallKind, short_name};

use super::query::By;
use crate::process::totals::ProcessTotals;
use crate::timeline::causes::Label;
use crate::timeline::follower::Followed;
use crate::timeline::series::Owner;
use crate::units::elide;

/// What the launching thread was in while a GPU waited for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    Op(Arc<str>),
    HipCall(Arc<str>),
    /// By samples of its stack, with the op around it if there was one.
    Function {
        name: Arc<str>,
        op: Option<Arc<str>>,
    },
    OutsideOps,
    /// So much happened in the gap that not all of it could be kept.
    Unknown,
}

impl Cause {
    pub fn name(&self) -> &str {
        match self {
            Self::Op(name) | Self::HipCall(name) | Self::Function { name, .. } => name,
            Self::OutsideOps => "(outside ops)",
            Self::Unknown => "(unknown)",
        }
    }

    /// As JSON gives it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Op(_) => "op",
            Self::HipCall(_) => "hip_call",
            Self::Function { .. } => "function",
            Self::OutsideOps => "outside_ops",
            Self::Unknown => "unknown",
        }
    }

    pub(super) fn hip_kind(&self) -> Option<HipCallKind> {
        match self {
            Self::HipCall(name) => HipCallKind::of(name),
            _ => None,
        }
    }
}

/// A short name between backticks, for a sentence.
pub fn quoted(by: By, name: &str) -> String {
    match by {
        By::Kernel => format!("`{}`", elide(&short_name(name))),
        _ => format!("`{}`", elide(name)),
    }
}

/// The host's time in an evaluation, but in none of its nodes.
const EVALUATION: &str = "(ggml evaluation)";

pub struct NamedTimeline {
    pub followed: Followed,
    /// An index into the summary's processes.
    pub process: usize,
    pub classes: Vec<NamedClass>,
    pub kernels: Vec<Arc<str>>,
}

pub struct NamedClass {
    name: Arc<str>,
    /// The name and phase of the op that has its kernels.
    pub op: (Arc<str>, Arc<str>),
}

impl NamedTimeline {
    pub fn new(followed: Followed, totals: &ProcessTotals, process: usize) -> Self {
        let named = |class: u32| {
            let [own, op] = [class, totals.op_of(class)].map(|it| &totals.classes[it as usize]);
            NamedClass {
                name: match own.kind {
                    ClassKind::Step => EVALUATION.into(),
                    _ => own.name.clone(),
                },
                op: (op.name.clone(), op.phase.clone()),
            }
        };
        Self {
            followed,
            process,
            classes: (0..totals.classes.len() as u32).map(named).collect(),
            kernels: totals.kernels.iter().map(|it| it.name.clone()).collect(),
        }
    }

    pub fn class_name(&self, class: u32) -> &Arc<str> {
        &self.classes[class as usize].name
    }

    pub fn phase_name(&self, phase: u32) -> Arc<str> {
        self.followed.definitions.phases.texts[phase as usize].clone()
    }

    pub fn cause(&self, label: Label) -> Cause {
        let functions = &self.followed.definitions.hip_functions.texts;
        match label {
            Label::Op(class) => Cause::Op(self.class_name(class).clone()),
            Label::HipCall(function) => Cause::HipCall(functions[function as usize].clone()),
            Label::Outside => Cause::OutsideOps,
            Label::Launch | Label::Forgotten => Cause::Unknown,
        }
    }

    /// Its list and its name. Copies are in no list.
    pub fn owner(&self, owner: Owner) -> (Option<By>, Arc<str>) {
        match owner {
            Owner::Op(class) => (Some(By::Op), self.class_name(class).clone()),
            Owner::Kernel(kernel) => (Some(By::Kernel), self.kernels[kernel as usize].clone()),
            Owner::Copies => (None, "(copies)".into()),
        }
    }
}
