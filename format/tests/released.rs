//! A trace of each released version still opens, whole. These files are never written again.

use rooftrace_format::{Event, FORMAT_VERSION, Reader};

const TRACES: [&[u8]; FORMAT_VERSION as usize] = [include_bytes!("traces/v1.pftrace")];

/// A line for each event, without its times.
fn describe(trace: &[u8]) -> Vec<String> {
    let (mut reader, mut lines) = (Reader::new(trace), Vec::new());
    while let Some(event) = reader.next_event().unwrap() {
        lines.push(match event {
            Event::Process(process) => format!("process, rank {:?}", process.rank),
            Event::Gpu(gpu) => format!("gpu {} of {} CUs", gpu.arch, gpu.compute_units),
            Event::Kernel(kernel) => format!("kernel {}", kernel.name),
            Event::Class(class) => format!(
                "class {}/{}/{}/{}",
                class.name, class.shape, class.phase, class.precision_code
            ),
            Event::Thread(thread) => format!("thread {}", thread.name),
            Event::Dispatch(it) => format!(
                "dispatch of {} in {}: {:?} ns, grid {:?}, arrow {}, serialised {}, warm-up {}",
                it.kernel,
                it.origin.class,
                it.interval.duration_ns(),
                it.shape.grid,
                it.origin.launch,
                it.serialised,
                it.origin.before_reset
            ),
            Event::Copy(copy) => format!("{} bytes {}", copy.bytes, copy.direction.name()),
            Event::Op(op) => format!(
                "{:?} of {}: {:?} {:?} {:?}",
                op.role, op.class, op.flops, op.bytes, op.launches
            ),
            Event::ClassChange(it) => format!(
                "change of {}: {} calls, {} FLOPs, {} bytes, precision {}",
                it.class, it.calls, it.flops, it.bytes, it.precision_code
            ),
            Event::Counters(it) => format!(
                "{} counters of {}, summing to {}",
                it.values.len(),
                it.kernel,
                it.values.iter().map(|value| value.1).sum::<f64>()
            ),
            Event::Marker(marker) => format!("{:?}", marker.kind()),
            other => format!("{other:?}"),
        });
    }
    lines
}

#[test]
fn version_1_gives_the_events_that_it_gave_when_it_was_written() {
    let lines = describe(TRACES[0]).join("\n") + "\n";
    assert!(
        lines == include_str!("traces/v1.txt"),
        "it now gives:\n{lines}"
    );
}
