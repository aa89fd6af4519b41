//! A program's or a library's file: its functions and its unwind tables.
//!
//! It is read and never mapped, since a file that shrank would then end the launcher with `SIGBUS`.

use std::cell::RefCell;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use framehop::x86_64::UnwinderX86_64;
use framehop::{ExplicitModuleSectionInfo, Module, Unwinder};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind, elf};
use rooftrace::internal::function_name;
use rustix::fs::{MemfdFlags, memfd_create};

use super::frames::{Frames, FunctionId, Role};
use super::records::MappedCode;
use crate::attach::process::Process;

pub const VDSO: &str = "[vdso]";
const SYSTEM_LIBRARIES: [&str; 11] = [
    "ld",
    "libc",
    "libc++",
    "libc++abi",
    "libdl",
    "libgcc_s",
    "libm",
    "libmvec",
    "libpthread",
    "librt",
    "libstdc++",
];
/// The start of a longer symbol is shown as it is.
const MAX_SYMBOL_BYTES: usize = 8 << 10;

type Elf<'a> = ElfFile64<'a, LE, &'a ReadCache<&'a File>>;

struct Symbol {
    start: u64,
    size: u32,
    /// Where its name is in the file. Most names are never needed.
    name_at: u64,
}

/// The code that one program header describes.
struct Segment {
    file_range: Range<u64>,
    address: u64,
}

/// Its addresses are those that the file states, so all processes share it.
#[derive(Default)]
pub struct Binary {
    path: String,
    segments: Vec<Segment>,
    pub unwinder: UnwinderX86_64<Vec<u8>>,
    /// In order of address.
    symbols: Vec<Symbol>,
    symbol_file: Option<File>,
    /// By their place in `symbols`. `None` is all code that has no symbol.
    functions: RefCell<HashMap<Option<usize>, FunctionId>>,
}

/// Every process has the same one.
fn own_vdso() -> Option<File> {
    let mappings = Process::this().mappings().ok()?;
    let range = &mappings.iter().find(|it| it.file_name == VDSO)?.addresses;
    let mut bytes = vec![0; (range.end - range.start) as usize];
    let memory = File::open(Process::this().path("mem")).ok()?;
    memory.read_exact_at(&mut bytes, range.start).ok()?;
    let mut file = File::from(memfd_create("vdso", MemfdFlags::CLOEXEC).ok()?);
    file.write_all(&bytes).ok().map(|()| file)
}

fn open(pid: u32, code: &MappedCode, run_start: SystemTime) -> Option<File> {
    if code.path == Path::new(VDSO) {
        return own_vdso();
    }
    // The process may have a root of its own, which can be seen only while it lives.
    let in_its_root = (Process { pid }.path("root")).join(code.path.strip_prefix("/").ok()?);
    let is_that_file = |path: &&PathBuf| {
        path.metadata().is_ok_and(|file| {
            let changed = Duration::new(file.ctime() as u64, file.ctime_nsec() as u32);
            let is_old = SystemTime::UNIX_EPOCH.checked_add(changed) < Some(run_start);
            // On overlayfs the inodes may differ, but there a replaced file is also new.
            file.is_file() && (file.ino() == code.inode || is_old)
        })
    };
    let mut paths = [&in_its_root, &code.path].into_iter().filter(is_that_file);
    paths.find_map(|path| File::open(path).ok())
}

