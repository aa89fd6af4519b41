//! The perf events, one for each CPU, and the rings that the kernel writes their records to.
//!
//! They are opened on the launcher's own thread, switched off. The program inherits them, and its
//! `exec` switches them on. So they exist before it starts, and follow all its threads and children.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{ptr, slice};

use linux_perf_event_reader::constants::{PERF_REG_X86_BP, PERF_REG_X86_IP, PERF_REG_X86_SP};
use linux_perf_event_reader::{
    BranchSampleFormat, Endianness, RawData, RawEventRecord, ReadFormat, RecordIdParseInfo,
    RecordParseInfo, RecordType, SampleFormat,
};
use perf_event_open_sys::bindings::{self, perf_event_attr, perf_event_mmap_page};

use super::refusal::Refusal;

/// A little over a millisecond, so that samples do not keep step with the program's timers.
pub const PERIOD_NS: u32 = 1_003_000;

const PAGE_BYTES: usize = 4096;
const MAX_RING_BYTES: usize = 4 << 20;
const MIN_RING_BYTES: usize = 64 << 10;
const MAX_BYTES_OF_ALL_RINGS: usize = 128 << 20;
/// How much of its stack a sample holds. A small ring takes less, so that several fit.
const MAX_STACK_BYTES: usize = 32 << 10;
const HEADER_BYTES: usize = 8;

const SAMPLE_FORMAT: SampleFormat = (SampleFormat::TID.union(SampleFormat::TIME))
    .union(SampleFormat::REGS_USER.union(SampleFormat::STACK_USER));
const REGISTERS: u64 = 1 << PERF_REG_X86_BP | 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP;

/// Every record has two ids and then a time: a sample at its start, any other at its end.
const LAYOUT: RecordParseInfo = RecordParseInfo {
    endian: Endianness::LittleEndian,
    sample_format: SAMPLE_FORMAT,
    branch_sample_format: BranchSampleFormat::empty(),
    read_format: ReadFormat::empty(),
    common_data_offset_from_end: Some(16),
    sample_regs_user: REGISTERS,
    user_regs_count: REGISTERS.count_ones() as u8,
    sample_regs_intr: 0,
    intr_regs_count: 0,
    id_parse_info: RecordIdParseInfo {
        nonsample_record_id_offset_from_end: None,
        sample_record_id_offset_from_start: None,
    },
    nonsample_record_time_offset_from_end: Some(8),
    sample_record_time_offset_from_start: Some(8),
};

fn attributes(ring_bytes: usize) -> perf_event_attr {
    let mut it = perf_event_attr {
        size: size_of::<perf_event_attr>() as u32,
        type_: bindings::PERF_TYPE_SOFTWARE,
        config: bindings::PERF_COUNT_SW_CPU_CLOCK.into(),
        sample_type: SAMPLE_FORMAT.bits(),
        read_format: bindings::PERF_FORMAT_LOST.into(),
        sample_regs_user: REGISTERS,
        sample_stack_user: (ring_bytes / 8).min(MAX_STACK_BYTES) as u32,
        clockid: libc::CLOCK_BOOTTIME,
        ..perf_event_attr::default()
    };
    it.sample_period = PERIOD_NS.into();
    it.wakeup_watermark = (ring_bytes / 8) as u32;
    for set in [
        perf_event_attr::set_disabled,
        perf_event_attr::set_inherit,
        perf_event_attr::set_enable_on_exec,
        perf_event_attr::set_exclude_kernel,
        perf_event_attr::set_exclude_hv,
        perf_event_attr::set_mmap,
        perf_event_attr::set_mmap2,
        perf_event_attr::set_comm,
        perf_event_attr::set_comm_exec,
        perf_event_attr::set_task,
        perf_event_attr::set_sample_id_all,
        perf_event_attr::set_use_clockid,
        perf_event_attr::set_watermark,
    ] {
        set(&mut it, 1);
    }
    it
}

fn open_event(mut attributes: perf_event_attr, cpu: i32) -> io::Result<File> {
    let flags = bindings::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: the attributes are as large as they say.
    match unsafe { perf_event_open_sys::perf_event_open(&mut attributes, 0, cpu, -1, flags) } {
        ..0 => match io::Error::last_os_error() {
            // Linux counts an event's lost records only since 6.0.
            error if error.raw_os_error() == Some(libc::EINVAL) && attributes.read_format != 0 => {
                attributes.read_format = 0;
                open_event(attributes, cpu)
            }
            error => Err(error),
        },
        // SAFETY: the descriptor is new, and has no other owner.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

/// From a list such as `0-3,8`.
fn online_cpus() -> Vec<i32> {
    let list = std::fs::read_to_string("/sys/devices/system/cpu/online").unwrap_or_default();
    let ranges = list.trim().split(',').filter_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse().ok()?..=last.parse().ok()?)
    });
    let cpus = Vec::from_iter(ranges.flatten());
    if cpus.is_empty() {
        // SAFETY: it takes no pointer.
        return Vec::from_iter(0..unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) } as i32);
    }
    cpus
}

struct Ring {
    event: File,
    /// A page with the positions, and then the data.
    page: *mut perf_event_mmap_page,
    data_bytes: usize,
}

// SAFETY: the mapping belongs to this value, and not to a thread.
unsafe impl Send for Ring {}

