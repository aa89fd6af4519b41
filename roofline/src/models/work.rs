//! An op's work, and how ops that share a kernel add up.

use super::{Count, UNKNOWN, count};
use crate::{Cost, Precision};

/// A cost whose bytes are split by role, so that fusing ops can drop what stays on the chip.
///
/// Any figure may be [`Work::UNKNOWN`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    pub flops: u64,
    /// Activations read, which an op before it in the same kernel could supply.
    pub input_bytes: u64,
    /// Results written, which an op after it in the same kernel could take.
    pub output_bytes: u64,
    /// Traffic that no fusion saves: weights, caches and masks.
    pub fixed_bytes: u64,
    pub precision: Option<Precision>,
}

impl Work {
    /// A figure that is not known, or does not fit.
    pub const UNKNOWN: u64 = UNKNOWN.0;

    #[inline]
    pub fn cost(self) -> Cost {
        let known = |figure: u64| (figure != Self::UNKNOWN).then_some(figure);
        let bytes = count(self.input_bytes) + count(self.output_bytes) + count(self.fixed_bytes);
        Cost {
            flops: known(self.flops),
            bytes: known(bytes.0),
            precision: self.precision,
        }
    }

    /// This op, then `next` on its result, which is neither written nor read back.
    #[inline]
    #[must_use]
    pub fn then(self, next: impl Into<Self>) -> Self {
        let next = next.into();
        let on_chip = self.output_bytes.min(next.input_bytes);
        let leaving = without(self.output_bytes, on_chip);
        self.followed_by(next, on_chip, leaving)
    }

    /// Like [`then`](Self::then), but this op's result is also written, as a residual is.
    #[inline]
    #[must_use]
    pub fn then_keeping(self, next: impl Into<Self>) -> Self {
        let next = next.into();
        let on_chip = self.output_bytes.min(next.input_bytes);
        self.followed_by(next, on_chip, count(self.output_bytes))
    }

    /// This op and `other` on the same input, which is read once.
    #[inline]
    #[must_use]
    pub fn beside(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        Self {
            input_bytes: self.input_bytes.max(other.input_bytes),
            ..self.and(other)
        }
    }

    /// This op and `other`, which share nothing. The one with more FLOPs gives the precision.
    #[inline]
    #[must_use]
    pub fn and(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        let precision = match self.flops.cmp(&other.flops) {
            std::cmp::Ordering::Greater => self.precision,
            std::cmp::Ordering::Less => other.precision,
            std::cmp::Ordering::Equal => self.precision.or(other.precision),
        };
        Self {
            flops: self.flops.saturating_add(other.flops),
            input_bytes: self.input_bytes.saturating_add(other.input_bytes),
            output_bytes: self.output_bytes.saturating_add(other.output_bytes),
            fixed_bytes: self.fixed_bytes.saturating_add(other.fixed_bytes),
            precision,
        }
    }

    #[inline]
    fn followed_by(self, next: Self, on_chip: u64, leaving: Count) -> Self {
        let both = self.and(next);
        Self {
            input_bytes: (count(self.input_bytes) + without(next.input_bytes, on_chip)).0,
            output_bytes: next.output_bytes,
            fixed_bytes: (count(both.fixed_bytes) + leaving).0,
            ..both
        }
    }
}

/// What is left of an unknown figure is unknown.
#[inline]
fn without(bytes: u64, part: u64) -> Count {
    if bytes == Work::UNKNOWN {
        UNKNOWN
    } else {
        count(bytes - part)
    }
}
