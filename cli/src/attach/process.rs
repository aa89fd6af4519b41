//! What `/proc` says of another process.

use std::fs;
use std::io;
use std::ops::Range;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
}

/// The text of a `status` file.
pub struct Status(pub String);

impl Status {
    pub fn field(&self, name: &str) -> Option<&str> {
        let mut lines = self.0.lines();
        lines.find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
    }

    /// The field's number at `index`. Index 1 of `Uid` is the effective user.
    pub fn number(&self, name: &str, index: usize) -> Option<u32> {
        let mut words = self.field(name)?.split_whitespace();
        words.nth(index)?.parse().ok()
    }

    /// A main thread that has ended before the others is a zombie too.
    pub fn has_ended(&self) -> bool {
        let is_zombie = (self.field("State")).is_some_and(|state| state.starts_with(['Z', 'X']));
        is_zombie && self.number("Threads", 0) <= Some(1)
    }
}

#[derive(Clone, Debug)]
pub struct Mapping {
    pub addresses: Range<u64>,
    pub is_executable: bool,
    pub file_offset: u64,
    pub inode: u64,
    /// As the process sees it.
    pub path: PathBuf,
    /// Without its folder, and as it was named before any upgrade replaced it.
    pub file_name: String,
}

impl Mapping {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.splitn(6, ' ');
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = fields.next()?.split_once('-')?;
        let (permissions, file_offset) = (fields.next()?, hex(fields.next()?)?);
        let inode = fields.nth(1)?.parse().ok()?;
        let path = fields.next().unwrap_or_default().trim();
        let path = path.strip_suffix(" (deleted)").unwrap_or(path);
        Some(Self {
            addresses: hex(start)?..hex(end)?,
            is_executable: permissions.contains('x'),
            file_offset,
            inode,
            path: path.into(),
            file_name: path.rsplit('/').next()?.into(),
        })
    }

    /// Whether it holds the code of a library such as `libamdhip64`, of any version.
    pub fn is_code_of(&self, stem: &str) -> bool {
        // Wheels put a hash after the stem, and an old glibc its version.
        let rest = self.file_name.strip_prefix(stem);
        self.is_executable
            && rest.is_some_and(|rest| rest.starts_with(".so") || rest.starts_with('-'))
    }
}

impl Process {
    pub fn this() -> Self {
        let pid = std::process::id();
        Self { pid }
    }

    pub fn path(self, entry: &str) -> PathBuf {
        format!("/proc/{}/{entry}", self.pid).into()
    }

    pub fn read(self, entry: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.path(entry))?).into_owned())
    }

    pub fn status(self) -> io::Result<Status> {
        self.read("status").map(Status)
    }

    pub fn has_ended(self) -> bool {
        self.status().map_or(true, |status| status.has_ended())
    }

    /// In order of address.
    pub fn mappings(self) -> io::Result<Vec<Mapping>> {
        let text = self.read("maps")?;
        Ok(text.lines().filter_map(Mapping::parse).collect())
    }

    pub fn has_library(self, stem: &str) -> io::Result<bool> {
        let mappings = self.mappings()?;
        Ok(mappings.iter().any(|mapping| mapping.is_code_of(stem)))
    }

    pub fn thread_ids(self) -> Vec<u32> {
        let entries = fs::read_dir(self.path("task")).into_iter().flatten();
        let id_of = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
        entries.flatten().filter_map(id_of).collect()
    }

    pub fn has_thread_named(self, name: &str) -> bool {
        let is_named = |id| {
            (self.read(&format!("task/{id}/comm"))).is_ok_and(|found| found.trim_end() == name)
        };
        self.thread_ids().into_iter().any(is_named)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_known_under_any_version_and_after_an_upgrade() {
        let is_code_of = |stem, permissions, path| {
            let line = format!("7f00-7f80 {permissions} 00026000 fe:00 71      {path}");
            Mapping::parse(&line).unwrap().is_code_of(stem)
        };
        for (stem, path) in [
            (
                "libamdhip64",
                "/my rocm/libamdhip64.so.7.1.25424-4179531dcd",
            ),
            ("libamdhip64", "/torch.libs/libamdhip64-0a1b2c3d.so.6"),
            ("libc", "/usr/lib/libc.so.6 (deleted)"),
            ("libc", "/lib64/libc-2.28.so"),
        ] {
            assert!(is_code_of(stem, "r-xp", path), "{path}");
            assert!(!is_code_of(stem, "r--p", path), "{path}");
        }
        assert!(!is_code_of("libc", "r-xp", "/usr/lib/libcrypto.so.3"));
    }
}