fn unwind_tables(elf: &Elf<'_>, file: &File, segments: &[Segment]) -> Option<Module<Vec<u8>>> {
    let file_bytes = file.metadata().ok()?.len();
    let section = |name| {
        let section = elf.section_by_name(name)?;
        let (offset, size) = section.file_range().filter(|it| it.1 <= file_bytes)?;
        let mut bytes = vec![0; size as usize];
        file.read_exact_at(&mut bytes, offset).ok()?;
        Some((
            section.address()..section.address().checked_add(size)?,
            bytes,
        ))
    };
    let (eh_frame_svma, eh_frame) = section(".eh_frame").unzip();
    let (eh_frame_hdr_svma, eh_frame_hdr) = section(".eh_frame_hdr").unzip();
    let base_svma = segments.iter().map(|it| it.address).min()?;
    let sections = ExplicitModuleSectionInfo {
        base_svma,
        eh_frame_svma,
        eh_frame,
        eh_frame_hdr_svma,
        eh_frame_hdr,
        ..ExplicitModuleSectionInfo::default()
    };
    Some(Module::new(
        String::new(),
        base_svma..u64::MAX,
        base_svma,
        sections,
    ))
}

fn symbols_of(elf: &Elf<'_>) -> Option<Vec<Symbol>> {
    let (table, all) = match elf.elf_symbol_table() {
        full if !full.is_empty() => (full, elf.symbols()),
        _ => (elf.elf_dynamic_symbol_table(), elf.dynamic_symbols()),
    };
    let (names_at, _) = (elf.section_by_index(table.string_section()).ok()?).file_range()?;
    let functions = all.filter(|it| it.kind() == SymbolKind::Text && it.size() > 0);
    let mut symbols = Vec::from_iter(functions.filter(|it| !it.is_undefined()).map(|it| {
        let symbol = Symbol {
            start: it.address(),
            size: it.size().try_into().unwrap_or(u32::MAX),
            name_at: names_at.saturating_add(it.elf_symbol().st_name.get(LE).into()),
        };
        (it.is_local(), symbol)
    }));
    // Of a function's several names, an exported one is the one that users know.
    symbols.sort_by_key(|(is_local, symbol)| (symbol.start, *is_local));
    symbols.dedup_by_key(|(_, symbol)| symbol.start);
    Some(symbols.into_iter().map(|(_, symbol)| symbol).collect())
}

/// A stripped file's symbols, where a distribution's debug package puts them.
fn separate_symbols(elf: &Elf<'_>) -> Option<(Vec<Symbol>, File)> {
    let id = elf.build_id().ok().flatten()?;
    let id = String::from_iter(id.iter().map(|byte| format!("{byte:02x}")));
    let (folder, name) = id.split_at_checked(2)?;
    let file = File::open(format!("/usr/lib/debug/.build-id/{folder}/{name}.debug")).ok()?;
    let symbols = symbols_of(&Elf::parse(&ReadCache::new(&file)).ok()?)?;
    Some((symbols, file))
}

fn role_of(path: &str, function: &str) -> Role {
    let file = path.rsplit('/').next().unwrap_or(path);
    // Wheels put a hash after the stem, and an old glibc its version.
    let stem = file.split(['.', '-']).next().unwrap_or(file);
    let is_python = |stem: &str| matches!(stem, "python" | "python2" | "python3");
    if is_python(stem.trim_start_matches("lib")) || path.contains("/lib-dynload/") {
        Role::Interpreter
    } else if SYSTEM_LIBRARIES.contains(&stem)
        || file == VDSO
        || stem.starts_with("librooftrace")
        || function.trim_start_matches('<').starts_with("rooftrace::")
    {
        Role::System
    } else {
        Role::Native
    }
}

impl Binary {
    /// A file that cannot be read has no names, and is unwound by its frame pointers.
    pub fn load(pid: u32, code: &MappedCode, run_start: SystemTime) -> Self {
        let binary = open(pid, code, run_start).and_then(Self::read);
        Self {
            path: code.path.to_string_lossy().into_owned(),
            ..binary.unwrap_or_default()
        }
    }

