//! What the hooks add to a ggml node.

use rooftrace_tests::{Sandbox, skip};

use crate::{median, native, show};

const ROUNDS: usize = 7;

pub fn measure() {
    let Some(ggml) = (std::env::var("TEST_GGML_PREFIX").ok()).or_else(|| skip("TEST_GGML_PREFIX"))
    else {
        return;
    };
    let sandbox = Sandbox::new();
    let flags = ["-I{}/include", "-L{}/lib", "-Wl,-rpath,{}/lib"].map(|it| it.replace("{}", &ggml));
    let mut flags = Vec::from_iter(flags.iter().map(String::as_str));
    flags.extend(["-D_GNU_SOURCE", "-lggml-base"]);
    let program = native::compile(&sandbox, "ggml", include_str!("c/ggml.c"), &flags);
    // The figures are differences, whose least would only be the luckiest.
    let figures = |hooks: Option<&str>| -> [f64; 5] {
        let rounds = native::rounds(&sandbox, &program, hooks, ROUNDS);
        std::array::from_fn(|place| median(rounds.iter().map(|round| round[place])))
    };
    let [.., alone_ns, empty_ns] = figures(None);
    let [.., off_ns, _] = figures(Some("off"));
    let [declared_ns, span_ns, node_ns, replayed_ns, _] = figures(Some("auto"));
    let report = sandbox.report();
    assert_eq!(report["lost"], 0, "ops were dropped");
    let calls = |name| report.op(name)["calls"].as_u64().expect("a count");
    assert_eq!(7 * calls("MUL_MAT+MUL_MAT+SWIGLU"), calls("attention"));

    for (what, ns) in [
        ("an empty call into ggml", empty_ns),
        ("ggml_is_empty, without rooftrace", alone_ns),
        ("ggml_is_empty, with --ops off", off_ns),
        ("ggml_is_empty, in the pass before a replay", replayed_ns),
        ("added by a declared C op around a launch", declared_ns),
        ("added by an inferred op around a launch", span_ns),
        ("  for each node, fused ones and views included", node_ns),
    ] {
        show(what, ns, "ns");
    }
}
