//! What graph replays and late costs add to a class.

use rooftrace_format::ClassChange;
use rooftrace_roofline::{Cost, Precision};

#[derive(Clone, Copy, Default)]
struct Figure {
    sum: i128,
    calls: i64,
}

impl Figure {
    #[inline]
    fn of(value: Option<u64>) -> Self {
        Self {
            sum: value.unwrap_or(0).into(),
            calls: value.is_some().into(),
        }
    }

    #[inline]
    fn add(&mut self, more: Self, sign: i8) {
        self.sum += more.sum * i128::from(sign);
        self.calls += more.calls * i64::from(sign);
    }
}

/// Calls and costs to add to a class, which become a [`ClassChange`].
#[derive(Clone, Copy, Default)]
pub struct CallsDelta {
    count: u64,
    flops: Figure,
    bytes: Figure,
    precision: Option<Precision>,
}

impl CallsDelta {
    #[inline]
    pub fn one(cost: Cost) -> Self {
        Self {
            count: 1,
            flops: Figure::of(cost.flops),
            bytes: Figure::of(cost.bytes),
            precision: cost.precision,
        }
    }

    pub fn without_costs(self) -> Self {
        Self {
            count: self.count,
            ..Self::default()
        }
    }

    /// What takes its costs back out.
    pub fn costs_withdrawn(self) -> Self {
        let mut change = Self::default();
        change.flops.add(self.flops, -1);
        change.bytes.add(self.bytes, -1);
        change
    }

    /// What turns a call of one cost into a call of another.
    pub fn correction(from: Cost, to: Cost) -> Self {
        let mut change = Self {
            count: 0,
            ..Self::one(to)
        };
        change.flops.add(Figure::of(from.flops), -1);
        change.bytes.add(Figure::of(from.bytes), -1);
        change
    }

    #[inline]
    pub fn add(&mut self, more: &Self) {
        self.count += more.count;
        self.flops.add(more.flops, 1);
        self.bytes.add(more.bytes, 1);
        self.precision = more.precision.or(self.precision);
    }

    pub fn of_precision(precision: Option<Precision>) -> Self {
        Self {
            precision,
            ..Self::default()
        }
    }

    pub fn has_precision(&self) -> bool {
        self.precision.is_some()
    }

    /// A sum that outgrows its field goes in several parts.
    pub fn into_changes(mut self, class: u32, mut write: impl FnMut(&ClassChange)) {
        let take_part = |figure: &mut Figure| {
            let part = figure.sum.clamp(i64::MIN.into(), i64::MAX.into());
            figure.sum -= part;
            part as i64
        };
        loop {
            write(&ClassChange {
                class,
                calls: std::mem::take(&mut self.count),
                flops: take_part(&mut self.flops),
                bytes: take_part(&mut self.bytes),
                calls_with_flops: std::mem::take(&mut self.flops.calls),
                calls_with_bytes: std::mem::take(&mut self.bytes.calls),
                precision_code: Precision::code(self.precision),
            });
            if (self.flops.sum, self.bytes.sum) == (0, 0) {
                break;
            }
        }
    }
}