    fn read(file: File) -> Option<Self> {
        let mut binary = Self::default();
        let cache = ReadCache::new(&file);
        let elf = Elf::parse(&cache).ok()?;
        let code = (elf.elf_program_headers().iter())
            .filter(|it| it.p_type(LE) == elf::PT_LOAD && it.p_flags(LE).contains(elf::PF_X));
        binary.segments.extend(code.map(|it| Segment {
            file_range: it.p_offset(LE)..it.p_offset(LE).saturating_add(it.p_filesz(LE)),
            address: it.p_vaddr(LE),
        }));
        if let Some(tables) = unwind_tables(&elf, &file, &binary.segments) {
            binary.unwinder.add_module(tables);
        }
        let is_stripped = elf.elf_symbol_table().is_empty();
        let separate = is_stripped.then(|| separate_symbols(&elf)).flatten();
        let (symbols, file) = match separate {
            Some(separate) => separate,
            None => (symbols_of(&elf).unwrap_or_default(), file.try_clone().ok()?),
        };
        (binary.symbols, binary.symbol_file) = (symbols, Some(file));
        Some(binary)
    }

    /// The address that the file states for one of its bytes.
    pub fn address_of(&self, file_offset: u64) -> Option<u64> {
        let segment = (self.segments.iter()).find(|it| it.file_range.contains(&file_offset))?;
        (segment.address).checked_add(file_offset - segment.file_range.start)
    }

    fn name_of(&self, symbol: &Symbol) -> Option<String> {
        let mut bytes = [0; MAX_SYMBOL_BYTES];
        let length = self
            .symbol_file
            .as_ref()?
            .read_at(&mut bytes, symbol.name_at);
        // A symbol's version follows an `@`.
        let symbol = bytes[..length.ok()?]
            .split(|byte| b"\0@".contains(byte))
            .next()?;
        let text = String::from_utf8_lossy(symbol);
        // The compiler's parts and variants of a function, such as `f.cold`, count for it.
        let whole = [
            ".cold",
            ".constprop.",
            ".isra.",
            ".llvm.",
            ".lto_priv.",
            ".part.",
        ]
        .iter()
        .fold(&*text, |text, suffix| {
            text.split(suffix).next().unwrap_or(text)
        });
        Some(match rustc_demangle::try_demangle(whole) {
            Ok(name) => format!("{name:#}"),
            Err(_) => function_name(whole.as_bytes()),
        })
    }

    pub fn function_at(&self, address: Option<u64>, frames: &mut Frames) -> FunctionId {
        let index = address.and_then(|address| {
            let after = self.symbols.partition_point(|it| it.start <= address);
            let symbol = &self.symbols[after.checked_sub(1)?];
            (address - symbol.start < symbol.size.into()).then_some(after - 1)
        });
        *self.functions.borrow_mut().entry(index).or_insert_with(|| {
            let name = index.and_then(|index| self.name_of(&self.symbols[index]));
            let name = name.unwrap_or_default();
            frames.function(&name, &self.path, role_of(&self.path, &name))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_works_for_its_caller_is_told_from_the_programs_own() {
        for (path, function, role) in [
            ("/lib64/ld-linux-x86-64.so.2", "", Role::System),
            ("/lib64/libc-2.28.so", "memcpy", Role::System),
            ("/env/lib/libstdc++.so.6.0.34", "", Role::System),
            ("/cache/librooftrace_preload.so", "", Role::System),
            (
                "/bin/app",
                "<rooftrace::OpGuard as Drop>::drop",
                Role::System,
            ),
            ("/usr/bin/python3.12", "", Role::Interpreter),
            ("/env/lib/libpython3.13t.so.1.0", "", Role::Interpreter),
            (
                "/env/lib/python3.12/lib-dynload/_json.so",
                "",
                Role::Interpreter,
            ),
            (
                "/env/lib/python3.12/torch/lib/libtorch_python.so",
                "",
                Role::Native,
            ),
            ("/env/lib/libc10.so", "", Role::Native),
            ("/opt/rocm/lib/libamdhip64.so.7", "", Role::Native),
        ] {
            assert_eq!(role_of(path, function), role, "{path}");
        }
    }
}
