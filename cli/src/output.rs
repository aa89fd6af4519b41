//! Output files that appear whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rooftrace_analysis::import::folder_of;
use rooftrace_format::{Event, Reader};
use rustix::fs::{AtFlags, CWD, linkat};
use tempfile::TempPath;

const BUFFER_BYTES: usize = 1 << 16;

/// A draft until [`commit`](Self::commit); dropping it leaves nothing.
pub struct Output {
    writer: BufWriter<Box<dyn Write + Send>>,
    path: PathBuf,
    /// The draft, and the file that it will become.
    pending: Option<(Draft, PathBuf)>,
}

enum Draft {
    /// It has no name yet, so not even a kill leaves it behind.
    Nameless(File),
    /// For file systems without `O_TMPFILE`, such as NFS.
    Hidden(TempPath),
}

impl Draft {
    fn create(folder: &Path, mode: u32) -> io::Result<(File, Self)> {
        let mut options = File::options();
        options.write(true).mode(mode).custom_flags(libc::O_TMPFILE);
        if let Ok(file) = options.open(folder)
            && path_of(&file).exists()
        {
            return Ok((file.try_clone()?, Self::Nameless(file)));
        }
        let (file, path) = hidden()
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder)
            // The message would name the hidden file.
            .map_err(|error| io::Error::from(error.kind()))?
            .into_parts();
        Ok((file, Self::Hidden(path)))
    }

    fn sync(&self) -> io::Result<()> {
        match self {
            Self::Nameless(file) => file.sync_all(),
            Self::Hidden(path) => File::open(path)?.sync_all(),
        }
    }

    fn rename(self, target: &Path) -> io::Result<()> {
        let path = match self {
            Self::Hidden(path) => path,
            Self::Nameless(file) => {
                let flags = AtFlags::SYMLINK_FOLLOW;
                let link = |name: &Path| Ok(linkat(CWD, path_of(&file), CWD, name, flags)?);
                hidden().make_in(folder_of(target), link)?.into_temp_path()
            }
        };
        path.persist(target).map_err(|failure| failure.error)
    }
}

fn hidden() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".rooftrace-");
    builder
}

fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// A trace that still has the name that its process gave it. A merged one may be replaced.
fn is_recording(path: &Path) -> bool {
    let Ok(mut reader) = File::open(path).map(Reader::new) else {
        return false;
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    matches!(reader.next_event(), Ok(Some(Event::Process(process))) if name.contains(&format!("_{}.", process.pid)))
}

impl Output {
    /// `-` is standard output. Devices and pipes are written directly.
    pub fn create(path: &Path, inputs: &[&Path]) -> Result<Self> {
        let failure = || format!("cannot write {}", path.display());
        let new = |writer: Box<dyn Write + Send>, pending| Self {
            writer: BufWriter::with_capacity(BUFFER_BYTES, writer),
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
            if old.is_file() && is_recording(path) {
                bail!(
                    "{} is a recorded trace; give -o another name",
                    path.display()
                );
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
        let (file, draft) = Draft::create(folder, mode).with_context(failure)?;
        Ok(new(Box::new(file), Some((draft, target))))
    }

    /// The next version of a file, with the same permissions.
    pub fn replacing(path: &Path) -> Result<Self> {
        let failure = || format!("cannot write {}", path.display());
        let permissions = path.metadata().with_context(failure)?.permissions();
        let (file, draft) = Draft::create(folder_of(path), 0o600).with_context(failure)?;
        // Some file systems have no permissions.
        _ = file.set_permissions(permissions);
        Ok(Self {
            writer: BufWriter::with_capacity(BUFFER_BYTES, Box::new(file)),
            path: path.to_owned(),
            pending: Some((draft, path.to_owned())),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder that will hold it, unless it is a device or a pipe.
    pub fn folder(&self) -> Option<&Path> {
        Some(folder_of(&self.pending.as_ref()?.1))
    }

    pub fn commit(mut self) -> Result<()> {
        self.flush()?;
        if let Some((draft, target)) = self.pending.take() {
            draft.rename(&target).map_err(|error| self.named(error))?;
        }
        Ok(())
    }

    /// Not even a power cut then loses both the file and the one that it replaces.
    pub fn commit_durably(mut self) -> Result<()> {
        self.flush()?;
        if let Some((draft, _)) = &self.pending {
            draft.sync().map_err(|error| self.named(error))?;
        }
        self.commit()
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
