//! Fused attention.

use super::{Count, DataType, UNKNOWN, Work, count};
use crate::Precision;

/// Scaled dot-product attention in one kernel, so that the scores never reach memory.
///
/// The FLOPs are those of its two matrix products, over the pairs of query and key that the
/// mask lets through. For sequences of unequal length, join one model each with [`Work::and`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Attention {
    queries: u64,
    keys: u64,
    heads: u64,
    kv_heads: u64,
    head_size: u64,
    value_size: u64,
    batch: u64,
    /// How many keys a query sees, ending with its own; `None` if it sees later ones too.
    window: Option<u64>,
    activations: DataType,
    key_type: DataType,
    value_type: DataType,
    precision: Option<Precision>,
}

impl Attention {
    /// `queries` new tokens attend to `keys` tokens, the new ones included.
    #[inline]
    pub fn new(queries: u64, keys: u64, heads: u64, head_size: u64, activations: DataType) -> Self {
        Self {
            queries,
            keys,
            heads,
            kv_heads: heads,
            head_size,
            value_size: head_size,
            batch: 1,
            window: None,
            activations,
            key_type: activations,
            value_type: activations,
            precision: activations.product_precision(),
        }
    }

    /// The query heads share so many heads of keys and values.
    #[inline]
    pub fn kv_heads(self, kv_heads: u64) -> Self {
        Self { kv_heads, ..self }
    }

    /// The size of a value head, where it differs from that of a key head.
    #[inline]
    pub fn value_size(self, value_size: u64) -> Self {
        Self { value_size, ..self }
    }

    /// So many sequences of these lengths.
    #[inline]
    pub fn batch(self, batch: u64) -> Self {
        Self { batch, ..self }
    }

    /// The queries are the last tokens, and none sees a later one.
    #[inline]
    pub fn causal(self) -> Self {
        self.window(self.window.unwrap_or(u64::MAX))
    }

    /// Causal, and a query sees at most so many keys, its own included.
    #[inline]
    pub fn window(self, keys: u64) -> Self {
        let window = Some(keys);
        Self { window, ..self }
    }

    /// How keys and values are stored.
    #[inline]
    pub fn cache(self, key_type: DataType, value_type: DataType) -> Self {
        Self {
            key_type,
            value_type,
            ..self
        }
    }

    /// The type in which the kernel multiplies.
    #[inline]
    pub fn precision(self, precision: Precision) -> Self {
        let precision = Some(precision);
        Self { precision, ..self }
    }

    #[inline]
    pub fn work(self) -> Work {
        let heads = count(self.batch) * count(self.heads);
        let rows = heads * count(self.queries);
        let flops_per_pair = count(2) * (count(self.head_size) + count(self.value_size));
        let cache_row =
            self.key_type.row_bytes(self.head_size) + self.value_type.row_bytes(self.value_size);
        let cache_rows = count(self.batch) * count(self.kv_heads) * count(self.keys_seen());
        Work {
            flops: (heads * self.pairs() * flops_per_pair).0,
            input_bytes: (rows * self.activations.row_bytes(self.head_size)).0,
            output_bytes: (rows * self.activations.row_bytes(self.value_size)).0,
            fixed_bytes: (cache_rows * cache_row).0,
            precision: self.precision,
        }
    }

    /// The keys that at least one query sees.
    #[inline]
    fn keys_seen(self) -> u64 {
        match (self.queries, self.window) {
            (0, _) | (_, Some(0)) => 0,
            (_, None) => self.keys,
            (queries, Some(window)) => self.keys.min(window.saturating_add(queries - 1)),
        }
    }

    #[inline]
    fn pairs(self) -> Count {
        let Some(window) = self.window else {
            return count(self.queries) * count(self.keys);
        };
        // Token t, counted from 1, sees min(t, window) keys.
        let pairs_of_first = |tokens: u64| {
            let (growing, tokens) = (u128::from(tokens.min(window)), u128::from(tokens));
            growing * (growing + 1) / 2 + (tokens - growing) * growing
        };
        let earlier = self.keys.saturating_sub(self.queries);
        u64::try_from(pairs_of_first(self.keys) - pairs_of_first(earlier)).map_or(UNKNOWN, count)
    }
}
