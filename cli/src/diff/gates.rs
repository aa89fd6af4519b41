//! The limits that a comparison was given.

use rooftrace_analysis::compare::{Gate, Timing};

#[derive(Clone, Copy)]
pub struct Gates {
    /// For ops, kernels and their total.
    pub rows: Option<Gate>,
    pub step: Option<Gate>,
    pub idle: Option<Gate>,
}

impl Gates {
    pub fn of(self, timing: Timing) -> Option<Gate> {
        match timing {
            Timing::Step => self.step,
            Timing::Idle => self.idle,
        }
    }

    pub fn any(self) -> bool {
        self.rows.or(self.step).or(self.idle).is_some()
    }
}
