//! Where the system's dynamic linker looks.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::{cache, process};

pub(crate) struct Linker {
    /// `LD_LIBRARY_PATH`, with its relative entries: the linker uses them, though we do not.
    pub library_path: Vec<PathBuf>,
    /// The executable's own search path and the C library's built-in one.
    pub defaults: Vec<PathBuf>,
    cache: Vec<u8>,
}

impl Linker {
    pub(crate) fn current() -> Self {
        let library_path = process::variable("LD_LIBRARY_PATH")
            .map_or_else(Vec::new, |list| env::split_paths(&list).collect());
        let mut defaults = process::linker_directories();
        if defaults.is_empty() {
            defaults = musl_directories();
        }
        defaults.retain(|directory| directory.is_absolute());
        let cache = fs::read("/etc/ld.so.cache").unwrap_or_default();
        Self {
            library_path,
            defaults,
            cache,
        }
    }

    pub(crate) fn cached(&self, accepts: impl Fn(&OsStr) -> bool) -> Vec<PathBuf> {
        cache::entries(&self.cache)
            .filter(|(name, _)| accepts(name))
            .map(|(_, path)| path.to_owned())
            .collect()
    }
}

fn musl_directories() -> Vec<PathBuf> {
    fs::read_to_string(format!("/etc/ld-musl-{}.path", env::consts::ARCH))
        .unwrap_or_else(|_| "/lib:/usr/local/lib:/usr/lib".into())
        .split([':', '\n'])
        .map(PathBuf::from)
        .collect()
}

/// The directories of an `RPATH` or `RUNPATH`, for a library in `origin`.
pub(crate) fn expand(search_path: &OsStr, origin: &Path) -> Vec<PathBuf> {
    search_path
        .as_bytes()
        .split(|&byte| byte == b':')
        .filter_map(|entry| expand_entry(entry, origin))
        .collect()
}

/// `None` for an entry with `$LIB` or `$PLATFORM`, whose values only the linker knows.
pub(crate) fn expand_entry(entry: &[u8], origin: &Path) -> Option<PathBuf> {
    let mut pieces = entry.split(|&byte| byte == b'$');
    let mut directory = pieces.next()?.to_vec();
    for piece in pieces {
        let ends_word = |rest: &&[u8]| {
            !rest
                .first()
                .is_some_and(|&b| b.is_ascii_alphanumeric() || b == b'_')
        };
        let rest = piece
            .strip_prefix(b"{ORIGIN}")
            .or_else(|| piece.strip_prefix(b"ORIGIN").filter(ends_word))?;
        directory.extend_from_slice(origin.as_os_str().as_bytes());
        directory.extend_from_slice(rest);
    }
    Some(
        PathBuf::from(OsString::from_vec(directory))
            .components()
            .collect(),
    )
}
