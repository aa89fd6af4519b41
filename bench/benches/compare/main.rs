//! `cargo bench -p rooftrace-bench [-- GROUP...]` prints the figures of `docs/performance.md`.
//!
//! All but the `real-` groups run on the simulated ROCm, so the real SDK's cost for each dispatch is in no figure.

mod blas;
mod dispatches;
mod estimates;
mod files;
mod ggml;
mod host_stacks;
mod native;
mod ops;
mod peers;
mod pytorch;
mod real_hip;
#[allow(dead_code)]
#[path = "../../../tests/tests/real_stack/stack.rs"]
mod stack;

const GROUPS: [(&str, fn()); 18] = [
    ("ops", ops::measure),
    ("blas", blas::measure),
    ("ggml", ggml::measure),
    ("launch", dispatches::launch_cost),
    ("sustained", dispatches::sustained),
    ("memory", dispatches::memory_and_exit),
    ("keep", dispatches::flight_recorder),
    ("idle", dispatches::idle),
    ("cpu", host_stacks::measure),
    ("size", files::trace_size),
    ("report", files::report),
    ("estimates", estimates::measure),
    ("import", files::import),
    ("pytorch", pytorch::measure),
    ("libraries", files::libraries),
    ("real-capture", real_hip::capture),
    ("real-launch", real_hip::launch),
    ("real-memory", real_hip::memory),
];

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments
        .first()
        .is_some_and(|first| first == ops::IN_CHILD)
    {
        return ops::in_child();
    }
    // `cargo test --all-targets` runs this without `--bench`.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let chosen: Vec<_> = arguments
        .iter()
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let names = GROUPS.map(|group| group.0);
    assert!(
        chosen.iter().all(|name| names.contains(&name.as_str())),
        "the groups are {names:?}"
    );
    let processor = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let processor = processor
        .lines()
        .find_map(|line| line.strip_prefix("model name\t: "));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    println!(
        "{}, {cores} cores; simulated ROCm",
        processor.unwrap_or("unknown processor")
    );
    for (name, measure) in GROUPS {
        if chosen.is_empty() || chosen.iter().any(|chosen| *chosen == name) {
            println!("\n{name}");
            measure();
        }
    }
}

fn show(what: &str, value: f64, unit: &str) {
    println!("  {what:<68} {value:>10.2} {unit}");
}

/// A shared machine slows everything for seconds at a time, so rounds are shown by their best.
fn show_rounds(what: &str, rounds_ns: &[f64]) {
    let best_ns = least(rounds_ns.iter().copied());
    show(
        what,
        best_ns,
        &format!("ns (median round {:.1})", median(rounds_ns.iter().copied())),
    );
}

fn least(samples: impl IntoIterator<Item = f64>) -> f64 {
    samples.into_iter().fold(f64::INFINITY, f64::min)
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
