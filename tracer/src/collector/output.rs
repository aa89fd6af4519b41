//! The trace writer, and what becomes of events once it has failed.

use std::io;
use std::path::Path;

use rooftrace_format::{Event, Writer};

use super::file::TraceFile;
use crate::{Error, ErrorKind, process};

const MAX_WARNINGS: usize = 64;

pub struct Output {
    writer: Writer<TraceFile>,
    error: Option<io::Error>,
    /// Dispatches and copies that have not reached the file.
    unwritten_records: u64,
    warnings: Vec<String>,
}

impl Output {
    pub fn new(file: TraceFile) -> Self {
        Self {
            writer: Writer::new(file),
            error: None,
            unwritten_records: 0,
            warnings: Vec::new(),
        }
    }

    #[inline]
    fn attempt(&mut self, action: impl FnOnce(&mut Writer<TraceFile>) -> io::Result<()>) {
        if self.error.is_some() {
            return;
        }
        match action(&mut self.writer) {
            Ok(()) if self.writer.pending_bytes() == 0 => self.unwritten_records = 0,
            Ok(()) => {}
            Err(error) => self.fail(error),
        }
    }

    /// It is said at once, since the process may run for weeks or be killed.
    #[cold]
    fn fail(&mut self, error: io::Error) {
        process::report_failure(&format!(
            "cannot write {}: {error}; the program runs on, but nothing more is recorded",
            self.path().display()
        ));
        self.error = Some(error);
    }

    #[inline]
    pub fn write(&mut self, event: Event<'_>) {
        self.attempt(|writer| writer.write(event));
    }

    #[inline]
    pub fn write_record(&mut self, event: Event<'_>) {
        self.unwritten_records += 1;
        self.write(event);
    }

    pub fn flush(&mut self) {
        self.attempt(Writer::flush);
    }

    /// Each text is written once.
    pub fn warn(&mut self, text: &str) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.iter().any(|known| known == text) {
            self.warnings.push(text.to_owned());
            self.write(Event::Warning(text));
            process::report_warning(text);
        }
    }

    pub fn path(&self) -> &Path {
        self.writer.get_ref().path()
    }

    pub fn unwritten_records(&self) -> u64 {
        self.error.as_ref().map_or(0, |_| self.unwritten_records)
    }

    pub fn failure(&self) -> Option<Error> {
        let error = self.error.as_ref()?;
        Some(Error::with_fix(
            ErrorKind::Output,
            format!(
                "the trace {} is cut short ({error}): {} dispatches and copies could not be written",
                self.path().display(),
                self.unwritten_records
            ),
            "set ROOFTRACE_OUTPUT to a folder that stays and has room",
        ))
    }
}
