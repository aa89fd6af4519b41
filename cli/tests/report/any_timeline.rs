//! Whatever a trace holds, its idle time is that of a plain count, and explaining it cannot fail.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rooftrace_analysis::Silent;
use rooftrace_analysis::ceilings::CeilingsSource;
use rooftrace_analysis::import::Inputs;
use rooftrace_analysis::report::{Query, findings, summarise};
use rooftrace_format::*;

use crate::recording::{Recording, mi300x};

const LATEST_NS: u64 = i64::MAX as u64;

/// Two times, a time and a length for its call, and numbers that choose the rest.
type Item = ([u64; 2], Option<(u64, u64)>, [u8; 3]);

fn items(has_extremes: bool) -> impl Strategy<Value = Vec<Item>> {
    let time = move || {
        let extreme = if has_extremes { LATEST_NS } else { 1 };
        prop_oneof![30 => 1..3000u64, 1 => Just(extreme), 1 => Just(extreme / 5 + 1)]
    };
    let times = (time(), 0..60u64).prop_map(|(at, ns)| [at, (at + ns).min(LATEST_NS)]);
    let times = prop_oneof![9 => times, 1 => [time(), time()]];
    let call = proptest::option::weighted(0.8, (time(), 0..40u64));
    proptest::collection::vec((times, call, any::<[u8; 3]>()), 0..80)
}

/// Also returns each GPU's work with its call.
fn record(
    items: &[Item],
    has_breaks: bool,
) -> (Recording, Vec<(u32, Interval, Option<LaunchCall>)>) {
    let mut recording = Recording::of("run", None, &[mi300x(0), mi300x(1)]);
    let classes = ["", "step", "ffn"].map(|name| recording.class(name, None));
    let mut work = Vec::new();
    for &([start_ns, end_ns], call, [kind, a, b]) in items {
        let (class, tid) = (classes[usize::from(a % 3)], u32::from(b % 2));
        let (first_ns, last_ns) = (start_ns.min(end_ns), start_ns.max(end_ns));
        match kind % 16 {
            0..3 => recording.add(Event::Op(Op {
                start_ns: first_ns,
                end_ns: last_ns,
                tid,
                class,
                bytes: Some(b.into()),
                ..Op::default()
            })),
            3..5 => recording.add(Event::HipCall(HipCall {
                start_ns: first_ns,
                end_ns: last_ns,
                tid,
                function: ["hipDeviceSynchronize", "hipStreamWaitEvent", "hipFree"]
                    [usize::from(a % 3)],
            })),
            5 if has_breaks => recording.add(Event::Marker(&Marker {
                kind: i32::from(a % 3),
                time_ns: start_ns,
            })),
            _ => {
                let mut dispatch = recording.next(class, ["a", "b", "nccl"][usize::from(b % 3)], 0);
                (dispatch.gpu, dispatch.queue) = (u32::from(a > 200), u32::from(b > 128));
                dispatch.interval = Interval { start_ns, end_ns };
                dispatch.serialised = has_breaks && kind > 250;
                let call = call.map(|(start_ns, ns)| LaunchCall {
                    start_ns,
                    end_ns: start_ns + ns,
                    is_graph: kind > 150,
                });
                (dispatch.origin.tid, dispatch.origin.call) = (tid, call);
                work.extend((start_ns <= end_ns).then_some((
                    dispatch.gpu,
                    dispatch.interval,
                    call,
                )));
                recording.add(Event::Dispatch(&dispatch))
            }
        };
    }
    (recording, work)
}

fn summary_of(
    mut recording: Recording,
    query: &Query,
) -> Option<rooftrace_analysis::report::Summary> {
    let folder = recording.saved();
    let run = Inputs::new([folder.path("")]).select(&Silent).unwrap();
    summarise(&run, query, &CeilingsSource::given("vendor"), &Silent).ok()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(16),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn idle_time_is_that_of_a_plain_count(items in items(false)) {
        let (recording, mut work) = record(&items, false);
        work.sort_by_key(|&(gpu, interval, _)| (gpu, interval.start_ns));
        let mut expected = [0; 4];
        for work in work.chunk_by(|a, b| a.0 == b.0) {
            let mut free_ns = work[0].1.end_ns;
            for &(_, Interval { start_ns, end_ns }, call) in work {
                for ns in free_ns..start_ns {
                    expected[match call {
                        Some(call) if call.end_ns <= free_ns => 2,
                        Some(call) => usize::from(ns >= call.start_ns),
                        None => 3,
                    }] += 1;
                }
                free_ns = free_ns.max(end_ns);
            }
        }
        let idle = summary_of(recording, &Query::default()).unwrap().idle;
        prop_assert_eq!([idle.host_ns, idle.launch_ns, idle.queued_ns, idle.unknown_ns], expected);
        prop_assert_eq!(idle.causes.iter().map(|cause| cause.1).sum::<u64>(), idle.host_ns);
    }

    #[test]
    fn impossible_times_give_no_impossible_estimate(items in items(true), choice in 0..4) {
        let query = Query {
            steps: (choice == 1).then_some((2, 3)),
            from_ns: (choice == 2).then_some(500),
            step_name: (choice == 3).then(|| "a".into()),
            ..Query::default()
        };
        if let Some(summary) = summary_of(record(&items, true).0, &query) {
            prop_assert!(findings(&summary).len() <= 3);
            prop_assert!(summary.idle.total_ns <= summary.idle.span_ns);
            prop_assert!(summary.fixes.iter().all(|fix| fix.gain_ns <= Some(fix.step_ns)));
        }
    }
}
