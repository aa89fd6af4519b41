//! Looks for a library in a list of places.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};
use std::{fmt, fs};

use crate::closure::{self, Dependency, Surroundings};
use crate::elf::{Defect, Elf, is_same_file};
use crate::error::{Error, Kind, Reason, Rejection};
use crate::library::Library;
use crate::linker::Linker;
use crate::name::{self, shown};
use crate::process::{self, Mapped};

/// A library's name, and the places to look for it, in order.
///
/// In each directory `.so` is tried first, then `.so.N`, then full versions, highest first.
#[derive(Clone, Debug)]
pub struct Search {
    stem: String,
    major: Option<u64>,
    places: Vec<Place>,
    pub(crate) private_directories: Vec<PathBuf>,
    /// Where dependencies are sought even before the library's own directory.
    pub(crate) first_resort: Option<PathBuf>,
    /// More places for dependencies, besides those searched for the library itself.
    pub(crate) last_resorts: Vec<PathBuf>,
    pub(crate) advice: Advice,
}

/// Fixes that know more than the library's name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Advice {
    pub install: Option<String>,
    pub where_to_get: Option<fn(&str) -> Option<&'static str>>,
}

#[derive(Clone, Debug)]
enum Place {
    File(PathBuf, String),
    Directory(PathBuf, String),
    System,
}

/// The file that a search settled on, and what it needs.
#[derive(Clone, Debug)]
pub struct Resolved {
    path: PathBuf,
    soname: Option<std::ffi::OsString>,
    dependencies: Vec<Dependency>,
    passed_over: Vec<String>,
}

impl Resolved {
    /// The library's absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The name that other libraries know it by.
    pub fn soname(&self) -> Option<&OsStr> {
        self.soname.as_deref()
    }

    /// Its whole `DT_NEEDED` closure, each library before those that need it.
    pub fn dependencies(&self) -> &[Dependency] {
        &self.dependencies
    }

    /// The unusable files that the search met on the way, a line each.
    pub fn passed_over(&self) -> &[String] {
        &self.passed_over
    }
}

impl Search {
    /// A search for `stem`, such as `libz`, with no places yet.
    pub fn new(stem: &str) -> Self {
        Self {
            stem: name::stem_of(stem).to_owned(),
            major: None,
            places: Vec::new(),
            private_directories: Vec::new(),
            first_resort: None,
            last_resorts: Vec::new(),
            advice: Advice::default(),
        }
    }

    /// A search for one library or executable, to [`resolve`](Self::resolve) what it needs.
    pub fn for_file(path: impl AsRef<Path>) -> Self {
        let name = path
            .as_ref()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        Self::new(&name).file(&path, "as requested")
    }

    /// Passes over a file whose soname gives another major version.
    #[must_use]
    pub fn major(mut self, major: u64) -> Self {
        self.major = Some(major);
        self
    }

    /// Adds one file, whatever its name. An error gives `why` as the reason for trying it.
    #[must_use]
    pub fn file(mut self, path: impl AsRef<Path>, why: &str) -> Self {
        self.places
            .push(Place::File(absolute(path.as_ref()), why.to_owned()));
        self
    }

    /// Adds a directory. An error gives `why` as the reason for looking there.
    #[must_use]
    pub fn directory(mut self, path: impl AsRef<Path>, why: &str) -> Self {
        let path = absolute(path.as_ref());
        if !self
            .directories()
            .any(|known| *known == path || is_same_file(known, &path))
        {
            self.places.push(Place::Directory(path, why.to_owned()));
        }
        self
    }

    /// Adds the places that the system linker knows, less any relative to the working directory.
    #[must_use]
    pub fn system(mut self) -> Self {
        self.places.push(Place::System);
        self
    }

    /// Opens the first usable candidate, with `RTLD_LOCAL`.
    ///
    /// If the process has a copy mapped already, that is the only candidate: a second is never
    /// mapped.
    pub fn open(&self) -> Result<Library, Error> {
        let surroundings = self.surroundings(process::mapped());
        let mut copies = surroundings
            .mapped
            .iter()
            .filter(|object| object.is(&self.stem));
        if let Some((object, library)) = copies.find_map(|o| Some((o, Library::adopt(o)?))) {
            return self.check_mapped(object).map(|()| library);
        }
        self.first(&surroundings, |resolved| {
            let mut library = Library::open(&resolved.path, &resolved.dependencies)?;
            library.passed_over = resolved.passed_over;
            Ok(library)
        })
    }

