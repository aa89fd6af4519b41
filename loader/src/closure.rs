//! Resolves everything that a library needs, and predicts what the linker would do unaided.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::elf::{Architecture, Defect, Elf, is_same_file};
use crate::linker::{self, Linker};
use crate::name::{self, shown};
use crate::process::Mapped;

/// Real chains are under ten deep; the limit bounds the stack.
const MAX_DEPTH: usize = 64;

/// A library that another needs, directly or not.
#[derive(Clone, Debug)]
pub struct Dependency {
    name: OsString,
    path: PathBuf,
    needed_by: PathBuf,
    is_found_by_linker: bool,
    /// Opening the file would not satisfy the name, which is not its soname.
    pub(crate) needs_alias: bool,
}

impl Dependency {
    /// The name in `DT_NEEDED`.
    pub fn name(&self) -> &OsStr {
        &self.name
    }

    /// The file that was chosen for it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The first library that needs it.
    pub fn needed_by(&self) -> &Path {
        &self.needed_by
    }

    /// Whether the system linker reaches this very file by `RPATH`, `RUNPATH` or its cache.
    pub fn is_found_by_linker(&self) -> bool {
        self.is_found_by_linker
    }
}

/// A dependency with no usable file.
#[derive(Clone, Debug)]
pub(crate) struct Missing {
    pub name: OsString,
    pub needed_by: PathBuf,
    pub directories: Vec<PathBuf>,
    pub defects: Vec<(PathBuf, Defect)>,
}

/// What a search knows before it looks at any file.
pub(crate) struct Surroundings {
    pub architecture: Option<Architecture>,
    pub mapped: Vec<Mapped>,
    pub linker: Linker,
    /// Where the library's package keeps dependencies, relative to the library.
    pub private_directories: Vec<PathBuf>,
    pub first_resort: Option<PathBuf>,
    /// Tried after everything that the linker knows.
    pub last_resorts: Vec<PathBuf>,
}

#[derive(Default)]
pub(crate) struct Closure {
    /// Each comes before whatever needs it. Those that are mapped already are left out.
    pub dependencies: Vec<Dependency>,
    pub missing: Vec<Missing>,
    pub passed_over: Vec<String>,
}

pub(crate) fn resolve(path: &Path, elf: &Elf, surroundings: &Surroundings) -> Closure {
    let mut home = Vec::new();
    for origin in surroundings
        .first_resort
        .iter()
        .cloned()
        .chain(origins(path))
    {
        let private = surroundings
            .private_directories
            .iter()
            .map(|sub| origin.join(sub));
        home.push(origin.clone());
        home.extend(private.filter(|directory| directory.is_dir()));
    }
    let mut walk = Walk {
        surroundings,
        home,
        seen: elf.soname.iter().cloned().collect(),
        closure: Closure::default(),
    };
    walk.visit(path, elf, &[], 0);
    walk.closure
}

/// The files that the `RPATH` or `RUNPATH` of a program or library leads the system linker to,
/// for its direct needs. It is empty for any other kind of file.
pub fn on_search_path(file: &Path) -> Vec<PathBuf> {
    let Ok(elf) = Elf::read(file, crate::process::architecture()) else {
        return Vec::new();
    };
    let list = elf.runpath.or(elf.rpath).unwrap_or_default();
    let directories = linker::expand(&list, file.parent().unwrap_or(file));
    let find = |name: &OsString| {
        let mut files = directories.iter().map(|directory| directory.join(name));
        files.find(|path| path.is_absolute() && path.is_file())
    };
    elf.needed.iter().filter_map(find).collect()
}

/// A file's directory, and that of its target if it is a link to somewhere else.
pub(crate) fn origins(path: &Path) -> Vec<PathBuf> {
    let mut origins: Vec<_> = [Some(path.to_owned()), path.canonicalize().ok()]
        .into_iter()
        .filter_map(|path| Some(path?.parent()?.to_owned()))
        .collect();
    origins.dedup();
    origins
}

struct Walk<'a> {
    surroundings: &'a Surroundings,
    /// The root library's directories. They come first, as a matched set beats a mixed one.
    home: Vec<PathBuf>,
    seen: Vec<OsString>,
    closure: Closure,
}

/// The library whose needs are being resolved.
struct Needer<'a> {
    path: &'a Path,
    /// The `RPATH`s that the linker would use for it: its own, then those inherited.
    rpath: &'a [PathBuf],
    own_rpath: &'a [PathBuf],
    runpath: &'a [PathBuf],
}

