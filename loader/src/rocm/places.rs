//! The directories in which each kind of ROCm install keeps its libraries.

use std::cmp::Reverse;
use std::ffi::c_void;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::closure::origins;
use crate::name::{numbers, shown_name};
use crate::process;

/// Deep enough for `site-packages/_rocm_sdk_core/lib/rocm_sysdeps/lib`.
const MAX_PACKAGE_DEPTH: usize = 5;

/// The file that holds this code, and the executable.
pub(super) fn own_files(executable: Option<&Path>) -> Vec<(PathBuf, &'static str)> {
    let executable = executable
        .map(Path::to_owned)
        .or_else(|| env::current_exe().ok());
    let library =
        process::path_of(own_files as *const c_void).filter(|own| Some(own) != executable.as_ref());
    [
        (library, "beside rooftrace's library"),
        (executable, "beside the executable"),
    ]
    .into_iter()
    .filter_map(|(file, why)| Some((file?, why)))
    .collect()
}

/// The library directories of the install that `file` is part of.
pub(super) fn near(file: &Path) -> Vec<PathBuf> {
    let mut directories = Vec::new();
    for origin in origins(file) {
        directories.extend(prefix_libraries(&origin));
        let is_site = |directory: &&Path| shown_name(directory).ends_with("-packages");
        let mut above = origin.ancestors().take(MAX_PACKAGE_DEPTH);
        // `pip install --target` makes the same tree under any name.
        let site = above
            .find(is_site)
            .or(origin.parent().and_then(Path::parent));
        directories.extend(
            site.into_iter()
                .chain(origin.parent())
                .flat_map(wheel_libraries),
        );
        if let Some(prefix) = origin.parent() {
            directories.extend(python_libraries(prefix));
            directories.extend(spack_siblings(prefix));
        }
    }
    directories
}

/// `.`, `lib` and `../lib`, with their `lib64` twins.
pub(super) fn prefix_libraries(origin: &Path) -> Vec<PathBuf> {
    let prefixes = [Some(origin), origin.parent()].into_iter().flatten();
    [origin.to_owned()]
        .into_iter()
        .chain(prefixes.flat_map(lib_directories))
        .collect()
}

/// The library directories of an install, a bundle or a Python environment at `root`.
pub(super) fn within(root: &Path) -> Vec<PathBuf> {
    let mut directories = vec![root.to_owned()];
    directories.extend(lib_directories(root));
    let multiarch = children(&root.join("lib"), |name| {
        name.starts_with(env::consts::ARCH) && name.contains("-linux-")
    });
    directories.extend(multiarch);
    let cores = children(root, |name| {
        name.starts_with("core-") && !name.starts_with("core-asan")
    });
    directories.extend(cores.iter().flat_map(|core| lib_directories(core)));
    directories.extend(wheel_libraries(root));
    directories.extend(python_libraries(root));
    directories
}

fn lib_directories(prefix: &Path) -> Vec<PathBuf> {
    ["lib", "lib64"]
        .map(|name| prefix.join(name))
        .into_iter()
        .filter(|d| is_trusted_directory(d))
        .collect()
}

/// PyTorch's own copy comes first: where it has one, that is the ROCm that it runs on.
fn wheel_libraries(site_packages: &Path) -> Vec<PathBuf> {
    ["torch", "_rocm_sdk_core", "_rocm_sdk_devel"]
        .into_iter()
        .flat_map(|package| {
            children(site_packages, |name| {
                name == package || (package != "torch" && name.starts_with(package))
            })
        })
        .flat_map(|package| lib_directories(&package))
        .collect()
}

/// The wheels of the virtual or conda environment at `prefix`.
fn python_libraries(prefix: &Path) -> Vec<PathBuf> {
    if !["pyvenv.cfg", "conda-meta"]
        .iter()
        .any(|marker| prefix.join(marker).exists())
    {
        return Vec::new();
    }
    lib_directories(prefix)
        .iter()
        .flat_map(|lib| children(lib, |name| name.starts_with("python3")))
        .flat_map(|python| wheel_libraries(&python.join("site-packages")))
        .collect()
}

/// Spack gives each package a prefix of its own, named `<package>-<version>-<hash>`.
fn spack_siblings(prefix: &Path) -> Vec<PathBuf> {
    let Some(tree) = prefix.parent().filter(|_| prefix.join(".spack").is_dir()) else {
        return Vec::new();
    };
    let version = |prefix: &Path| shown_name(prefix).rsplit('-').nth(1).map(str::to_owned);
    let siblings = children(tree, |name| {
        ["rocprofiler-sdk-", "aqlprofile-", "hsa-amd-aqlprofile-"]
            .iter()
            .any(|p| name.starts_with(p))
    });
    let (mut siblings, others): (Vec<_>, Vec<_>) =
        (siblings.into_iter()).partition(|sibling| version(sibling) == version(prefix));
    siblings.extend(others);
    siblings
        .iter()
        .flat_map(|sibling| lib_directories(sibling))
        .collect()
}

/// Nix shells and profiles, and environment modules, show their SDK only by its command. The Nix
/// store itself is not scanned, as any user can add to it.
pub(super) fn beside_rocprofv3() -> Vec<PathBuf> {
    let path = process::variable("PATH").unwrap_or_default();
    env::split_paths(&path)
        .filter(|directory| directory.is_absolute())
        .map(|directory| directory.join("rocprofv3"))
        .find(|command| command.is_file())
        .map_or_else(Vec::new, |command| near(&command))
}

/// `rocm`, then each `rocm-X.Y.Z`, newest first.
pub(super) fn standard_installs(opt: &Path) -> Vec<PathBuf> {
    let mut prefixes = vec![opt.join("rocm")];
    prefixes.extend(children(opt, |name| {
        name.starts_with("rocm") && name != "rocm"
    }));
    let mut directories = vec![opt.join("rocm/lib")];
    directories.extend(
        prefixes
            .iter()
            .flat_map(|prefix| within(prefix).split_off(1)),
    );
    directories
}

/// The subdirectories whose names match, highest version first.
fn children(parent: &Path, matches: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let mut children: Vec<_> = entries
        .filter(|entry| entry.file_name().to_str().is_some_and(&matches))
        .map(|entry| entry.path())
        .filter(|child| is_trusted_directory(child))
        .collect();
    children.sort_by_cached_key(|child| (Reverse(numbers(&shown_name(child))), child.clone()));
    children
}

/// Anyone can create `/tmp/lib`, which is the `../lib` of a program unpacked in `/tmp`.
fn is_trusted_directory(directory: &Path) -> bool {
    let is_open_to_all =
        |parent: &Path| parent.metadata().is_ok_and(|m| m.mode() & 0o1002 == 0o1002);
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    let is_ours = || {
        directory
            .symlink_metadata()
            .is_ok_and(|m| [0, user].contains(&m.uid()))
    };
    directory.is_dir() && (!directory.parent().is_some_and(is_open_to_all) || is_ours())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_install_comes_first_and_then_the_newest() {
        let opt = tempfile::tempdir().unwrap();
        let expected = [
            "rocm",
            "rocm/core-7.13",
            "rocm/core-7.9",
            "rocm-7.10.0",
            "rocm-7.2.0",
        ]
        .map(|prefix| opt.path().join(prefix).join("lib"));
        let ignored = ["rocm/core-asan-7.13/lib", "other/lib"].map(|name| opt.path().join(name));
        for directory in expected.iter().chain(&ignored) {
            fs::create_dir_all(directory).unwrap();
        }
        let mut found = standard_installs(opt.path());
        found.dedup();
        assert_eq!(found, expected);
    }
}
