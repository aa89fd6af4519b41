//! The collector by itself, with its own inputs and a sink in memory.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use rooftrace_format::{Class, Dispatch, Event, Gpu, Interval, LaunchShape, Reader, Unattributed};
use rooftrace_roofline::Cost;

use super::inbox::{GpuRecord, GpuWork, Inbox};
use super::symbols::Symbol;
use super::{Collector, Inputs, Sink, Subject};
use crate::app::hip_calls::TimedFunction;
use crate::app::label::Label;
use crate::app::launch_id::LaunchId;
use crate::app::ops;
use crate::app::state::TRACKING;
use crate::app::thread::{self, OpenHipCall};
use crate::app::thread_queue::ThreadQueues;
use crate::error::ErrorKind;
use crate::system::lock::Lock;
use crate::system::os;

const QUEUE_KIB: usize = 16;

/// `None` stands for a full disk.
#[derive(Clone)]
struct Memory(Arc<Lock<Option<Vec<u8>>>>);

impl Write for Memory {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.0.lock().as_mut())
            .ok_or(io::ErrorKind::StorageFull)?
            .write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for Memory {
    fn path(&self) -> &Path {
        "memory".as_ref()
    }
}

struct Bench {
    inputs: Inputs,
    sink: Memory,
    collector: Collector,
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl Bench {
    /// The calling thread plays the application.
    fn new(is_counting: bool) -> Self {
        let inputs = Inputs {
            threads: leak(ThreadQueues::new()),
            inbox: leak(Inbox::new(QUEUE_KIB)),
            symbols: leak(Default::default()),
            plans: leak(Default::default()),
            phases: leak(Default::default()),
            warnings: leak(Default::default()),
        };
        inputs.threads.set_queue_kib(QUEUE_KIB);
        thread::with(|thread| thread.queue.set(inputs.threads.claim()));
        let name = b"gemm".as_slice().into();
        inputs.symbols.load(
            1,
            Symbol {
                name,
                ..Symbol::default()
            },
        );
        let sink = Memory(Arc::new(Lock::new(Some(Vec::new()))));
        let subject = Subject {
            gpus: vec![Gpu::default()],
            is_counting,
            ..Subject::default()
        };
        let collector = Collector::new(inputs, Box::new(sink.clone()), &subject);
        Self {
            inputs,
            sink,
            collector,
        }
    }

    fn complete(&self, id: LaunchId, duration_ns: u64) {
        let record = GpuRecord {
            id,
            interval: Interval {
                start_ns: 1000,
                end_ns: 1000 + duration_ns,
            },
            tid: 1,
            gpu: 0,
            work: GpuWork::Dispatch {
                kernel_id: 1,
                queue: 0,
                shape: LaunchShape::default(),
            },
        };
        self.inputs.inbox.deliver([record].into_iter());
    }

    fn classes(&self) -> Vec<Class> {
        let bytes = self.sink.0.lock().clone().unwrap();
        let (mut reader, mut classes) = (Reader::new(&*bytes), vec![]);
        while let Some(event) = reader.next_event().unwrap() {
            if let Event::Class(class) = event {
                classes.push(class.clone());
            }
        }
        classes
    }

    /// Each dispatch in the trace, with the name of its op.
    fn finish(&mut self) -> Vec<(String, Dispatch)> {
        self.collector.finish();
        let bytes = self.sink.0.lock().clone().unwrap();
        let (mut reader, mut names, mut dispatches) = (Reader::new(&*bytes), vec![], vec![]);
        while let Some(event) = reader.next_event().unwrap() {
            match event {
                Event::Class(class) => names.push(class.name.clone()),
                Event::Dispatch(each) => {
                    dispatches.push((names[each.origin.class as usize].clone(), *each))
                }
                _ => {}
            }
        }
        dispatches
    }
}

fn launch() -> LaunchId {
    thread::with(|thread| thread.launch(false))
}

fn in_op<T>(name: &str, flops: Option<u64>, body: impl FnOnce() -> T) -> T {
    let label = Label {
        name: name.as_bytes(),
        ..Label::default()
    };
    let token = ops::begin(
        TRACKING,
        &label,
        Cost {
            flops,
            ..Cost::UNKNOWN
        }
        .into(),
        false,
    );
    let result = body();
    ops::end(TRACKING, token);
    result
}

#[test]
fn records_in_any_order_get_the_innermost_op_of_their_launch() {
    let mut bench = Bench::new(false);
    let [outer, inner] = in_op("layer", None, || [launch(), in_op("norm", None, launch)]);
    for (id, duration_ns) in [(launch(), 3), (inner, 2), (outer, 1)] {
        bench.complete(id, duration_ns);
        bench.collector.poll();
    }
    let dispatches = bench.finish();
    let ops = dispatches
        .iter()
        .map(|(op, each)| (&**op, each.interval.duration_ns().unwrap()));
    assert_eq!(Vec::from_iter(ops), [("", 3), ("norm", 2), ("layer", 1)]);
}

#[test]
fn a_launch_in_a_dropped_op_gets_no_op_and_the_loss_is_counted() {
    let mut bench = Bench::new(false);
    let id = in_op("outer", None, || {
        (0..1000).for_each(|_| in_op("filler", None, || ()));
        in_op("dropped", None, launch)
    });
    bench.complete(id, 5);
    let dispatches = bench.finish();
    assert_eq!(dispatches[0].0, "");
    assert_eq!(
        dispatches[0].1.origin.unattributed,
        Some(Unattributed::Dropped)
    );
    let summary = bench.collector.summary();
    let calls: u64 = summary.ops.iter().map(|op| op.calls).sum();
    assert_eq!((calls + summary.lost, summary.unattributed), (1002, 1));
}

#[test]
fn an_op_within_a_dropped_op_has_an_unknown_parent() {
    let mut bench = Bench::new(false);
    in_op("outer", None, || {
        (0..1000).for_each(|_| in_op("filler", None, || ()));
        in_op("dropped", None, || {
            bench.collector.poll();
            in_op("orphan", None, || in_op("child", None, || ()));
        });
        in_op("later", None, || ());
    });
    bench.finish();
    let classes = bench.classes();
    let parents = classes.iter().map(|class| {
        let parent = class.parent.map(|op| &*classes[op as usize].name);
        (&*class.name, parent, class.parent_is_unknown)
    });
    let expected = [
        ("outer", None, false),
        ("filler", Some("outer"), false),
        ("orphan", None, true),
        ("child", Some("orphan"), false),
        ("later", Some("outer"), false),
    ];
    assert_eq!(Vec::from_iter(parents), expected);
}

/// As `enter_hip_call` does while the process records.
fn enter_hip_call() {
    thread::with(|thread| {
        thread.hip_call_depth.set(1);
        thread.hip_call.set(Some(OpenHipCall {
            start_ticks: thread.queue().unwrap().ticks(),
            has_launched: false,
        }));
    });
}

fn leave_hip_call() {
    thread::with(|thread| thread.leave_hip_call(TimedFunction::GRAPH_LAUNCH));
}

#[test]
fn a_record_that_overtakes_its_call_waits_for_it_even_behind_a_full_queue() {
    let mut bench = Bench::new(false);
    enter_hip_call();
    bench.complete(launch(), 5);
    bench.collector.poll();
    assert_eq!(bench.collector.dispatches(), 0);
    let last = std::iter::repeat_with(launch).take_while(|id| id.unattributed().is_none());
    bench.complete(last.last().unwrap(), 6);
    let before_return_ns = os::boot_ns();
    os::sleep_ns(1_000_000);
    leave_hip_call();
    let calls = Vec::from_iter(bench.finish().iter().map(|each| each.1.origin.call));
    assert!(calls.len() == 2 && calls[0] == calls[1], "{calls:?}");
    assert!(calls[0].unwrap().end_ns > before_return_ns);
}

#[test]
fn the_work_of_a_call_that_does_not_return_is_written_without_it() {
    let mut bench = Bench::new(false);
    enter_hip_call();
    bench.complete(launch(), 5);
    bench.collector.poll();
    let Collector {
        timelines, tables, ..
    } = &mut bench.collector;
    timelines[0].await_hip_call(os::boot_ns() + 3_000_000_000, tables);
    bench.collector.poll();
    assert_eq!(bench.collector.dispatches(), 1);
    bench.complete(launch(), 6);
    leave_hip_call();
    for (duration_ns, returns) in [(7, true), (8, false)] {
        enter_hip_call();
        bench.complete(launch(), duration_ns);
        returns.then(leave_hip_call);
    }
    let dispatches = bench.finish();
    let has_call = dispatches.iter().map(|each| each.1.origin.call.is_some());
    assert_eq!(Vec::from_iter(has_call), [false, false, true, false]);
}

#[test]
fn a_launch_whose_record_never_comes_is_lost() {
    let mut bench = Bench::new(false);
    let [first, _second] = [launch(), launch()];
    bench.complete(first, 5);
    assert_eq!((bench.finish().len(), bench.collector.lost()), (1, 1));
}

#[test]
fn a_cost_that_only_some_calls_declare_is_a_lower_bound() {
    let mut bench = Bench::new(false);
    for flops in [Some(8), None] {
        bench.complete(in_op("gemm", flops, launch), 4);
    }
    bench.finish();
    let summary = bench.collector.summary();
    let op = &summary.ops[0];
    assert_eq!(
        (op.flops, op.flops_are_lower_bound, op.bytes),
        (Some(8.0), true, None)
    );
    assert!(summary.to_string().contains("≥1.0"), "{summary}");
}

#[test]
fn a_continuation_counts_with_its_call_and_leaves_the_summary_whole() {
    let mut bench = Bench::new(false);
    let continue_in_worker = || {
        let label = Label {
            name: b"load",
            ..Label::default()
        };
        in_op("worker", None, || {
            let token = ops::begin(TRACKING, &label, Cost::UNKNOWN.into(), true);
            let id = launch();
            ops::end(TRACKING, token);
            id
        })
    };
    for outer in ["request", "warm-up"] {
        in_op(outer, None, || in_op("load", Some(8), || ()));
        bench.complete(continue_in_worker(), 4);
    }
    let (dispatches, classes) = (bench.finish(), bench.classes());
    let [first, second] = [0, 1].map(|index| dispatches[index].1.origin.class as usize);
    assert_eq!(
        classes[classes[first].parent.unwrap() as usize].name,
        "request"
    );
    assert!(classes[second].parent_is_unknown);
    let summary = bench.collector.summary();
    let op = &summary.ops[0];
    let figures = (op.calls, op.duration_ns, op.flops, op.flops_are_lower_bound);
    assert_eq!(figures, (2, 8, Some(16.0), false));
}

#[test]
fn a_counted_dispatch_takes_the_duration_of_its_op_under_any_parent() {
    let mut bench = Bench::new(true);
    let in_both = |outer, inner| in_op(outer, None, || in_op(inner, None, launch));
    bench.complete(in_both("attention", "small"), 10);
    bench.complete(in_both("attention", "large"), 1000);
    bench.complete(in_both("ffn", "small").serialised(), 500);
    bench.finish();
    assert_eq!(bench.collector.summary().ops[1].duration_ns, 20);
}

#[test]
fn a_counted_dispatch_takes_the_duration_of_uncounted_ones() {
    let mut bench = Bench::new(true);
    bench.complete(in_op("gemm", None, launch), 10);
    bench.complete(in_op("gemm", None, launch).serialised(), 500);
    assert_eq!(bench.finish()[1].1.interval.duration_ns(), Some(500));
    assert_eq!(bench.collector.summary().ops[0].duration_ns, 20);
}

#[test]
fn records_that_the_sink_refuses_are_lost_and_the_error_says_so() {
    let mut bench = Bench::new(false);
    *bench.sink.0.lock() = None;
    (0..3).for_each(|_| bench.complete(launch(), 5));
    bench.collector.finish();
    assert_eq!(bench.collector.lost(), 3);
    assert_eq!(bench.collector.failure().unwrap().kind(), ErrorKind::Output);
}
