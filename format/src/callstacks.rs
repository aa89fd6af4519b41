//! Stack samples as Perfetto's own callstack samples.

use foldhash::{HashMap, HashSet};

use crate::host::{Frame, StackSample};
use crate::names::printable;
use crate::perfetto::{TRACE_PACKET, interned, packet, profile, track};
use crate::sequence::{BitSet, put_interned};
use crate::wire::Encode;

/// Perfetto lists every frame of every callstack, so it is shown only the innermost of a deeper one.
const MAX_SHOWN_FRAMES: usize = 1024;
/// Past this many, the threads that have been named are forgotten.
const MAX_NAMED_THREADS: usize = 1024;
/// It keeps the uuids of sampled threads apart from those of sequences and sensors.
const THREAD_UUID_BIT: u64 = 1 << 61;

/// The frames of one process. They are interned in the process's own sequence.
#[derive(Default)]
pub struct Callstacks {
    /// For each [`Frame`], its caller and the interned id of its function.
    frames: Vec<(Option<u32>, u64)>,
    /// By name, and the interned id of the file.
    functions: HashMap<(String, u64), u64>,
    files: HashMap<String, u64>,
    /// The frames whose callstacks have been interned.
    interned: BitSet,
    named_threads: HashSet<u32>,
}

/// A thread, by the numbers that Perfetto shows.
pub struct SampledThread<'a> {
    pub pid: u32,
    pub tid: u32,
    pub name: Option<&'a String>,
}

fn intern(out: &mut Vec<u8>, sequence_id: u64, entries: impl FnOnce(&mut Vec<u8>)) {
    out.nested(TRACE_PACKET, |out| {
        out.number(packet::SEQUENCE_ID, sequence_id);
        out.nested(packet::INTERNED_DATA, entries);
    });
}

impl Callstacks {
    pub fn frame_count(&self) -> u32 {
        self.frames.len() as u32
    }

    /// Its caller must have been defined.
    pub fn define(&mut self, out: &mut Vec<u8>, sequence_id: u64, frame: &Frame) {
        let next_iid = self.files.len() as u64 + 1;
        let file_iid = *self.files.entry(frame.file.clone()).or_insert(next_iid);
        if file_iid == next_iid {
            // Perfetto puts a slash before each part of a path.
            let path = printable(frame.file.trim_start_matches('/'));
            intern(out, sequence_id, |out| {
                put_interned(out, interned::MAPPING_PATHS, file_iid, &path);
                out.nested(interned::MAPPINGS, |out| {
                    out.number(profile::IID, file_iid);
                    out.number(profile::MAPPING_PATH_IID, file_iid);
                });
            });
        }
        let next_iid = self.functions.len() as u64 + 1;
        let key = (frame.function.clone(), file_iid);
        let iid = *self.functions.entry(key).or_insert(next_iid);
        if iid == next_iid {
            let name = match frame.function.as_str() {
                "" => &format!("({})", frame.file.rsplit('/').next().unwrap_or_default()),
                name => name,
            };
            intern(out, sequence_id, |out| {
                put_interned(out, interned::FUNCTION_NAMES, iid, &printable(name));
                out.nested(interned::FRAMES, |out| {
                    out.number(profile::IID, iid);
                    out.number(profile::FUNCTION_NAME_IID, iid);
                    out.number(profile::MAPPING_IID, file_iid);
                });
            });
        }
        self.frames.push((frame.caller, iid));
    }

    /// Its frame must have been defined.
    pub fn show(
        &mut self,
        out: &mut Vec<u8>,
        sequence_id: u64,
        sample: &StackSample,
        thread: &SampledThread<'_>,
    ) {
        self.name_thread(out, sequence_id, thread);
        let callstack_iid = u64::from(sample.frame) + 1;
        if self.interned.insert(sample.frame) {
            let at = |frame: u32| self.frames[frame as usize];
            let outwards = std::iter::successors(Some(at(sample.frame)), |it| it.0.map(at));
            let outwards = Vec::from_iter(outwards.take(MAX_SHOWN_FRAMES));
            intern(out, sequence_id, |out| {
                out.nested(interned::CALLSTACKS, |out| {
                    out.number(profile::IID, callstack_iid);
                    for &(_, iid) in outwards.iter().rev() {
                        out.number(profile::FRAME_IID, iid);
                    }
                })
            });
        }
        out.nested(TRACE_PACKET, |out| {
            out.number(packet::SEQUENCE_ID, sequence_id);
            out.nested(packet::PERF_SAMPLE, |out| {
                out.number(profile::PID, thread.pid.into());
                out.number(profile::TID, thread.tid.into());
                out.number(profile::CPU_MODE, profile::MODE_USER);
                out.number(profile::CALLSTACK_IID, callstack_iid);
            });
            out.number(packet::TIMESTAMP, sample.time_ns);
        });
    }

    /// A thread without ops has no track that would name it.
    fn name_thread(&mut self, out: &mut Vec<u8>, sequence_id: u64, thread: &SampledThread<'_>) {
        if self.named_threads.len() > MAX_NAMED_THREADS {
            self.named_threads.clear();
        }
        let Some(name) = thread.name else { return };
        if !self.named_threads.insert(thread.tid) {
            return;
        }
        out.nested(TRACE_PACKET, |out| {
            out.number(packet::SEQUENCE_ID, sequence_id);
            out.nested(packet::TRACK_DESCRIPTOR, |out| {
                let uuid = THREAD_UUID_BIT | sequence_id << 32 | u64::from(thread.tid);
                out.number(track::UUID, uuid);
                out.nested(track::THREAD, |out| {
                    out.number(track::PID, thread.pid.into());
                    out.number(track::TID, thread.tid.into());
                    out.bytes(track::THREAD_NAME, printable(name).as_bytes());
                });
            });
        });
    }
}
