//! Which operators launch kernels themselves, in any of their calls.

use anyhow::Result;
use foldhash::HashSet;
use rooftrace_roofline::Cost;

use super::catalog::{Catalog, TextId};
use super::nesting::{Open, Visitor, sweep};
use super::trace::{Call, Trace};

pub struct Launchers<'a> {
    trace: &'a Trace,
    catalog: &'a Catalog,
    names: HashSet<TextId>,
}

impl<'a> Launchers<'a> {
    pub fn of(trace: &'a Trace, catalog: &'a Catalog) -> Result<Self> {
        let mut launchers = Self {
            trace,
            catalog,
            names: HashSet::default(),
        };
        sweep(trace, catalog, &mut launchers)?;
        Ok(launchers)
    }

    pub fn add(&mut self, signature: u32) {
        self.names.insert(self.catalog.signatures[signature].name);
    }

    /// A call that leaves its work to a copy engine or an inner operator adds nothing to the calls
    /// of its name that launch kernels, whose sum stays exact.
    pub fn cost_without_kernels(&self, signature: u32) -> Cost {
        let signature = &self.catalog.signatures[signature];
        match self.names.contains(&signature.name) {
            true => Cost {
                flops: signature.cost.flops.and(Some(0)),
                bytes: signature.cost.bytes.and(Some(0)),
                precision: None,
            },
            false => Cost::UNKNOWN,
        }
    }
}

impl Visitor for Launchers<'_> {
    type State = ();

    fn call(&mut self, call: &Call, open: &mut [Open<()>]) -> Result<()> {
        if let Some(open) = open.last()
            && (self.trace.work_of(call).iter()).any(|work| work.is_kernel(self.catalog))
        {
            self.add(open.span.signature);
        }
        Ok(())
    }

    fn end(&mut self, _: Open<()>, _: &mut [Open<()>]) -> Result<()> {
        Ok(())
    }
}
