//! The same op in other tracers, each given the least that it needs to time a named span.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use fastrace::collector::{Config, Reporter, SpanRecord};
use fastrace::prelude::{LocalSpan, Span, SpanContext};
use tracing_subscriber::layer::SubscriberExt;

use crate::ops::{ns_each, tell};

struct Discard;

impl Reporter for Discard {
    fn report(&mut self, _: Vec<SpanRecord>) {}
}

/// Its cheapest kind of span, under a root that is renewed between batches.
fn fastrace_ns(with_cost: bool) -> f64 {
    let enter_root = || {
        let root = Span::root("step", SpanContext::random());
        (root.set_local_parent(), root)
    };
    let mut root = Some(enter_root());
    let span = |number: u64| {
        let span = LocalSpan::enter_with_local_parent("attention");
        if with_cost {
            drop(span.with_properties(|| {
                [
                    ("flops", number.to_string()),
                    ("bytes", (2 * number).to_string()),
                ]
            }));
        }
    };
    ns_each(span, || {
        root = None;
        fastrace::flush();
        root = Some(enter_root());
    })
}

fn tracing_perfetto_ns() -> f64 {
    let layer = tracing_perfetto::PerfettoLayer::new(Mutex::new(std::io::sink()))
        .with_debug_annotations(true);
    let span = |number: u64| {
        drop(tracing::info_span!("attention", flops = number, bytes = 2 * number).entered())
    };
    tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), || {
        ns_each(span, || ())
    })
}

/// What engines write by hand: open ops by id, and totals by name, behind one mutex.
#[derive(Default)]
struct ByHand {
    open: HashMap<u64, (&'static str, Instant, u64)>,
    totals: HashMap<&'static str, [u64; 3]>,
}

fn by_hand_ns() -> f64 {
    let profiler = Mutex::new(ByHand::default());
    let lock = || profiler.lock().expect("no panic");
    let op = |id: u64| {
        lock()
            .open
            .insert(id, ("attention", Instant::now(), 2 * id));
        let mut profiler = lock();
        let (name, start, bytes) = profiler.open.remove(&id).expect("an open op");
        let totals = profiler.totals.entry(name).or_default();
        *totals = [
            totals[0] + start.elapsed().as_nanos() as u64,
            totals[1] + id,
            totals[2] + bytes,
        ];
    };
    ns_each(op, || ())
}

pub fn measure() {
    fastrace::set_reporter(Discard, Config::default());
    tell("fastrace, with the cost as properties", fastrace_ns(true));
    tell("fastrace, without a cost", fastrace_ns(false));
    tell(
        "tracing with tracing-perfetto, writing nowhere",
        tracing_perfetto_ns(),
    );
    tell("one mutex and hash maps", by_hand_ns());
}
