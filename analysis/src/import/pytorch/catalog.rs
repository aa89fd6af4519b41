//! What many events share, held once and numbered: names, operators with their costs, launches.

use std::hash::Hash;
use std::ops::Index;
use std::rc::Rc;

use anyhow::{Result, bail};
use foldhash::HashMap;
use rooftrace_format::{CopyDirection, HipCallKind, LaunchShape};
use rooftrace_roofline::Cost;
use rooftrace_roofline::torch::{self, shape_text};

use super::document::Fields;
use super::json::Raw;
use super::operands;

/// About ten gigabytes of a trace without Python's stacks.
const MAX_HELD_BYTES: usize = 2 << 30;
const MAX_NAME_BYTES: usize = 64 << 10;
const MAX_CACHE_BYTES: usize = 8 << 20;

pub type TextId = u32;

/// An operator with one set of arguments, or an annotation.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Signature {
    pub name: TextId,
    pub shape: TextId,
    pub cost: Cost,
    pub is_annotation: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallKind {
    Launch,
    /// A copy or a fill. It may also block.
    Copy,
    GraphLaunch,
    BeginCapture,
    EndCapture,
    /// It waits for the GPU or for the driver: a synchronisation, an allocation or a module's loading.
    Blocking,
}

impl CallKind {
    /// `None` for a call that neither starts work nor waits, such as a query.
    pub fn of(function: &str) -> Option<Self> {
        let has = |part| function.contains(part);
        let waits = ["Synchronize", "Alloc", "Free", "ModuleLoad", "Instantiate"];
        Some(match function {
            _ if has("GraphLaunch") => Self::GraphLaunch,
            _ if has("BeginCapture") => Self::BeginCapture,
            _ if has("EndCapture") => Self::EndCapture,
            _ if has("Launch") && !has("HostFunc") => Self::Launch,
            _ if (has("Memcpy") || has("Memset")) && !has("Node") => Self::Copy,
            _ if HipCallKind::of(function).is_some() => Self::Blocking,
            // CUDA's driver has names of its own.
            _ if waits.into_iter().any(has) => Self::Blocking,
            _ => return None,
        })
    }
}

/// What a call of HIP asked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Request {
    pub function: TextId,
    pub kind: CallKind,
    pub kernel: Option<TextId>,
    pub shape: Option<LaunchShape>,
    pub direction: CopyDirection,
}

/// What ran on a GPU, and where.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Command {
    pub device: u32,
    pub stream: Option<u32>,
    pub action: Action,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Action {
    /// The shape takes the grid for a count of workgroups, which the launch may correct.
    Kernel(TextId, Option<LaunchShape>),
    Copy(CopyDirection, u64),
}

/// Counts what a trace makes us hold, so that an enormous one is refused and not killed.
#[derive(Default)]
pub struct Budget {
    held_bytes: usize,
}

impl Budget {
    #[inline]
    fn spend(&mut self, bytes: usize, was_allocated: bool) -> Result<()> {
        self.held_bytes += bytes;
        if self.held_bytes > MAX_HELD_BYTES || !was_allocated {
            bail!(
                "its events need more than {} MiB of memory. Profile fewer steps",
                (self.held_bytes - bytes) >> 20
            );
        }
        Ok(())
    }

    #[inline]
    pub fn push<T>(&mut self, list: &mut Vec<T>, item: T) -> Result<()> {
        self.spend(size_of::<T>(), list.try_reserve(1).is_ok())?;
        list.push(item);
        Ok(())
    }
}

pub struct Numbered<T> {
    items: Vec<T>,
    numbers: HashMap<T, u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            numbers: HashMap::default(),
        }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    pub fn number(&mut self, item: T, budget: &mut Budget) -> Result<u32> {
        if let Some(&number) = self.numbers.get(&item) {
            return Ok(number);
        }
        let number = self.items.len() as u32;
        budget.spend(
            2 * size_of::<(T, u32)>(),
            self.numbers.try_reserve(1).is_ok(),
        )?;
        budget.push(&mut self.items, item.clone())?;
        self.numbers.insert(item, number);
        Ok(number)
    }

    pub fn all(&self) -> &[T] {
        &self.items
    }
}

impl<T> Index<u32> for Numbered<T> {
    type Output = T;

    fn index(&self, number: u32) -> &T {
        &self.items[number as usize]
    }
}

/// A trace and its captures share one, so that their kernels compare by number.
#[derive(Default)]
pub struct Catalog {
    pub budget: Budget,
    pub texts: Numbered<Rc<str>>,
    pub signatures: Numbered<Signature>,
    pub requests: Numbered<Request>,
    pub commands: Numbered<Command>,
    /// Signatures by the bytes of their events, which saves parsing the same shapes again.
    cache: HashMap<Box<[u8]>, u32>,
    cache_bytes: usize,
    key: Vec<u8>,
}

impl Catalog {
    pub fn text(&mut self, text: &str) -> Result<TextId> {
        let text = &text[..text.floor_char_boundary(MAX_NAME_BYTES)];
        if let Some(&number) = self.texts.numbers.get(text) {
            return Ok(number);
        }
        // The probe fails where the copy, which cannot, would end the program.
        let has_room = Vec::<u8>::new().try_reserve(4 * MAX_NAME_BYTES).is_ok();
        self.budget.spend(text.len(), has_room)?;
        self.texts.number(text.into(), &mut self.budget)
    }

    pub fn annotation(&mut self, name: Raw<'_>) -> Result<u32> {
        let signature = Signature {
            name: self.text(&name.text())?,
            shape: self.text("")?,
            cost: Cost::UNKNOWN,
            is_annotation: true,
        };
        self.signatures.number(signature, &mut self.budget)
    }

    pub fn operator(&mut self, event: &Fields<'_>) -> Result<u32> {
        self.key.clear();
        for part in [
            event.name,
            event.sizes,
            event.types,
            event.strides,
            event.scalars,
        ] {
            self.key.extend_from_slice(part.0);
            self.key.push(0);
        }
        if let Some(&number) = self.cache.get(self.key.as_slice()) {
            return Ok(number);
        }
        let (name, arguments) = (event.name.text(), operands::arguments(event));
        // PyTorch 1 wrote annotations as operators.
        let is_annotation = name.starts_with("ProfilerStep#");
        let signature = Signature {
            name: self.text(&name)?,
            shape: self.text(&shape_text(&arguments))?,
            cost: torch::Call::new(&name, &arguments).skip_masked(true).cost(),
            is_annotation,
        };
        let number = self.signatures.number(signature, &mut self.budget)?;
        self.cache_bytes += self.key.len() + 64;
        if self.cache_bytes > MAX_CACHE_BYTES {
            self.cache.clear();
            self.cache_bytes = 0;
        } else {
            self.cache.insert(self.key.as_slice().into(), number);
        }
        Ok(number)
    }
}
