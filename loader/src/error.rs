//! Why a library could not be loaded, and what to do about it.

use std::fmt;
use std::path::PathBuf;

use crate::closure::Missing;
use crate::elf::Defect;
use crate::name::{shown, shown_name};

/// A failed search. It displays as the cause, each file and place that was tried, and the fix.
#[derive(Clone, Debug)]
pub struct Error {
    cause: String,
    details: Vec<String>,
    fix: String,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Absent,
    LacksDependency,
    Other,
}

impl Error {
    pub(crate) fn new(cause: String, details: Vec<String>, fix: String) -> Self {
        Self {
            cause,
            details,
            fix,
            kind: Kind::Other,
        }
    }

    pub(crate) fn of_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// Whether the search met no file of that name at all.
    pub fn is_absent(&self) -> bool {
        self.kind == Kind::Absent
    }

    /// Whether the library is there, but one that it needs is not.
    pub fn lacks_dependency(&self) -> bool {
        self.kind == Kind::LacksDependency
    }

    /// What went wrong, in one line.
    pub fn summary(&self) -> &str {
        &self.cause
    }

    /// Each file that was rejected and each place that was searched, a line each.
    pub fn details(&self) -> &[String] {
        &self.details
    }

    /// What to do about it, in one line.
    pub fn fix(&self) -> &str {
        &self.fix
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.cause)?;
        for line in &self.details {
            writeln!(f, "  {line}")?;
        }
        write!(f, "  fix: {}", self.fix)
    }
}

impl std::error::Error for Error {}

/// A candidate that was passed over.
pub(crate) struct Rejection {
    pub path: PathBuf,
    pub reason: Reason,
}

pub(crate) enum Reason {
    Defect(Defect),
    WrongMajor {
        found: u64,
        wanted: u64,
    },
    /// The file's soname says that it is another library.
    OtherLibrary(String),
    /// Never empty.
    Missing(Vec<Missing>),
    /// The linker's own message.
    Refused(String),
}

impl Rejection {
    /// Where each missing dependency was sought.
    pub(crate) fn details(&self) -> Vec<String> {
        let Reason::Missing(missing) = &self.reason else {
            return Vec::new();
        };
        let mut lines = Vec::new();
        for dependency in missing {
            let defects = dependency.defects.iter();
            lines.extend(defects.map(|(path, defect)| format!("{} {defect}", shown(path))));
            if !dependency.directories.is_empty() {
                let places: Vec<_> = dependency.directories.iter().map(shown).collect();
                let (name, places) = (shown(&dependency.name), places.join(", "));
                lines.push(format!(
                    "looked for {name} in the linker's cache and in {places}"
                ));
            }
        }
        lines
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", shown(&self.path))?;
        match &self.reason {
            Reason::Defect(defect) => write!(f, "{defect}"),
            Reason::WrongMajor { found, wanted } => {
                write!(f, "is version {found}.x, but {wanted}.x is needed")
            }
            Reason::OtherLibrary(soname) => write!(f, "is another library, {soname}"),
            Reason::Refused(message) => write!(f, "was refused by the system linker: {message}"),
            Reason::Missing(missing) => {
                f.write_str("lacks ")?;
                for (index, dependency) in missing.iter().enumerate() {
                    let separator = if index == 0 { "" } else { ", " };
                    let usable = if dependency.defects.is_empty() {
                        ""
                    } else {
                        "a usable "
                    };
                    write!(f, "{separator}{usable}{}", shown(&dependency.name))?;
                    write!(f, " (needed by {})", shown_name(&dependency.needed_by))?;
                }
                Ok(())
            }
        }
    }
}
