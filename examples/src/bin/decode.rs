//! Profiles three steps of a toy layer through the Rust API.

use std::process::ExitCode;

use rooftrace::models::{DataType, Elementwise, Matmul, Norm};
use rooftrace::{Op, Options};
use rooftrace_examples::{HIDDEN, Hip, Layer, Result, WIDTH};

fn step(layer: &Layer) -> Result<()> {
    {
        let cost = Norm::rms(1, WIDTH, DataType::F32).weight().cost();
        let _op = Op::new("norm").cost(cost).begin();
        layer.norm()?;
    }
    let up = Matmul::new(1, HIDDEN, WIDTH, DataType::F32);
    let relu = Elementwise::new(HIDDEN, DataType::F32).flops_each(1);
    let down = Matmul::new(1, WIDTH, HIDDEN, DataType::F32);
    let cost = up.work().and(relu).and(down).cost();
    let _op = Op::new("ffn").dims(&[WIDTH, HIDDEN]).cost(cost).begin();
    layer.ffn()
}

fn profile() -> Result<()> {
    let hip = Hip::open()?;
    // Before the first HIP call.
    let recording = rooftrace::start(Options::new())?;

    let layer = Layer::new(hip)?;
    step(&layer)?;
    rooftrace::reset(); // That was warm-up.

    rooftrace::set_phase("decode");
    for _ in 0..3 {
        step(&layer)?;
    }
    layer.synchronize()?;

    let summary = recording.finish()?;
    println!("{summary}");
    if let Some(trace) = summary.trace() {
        println!("trace: {}", trace.display());
    }
    Ok(())
}

pub fn main() -> ExitCode {
    if let Err(error) = profile() {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
