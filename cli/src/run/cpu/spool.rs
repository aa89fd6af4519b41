//! Holds the samples of all processes until the run ends, in a file that has no name.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

/// That is 15 hours of one busy thread.
const MAX_BYTES: u64 = 1 << 30;
const ENTRY_BYTES: u64 = size_of::<Words>() as u64;
const NO_NODE: u32 = u32::MAX;

type Words = [[u8; 4]; 5];

#[derive(Clone, Copy)]
pub struct Entry {
    pub time_ns: u64,
    pub pid: u32,
    pub tid: u32,
    /// `None` marks that from here on the pid runs another program, or belongs to another process.
    pub node: Option<u32>,
}

pub struct Spool {
    file: BufWriter<File>,
    entries: u64,
    /// Why it takes no more, and the fix.
    failure: Option<String>,
}

pub struct Spooled {
    file: File,
    entries: u64,
}

impl Spool {
    /// On the traces' file system, since `/tmp` may be memory.
    pub fn create(output: &Path) -> io::Result<Self> {
        let folder = output.ancestors().find(|folder| folder.is_dir());
        let file = folder.and_then(|folder| tempfile::tempfile_in(folder).ok());
        Ok(Self {
            file: BufWriter::with_capacity(1 << 16, file.map_or_else(tempfile::tempfile, Ok)?),
            entries: 0,
            failure: None,
        })
    }

    pub fn push(
        &mut self,
        Entry {
            time_ns,
            pid,
            tid,
            node,
        }: Entry,
    ) {
        self.entries += 1;
        if self.entries * ENTRY_BYTES > MAX_BYTES {
            let is_full = || "they passed the limit of 1 GiB: sample a shorter run".into();
            self.failure.get_or_insert_with(is_full);
        }
        if self.failure.is_none() {
            let (low, high) = (time_ns as u32, (time_ns >> 32) as u32);
            let words: Words = [low, high, pid, tid, node.unwrap_or(NO_NODE)].map(u32::to_le_bytes);
            let written = self.file.write_all(words.as_flattened());
            self.note(written);
        }
    }

    fn note(&mut self, written: io::Result<()>) {
        if let Err(error) = written {
            let cause =
                format!("they could not be stored ({error}): keep room in the output folder");
            self.failure.get_or_insert(cause);
        }
    }

    /// With a warning, if the last entries are missing.
    pub fn finish(mut self) -> (Spooled, Option<String>) {
        let flushed = self.file.flush();
        self.note(flushed);
        let (file, _) = self.file.into_parts();
        let entries = file.metadata().map_or(0, |file| file.len() / ENTRY_BYTES);
        let lost = self.entries - entries;
        let warning =
            |why| format!("up to {lost} stack samples at the end of this run were lost, as {why}");
        (Spooled { file, entries }, self.failure.map(warning))
    }
}

impl Spooled {
    /// From the start, in the order of their times. Only one such pass can be under way.
    pub fn entries(&self) -> io::Result<impl Iterator<Item = io::Result<Entry>>> {
        let mut file = BufReader::with_capacity(1 << 16, &self.file);
        file.rewind()?;
        Ok((0..self.entries).map(move |_| {
            let mut words = Words::default();
            file.read_exact(words.as_flattened_mut())?;
            let [low, high, pid, tid, node] = words.map(u32::from_le_bytes);
            Ok(Entry {
                time_ns: u64::from(high) << 32 | u64::from(low),
                pid,
                tid,
                node: (node != NO_NODE).then_some(node),
            })
        }))
    }
}
