//! Numbers and lists as people read them. A number gets three digits and a unit.

/// Three significant digits, but no fewer than the whole part has.
pub fn digits(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size if size < 0.000_999_5 => format!("{value:.1e}"),
        size if size < 0.099_95 => format!("{value:.4}"),
        size if size < 0.999 => format!("{value:.3}"),
        size if size < 9.995 => format!("{value:.2}"),
        size if size < 99.95 => format!("{value:.1}"),
        _ => format!("{value:.0}"),
    }
}

/// The value in the first of these steps of 1,000 that leaves it below 1,000.
fn scaled<'a>(mut value: f64, steps: &[&'a str]) -> (f64, &'a str) {
    let mut step = 0;
    while value.abs() >= 999.5 && step + 1 < steps.len() {
        (value, step) = (value / 1000.0, step + 1);
    }
    (value, steps[step])
}

/// Such as `66.1 ms`.
pub fn time(ns: f64) -> String {
    match scaled(ns, &["ns", "µs", "ms", "s"]) {
        (value, "ns") => format!("{} ns", value.round() as i64),
        (value, unit) => format!("{} {unit}", digits(value)),
    }
}

/// With a decimal prefix: `5.30 TB/s`.
pub fn metric(value: f64, unit: &str) -> String {
    let (value, prefix) = scaled(value, &["", "k", "M", "G", "T", "P", "E"]);
    format!("{} {prefix}{unit}", digits(value))
}

/// A share from 0 to 1, such as `12.5%`.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        small if small > 0.0 && small < 0.05 => "<0.1%".into(),
        large if large >= 999.5 => format!("{large:.0}%"),
        percent => format!("{percent:.1}%"),
    }
}

/// With thousands separators: `1,234`.
pub fn count(count: u64) -> String {
    let plain = count.to_string();
    let mut grouped = String::new();
    for (place, digit) in plain.chars().enumerate() {
        if place > 0 && (plain.len() - place).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// `1 kernel`, `2 dispatches`, `3 copies`.
pub fn count_of(number: u64, noun: &str) -> String {
    let number_text = count(number);
    match noun.strip_suffix('y') {
        _ if number == 1 => format!("1 {noun}"),
        Some(stem) => format!("{number_text} {stem}ies"),
        None if noun.ends_with(['h', 's']) => format!("{number_text} {noun}es"),
        None => format!("{number_text} {noun}s"),
    }
}

/// The first few of `names`, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = String>) -> String {
    const SHOWN: usize = 4;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(SHOWN).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Cuts a name that would crowd a sentence.
pub fn elide(name: &str) -> String {
    const MAX_CHARACTERS: usize = 60;
    match name.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_up_moves_to_the_next_unit() {
        assert_eq!(time(999.4), "999 ns");
        assert_eq!(time(999_600.0), "1.00 ms");
        assert_eq!(time(-66_066_571.0), "-66.1 ms");
        assert_eq!(time(7.2e12), "7200 s");
        assert_eq!(metric(5.3e12, "B/s"), "5.30 TB/s");
        assert_eq!(metric(0.0, "FLOP/s"), "0 FLOP/s");
    }

    #[test]
    fn small_is_not_shown_as_zero() {
        assert_eq!(percent(1e-5), "<0.1%");
        assert_eq!(digits(2e-6), "2.0e-6");
    }

    #[test]
    fn counts_are_grouped() {
        assert_eq!(count_of(1_234_567, "dispatch"), "1,234,567 dispatches");
        assert_eq!(count_of(100, "copy"), "100 copies");
    }
}
