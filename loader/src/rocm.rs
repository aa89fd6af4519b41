//! Finds ROCm's libraries in every kind of install.

mod counting;
mod gpu;
mod places;

use std::path::{Path, PathBuf};

pub use counting::{counter_definitions, prepare_counting};
pub use gpu::{Obstacle, ObstacleKind, gpu_obstacles, why_no_gpu};

use crate::elf::Elf;
use crate::name::{self, shown};
use crate::search::{Advice, files_of};
use crate::{Error, Library, Search, closure, process};

const SDK: &str = "librocprofiler-sdk";
const SDK_MAJOR: u64 = 1;
const REGISTER: &str = "librocprofiler-register";
const AQLPROFILE: &str = "libhsa-amd-aqlprofile64";
const PRELOAD: &str = "librooftrace_preload";
const RUNTIMES: [&str; 2] = ["libamdhip64", "libhsa-runtime64"];

/// Opens rocprofiler-sdk 1.x, or returns the copy that the process has mapped.
///
/// `explicit` is the value of `ROOFTRACE_SDK`, and `runtime` the HIP or HSA library in use; see
/// [`sdk_search`].
pub fn open_sdk(explicit: Option<&Path>, runtime: Option<&Path>) -> Result<Library, Error> {
    let search = sdk_search(explicit, runtime);
    let was_mapped = Library::mapped(SDK).is_some();
    let mut sdk = search.open()?;
    if let Some(explicit) = explicit.filter(|_| was_mapped) {
        let chosen = search.resolve()?;
        if !is_same_install(chosen.path(), sdk.path()) {
            return Err(second_sdk(explicit, sdk.path()));
        }
    }
    // rocprofiler-register and PyTorch ask for the unversioned name. Unanswered, that aborts in a
    // wheel, and maps a second SDK elsewhere.
    if let Err(cause) = sdk.answer_to(format!("{SDK}.so").as_ref()) {
        sdk.passed_over.push(format!(
            "{SDK}.so could not be made a name for the SDK: {cause}"
        ));
    }
    Ok(sdk)
}

/// Flat bundles hold one library as several files.
fn is_same_install(a: &Path, b: &Path) -> bool {
    let is_same = crate::elf::is_same_file;
    is_same(a, b)
        || a.parent()
            .zip(b.parent())
            .is_some_and(|(a, b)| is_same(a, b))
}

fn second_sdk(explicit: &Path, mapped: &Path) -> Error {
    Error::new(
        format!(
            "ROOFTRACE_SDK is {}, but this program has loaded {}",
            shown(explicit),
            shown(mapped)
        ),
        vec!["a second SDK would receive nothing, so it is never loaded".into()],
        "unset ROOFTRACE_SDK to use the program's own".into(),
    )
}

/// Opens any of ROCm's libraries, such as `libhiprtc`, in the same order of places as the SDK.
pub fn open(stem: &str) -> Result<Library, Error> {
    search(stem, None, None).open()
}

/// The search for rocprofiler-sdk 1.x.
pub fn sdk_search(explicit: Option<&Path>, runtime: Option<&Path>) -> Search {
    let mut search = search(SDK, explicit, runtime).major(SDK_MAJOR);
    search.advice.install = Some(match explicit {
        Some(_) => "set ROOFTRACE_SDK to the librocprofiler-sdk.so.1 of ROCm 7.0 or later, or to \
                    its folder; or unset it"
            .into(),
        None => "install rocprofiler-sdk from ROCm 7.0 or later, or set ROOFTRACE_SDK to its \
                 folder; `rooftrace bundle DIR` adds it to a release folder"
            .into(),
    });
    search
}

/// The search for one of ROCm's libraries.
///
/// If `explicit`, a file or an install, is given, nothing else is tried. Otherwise the order is:
/// beside `runtime` (by default the mapped HIP or HSA library), beside this code and the
/// executable, `ROCM_PATH`, the system linker, the active environment, `/opt/rocm*`.
pub fn search(stem: &str, explicit: Option<&Path>, runtime: Option<&Path>) -> Search {
    let runtimes: Vec<_> = match runtime {
        Some(runtime) => vec![runtime.to_owned()],
        None => mapped_runtimes(),
    };
    let mut search = Search::new(stem);
    search.private_directories = ["rocm_sysdeps/lib", "llvm/lib"].map(PathBuf::from).into();
    search.advice = Advice {
        install: Some(format!(
            "install ROCm with its {}, or set ROCM_PATH to it",
            name::stem_of(stem)
        )),
        where_to_get: Some(where_to_get),
    };
    let Some(explicit) = explicit else {
        return places::add_all(search, &runtimes);
    };
    let (mut search, home) = if explicit.is_dir() {
        let home = places::within(explicit);
        (
            home.iter()
                .fold(search, |search, dir| search.directory(dir, "as requested")),
            home,
        )
    } else {
        (
            search.file(explicit, "as requested"),
            places::near(explicit),
        )
    };
    let beside_runtime: Vec<_> = runtimes
        .iter()
        .flat_map(|runtime| places::near(runtime))
        .collect();
    search.last_resorts = [home, beside_runtime].concat();
    search
}

fn mapped_runtimes() -> Vec<PathBuf> {
    let mapped = process::mapped();
    let first = |stem| mapped.iter().find(|object| object.is(stem));
    RUNTIMES
        .into_iter()
        .filter_map(first)
        .map(|object| object.path())
        .collect()
}

fn where_to_get(file_name: &str) -> Option<&'static str> {
    let stem = name::stem_of(file_name);
    Some(match stem {
        AQLPROFILE => {
            "this SDK needs aqlprofile even for tracing: it is in AMD's hsa-amd-aqlprofile package \
             (Debian: libhsa-amd-aqlprofile64-1), and SDK 1.3.2 has it built in"
        }
        "libamd_comgr" => "libamd_comgr is in ROCm's comgr package",
        REGISTER => "librocprofiler-register is in ROCm's rocprofiler-register package",
        "libdw" | "libelf" => "libdw and libelf are part of elfutils",
        "libdrm" | "libdrm_amdgpu" => "libdrm and libdrm_amdgpu are your distribution's packages",
        _ if stem.starts_with("librocm_sysdeps_") => {
            "librocm_sysdeps_* are in lib/rocm_sysdeps/lib of the ROCm that the SDK came from"
        }
        _ => return None,
    })
}

/// Whether a HIP or HSA library was built with rocprofiler-register, or `None` if it cannot be
/// read. One built without it announces itself only through `HSA_TOOLS_LIB`.
pub fn links_register(runtime: &Path) -> Option<bool> {
    links(runtime, REGISTER)
}

fn links(library: &Path, stem: &str) -> Option<bool> {
    let elf = Elf::read(library, None).ok()?;
    let is_stem = |needed: &Path| {
        needed
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(stem.as_bytes()))
    };
    Some(elf.needed.iter().any(|needed| is_stem(needed.as_ref())))
}

/// `librooftrace_preload.so`, if it is mapped, or installed beside this code or the executable.
pub fn find_preload_library() -> Option<PathBuf> {
    if let Some(library) = Library::mapped(PRELOAD) {
        return Some(library.path().to_owned());
    }
    let architecture = process::architecture();
    places::own_files()
        .iter()
        .flat_map(|(file, _)| closure::origins(file))
        .flat_map(|origin| places::prefix_libraries(&origin))
        .flat_map(|directory| files_of(PRELOAD, &directory))
        .find(|path| Elf::read(path, architecture).is_ok())
}
