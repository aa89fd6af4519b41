//! Tells whether a trace that names no parents of ops shows that none of them nest.

use foldhash::HashMap;
use rooftrace_format::{ClassKind, NO_THREAD, Op};

use super::totals::ProcessTotals;
use crate::import::pytorch;

#[derive(Default)]
pub struct Flatness {
    latest_end_ns: HashMap<u32, u64>,
    may_nest: bool,
}

impl Flatness {
    /// Takes each slice of an op, or of a call outside every op.
    #[inline]
    pub fn add(&mut self, op: &Op<'_>) {
        if !self.may_nest {
            let earlier_end_ns = self.latest_end_ns.insert(op.tid, op.end_ns);
            self.may_nest = op.tid == NO_THREAD || earlier_end_ns > Some(op.start_ns);
        }
    }

    /// A replayed op has no slice to show what lay around it.
    pub fn add_replay(&mut self) {
        self.may_nest = true;
    }

    pub fn is_proven(&self, process: &ProcessTotals) -> bool {
        let is_op = |class: u32| {
            let class = &process.classes[class as usize];
            let is_operator =
                || class.kind == ClassKind::Call && pytorch::is_import(&process.process);
            !class.name.is_empty() && (class.kind == ClassKind::Op || is_operator())
        };
        // An inferred call never lies within another.
        if !(0..process.classes.len() as u32).any(is_op) {
            return true;
        }
        let lacks_slices =
            |class: u32| is_op(class) && process.classes[class as usize].calls.count == 0;
        !self.may_nest
            && process.ended
            && process.loss.ops == 0
            && !(process.times.iter()).any(|(key, _)| lacks_slices(process.op_of(key.class)))
    }
}
