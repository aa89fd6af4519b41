//! `rooftrace doctor`.

use std::fs;
use std::process::Command;

use rooftrace_tests::{Flavour, Part, Run, Sandbox, c_compiler};
use serde_json::Value;

use crate::install::{Install, machine_without_rocm};
use crate::table::{OPT, TORCH};

/// The checklist, after holding it to the rules that every one obeys.
#[track_caller]
fn checklist(command: &mut Command, code: i32) -> Vec<Value> {
    let outcome = command.outcome().expect_code(code);
    let json: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(json["ok"], code == 0);
    assert_eq!(json["backend"].is_string(), code == 0);
    let checks = json["checks"].as_array().unwrap().clone();
    let mut names = Vec::from_iter(checks.iter().map(|check| check["name"].as_str().unwrap()));
    names.dedup();
    let expected = "driver access gpus runtime sdk dependencies release counters stacks variables \
                    backends recording";
    assert_eq!(names.join(" "), expected);
    for check in &checks {
        let needs_fix = check["status"] == "failed" || check["status"] == "warning";
        let fix_lines = check["fix"].as_str().map(|fix| fix.lines().count());
        assert_eq!(fix_lines, needs_fix.then_some(1), "{check}");
    }
    checks
}

#[track_caller]
fn expect(checks: &[Value], name: &str, status: &str, text: &str) {
    let matches = |check: &Value| {
        check["name"] == name && check["status"] == status && check.to_string().contains(text)
    };
    let all = Value::from(checks);
    assert!(checks.iter().any(matches), "no {name} {text:?}: {all:#}");
}

fn on_simulation(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.rooftrace(&["doctor", "--json", "--root"]);
    command.arg(sandbox.rocm().root());
    command
}

#[test]
fn a_sound_install_passes_and_nothing_is_left_behind() {
    for (flavour, version, route) in [
        (Flavour::Current, "1.3.2", "libamdhip64"),
        (Flavour::Rocm70, "1.0.0", "libamdhip64"),
        (Flavour::WithoutRegister, "1.3.2", "HSA_TOOLS_LIB"),
    ] {
        let sandbox = Sandbox::with(flavour).env("ROCSIM_GPUS", "gfx942");
        let checks = checklist(on_simulation(&sandbox).env("TMPDIR", sandbox.path()), 0);
        expect(&checks, "gpus", "ok", "gfx942");
        expect(&checks, "runtime", "ok", route);
        expect(&checks, "sdk", "ok", version);
        expect(&checks, "counters", "ok", "present");
        expect(&checks, "recording", "ok", "simulated");
        assert_eq!(fs::read_dir(sandbox.path()).unwrap().count(), 0);
    }
}

#[test]
fn the_faults_of_a_release_are_named_for_the_gpus_that_they_concern() {
    let on = |flavour, gpu| {
        let sandbox = Sandbox::with(flavour).env("ROCSIM_GPUS", gpu);
        checklist(&mut on_simulation(&sandbox), 0)
    };
    let checks = on(Flavour::Rocm72, "gfx1151");
    expect(&checks, "release", "warning", "sleeps in every launch");
    expect(&checks, "release", "warning", "can overrun a buffer");
    expect(&checks, "counters", "warning", "4 of its 8 L2 slices");

    let checks = on(Flavour::Rocm70, "gfx942");
    expect(&checks, "release", "warning", "follows streams");
    assert!(!Value::from(checks).to_string().contains("gfx1151"));

    let checks = on(Flavour::Current, "gfx1151");
    expect(
        &checks,
        "release",
        "ok",
        "SDK 1.3.2, HIP 7.15.0, HSA 1.21.0",
    );
}

#[test]
fn it_names_the_back_end_that_run_takes_and_why() {
    for (flavour, variable, backend, reason) in [
        (Flavour::Current, ("", ""), "sdk", "installed"),
        (Flavour::WithoutRegister, ("", ""), "sdk", "installed"),
        (Flavour::Rocm70, ("", ""), "hip", "sleeps in every launch"),
        (Flavour::Rocm72, ("", ""), "hip", "sleeps in every launch"),
        (Flavour::Rocm70, ("COUNTERS", "1"), "sdk", "counters"),
        (Flavour::Current, ("BACKEND", "hip"), "hip", "chooses"),
    ] {
        let sandbox = Sandbox::with(flavour).env("ROOFTRACE_BACKEND", "auto");
        let sandbox = match variable {
            ("", _) => sandbox,
            (name, value) => sandbox.env(&format!("ROOFTRACE_{name}"), value),
        };
        let outcome = on_simulation(&sandbox).outcome().expect_success();
        let json: Value = serde_json::from_str(&outcome.stdout).unwrap();
        assert_eq!(json["backend"], backend, "{outcome}");
        let checks = json["checks"].as_array().unwrap();
        for text in [
            "sdk records kernels, ops and counters",
            "hip records",
            reason,
        ] {
            expect(checks, "backends", "ok", text);
        }
        sandbox.record("launch k").expect_success();
        assert_eq!(sandbox.report().rows("processes")[0]["backend"], backend);
    }
}

