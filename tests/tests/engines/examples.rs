//! The examples, built as a user would build them, on the simulated ROCm.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::OnceLock;

use rooftrace_tests::{Flavour, Outcome, Run, Sandbox, rocm, tool};

use crate::child::{as_child, run_child};
use crate::support::{STRICT, checkout, on_rocm, prefix, scratch};

#[path = "../../../examples/src/bin/decode.rs"]
mod decode_rust;

const FLAVOURS: [Flavour; 2] = [Flavour::Current, Flavour::WithoutRegister];

/// Gives the simulation's header the names of HIP's.
fn hip_headers(folder: &Path) {
    let header = rocm(Flavour::Current).include().join("rocsim.h");
    let text = format!("#include {header:?}\n#define hipStreamCaptureModeGlobal 0\n");
    fs::create_dir_all(folder.join("include/hip")).unwrap();
    for name in ["hip_runtime_api.h", "hiprtc.h"] {
        fs::write(folder.join("include/hip").join(name), &text).unwrap();
    }
}

fn built(name: &str) -> Option<PathBuf> {
    static BUILD: OnceLock<PathBuf> = OnceLock::new();
    let (cmake, _) = (tool("cmake")?, tool("g++")?);
    let build = BUILD.get_or_init(|| {
        let build = scratch("examples");
        hip_headers(&build);
        let prefixes = [prefix(), &build, rocm(Flavour::Current).root()].map(Path::to_string_lossy);
        let mut configure = Command::new(&cmake);
        configure.arg("-S").arg(checkout().join("examples"));
        configure.arg("-B").arg(&build);
        configure.arg(format!("-DCMAKE_PREFIX_PATH={}", prefixes.join(";")));
        for (language, standard) in [("C", "c11"), ("CXX", "c++11")] {
            let strict = STRICT.join(" ");
            configure.arg(format!("-DCMAKE_{language}_FLAGS=-std={standard} {strict}"));
        }
        configure.outcome().expect_success();
        let mut compile = Command::new(&cmake);
        compile.arg("--build").arg(&build);
        compile.outcome().expect_success();
        build
    });
    Some(build.join(name))
}

/// Three steps of 64 values through 128, in f32.
#[track_caller]
fn expect_three_steps(sandbox: &Sandbox, outcome: Outcome) {
    let outcome = outcome.expect_success();
    let trace = format!("trace: {}", sandbox.trace_file().display());
    for text in ["norm (decode)", "ffn (decode)", &trace] {
        assert!(outcome.stdout.contains(text), "no {text:?}: {outcome}");
    }
    let report = sandbox.report();
    let norm = (4 * 64 + 2, 4 * 3 * 64);
    let ffn = (4 * 64 * 128 + 128, 4 * (2 * 64 * 128 + 2 * 64 + 4 * 128));
    for (name, kernels, (flops, bytes)) in [("norm", 1, norm), ("ffn", 3, ffn)] {
        let op = report.op(name);
        let found = [
            &op["calls"],
            &op["dispatches"],
            &op["flops"],
            &op["bytes"]["memory"],
        ];
        let expected = [1, kernels, flops, bytes].map(|each| Some(3.0 * f64::from(each)));
        assert_eq!(
            found.map(|value| value.as_f64()),
            expected,
            "{name}: {outcome}"
        );
    }
    assert_eq!(report.total("dispatches"), 12);
    assert_eq!(report["complete"], true);
    let trace = sandbox.trace();
    let mut pairs: Vec<_> = trace.by_op_and_kernel().into_keys().collect();
    pairs.retain(|(_, kernel)| !kernel.starts_with("__amd_rocclr"));
    assert_eq!(
        pairs,
        [("ffn", "matvec"), ("ffn", "relu"), ("norm", "rms_norm")]
    );
}

fn check_everywhere(run: impl Fn(&Sandbox, bool) -> Outcome) {
    for flavour in FLAVOURS {
        for is_under_run in [false, true] {
            println!("{flavour:?}, under run: {is_under_run}");
            let sandbox = Sandbox::with(flavour);
            expect_three_steps(&sandbox, run(&sandbox, is_under_run));
        }
    }
}

fn check_program(name: &str) {
    if let Some(program) = built(name) {
        check_everywhere(|sandbox, is_under_run| {
            on_rocm(sandbox, &program, is_under_run).outcome()
        });
    }
}

#[test]
fn rust() {
    as_child(|| assert_eq!(decode_rust::main(), ExitCode::SUCCESS));
    check_everywhere(run_child);
}

#[test]
fn c() {
    check_program("decode-c");
}

#[test]
fn c_linked_statically() {
    check_program("decode-c-static");
}

#[test]
fn cpp_with_a_graph() {
    check_program("decode-cpp");
}

#[test]
fn cpp_with_a_graph_linked_statically() {
    check_program("decode-cpp-static");
}

#[test]
fn a_plain_program_is_recorded_by_preloading() {
    let Some(program) = built("plain") else {
        return;
    };
    for flavour in FLAVOURS {
        let sandbox = Sandbox::with(flavour);
        let mut command = on_rocm(&sandbox, &program, false);
        command.env("LD_PRELOAD", prefix().join("lib/librooftrace_preload.so"));
        command.outcome().expect_success();
        let report = sandbox.report();
        for (kernel, dispatches) in [("rms_norm", 3), ("matvec", 6), ("relu", 3)] {
            assert_eq!(report.kernel(kernel)["dispatches"], dispatches);
        }
    }
}

#[test]
fn a_static_program_is_told_when_it_needs_the_preload_library() {
    let Some(program) = built("decode-c-static") else {
        return;
    };
    let sandbox = Sandbox::with(Flavour::WithoutRegister);
    let alone = sandbox.path().join("alone");
    fs::copy(program, &alone).unwrap();
    on_rocm(&sandbox, alone, false)
        .outcome()
        .expect_code(rooftrace_capi::ROOFTRACE_ERROR_NO_SDK)
        .expect_message("put librooftrace_preload.so beside the program");
}