    /// Finds what [`open`](Self::open) would open in a process that has nothing mapped. It only
    /// reads files.
    pub fn resolve(&self) -> Result<Resolved, Error> {
        self.first(&self.surroundings(Vec::new()), Ok)
    }

    fn directories(&self) -> impl Iterator<Item = &PathBuf> {
        self.places.iter().filter_map(|place| match place {
            Place::Directory(path, _) => Some(path),
            _ => None,
        })
    }

    fn surroundings(&self, mapped: Vec<Mapped>) -> Surroundings {
        let known = self.directories().chain(&self.last_resorts);
        let with_private = known.flat_map(|directory| {
            let private = self
                .private_directories
                .iter()
                .map(|sub| directory.join(sub));
            [directory.clone()].into_iter().chain(private)
        });
        Surroundings {
            architecture: process::architecture(),
            mapped,
            linker: Linker::current(),
            first_resort: self.first_resort.clone(),
            private_directories: self.private_directories.clone(),
            last_resorts: with_private
                .filter(|directory| directory.is_dir())
                .collect(),
        }
    }

    fn check_mapped(&self, object: &Mapped) -> Result<(), Error> {
        let path = object.path();
        self.check_name(&path, object.soname.as_deref())
            .map_err(|reason| {
                let rejection = Rejection { path, reason };
                let cause = format!(
                    "cannot use the {} that this program has loaded: {rejection}",
                    self.stem
                );
                let fix = format!(
                    "make the program load a supported version: {}",
                    self.install()
                );
                Error::new(
                    cause,
                    vec!["a second copy is never loaded beside it".into()],
                    fix,
                )
            })
    }

    fn check_name(&self, path: &Path, soname: Option<&OsStr>) -> Result<(), Reason> {
        // Wheel repair tools add a hash to the stem, so a prefix will do.
        let is_other =
            |soname: &&OsStr| !soname.as_encoded_bytes().starts_with(self.stem.as_bytes());
        let is_named = path
            .file_name()
            .is_some_and(|n| n == self.stem.as_str() || name::version_of(n, &self.stem).is_some());
        if let Some(soname) = soname.filter(is_other).filter(|_| !is_named) {
            return Err(Reason::OtherLibrary(shown(soname)));
        }
        let real = path.canonicalize().unwrap_or_default();
        let mut names = [soname, real.file_name(), path.file_name()]
            .into_iter()
            .flatten();
        match (
            names.find_map(|name| name::major_of(name, &self.stem)),
            self.major,
        ) {
            (Some(found), Some(wanted)) if found != wanted => {
                Err(Reason::WrongMajor { found, wanted })
            }
            _ => Ok(()),
        }
    }

    fn first<T>(
        &self,
        surroundings: &Surroundings,
        accept: impl Fn(Resolved) -> Result<T, String>,
    ) -> Result<T, Error> {
        let mut rejections = Vec::<Rejection>::new();
        for place in &self.places {
            for path in self.candidates(place, &surroundings.linker) {
                if rejections
                    .iter()
                    .any(|r| r.path == path || is_same_file(&r.path, &path))
                {
                    continue;
                }
                let outcome = self.examine(&path, surroundings).and_then(|mut resolved| {
                    resolved
                        .passed_over
                        .splice(..0, rejections.iter().map(Rejection::to_string));
                    accept(resolved).map_err(Reason::Refused)
                });
                match outcome {
                    Ok(accepted) => return Ok(accepted),
                    Err(reason) => rejections.push(Rejection { path, reason }),
                }
            }
        }
        Err(self.explain(&rejections))
    }

    fn candidates(&self, place: &Place, linker: &Linker) -> Vec<PathBuf> {
        let in_each = |directories: &[PathBuf]| -> Vec<PathBuf> {
            let directories = directories
                .iter()
                .filter(|directory| directory.is_absolute());
            directories
                .flat_map(|directory| files_of(&self.stem, directory))
                .collect()
        };
        match place {
            Place::File(path, _) => vec![path.clone()],
            Place::Directory(directory, _) => files_of(&self.stem, directory),
            Place::System => {
                let mut cached = linker.cached(|name| name::version_of(name, &self.stem).is_some());
                cached.sort_by_key(|path| name::preference(path, &self.stem));
                [
                    in_each(&linker.library_path),
                    cached,
                    in_each(&linker.defaults),
                ]
                .concat()
            }
        }
    }

