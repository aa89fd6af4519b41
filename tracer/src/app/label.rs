//! An op's name, shape and precision as words: the form in which they are queued and looked up.

use crate::text;

pub const MAX_DIMS: usize = 15;

#[derive(Clone, Copy, Default)]
pub struct Label<'a> {
    pub name: &'a [u8],
    pub shape: &'a [u8],
    pub dims: &'a [u64],
    pub precision_code: u8,
}

/// A label's first word. Its top two bytes are left to the collector.
#[derive(Clone, Copy)]
pub struct Sizes(pub u64);

impl Sizes {
    fn name_bytes(self) -> usize {
        self.0 as u16 as usize
    }

    fn shape_bytes(self) -> usize {
        (self.0 >> 16) as u16 as usize
    }

    fn dim_count(self) -> usize {
        (self.0 >> 32) as u8 as usize
    }

    pub fn precision_code(self) -> u8 {
        (self.0 >> 40) as u8
    }

    #[inline]
    pub fn following_words(self) -> usize {
        self.name_bytes().div_ceil(8) + self.shape_bytes().div_ceil(8) + self.dim_count()
    }
}

impl Label<'_> {
    /// Within the limits that [`Sizes`] can hold.
    #[inline(always)]
    pub fn clipped(self) -> Self {
        Self {
            name: text::clipped(self.name),
            shape: text::clipped(self.shape),
            dims: &self.dims[..self.dims.len().min(MAX_DIMS)],
            ..self
        }
    }

    #[inline(always)]
    pub fn sizes(&self) -> Sizes {
        Sizes(
            self.name.len() as u64
                | (self.shape.len() as u64) << 16
                | (self.dims.len() as u64) << 32
                | u64::from(self.precision_code) << 40,
        )
    }

    #[inline(always)]
    pub fn encode(&self, mut put: impl FnMut(u64)) {
        put(self.sizes().0);
        encode_text(self.name, &mut put);
        if !self.shape.is_empty() {
            encode_text(self.shape, &mut put);
        }
        self.dims.iter().for_each(|&dim| put(dim));
    }

    #[inline(never)]
    pub fn fingerprint(&self) -> u32 {
        let mut hash = 0u64;
        self.encode(|word| {
            hash = (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        });
        (hash >> 32) as u32
    }

    pub fn to_words(self) -> Vec<u64> {
        let mut words = Vec::new();
        self.clipped().encode(|word| words.push(word));
        words
    }
}

/// The last word is padded with zeros, without a call of `memcpy`.
#[inline(always)]
fn encode_text(text: &[u8], put: &mut impl FnMut(u64)) {
    let (whole, tail) = text.as_chunks::<8>();
    whole.iter().for_each(|&word| put(u64::from_le_bytes(word)));
    if let (Some(&low), Some(&high)) = (tail.first_chunk::<4>(), tail.last_chunk::<4>()) {
        let word = |bytes| u64::from(u32::from_le_bytes(bytes));
        put(word(low) | word(high) << (8 * (tail.len() - 4)));
    } else if !tail.is_empty() {
        let byte = |index: usize| u64::from(tail[index]) << (8 * index);
        put(byte(0) | byte(tail.len() / 2) | byte(tail.len() - 1));
    }
}

/// The name, and the shape with its dimensions written as `2x3`.
pub fn decode(words: &[u64]) -> (String, String) {
    let sizes = Sizes(words[0]);
    let (name, rest) = words[1..].split_at(sizes.name_bytes().div_ceil(8));
    let (shape, dims) = rest.split_at(sizes.shape_bytes().div_ceil(8));
    let text = |words: &[u64], length: usize| {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        text::readable(&bytes[..length])
    };
    let dims: Vec<String> = dims.iter().map(u64::to_string).collect();
    let mut parts = vec![dims.join("x"), text(shape, sizes.shape_bytes())];
    parts.retain(|part| !part.is_empty());
    (text(name, sizes.name_bytes()), parts.join(" "))
}

pub fn without_shape(words: &[u64]) -> Vec<u64> {
    const SHAPE_AND_DIMS: u64 = 0xff_ffff_0000;
    let mut words = words[..=Sizes(words[0]).name_bytes().div_ceil(8)].to_vec();
    words[0] &= !SHAPE_AND_DIMS;
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_of_every_length_comes_back() {
        let alphabet = "abcdefghijklmnopqrstuvwxyz";
        for length in 0..alphabet.len() {
            let (name, shape) = alphabet.split_at(length);
            let label = Label {
                name: name.as_bytes(),
                shape: shape.as_bytes(),
                dims: &[2, 3],
                precision_code: 4,
            };
            let words = label.to_words();
            assert_eq!(words.len(), 1 + Sizes(words[0]).following_words());
            assert_eq!(decode(&words), (name.into(), format!("2x3 {shape}")));
            assert_eq!(decode(&without_shape(&words)), (name.into(), String::new()));
        }
    }
}
