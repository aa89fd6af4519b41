//! Matrix products: plain, batched and routed to experts.

use super::{DataType, UNKNOWN, Work, count};
use crate::Precision;

/// `m` rows of `k` activations times `n` rows of `k` weights, giving `m` rows of `n`.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Matmul {
    m: u64,
    n: u64,
    k: u64,
    batch: u64,
    weight_batch: Option<u64>,
    activations: DataType,
    weights: DataType,
    output: DataType,
    bias: bool,
    precision: Option<Precision>,
}

impl Matmul {
    /// Weights, output and arithmetic have the type of the activations, until set otherwise.
    #[inline]
    pub fn new(m: u64, n: u64, k: u64, activations: DataType) -> Self {
        Self {
            m,
            n,
            k,
            batch: 1,
            weight_batch: None,
            activations,
            weights: activations,
            output: activations,
            bias: false,
            precision: activations.product_precision(),
        }
    }

    /// So many products, each with weights of its own.
    #[inline]
    pub fn batch(self, batch: u64) -> Self {
        Self { batch, ..self }
    }

    /// The batch shares only so many weight matrices, as grouped heads share their keys.
    #[inline]
    pub fn weight_batch(self, matrices: u64) -> Self {
        let weight_batch = Some(matrices);
        Self {
            weight_batch,
            ..self
        }
    }

    #[inline]
    pub fn weights(self, weights: DataType) -> Self {
        Self { weights, ..self }
    }

    #[inline]
    pub fn output(self, output: DataType) -> Self {
        Self { output, ..self }
    }

    /// Each weight matrix comes with `n` values of the output's type, added to every row.
    #[inline]
    pub fn bias(self) -> Self {
        Self { bias: true, ..self }
    }

    /// The type in which the kernel multiplies.
    #[inline]
    pub fn precision(self, precision: Precision) -> Self {
        let precision = Some(precision);
        Self { precision, ..self }
    }

    #[inline]
    pub fn work(self) -> Work {
        let rows = count(self.batch) * count(self.m);
        let bias = count(self.bias.into());
        let output_row = self.output.row_bytes(self.n);
        let matrix = count(self.n) * self.weights.row_bytes(self.k) + bias * output_row;
        // With no rows, no weights are read.
        let matrices = count(self.weight_batch.unwrap_or(self.batch)).min(rows);
        Work {
            flops: (rows * count(self.n) * (count(2) * count(self.k) + bias)).0,
            input_bytes: (rows * self.activations.row_bytes(self.k)).0,
            output_bytes: (rows * output_row).0,
            fixed_bytes: (matrices * matrix).0,
            precision: self.precision,
        }
    }
}

/// One projection of a mixture-of-experts layer: a [`Matmul`] of `m` tokens, each of which
/// goes through `per_token` of the layer's weight matrices.
///
/// Only the experts that some token chose are read. For several tokens that depends on the
/// routing, so the bytes are unknown until [`routed`](Self::routed) is given.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Experts {
    tokens: Matmul,
    per_token: u64,
    routed: Option<u64>,
    separate_inputs: bool,
}

impl Experts {
    /// `tokens` is the product of all the tokens with one expert.
    #[inline]
    pub fn new(tokens: Matmul, per_token: u64) -> Self {
        Self {
            tokens,
            per_token,
            routed: None,
            separate_inputs: false,
        }
    }

    /// How many different experts were chosen; see [`distinct_experts`].
    #[inline]
    pub fn routed(self, experts: u64) -> Self {
        let routed = Some(experts);
        Self { routed, ..self }
    }

    /// A token has an input row for each of its experts, as in the down projection.
    #[inline]
    pub fn separate_inputs(self) -> Self {
        Self {
            separate_inputs: true,
            ..self
        }
    }

    #[inline]
    pub fn work(self) -> Work {
        let one_expert = self.tokens.weight_batch(1).work();
        let per_token = count(self.per_token);
        let lone_token = self.tokens.m == 1 && self.tokens.batch == 1;
        let routed = match self.routed {
            Some(experts) => count(experts),
            None if lone_token => per_token,
            None => UNKNOWN,
        };
        let inputs = if self.separate_inputs {
            per_token
        } else {
            count(1)
        };
        Work {
            flops: (per_token * count(one_expert.flops)).0,
            input_bytes: (inputs * count(one_expert.input_bytes)).0,
            output_bytes: (per_token * count(one_expert.output_bytes)).0,
            fixed_bytes: (routed * count(one_expert.fixed_bytes)).0,
            precision: one_expert.precision,
        }
    }
}

/// How many different experts a router's choices name. Negative ids are padding.
pub fn distinct_experts(ids: &[i32]) -> u64 {
    // Ids are marked on the stack, a window at a time. Real layers fit the first window.
    const WINDOW: u32 = 4096;
    let mut distinct = 0;
    let mut window_start = Some(0);
    while let Some(start) = window_start.take() {
        let mut seen = [0_u64; WINDOW as usize / 64];
        for id in ids.iter().filter_map(|&id| u32::try_from(id).ok()) {
            match id.checked_sub(start) {
                Some(bit @ ..WINDOW) => seen[bit as usize / 64] |= 1 << (bit % 64),
                Some(_) => window_start = Some(window_start.map_or(id, |next: u32| next.min(id))),
                None => {}
            }
        }
        distinct += seen
            .iter()
            .map(|word| u64::from(word.count_ones()))
            .sum::<u64>();
    }
    distinct
}
