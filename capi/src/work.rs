//! A model's result, and how ops that share a kernel add up. The arithmetic cannot panic.

use rooftrace::Precision;
use rooftrace::models::Work;

use crate::rooftrace_cost;

/// A cost whose bytes are split by role, so that fusing ops can drop what stays on the chip.
/// Any figure may be ROOFTRACE_UNKNOWN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct rooftrace_work {
    pub flops: u64,
    /// Activations read, which an op before it in the same kernel could supply.
    pub input_bytes: u64,
    /// Results written, which an op after it in the same kernel could take.
    pub output_bytes: u64,
    /// Traffic that no fusion saves: weights, caches and masks.
    pub fixed_bytes: u64,
    pub precision: u32,
}

impl From<Work> for rooftrace_work {
    fn from(work: Work) -> Self {
        Self {
            flops: work.flops,
            input_bytes: work.input_bytes,
            output_bytes: work.output_bytes,
            fixed_bytes: work.fixed_bytes,
            precision: Precision::code(work.precision),
        }
    }
}

impl From<rooftrace_work> for Work {
    fn from(work: rooftrace_work) -> Self {
        Self {
            flops: work.flops,
            input_bytes: work.input_bytes,
            output_bytes: work.output_bytes,
            fixed_bytes: work.fixed_bytes,
            precision: Precision::from_code(work.precision),
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_work_cost(work: rooftrace_work) -> rooftrace_cost {
    Work::from(work).cost().into()
}

/// `a`, then `b` on its result, which is neither written nor read back.
#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_work_then(a: rooftrace_work, b: rooftrace_work) -> rooftrace_work {
    Work::from(a).then(b).into()
}

/// The same, but the result of `a` is also written, as a residual is.
#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_work_then_keeping(
    a: rooftrace_work,
    b: rooftrace_work,
) -> rooftrace_work {
    Work::from(a).then_keeping(b).into()
}

/// `a` and `b` on the same input, which is read once.
#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_work_beside(a: rooftrace_work, b: rooftrace_work) -> rooftrace_work {
    Work::from(a).beside(b).into()
}

/// `a` and `b`, which share nothing. The one with more FLOPs gives the precision.
#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_work_and(a: rooftrace_work, b: rooftrace_work) -> rooftrace_work {
    Work::from(a).and(b).into()
}
