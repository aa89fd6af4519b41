//! What it costs to begin and end an op that declares a cost.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::Instant;

use rooftrace::{Cost, Op, Options, Precision};
use rooftrace_tests::{Run, Sandbox, product};
use rustix::time::{ClockId, clock_gettime};

use crate::{median, native, peers, show_rounds};

pub const IN_CHILD: &str = "--ops-in-child";
const BATCH: u64 = 2000;
const BATCHES: usize = 200;
const ROUNDS: usize = 11;

/// Passes a figure from a round's process to the benchmark's.
pub fn tell(what: &str, ns: f64) {
    println!("{what}\t{ns}");
}

/// The median over batches, so that a preemption does not count. `between` is not timed.
pub fn ns_each(mut call: impl FnMut(u64), mut between: impl FnMut()) -> f64 {
    median((0..BATCHES).map(|_| {
        let start = Instant::now();
        (0..BATCH).for_each(&mut call);
        let ns = start.elapsed().as_nanos() as f64 / BATCH as f64;
        between();
        ns
    }))
}

#[inline(always)]
fn costed_op(number: u64) {
    let cost = Cost::new(number, 2 * number, Precision::F16);
    drop(Op::new("attention").cost(cost).begin());
}

fn flush() {
    let summary = rooftrace::summary().expect("a recording");
    assert_eq!(summary.lost, 0, "ops were dropped");
}

fn read_clock(_: u64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction.
    black_box(unsafe { std::arch::x86_64::_rdtsc() });
    #[cfg(not(target_arch = "x86_64"))]
    black_box(clock_gettime(ClockId::Boottime));
}

#[inline(never)]
fn empty_call(number: u64) {
    black_box(number);
}

fn cpu_ns(clock: ClockId) -> f64 {
    let time = clock_gettime(clock);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

/// By each thread's own CPU time, since there may be more threads than cores.
fn ns_each_in_threads(threads: usize) -> f64 {
    const OPS: u64 = 20_000;
    let barrier = Barrier::new(threads);
    let batch = |_| {
        barrier.wait();
        let start_ns = cpu_ns(ClockId::ThreadCPUTime);
        (0..OPS).for_each(costed_op);
        let ns = (cpu_ns(ClockId::ThreadCPUTime) - start_ns) / OPS as f64;
        if barrier.wait().is_leader() {
            flush();
        }
        ns
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads)
            .map(|_| scope.spawn(|| median((0..21).map(batch))))
            .collect();
        median(
            threads
                .into_iter()
                .map(|thread| thread.join().expect("a thread's figure")),
        )
    })
}

pub fn in_child() {
    tell("one read of rooftrace's clock", ns_each(read_clock, || ()));
    tell("an empty call", ns_each(empty_call, || ()));
    tell("rooftrace, Rust, not recording", ns_each(costed_op, || ()));
    let recording = rooftrace::start(Options::new()).expect("a start on the simulated ROCm");
    let start_ns = cpu_ns(ClockId::ProcessCPUTime);
    tell("rooftrace, Rust, recording", ns_each(costed_op, flush));
    let total_ns = cpu_ns(ClockId::ProcessCPUTime) - start_ns;
    tell(
        "  with collecting and writing, by CPU time",
        total_ns / (BATCH * BATCHES as u64) as f64,
    );
    for threads in [1, 2, 16] {
        tell(
            &format!("rooftrace, Rust, {threads} at once, by CPU time"),
            ns_each_in_threads(threads),
        );
    }
    rooftrace::pause();
    tell("rooftrace, Rust, paused", ns_each(costed_op, flush));
    // It launched no kernel, which is an error.
    _ = recording.finish();
    peers::measure();
}

pub fn measure() {
    let sandbox = Sandbox::new();
    let sandbox_sdk = sandbox.rocm().root();
    let mut child = sandbox.command(std::env::current_exe().expect("the benchmark's path"));
    child.arg(IN_CHILD).env("ROOFTRACE_SDK", sandbox_sdk);

    // The linker records the soname, which the build folder lacks.
    let library = sandbox.path().join("librooftrace.so.1");
    std::fs::copy(&product().shared_library, &library).expect("a copy of the library");
    let rpath = format!("-Wl,-rpath,{}", sandbox.path().display());
    let program = native::compile(
        &sandbox,
        "ops",
        include_str!("c/ops.c"),
        &[&library.to_string_lossy(), &rpath],
    );

    let round = |_| {
        let mut text = child.outcome().expect_success().stdout;
        let c = native::numbers(sandbox.command(&program).env("ROOFTRACE_SDK", sandbox_sdk));
        text += &format!("rooftrace, C, shared library, not recording\t{}\n", c[0]);
        text += &format!("rooftrace, C, shared library, recording\t{}\n", c[1]);
        _ = std::fs::remove_dir_all(sandbox.output());
        let figure = |line: &str| {
            let (what, ns) = line.split_once('\t').expect("a figure");
            (what.to_owned(), ns.parse().expect("a number"))
        };
        text.lines().map(figure).collect()
    };
    let rounds: Vec<Vec<(String, f64)>> = (0..ROUNDS).map(round).collect();
    for (index, (what, _)) in rounds[0].iter().enumerate() {
        show_rounds(
            what,
            &Vec::from_iter(rounds.iter().map(|round| round[index].1)),
        );
    }
}
