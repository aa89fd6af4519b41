//! How near the report's estimate of a fix comes to a run with that fix made.

use rooftrace_tests::{Report, Sandbox};

use crate::{median, show};

const STEPS: u32 = 60;
const ROUNDS: usize = 5;
/// About the simulated MI300X's. The report's own roof is used to choose the fixed duration.
const BYTES: u64 = 5_300_000_000;
const SLOW_NS: u64 = 4_000_000;

/// In a step's script, `SLOW` launches the op `slow`, and `PREPARE` is the range `prepare`.
const CASES: [(&str, &str, &str); 6] = [
    (
        "GPU-bound, an op at its roof",
        "slow",
        "repeat 3; SLOW; launch side; end; sync",
    ),
    (
        "GPU-bound, a cause removed",
        "prepare",
        "PREPARE; repeat 3; SLOW; end; sync",
    ),
    (
        "host-bound, an op at its roof",
        "slow",
        "PREPARE; PREPARE; SLOW",
    ),
    (
        "host-bound, a cause removed",
        "prepare",
        "PREPARE; PREPARE; SLOW",
    ),
    (
        "host-bound once the op is at its roof",
        "slow",
        "PREPARE; SLOW",
    ),
    (
        "two streams, an op at its roof",
        "slow",
        "stream 2; launch side; stream 1; SLOW; after 2; launch side; sync",
    ),
];

fn run(backend: &str, step: &str, slow_ns: u64, prepare_us: u64) -> Report {
    let step = (step.replace(
        "SLOW",
        &format!("op slow flops=0 bytes={BYTES}; launch slow; end"),
    ))
    .replace("PREPARE", &format!("range prepare; spin {prepare_us}; end"));
    let sandbox = Sandbox::on(backend).env("ROCSIM_QUIRKS", "real-time");
    let script = format!(
        "kernel slow ns={slow_ns}; kernel side ns=2000000; stream 1; \
         repeat {STEPS}; range step; {step}; end; end; sync"
    );
    sandbox.record(&script).expect_success();
    sandbox.report()
}

/// The estimate, and the step before and after.
fn round(backend: &str, fixed: &str, step: &str) -> [f64; 3] {
    const PREPARE_US: u64 = 3000;
    let before = run(backend, step, SLOW_NS, PREPARE_US);
    let slow = before.op("slow");
    let roof_ns = slow["roof_ns"].as_u64().zip(slow["calls"].as_u64());
    let (roof_ns, calls) = roof_ns.expect("the op has a roof");
    let after = match fixed {
        "slow" => run(backend, step, roof_ns / calls, PREPARE_US),
        _ => run(backend, step, SLOW_NS, 0),
    };
    let fix = before.rows("fixes").iter().find(|fix| fix["name"] == fixed);
    let estimate = &fix.expect("the report offers the fix")["estimated_step_ns"];
    let [before, after] = [&before, &after].map(|report| &report["steps"][0]["median_ns"]);
    [estimate, before, after].map(|ns| ns.as_f64().expect("a time"))
}

pub fn measure() {
    for backend in ["sdk", "hip"] {
        for (label, fixed, step) in CASES {
            let rounds = [(); ROUNDS].map(|()| round(backend, fixed, step));
            let errors = rounds.map(|[estimate, _, after]| 100.0 * (estimate / after - 1.0).abs());
            let [estimate, before, after] = [0, 1, 2].map(|n| median(rounds.map(|it| it[n])) / 1e6);
            let worst = errors.into_iter().fold(0.0, f64::max);
            show(
                &format!("{backend}: {label}"),
                median(errors),
                &format!(
                    "% off (worst {worst:.2}); {before:.3} ms became {after:.3}, estimated {estimate:.3}"
                ),
            );
        }
    }
}
