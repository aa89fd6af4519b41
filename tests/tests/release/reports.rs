//! The JSON that the command prints and reads.

use std::fs;
use std::path::PathBuf;

use rooftrace_tests::{Run, Sandbox, checkout};
use serde_json::Value;

use crate::names::{Names, stored};

fn released_trace() -> PathBuf {
    checkout().join("format/tests/traces/v1.pftrace")
}

fn stored_json(name: &str) -> Value {
    serde_json::from_slice(&fs::read(stored(name)).unwrap()).unwrap()
}

/// Adds the keys of each object under its path, such as `report.ops[].bytes`.
fn add_fields(names: &mut Names, path: &str, value: &Value) {
    match value {
        Value::Object(fields) => {
            names.add(path, fields.keys());
            for (key, value) in fields {
                add_fields(names, &format!("{path}.{key}"), value);
            }
        }
        Value::Array(items) => {
            (items.iter()).for_each(|item| add_fields(names, &format!("{path}[]"), item))
        }
        _ => {}
    }
}

#[test]
fn every_json_field_is_still_there() {
    let sandbox = Sandbox::new();
    // Two ranks, each with a launch too deep to attribute, fill the fields that are often empty.
    let deep = ["range deep; ".repeat(70), "end; ".repeat(70)].join("launch norm; ");
    let script = format!("op ffn flops=100 bytes=10; launch gemm; end; {deep}");
    for rank in ["0", "1"] {
        let mut run = sandbox.under_run(&["--run-id", "both"], &script);
        run.env("RANK", rank).outcome().expect_success();
    }
    fs::copy(released_trace(), sandbox.path().join("v1.pftrace")).unwrap();

    let mut names = Names::default();
    for line in [
        "report v1.pftrace --format json --split shape,phase,gpu,rank",
        "report rooftrace-out --format json",
        "diff v1.pftrace rooftrace-out --format json --fail-above 5",
        "diff v1.pftrace v1.pftrace --format json --split shape,phase,gpu,rank",
        "doctor --json",
        "counters --json",
    ] {
        let words = Vec::from_iter(line.split(' '));
        let mut command = sandbox.rooftrace(&words);
        let outcome = command.env("ROCM_PATH", sandbox.rocm().root()).outcome();
        let json = serde_json::from_str(&outcome.stdout);
        let json = json.unwrap_or_else(|_| panic!("{line}: {outcome}"));
        add_fields(&mut names, words[0], &json);
    }
    names.expect_all_of("json.txt");
}

/// Today's value may have more fields, and other words in its messages.
fn expect_same(path: &str, released: &Value, today: &Value) {
    match (released, today) {
        (Value::Object(released), Value::Object(today)) => {
            for (key, value) in released {
                let path = format!("{path}.{key}");
                let kept = today.get(key).unwrap_or_else(|| panic!("{path} is gone"));
                if key != "notes" && key != "warnings" {
                    expect_same(&path, value, kept);
                }
            }
        }
        (Value::Array(released), Value::Array(today)) if released.len() == today.len() => {
            for (index, (value, kept)) in released.iter().zip(today).enumerate() {
                expect_same(&format!("{path}[{index}]"), value, kept);
            }
        }
        _ => match released.as_f64().zip(today.as_f64()) {
            Some((a, b)) => assert!((a - b).abs() <= 1e-12 * a.abs(), "{path} is {b}, not {a}"),
            None => assert_eq!(today, released, "{path}"),
        },
    }
}

#[test]
fn the_releases_trace_gives_the_figures_that_the_release_gave() {
    let report = Sandbox::new().report_on(&released_trace(), &[]);
    expect_same("report", &stored_json("report.json"), &report);
}

#[test]
fn a_ceilings_file_in_the_releases_format_gives_its_roofs() {
    let file = stored("ceilings.json");
    let sandbox = Sandbox::new().env("ROOFTRACE_CEILINGS", file.to_str().unwrap());
    let report = sandbox.report_on(&released_trace(), &[]);
    let (roofs, given) = (&report["gpus"][0]["ceilings"], stored_json("ceilings.json"));
    for (field, found, scale) in [
        ("gb_per_s", &roofs["bytes_per_s"], 1e9),
        ("vector_tflop_per_s", &roofs["flops_per_s"]["vector"], 1e12),
        ("matrix_tflop_per_s", &roofs["flops_per_s"]["matrix"], 1e12),
    ] {
        for (key, rate) in given["gpus"][0][field].as_object().unwrap() {
            let expected = rate.as_f64().unwrap() * scale;
            assert_eq!(found[key].as_f64(), Some(expected), "{field}.{key}");
        }
    }
}

#[test]
fn the_releases_trace_has_its_idle_time_as_unknown() {
    let idle = &Sandbox::new().report_on(&released_trace(), &[])["idle"];
    assert!(idle["total_ns"].as_u64() > Some(0), "{idle}");
    assert_eq!(idle["unknown_ns"], idle["total_ns"]);
}
