//! The size of traces and libraries, and the speed of reports.

use std::process::Command;

use rooftrace_tests::{Run, Sandbox, play_llama_cpp, product, shared, tool};

use crate::{median, native, show};

pub fn trace_size() {
    for (ops, label) in [
        (false, "llama.cpp's prefill"),
        (true, "  with a costed op and an arrow each"),
    ] {
        let Some(sandbox) = play_llama_cpp(ops) else {
            return;
        };
        let bytes = sandbox.trace_file().metadata().expect("the trace").len();
        show(
            label,
            bytes as f64 / sandbox.report().total("dispatches") as f64,
            "bytes a dispatch",
        );
    }
}

fn show_usage(sandbox: &Sandbox, label: &str, command: &Command) {
    let runs = [(); 3].map(|()| native::usage(sandbox, command));
    show(label, median(runs.map(|run| run[0])), "s");
    show("  peak memory", median(runs.map(|run| run[2])), "MiB");
}

/// The demo gives every dispatch a costed op.
pub fn report() {
    for dispatches in [200_000, 1_000_000, 10_000_000] {
        let sandbox = Sandbox::new();
        sandbox
            .rooftrace(&["demo", "--dispatches", &dispatches.to_string()])
            .outcome()
            .expect_success();
        let label = format!("report, {dispatches} dispatches with an op each");
        show_usage(
            &sandbox,
            &label,
            &sandbox.rooftrace(&["report", "rooftrace-out"]),
        );
        if dispatches == 200_000
            && let Some(perfetto) = tool("node").and(shared("tools/perfetto/perfetto"))
        {
            let sql = "select name, count(*), sum(dur) from slice where category = 'kernel' group by name";
            let mut query = Command::new(perfetto);
            query
                .arg("query")
                .arg(sandbox.trace_file())
                .arg(sql)
                .envs(std::env::vars_os());
            show_usage(
                &sandbox,
                "Perfetto's trace processor (WebAssembly), the same trace",
                &query,
            );
        }
    }
    let sandbox = Sandbox::new();
    let step: String = (0..16)
        .map(|n| format!("kernel k{n} ns={} jitter=10; launch k{n};", 3000 + 2000 * n))
        .collect();
    let script = format!("init; repeat 625; repeat 1000; {step} end; check rooftrace_flush; end");
    sandbox.preloaded(&script).outcome().expect_success();
    show_usage(
        &sandbox,
        "report, 10000000 dispatches without ops",
        &sandbox.rooftrace(&["report", "rooftrace-out"]),
    );
}

pub fn import() {
    let Some(folder) = shared("data/mi325x-bf16-gemm") else {
        return;
    };
    let sandbox = Sandbox::new();
    let report = sandbox.rooftrace(&["report", &folder.to_string_lossy()]);
    let cpu_s = median((0..21).map(|_| native::usage(&sandbox, &report)[1]));
    show("report on mi325x-bf16-gemm", cpu_s * 1e3, "ms of CPU");
}

pub fn libraries() {
    let sandbox = Sandbox::new();
    for library in [&product().preload_library, &product().shared_library] {
        let stripped = sandbox.path().join("stripped");
        sandbox
            .command("strip")
            .arg(library)
            .arg("-o")
            .arg(&stripped)
            .outcome()
            .expect_success();
        let name = library.file_name().expect("a name").to_string_lossy();
        show(
            &format!("{name}, stripped"),
            stripped.metadata().expect("the copy").len() as f64 / 1e3,
            "kB",
        );
        let dynamic = sandbox
            .command("readelf")
            .arg("-d")
            .arg(library)
            .outcome()
            .expect_success()
            .stdout;
        let needed = dynamic
            .lines()
            .filter(|line| line.contains("(NEEDED)"))
            .filter_map(|line| line.rsplit(' ').next());
        println!("    needs {}", needed.collect::<Vec<_>>().join(" "));
    }
}
