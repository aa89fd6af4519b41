//! Names as people read them.

use std::borrow::Cow;

const MAX_SHORT_CHARS: usize = 60;

/// The text with control characters, and those that reorder a line, written as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_to_show =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(unsafe_to_show) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if unsafe_to_show(c) {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
    }
    Cow::Owned(shown)
}

/// A kernel's name without its return type, namespaces and parameters, in at most 60
/// characters. Different kernels may share one.
pub fn short_name(full: &str) -> String {
    let full = full.replace("(anonymous namespace)::", "");
    let name = unqualified(&full)
        .filter(|name| !name.is_empty())
        .unwrap_or(&full);
    if name.chars().count() <= MAX_SHORT_CHARS {
        return name.to_owned();
    }
    let ending = if name.ends_with('>') { "…>" } else { "…" };
    name.chars()
        .take(MAX_SHORT_CHARS - ending.chars().count())
        .chain(ending.chars())
        .collect()
}

/// The function's own name with its template arguments, if this is a C++ signature.
fn unqualified(signature: &str) -> Option<&str> {
    let (mut start, mut depth) = (0, 0usize);
    for (at, c) in signature.char_indices() {
        match c {
            '(' if depth == 0 => return Some(&signature[start..at]),
            '<' | '(' | '{' | '[' => depth += 1,
            '>' | ')' | '}' | ']' => depth = depth.checked_sub(1)?,
            ' ' | ':' if depth == 0 => start = at + 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_lose_all_but_name_and_template_arguments() {
        for (full, short) in [
            (
                "void mul_mat_q<(ggml_type)12, 128, false>(char const*, int)",
                "mul_mat_q<(ggml_type)12, 128, false>",
            ),
            (
                "void at::native::(anonymous namespace)::fill<c10::Half>(int)",
                "fill<c10::Half>",
            ),
            ("rms_norm(float const*, float*, int)", "rms_norm"),
            ("__amd_rocclr_copyBuffer", "__amd_rocclr_copyBuffer"),
            ("a name: with > no signature", "a name: with > no signature"),
            ("(odd)", "(odd)"),
        ] {
            assert_eq!(short_name(full), short);
        }
    }

    #[test]
    fn long_names_are_cut_between_characters() {
        assert_eq!(short_name(&"é".repeat(8000)), "é".repeat(59) + "…");
        assert_eq!(
            short_name(&format!("void k<{}>()", "x".repeat(99))),
            format!("k<{}…>", "x".repeat(56))
        );
    }

    #[test]
    fn control_characters_become_text() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
    }
}
