//! The report on paper: its heading, its findings, its charts, and the table that a terminal shows.

mod canvas;
mod plot;

use std::io::Write;

use anyhow::Result;
use pdf_writer::{Finish, Name, Pdf, Rect, Ref, TextStr};
use rooftrace_analysis::report::{Summary, findings};
use rooftrace_format::printable;

use super::chart::{self, size::WIDE};
use super::scope::Choices;
use super::table::{self, Layout};
use canvas::{ALARM, Canvas, Font, INK, QUIET, Style, TRANSLUCENT};

/// A4, in points.
const PAGE_WIDTH: f64 = 595.0;
const PAGE_HEIGHT: f64 = 842.0;
const MARGIN: f64 = 30.0;
const TEXT_WIDTH: f64 = PAGE_WIDTH - 2.0 * MARGIN;

const TABLE_COLUMNS: usize = 150;
const TABLE_SIZE: f64 = 7.5;
const PROSE_SIZE: f64 = 7.5;
const FINDING_SIZE: f64 = 9.0;
/// A table up to this long is not split over two pages.
const LINES_KEPT_TOGETHER: usize = 14;
const LINE_SPACING: f64 = 1.25;

pub fn write(
    summary: &Summary,
    max_rows: usize,
    full_names: bool,
    out: &mut dyn Write,
) -> Result<()> {
    let layout = Layout {
        max_rows,
        width: Some(TABLE_COLUMNS),
        full_names,
        short: false,
    };
    let (mut heading, mut body) = (Vec::new(), Vec::new());
    table::write_heading(summary, &mut heading)?;
    table::write_body(summary, layout, &mut body)?;
    let (heading, body) = (String::from_utf8(heading)?, String::from_utf8(body)?);

    let mut pages = Pages::default();
    pages.wrap(&summary.title(), Style::new(Font::Bold, 13.0, INK));
    for line in heading.lines() {
        let colour = if line.starts_with("SIMULATED") {
            ALARM
        } else {
            QUIET
        };
        pages.wrap(line, Style::new(Font::Sans, PROSE_SIZE, colour));
    }
    write_findings(summary, &mut pages);
    let by = summary.by();
    let scopes = Choices::default().scopes(summary, by, max_rows);
    for chart in chart::charts(summary, by, &scopes, &WIDE) {
        let scale = TEXT_WIDTH / WIDE.width;
        let (canvas, top) = pages.reserve(scale * chart.height + 4.0);
        canvas.within((MARGIN, top + 4.0), scale, |it| plot::draw(&chart, it));
    }
    write_body(body.trim_start_matches('\n'), &mut pages);
    Ok(out.write_all(&assemble(pages.done, &summary.title()))?)
}

fn write_findings(summary: &Summary, pages: &mut Pages) {
    let style = |colour| Style::new(Font::Sans, FINDING_SIZE, colour);
    for (number, finding) in (1..).zip(findings(summary)) {
        pages.reserve(FINDING_SIZE / 2.0);
        pages.wrap(&format!("{number}. {}", finding.text), style(INK));
        pages.wrap(&format!("Next: {}", finding.next_step), style(QUIET));
    }
}

fn write_body(body: &str, pages: &mut Pages) {
    let is_remark = |line: &str| line.starts_with("note: ") || line.starts_with("warning: ");
    let is_prose = |line: &str| is_remark(line) || line.ends_with('.');
    let rows = body.lines().filter(|line| !is_prose(line));
    let widest = rows.map(|line| Font::Mono.width(line)).fold(1.0, f64::max);
    let smallest = TEXT_WIDTH / Font::Mono.width(&" ".repeat(TABLE_COLUMNS + 20));
    let size = (TEXT_WIDTH / widest).clamp(smallest, TABLE_SIZE);
    for paragraph in body.split("\n\n") {
        pages.reserve(size);
        let lines = paragraph.lines().count().min(LINES_KEPT_TOGETHER);
        pages.make_room(LINE_SPACING * size * lines as f64);
        for (place, line) in paragraph.lines().enumerate() {
            let style = match line {
                _ if line.starts_with("warning: ") => Style::new(Font::Sans, PROSE_SIZE, ALARM),
                _ if is_prose(line) => Style::new(Font::Sans, PROSE_SIZE, QUIET),
                _ if place == 0 => Style::new(Font::MonoBold, size, INK),
                _ => Style::new(Font::Mono, size, INK),
            };
            pages.wrap(line, style);
        }
    }
}

#[derive(Default)]
struct Pages {
    done: Vec<Canvas>,
    /// From the top of the last page.
    used: f64,
}

impl Pages {
    /// Begins a new page, unless this much fits on the last.
    fn make_room(&mut self, height: f64) {
        if self.done.is_empty() || self.used + height > PAGE_HEIGHT - MARGIN {
            self.done.push(Canvas::new(PAGE_HEIGHT));
            self.used = MARGIN;
        }
    }

    /// Returns the page, and the top of the room on it.
    fn reserve(&mut self, height: f64) -> (&mut Canvas, f64) {
        self.make_room(height);
        self.used += height;
        let last = self.done.len() - 1;
        (&mut self.done[last], self.used - height)
    }

    /// Breaks a long line at a space or, failing that, anywhere.
    fn wrap(&mut self, text: &str, style: Style) {
        let text = printable(text);
        let mut rest = &*text;
        while !rest.is_empty() {
            let mut width = 0.0;
            let overflow = rest.char_indices().find(|(_, c)| {
                width += style.size * style.font.width(c.encode_utf8(&mut [0; 4]));
                width > TEXT_WIDTH + 0.01
            });
            let end = overflow.map_or(rest.len(), |(place, _)| {
                rest[..place].rfind(' ').map_or(place, |space| space + 1)
            });
            let (canvas, top) = self.reserve(LINE_SPACING * style.size);
            canvas.text(&rest[..end], (MARGIN, top + style.size), style);
            rest = &rest[end..];
        }
    }
}

fn assemble(pages: Vec<Canvas>, title: &str) -> Vec<u8> {
    let mut pdf = Pdf::new();
    let mut next = Ref::new(1);
    let [catalog, tree, info, translucent] = [(); 4].map(|()| next.bump());
    pdf.catalog(catalog).pages(tree);
    let producer = concat!("rooftrace ", env!("CARGO_PKG_VERSION"));
    (pdf.document_info(info))
        .title(TextStr(&printable(title)))
        .producer(TextStr(producer));
    pdf.ext_graphics(translucent).non_stroking_alpha(0.55);
    let fonts = Font::ALL.map(|font| {
        let id = next.bump();
        let mut definition = pdf.type1_font(id);
        definition.base_font(font.name());
        if font != Font::Symbol {
            definition.encoding_predefined(Name(b"WinAnsiEncoding"));
        }
        (font.name(), id)
    });
    let mut ids = Vec::new();
    for canvas in pages {
        let (id, content) = (next.bump(), next.bump());
        let mut page = pdf.page(id);
        page.parent(tree).contents(content);
        page.media_box(Rect::new(0.0, 0.0, PAGE_WIDTH as f32, PAGE_HEIGHT as f32));
        let mut resources = page.resources();
        resources.fonts().pairs(fonts);
        resources.ext_g_states().pair(TRANSLUCENT, translucent);
        resources.finish();
        page.finish();
        pdf.stream(content, &canvas.finish());
        ids.push(id);
    }
    pdf.pages(tree).count(ids.len() as i32).kids(ids);
    pdf.finish()
}
