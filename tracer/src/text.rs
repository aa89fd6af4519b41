//! Names as users and compilers give them: any bytes, of any length.

use std::fmt::Write;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// An op's name, shape, phase and attributes are each cut to this.
pub const MAX_BYTES: usize = 1023;
const MAX_KERNEL_NAME_BYTES: usize = 64 << 10;

#[inline(always)]
pub fn clipped(text: &[u8]) -> &[u8] {
    if text.len() <= MAX_BYTES {
        text
    } else {
        clip(text, MAX_BYTES)
    }
}

/// Cuts between characters.
#[cold]
fn clip(text: &[u8], max_bytes: usize) -> &[u8] {
    let starts_character = |&end: &usize| text.get(end).is_none_or(|byte| byte & 0xc0 != 0x80);
    let end = (max_bytes - 3..=max_bytes)
        .rfind(starts_character)
        .unwrap_or(max_bytes);
    &text[..end.min(text.len())]
}

/// Bytes that are not UTF-8 become `\xNN`, so that names that differ in them stay apart.
pub fn readable(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        chunk
            .invalid()
            .iter()
            .for_each(|byte| _ = write!(text, "\\x{byte:02x}"));
    }
    text
}

/// FNV-1a, which is the same in every process and release.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, mix)
}

pub fn without_descriptor_suffix(symbol: &[u8]) -> &[u8] {
    symbol.strip_suffix(b".kd").unwrap_or(symbol)
}

/// Substitutions can make a short symbol expand without bound.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, more: &str) -> std::fmt::Result {
        if self.0.len() + more.len() > MAX_KERNEL_NAME_BYTES {
            return Err(std::fmt::Error);
        }
        self.0.write_str(more)
    }
}

fn demangled(symbol: &[u8], options: DemangleOptions) -> Option<String> {
    // Templates of GEMM libraries nest deeper than the defaults allow.
    const DEPTH: u32 = 256;
    let parsed = Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(DEPTH));
    let mut name = Bounded(String::new());
    let options = options.recursion_limit(DEPTH);
    parsed.ok()?.structured_demangle(&mut name, &options).ok()?;
    Some(name.0)
}

/// The demangled name, or else the symbol as text.
pub fn kernel_name(symbol: &[u8]) -> String {
    name_of(symbol, DemangleOptions::default())
}

/// The same for a function of the host, without its parameters and its return type.
pub fn function_name(symbol: &[u8]) -> String {
    name_of(
        symbol,
        DemangleOptions::default().no_params().no_return_type(),
    )
}

fn name_of(symbol: &[u8], options: DemangleOptions) -> String {
    let is_mangled = symbol.starts_with(b"_Z") && symbol.is_ascii();
    let name = is_mangled.then(|| demangled(symbol, options)).flatten();
    // An escape takes four bytes.
    name.unwrap_or_else(|| readable(clip(symbol, MAX_KERNEL_NAME_BYTES / 2)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernel_names_are_readable() {
        for (symbol, name) in [
            (
                &b"_Z6matvecIDF16_EvPKT_PKfPfi"[..],
                "void matvec<_Float16>(_Float16 const*, float const*, float*, int)",
            ),
            (
                b"_Z1kIDF16bEvPT_",
                "void k<std::bfloat16_t>(std::bfloat16_t*)",
            ),
            (b"silu", "silu"),
            (b"f", "f"),
            (b"_Znot mangled", "_Znot mangled"),
            (b"bad\xff", "bad\\xff"),
        ] {
            assert_eq!(kernel_name(symbol), name);
        }
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        let text = "é".repeat(600);
        assert_eq!(clipped(text.as_bytes()), "é".repeat(511).as_bytes());
    }
}
