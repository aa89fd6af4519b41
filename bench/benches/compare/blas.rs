//! What the wrappers add to a call into a BLAS library.

use rooftrace_tests::Sandbox;

use crate::{native, show_rounds};

const ROUNDS: usize = 11;

/// What `c/blas.c` prints, in order.
const CALLS: [&str; 5] = [
    "an empty call into a shared library",
    "a declared C op",
    "hipblasSgemm",
    "hipblasGemmEx, through rocblas_gemm_ex",
    "hipblasLtMatmul",
];

pub fn measure() {
    let sandbox = Sandbox::new();
    let source = include_str!("c/empty_blas.c");
    let library = native::compile(&sandbox, "libhipblas.so", source, &["-shared", "-fPIC"]);
    let flags = ["-fPIC", &library.to_string_lossy()];
    let program = native::compile(&sandbox, "blas", include_str!("c/blas.c"), &flags);
    for (setting, hooks) in [
        ("without rooftrace", None),
        ("--ops off", Some("off")),
        ("recorded", Some("auto")),
    ] {
        let rounds = native::rounds(&sandbox, &program, hooks, ROUNDS);
        for (place, call) in CALLS.iter().enumerate() {
            let rounds_ns = Vec::from_iter(rounds.iter().map(|round| round[place]));
            if rounds_ns[0] > 0.0 {
                show_rounds(&format!("{setting}: {call}"), &rounds_ns);
            }
        }
        if hooks == Some("auto") {
            let report = sandbox.report();
            assert_eq!(report["lost"], 0, "ops were dropped");
            assert_eq!(
                report.op("hipblasGemmEx")["calls"],
                report.op("attention")["calls"]
            );
        }
    }
}
