//! glibc's index of system libraries, `/etc/ld.so.cache`.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const HEADER_BYTES: usize = 48;
const ENTRY_BYTES: usize = 24;

/// Each library's name and path, for all architectures. An unknown format has no entries.
pub(crate) fn entries(file: &[u8]) -> impl Iterator<Item = (&OsStr, &Path)> {
    // Before glibc 2.32 a table in an older format comes first.
    let start = file.windows(MAGIC.len()).position(|bytes| bytes == MAGIC);
    let cache = &file[start.unwrap_or(file.len())..];
    let string = move |offset: Option<usize>| {
        let text = CStr::from_bytes_until_nul(cache.get(offset?..)?).ok()?;
        Some(OsStr::from_bytes(text.to_bytes()))
    };
    let table = cache.get(HEADER_BYTES..).unwrap_or_default();
    table
        .chunks_exact(ENTRY_BYTES)
        .take(word(cache, MAGIC.len()).unwrap_or(0))
        // The rest are builds for CPU features that this machine may lack.
        .filter(|entry| entry[16..] == [0; 8])
        .filter_map(move |entry| Some((string(word(entry, 4))?, string(word(entry, 8))?.as_ref())))
}

fn word(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}
