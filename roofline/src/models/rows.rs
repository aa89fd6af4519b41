//! Ops that pass once over their data: norms, softmax and element-wise ops.

use super::{DataType, Work, count};

/// Normalises each of `rows` rows of `width` values.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Norm {
    rows: u64,
    width: u64,
    centred: bool,
    weight: bool,
    bias: bool,
    values: DataType,
    output: DataType,
}

impl Norm {
    /// RMS norm, without a weight until [`weight`](Self::weight) is given.
    #[inline]
    pub fn rms(rows: u64, width: u64, values: DataType) -> Self {
        Self {
            rows,
            width,
            centred: false,
            weight: false,
            bias: false,
            values,
            output: values,
        }
    }

    /// Layer norm, which first takes away the row's mean.
    #[inline]
    pub fn layer(rows: u64, width: u64, values: DataType) -> Self {
        Self {
            centred: true,
            ..Self::rms(rows, width, values)
        }
    }

    /// Every row is multiplied by one row of weights.
    #[inline]
    pub fn weight(self) -> Self {
        Self {
            weight: true,
            ..self
        }
    }

    /// One row of biases is added to every row.
    #[inline]
    pub fn bias(self) -> Self {
        Self { bias: true, ..self }
    }

    #[inline]
    pub fn output(self, output: DataType) -> Self {
        Self { output, ..self }
    }

    #[inline]
    pub fn work(self) -> Work {
        let rows = count(self.rows);
        let parameters = u64::from(self.weight) + u64::from(self.bias);
        // A value is squared, summed and scaled. The sum has one addition fewer than values,
        // and the row has a division, an epsilon and a root.
        let flops_each = 3 + 2 * u64::from(self.centred) + parameters;
        let row_bytes = self.values.row_bytes(self.width);
        Work {
            flops: (rows * (count(self.width) * count(flops_each) + count(2))).0,
            input_bytes: (rows * row_bytes).0,
            output_bytes: (rows * self.output.row_bytes(self.width)).0,
            fixed_bytes: (count(parameters * self.rows.min(1)) * row_bytes).0,
            precision: Some(self.values.vector_precision()),
        }
    }
}

/// Softmax over each of `rows` rows of `width` values.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Softmax {
    rows: u64,
    width: u64,
    values: DataType,
}

impl Softmax {
    #[inline]
    pub fn new(rows: u64, width: u64, values: DataType) -> Self {
        Self {
            rows,
            width,
            values,
        }
    }

    #[inline]
    pub fn work(self) -> Work {
        // Maximum, subtraction, exponential, sum and division.
        const FLOPS_EACH: u64 = 5;
        let rows = count(self.rows);
        let bytes = rows * self.values.row_bytes(self.width);
        Work {
            flops: (rows * count(self.width) * count(FLOPS_EACH)).0,
            input_bytes: bytes.0,
            output_bytes: bytes.0,
            fixed_bytes: 0,
            precision: Some(self.values.vector_precision()),
        }
    }
}

/// Makes each of `elements` results from one value of each input: an activation, a sum, a
/// conversion or a copy.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Elementwise {
    elements: u64,
    inputs: u64,
    flops_each: u64,
    values: DataType,
    output: DataType,
}

impl Elementwise {
    /// A copy: one input and no FLOPs, until set otherwise.
    #[inline]
    pub fn new(elements: u64, values: DataType) -> Self {
        Self {
            elements,
            inputs: 1,
            flops_each: 0,
            values,
            output: values,
        }
    }

    /// So many inputs of the result's shape.
    #[inline]
    pub fn inputs(self, inputs: u64) -> Self {
        Self { inputs, ..self }
    }

    /// The FLOPs of one result: 1 for a sum, 4 for SiLU, 5 for SwiGLU.
    #[inline]
    pub fn flops_each(self, flops_each: u64) -> Self {
        Self { flops_each, ..self }
    }

    #[inline]
    pub fn output(self, output: DataType) -> Self {
        Self { output, ..self }
    }

    #[inline]
    pub fn work(self) -> Work {
        Work {
            flops: self.elements.saturating_mul(self.flops_each),
            input_bytes: (count(self.inputs) * self.values.row_bytes(self.elements)).0,
            output_bytes: self.output.row_bytes(self.elements).0,
            fixed_bytes: 0,
            precision: Some(self.values.vector_precision()),
        }
    }
}
