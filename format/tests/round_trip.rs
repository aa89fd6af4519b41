//! What is written is read back, whole or up to the damage.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rooftrace_format::*;

/// An owned event. Events are compared through their debug text.
#[derive(Clone, Debug)]
enum Step {
    Dispatch(Dispatch),
    Copy(MemoryCopy),
    Op(Op<'static>, Vec<u64>, Vec<(String, String)>),
    HipCall(HipCall<'static>),
    Stack(StackSample),
    Sensors(Sensors),
    Change(ClassChange),
    Counters(CounterSample),
    Marker(Marker),
    Loss(Loss),
    Warning(String),
    Flush,
}

fn time() -> impl Strategy<Value = u64> {
    prop_oneof![8 => 1_000..1_100u64, 1 => Just(0), 1 => any::<u64>()]
}

fn interval() -> impl Strategy<Value = Interval> {
    (time(), time()).prop_map(|(start_ns, end_ns)| Interval { start_ns, end_ns })
}

fn shape() -> impl Strategy<Value = LaunchShape> {
    (any::<[u32; 3]>(), 0..3u32).prop_map(|(grid, n)| LaunchShape {
        grid: if n == 0 { grid } else { [n; 3] },
        workgroup: [64, n, 1],
        lds_bytes: n * 512,
        scratch_bytes: n,
    })
}

fn launch_call() -> impl Strategy<Value = LaunchCall> {
    let start_ns = prop_oneof![1_000..1_100u64, 1..1u64 << 60];
    (start_ns, 0..1u64 << 40, any::<bool>()).prop_map(|(start_ns, length, is_graph)| LaunchCall {
        start_ns,
        end_ns: start_ns + length,
        is_graph,
    })
}

fn origin() -> impl Strategy<Value = Origin> {
    let why = proptest::option::of(proptest::sample::select(&Unattributed::ALL[..]));
    (
        0..2u32,
        why,
        any::<u32>(),
        prop_oneof![Just(0), 0..1u64 << 48],
        any::<bool>(),
        proptest::option::of(launch_call()),
    )
        .prop_map(
            |(class, unattributed, tid, launch, before_reset, call)| Origin {
                call,
                class,
                unattributed,
                tid,
                launch,
                before_reset,
            },
        )
}

fn step() -> impl Strategy<Value = Step> {
    let dispatch = (
        interval(),
        0..3u32,
        proptest::option::of(0..2u32),
        0..2u32,
        shape(),
        origin(),
        any::<bool>(),
    )
        .prop_map(
            |(interval, queue, stream, kernel, shape, origin, serialised)| {
                Step::Dispatch(Dispatch {
                    interval,
                    gpu: 0,
                    queue,
                    stream,
                    kernel,
                    shape,
                    origin,
                    serialised,
                })
            },
        );
    let copy = (interval(), 0..5usize, any::<u64>(), origin()).prop_map(
        |(interval, direction, bytes, origin)| {
            Step::Copy(MemoryCopy {
                interval,
                gpu: 0,
                direction: CopyDirection::ALL[direction],
                bytes,
                origin,
            })
        },
    );
    let launches = proptest::collection::vec(1..1u64 << 48, 0..20);
    let op = (
        0..2_000u64,
        0..50u64,
        1..4u32,
        0..4usize,
        any::<[Option<u64>; 2]>(),
        launches,
        any::<Option<(String, String)>>(),
    )
        .prop_map(
            |(start_ns, length, tid, role, [flops, bytes], launches, attribute)| {
                let role = OpRole::ALL[role];
                let op = Op {
                    start_ns,
                    end_ns: start_ns + length,
                    tid,
                    class: 1,
                    role,
                    flops,
                    bytes,
                    ..Op::default()
                };
                Step::Op(op, launches, attribute.into_iter().collect())
            },
        );
    let change = any::<(u64, i64)>().prop_map(|(calls, flops)| {
        Step::Change(ClassChange {
            class: 1,
            calls,
            flops,
            bytes: -7,
            calls_with_flops: -1,
            calls_with_bytes: 2,
            precision_code: 3,
        })
    });
    let counters = (shape(), 0.0..1e18).prop_map(|(shape, value)| {
        Step::Counters(CounterSample {
            class: Some(1),
            gpu: 0,
            kernel: 1,
            shape,
            values: vec![("FETCH_SIZE".into(), value)],
        })
    });
    let hip_call = (0..2_000u64, 0..50u64, 1..4u32).prop_map(|(start_ns, length, tid)| {
        Step::HipCall(HipCall {
            start_ns,
            end_ns: start_ns + length,
            tid,
            function: "hipMalloc",
        })
    });
    let stack = (time(), 1..4u32, 0..2u32).prop_map(|(time_ns, tid, frame)| {
        Step::Stack(StackSample {
            time_ns,
            tid,
            frame,
            period_ns: 1_000_000,
        })
    });
    let sensors = (time(), any::<(Option<u32>, Option<i32>)>()).prop_map(|(time_ns, values)| {
        Step::Sensors(Sensors {
            gpu: 0,
            time_ns,
            clock_mhz: Some(0),
            power_milliwatts: values.0,
            temperature_millicelsius: values.1,
        })
    });
    prop_oneof![
        2 => prop_oneof![hip_call, stack, sensors],
        8 => dispatch,
        2 => copy,
        4 => op,
        1 => change,
        1 => counters,
        1 => (0..3, any::<u64>()).prop_map(|(kind, time_ns)| Step::Marker(Marker { kind, time_ns })),
        1 => any::<[u64; 3]>().prop_map(|[gpu_records, unfinished, ops]| Step::Loss(Loss { gpu_records, unfinished, ops, ops_too_deep: ops / 2, ops_without_queue: ops / 3, hip_calls: ops / 5 })),
        1 => any::<String>().prop_map(Step::Warning),
        1 => Just(Step::Flush),
    ]
}

#[derive(Default)]
struct Written {
    bytes: Vec<u8>,
    events: Vec<String>,
    /// The length of the file, and the number of events, after each flush.
    flushes: Vec<(usize, usize)>,
}

fn write(processes: &[Vec<Step>], name: &str) -> Written {
    let mut writer = Writer::new(Vec::new());
    let mut written = Written::default();
    let mut put = |event: Option<Event<'_>>| match event {
        Some(event) => {
            written.events.push(format!("{event:?}"));
            writer.write(event).unwrap();
        }
        None => {
            writer.flush().unwrap();
            written
                .flushes
                .push((writer.get_ref().len(), written.events.len()));
        }
    };
    for steps in processes {
        put(Some(Event::Process(&Process {
            pid: 7,
            host: name.into(),
            rank: Some(0),
            ..Process::default()
        })));
        put(Some(Event::Gpu(&Gpu {
            arch: "gfx942".into(),
            compute_units: 304,
            ..Gpu::default()
        })));
        put(Some(Event::Thread(&Thread {
            tid: 1,
            name: name.into(),
        })));
        for name in ["", name] {
            put(Some(Event::Kernel(&Kernel {
                name: name.into(),
                vgprs: 8,
                accum_vgprs: 4,
                sgprs: 16,
            })));
            put(Some(Event::Class(&Class {
                name: name.into(),
                phase: "decode".into(),
                ..Class::default()
            })));
        }
        for caller in [None, Some(0)] {
            put(Some(Event::Frame(&Frame {
                function: name.into(),
                caller,
                ..Frame::default()
            })));
        }
        for step in steps {
            put(match step {
                Step::HipCall(call) => Some(Event::HipCall(*call)),
                Step::Stack(sample) => Some(Event::Stack(sample)),
                Step::Sensors(sensors) => Some(Event::Sensors(sensors)),
                Step::Dispatch(dispatch) => Some(Event::Dispatch(dispatch)),
                Step::Copy(copy) => Some(Event::Copy(copy)),
                Step::Op(op, launches, attributes) => Some(Event::Op(Op {
                    launches,
                    attributes,
                    ..*op
                })),
                Step::Change(change) => Some(Event::ClassChange(change)),
                Step::Counters(sample) => Some(Event::Counters(sample)),
                Step::Marker(marker) => Some(Event::Marker(marker)),
                Step::Loss(loss) => Some(Event::Loss(loss)),
                Step::Warning(text) => Some(Event::Warning(text)),
                Step::Flush => None,
            });
        }
        put(Some(Event::End));
    }
    put(None);
    written.bytes = writer.get_ref().clone();
    written
}

/// The events, then whether the file was cut, or the error that stopped the reading.
fn read(bytes: &[u8]) -> (Vec<String>, Result<bool, ReadError>) {
    let alone = read_with(Reader::new(bytes));
    let helped = read_with(Reader::with_second_thread(bytes));
    assert_eq!(alone.0, helped.0);
    assert_eq!(format!("{:?}", alone.1), format!("{:?}", helped.1));
    alone
}

fn read_with(mut reader: Reader<&[u8]>) -> (Vec<String>, Result<bool, ReadError>) {
    let mut events = Vec::new();
    loop {
        match reader.next_event() {
            Ok(Some(event)) => events.push(format!("{event:?}")),
            Ok(None) => return (events, Ok(reader.was_cut())),
            Err(error) => return (events, Err(error)),
        }
    }
}

fn dispatch_of_grid(x: u32) -> Step {
    let interval = Interval {
        start_ns: u64::from(x) * 10 + 1,
        end_ns: u64::from(x) * 10 + 5,
    };
    let shape = LaunchShape {
        grid: [x, 1, 1],
        ..LaunchShape::default()
    };
    Step::Dispatch(Dispatch {
        interval,
        shape,
        ..Dispatch::default()
    })
}

fn small_trace() -> Written {
    write(
        &[(0..3)
            .flat_map(|x| [dispatch_of_grid(x), Step::Flush])
            .collect()],
        "matmul",
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_event_comes_back(
        processes in proptest::collection::vec(proptest::collection::vec(step(), 0..60), 1..3),
        name in any::<String>(),
    ) {
        let written = write(&processes, &name);
        let (events, cut) = read(&written.bytes);
        prop_assert!(!cut.unwrap());
        prop_assert_eq!(events, written.events);
    }
}

#[test]
fn shapes_survive_the_reuse_of_their_slots() {
    let written = write(
        &[(0..40_000)
            .map(|n| dispatch_of_grid(if n % 7 == 0 { 0 } else { n }))
            .collect()],
        "k",
    );
    assert!(read(&written.bytes).0 == written.events);
}

#[test]
fn a_file_cut_at_any_byte_gives_its_whole_chunks() {
    let written = small_trace();
    for length in 0..=written.bytes.len() {
        let last_whole = written.flushes.iter().rfind(|(end, _)| *end <= length);
        let (events, cut) = read(&written.bytes[..length]);
        assert_eq!(
            events,
            written.events[..last_whole.map_or(0, |(_, events)| *events)],
            "cut at {length}"
        );
        let between_chunks = length == 15 || last_whole.is_some_and(|(end, _)| *end == length);
        assert_eq!(cut.unwrap(), !between_chunks, "cut at {length}");
    }
}

#[test]
fn a_tail_of_zeros_is_a_cut_unless_data_follows_it() {
    let written = small_trace();
    let (end, event_count) = written.flushes[0];
    for kept in [end, end + 12] {
        let mut bytes = [&written.bytes[..kept], &[0; 70_000]].concat();
        let (events, cut) = read(&bytes);
        assert_eq!(
            (&events[..], cut.unwrap()),
            (&written.events[..event_count], true)
        );
        bytes.push(1);
        assert!(read(&bytes).1.is_err());
    }
}

#[test]
fn a_flipped_bit_is_an_error_or_changes_nothing() {
    let written = small_trace();
    for bit in 0..written.bytes.len() * 8 {
        let mut damaged = written.bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let (events, ending) = read(&damaged);
        assert_eq!(events, written.events[..events.len()], "bit {bit}");
        assert!(
            ending.is_err() || events.len() == written.events.len(),
            "bit {bit} lost events silently"
        );
    }
}

#[test]
fn other_files_and_later_formats_are_told_apart() {
    assert!(matches!(
        read(b"Kind,Agent_Id\n").1,
        Err(ReadError::NotATrace)
    ));
    let mut later = small_trace().bytes;
    later[14] = FORMAT_VERSION + 1;
    assert!(
        read(&later)
            .1
            .unwrap_err()
            .to_string()
            .contains("upgrade rooftrace")
    );
}

#[test]
fn undefined_ids_are_refused() {
    let mut writer = Writer::new(Vec::new());
    writer.write(Event::Process(&Process::default())).unwrap();
    let error = writer
        .write(Event::Dispatch(&Dispatch::default()))
        .unwrap_err();
    assert!(error.to_string().contains("not defined"));
}
