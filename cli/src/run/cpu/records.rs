//! The kernel's records, copied out of the rings and put in the order of their times.

use std::ffi::OsStr;
use std::io::PipeReader;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::mpsc::SyncSender;

use framehop::x86_64::UnwindRegsX86_64;
use linux_perf_event_reader::constants::{PERF_REG_X86_BP, PERF_REG_X86_IP, PERF_REG_X86_SP};
use linux_perf_event_reader::{EventRecord, Mmap2FileId, RawEventRecord};

use super::rings::Rings;

const DRAIN_INTERVAL_MS: i32 = 20;

pub struct Record {
    pub time_ns: u64,
    pub pid: u32,
    pub tid: u32,
    pub what: What,
}

pub enum What {
    Sample(Box<Sample>),
    Mapped(MappedCode),
    /// A thread, or with another `parent_pid` a process.
    Started {
        parent_pid: u32,
        parent_tid: u32,
    },
    Named {
        name: String,
        is_exec: bool,
    },
    Ended,
    /// This many records of any process did not fit into a ring.
    Lost(u64),
    Throttled,
}

pub struct Sample {
    pub registers: UnwindRegsX86_64,
    /// From the stack pointer up.
    pub stack: Vec<u8>,
}

pub struct MappedCode {
    pub addresses: Range<u64>,
    pub file_offset: u64,
    /// Zero for memory that has no file.
    pub inode: u64,
    pub path: PathBuf,
}

fn copy(raw: &RawEventRecord<'_>) -> Option<Record> {
    let (pid, tid, what) = match raw.parse().ok()? {
        EventRecord::Sample(it) => {
            let (saved, (stack, used_bytes)) = (it.user_regs?, it.user_stack?);
            let [ip, sp, bp] =
                [PERF_REG_X86_IP, PERF_REG_X86_SP, PERF_REG_X86_BP].map(|name| saved.get(name));
            let sample = Sample {
                registers: UnwindRegsX86_64::new(ip?, sp?, bp?),
                stack: stack.get(0..used_bytes as usize)?.as_slice().into_owned(),
            };
            (it.pid?, it.tid?, What::Sample(Box::new(sample)))
        }
        EventRecord::Mmap2(it) => {
            let Mmap2FileId::InodeAndVersion(file) = it.file_id else {
                return None;
            };
            let code = MappedCode {
                addresses: it.address..it.address.checked_add(it.length)?,
                file_offset: it.page_offset,
                inode: file.inode,
                path: OsStr::from_bytes(&it.path.as_slice()).into(),
            };
            (it.pid, it.tid, What::Mapped(code))
        }
        EventRecord::Fork(it) => {
            let (parent_pid, parent_tid) = (it.ppid as u32, it.ptid as u32);
            (
                it.pid,
                it.tid,
                What::Started {
                    parent_pid,
                    parent_tid,
                },
            )
        }
        EventRecord::Comm(it) => {
            let name = String::from_utf8_lossy(&it.name.as_slice()).into_owned();
            let is_exec = it.is_execve;
            (it.pid, it.tid, What::Named { name, is_exec })
        }
        EventRecord::Exit(it) => (it.pid, it.tid, What::Ended),
        EventRecord::Lost(it) => (0, 0, What::Lost(it.count)),
        EventRecord::Throttle(_) => (0, 0, What::Throttled),
        _ => return None,
    };
    Some(Record {
        time_ns: raw.timestamp()?,
        pid: pid as u32,
        tid: tid as u32,
        what,
    })
}

/// Sends records on until `stopped` is closed. It returns warnings of those that never came.
pub fn drain(mut rings: Rings, stopped: &PipeReader, sender: &SyncSender<Record>) -> Vec<String> {
    let (mut held, mut lost, mut throttles) = (Vec::<Record>::new(), 0, 0);
    loop {
        let is_last_round = rings.wait(stopped.as_raw_fd(), DRAIN_INTERVAL_MS);
        // The rings are read in turn, so only the next round is sure to bring all that is older
        // than a record of this one.
        let settled_ns = match is_last_round {
            true => u64::MAX,
            false => held.last().map_or(0, |record| record.time_ns),
        };
        rings.drain(|raw| held.extend(copy(&raw)));
        held.sort_by_key(|record| record.time_ns);
        let settled = held.partition_point(|record| record.time_ns <= settled_ns);
        for record in held.drain(..settled) {
            match record.what {
                What::Lost(count) => lost += count,
                What::Throttled => throttles += 1,
                _ => {}
            }
            _ = sender.send(record);
        }
        if is_last_round {
            // A ring tells of a loss only along with its next record, which may never come.
            return warnings(lost.max(rings.lost_records()), throttles, &rings);
        }
    }
}

fn warnings(lost: u64, throttles: u64, rings: &Rings) -> Vec<String> {
    let fix = match rings.are_cramped() {
        true => "raise `ulimit -l`, which limits its buffers",
        false => "leave it a free CPU",
    };
    let of_loss = (lost > 0).then(|| {
        format!(
            "up to {lost} stack samples of this run were lost, as the launcher fell behind: {fix}"
        )
    });
    let of_throttling = (throttles > 0).then(|| {
        format!(
            "stack samples of this run were lost, as the kernel held sampling back {throttles} \
             times: raise kernel.perf_event_max_sample_rate"
        )
    });
    of_loss.into_iter().chain(of_throttling).collect()
}
