//! Reads what the dynamic linker would read from a file, without mapping it.

use std::ffi::OsString;
use std::fmt;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{Endianness, ReadCache, ReadRef};

use crate::name::shown;

const MAX_DYNAMIC_BYTES: u64 = 1 << 20;
const MAX_NEEDED: usize = 1024;
const MAX_NAME_BYTES: u64 = 4096;
/// Spack and Nix write search paths far longer than any one file name.
const MAX_SEARCH_PATH_BYTES: u64 = 1 << 20;

/// The leading bytes of an ELF header that hold its class, byte order and machine.
pub(crate) const IDENTITY_BYTES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Architecture {
    is_64_bit: bool,
    is_big_endian: bool,
    machine: u16,
}

impl Architecture {
    pub(crate) fn of(header: &[u8]) -> Option<Self> {
        let header = header.first_chunk::<IDENTITY_BYTES>()?;
        let is_big_endian = header[5] == 2;
        let machine = [header[18], header[19]];
        header.starts_with(&elf::ELFMAG).then_some(Self {
            is_64_bit: header[4] == 2,
            is_big_endian,
            machine: match is_big_endian {
                true => u16::from_be_bytes(machine),
                false => u16::from_le_bytes(machine),
            },
        })
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = if self.is_64_bit { 64 } else { 32 };
        let order = if self.is_big_endian {
            " big-endian"
        } else {
            ""
        };
        write!(f, "{bits}-bit{order} ")?;
        f.write_str(match elf::Machine(self.machine) {
            elf::EM_386 | elf::EM_X86_64 => "x86",
            elf::EM_ARM | elf::EM_AARCH64 => "Arm",
            elf::EM_PPC | elf::EM_PPC64 => "POWER",
            elf::EM_RISCV => "RISC-V",
            elf::EM_LOONGARCH => "LoongArch",
            elf::EM_AMDGPU => "AMD GPU",
            _ => return write!(f, "machine {}", self.machine),
        })
    }
}

/// Why a file cannot be loaded, whatever it depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Defect {
    Absent,
    DanglingLink(PathBuf),
    Unreadable(ErrorKind),
    NotAFile,
    /// A linker script, a Git LFS pointer, or a link that an archive turned into a file.
    Text(String),
    NotElf,
    CutShort {
        has_bytes: u64,
        needs_bytes: u64,
    },
    Foreign {
        file: Architecture,
        process: Architecture,
    },
    NotShared,
    Damaged(&'static str),
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => write!(f, "does not exist"),
            Self::DanglingLink(to) => write!(f, "is a dangling link to {}", shown(to)),
            Self::Unreadable(cause) => write!(f, "cannot be read: {cause}"),
            Self::NotAFile => write!(f, "is not a regular file"),
            Self::Text(start) => write!(f, "is a text file, not a library: \"{start}\""),
            Self::NotElf => write!(f, "is not an ELF file"),
            Self::CutShort {
                has_bytes,
                needs_bytes,
            } => {
                write!(
                    f,
                    "is cut short: {has_bytes} bytes of at least {needs_bytes}"
                )
            }
            Self::Foreign { file, process } => {
                write!(f, "is built for {file}, but this process is {process}")
            }
            Self::NotShared => write!(f, "is not a shared library"),
            Self::Damaged(part) => write!(f, "is damaged: its {part} cannot be read"),
        }
    }
}

/// The dynamic section of a shared library or an executable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Elf {
    pub soname: Option<OsString>,
    pub needed: Vec<OsString>,
    pub rpath: Option<OsString>,
    pub runpath: Option<OsString>,
}

impl Elf {
    pub(crate) fn read(path: &Path, process: Option<Architecture>) -> Result<Self, Defect> {
        let metadata = fs::metadata(path).map_err(|error| match fs::read_link(path) {
            Ok(to) if error.kind() != ErrorKind::PermissionDenied => Defect::DanglingLink(to),
            _ => match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => Defect::Absent,
                cause => Defect::Unreadable(cause),
            },
        })?;
        // Opening a named pipe would block.
        if !metadata.is_file() {
            return Err(Defect::NotAFile);
        }
        let file = File::open(path).map_err(|error| Defect::Unreadable(error.kind()))?;
        Self::parse(&ReadCache::new(file), process)
    }

    pub(crate) fn parse<'a>(
        data: impl ReadRef<'a>,
        process: Option<Architecture>,
    ) -> Result<Self, Defect> {
        let unreadable = |()| Defect::Unreadable(ErrorKind::Other);
        let size = data.len().map_err(unreadable)?;
        let start = data.read_bytes_at(0, size.min(64)).map_err(unreadable)?;
        let Some(file) = Architecture::of(start) else {
            return Err(describe_non_elf(start));
        };
        match process {
            Some(process) if process != file => Err(Defect::Foreign { file, process }),
            _ if file.is_64_bit => parse_class::<FileHeader64<Endianness>>(data, size),
            _ => parse_class::<FileHeader32<Endianness>>(data, size),
        }
    }
}

