//! Aligned columns of text for a terminal.

use std::io::{self, Write};

use rooftrace_format::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Stands for a figure that is not known.
pub const UNKNOWN: &str = "-";

const GAP: &str = "  ";
const MIN_NAME_WIDTH: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub enum Align {
    Left,
    Right,
}

struct Column {
    /// The heading comes first.
    cells: Vec<String>,
    align: Align,
}

impl Column {
    fn width(&self) -> usize {
        let widths = self.cells.iter().map(|cell| cell.width());
        widths.max().unwrap_or(0)
    }
}

#[derive(Default)]
pub struct Grid {
    columns: Vec<Column>,
}

impl Grid {
    /// A column in which nothing is known is left out.
    pub fn column(
        &mut self,
        heading: &str,
        align: Align,
        cells: impl IntoIterator<Item = Option<String>>,
    ) {
        let cells: Vec<_> = cells.into_iter().collect();
        if cells.iter().flatten().any(|cell| !cell.is_empty()) {
            let shown = |cell: Option<String>| printable(cell.as_deref().unwrap_or(UNKNOWN)).into();
            let cells = std::iter::once(heading.to_owned()).chain(cells.into_iter().map(shown));
            let cells = cells.collect();
            self.columns.push(Column { cells, align });
        }
    }

    /// The cells of each, after its heading.
    pub fn columns(&self) -> impl Iterator<Item = (Align, &[String])> {
        self.columns.iter().map(|it| (it.align, &it.cells[..]))
    }

    /// The first column gives way, as far as it can, to keep lines within `width`.
    pub fn write(mut self, out: &mut dyn Write, width: Option<usize>) -> io::Result<()> {
        let Some((names, others)) = self.columns.split_first_mut() else {
            return Ok(());
        };
        if let Some(width) = width {
            let taken: usize = others.iter().map(|other| other.width() + GAP.len()).sum();
            let room = width.saturating_sub(taken).max(MIN_NAME_WIDTH);
            names
                .cells
                .iter_mut()
                .for_each(|name| *name = elide(name, room));
        }
        let lines = names.cells.len();
        let widths: Vec<_> = self.columns.iter().map(Column::width).collect();
        for line in 0..lines {
            let cells = self.columns.iter().zip(&widths).map(|(column, width)| {
                let cell = &column.cells[line];
                let padding = " ".repeat(width - cell.width());
                match column.align {
                    Align::Left => format!("{cell}{padding}"),
                    Align::Right => format!("{padding}{cell}"),
                }
            });
            writeln!(out, "{}", Vec::from_iter(cells).join(GAP).trim_end())?;
        }
        Ok(())
    }
}

/// Drops the middle of a text that is wider than `width`, since similar names differ at their ends.
pub fn elide(text: &str, width: usize) -> String {
    fn fitting(chars: impl Iterator<Item = char>, mut room: usize) -> usize {
        let fits = |c: &char| (room.checked_sub(c.width().unwrap_or(0))).map(|left| room = left);
        let mut fits = fits;
        let kept = chars.take_while(|c| fits(c).is_some());
        kept.map(char::len_utf8).sum()
    }
    if text.width() <= width {
        return text.to_owned();
    }
    let head = fitting(text.chars(), width - width / 3 - 1);
    let tail = fitting(text[head..].chars().rev(), width / 3);
    format!("{}…{}", &text[..head], &text[text.len() - tail..])
}

/// Breaks a text into lines at its spaces. Without a width it stays one line.
pub fn wrap(text: &str, width: Option<usize>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        let fits = |line: &&mut String| width.is_none_or(|it| line.width() + word.width() < it);
        match lines.last_mut().filter(fits) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.into()),
        }
    }
    lines
}

/// The width of the terminal that `stream` is, if it is one.
pub fn terminal_width(stream: impl std::os::fd::AsFd) -> Option<usize> {
    terminal_size::terminal_size_of(stream).map(|(width, _)| width.0.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_keep_columns_aligned() {
        let mut grid = Grid::default();
        let cells = |texts: [&str; 2]| texts.map(|text| Some(text.to_owned()));
        grid.column("Op", Align::Left, cells(["注意", "a\tb"]));
        grid.column("Nothing", Align::Left, [None, None]);
        grid.column("N", Align::Right, [Some("10".into()), None]);
        let mut out = Vec::new();
        grid.write(&mut out, None).unwrap();
        assert_eq!(str::from_utf8(&out), Ok("Op     N\n注意  10\na\\tb   -\n"));
    }

    #[test]
    fn elision_keeps_both_ends() {
        assert_eq!(elide("abcdefghijklmnop", 9), "abcde…nop");
        assert_eq!(elide("一二三四五六七八", 9), "一二…八");
    }
}
