//! The terminal's small tables in the page, with the same words and figures.

use std::io::{self, Write};

use crate::report::grid::{Align, Grid, UNKNOWN};
use crate::report::markup::{Escaped, Prose};

/// What the page adds to a line of a table.
#[derive(Default)]
pub struct Look {
    /// How far its name is indented.
    pub depth: usize,
    /// The class of its bar, and the bar's length from 0 to 1.
    pub bar: Option<(&'static str, f64)>,
    /// Markup that goes before its name.
    pub lead: String,
}

#[derive(Default)]
pub struct Table<'a> {
    /// Names it for a screen reader.
    pub label: &'a str,
    /// Heads the names in place of the terminal's heading, which doubles as a title there.
    pub names: &'a str,
    /// One for each line, or none.
    pub looks: Vec<Look>,
    /// The headings of columns that go beside the name, so that the figures fit a phone.
    pub beside_name: &'a [&'a str],
    /// Its names are phrases that quote between backticks.
    pub has_phrases: bool,
}

impl Table<'_> {
    pub fn write(&self, grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
        let (beside, columns): (Vec<_>, Vec<_>) =
            (grid.columns()).partition(|(_, cells)| self.beside_name.contains(&&*cells[0]));
        let Some((&(align, names), figures)) = columns.split_first() else {
            return Ok(());
        };
        let class = |align| if align == Align::Right { "number" } else { "" };
        let name_class = if align == Align::Left {
            "name"
        } else {
            "number"
        };
        let has_bars = self.looks.iter().any(|look| look.bar.is_some());
        write!(
            out,
            "<div class=\"scroll figures\"><table aria-label=\"{}\"><thead><tr>\
             <th class=\"{name_class}\">{}</th>{}",
            Escaped(self.label),
            Escaped(if self.names.is_empty() {
                &names[0]
            } else {
                self.names
            }),
            if has_bars {
                "<th class=\"bars\"></th>"
            } else {
                ""
            },
        )?;
        for &(align, cells) in figures {
            write!(
                out,
                "<th class=\"{}\">{}</th>",
                class(align),
                Escaped(&cells[0])
            )?;
        }
        writeln!(out, "</tr></thead><tbody>")?;
        let plain = Look::default();
        for (line, name) in names.iter().enumerate().skip(1) {
            let Look { depth, bar, lead } = self.looks.get(line - 1).unwrap_or(&plain);
            write!(
                out,
                "<tr data-depth=\"{depth}\"><td class=\"{name_class}\" style=\"--depth:{depth}\">{lead}"
            )?;
            // The terminal indents with spaces.
            match self.has_phrases {
                true => write!(out, "{}", Prose(name.trim_start()))?,
                false => write!(out, "{}", Escaped(name.trim_start()))?,
            }
            let remarks = beside.iter().map(|(_, cells)| &cells[line]);
            for remark in remarks.filter(|&text| !text.is_empty() && text != UNKNOWN) {
                write!(out, " <small>{}</small>", Escaped(remark))?;
            }
            write!(out, "</td>")?;
            if has_bars {
                let (class, share) = bar.unwrap_or_default();
                let length = 100.0 * share.min(1.0);
                write!(
                    out,
                    "<td class=\"bars\"><i class=\"{class}\" style=\"width:{length:.1}%\"></i></td>"
                )?;
            }
            for &(align, cells) in figures {
                write!(
                    out,
                    "<td class=\"{}\">{}</td>",
                    class(align),
                    Escaped(&cells[line])
                )?;
            }
            writeln!(out, "</tr>")?;
        }
        writeln!(out, "</tbody></table></div>")
    }
}

/// A part's share of a whole that may be zero.
pub fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

pub fn write_aside(text: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "<p class=\"aside\">{}</p>", Prose(text))
}