impl Ring {
    fn map(event: File, data_bytes: usize) -> io::Result<Self> {
        let (bytes, access) = (PAGE_BYTES + data_bytes, libc::PROT_READ | libc::PROT_WRITE);
        let descriptor = event.as_raw_fd();
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        match unsafe {
            libc::mmap(
                ptr::null_mut(),
                bytes,
                access,
                libc::MAP_SHARED,
                descriptor,
                0,
            )
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            page => Ok(Self {
                event,
                page: page.cast(),
                data_bytes,
            }),
        }
    }

    /// The bytes from a position, in two parts if they wrap around.
    ///
    /// # Safety
    /// They must lie between the tail and the head, where the kernel does not write.
    unsafe fn bytes_at(&self, position: u64, count: usize) -> RawData<'_> {
        let start = position as usize % self.data_bytes;
        let first = count.min(self.data_bytes - start);
        // SAFETY: both parts are within the data, and the caller vouches that they are at rest.
        unsafe {
            let data = self.page.cast::<u8>().add(PAGE_BYTES);
            let part = slice::from_raw_parts(data.add(start), first);
            match count - first {
                0 => RawData::Single(part),
                rest => RawData::Split(part, slice::from_raw_parts(data, rest)),
            }
        }
    }

    fn drain(&mut self, visit: &mut impl FnMut(RawEventRecord<'_>)) {
        // SAFETY: the page is mapped, and the kernel too treats these two fields as atomic.
        let [head, tail] = unsafe {
            [
                &raw mut (*self.page).data_head,
                &raw mut (*self.page).data_tail,
            ]
            .map(|field| AtomicU64::from_ptr(field))
        };
        let (end, mut position) = (head.load(Acquire), tail.load(Acquire));
        while position < end {
            // SAFETY: the kernel moves the head past whole records only.
            let header = unsafe { self.bytes_at(position, HEADER_BYTES) }.as_slice();
            let half = |at: usize| u16::from_le_bytes([header[at], header[at + 1]]);
            let (kind, misc, size) = (RecordType(half(0).into()), half(4), usize::from(half(6)));
            // SAFETY: as above.
            let body =
                unsafe { self.bytes_at(position + HEADER_BYTES as u64, size - HEADER_BYTES) };
            visit(RawEventRecord::new(kind, misc, body, LAYOUT));
            position += size as u64;
            tail.store(position, Release);
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: nothing borrows from the mapping any more.
        unsafe { libc::munmap(self.page.cast(), PAGE_BYTES + self.data_bytes) };
    }
}

pub struct Rings(Vec<Ring>);

impl Rings {
    /// The rings are as large as the limit on locked memory allows.
    pub fn open() -> Result<Self, Refusal> {
        if !cfg!(target_arch = "x86_64") {
            return Err(Refusal {
                cause: "it works on x86-64 alone".into(),
                fix: "leave out --cpu",
            });
        }
        let cpus = online_cpus();
        let share = MAX_BYTES_OF_ALL_RINGS / cpus.len().next_power_of_two();
        let mut ring_bytes = share.clamp(MIN_RING_BYTES, MAX_RING_BYTES);
        loop {
            let open = |&cpu: &i32| open_event(attributes(ring_bytes), cpu);
            let events: io::Result<Vec<File>> = cpus.iter().map(open).collect();
            let events = events.map_err(|error| Refusal::of_opening(&error))?;
            let rings = events.into_iter().map(|event| Ring::map(event, ring_bytes));
            match rings.collect() {
                Ok(rings) => return Ok(Self(rings)),
                Err(_) if ring_bytes > MIN_RING_BYTES => ring_bytes /= 2,
                Err(error) => {
                    let bytes = (PAGE_BYTES + ring_bytes) * cpus.len();
                    return Err(Refusal::of_mapping(&error, bytes));
                }
            }
        }
    }

    /// Waits until a ring is filling or the time is up. True if `other` is readable or closed.
    pub fn wait(&self, other: RawFd, timeout_ms: i32) -> bool {
        let events = self.0.iter().map(|ring| ring.event.as_raw_fd());
        let watch = |fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        };
        let mut watched = Vec::from_iter([other].into_iter().chain(events).map(watch));
        // SAFETY: the list is as long as it is said to be.
        unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as _, timeout_ms) };
        watched[0].revents != 0
    }

    pub fn drain(&mut self, mut visit: impl FnMut(RawEventRecord<'_>)) {
        self.0.iter_mut().for_each(|ring| ring.drain(&mut visit));
    }

    /// By the kernel's own count, which is zero before Linux 6.0.
    pub fn lost_records(&self) -> u64 {
        let lost = |ring: &Ring| {
            let mut value_and_lost = [[0; 8]; 2];
            _ = (&ring.event).read(value_and_lost.as_flattened_mut());
            u64::from_ne_bytes(value_and_lost[1])
        };
        self.0.iter().map(lost).sum()
    }

    /// Whether the limit on locked memory kept them small.
    pub fn are_cramped(&self) -> bool {
        let bytes: usize = self.0.iter().map(|ring| ring.data_bytes).sum();
        2 * bytes <= MAX_BYTES_OF_ALL_RINGS.min(MAX_RING_BYTES * self.0.len())
    }
}
