//! Draws on a page from its top left corner, with the fonts that every PDF reader has.

use pdf_writer::{Content, Name, Str};

pub type Colour = u32;
pub type Place = (f64, f64);

pub const INK: Colour = 0x1c2330;
pub const QUIET: Colour = 0x5d6879;
pub const ALARM: Colour = 0xc8233a;

/// The page must define it.
pub const TRANSLUCENT: Name<'_> = Name(b"Translucent");

/// Of Helvetica's characters from the space to the tilde, in thousandths of its size.
const SANS_WIDTHS: [u16; 95] = [
    278, 278, 355, 556, 556, 889, 667, 191, 333, 333, 389, 584, 278, 333, 278, 278, 556, 556, 556,
    556, 556, 556, 556, 556, 556, 556, 278, 278, 584, 584, 584, 556, 1015, 667, 667, 722, 722, 667,
    611, 778, 722, 278, 500, 667, 556, 833, 722, 778, 667, 778, 722, 667, 611, 722, 667, 944, 667,
    667, 611, 278, 278, 278, 469, 556, 333, 556, 556, 500, 556, 556, 278, 556, 556, 222, 222, 500,
    222, 833, 556, 556, 556, 556, 333, 500, 278, 556, 500, 722, 500, 500, 500, 334, 260, 334, 584,
];
const MONO_WIDTH: f64 = 0.6;
/// Of `≥` and `≤`.
const SYMBOL_WIDTH: f64 = 0.549;

#[derive(Clone, Copy, PartialEq)]
pub enum Font {
    Sans,
    Bold,
    Mono,
    MonoBold,
    Symbol,
}

impl Font {
    pub const ALL: [Self; 5] = [
        Self::Sans,
        Self::Bold,
        Self::Mono,
        Self::MonoBold,
        Self::Symbol,
    ];

    pub fn name(self) -> Name<'static> {
        Name(match self {
            Self::Sans => b"Helvetica",
            Self::Bold => b"Helvetica-Bold",
            Self::Mono => b"Courier",
            Self::MonoBold => b"Courier-Bold",
            Self::Symbol => b"Symbol",
        })
    }

    /// At size 1. It is exact for ASCII in all but `Bold`.
    pub fn width(self, text: &str) -> f64 {
        let sans = |code: u8| {
            let known = SANS_WIDTHS.get(usize::from(code.wrapping_sub(b' ')));
            known.map_or(0.7, |&width| f64::from(width) / 1000.0)
        };
        let width = |(_, code): (Self, u8)| match self {
            Self::Mono | Self::MonoBold => MONO_WIDTH,
            Self::Bold => 1.1 * sans(code),
            _ => sans(code),
        };
        self.encode(text).into_iter().map(width).sum()
    }

    /// A character that the fonts lack is spelt out, so that distinct names stay distinct.
    fn encode(self, text: &str) -> Vec<(Self, u8)> {
        let mut codes = Vec::new();
        for c in text.chars() {
            match c {
                ' '..='~' | '\u{a1}'..='\u{ff}' => codes.push((self, c as u8)),
                '…' => codes.push((self, 0x85)),
                '−' | '–' => codes.push((self, 0x96)),
                'μ' => codes.push((self, 0xb5)),
                '≥' => codes.push((Self::Symbol, 0xb3)),
                '≤' => codes.push((Self::Symbol, 0xa3)),
                _ => codes.extend(c.escape_unicode().map(|c| (self, c as u8))),
            }
        }
        codes
    }
}

#[derive(Clone, Copy)]
pub struct Style {
    pub font: Font,
    pub size: f64,
    pub colour: Colour,
    /// The share of the text that lies before its place: 0.5 centres it.
    pub anchor: f64,
    /// Clockwise.
    pub radians: f64,
}

