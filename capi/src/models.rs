//! The cost models. An optional field that is 0 keeps the model's default.

use rooftrace::Precision;
use rooftrace::internal::guarded;
use rooftrace::models::{
    Attention, DataType, Elementwise, Experts, Matmul, Norm, Softmax, Work, distinct_experts,
};

use crate::{items, rooftrace_work};

/// How a tensor is stored: a precision such as ROOFTRACE_F16, or ROOFTRACE_BLOCKS(elements, bytes).
pub type rooftrace_type = u64;

/// `m` rows of `k` activations times `n` rows of `k` weights. In every model, the fields after
/// the first type are optional, and a type that is 0 is the same as the first.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct rooftrace_matmul {
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub activations: rooftrace_type,
    pub weights: rooftrace_type,
    pub output: rooftrace_type,
    /// So many products, each with weights of its own.
    pub batch: u64,
    /// The batch shares only so many weight matrices.
    pub weight_batch: u64,
    /// The type in which the kernel multiplies, if not that of the activations.
    pub precision: u32,
    pub bias: bool,
}

/// One projection of a mixture-of-experts layer.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct rooftrace_experts {
    /// The product of all the tokens with one expert.
    pub tokens: rooftrace_matmul,
    pub per_token: u64,
    /// How many different experts were chosen. While it is 0, several tokens' bytes are unknown.
    pub routed: u64,
    /// A token has an input row for each of its experts, as in the down projection.
    pub separate_inputs: bool,
}

/// Attention in one kernel: `queries` new tokens attend to `keys` tokens, the new ones included.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct rooftrace_attention {
    pub queries: u64,
    pub keys: u64,
    pub heads: u64,
    pub head_size: u64,
    pub activations: rooftrace_type,
    pub key_type: rooftrace_type,
    pub value_type: rooftrace_type,
    pub kv_heads: u64,
    pub value_size: u64,
    pub batch: u64,
    /// Causal, and a query sees at most so many keys, its own included.
    pub window: u64,
    pub precision: u32,
    pub causal: bool,
}

/// An RMS norm, or a layer norm, of each row.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct rooftrace_norm {
    pub rows: u64,
    pub width: u64,
    pub values: rooftrace_type,
    pub output: rooftrace_type,
    pub layer: bool,
    pub weight: bool,
    pub bias: bool,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct rooftrace_softmax {
    pub rows: u64,
    pub width: u64,
    pub values: rooftrace_type,
}

/// Makes each of `elements` results from one value of each input.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct rooftrace_elementwise {
    pub elements: u64,
    pub values: rooftrace_type,
    pub output: rooftrace_type,
    pub inputs: u64,
    /// 0 for a copy, 1 for a sum, 4 for SiLU, 5 for SwiGLU.
    pub flops_each: u64,
}

/// Any number that is no type has an unknown size.
fn data_type(code: rooftrace_type) -> DataType {
    const IS_BLOCKS: u64 = 1 << 63;
    if code & IS_BLOCKS != 0 {
        return DataType::blocks(((code ^ IS_BLOCKS) >> 32) as u32, code as u32);
    }
    let precision = code.try_into().ok().and_then(Precision::from_code);
    precision.map_or(DataType::blocks(0, 0), DataType::from)
}

fn given(field: u64) -> Option<u64> {
    (field != 0).then_some(field)
}

fn type_or(code: rooftrace_type, default: rooftrace_type) -> DataType {
    data_type(given(code).unwrap_or(default))
}

/// Applies a builder's methods where they are asked for.
trait Optional: Sized {
    fn with<T>(self, value: Option<T>, set: fn(Self, T) -> Self) -> Self {
        value.into_iter().fold(self, set)
    }

    fn when(self, is_wanted: bool, set: fn(Self) -> Self) -> Self {
        if is_wanted { set(self) } else { self }
    }
}

impl<Model: Into<Work>> Optional for Model {}

impl From<&rooftrace_matmul> for Matmul {
    fn from(op: &rooftrace_matmul) -> Self {
        Self::new(op.m, op.n, op.k, data_type(op.activations))
            .weights(type_or(op.weights, op.activations))
            .output(type_or(op.output, op.activations))
            .with(given(op.batch), Self::batch)
            .with(given(op.weight_batch), Self::weight_batch)
            .with(Precision::from_code(op.precision), Self::precision)
            .when(op.bias, Self::bias)
    }
}

fn work_of<T, M: Into<Work>>(op: Option<&T>, model: impl FnOnce(&T) -> M) -> rooftrace_work {
    let unknown = Work {
        flops: Work::UNKNOWN,
        fixed_bytes: Work::UNKNOWN,
        ..Work::default()
    };
    let work = guarded(|| op.map(|op| model(op).into()));
    work.unwrap_or(unknown).into()
}

#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_matmul_work(op: Option<&rooftrace_matmul>) -> rooftrace_work {
    work_of(op, |op| Matmul::from(op))
}

#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_experts_work(op: Option<&rooftrace_experts>) -> rooftrace_work {
    work_of(op, |op| {
        Experts::new((&op.tokens).into(), op.per_token)
            .with(given(op.routed), Experts::routed)
            .when(op.separate_inputs, Experts::separate_inputs)
    })
}

/// How many different experts a router's choices name. Negative ids are padding.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rooftrace_distinct_experts(ids: *const i32, count: usize) -> u64 {
    // SAFETY: the crate's contract.
    let ids = unsafe { items(ids, count) };
    guarded(|| distinct_experts(ids))
}

#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_attention_work(op: Option<&rooftrace_attention>) -> rooftrace_work {
    work_of(op, |op| {
        let activations = data_type(op.activations);
        let stored = |code| type_or(code, op.activations);
        Attention::new(op.queries, op.keys, op.heads, op.head_size, activations)
            .cache(stored(op.key_type), stored(op.value_type))
            .with(given(op.kv_heads), Attention::kv_heads)
            .with(given(op.value_size), Attention::value_size)
            .with(given(op.batch), Attention::batch)
            .with(given(op.window), Attention::window)
            .with(Precision::from_code(op.precision), Attention::precision)
            .when(op.causal, Attention::causal)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_norm_work(op: Option<&rooftrace_norm>) -> rooftrace_work {
    work_of(op, |op| {
        let norm = if op.layer { Norm::layer } else { Norm::rms };
        norm(op.rows, op.width, data_type(op.values))
            .output(type_or(op.output, op.values))
            .when(op.weight, Norm::weight)
            .when(op.bias, Norm::bias)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_softmax_work(op: Option<&rooftrace_softmax>) -> rooftrace_work {
    work_of(op, |op| {
        Softmax::new(op.rows, op.width, data_type(op.values))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_elementwise_work(op: Option<&rooftrace_elementwise>) -> rooftrace_work {
    work_of(op, |op| {
        Elementwise::new(op.elements, data_type(op.values))
            .output(type_or(op.output, op.values))
            .with(given(op.inputs), Elementwise::inputs)
            .flops_each(op.flops_each)
    })
}
