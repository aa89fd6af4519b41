//! Which counter samples speak for a dispatch. One kernel and launch shape may do other work for
//! another op, as products that differ only in K do.

use foldhash::HashMap;
use rooftrace_roofline::Level;
use rooftrace_roofline::counters::{Health, Samples};

/// The samples of one kernel and launch shape on one GPU.
pub struct LikeSamples {
    blank: Samples,
    pub pool: Samples,
    pub by_class: HashMap<u32, Samples>,
}

impl LikeSamples {
    /// `None` if there are no formulas for the architecture.
    pub fn new(arch: &str) -> Option<Self> {
        let blank = Samples::new(arch)?;
        Some(Self {
            pool: blank.clone(),
            blank,
            by_class: HashMap::default(),
        })
    }

    pub fn add(&mut self, class: Option<u32>, values: &[(String, f64)]) {
        self.pool.add(values);
        if let Some(class) = class {
            let own = self.by_class.entry(class);
            own.or_insert_with(|| self.blank.clone()).add(values);
        }
    }

    /// Leaves to the pool the classes whose samples give no FLOPs or no bytes, where it does. Ops
    /// that never repeat take turns at the counter sets, so one of them may have only a later set.
    pub fn settle(&mut self, gpu: Health) {
        let gives = |samples: &Samples| {
            let counts = samples.counts(1, false, gpu);
            [counts.flops(), counts.bytes(Level::Memory)].map(|figure| figure.is_some())
        };
        let of_pool = gives(&self.pool);
        self.by_class.retain(|_, own| gives(own) == of_pool);
    }
}