fn describe_non_elf(start: &[u8]) -> Defect {
    if start.iter().zip(elf::ELFMAG).all(|(a, b)| *a == b) {
        let has_bytes = start.len() as u64;
        Defect::CutShort {
            has_bytes,
            needs_bytes: 64,
        }
    } else if start
        .iter()
        .all(|b| b.is_ascii_graphic() || b.is_ascii_whitespace())
    {
        let text = String::from_utf8_lossy(start);
        Defect::Text(shown(text.lines().next().unwrap_or_default()))
    } else {
        Defect::NotElf
    }
}

fn parse_class<'a, Header: FileHeader>(data: impl ReadRef<'a>, size: u64) -> Result<Elf, Defect> {
    let holds = |offset: u64, bytes: u64| match offset.saturating_add(bytes) {
        needs_bytes if needs_bytes > size => Err(Defect::CutShort {
            has_bytes: size,
            needs_bytes,
        }),
        _ => Ok(()),
    };
    holds(0, size_of::<Header>() as u64)?;
    let header = Header::parse(data).map_err(|_| Defect::Damaged("header"))?;
    let endian = header.endian().map_err(|_| Defect::Damaged("header"))?;
    if ![elf::ET_DYN, elf::ET_EXEC].contains(&header.e_type(endian)) {
        return Err(Defect::NotShared);
    }
    let table_bytes = u64::from(header.e_phnum(endian)) * u64::from(header.e_phentsize(endian));
    holds(header.e_phoff(endian).into(), table_bytes)?;
    let segments = header
        .program_headers(endian, data)
        .map_err(|_| Defect::Damaged("program headers"))?;
    let of_type = |kind| segments.iter().filter(move |s| s.p_type(endian) == kind);

    // The linker maps segments unchecked, and touching one past the file's end raises SIGBUS.
    let loads = of_type(elf::PT_LOAD).map(|segment| segment.file_range(endian));
    let end = loads
        .map(|(offset, bytes)| offset.saturating_add(bytes))
        .max();
    holds(0, end.ok_or(Defect::NotShared)?)?;

    let dynamic = of_type(elf::PT_DYNAMIC).next().ok_or(Defect::NotShared)?;
    let entries = Some(dynamic)
        .filter(|segment| segment.file_range(endian).1 <= MAX_DYNAMIC_BYTES)
        .and_then(|segment| segment.dynamic(endian, data).ok()?)
        .ok_or(Defect::Damaged("dynamic section"))?;
    let values = |tag| {
        entries
            .iter()
            .take_while(|entry| entry.d_tag(endian) != elf::DT_NULL)
            .filter(move |entry| entry.d_tag(endian) == tag)
            .map(|entry| -> u64 { entry.d_val(endian).into() })
    };
    let address = values(elf::DT_STRTAB).next();
    let (strings_start, strings_end) = of_type(elf::PT_LOAD)
        .find_map(|segment| {
            let (offset, bytes) = segment.file_range(endian);
            let within = address?.checked_sub(segment.p_vaddr(endian).into())?;
            (within < bytes).then(|| (offset + within, offset + bytes))
        })
        .ok_or(Defect::Damaged("dynamic section"))?;
    if values(elf::DT_NEEDED).count() > MAX_NEEDED {
        return Err(Defect::Damaged("list of dependencies"));
    }
    let string = |index: u64, max_bytes: u64| {
        let start = strings_start.saturating_add(index);
        read_string(
            data,
            start,
            strings_end.saturating_sub(start).min(max_bytes),
        )
        .ok_or(Defect::Damaged("string table"))
    };
    let last = |tag, max_bytes| {
        values(tag)
            .last()
            .map(|at| string(at, max_bytes))
            .transpose()
    };
    Ok(Elf {
        soname: last(elf::DT_SONAME, MAX_NAME_BYTES)?,
        needed: values(elf::DT_NEEDED)
            .map(|at| string(at, MAX_NAME_BYTES))
            .collect::<Result<_, _>>()?,
        rpath: last(elf::DT_RPATH, MAX_SEARCH_PATH_BYTES)?,
        runpath: last(elf::DT_RUNPATH, MAX_SEARCH_PATH_BYTES)?,
    })
}

fn read_string<'a>(data: impl ReadRef<'a>, start: u64, max_bytes: u64) -> Option<OsString> {
    [256, max_bytes].into_iter().find_map(|bytes| {
        let window = data.read_bytes_at(start, bytes.min(max_bytes)).ok()?;
        let length = window.iter().position(|&byte| byte == 0)?;
        Some(OsString::from_vec(window[..length].to_vec()))
    })
}

/// Compares inodes, as wheels turn symbolic links into hard links.
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    match (fs::metadata(a), fs::metadata(b)) {
        (Ok(a), Ok(b)) => (a.dev(), a.ino()) == (b.dev(), b.ino()),
        _ => false,
    }
}
