//! One Perfetto track with a packet sequence of its own.
//!
//! The sequence makes the track and an incremental clock the defaults, so a slice's packets
//! name neither, and their times are small differences.

use crate::perfetto::{TRACE_PACKET, clock, defaults, event, interned, packet};
use crate::record::{Argument, Kind, Place, Record, StoredTrack};
use crate::wire::Encode;

/// The interned id of a sequence's only category.
pub const CATEGORY_IID: u64 = 1;

#[derive(Default)]
pub struct BitSet(Vec<u64>);

impl BitSet {
    /// True if it was not yet there.
    #[inline]
    pub fn insert(&mut self, member: u32) -> bool {
        let (word, bit) = (member as usize / 64, 1 << (member % 64));
        if word >= self.0.len() {
            self.0.resize(word + 1, 0);
        }
        let new = self.0[word] & bit == 0;
        self.0[word] |= bit;
        new
    }
}

pub struct Sequence {
    /// Also its track's uuid.
    id: u64,
    pub clock_ns: u64,
    /// Such slices have a field of their own, so that readers which do not know them skip them.
    has_hip_calls: bool,
    /// What has been interned here, since each sequence has its own tables.
    pub kernels: BitSet,
    pub classes: BitSet,
    pub shapes: BitSet,
}

pub fn put_record(out: &mut Vec<u8>, sequence_id: u64, kind: Kind) {
    out.nested(TRACE_PACKET, |out| {
        out.number(packet::SEQUENCE_ID, sequence_id);
        prost::encoding::message::encode(packet::RECORD, &Record { kind: Some(kind) }, out);
    });
}

pub fn put_interned(out: &mut Vec<u8>, table: u32, iid: u64, text: &str) {
    out.nested(table, |out| {
        out.number(interned::IID, iid);
        out.bytes(interned::TEXT, text.as_bytes());
    });
}

impl Sequence {
    /// Starts the sequence. Its track is described separately.
    pub fn open(out: &mut Vec<u8>, id: u64, place: Place, clock_ns: u64) -> Self {
        let category = match place {
            Place::Thread(_) => "op",
            Place::Queue(_) => "kernel",
            Place::Copies(_) => "copy",
            Place::HipCalls(_) => "hip",
        };
        out.nested(TRACE_PACKET, |out| {
            out.number(packet::SEQUENCE_ID, id);
            out.number(packet::SEQUENCE_FLAGS, packet::FLAG_STATE_CLEARED);
            out.nested(packet::DEFAULTS, |out| {
                out.number(defaults::CLOCK_ID, clock::INCREMENTAL);
                out.nested(defaults::TRACK_EVENT, |out| {
                    out.number(defaults::TRACK_UUID, id)
                });
            });
            out.nested(packet::CLOCK_SNAPSHOT, |out| {
                for clock_id in [clock::BOOTTIME, clock::INCREMENTAL] {
                    out.nested(clock::SNAPSHOT_CLOCK, |out| {
                        out.number(clock::ID, clock_id);
                        out.number(clock::TIMESTAMP, clock_ns);
                        out.number(
                            clock::IS_INCREMENTAL,
                            (clock_id == clock::INCREMENTAL).into(),
                        );
                    });
                }
            });
            out.nested(packet::INTERNED_DATA, |out| {
                put_interned(out, interned::CATEGORIES, CATEGORY_IID, category);
                for (argument, name) in Argument::NAMES {
                    put_interned(out, interned::ANNOTATION_NAMES, argument as u64, name);
                }
            });
        });
        let stored = StoredTrack {
            clock_ns,
            place: Some(place),
        };
        let has_hip_calls = matches!(place, Place::HipCalls(_));
        let record = match has_hip_calls {
            true => Kind::HipCallTrack(stored),
            false => Kind::Track(stored),
        };
        put_record(out, id, record);
        Self {
            id,
            clock_ns,
            has_hip_calls,
            kernels: BitSet::default(),
            classes: BitSet::default(),
            shapes: BitSet::default(),
        }
    }

    #[cold]
    pub fn intern(&self, out: &mut Vec<u8>, table: u32, iid: u64, text: &str) {
        out.nested(TRACE_PACKET, |out| {
            out.number(packet::SEQUENCE_ID, self.id);
            out.nested(packet::INTERNED_DATA, |out| {
                put_interned(out, table, iid, text)
            });
        });
    }

    /// Writes a slice's two packets. `numbers` fills our field, `details` the track event.
    #[inline(always)]
    pub fn slice(
        &mut self,
        out: &mut Vec<u8>,
        (start_ns, end_ns): (u64, u64),
        numbers: impl FnOnce(&mut Vec<u8>),
        details: impl FnOnce(&mut Vec<u8>),
    ) {
        out.nested(TRACE_PACKET, |out| {
            out.number(packet::SEQUENCE_ID, self.id);
            match self.has_hip_calls {
                true => out.bytes(packet::HIP_CALL, &[]),
                false => out.nested(packet::SLICE, numbers),
            }
            out.nested(packet::TRACK_EVENT, |out| {
                out.number(event::TYPE, event::TYPE_BEGIN);
                out.number(event::CATEGORY_IID, CATEGORY_IID);
                details(out);
            });
            self.put_time(out, start_ns);
        });
        out.nested(TRACE_PACKET, |out| {
            out.number(packet::SEQUENCE_ID, self.id);
            out.nested(packet::TRACK_EVENT, |out| {
                out.number(event::TYPE, event::TYPE_END)
            });
            self.put_time(out, end_ns);
        });
    }

    #[inline(always)]
    fn put_time(&mut self, out: &mut Vec<u8>, time_ns: u64) {
        if let Some(delta_ns) = time_ns.checked_sub(self.clock_ns) {
            out.number(packet::TIMESTAMP, delta_ns);
            self.clock_ns = time_ns;
        } else {
            // An incremental clock cannot go back, as it must for an op around other ops.
            out.number(packet::CLOCK_ID, clock::BOOTTIME);
            out.number(packet::TIMESTAMP, time_ns);
        }
    }
}