impl Walk<'_> {
    fn visit(&mut self, path: &Path, elf: &Elf, inherited: &[PathBuf], depth: usize) {
        let origin = path.parent().unwrap_or(path);
        let expand =
            |list: Option<&OsString>| list.map_or(Vec::new(), |l| linker::expand(l, origin));
        let has_runpath = elf.runpath.is_some();
        let own_rpath = expand(elf.rpath.as_ref().filter(|_| !has_runpath));
        let passed_down = [&own_rpath, inherited].concat();
        let needer = Needer {
            path,
            rpath: if has_runpath { &[] } else { &passed_down },
            own_rpath: &own_rpath,
            runpath: &expand(elf.runpath.as_ref()),
        };
        for name in &elf.needed {
            let has_soname = |object: &Mapped| object.soname.as_ref() == Some(name);
            if self.seen.contains(name) || self.surroundings.mapped.iter().any(has_soname) {
                continue;
            }
            self.seen.push(name.clone());
            match self.choose(name, &needer) {
                Ok((dependency, elf)) => {
                    if depth < MAX_DEPTH {
                        self.visit(&dependency.path, &elf, &passed_down, depth + 1);
                    }
                    self.closure.dependencies.push(dependency);
                }
                Err(missing) => self.closure.missing.push(missing),
            }
        }
    }

    fn choose(&mut self, name: &OsStr, needer: &Needer) -> Result<(Dependency, Elf), Missing> {
        let Surroundings {
            architecture,
            linker,
            ..
        } = self.surroundings;
        let cached = linker.cached(|entry| entry == name);
        let (directories, candidates) = self.candidates(name, needer, &cached);
        let mut defects = Vec::new();
        let chosen =
            candidates
                .into_iter()
                .find_map(|path| match Elf::read(&path, *architecture) {
                    Ok(elf) => Some((path, elf)),
                    Err(Defect::Absent) => None,
                    // The cache lists 32-bit libraries beside the 64-bit ones.
                    Err(Defect::Foreign { .. }) if cached.contains(&path) => None,
                    Err(defect) => {
                        defects.push((path, defect));
                        None
                    }
                });
        let (name, needed_by) = (name.to_owned(), needer.path.to_owned());
        let Some((path, elf)) = chosen else {
            return Err(Missing {
                name,
                needed_by,
                directories,
                defects,
            });
        };
        let lines = defects
            .iter()
            .map(|(path, defect)| format!("{} {defect}", shown(path)));
        self.closure.passed_over.extend(lines);

        let is_path = name.as_bytes().contains(&b'/');
        let reaches =
            |rpath| is_path || self.linker_reaches(&path, &name, rpath, needer.runpath, &cached);
        let dependency = Dependency {
            is_found_by_linker: reaches(needer.rpath),
            needs_alias: elf.soname.as_ref() != Some(&name) && !reaches(needer.own_rpath),
            name,
            path,
            needed_by,
        };
        Ok((dependency, elf))
    }

    /// The directories to look in for `name`, and the files to try, best first.
    fn candidates(
        &self,
        name: &OsStr,
        needer: &Needer,
        cached: &[PathBuf],
    ) -> (Vec<PathBuf>, Vec<PathBuf>) {
        if name.as_bytes().contains(&b'/') {
            let path =
                linker::expand_entry(name.as_bytes(), needer.path.parent().unwrap_or(needer.path));
            return (
                Vec::new(),
                path.into_iter().filter(|path| path.is_absolute()).collect(),
            );
        }
        let Surroundings {
            mapped,
            linker,
            last_resorts,
            ..
        } = self.surroundings;
        let beside = origins(needer.path);
        let early = [
            &self.home,
            needer.rpath,
            &linker.library_path,
            needer.runpath,
            &beside,
        ]
        .concat();
        let late = [&linker.defaults[..], last_resorts].concat();

        // PyTorch renames dependencies to `libfoo.so`, which a mapped `libfoo.so.3` satisfies.
        let bare_stem = name.to_str().and_then(|name| name.strip_suffix(".so"));
        let in_process = mapped.iter().filter(|object| {
            object.name.file_name() == Some(name)
                || bare_stem.is_some_and(|stem| object.is(name::stem_of(stem)))
        });
        let files = in_process
            .map(Mapped::path)
            .chain(early.iter().map(|directory| directory.join(name)))
            .chain(cached.iter().cloned())
            .chain(late.iter().map(|directory| directory.join(name)));
        (
            distinct_absolute(early.iter().chain(&late).cloned()),
            distinct_absolute(files),
        )
    }

    /// `LD_LIBRARY_PATH` can mislead the linker but is never relied on: the linker read it when
    /// the process started, and it may have changed since.
    fn linker_reaches(
        &self,
        target: &Path,
        name: &OsStr,
        rpath: &[PathBuf],
        runpath: &[PathBuf],
        cached: &[PathBuf],
    ) -> bool {
        let is_target = |path: PathBuf| is_same_file(&path, target);
        if let Some(path) = self.linker_finds(name, rpath) {
            return is_target(path);
        }
        self.linker_finds(name, &self.surroundings.linker.library_path)
            .is_none_or(is_target)
            && self
                .linker_finds(name, runpath)
                .or_else(|| {
                    cached
                        .iter()
                        .find(|path| self.linker_stops_at(path))
                        .cloned()
                })
                .is_some_and(is_target)
    }

    fn linker_finds(&self, name: &OsStr, directories: &[PathBuf]) -> Option<PathBuf> {
        let mut files = directories.iter().map(|directory| directory.join(name));
        files.find(|path| self.linker_stops_at(path))
    }

    fn linker_stops_at(&self, path: &Path) -> bool {
        !matches!(
            Elf::read(path, self.surroundings.architecture),
            Err(Defect::Absent | Defect::DanglingLink(_) | Defect::Foreign { .. })
        )
    }
}

/// Relative paths are dropped, as the working directory is never searched.
fn distinct_absolute(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut kept = Vec::new();
    for path in paths {
        if path.is_absolute() && !kept.contains(&path) {
            kept.push(path);
        }
    }
    kept
}
