//! `/tmp/perf-PID.map`, in which a process names the code that it generates.
//!
//! From 3.12, CPython can enter each function through a few bytes of code of its own, a trampoline.
//! Those put Python's functions on the native stack.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};

use super::frames::{Frames, FunctionId, Role};

const PYTHON_VARIABLE: &str = "PYTHONPERFSUPPORT";
const PYTHON_PREFIX: &str = "py::";
/// Code that is named after this much has no name.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// A file's times come from a coarser clock than ours.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

/// The variable that makes Python write its map, unless the user has decided that.
pub fn switch_for(command: &Command) -> Option<(&'static str, &'static str)> {
    let words = Vec::from_iter(command.get_args());
    let is_asked_for = words.iter().any(|word| *word == "-Xperf")
        || words.windows(2).any(|pair| pair == ["-X", "perf"]);
    let is_set = std::env::var_os(PYTHON_VARIABLE).is_some_and(|value| !value.is_empty());
    (!is_asked_for && !is_set).then_some((PYTHON_VARIABLE, "1"))
}

struct Entry {
    end: u64,
    name: Box<str>,
    function: Option<FunctionId>,
}

pub struct Generated {
    pub function: FunctionId,
    pub is_trampoline: bool,
}

pub struct PerfMap {
    path: PathBuf,
    file: Option<BufReader<std::io::Take<File>>>,
    /// The start of a line whose end has not been written yet.
    line: Vec<u8>,
    /// By their first addresses.
    entries: BTreeMap<u64, Entry>,
    has_others_than_python: bool,
}

impl PerfMap {
    pub fn of(pid: u32) -> Self {
        Self {
            path: format!("/tmp/perf-{pid}.map").into(),
            file: None,
            line: Vec::new(),
            entries: BTreeMap::new(),
            has_others_than_python: false,
        }
    }

    /// Anyone can put a link or a pipe under that name.
    fn open(&self) -> Option<BufReader<std::io::Take<File>>> {
        let mut options = File::options();
        options
            .read(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let file = options.open(&self.path).ok()?;
        (file.metadata().ok()?.is_file()).then(|| BufReader::new(file.take(MAX_FILE_BYTES)))
    }

    /// Reads what the process has added.
    pub fn refresh(&mut self) {
        self.file = self.file.take().or_else(|| self.open());
        let Some(file) = &mut self.file else { return };
        while file.read_until(b'\n', &mut self.line).is_ok() && self.line.ends_with(b"\n") {
            let entry = parse(&String::from_utf8_lossy(&self.line));
            let is_python = |(_, it): &(u64, Entry)| it.name.starts_with(PYTHON_PREFIX);
            self.has_others_than_python |= entry.as_ref().is_some_and(|it| !is_python(it));
            self.entries.extend(entry);
            self.line.clear();
        }
    }

    pub fn code_at(&mut self, address: u64, frames: &mut Frames) -> Option<Generated> {
        let (_, entry) = self.entries.range_mut(..=address).next_back()?;
        if address >= entry.end {
            return None;
        }
        let python = entry.name.strip_prefix(PYTHON_PREFIX);
        let function = *entry.function.get_or_insert_with(|| match python {
            Some(text) => {
                let (name, file) = text.split_once(':').unwrap_or((text, ""));
                frames.function(name, &file[..file.floor_char_boundary(4096)], Role::Python)
            }
            None => frames.function(&entry.name, "[generated]", Role::Native),
        });
        Some(Generated {
            function,
            is_trampoline: python.is_some(),
        })
    }

    /// Removes the file, if Python alone has written it, and during this run. Its names are kept,
    /// since a forked child may have its parent's trampolines on its stack.
    pub fn remove_if_pythons(&mut self, run_start: SystemTime) {
        self.refresh();
        let Some(file) = &self.file else { return };
        let created = (file.get_ref().get_ref().metadata()).and_then(|file| file.created());
        let is_older = created.is_ok_and(|time| time + CLOCK_SLACK < run_start);
        if !is_older && !self.has_others_than_python {
            _ = fs::remove_file(&self.path);
        }
    }
}

/// A line has an address and a size, in hexadecimal, and then a name.
fn parse(line: &str) -> Option<(u64, Entry)> {
    let mut fields = line.trim_end().splitn(3, ' ');
    let mut number = || u64::from_str_radix(fields.next()?.trim_start_matches("0x"), 16).ok();
    let (start, size) = (number()?, number()?);
    let entry = Entry {
        end: start.checked_add(size)?,
        name: fields.next()?.into(),
        function: None,
    };
    Some((start, entry))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_line_counts_once_it_is_whole_and_another_runtimes_map_stays() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let (mut map, mut frames) = (PerfMap::of(0), Frames::default());
        map.path = file.path().into();
        write!(
            file,
            "junk\n0x2000 20 JS:*tick\n1000 b py::Model.<locals>.step:/my "
        )
        .unwrap();
        map.refresh();
        assert!(map.code_at(0x1005, &mut frames).is_none());
        writeln!(file, "code/a:b.py").unwrap();
        map.remove_if_pythons(SystemTime::UNIX_EPOCH);
        assert!(file.path().exists());
        let expected = frames.function("Model.<locals>.step", "/my code/a:b.py", Role::Python);
        let mut at = |address| map.code_at(address, &mut frames).map(|it| it.function);
        assert_eq!([at(0x100a), at(0x100b)], [Some(expected), None]);
    }
}
