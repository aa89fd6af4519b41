//! AMD's libraries, rearranged as wheels and bundles have them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use rooftrace_tests::{Outcome, Part, Run, product};

use crate::stack::{Stack, compile, decode, decode_source};

/// Opens each library privately, in order, and runs the last one's `main`.
const PYTHON: &str = "import ctypes, sys
libraries = [ctypes.CDLL(path) for path in sys.argv[1:]]
sys.exit(libraries[-1].main(2, (ctypes.c_char_p * 3)(b'decode', b'2', None)))";

/// A shell function that lists a library and all that it needs.
const NEEDS: &str =
    r#"needs() { echo "$1"; LD_PRELOAD= ldd "$1" | awk '$3 ~ "^/" { print $3 }'; }"#;

/// The libraries of that name that were initialised, from the output of `LD_DEBUG=libs`.
fn loaded(stack: &Stack, name: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(stack.sandbox.path())
        .unwrap()
        .map(|file| file.unwrap().path());
    let logs = files.filter(|file| file.file_stem().unwrap() == "linker");
    let log: String = logs.map(|log| fs::read_to_string(log).unwrap()).collect();
    let lines = log.lines();
    let files = lines.filter_map(|line| Some(Path::new(line.split_once("calling init: ")?.1)));
    let is_named = |file: &&Path| {
        file.file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .starts_with(name)
    };
    let files: BTreeSet<_> = files.filter(is_named).map(Path::to_owned).collect();
    files.into_iter().collect()
}

#[track_caller]
fn expect_recorded_from(stack: &Stack, outcome: Outcome, directory: &str) {
    stack.expect_whole_decode(&outcome);
    let directory = stack.sandbox.path().canonicalize().unwrap().join(directory);
    for name in ["librocprofiler-sdk.so", "libamdhip64.so"] {
        let files = loaded(stack, name);
        let directories = Vec::from_iter(files.iter().filter_map(|file| file.parent()));
        assert_eq!(directories, [&directory], "{name}");
    }
    outcome.expect_success();
}

/// Copies the install's libraries into a wheel, and runs decode from Python on those.
fn in_wheel(directory: &str, name_of_copy: &str, environment: &str) {
    let stack = Stack::first();
    let library = compile("libdecode.so", &decode_source(), &["-shared", "-fPIC"]);
    fs::write(stack.sandbox.path().join("decode.py"), PYTHON).unwrap();
    let script = format!(
        r#"{NEEDS}
        mkdir -p {directory}
        for library in librocprofiler-sdk.so.1 libamdhip64.so.7; do
            for file in $(needs "$ROCM/lib/$library" | grep "^$ROCM"); do
                name=${{file##*/}}; cp -L "$file" "{directory}/{name_of_copy}"
            done
        done
        W=$PWD/{directory}
        "$ROOFTRACE" run -- env {environment} LD_DEBUG=libs LD_DEBUG_OUTPUT=linker python3 decode.py \
            "$W"/librocprofiler-register.so* "$W"/libhsa-runtime64.so* "$W"/libamdhip64.so* "$1""#
    );
    expect_recorded_from(&stack, stack.shell(&script, &[&library]), directory);
}

#[test]
#[ignore = "needs the real stack"]
fn a_wheel_with_sonames_only() {
    let environment = "-u LD_LIBRARY_PATH -u ROCM_PATH";
    in_wheel("site-packages/_rocm_sdk_core/lib", "$name", environment);
}

#[test]
#[ignore = "needs the real stack"]
fn a_wheel_with_unversioned_names_beside_a_system_copy() {
    let environment = r#"LD_LIBRARY_PATH="$ROCM/lib" ROCM_PATH="$ROCM""#;
    in_wheel("site-packages/torch/lib", "${name%.so*}.so", environment);
}

#[test]
#[ignore = "needs the real stack"]
fn a_bundle_that_was_moved() {
    let stack = Stack::first();
    let script = format!(
        r#"{NEEDS}
        mkdir dist
        cp -L "$1" $(needs "$ROCM/lib/libamdhip64.so.7" | grep -vE '/lib(c|m|gcc_s|stdc..)\.so') dist
        unset LD_LIBRARY_PATH ROCM_PATH
        "$ROOFTRACE" bundle dist --sdk "$ROCM"
        mv dist moved
        "$ROOFTRACE" bundle moved --check
        "$ROOFTRACE" doctor --root moved
        LD_DEBUG=libs LD_DEBUG_OUTPUT=linker LD_PRELOAD="$PWD/moved/librooftrace_preload.so $LD_PRELOAD" moved/decode 2"#
    );
    let outcome = stack.shell(&script, &[&decode()]);
    assert!(outcome.stdout.contains("Recording would work"), "{outcome}");
    expect_recorded_from(&stack, outcome, "moved");
}

#[test]
#[ignore = "needs the real stack"]
fn a_distributions_runtime_without_register() {
    let Some(stack) = Stack::first().stock() else {
        return;
    };
    stack.expect_whole_decode(&stack.record(&decode(), "2").expect_success());
    let doctor = stack.rooftrace(&["doctor", "--"]).arg(decode()).outcome();
    let doctor = doctor.expect_success();
    assert!(doctor.stdout.contains("through HSA_TOOLS_LIB"), "{doctor}");
}

#[test]
#[ignore = "needs the real stack"]
fn a_second_client_loses_nothing_in_either_order() {
    for libraries in ["$1 $2", "$2 $1"] {
        let stack = Stack::first();
        // The simulation's client uses only the real SDK's ABI.
        let client = stack.sandbox.rocm().library(Part::OTHER_CLIENT);
        let copy = stack.sandbox.path().join(Part::OTHER_CLIENT.soname);
        fs::copy(client, &copy).unwrap();
        let script =
            format!(r#"LD_LIBRARY_PATH="$ROCM/lib" LD_PRELOAD="{libraries} $LD_PRELOAD" "$3" 2"#);
        let outcome = stack.shell(&script, &[&product().preload_library, &copy, &decode()]);
        stack.expect_whole_decode(&outcome);
        let is_told = outcome.stdout.contains("other client: 21 dispatches");
        assert!(is_told, "{outcome}");
    }
}
