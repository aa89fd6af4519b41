//! Output files that appear whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::TempPath;

/// Written under a temporary name until [`commit`](Self::commit); dropping it leaves nothing.
pub struct Output {
    writer: BufWriter<Box<dyn Write + Send>>,
    path: PathBuf,
    /// The temporary file, and the file that it will become.
    pending: Option<(TempPath, PathBuf)>,
}

impl Output {
    /// `-` is standard output. Devices and pipes are written directly.
    pub fn create(path: &Path, inputs: &[&Path]) -> Result<Self> {
        let failure = || format!("cannot write {}", path.display());
        let new = |writer: Box<dyn Write + Send>, pending| Self {
            writer: BufWriter::with_capacity(1 << 16, writer),
            path: path.to_owned(),
            pending,
        };
        if path == Path::new("-") || path == Path::new("/dev/stdout") {
            return Ok(new(Box::new(io::stdout()), None));
        }
        let mut target = path.to_owned();
        let mut mode = 0o666;
        if let Ok(old) = path.metadata() {
            let is_old = |input: &&Path| {
                let input = input.metadata();
                input.is_ok_and(|input| (input.dev(), input.ino()) == (old.dev(), old.ino()))
            };
            if inputs.iter().any(is_old) {
                bail!(
                    "{} is one of the inputs; give -o another name",
                    path.display()
                );
            }
            if old.is_dir() {
                bail!("{} is a folder; give -o the name of a file", path.display());
            }
            // Renaming would replace even a read-only file, so ask for the right to write it.
            let file = File::options()
                .write(true)
                .open(path)
                .with_context(failure)?;
            if !old.is_file() {
                return Ok(new(Box::new(file), None));
            }
            // A link stays a link, and a private file stays private.
            target = path.canonicalize().with_context(failure)?;
            mode = old.mode() & 0o777;
        }
        let folder = folder_of(&target);
        if !folder.is_dir() {
            bail!("{}: there is no folder {}", failure(), folder.display());
        }
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".rooftrace-")
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder)
            .map_err(|error| io::Error::from(error.kind()))
            .with_context(failure)?
            .into_parts();
        Ok(new(Box::new(file), Some((temporary, target))))
    }

    pub fn commit(mut self) -> Result<()> {
        self.flush()?;
        if let Some((temporary, target)) = self.pending.take() {
            temporary
                .persist(target)
                .map_err(|error| self.named(error.error))?;
        }
        Ok(())
    }

    fn named(&self, error: io::Error) -> io::Error {
        let message = format!("cannot write {}: {error}", self.path.display());
        io::Error::new(error.kind(), message)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| self.named(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| self.named(error))
    }
}

/// The folder that holds a file, even if its path names none.
pub fn folder_of(file: &Path) -> &Path {
    let parent = file.parent().filter(|parent| *parent != Path::new(""));
    parent.unwrap_or(Path::new("."))
}
