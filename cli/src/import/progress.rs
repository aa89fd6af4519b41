//! A progress bar for reads that turn out to be long.

use std::cell::Cell;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const QUIET_FOR: Duration = Duration::from_millis(400);

pub struct Progress {
    bar: ProgressBar,
    /// When to show the bar; `None` once it is shown, or without a terminal.
    show_at: Cell<Option<Instant>>,
    muted: bool,
}

impl Progress {
    pub fn over(files: &[&Path]) -> Self {
        let bytes: u64 = files.iter().map(|path| size_bytes(path)).sum();
        let bar = ProgressBar::with_draw_target(Some(bytes), ProgressDrawTarget::hidden());
        let show_at = (bytes > 0 && io::stderr().is_terminal()).then(|| Instant::now() + QUIET_FOR);
        Self {
            bar,
            show_at: Cell::new(show_at),
            muted: false,
        }
    }

    pub fn muted(mut self) -> Self {
        self.muted = true;
        self
    }

    /// Says something about the input, without tearing the bar.
    pub fn say(&self, message: &str) {
        if !self.muted {
            self.bar.suspend(|| super::say(message));
        }
    }

    pub fn advance(&self, bytes: u64) {
        if self.show_at.get().is_some_and(|at| Instant::now() >= at) {
            self.show_at.set(None);
            let template = "reading {wide_bar} {bytes}/{total_bytes}, {eta} left";
            if let Ok(style) = ProgressStyle::with_template(template) {
                self.bar.set_style(style);
            }
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(bytes);
    }

    pub fn wrap<R>(&self, inner: R) -> Counted<'_, R> {
        Counted {
            inner,
            progress: self,
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

pub struct Counted<'a, R> {
    inner: R,
    progress: &'a Progress,
}

impl<R: io::Read> io::Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.inner.read(buffer)?;
        self.progress.advance(bytes as u64);
        Ok(bytes)
    }
}

pub fn size_bytes(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}
