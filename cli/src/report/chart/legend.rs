//! The lines above a chart, which say what it is and what the looks of its points mean.

use super::size::{Size, text_width};
use crate::report::scope::Entry;

const KEYS: [(&str, &str); 5] = [
    ("ring", "most headroom"),
    ("memory", "memory-bound"),
    ("compute", "compute-bound"),
    ("above", "above the roof"),
    ("partial", "cost partly unknown"),
];
const LINE_PX: f64 = 18.0;
const KEY_PX: f64 = 15.0;
const GAP_PX: f64 = 18.0;

pub struct Item {
    /// The class of the sample point before the text.
    pub key: Option<&'static str>,
    pub text: &'static str,
    /// The start of the text's baseline.
    pub x: f64,
    pub y: f64,
}

/// Those of a row's point in `plot.css`.
pub fn classes(entry: &Entry<'_>) -> Vec<&'static str> {
    let row = entry.row;
    let is_partial = row.flops.is_lower_bound() || row.memory().is_lower_bound();
    let classes = [
        row.bound().map(|bound| bound.name()),
        row.is_above_roof().then_some("above"),
        is_partial.then_some("partial"),
    ];
    classes.into_iter().flatten().collect()
}

/// The title and the keys that these points need, wrapped like words.
pub fn lay_out(title: &'static str, entries: &[&Entry<'_>], size: &Size) -> Vec<Item> {
    let is_used = |class| {
        let has = |entry: &&Entry<'_>| match class {
            "ring" => entry.is_worst,
            _ => classes(entry).contains(&class),
        };
        entries.iter().any(has)
    };
    let keys = KEYS.into_iter().filter(|&(class, _)| is_used(class));
    let texts = [(None, title), (None, "a point's area is its GPU time")].into_iter();
    let start = if size.names_roofs { size.left } else { 2.0 };
    let (mut x, mut y) = (start, LINE_PX + 2.0);
    let items = texts.chain(keys.map(|(class, text)| (Some(class), text)));
    let items = items.map(|(key, text)| {
        let indent = key.map_or(0.0, |_| KEY_PX);
        let width = indent + text_width(text);
        if x > start && x + width > size.right {
            (x, y) = (start, y + LINE_PX);
        }
        let item = Item {
            key,
            text,
            x: x + indent,
            y,
        };
        x += width + GAP_PX;
        item
    });
    items.collect()
}
