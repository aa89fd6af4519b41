//! The widths that a chart is laid out for. Shrinking a wide chart would shrink its text too.

pub const LINE_HEIGHT: f64 = 13.0;
/// Enough for the wider fonts of a system without Helvetica.
const CHAR_WIDTH: f64 = 6.5;
const CAPITAL_EXTRA_WIDTH: f64 = 1.6;

pub struct Size {
    /// Its class in the page, whose style shows the one size that fits.
    pub name: &'static str,
    pub width: f64,
    /// The left and right of the frame.
    pub left: f64,
    pub right: f64,
    pub roofline_height: f64,
    pub bandwidth_height: f64,
    pub labelled_points: usize,
    pub max_label_chars: usize,
    /// Otherwise a compute roof is labelled with its rate alone.
    pub names_roofs: bool,
}

pub const WIDE: Size = Size {
    name: "wide",
    width: 1100.0,
    left: 78.0,
    right: 1088.0,
    roofline_height: 368.0,
    bandwidth_height: 268.0,
    labelled_points: 14,
    max_label_chars: 26,
    names_roofs: true,
};

pub const MEDIUM: Size = Size {
    name: "medium",
    width: 680.0,
    left: 62.0,
    right: 676.0,
    roofline_height: 300.0,
    bandwidth_height: 220.0,
    labelled_points: 8,
    max_label_chars: 22,
    names_roofs: true,
};

pub const NARROW: Size = Size {
    name: "narrow",
    width: 350.0,
    left: 60.0,
    right: 348.0,
    roofline_height: 270.0,
    bandwidth_height: 200.0,
    labelled_points: 4,
    max_label_chars: 18,
    names_roofs: false,
};

pub fn text_width(text: &str) -> f64 {
    let capitals = text.chars().filter(char::is_ascii_uppercase).count();
    unicode_width::UnicodeWidthStr::width(text) as f64 * CHAR_WIDTH
        + capitals as f64 * CAPITAL_EXTRA_WIDTH
}
