//! Feeds any bytes to the trace reader: as a file, and as packets behind a sound checksum.

#![no_main]

use std::sync::LazyLock;

use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};
use rooftrace_format::*;
use zlib_rs::{Deflate, DeflateFlush, Inflate, InflateFlush};

/// Perfetto's `Trace.packet` and `TracePacket.compressed_packets`.
const FRAME: [u32; 2] = [1, 50];
const HEADER_BYTES: usize = 15;

/// A trace of one chunk, with an event of each kind and no end.
static SAMPLE: LazyLock<Vec<u8>> = LazyLock::new(sample);
static SAMPLE_PACKETS: LazyLock<Vec<u8>> = LazyLock::new(|| packets_of(&SAMPLE[HEADER_BYTES..]));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((mode, bytes)) = bytes.split_first() else {
        return;
    };
    check(&match mode % 4 {
        0 => bytes.to_vec(),
        1 => [&SAMPLE, bytes].concat(),
        2 => [SAMPLE.clone(), chunk_of(bytes)].concat(),
        _ => [&SAMPLE[..HEADER_BYTES], &chunk_of(&patched(bytes))].concat(),
    });
});

/// Consumers index their tables by an event's ids, so the reader must have checked each.
fn check(trace: &[u8]) {
    let mut reader = Reader::new(trace);
    let mut defined: Option<[u32; 4]> = None;
    while let Ok(Some(event)) = reader.next_event() {
        if let Event::Process(_) = event {
            defined = Some([0; 4]);
        }
        let [gpus, kernels, classes, frames] =
            defined.as_mut().expect("an event outside any process");
        match event {
            Event::Gpu(_) => *gpus += 1,
            Event::Kernel(_) => *kernels += 1,
            Event::Class(it) => {
                assert!(it.within.max(it.parent) < Some(*classes));
                *classes += 1;
            }
            Event::Frame(it) => {
                assert!(it.caller < Some(*frames));
                *frames += 1;
            }
            Event::Dispatch(it) => {
                assert!(it.gpu < *gpus && it.kernel < *kernels && it.origin.class < *classes);
                assert!(it.origin.call.is_none_or(|call| call.is_plausible()));
            }
            Event::Copy(it) => {
                assert!(it.gpu < *gpus && it.origin.class < *classes);
                assert!(it.origin.call.is_none_or(|call| call.is_plausible()));
            }
            Event::HipCall(it) => assert!(it.start_ns <= it.end_ns),
            Event::Stack(it) => assert!(it.frame < *frames),
            Event::Sensors(it) => assert!(it.gpu < *gpus),
            Event::Op(it) => assert!(it.class < *classes && it.start_ns <= it.end_ns),
            Event::ClassChange(it) => assert!(it.class < *classes),
            Event::Counters(it) => assert!(it.gpu < *gpus && it.kernel < *kernels),
            Event::End => defined = None,
            _ => {}
        }
    }
}

/// The sample's packets, with a byte replaced for every three: two for the place, one for the value.
fn patched(edits: &[u8]) -> Vec<u8> {
    let mut packets = SAMPLE_PACKETS.clone();
    for &[low, high, value] in edits.as_chunks().0 {
        packets[usize::from(u16::from_le_bytes([low, high])) % SAMPLE_PACKETS.len()] = value;
    }
    packets
}

fn chunk_of(packets: &[u8]) -> Vec<u8> {
    let mut deflate = Deflate::new(0, true, 15);
    let mut chunk = vec![0; zlib_rs::compress_bound(packets.len()) + 64];
    deflate
        .compress(packets, &mut chunk, DeflateFlush::Finish)
        .unwrap();
    chunk.truncate(deflate.total_out() as usize);
    FRAME.into_iter().rev().fold(chunk, |inner, field| {
        let mut outer = Vec::new();
        encode_key(field, WireType::LengthDelimited, &mut outer);
        encode_varint(inner.len() as u64, &mut outer);
        [outer, inner].concat()
    })
}

fn packets_of(mut chunk: &[u8]) -> Vec<u8> {
    for field in FRAME {
        assert_eq!(decode_key(&mut chunk).unwrap().0, field);
        decode_varint(&mut chunk).unwrap();
    }
    let mut inflate = Inflate::new(true, 15);
    let mut packets = vec![0; 1 << 16];
    inflate
        .decompress(chunk, &mut packets, InflateFlush::Finish)
        .unwrap();
    packets.truncate(inflate.total_out() as usize);
    packets
}

fn sample() -> Vec<u8> {
    let interval = Interval {
        start_ns: 30,
        end_ns: 40,
    };
    let origin = Origin {
        launch: 1,
        call: Some(LaunchCall {
            start_ns: 12,
            end_ns: 18,
            is_graph: true,
        }),
        ..Origin::default()
    };
    let mut writer = Writer::new(Vec::new());
    for event in [
        Event::Process(&Process::default()),
        Event::Gpu(&Gpu::default()),
        Event::Kernel(&Kernel::default()),
        Event::Class(&Class::default()),
        Event::Class(&Class {
            parent: Some(0),
            ..Class::default()
        }),
        Event::Thread(&Thread::default()),
        Event::Dispatch(&Dispatch {
            interval,
            origin,
            ..Dispatch::default()
        }),
        Event::Dispatch(&Dispatch::default()),
        Event::Copy(&MemoryCopy {
            interval,
            origin,
            ..MemoryCopy::default()
        }),
        Event::Op(Op {
            start_ns: 10,
            end_ns: 20,
            role: OpRole::Captured,
            flops: Some(1),
            bytes: Some(2),
            launches: &[1],
            attributes: &[("key".into(), "value".into())],
            ..Op::default()
        }),
        Event::HipCall(HipCall {
            start_ns: 21,
            end_ns: 41,
            tid: 1,
            function: "hipStreamSynchronize",
        }),
        Event::Frame(&Frame::default()),
        Event::Frame(&Frame {
            caller: Some(0),
            ..Frame::default()
        }),
        Event::Stack(&StackSample {
            frame: 1,
            ..StackSample::default()
        }),
        Event::Sensors(&Sensors {
            clock_mhz: Some(1),
            ..Sensors::default()
        }),
        Event::ClassChange(&ClassChange::default()),
        Event::Counters(&CounterSample {
            values: vec![("FETCH_SIZE".into(), 1.0)],
            ..CounterSample::default()
        }),
        Event::Marker(&Marker::default()),
        Event::Loss(&Loss::default()),
        Event::Warning("text"),
    ] {
        writer.write(event).unwrap();
    }
    writer.flush().unwrap();
    writer.get_ref().clone()
}
