//! Defines each GPU, kernel, class and thread before the first event that uses it.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rooftrace_format::{Class, ClassKind, Event, Gpu, Kernel, NameCounters, RangeName, Thread};
use rooftrace_roofline::Precision;

use super::catalog::{Catalog, TextId};
use super::gpus;
use super::trace::Trace;
use crate::import::classes::{Classes, NO_CLASS, Parent};
use crate::import::visit::Visit;

pub struct Definitions<'a, 'v> {
    trace: &'a Trace,
    catalog: &'a Catalog,
    pub visit: &'a mut Visit<'v>,
    counters: NameCounters,
    gpus: HashMap<u32, u32>,
    kernels: HashMap<TextId, u32>,
    classes: Classes,
    /// By signature, by whether its shape is known, and by the op around it.
    classes_of_signatures: HashMap<(u32, bool, Parent), u32>,
    op_names: Vec<u32>,
    threads: HashSet<u32>,
}

impl<'a, 'v> Definitions<'a, 'v> {
    pub fn new(trace: &'a Trace, catalog: &'a Catalog, visit: &'a mut Visit<'v>) -> Result<Self> {
        let classes = Classes::new(visit)?;
        let mut counters = NameCounters::default();
        for signature in catalog
            .signatures
            .all()
            .iter()
            .filter(|it| it.is_annotation)
        {
            counters.learn(&RangeName::read(&catalog.texts[signature.name]).op);
        }
        let mut definitions = Self {
            trace,
            catalog,
            visit,
            counters,
            gpus: HashMap::default(),
            kernels: HashMap::default(),
            classes,
            op_names: Vec::new(),
            classes_of_signatures: HashMap::default(),
            threads: HashSet::default(),
        };
        let mut firsts = HashMap::default();
        let first_with_name = |it| *firsts.entry(definitions.op_name(it)).or_insert(it);
        let signatures = 0..catalog.signatures.all().len() as u32;
        definitions.op_names = signatures.map(first_with_name).collect();
        Ok(definitions)
    }

    /// For each signature, the first whose op has the same name in a report.
    pub fn op_names(&self) -> &[u32] {
        &self.op_names
    }

    fn op_name(&self, signature: u32) -> String {
        let written = || self.catalog.texts[self.catalog.signatures[signature].name].to_string();
        (self.annotation(signature)).map_or_else(written, |range| range.op)
    }

    pub fn gpu(&mut self, device: u32) -> Result<u32> {
        if let Some(&known) = self.gpus.get(&device) {
            return Ok(known);
        }
        let header = &self.trace.header;
        let identified = gpus::identify(&header.gpus, device, header.is_rocm);
        if identified.is_none() {
            (self.visit)(Event::Warning(
                "the PyTorch trace lists GPUs of several kinds, and does not say which ran its \
                 kernels. Name that product with --ceilings",
            ))?;
        }
        (self.visit)(Event::Gpu(&identified.unwrap_or(Gpu {
            ordinal: device,
            node: device,
            ..Gpu::default()
        })))?;
        let number = self.gpus.len() as u32;
        self.gpus.insert(device, number);
        Ok(number)
    }

    pub fn kernel(&mut self, name: TextId) -> Result<u32> {
        let next = self.kernels.len() as u32;
        let number = *self.kernels.entry(name).or_insert(next);
        if number == next {
            (self.visit)(Event::Kernel(&Kernel {
                name: self.catalog.texts[name].to_string(),
                ..Kernel::default()
            }))?;
        }
        Ok(number)
    }

    /// An annotation's name without its counters, and those as attributes.
    pub fn annotation(&self, signature: u32) -> Option<RangeName> {
        let signature = &self.catalog.signatures[signature];
        let name = &self.catalog.texts[signature.name];
        (signature.is_annotation).then(|| self.counters.fold(RangeName::read(name)))
    }

    /// What an op within `parent` is to the ops within it.
    pub fn as_parent(&mut self, signature: u32, parent: Parent) -> Result<Parent> {
        Ok(match self.class(signature, false, parent)? {
            NO_CLASS => parent,
            class => Parent::Class(class),
        })
    }

    pub fn class(&mut self, signature: u32, has_shape: bool, parent: Parent) -> Result<u32> {
        let key = (signature, has_shape, parent);
        if let Some(&known) = self.classes_of_signatures.get(&key) {
            return Ok(known);
        }
        let (texts, described) = (&self.catalog.texts, &self.catalog.signatures[signature]);
        let mut class = Class {
            name: self.op_name(signature),
            ..Class::default()
        };
        if !described.is_annotation {
            class.set_kind(ClassKind::Call);
        }
        if has_shape {
            class.shape = texts[described.shape].to_string();
            class.precision_code = Precision::code(described.cost.precision);
        }
        let number = self.classes.number(class, parent, self.visit)?;
        self.classes_of_signatures.insert(key, number);
        Ok(number)
    }

    pub fn thread(&mut self, tid: u32) -> Result<()> {
        if self.threads.insert(tid)
            && let Some(name) = self.trace.name_of(Some(tid))
        {
            // The profiler writes `thread 4711 (python3)`.
            let written = &*self.catalog.texts[name];
            let own = written.strip_prefix(&format!("thread {tid} ("));
            let name = own
                .and_then(|rest| rest.strip_suffix(')'))
                .unwrap_or(written)
                .into();
            (self.visit)(Event::Thread(&Thread { tid, name }))?;
        }
        Ok(())
    }
}