#[test]
fn hip_alone_is_enough_unless_the_settings_need_the_sdk() {
    let install = Install::new(OPT);
    let doctor = || install.rooftrace(&["doctor", "--json", "--root", OPT.sdk]);
    install.without(OPT.sdk, Part::SDK, || {
        let checks = checklist(&mut doctor(), 0);
        expect(&checks, "sdk", "warning", "cannot find librocprofiler-sdk");
        expect(
            &checks,
            "backends",
            "ok",
            "takes hip: there is no usable SDK",
        );
        expect(&checks, "gpus", "ok", "gfx");
        expect(&checks, "recording", "ok", "simulated");
        for (name, value) in [("ROOFTRACE_BACKEND", "sdk"), ("ROOFTRACE_COUNTERS", "1")] {
            let checks = checklist(doctor().env(name, value), 1);
            expect(&checks, "sdk", "failed", "cannot find librocprofiler-sdk");
            expect(&checks, "backends", "ok", "hip records");
        }
    });
    let mut both = doctor();
    both.envs([("ROOFTRACE_BACKEND", "hip"), ("ROOFTRACE_COUNTERS", "1")]);
    expect(&checklist(&mut both, 1), "recording", "failed", "counters");
}

#[test]
fn a_back_end_is_not_said_to_do_what_it_cannot_here() {
    let sandbox = Sandbox::new().env("ROCSIM_QUIRKS", "alien-hip");
    let sandbox = sandbox.env("ROCSIM_GPUS", "780m");
    let checks = checklist(&mut on_simulation(&sandbox), 0);
    expect(&checks, "backends", "warning", "get no op");
    expect(&checks, "backends", "ok", "HSA alone; no counters");
}

#[test]
fn an_output_folder_that_cannot_be_written_fails() {
    let sandbox = Sandbox::new().env("ROOFTRACE_OUTPUT", "/proc/out");
    let checks = checklist(&mut on_simulation(&sandbox), 1);
    expect(
        &checks,
        "variables",
        "failed",
        "no trace can be written in /proc/out",
    );
}

#[test]
fn a_machine_without_rocm_fails() {
    if machine_without_rocm().is_some() {
        let checks = checklist(&mut Sandbox::new().rooftrace(&["doctor", "--json"]), 1);
        expect(&checks, "runtime", "failed", "install ROCm");
        expect(&checks, "sdk", "failed", "install rocprofiler-sdk");
        expect(&checks, "recording", "skipped", "");
    }
}

#[test]
fn an_install_without_a_gpu_fails() {
    let sandbox = Sandbox::new().env("ROCSIM_GPUS", "");
    checklist(&mut on_simulation(&sandbox), 1);
    let sandbox = Sandbox::new().env("HIP_VISIBLE_DEVICES", "-1");
    let checks = checklist(&mut on_simulation(&sandbox), 1);
    expect(&checks, "gpus", "failed", "unset HIP_VISIBLE_DEVICES");
}

#[test]
fn variables_that_interfere_are_named_and_malformed_ones_fail() {
    let sandbox = Sandbox::new().env("ROOFTRACE_PAUSED", "1");
    let mut command = on_simulation(&sandbox);
    let checks = checklist(command.env("HSA_OVERRIDE_GFX_VERSION", "11\x1b[2J"), 0);
    expect(&checks, "variables", "warning", "ROOFTRACE_PAUSED=1");
    expect(&checks, "variables", "warning", r"VERSION=11\\u{1b}[2J");

    for name in [
        "ROOFTRACE_QUEUE_KIB",
        "ROOFTRACE_DELAY",
        "ROOFTRACE_ON_ERROR",
    ] {
        let sandbox = Sandbox::new().env(name, "plenty");
        let checks = checklist(&mut on_simulation(&sandbox), 1);
        expect(&checks, "variables", "failed", name);
    }
}

#[test]
fn a_programs_own_rocm_is_examined_and_its_output_kept_apart() {
    let install = Install::new(TORCH);
    let mut command = install.rooftrace(&["doctor", "--json", "--", "/bin/sh", "-c"]);
    // Like a server that outlives its worker.
    command.args(["echo starting; \"$0\" \"$1\"; exec /bin/sleep 1000"]);
    let checks = checklist(command.arg(install.path(TORCH.host)).arg(install.hip()), 0);
    expect(&checks, "runtime", "ok", "torch/lib/libamdhip64.so");
    expect(&checks, "sdk", "ok", "torch/lib/librocprofiler-sdk.so");
    expect(&checks, "counters", "warning", "config.yaml");
}

#[test]
fn a_program_that_uses_no_gpu_or_does_not_exist_fails() {
    for (program, cause) in [("true", "without starting HIP"), ("./none", "cannot start")] {
        let sandbox = Sandbox::new();
        let checks = checklist(on_simulation(&sandbox).args(["--", program]), 1);
        expect(&checks, "runtime", "failed", cause);
    }
    let mut command = Sandbox::new().rooftrace(&["doctor", "--root", "/dev/null"]);
    let outcome = command.current_dir("/").outcome().expect_code(1);
    outcome.expect_message("/dev/null is not a folder");
}

#[test]
fn an_sdk_that_crashes_or_lacks_a_function_is_a_finding() {
    let install = Install::new(OPT);
    let crash = "__attribute__((constructor)) void start(void) { __builtin_trap(); }";
    // The recorder turns to HIP if it refuses an SDK, but it cannot outlive a crash.
    for (source, cause, code, status) in [
        (crash, "signal", 1, "failed"),
        ("int nothing;", "does not export", 0, "warning"),
    ] {
        fs::write(install.path("sdk.c"), source).unwrap();
        let mut compiler = c_compiler();
        compiler.args(["-shared", "-fPIC", "-o"]);
        compiler.arg(install.path(OPT.sdk).join(Part::SDK.file_name));
        let outcome = compiler.arg(install.path("sdk.c")).outcome();
        outcome.expect_success();
        let mut doctor = install.rooftrace(&["doctor", "--json", "--root", OPT.sdk]);
        expect(&checklist(&mut doctor, code), "sdk", status, cause);
    }
}