impl Style {
    pub fn new(font: Font, size: f64, colour: Colour) -> Self {
        Self {
            font,
            size,
            colour,
            anchor: 0.0,
            radians: 0.0,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Pen {
    pub colour: Colour,
    pub width: f32,
    pub dashes: &'static [f32],
}

pub struct Canvas(Content);

fn channels(colour: Colour) -> [f32; 3] {
    [16, 8, 0].map(|shift| f32::from((colour >> shift) as u8) / 255.0)
}

impl Canvas {
    pub fn new(page_height: f64) -> Self {
        let mut content = Content::new();
        content.transform([1.0, 0.0, 0.0, -1.0, 0.0, page_height as f32]);
        Self(content)
    }

    pub fn finish(self) -> Vec<u8> {
        self.0.finish().to_vec()
    }

    /// Draws with another origin and scale.
    pub fn within(&mut self, (x, y): Place, scale: f64, draw: impl FnOnce(&mut Self)) {
        self.0.save_state();
        (self.0).transform([scale, 0.0, 0.0, scale, x, y].map(|it| it as f32));
        draw(self);
        self.0.restore_state();
    }

    pub fn text(&mut self, text: &str, (x, y): Place, style: Style) {
        let (sin, cos) = style.radians.sin_cos();
        let before = style.anchor * style.size * style.font.width(text);
        let matrix = [cos, sin, sin, -cos, x - before * cos, y - before * sin];
        self.fill_with(style.colour);
        (self.0.begin_text()).set_text_matrix(matrix.map(|it| it as f32));
        for run in style.font.encode(text).chunk_by(|a, b| a.0 == b.0) {
            let (font, _) = run[0];
            // A symbol takes the room of a letter, so that columns stay aligned.
            let spare = if font == Font::Symbol {
                MONO_WIDTH - SYMBOL_WIDTH
            } else {
                0.0
            };
            self.0.set_char_spacing((spare * style.size) as f32);
            self.0.set_font(font.name(), style.size as f32);
            (self.0).show(Str(&Vec::from_iter(run.iter().map(|&(_, code)| code))));
        }
        self.0.end_text();
    }

    pub fn line(&mut self, from: Place, to: Place, pen: Pen) {
        self.take(pen);
        self.0.move_to(from.0 as f32, from.1 as f32);
        self.0.line_to(to.0 as f32, to.1 as f32).stroke();
    }

    pub fn frame(&mut self, (x, y): Place, width: f64, height: f64, pen: Pen) {
        self.take(pen);
        (self.0.rect(x as f32, y as f32, width as f32, height as f32)).stroke();
    }

    /// Its fill lets what lies below show through.
    pub fn circle(&mut self, (x, y): Place, radius: f64, fill: Option<Colour>, pen: Pen) {
        /// How far from its ends the control points of a quarter circle lie.
        const REACH: f32 = 0.552_284_8;
        self.0.save_state().set_parameters(TRANSLUCENT);
        self.take(pen);
        if let Some(fill) = fill {
            self.fill_with(fill);
        }
        let (x, y, radius) = (x as f32, y as f32, radius as f32);
        self.0.move_to(x + radius, y);
        let mut from = (radius, 0.0);
        for _ in 0..4 {
            let to = (-from.1, from.0);
            self.0.cubic_to(
                x + from.0 + REACH * to.0,
                y + from.1 + REACH * to.1,
                x + to.0 + REACH * from.0,
                y + to.1 + REACH * from.1,
                x + to.0,
                y + to.1,
            );
            from = to;
        }
        match fill {
            Some(_) => self.0.close_fill_nonzero_and_stroke().restore_state(),
            None => self.0.close_and_stroke().restore_state(),
        };
    }

    fn take(&mut self, pen: Pen) {
        let [red, green, blue] = channels(pen.colour);
        (self.0.set_stroke_rgb(red, green, blue)).set_line_width(pen.width);
        self.0.set_dash_pattern(pen.dashes.iter().copied(), 0.0);
    }

    fn fill_with(&mut self, colour: Colour) {
        let [red, green, blue] = channels(colour);
        self.0.set_fill_rgb(red, green, blue);
    }
}
