//! Text that stays text in HTML and SVG.

use std::fmt::{self, Display, Write};

use rooftrace_format::printable;

/// Fit for an element's content and for a quoted attribute.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(self.0).chars().try_for_each(|c| match c {
            '&' => out.write_str("&amp;"),
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '"' => out.write_str("&quot;"),
            '\'' => out.write_str("&#39;"),
            // XML has no way to write these two.
            '\u{fffe}' | '\u{ffff}' => out.write_char(char::REPLACEMENT_CHARACTER),
            c => out.write_char(c),
        })
    }
}

/// A sentence, with what it quotes between backticks set as code. Only for an element's content.
pub struct Prose<'a>(pub &'a str);

impl Display for Prose<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0;
        while let Some((before, quote, after)) = first_quote(rest) {
            // A line must not break after a flag's dashes.
            let class = if quote.starts_with("--") {
                " class=\"flag\""
            } else {
                ""
            };
            write!(
                out,
                "{}<code{class}>{}</code>",
                Escaped(before),
                Escaped(quote)
            )?;
            rest = after;
        }
        Escaped(rest).fmt(out)
    }
}

/// A backtick within a word is part of a name.
fn first_quote(text: &str) -> Option<(&str, &str, &str)> {
    let is_edge = |c: Option<char>| c.is_none_or(|c| " ().,;:".contains(c));
    let mut ticks = text.match_indices('`').map(|(at, _)| at);
    let start = ticks.find(|&at| is_edge(text[..at].chars().next_back()))?;
    let end = ticks.find(|&at| is_edge(text[at + 1..].chars().next()))?;
    Some((&text[..start], &text[start + 1..end], &text[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::Prose;

    #[test]
    fn quotes_become_code_and_other_backticks_stay() {
        let shown = Prose("`a<b>` and c`d, in `e`f`. `g").to_string();
        assert_eq!(
            shown,
            "<code>a&lt;b&gt;</code> and c`d, in <code>e`f</code>. `g"
        );
    }
}
