//! Protobuf's wire format, for the packets that are too frequent to go through message structs.

use crate::error::Damage;

const VARINT: u32 = 0;
const FIXED64: u32 = 1;
const BYTES: u32 = 2;
const FIXED32: u32 = 5;

/// Appends protobuf fields.
pub(crate) trait Encode {
    fn varint(&mut self, value: u64);
    fn number(&mut self, field: u32, value: u64);
    fn fixed64(&mut self, field: u32, value: u64);
    fn bytes(&mut self, field: u32, value: &[u8]);
    /// A message whose length is filled in afterwards.
    fn nested(&mut self, field: u32, body: impl FnOnce(&mut Self));
}

impl Encode for Vec<u8> {
    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    #[inline(always)]
    fn number(&mut self, field: u32, value: u64) {
        match (field << 3 | VARINT, value) {
            // One write for both spares a check of the capacity and a store of the length.
            (tag @ ..0x80, ..0x80) => self.extend_from_slice(&[tag as u8, value as u8]),
            (tag, _) => {
                self.varint(tag.into());
                self.varint(value);
            }
        }
    }

    #[inline(always)]
    fn fixed64(&mut self, field: u32, value: u64) {
        self.varint((field << 3 | FIXED64).into());
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn bytes(&mut self, field: u32, value: &[u8]) {
        self.varint((field << 3 | BYTES).into());
        self.varint(value.len() as u64);
        self.extend_from_slice(value);
    }

    #[inline(always)]
    fn nested(&mut self, field: u32, body: impl FnOnce(&mut Self)) {
        match field << 3 | BYTES {
            tag @ ..0x80 => self.extend_from_slice(&[tag as u8, 0]),
            tag => {
                self.varint(tag.into());
                self.push(0);
            }
        }
        let length_at = self.len() - 1;
        body(self);
        let length = self.len() - length_at - 1;
        if length < 0x80 {
            self[length_at] = length as u8;
        } else {
            widen_length(self, length_at, length);
        }
    }
}

#[cold]
fn widen_length(buffer: &mut Vec<u8>, length_at: usize, length: usize) {
    let end = buffer.len();
    buffer.varint(length as u64);
    let width = buffer.len() - end;
    buffer[length_at + 1..].rotate_right(width);
    buffer.remove(length_at);
}

pub(crate) enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

/// The unread rest of a message.
pub(crate) struct Fields<'a>(pub &'a [u8]);

const CUT_FIELD: Damage = Damage("a field runs past the end of its message");

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64, Damage> {
        match *self.0 {
            [only @ ..0x80, ref rest @ ..] => {
                self.0 = rest;
                return Ok(only.into());
            }
            [low, high @ ..0x80, ref rest @ ..] => {
                self.0 = rest;
                return Ok(u64::from(low & 0x7f) | u64::from(high) << 7);
            }
            _ => {}
        }
        let mut value = 0;
        let mut shift = 0;
        while let Some((&byte, rest)) = self.0.split_first() {
            self.0 = rest;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
            shift += 7;
            if shift > 63 {
                return Err(Damage("a number is too long"));
            }
        }
        Err(CUT_FIELD)
    }

    #[inline(always)]
    pub fn varint32(&mut self) -> Result<u32, Damage> {
        u32::try_from(self.varint()?).map_err(|_| Damage("a number is out of range"))
    }

    #[inline(always)]
    fn take<const N: usize>(&mut self) -> Result<[u8; N], Damage> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(CUT_FIELD)?;
        self.0 = rest;
        Ok(*bytes)
    }

    #[inline(always)]
    fn bytes(&mut self) -> Result<&'a [u8], Damage> {
        let length = self.varint32()? as usize;
        let (bytes, rest) = self.0.split_at_checked(length).ok_or(CUT_FIELD)?;
        self.0 = rest;
        Ok(bytes)
    }

    /// Consumes the key, of one or two bytes, if it comes next.
    #[inline(always)]
    fn skip_key(&mut self, key: u32) -> bool {
        let rest = match key {
            ..0x80 => self.0.strip_prefix(&[key as u8]),
            _ => self.0.strip_prefix(&[key as u8 | 0x80, (key >> 7) as u8]),
        };
        rest.inspect(|rest| self.0 = rest).is_some()
    }

    /// The number, if that field comes next. Asking for fields in the order in which they were
    /// written is much quicker than [`next`](Self::next), whose branches cannot be predicted.
    #[inline(always)]
    pub fn number_if(&mut self, field: u32) -> Result<Option<u64>, Damage> {
        match self.skip_key(field << 3 | VARINT) {
            true => self.varint().map(Some),
            false => Ok(None),
        }
    }

    /// The bytes, if that field comes next.
    #[inline(always)]
    pub fn bytes_if(&mut self, field: u32) -> Result<Option<&'a [u8]>, Damage> {
        match self.skip_key(field << 3 | BYTES) {
            true => self.bytes().map(Some),
            false => Ok(None),
        }
    }

    /// The next field's number and value.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<(u32, Value<'a>)>, Damage> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let key = self.varint32()?;
        let value = match key & 7 {
            VARINT => Value::Number(self.varint()?),
            BYTES => Value::Bytes(self.bytes()?),
            FIXED64 => Value::Number(u64::from_le_bytes(self.take()?)),
            FIXED32 => Value::Number(u32::from_le_bytes(self.take()?).into()),
            _ => return Err(Damage("a field has an unknown type")),
        };
        Ok(Some((key >> 3, value)))
    }
}
