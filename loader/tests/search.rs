//! Searches among real shared objects. The tests share a process, so each has names of its own.

use std::ffi::{CStr, CString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use rooftrace_loader::{Library, Search, path_of, rocm};
use tempfile::tempdir;

/// Builds `path`, whose function `<name>` returns `value` plus what each of `needs` returns.
/// `name` is the file's name without `lib` and `.so*`.
fn build(path: &Path, soname: &str, value: i32, needs: &[&Path], flags: &[&str]) -> PathBuf {
    let function = |path: &Path| {
        let name = path.file_name().unwrap().to_str().unwrap();
        name[3..name.find(".so").unwrap()].replace('-', "_")
    };
    let declarations: String = needs
        .iter()
        .map(|n| format!("int {}(void);", function(n)))
        .collect();
    let calls: String = needs
        .iter()
        .map(|n| format!(" + {}()", function(n)))
        .collect();
    let scratch = tempdir().unwrap();
    let source = scratch.path().join("library.c");
    let name = function(path);
    fs::write(
        &source,
        format!("{declarations} int {name}(void) {{ return {value}{calls}; }}"),
    )
    .unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o"])
        .arg(path)
        .arg(source)
        .args(needs)
        .args(flags);
    assert!(
        cc.arg(format!("-Wl,-soname,{soname}"))
            .status()
            .unwrap()
            .success()
    );
    path.to_owned()
}

fn plain(path: PathBuf, value: i32, needs: &[&Path]) -> PathBuf {
    build(
        &path,
        path.file_name().unwrap().to_str().unwrap(),
        value,
        needs,
        &[],
    )
}

fn call(library: &Library, name: &CStr) -> i32 {
    let address = library.symbol(name).unwrap().as_ptr();
    // SAFETY: `build` gives every function this type.
    unsafe { std::mem::transmute::<*mut _, extern "C" fn() -> i32>(address)() }
}

fn in_directory(stem: &str, directory: &Path) -> Search {
    Search::new(stem).directory(directory, "under test")
}

#[test]
fn names_are_tried_unversioned_then_by_soname_then_highest_first() {
    let root = tempdir().unwrap();
    let built = plain(root.path().join("built/liborder.so.1"), 1, &[]);
    let order = ["so", "so.1", "so.1.13.0", "so.1.2.0"]
        .map(|end| root.path().join(format!("liborder.{end}")));
    let leftovers = [
        "liborder.so.1.dpkg-new",
        "liborder-tool.so",
        "liborder.so.debug",
    ];
    for path in order
        .iter()
        .cloned()
        .chain(leftovers.map(|name| root.path().join(name)))
    {
        fs::copy(&built, path).unwrap();
    }
    let search = in_directory("liborder", root.path());
    for path in &order {
        assert_eq!(search.resolve().unwrap().path(), path);
        fs::remove_file(path).unwrap();
    }
    assert_eq!(
        search.resolve().unwrap_err().summary(),
        "cannot find liborder.so"
    );
}

#[test]
fn each_kind_of_unusable_file_is_passed_over_with_its_reason() {
    let root = tempdir().unwrap();
    let good = plain(root.path().join("good/libmixed.so.1"), 5, &[]);
    let bytes = fs::read(&good).unwrap();
    let old = fs::read(plain(root.path().join("old/libmixed.so.0"), 0, &[])).unwrap();
    let mut foreign = bytes.clone();
    foreign[18..20].copy_from_slice(&224u16.to_ne_bytes());
    type Make<'a> = &'a dyn Fn(&Path) -> std::io::Result<()>;
    let cases: [(Make, &str); 9] = [
        (
            &|at| fs::write(at, &old),
            "is version 0.x, but 1.x is needed",
        ),
        (
            &|at| fs::write(at, &foreign),
            "AMD GPU, but this process is",
        ),
        (
            &|at| fs::write(at, &bytes[..2048]),
            "is cut short: 2048 bytes of at least",
        ),
        (&|at| fs::write(at, b""), "is cut short: 0 bytes"),
        (
            &|at| fs::write(at, b"libmixed.so.1"),
            "is a text file, not a library: \"libmixed.so.1\"",
        ),
        (&|at| fs::write(at, [0; 100]), "is not an ELF file"),
        (
            &|at| symlink("gone\x1b[2J", at),
            "is a dangling link to gone\\u{1b}[2J",
        ),
        (
            &|at| symlink("libmixed.so", at),
            "is a dangling link to libmixed.so",
        ),
        (
            &|at| Command::new("mkfifo").arg(at).status().map(drop),
            "is not a regular file",
        ),
    ];
    let mut search = Search::new("libmixed").major(1);
    for (index, (make, _)) in cases.iter().enumerate() {
        let directory = root.path().join(index.to_string());
        fs::create_dir(&directory).unwrap();
        make(&directory.join("libmixed.so")).unwrap();
        search = search.directory(directory, "under test");
    }
    let error = search.open().unwrap_err().to_string();
    let library = search
        .directory(root.path().join("good"), "last")
        .open()
        .unwrap();
    assert_eq!(call(&library, c"mixed"), 5);
    assert_eq!(library.passed_over().len(), cases.len());
    for (line, (_, reason)) in library.passed_over().iter().zip(cases) {
        assert!(line.contains(reason), "{line}");
        assert!(error.contains(line), "{error}");
    }
}

#[test]
fn dependencies_that_the_linker_would_miss_are_opened_privately() {
    let root = tempdir().unwrap();
    let leaf = plain(root.path().join("other/libleaf.so.2"), 100, &[]);
    let inner = plain(root.path().join("lib/libinner.so.1"), 20, &[&leaf]);
    plain(root.path().join("lib/libouter.so.1"), 3, &[&inner]);

    let search = in_directory("libouter", &root.path().join("lib"));
    let error = search.open().unwrap_err();
    assert!(
        error
            .summary()
            .ends_with("lacks libleaf.so.2 (needed by libinner.so.1)"),
        "{error}"
    );
    assert!(error.fix().starts_with("install libleaf.so.2"), "{error}");
    assert!(Library::mapped("libinner").is_none());

    let library = search
        .directory(root.path().join("other"), "second")
        .open()
        .unwrap();
    assert_eq!(call(&library, c"outer"), 123);
    assert_eq!(
        path_of(library.symbol(c"leaf").unwrap().as_ptr()),
        Some(leaf)
    );
    // SAFETY: the name is terminated.
    assert!(unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"leaf".as_ptr()) }.is_null());
}

