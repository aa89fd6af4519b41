//! The benchmark's C programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use rooftrace_tests::{Run, Sandbox, product};

const INCLUDES: [&str; 3] = [
    concat!("-I", env!("CARGO_MANIFEST_DIR"), "/benches/compare/c"),
    concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../capi/include"),
    concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../sys/include"),
];

pub fn compile(sandbox: &Sandbox, name: &str, source: &str, flags: &[&str]) -> PathBuf {
    sandbox.compile(name, source, &[&["-O2"], &INCLUDES[..], flags].concat())
}

/// The numbers that a program prints.
pub fn numbers(command: &mut Command) -> Vec<f64> {
    let stdout = command.outcome().expect_success().stdout;
    stdout
        .split_whitespace()
        .map(|word| word.parse().expect("a number"))
        .collect()
}

/// The numbers of each of `count` runs. With `hooks`, a value of `ROOFTRACE_OPS`, the program is
/// recorded, and the sandbox keeps the last run's trace.
pub fn rounds(
    sandbox: &Sandbox,
    program: &Path,
    hooks: Option<&str>,
    count: usize,
) -> Vec<Vec<f64>> {
    let mut command = sandbox.command(program);
    if let Some(hooks) = hooks {
        command.env("LD_PRELOAD", &product().preload_library);
        command.env("ROOFTRACE_OPS", hooks);
    }
    let round = |_| {
        _ = std::fs::remove_dir_all(sandbox.output());
        numbers(&mut command)
    };
    (0..count).map(round).collect()
}

/// Wall time in seconds, CPU time in seconds and peak memory in MiB.
pub fn usage(sandbox: &Sandbox, measured: &Command) -> [f64; 3] {
    let meter = sandbox.path().join("usage");
    if !meter.exists() {
        compile(sandbox, "usage", include_str!("c/usage.c"), &[]);
    }
    let mut command = sandbox.command(meter);
    command
        .arg(measured.get_program())
        .args(measured.get_args());
    command.envs(
        measured
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    numbers(&mut command).try_into().expect("three numbers")
}
