//! Links the simulated ROCm as each packager would, and records through it.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use rooftrace_tests::{Outcome, Part, Run, Sandbox, c_compiler, product, skip};

/// How many kernels `host.c` launches.
pub const HOST_DISPATCHES: usize = 3;

/// Only the SDK needs these. No system has them, so a removed one is not found elsewhere.
pub const DW: Part = Part {
    key: "dw",
    soname: "librocm_sysdeps_dw.so.1",
    file_name: "librocm_sysdeps_dw.so.1.0.192",
    needs: &[ELF],
    source: "const char* llvm_owner(void) { return \"the SDK's\"; }",
    define: None,
};
pub const ELF: Part = Part {
    key: "elf",
    soname: "librocm_sysdeps_elf.so.1",
    file_name: "librocm_sysdeps_elf.so.1.0.192",
    needs: &[],
    source: "int elf_version;",
    define: None,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    /// `.so` → `.so.N` → the file.
    Chain,
    /// The same, without the development package's `.so`.
    ChainWithoutDevelopment,
    SonameOnly,
    /// `DT_NEEDED` is rewritten to match; sonames stay.
    UnversionedOnly,
    /// All three names, as separate files.
    Copies,
}

/// Directories are relative to the sandbox.
#[derive(Clone, Copy)]
pub struct Layout {
    pub host: &'static str,
    pub runtime: &'static str,
    pub sdk: &'static str,
    /// Where [`DW`] and [`ELF`] are.
    pub support: &'static str,
    pub aqlprofile: Option<&'static str>,
    pub definitions: Option<&'static str>,
    pub names: Names,
    /// The SDK's `RUNPATH`, or with `is_rpath` its `RPATH`.
    pub search_path: &'static str,
    pub is_rpath: bool,
    pub has_register: bool,
    pub sdk_part: Part,
    /// Empty files that mark the kind of install.
    pub markers: &'static [&'static str],
    pub on_path: Option<&'static str>,
}

pub struct Install {
    pub sandbox: Sandbox,
    pub layout: Layout,
}

impl Install {
    pub fn new(layout: Layout) -> Self {
        let install = Self {
            sandbox: Sandbox::new(),
            layout,
        };
        install.add(layout);
        install
    }

    /// Adds a ROCm to the sandbox.
    pub fn add(&self, layout: Layout) {
        for part in layout.runtime_parts() {
            self.place(&layout, part, layout.runtime, "$ORIGIN");
        }
        if layout.sdk != layout.runtime {
            self.place(&layout, Part::COMGR, layout.sdk, "");
        }
        if let Some(directory) = layout.aqlprofile {
            self.place(&layout, Part::AQLPROFILE, directory, "");
        }
        for part in [ELF, DW] {
            self.place(&layout, part, layout.support, "");
        }
        self.place(&layout, layout.sdk_part, layout.sdk, layout.search_path);
        for file in layout.markers.iter().chain(&layout.definitions) {
            fs::write(self.vacancy(file), "# present\n").unwrap();
        }
        let mut host = c_compiler();
        host.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/layouts/host.c"));
        host.args(["-ldl", "-o"]).arg(self.vacancy(layout.host));
        host.outcome().expect_success();
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.sandbox.path().canonicalize().unwrap().join(relative)
    }

    /// A path whose folder exists.
    pub fn vacancy(&self, relative: &str) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// Links a part; what it needs must have been placed before.
    fn place(&self, layout: &Layout, part: Part, directory: &str, search_path: &str) {
        let linked = |part: &Part| self.vacancy(&format!("objects/{}", part.key));
        let mut needs = part.needs.to_vec();
        needs.extend((part == layout.sdk_part).then_some(DW));
        let mut link = c_compiler();
        link.args(part.link_flags()).arg("-o").arg(linked(&part));
        if [DW, ELF].contains(&part) {
            let source = linked(&part).with_extension("c");
            fs::write(&source, part.source).unwrap();
            link.arg("-fPIC").arg(source);
        } else {
            link.arg(part.object());
        }
        link.args(needs.iter().map(linked));
        link.arg(format!("-Wl,-soname,{}", part.soname));
        if !search_path.is_empty() {
            let tags = if layout.is_rpath { "disable" } else { "enable" };
            link.arg(format!("-Wl,--{tags}-new-dtags,-rpath,{search_path}"));
        }
        link.outcome().expect_success();

        let mut bytes = fs::read(linked(&part)).unwrap();
        if layout.names == Names::UnversionedOnly {
            needs.iter().for_each(|need| drop_version(&mut bytes, need));
        }
        let at = |name| self.vacancy(&format!("{directory}/{name}"));
        let (bare, soname, full) = (part.unversioned_name(), part.soname, part.file_name);
        let (files, links): (&[_], &[_]) = match layout.names {
            Names::Chain => (&[full], &[(soname, full), (bare, soname)]),
            Names::ChainWithoutDevelopment => (&[full], &[(soname, full)]),
            Names::SonameOnly => (&[soname], &[]),
            Names::UnversionedOnly => (&[bare], &[]),
            Names::Copies => (&[bare, soname, full], &[]),
        };
        for &name in files {
            fs::write(at(name), &bytes).unwrap();
        }
        for &(name, target) in links {
            symlink(target, at(name)).unwrap();
        }
    }