#[test]
fn rpath_is_inherited_and_runpath_is_not() {
    for (tags, is_inherited) in [("--disable-new-dtags", true), ("--enable-new-dtags", false)] {
        let root = tempdir().unwrap();
        let far = plain(root.path().join("deps/libfar.so.1"), 0, &[]);
        let near = plain(root.path().join("deps/libnear.so.1"), 0, &[&far]);
        // Longer than any file name, as Spack writes them.
        let flag = format!(
            "-Wl,{tags},-rpath,/{}:${{ORIGIN}}/deps",
            ["none"; 2000].join(":/")
        );
        build(
            &root.path().join("libtop.so.1"),
            "libtop.so.1",
            0,
            &[&near],
            &[&flag],
        );
        let resolved = in_directory("libtop", root.path()).resolve().unwrap();
        let found = |path| {
            resolved
                .dependencies()
                .iter()
                .find(|d| d.path() == path)
                .unwrap()
        };
        assert!(found(&near).is_found_by_linker());
        assert_eq!(found(&far).is_found_by_linker(), is_inherited);
    }
}

#[test]
fn a_cut_dependency_on_the_rpath_never_reaches_the_linker() {
    let root = tempdir().unwrap();
    let whole = plain(root.path().join("whole/libpart.so.1"), 40, &[]);
    let cut = root.path().join("libpart.so.1");
    fs::write(&cut, &fs::read(&whole).unwrap()[..1500]).unwrap();
    build(
        &root.path().join("libuser.so.1"),
        "libuser.so.1",
        2,
        &[&whole],
        &["-Wl,-rpath,$ORIGIN"],
    );

    let search = in_directory("libuser", root.path());
    let error = search.open().unwrap_err().to_string();
    assert!(
        error.contains(&format!("{} is cut short", cut.display())),
        "{error}"
    );
    let library = search
        .directory(root.path().join("whole"), "second")
        .open()
        .unwrap();
    assert_eq!(call(&library, c"user"), 42);
    assert!(library.passed_over()[0].contains("is cut short"));
}

#[test]
fn a_dependency_renamed_away_from_its_soname_is_still_found() {
    let root = tempdir().unwrap();
    let renamed = plain(root.path().join("librenamed.so"), 0, &[]);
    plain(root.path().join("libwheel.so.1"), 1, &[&renamed]);
    build(&renamed, "librenamed.so.3", 8, &[], &[]);
    let library = in_directory("libwheel", root.path()).open().unwrap();
    assert_eq!(call(&library, c"wheel"), 9);
    assert_eq!(Library::mapped("librenamed").unwrap().path(), renamed);
}