    fn examine(&self, path: &Path, surroundings: &Surroundings) -> Result<Resolved, Reason> {
        let elf = Elf::read(path, surroundings.architecture).map_err(Reason::Defect)?;
        self.check_name(path, elf.soname.as_deref())?;
        let closure = closure::resolve(path, &elf, surroundings);
        if !closure.missing.is_empty() {
            return Err(Reason::Missing(closure.missing));
        }
        Ok(Resolved {
            path: path.to_owned(),
            soname: elf.soname,
            dependencies: closure.dependencies,
            passed_over: closure.passed_over,
        })
    }

    fn explain(&self, rejections: &[Rejection]) -> Error {
        // The candidate that came closest to working has the most useful fix.
        let is_whole = |r: &&Rejection| matches!(r.reason, Reason::Missing(_) | Reason::Refused(_));
        let closest = rejections.iter().find(is_whole).or(rejections.first());
        let mut details = closest.map(Rejection::details).unwrap_or_default();
        for other in rejections
            .iter()
            .filter(|r| closest.is_none_or(|c| c.path != r.path))
        {
            details.push(other.to_string());
            details.extend(other.details());
        }
        details.push(format!("looked for {}.so* in:", self.stem));
        details.extend(self.places.iter().map(|place| format!("  {place}")));
        match closest {
            Some(rejection) => {
                let cause = format!("cannot load {}: {rejection}", self.stem);
                let kind = match rejection.reason {
                    Reason::Missing(_) => Kind::LacksDependency,
                    _ => Kind::Other,
                };
                Error::new(cause, details, self.fix(rejection)).of_kind(kind)
            }
            None => {
                let version = self
                    .major
                    .map(|major| format!(".{major}"))
                    .unwrap_or_default();
                let cause = format!("cannot find {}.so{version}", self.stem);
                Error::new(cause, details, self.install()).of_kind(Kind::Absent)
            }
        }
    }

    fn install(&self) -> String {
        let plain = || format!("install {}, or put it in one of those places", self.stem);
        self.advice.install.clone().unwrap_or_else(plain)
    }

    fn fix(&self, rejection: &Rejection) -> String {
        let path = shown(&rejection.path);
        match &rejection.reason {
            Reason::Missing(missing) => {
                let directory = shown(rejection.path.parent().unwrap_or(&rejection.path));
                let names: Vec<_> = missing.iter().map(|missing| shown(&missing.name)).collect();
                let source = |name: &String| self.advice.where_to_get?(name);
                let mut sources: Vec<_> = names.iter().filter_map(source).collect();
                sources.dedup();
                let fix = format!(
                    "install {}, or copy it into {directory}",
                    names.join(" and ")
                );
                sources
                    .iter()
                    .fold(fix, |fix, source| format!("{fix}; {source}"))
            }
            Reason::Refused(_) => format!(
                "install {} and the libraries that it needs from one release, built for this system",
                self.stem
            ),
            Reason::Defect(Defect::Unreadable(ErrorKind::PermissionDenied)) => {
                format!("give this user the right to read {path}")
            }
            Reason::Defect(Defect::Absent | Defect::Foreign { .. })
            | Reason::WrongMajor { .. }
            | Reason::OtherLibrary(_) => self.install(),
            Reason::Defect(_) => format!("reinstall {path}, or copy it again with `cp -L`"),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::System => f.write_str("the system linker's directories and cache"),
            Self::File(path, why) | Self::Directory(path, why) => {
                write!(f, "{} ({why}", shown(path))?;
                match fs::read_dir(path).map_err(|error| error.kind()) {
                    Err(ErrorKind::NotFound) => f.write_str("; does not exist)"),
                    Err(ErrorKind::PermissionDenied) => f.write_str("; permission denied)"),
                    _ => f.write_str(")"),
                }
            }
        }
    }
}

fn absolute(path: &Path) -> PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// The files of `stem` in `directory`, best first.
pub fn files_of(stem: &str, directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries
        .filter(|entry| name::version_of(&entry.file_name(), stem).is_some())
        .map(|entry| entry.path())
        .collect();
    files.sort_unstable_by_key(|path| (name::preference(path, stem), path.clone()));
    files
}
