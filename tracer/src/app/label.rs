//! An op's name, shape and precision as words: the form in which they are queued and looked up.

use crate::text;

pub const MAX_DIMS: usize = 15;
/// In place of a precision's code: the name is a ROCTx range's, and may carry data.
pub const RANGE: u8 = 0xff;

#[derive(Clone, Copy, Default)]
pub struct Label<'a> {
    pub name: &'a [u8],
    pub shape: &'a [u8],
    pub dims: &'a [u64],
    pub precision_code: u8,
}

/// What tells the class of an inferred call. As words it is a label, a [`Place`] and the role.
#[derive(Clone, Copy, Default)]
pub struct CallLabel<'a> {
    /// Such as `MUL_MAT`. Reports add up by it.
    pub name: &'a [u8],
    /// The shape: up to 15 numbers, and then a text such as the weights' type.
    pub dims: &'a [u64],
    pub shape: &'a [u8],
    /// The tensor's name without its layer, such as `ffn_gate`, in up to 255 bytes.
    pub role: &'a [u8],
    pub layer: Option<u16>,
}

/// In the first word of a call's label.
const IS_CALL: u64 = 1 << 49;

/// The word after a call's label: its role's length, its layer, and the op around it. Whoever keeps
/// the label gives that op a number.
#[derive(Clone, Copy)]
pub struct Place(pub u64);

impl Place {
    pub fn role_words(self) -> usize {
        usize::from(self.0 as u8).div_ceil(8)
    }

    pub fn layer(self) -> Option<u32> {
        (self.0 as u32 >> 8).checked_sub(1)
    }

    pub fn within(self) -> Option<u32> {
        ((self.0 >> 32) as u32).checked_sub(1)
    }

    /// `None` unless the words are a call's.
    pub fn of(words: &[u64]) -> Option<Self> {
        (words[0] & IS_CALL != 0).then(|| Self(words[1 + Sizes(words[0]).following_words()]))
    }
}

/// `words` must be a call's.
pub fn set_within(words: &mut [u64], op: Option<u32>) {
    let place = &mut words[1 + Sizes(words[0]).following_words()];
    *place = *place & u64::from(u32::MAX) | op.map_or(0, |op| u64::from(op) + 1) << 32;
}

/// Empty unless the words are a call's.
pub fn role(words: &[u64]) -> String {
    let Some(place) = Place::of(words) else {
        return String::new();
    };
    let role = &words[words.len() - place.role_words()..];
    decode_text(role, usize::from(place.0 as u8))
}

impl<'a> CallLabel<'a> {
    #[inline(always)]
    pub(crate) fn label(&self, precision_code: u8) -> Label<'a> {
        let label = Label {
            name: self.name,
            shape: self.shape,
            dims: self.dims,
            precision_code,
        };
        label.clipped()
    }

    #[inline(always)]
    fn clipped_role(&self) -> &'a [u8] {
        &self.role[..self.role.len().min(u8::MAX.into())]
    }

    #[inline(always)]
    pub(crate) fn word_count(&self) -> usize {
        2 + self.label(0).sizes().following_words() + self.clipped_role().len().div_ceil(8)
    }

    #[inline(always)]
    pub(crate) fn encode(&self, precision_code: u8, mut put: impl FnMut(u64)) {
        let (label, role) = (self.label(precision_code), self.clipped_role());
        put(label.sizes().0 | IS_CALL);
        label.encode_contents(&mut put);
        put(role.len() as u64 | self.layer.map_or(0, |layer| u64::from(layer) + 1) << 8);
        encode_text(role, &mut put);
    }

    pub(crate) fn to_words(self, precision_code: u8) -> Vec<u64> {
        let mut words = Vec::new();
        self.encode(precision_code, |word| words.push(word));
        words
    }
}

/// A label's first word. Its top two bytes tell of what kind it is, and are mostly the collector's.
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
    pub fn is_range(self) -> bool {
        self.precision_code() == RANGE
    }

    pub fn without_precision(self) -> Self {
        Self(self.0 & !(0xff << 40))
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
        self.encode_contents(&mut put);
    }

    #[inline(always)]
    fn encode_contents(&self, put: &mut impl FnMut(u64)) {
        encode_text(self.name, put);
        if !self.shape.is_empty() {
            encode_text(self.shape, put);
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

fn decode_text(words: &[u64], length: usize) -> String {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    text::readable(&bytes[..length])
}

/// The name, and the shape with its dimensions written as `2x3`.
pub fn decode(words: &[u64]) -> (String, String) {
    let sizes = Sizes(words[0]);
    let (name, rest) = words[1..].split_at(sizes.name_bytes().div_ceil(8));
    let (shape, dims) = rest.split_at(sizes.shape_bytes().div_ceil(8));
    let dims: Vec<String> = dims[..sizes.dim_count()]
        .iter()
        .map(u64::to_string)
        .collect();
    let mut parts = vec![dims.join("x"), decode_text(shape, sizes.shape_bytes())];
    parts.retain(|part| !part.is_empty());
    (decode_text(name, sizes.name_bytes()), parts.join(" "))
}

/// Equal for two labels if their names are.
pub fn name_words(words: &[u64]) -> Vec<u64> {
    let mut name = without_shape(words);
    name[0] = Sizes(name[0]).name_bytes() as u64;
    name
}

pub fn without_shape(words: &[u64]) -> Vec<u64> {
    const SHAPE_AND_DIMS: u64 = 0xff_ffff_0000;
    let mut words = words[..=Sizes(words[0]).name_bytes().div_ceil(8)].to_vec();
    words[0] &= !SHAPE_AND_DIMS;
    words
}

/// The text of the shape stays, and so does all that follows a call's label.
pub fn without_dims(words: &[u64]) -> Vec<u64> {
    const DIMS: u64 = 0xff << 32;
    let end = 1 + Sizes(words[0]).following_words();
    let mut words = [&words[..end - Sizes(words[0]).dim_count()], &words[end..]].concat();
    words[0] &= !DIMS;
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_keeps_its_place_when_it_loses_its_sizes() {
        let label = CallLabel {
            name: b"MUL_MAT",
            dims: &[2, 3],
            shape: b"q4_K",
            role: b"ffn_moe_gate",
            layer: Some(0),
        };
        let mut words = label.to_words(0);
        assert_eq!(words.len(), label.word_count());
        set_within(&mut words, Some(7));
        for (words, shape) in [(without_dims(&words), "q4_K"), (words, "2x3 q4_K")] {
            let place = Place::of(&words).unwrap();
            assert_eq!(decode(&words), ("MUL_MAT".into(), shape.into()));
            assert_eq!(role(&words), "ffn_moe_gate");
            assert_eq!((place.layer(), place.within()), (Some(0), Some(7)));
        }
    }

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