#[test]
fn a_candidate_that_the_linker_refuses_leaves_nothing_mapped() {
    let root = tempdir().unwrap();
    let first = plain(root.path().join("a/libhelp.so.1"), 10, &[]);
    let unresolved = root.path().join("unresolved.c");
    fs::write(&unresolved, "extern int absent; int *pointer = &absent;").unwrap();
    let flags = [unresolved.to_str().unwrap()];
    build(
        &root.path().join("a/libpicky.so.1"),
        "libpicky.so.1",
        1,
        &[&first],
        &flags,
    );
    let second = plain(root.path().join("b/libhelp.so.1"), 20, &[]);
    plain(root.path().join("b/libpicky.so.1"), 2, &[&second]);

    let search =
        in_directory("libpicky", &root.path().join("a")).directory(root.path().join("b"), "second");
    let library = search.open().unwrap();
    assert_eq!(call(&library, c"picky"), 22);
    assert!(
        library.passed_over()[0].contains("absent"),
        "{:?}",
        library.passed_over()
    );
}

#[test]
fn a_mapped_copy_is_the_only_candidate() {
    let root = tempdir().unwrap();
    let first = build(
        &root.path().join("a/libonce.so"),
        "libonce.so.1",
        1,
        &[],
        &[],
    );
    plain(root.path().join("b/libonce.so.2"), 2, &[]);
    in_directory("libonce", &root.path().join("a"))
        .open()
        .unwrap();
    fs::remove_file(&first).unwrap();

    let elsewhere = in_directory("libonce", &root.path().join("b"));
    assert_eq!(elsewhere.open().unwrap().path(), first);
    let error = elsewhere.major(2).open().unwrap_err();
    assert!(error.summary().contains("has loaded"), "{error}");
    assert!(
        error
            .summary()
            .ends_with("is version 1.x, but 2.x is needed"),
        "{error}"
    );
}

#[test]
fn system_libraries_are_found_with_their_closure() {
    let resolved = Search::new("libgcc_s").system().resolve().unwrap();
    let is_libc = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b"libc.");
    assert!(
        resolved
            .dependencies()
            .iter()
            .any(|dependency| is_libc(dependency.name()))
    );
    assert_eq!(path_of(plain as *const _), std::env::current_exe().ok());
    assert_eq!(path_of(std::ptr::null()), None);
}

#[test]
fn a_wheels_sdk_answers_to_its_unversioned_name_and_no_second_is_opened() {
    let root = tempdir().unwrap();
    let site = root.path().join("site-packages");
    let dw = plain(
        site.join("_rocm_sdk_core/lib/rocm_sysdeps/lib/librocm_sysdeps_dw.so.1"),
        6,
        &[],
    );
    let sdk = plain(
        site.join("_rocm_sdk_core/lib/librocprofiler-sdk.so.1"),
        1,
        &[&dw],
    );
    let other = plain(root.path().join("other/librocprofiler-sdk.so.1"), 0, &[]);

    let error = rocm::open_sdk(Some(&dw), None).unwrap_err();
    assert!(
        error
            .summary()
            .ends_with("is another library, librocm_sysdeps_dw.so.1"),
        "{error}"
    );
    let runtime = site.join("_rocm_sdk_libraries/lib/libamdhip64.so.7");
    let library = rocm::open_sdk(None, Some(&runtime)).unwrap();
    assert_eq!(
        (library.path(), library.passed_over()),
        (sdk.as_path(), &[][..])
    );

    let bare = CString::new("librocprofiler-sdk.so").unwrap();
    let full = CString::new(sdk.to_str().unwrap()).unwrap();
    // SAFETY: the names are terminated, and the handle is checked.
    let by_bare_name = unsafe {
        let handle = libc::dlopen(bare.as_ptr(), libc::RTLD_NOW);
        // The HSA runtime looks for symbols only in the very library that a name gives it.
        assert_eq!(handle, libc::dlopen(full.as_ptr(), libc::RTLD_NOW));
        assert!(!handle.is_null());
        libc::dlsym(handle, c"rocprofiler_sdk".as_ptr())
    };
    assert_eq!(path_of(by_bare_name), Some(sdk.clone()));
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    assert!(!maps.lines().any(|line| line.contains("rwx")), "{maps}");

    assert_eq!(rocm::open_sdk(Some(&site), None).unwrap().path(), sdk);
    let error = rocm::open_sdk(Some(&other), None).unwrap_err();
    assert!(error.fix().starts_with("unset ROOFTRACE_SDK"), "{error}");
}