    /// A library, by the name that its users ask for.
    pub fn library(&self, directory: &str, part: Part) -> PathBuf {
        self.path(directory).join(match self.layout.names {
            Names::UnversionedOnly => part.unversioned_name(),
            _ => part.soname,
        })
    }

    pub fn hip(&self) -> PathBuf {
        self.library(self.layout.runtime, Part::HIP)
    }

    /// The command, with no environment but what the layout is found by.
    pub fn rooftrace(&self, arguments: &[&str]) -> Command {
        let mut command = self.sandbox.rooftrace(arguments);
        command.env_clear();
        command.envs(self.layout.on_path.map(|bin| ("PATH", self.path(bin))));
        command
    }

    /// `rooftrace ARGUMENTS -- host HIP`.
    pub fn with_host(&self, arguments: &[&str]) -> Command {
        let mut command = self.rooftrace(arguments);
        command.arg("--").arg(self.path(self.layout.host));
        command.arg(self.hip());
        command
    }

    pub fn preloaded_host(&self) -> Command {
        let mut command = self.sandbox.command(self.path(self.layout.host));
        command.env_clear().arg(self.hip());
        command.envs(self.layout.on_path.map(|bin| ("PATH", self.path(bin))));
        command.env("LD_PRELOAD", &product().preload_library);
        command
    }

    /// Requires that the host's kernels were all recorded, by one SDK from `sdk_directory`.
    #[track_caller]
    pub fn expect_recorded(&self, outcome: Outcome, sdk_directory: &str) -> Outcome {
        let outcome = outcome.expect_success();
        let dispatches = self.sandbox.trace().dispatches.len();
        assert_eq!(dispatches, HOST_DISPATCHES, "{outcome}");
        let sdks = mapped(&outcome, "librocprofiler-sdk.so");
        let directories = Vec::from_iter(sdks.iter().filter_map(|sdk| sdk.parent()));
        assert_eq!(directories, [self.path(sdk_directory)], "{outcome}");
        fs::remove_dir_all(self.sandbox.output()).unwrap();
        outcome
    }

    /// Runs `test` while no name of `part` is in `directory`.
    pub fn without(&self, directory: &str, part: Part, test: impl FnOnce()) {
        let names = [part.unversioned_name(), part.soname, part.file_name];
        let moves = names.map(|name| {
            let aside = self.vacancy(&format!("aside/{name}"));
            (self.path(directory).join(name), aside)
        });
        let moved = Vec::from_iter(moves.iter().filter(|(a, b)| fs::rename(a, b).is_ok()));
        assert!(!moved.is_empty(), "{directory} has no {}", part.soname);
        test();
        for (home, aside) in moved {
            fs::rename(aside, home).unwrap();
        }
    }
}

impl Layout {
    /// Each comes after those that it needs.
    pub fn runtime_parts(&self) -> Vec<Part> {
        match self.has_register {
            true => vec![Part::REGISTER, Part::COMGR, Part::HSA, Part::HIP],
            false => vec![
                Part::COMGR,
                Part::HSA_WITHOUT_REGISTER,
                Part::HIP_WITHOUT_REGISTER,
            ],
        }
    }
}

/// Ends a `DT_NEEDED` string at its `.so`, as PyTorch's wheel builder does with patchelf.
fn drop_version(bytes: &mut [u8], need: &Part) {
    let soname = need.soname.as_bytes();
    let start = bytes.windows(soname.len()).position(|text| text == soname);
    bytes[start.unwrap() + need.unversioned_name().len()] = 0;
}

/// The files that the host had mapped, of those whose names start so.
pub fn mapped(outcome: &Outcome, name: &str) -> BTreeSet<PathBuf> {
    let lines = outcome.stdout.lines();
    let files = lines.filter_map(|line| line.strip_prefix("mapped "));
    let is_named = |file: &&str| file.rsplit('/').next().unwrap().starts_with(name);
    files.filter(is_named).map(PathBuf::from).collect()
}

/// A real ROCm would stand in for the files that a test removes.
pub fn machine_without_rocm() -> Option<()> {
    let outcome = Sandbox::new().rooftrace(&["doctor"]).outcome();
    let lacks = |name| outcome.stdout.contains(&format!("cannot find {name}"));
    match lacks("librocprofiler-sdk") && lacks("libamdhip64") {
        true => Some(()),
        false => skip("a machine with no ROCm installed"),
    }
}
