//! Text as profilers and spreadsheets save it.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Cursor, Read};

use serde::de::{Deserialize, Deserializer, Visitor};

/// Ends a warning. A report knows by it that the GPU only seems idle.
pub const TOO_MUCH_IS_MISSING: &str = ". Without one, no gain is estimated";

/// UTF-8, or else one of the single-byte encodings of Windows, read as Latin-1.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => bytes.iter().copied().map(char::from).collect(),
    }
}

/// A string of a JSON file, which may hold a name that is not valid UTF-8.
#[derive(Default)]
pub struct Lenient(pub String);

impl<'de> Deserialize<'de> for Lenient {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_bytes(Self::default())
    }
}

impl Visitor<'_> for Lenient {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(decode(bytes).into_owned()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    MarkedUtf8,
    Utf16 { big_endian: bool },
}

impl Encoding {
    /// That of a file which starts so, and the length of its byte-order mark.
    pub fn of(start: &[u8]) -> (Self, usize) {
        match start {
            [0xEF, 0xBB, 0xBF, ..] => (Self::MarkedUtf8, 3),
            [0xFF, 0xFE, ..] => (Self::Utf16 { big_endian: false }, 2),
            [0xFE, 0xFF, ..] => (Self::Utf16 { big_endian: true }, 2),
            [1..=0x7F, 0, 1..=0x7F, 0, ..] => (Self::Utf16 { big_endian: false }, 0),
            [0, 1..=0x7F, 0, 1..=0x7F, ..] => (Self::Utf16 { big_endian: true }, 0),
            _ => (Self::Utf8, 0),
        }
    }
}

/// Reads UTF-16 as UTF-8.
pub struct Utf16Reader<R> {
    inner: R,
    big_endian: bool,
    /// The first half of a surrogate pair, whose second half is still to be read.
    held: Option<u16>,
    converted: Cursor<String>,
}

impl<R: Read> Utf16Reader<R> {
    pub fn new(inner: R, big_endian: bool) -> Self {
        Self {
            inner,
            big_endian,
            held: None,
            converted: Cursor::default(),
        }
    }

    fn convert_more(&mut self) -> io::Result<()> {
        let mut bytes = Vec::new();
        self.inner.by_ref().take(16 << 10).read_to_end(&mut bytes)?;
        let unit = |pair: &[u8; 2]| match self.big_endian {
            true => u16::from_be_bytes(*pair),
            false => u16::from_le_bytes(*pair),
        };
        let mut units = Vec::from_iter(self.held.take());
        units.extend(bytes.as_chunks().0.iter().map(unit));
        if units.len() > 1 {
            self.held = units.pop_if(|unit| (0xD800..0xDC00).contains(unit));
        }
        self.converted = Cursor::new(String::from_utf16_lossy(&units));
        Ok(())
    }
}

impl<R: Read> Read for Utf16Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.converted.position() == self.converted.get_ref().len() as u64 {
            self.convert_more()?;
        }
        self.converted.read(buffer)
    }
}

/// The symbol's suffix is spelt one way by rocprofv3 and another by rocprof.
pub fn kernel_name(written: &str) -> &str {
    let name = written.strip_suffix(" [clone .kd]");
    name.or(written.strip_suffix(".kd")).unwrap_or(written)
}

fn looks_like_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['=', '+', '-', '@', '\t', '\r'])
}

/// Puts an apostrophe before text that a spreadsheet would run.
pub fn defuse_formula(text: &str) -> Cow<'_, str> {
    if looks_like_formula(text) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// Undoes [`defuse_formula`].
pub fn restore_formula(text: &str) -> &str {
    let bare = text.strip_prefix('\'');
    bare.filter(|bare| looks_like_formula(bare)).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_defused_and_restored() {
        for text in ["=1+1", "'=1", "@x", "'quoted'", "plain", ""] {
            let written = defuse_formula(text);
            assert!(!written.starts_with(['=', '@']));
            assert_eq!(restore_formula(&written), text);
        }
    }

    #[test]
    fn only_the_symbol_suffix_is_removed() {
        assert_eq!(kernel_name("f(int) [clone .kd]"), "f(int)");
        assert_eq!(kernel_name("Cijk.kd"), "Cijk");
        assert_eq!(kernel_name("a.kd.b"), "a.kd.b");
    }
}
