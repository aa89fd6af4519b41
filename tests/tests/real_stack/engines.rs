//! The examples, and programs that were not written for these tests.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rooftrace_tests::{Run, product};

use crate::stack::{Stack, checkout, optional};

/// Builds C sources of the examples against `librooftrace.so`, into the sandbox.
#[track_caller]
fn build_example(stack: &Stack, inputs: &str) -> PathBuf {
    let kernels = fs::read(checkout().join("examples/common/kernels.hip")).unwrap();
    let bytes: String = kernels.iter().map(|byte| format!("{byte},")).collect();
    fs::write(stack.sandbox.path().join("kernels.inc"), bytes).unwrap();
    let script = format!(
        r#"unset LD_PRELOAD; here=$PWD
        cp "$2" librooftrace.so.1; cp "$3" .; cd "$1/examples"
        cc -D__HIP_PLATFORM_AMD__ -I"$here" -Icommon -I../capi/include -I"$ROCM/include" \
            {inputs} "$here/librooftrace.so.1" -Wl,-rpath,"$here" -o "$here/example""#
    );
    let (shared, preload) = (&product().shared_library, &product().preload_library);
    (stack.shell(&script, &[checkout(), shared, preload])).expect_success();
    stack.sandbox.path().join("example")
}

fn build_rust_example() -> PathBuf {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "-prooftrace-examples", "--target-dir"]);
    let outcome = cargo.arg(target).current_dir(checkout()).outcome();
    outcome.expect_success();
    target.join("debug/decode-rust")
}

#[test]
#[ignore = "needs the real stack"]
fn the_examples_put_each_kernel_under_its_op_alone_and_under_run() {
    let stack = Stack::first();
    let inputs = r#"c/decode.c common/layer.c -L"$ROCM/lib" -lamdhip64 -lhiprtc"#;
    for example in [build_example(&stack, inputs), build_rust_example()] {
        let mut under_run = stack.rooftrace(&["run", "--"]);
        under_run.arg(&example);
        for mut command in [stack.command(&example), under_run] {
            let outcome = command.outcome().expect_success();
            let trace = stack.sandbox.trace();
            let mut counts = trace.by_op_and_kernel();
            counts.retain(|(op, kernel), _| !(op.is_empty() && kernel.starts_with("__amd_")));
            // One step of warm-up, and three more.
            let expected = BTreeMap::from([
                (("ffn", "matvec"), 8),
                (("ffn", "relu"), 4),
                (("norm", "rms_norm"), 4),
            ]);
            assert_eq!(counts, expected, "{outcome}");
            assert_eq!(stack.sandbox.report().op("ffn")["dispatches"], 9);
            fs::remove_dir_all(stack.sandbox.output()).unwrap();
        }
    }
}

/// The tiny model, and the stack that the distribution's llama.cpp was built for.
fn llama() -> Option<(String, Stack)> {
    let model = optional("TEST_REAL_MODEL")?;
    Some((model, Stack::first().stock()?))
}

#[test]
#[ignore = "needs the real stack"]
fn an_unmodified_llama_bench_is_recorded() {
    let Some((model, stack)) = llama() else {
        return;
    };
    let arguments = format!("-m {model} -p 0 -n 2 -r 1 --no-warmup -ngl 99 -fa 0");
    let outcome = stack.record("llama-bench".as_ref(), &arguments);
    outcome.expect_success();
    let report = stack.sandbox.report();
    assert!(
        report["complete"] == true && report["lost"] == 0,
        "{report}"
    );
    for family in ["mul_mat_vec", "rms_norm", "rope", "soft_max"] {
        let mut names = report.rows("kernels").iter().map(|row| &row["name"]);
        let is_seen = names.any(|name| name.to_string().contains(family));
        assert!(is_seen, "no {family} in {report}");
    }
    println!("{} dispatches", report.total("dispatches"));
}

#[test]
#[ignore = "needs the real stack"]
fn the_ggml_example_declares_two_flops_for_each_weight() {
    let Some((model, stack)) = llama() else {
        return;
    };
    let example = build_example(&stack, "ggml/profile.c -lllama -lggml -lggml-base");
    let outcome = stack.command(example).args([&model, "0", "1"]).outcome();
    let outcome = outcome.expect_success();

    // For one token M is 1, and N·K is a matrix's size: those of `tiny_model.py`.
    let (embedding, hidden, vocabulary) = (128, 256, 64);
    let mut expected = vec![2 * embedding * vocabulary];
    expected.extend([2 * embedding * embedding; 4]);
    expected.extend([2 * embedding * hidden; 3]);
    let trace = stack.sandbox.trace();
    let is_product = |class: u32| trace.classes[class as usize].name == "MUL_MAT";
    let products = trace.ops.iter().filter(|op| is_product(op.class));
    let mut declared = Vec::from_iter(products.map(|op| op.flops.unwrap()));
    declared.sort();
    assert_eq!(declared, expected, "{outcome}");
    let report = stack.sandbox.report();
    assert_eq!(report.op("MUL_MAT")["flops"], expected.iter().sum::<u64>());
    assert!(report.op("MUL_MAT")["dispatches"].as_u64() >= Some(8));
    println!("{}", outcome.stdout);
}
