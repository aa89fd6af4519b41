//! Writes events and adds them up, and copes with a sink that fails.

use std::io;
use std::path::Path;

use rooftrace_format::totals::Totals;
use rooftrace_format::{Event, MarkerKind, Moment, Period, Process, Writer};

use super::file::Sink;
use super::files::Files;
use super::keep::Keeper;
use crate::error::{Error, ErrorKind};
use crate::system::{message, os};
use crate::warnings::MAX_WARNINGS;

pub struct Output {
    writer: Writer<Files>,
    keeper: Option<Keeper>,
    /// The moment of what is launched now.
    now: Moment,
    /// The one that holds at the end of the trace.
    period: Period,
    /// A dispatch or a copy has come since the last flush.
    has_new_work: bool,
    /// Of the same events as the trace, so a summary and a report agree.
    pub totals: Totals,
    error: Option<io::Error>,
    /// Dispatches and copies that have not reached the file.
    unwritten_records: u64,
    warnings: Vec<String>,
}

impl Output {
    pub fn new(sink: Box<dyn Sink>, process: &Process, is_counting: bool) -> Self {
        Self {
            writer: Writer::new(Files::new(sink)),
            keeper: (process.keep_ns > 0).then(|| Keeper::new(process)),
            now: Period::INITIAL.first,
            period: Period::INITIAL,
            has_new_work: false,
            totals: match is_counting {
                true => Totals::default(),
                false => Totals::without_counting_windows(),
            },
            error: None,
            unwritten_records: 0,
            warnings: Vec::new(),
        }
    }

    #[inline]
    fn attempt(&mut self, action: impl FnOnce(&mut Writer<Files>) -> io::Result<()>) {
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
        message::report_failure(&format!(
            "cannot write {}: {error}; the program runs on, but nothing more is recorded",
            self.path().display()
        ));
        self.error = Some(error);
        self.stop_keeping();
    }

    fn stop_keeping(&mut self) {
        self.keeper = None;
        self.writer.get_mut().discard_successor();
    }

    #[inline(always)]
    pub fn now(&self) -> Moment {
        self.now
    }

    /// The first resume then opens the first window.
    pub fn start_paused(&mut self) {
        self.now.window = 0;
    }

    /// For an event that belongs to the present, or to no time.
    pub fn write(&mut self, event: Event<'_>) {
        match event {
            Event::Marker(marker) => {
                let opens_window = marker.kind() == MarkerKind::Resume;
                self.now.window = self.now.window.saturating_add(opens_window.into());
                // Even if it is unchanged: a marker without one tells of an older recorder.
                self.write_period(Period::at(self.now));
            }
            Event::Loss(_) => self.enter(Period::at(self.now)),
            Event::End => self.stop_keeping(),
            _ => {}
        }
        self.append(event);
    }

    /// For an op, a call of HIP or a change to a class.
    #[inline(always)]
    pub fn write_in(&mut self, period: Period, event: Event<'_>) {
        self.enter(period);
        self.append(event);
    }

    #[inline(always)]
    pub fn write_record(&mut self, launched: Moment, event: Event<'_>) {
        self.enter(Period::at(launched));
        self.unwritten_records += 1;
        self.has_new_work = true;
        self.append(event);
    }

    #[inline(always)]
    fn enter(&mut self, period: Period) {
        if period != self.period {
            self.write_period(period);
        }
    }

    #[cold]
    fn write_period(&mut self, period: Period) {
        self.period = period;
        self.append(Event::Period(&period));
    }

    #[inline(always)]
    fn append(&mut self, event: Event<'_>) {
        self.totals.add(event);
        if !matches!(
            event,
            Event::Dispatch(_) | Event::Copy(_) | Event::Op(_) | Event::HipCall(_)
        ) && let Some(keeper) = &mut self.keeper
        {
            keeper.note(event);
        }
        self.attempt(|writer| writer.write(event));
    }

    /// Closes the chunk and, if its time has come, the stretch.
    pub fn flush(&mut self) {
        self.attempt(Writer::flush);
        let has_new_work = std::mem::take(&mut self.has_new_work);
        let Some(keeper) = &mut self.keeper else {
            return;
        };
        let now_ns = os::boot_ns();
        if !keeper.is_due(now_ns, has_new_work, self.writer.written_bytes()) {
            return;
        }
        self.now.stretch = self.now.stretch.saturating_add(1);
        self.period = Period::at(self.now);
        match keeper.rotate(&mut self.writer, self.now, now_ns) {
            Ok(None) => {}
            Ok(Some(error)) => self.warn(&format!(
                "the trace held more than --keep asks for a while, since the hidden file beside it \
                 failed: {error}. Leave that file alone, and keep room in its folder"
            )),
            Err(error) => self.fail(error),
        }
    }

    /// Each text is written once.
    pub fn warn(&mut self, text: &str) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.iter().any(|known| known == text) {
            self.warnings.push(text.to_owned());
            self.write(Event::Warning(text));
            message::report_warning(text);
        }
    }

    pub fn path(&self) -> &Path {
        self.writer.get_ref().trace.path()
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
