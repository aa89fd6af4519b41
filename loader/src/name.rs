//! Library file names: `libfoo.so`, `libfoo.so.1`, `libfoo.so.1.2.3`.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::path::Path;

/// What follows `<stem>.so.` in `name`: empty for `<stem>.so`, `None` for any other library.
pub(crate) fn version_of<'a>(name: &'a OsStr, stem: &str) -> Option<&'a str> {
    let rest = name.to_str()?.strip_prefix(stem)?.strip_prefix(".so")?;
    if rest.is_empty() {
        return Some(rest);
    }
    // `23.0git` is a version; `1.debug` and `1.2.dpkg-new` are leftovers.
    let version = rest.strip_prefix('.')?;
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_digit())
            && part.chars().all(|c| c.is_ascii_alphanumeric())
    };
    version.split('.').all(is_part).then_some(version)
}

/// `libfoo` for any of its file names, and for `libfoo` itself.
pub fn stem_of(name: &str) -> &str {
    name.match_indices(".so")
        .map(|(at, _)| &name[..at])
        .find(|stem| version_of(name.as_ref(), stem).is_some())
        .unwrap_or(name)
}

pub(crate) fn major_of(name: &OsStr, stem: &str) -> Option<u64> {
    numbers(version_of(name, stem)?).first().copied()
}

/// The numbers in `text`, for comparing versions: 7.13 is above 7.2.
pub(crate) fn numbers(text: &str) -> Vec<u64> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter(|digits| !digits.is_empty())
        .map(|digits| digits.parse().unwrap_or(u64::MAX))
        .collect()
}

/// Sorts `.so` first, then `.so.N`, then full versions, the highest of each kind first.
pub(crate) fn preference(path: &Path, stem: &str) -> impl Ord + use<> {
    let version = path.file_name().and_then(|name| version_of(name, stem));
    let numbers = numbers(version.unwrap_or_default());
    (numbers.len().min(2), Reverse(numbers))
}

/// Text from a file or its name, made safe for one line of a terminal.
pub fn shown(text: impl AsRef<OsStr>) -> String {
    let mut line = String::new();
    for c in text.as_ref().to_string_lossy().chars() {
        if c.is_control() {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

/// The last component of `path`, as [`shown`].
pub(crate) fn shown_name(path: &Path) -> String {
    shown(path.file_name().unwrap_or(path.as_os_str()))
}
