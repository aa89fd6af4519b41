//! The time and cost of an op together with all that lies within it.

use rooftrace_format::totals::GpuTime;
use rooftrace_roofline::{Figure, Sum};

/// The totals of an op, and of the ops and inferred calls below it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Inclusive {
    pub dispatches: u64,
    pub duration_ns: u64,
    /// The trace does not tell what lay around some ops, so it may have more time and cost.
    pub is_lower_bound: bool,
    /// FLOPs, bytes and allowed nanoseconds.
    pub(super) costs: [Sum; 3],
}

impl Inclusive {
    /// `costs` are FLOPs, bytes and allowed nanoseconds.
    pub(super) fn of(time: &GpuTime, costs: [Option<Figure>; 3]) -> Self {
        let sum = |figure: Option<Figure>| {
            let mut sum = Sum::default();
            // What launched nothing leaves no gap in a cost.
            if figure.is_some() || time.dispatches > 0 {
                sum.add(figure);
            }
            sum
        };
        Self {
            dispatches: time.dispatches,
            duration_ns: time.duration_ns,
            is_lower_bound: false,
            costs: costs.map(sum),
        }
    }

    /// As in a row, calls with no kernel in or below them are allowed no time.
    pub(super) fn without_idle_allowance(mut self) -> Self {
        if self.dispatches == 0 {
            self.costs[2] = Sum::default();
        }
        self
    }

    pub(super) fn merge(&mut self, more: &Self) {
        self.dispatches += more.dispatches;
        self.duration_ns = self.duration_ns.saturating_add(more.duration_ns);
        self.is_lower_bound |= more.is_lower_bound;
        for (sum, more) in self.costs.iter_mut().zip(more.costs) {
            if more != Sum::default() {
                sum.add(more.total());
            }
        }
    }

    /// A lower bound if some of the kernels have none.
    pub fn flops(&self) -> Option<Figure> {
        self.cost(0)
    }

    /// The same for the bytes that went beyond L2.
    pub fn bytes(&self) -> Option<Figure> {
        self.cost(1)
    }

    /// The least time in which the roofs allow its work to be done.
    pub fn allowed_ns(&self) -> Option<f64> {
        Some(self.cost(2).filter(|_| self.duration_ns > 0)?.value)
    }

    /// Negative above the roof.
    pub fn headroom_ns(&self) -> Option<f64> {
        Some(self.duration_ns as f64 - self.allowed_ns()?)
    }

    /// Some work or some roof is unknown, so the roofs may allow more time.
    pub fn headroom_is_upper_bound(&self) -> bool {
        self.allowed_ns().is_some() && self.costs[2].total().is_some_and(|it| it.lower_bound)
    }

    fn cost(&self, place: usize) -> Option<Figure> {
        Some(self.costs[place].total()?.at_least_if(self.is_lower_bound))
    }
}
