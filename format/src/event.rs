//! What a trace holds.
//!
//! Times are nanoseconds of the recording host's `CLOCK_BOOTTIME`. The rare events are protobuf
//! messages and are stored as such, so their tags are part of the format.

use prost::{Enumeration, Message};
use rooftrace_roofline::releases::Versions;
use rooftrace_roofline::{Device, Precision};

use crate::host::{Frame, HipCall, LaunchCall, StackSample};
use crate::period::Period;

/// One item of a trace.
///
/// A process's events lie between its [`Process`](Event::Process) and its [`End`](Event::End);
/// a merged trace has several, one after another. GPUs, kernels, classes and frames are numbered
/// from 0 in the order in which their process defines them, and are defined before their first use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event<'a> {
    Process(&'a Process),
    Gpu(&'a Gpu),
    Kernel(&'a Kernel),
    Class(&'a Class),
    Thread(&'a Thread),
    Dispatch(&'a Dispatch),
    Copy(&'a MemoryCopy),
    Op(Op<'a>),
    HipCall(HipCall<'a>),
    Frame(&'a Frame),
    Stack(&'a StackSample),
    Sensors(&'a Sensors),
    ClassChange(&'a ClassChange),
    Counters(&'a CounterSample),
    Period(&'a Period),
    Marker(&'a Marker),
    Loss(&'a Loss),
    InFlight(&'a InFlight),
    /// Something that the reader of a report must know, with its remedy.
    Warning(&'a str),
    /// The recording ended in good order. A process without it was cut short.
    End,
}

/// The process that was recorded.
#[derive(Clone, PartialEq, Message)]
pub struct Process {
    #[prost(uint32, tag = "1")]
    pub pid: u32,
    #[prost(string, tag = "2")]
    pub host: String,
    #[prost(uint32, optional, tag = "3")]
    pub rank: Option<u32>,
    /// Shared by the processes of one run.
    #[prost(string, tag = "4")]
    pub run_id: String,
    #[prost(string, tag = "5")]
    pub program: String,
    /// When recording began.
    #[prost(uint64, tag = "6")]
    pub start_ns: u64,
    /// The same moment on the host's wall clock; 0 if unknown.
    #[prost(uint64, tag = "7")]
    pub start_unix_ns: u64,
    /// How much a flight recorder keeps at least; 0 if everything is kept.
    #[prost(uint64, tag = "20")]
    pub keep_ns: u64,
    /// Work from earlier [stretches](crate::Moment) was discarded, but for a few late records.
    #[prost(uint32, tag = "21")]
    pub first_stretch: u32,
    /// When that stretch began; 0 if nothing was discarded.
    #[prost(uint64, tag = "22")]
    pub kept_from_ns: u64,
    /// This is a copy that was made while the process ran on.
    #[prost(bool, tag = "23")]
    pub is_saved_copy: bool,
    /// What wrote the events, such as `rooftrace 0.1.0`.
    #[prost(string, tag = "8")]
    pub producer: String,
    #[prost(string, tag = "9")]
    pub sdk_version: String,
    /// The events came from the simulated ROCm, not from a GPU.
    #[prost(bool, tag = "10")]
    pub simulated: bool,
    /// How many ranks the launcher started; 0 if unknown.
    #[prost(uint32, tag = "11")]
    pub rank_count: u32,
    /// `sdk` or `hip`. It is empty in imports, and in traces from before there was a choice.
    #[prost(string, tag = "16")]
    pub backend: String,
    /// Of the HIP runtime; empty if unknown.
    #[prost(string, tag = "12")]
    pub hip_version: String,
    /// Of the HSA runtime; empty if unknown.
    #[prost(string, tag = "13")]
    pub hsa_version: String,
    /// The recorder could see HIP's graphs only where the program marked them.
    #[prost(bool, tag = "17")]
    pub misses_graph_calls: bool,
    /// Its classes tell which op lay around them. See [`Class::parent`].
    #[prost(bool, tag = "24")]
    pub has_parents: bool,
}

impl Process {
    /// `None` for another profiler's output.
    pub fn backend_name(&self) -> Option<&str> {
        match self.backend.as_str() {
            "" => self.producer.starts_with("rooftrace").then_some("sdk"),
            name => Some(name),
        }
    }

    pub fn versions(&self) -> Versions {
        Versions::parse(&self.sdk_version, &self.hip_version, &self.hsa_version)
    }
}

/// A GPU, or a partition of one. A zero is unknown.
#[derive(Clone, PartialEq, Message)]
pub struct Gpu {
    /// Its place among the host's GPUs, hidden ones included. Users know it by this number.
    #[prost(uint32, tag = "1")]
    pub ordinal: u32,
    /// Its node in the driver's topology, which rocprofv3 calls the agent id.
    #[prost(uint32, tag = "2")]
    pub node: u32,
    #[prost(string, tag = "3")]
    pub arch: String,
    #[prost(string, tag = "4")]
    pub product: String,
    #[prost(uint32, tag = "5")]
    pub pci_device_id: u32,
    #[prost(uint32, tag = "6")]
    pub compute_units: u32,
    #[prost(uint32, tag = "7")]
    pub xcc_count: u32,
    #[prost(uint32, tag = "8")]
    pub clock_mhz: u32,
    #[prost(uint32, tag = "9")]
    pub memory_bus_bits: u32,
    #[prost(uint32, tag = "10")]
    pub memory_clock_mhz: u32,
    /// The driver's `power_dpm_force_performance_level`; empty if unknown.
    #[prost(string, tag = "11")]
    pub performance_level: String,
    /// Such as `0000:c5:00.0`; empty if unknown. A partition has its number as the function.
    #[prost(string, tag = "12")]
    pub pci_address: String,
}

impl Gpu {
    pub fn device(&self) -> Device {
        Device {
            arch: self.arch.clone(),
            product: self.product.clone(),
            pci_device_id: self.pci_device_id,
            compute_units: self.compute_units,
            xcc_count: self.xcc_count,
            clock_mhz: self.clock_mhz,
            memory_bus_bits: self.memory_bus_bits,
            memory_clock_mhz: self.memory_clock_mhz,
        }
    }
}

/// A kernel as loaded on one GPU. Several may have the same name.
#[derive(Clone, PartialEq, Message)]
pub struct Kernel {
    /// In full, demangled, without `.kd`.
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint32, tag = "2")]
    pub vgprs: u32,
    #[prost(uint32, tag = "3")]
    pub accum_vgprs: u32,
    #[prost(uint32, tag = "4")]
    pub sgprs: u32,
}

impl Kernel {
    /// Vector, accumulation and scalar. Every kernel has some, so all zero is unknown.
    pub fn registers(&self) -> Option<[u32; 3]> {
        Some([self.vgprs, self.accum_vgprs, self.sgprs]).filter(|counts| *counts != [0; 3])
    }
}

/// The calls of an op that have the same name, shape, precision and phase. Reports total by class.
///
/// A class with an empty name stands for work outside every op, and only carries the phase.
#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct Class {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub shape: String,
    #[prost(string, tag = "3")]
    pub phase: String,
    /// See [`Class::precision`].
    #[prost(uint32, tag = "4")]
    pub precision_code: u32,
    #[prost(enumeration = "ClassKind", tag = "5")]
    pub kind: i32,
    /// For a call: the earlier class of the op that the program itself had named around it.
    /// In a list of ops, that op keeps the call's kernels.
    #[prost(uint32, optional, tag = "6")]
    pub within: Option<u32>,
    /// For a call: the name of its tensor without the layer's number, such as `ffn_gate`.
    #[prost(string, tag = "7")]
    pub role: String,
    /// For a call: the model's layer.
    #[prost(uint32, optional, tag = "8")]
    pub layer: Option<u32>,
    /// For an op: an earlier class with the name of the op around it, and with that op's own
    /// parent. Its shape and phase mean nothing here.
    #[prost(uint32, optional, tag = "9")]
    pub parent: Option<u32>,
    /// An op may have lain around it, but a limit was reached.
    #[prost(bool, tag = "10")]
    pub parent_is_unknown: bool,
}

/// What the slices of a [`Class`] stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration)]
pub enum ClassKind {
    /// An op that the program named.
    Op = 0,
    /// A call into a library, whose name and cost were inferred from its arguments.
    Call = 1,
    /// One evaluation of a model, in the class's phase. It owns no kernel.
    Step = 2,
}

impl Class {
    pub fn precision(&self) -> Option<Precision> {
        Precision::from_code(self.precision_code)
    }
}

/// The name of a host thread. Optional; it comes before the thread's first op.
#[derive(Clone, PartialEq, Message)]
pub struct Thread {
    #[prost(uint32, tag = "1")]
    pub tid: u32,
    #[prost(string, tag = "2")]
    pub name: String,
}

/// The size of a dispatch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LaunchShape {
    /// In work-items, not workgroups.
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    /// Per workgroup, dynamic LDS included.
    pub lds_bytes: u32,
    /// Per work-item.
    pub scratch_bytes: u32,
}

impl LaunchShape {
    /// Some recordings have no sizes, and then all of them are zero.
    pub fn is_known(&self) -> bool {
        *self != Self::default()
    }

    /// A recording that gives a kernel no registers and neither of these sizes does not know them.
    pub fn lds_and_scratch_bytes(&self, has_registers: bool) -> Option<[u32; 2]> {
        let sizes = [self.lds_bytes, self.scratch_bytes];
        (self.is_known() && (has_registers || sizes != [0; 2])).then_some(sizes)
    }
}

/// When something ran on a GPU, exactly as the device told it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub start_ns: u64,
    pub end_ns: u64,
}

impl Interval {
    /// `None` if the times cannot be right: zero, reversed or beyond any uptime.
    #[inline]
    pub fn duration_ns(self) -> Option<u64> {
        let plausible = self.start_ns != 0 && self.end_ns <= i64::MAX as u64;
        self.end_ns.checked_sub(self.start_ns).filter(|_| plausible)
    }
}

/// Why GPU work has no op although it may have been launched in one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Unattributed {
    /// Another thread was launching into the same hardware queue.
    SharedQueue = 1,
    /// It was replayed from a graph and fits no captured kernel, or those of several ops.
    GraphMismatch = 2,
    /// The record of its launch or of its op was dropped.
    Dropped = 3,
    /// Its hardware queue was full, so the runtime submitted it later, from a thread of its own.
    Deferred = 4,
    /// Its op was nested more deeply than a thread can follow.
    TooDeep = 5,
    /// Its thread got no queue.
    TooManyThreads = 6,
    /// HIP reported it, but the call that launched it was not seen.
    UnseenCall = 7,
}

impl Unattributed {
    /// In the order of their codes.
    pub const ALL: [Self; 7] = [
        Self::SharedQueue,
        Self::GraphMismatch,
        Self::Dropped,
        Self::Deferred,
        Self::TooDeep,
        Self::TooManyThreads,
        Self::UnseenCall,
    ];
}

/// Who launched a dispatch or a copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The class of the innermost op: a nameless one if there was none, or if `unattributed`.
    pub class: u32,
    pub unattributed: Option<Unattributed>,
    pub tid: u32,
    /// Matches one of an op's [`launches`](Op::launches), which Perfetto draws as an arrow.
    /// Below 2⁴⁸; 0 for none.
    pub launch: u64,
    /// Launched before the latest reset, so it is warm-up although it follows the marker.
    pub before_reset: bool,
    /// `None` if the trace does not have the call that launched it.
    pub call: Option<LaunchCall>,
}

/// One run of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dispatch {
    pub interval: Interval,
    pub gpu: u32,
    /// The hardware queue.
    pub queue: u32,
    /// The HIP stream, if known; 0 is the null stream.
    pub stream: Option<u32>,
    pub kernel: u32,
    pub shape: LaunchShape,
    pub origin: Origin,
    /// It ran while counters were being collected, so alone on its GPU and perhaps slower.
    pub serialised: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CopyDirection {
    #[default]
    Unknown = 0,
    HostToHost = 1,
    HostToDevice = 2,
    DeviceToHost = 3,
    DeviceToDevice = 4,
}

impl CopyDirection {
    pub const ALL: [Self; 5] = [
        Self::Unknown,
        Self::HostToHost,
        Self::HostToDevice,
        Self::DeviceToHost,
        Self::DeviceToDevice,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Unknown => "copy",
            Self::HostToHost => "host to host",
            Self::HostToDevice => "host to device",
            Self::DeviceToHost => "device to host",
            Self::DeviceToDevice => "device to device",
        }
    }
}

/// A transfer by a copy engine. A copy that HIP does with a kernel is a [`Dispatch`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryCopy {
    pub interval: Interval,
    pub gpu: u32,
    pub direction: CopyDirection,
    pub bytes: u64,
    pub origin: Origin,
}

/// What an op's slice stands for. Only a [`Call`](OpRole::Call) counts in a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OpRole {
    #[default]
    Call = 0,
    /// A call going on, on another thread or after an `.await`.
    Continuation = 1,
    /// Captured into a graph. Each replay adds its calls by a [`ClassChange`].
    Captured = 2,
    /// It began before the latest reset.
    BeforeReset = 3,
}

impl OpRole {
    pub const ALL: [Self; 4] = [
        Self::Call,
        Self::Continuation,
        Self::Captured,
        Self::BeforeReset,
    ];
}

/// The `tid` of a range that one thread may start and another stop.
pub const NO_THREAD: u32 = u32::MAX;

/// The time that a host thread spent in an op. It is written when the op ends, so it follows
/// the ops nested in it, and may follow its own dispatches.
///
/// The ops of one thread must nest, and no two may begin or end at the same nanosecond. Those whose
/// `tid` is [`NO_THREAD`] may overlap in any way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Op<'a> {
    pub start_ns: u64,
    pub end_ns: u64,
    pub tid: u32,
    pub class: u32,
    pub role: OpRole,
    pub flops: Option<u64>,
    pub bytes: Option<u64>,
    pub launches: &'a [u64],
    /// Keys and values.
    pub attributes: &'a [(String, String)],
}

/// Adds to a class's totals: the calls that a graph replays, or a cost learnt late.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct ClassChange {
    #[prost(uint32, tag = "1")]
    pub class: u32,
    #[prost(uint64, tag = "2")]
    pub calls: u64,
    #[prost(sint64, tag = "3")]
    pub flops: i64,
    #[prost(sint64, tag = "4")]
    pub bytes: i64,
    /// The change in the number of calls whose FLOPs are known.
    #[prost(sint64, tag = "5")]
    pub calls_with_flops: i64,
    /// The change in the number of calls whose bytes are known.
    #[prost(sint64, tag = "6")]
    pub calls_with_bytes: i64,
    /// A precision learnt late, for a class that has none; 0 leaves it as it is.
    #[prost(uint32, tag = "7")]
    pub precision_code: u32,
}

/// Hardware counters of one dispatch, which also has its own [`Dispatch`] event.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CounterSample {
    pub gpu: u32,
    pub kernel: u32,
    pub shape: LaunchShape,
    /// The class of its dispatch, if known. One kernel and shape may do other work for another op.
    pub class: Option<u32>,
    /// By the SDK's counter name, summed over the counter's instances.
    pub values: Vec<(String, f64)>,
}

/// What a GPU's driver reported at one moment. `None` is a sensor that gave nothing.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Sensors {
    #[prost(uint32, tag = "1")]
    pub gpu: u32,
    #[prost(uint64, tag = "2")]
    pub time_ns: u64,
    /// Of the shaders.
    #[prost(uint32, optional, tag = "3")]
    pub clock_mhz: Option<u32>,
    /// Of the whole board, or of an APU's whole package.
    #[prost(uint32, optional, tag = "4")]
    pub power_milliwatts: Option<u32>,
    #[prost(sint32, optional, tag = "5")]
    pub temperature_millicelsius: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum MarkerKind {
    Pause = 0,
    Resume = 1,
    /// Everything before it, but for definitions, counter samples and warnings, is warm-up.
    Reset = 2,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Marker {
    #[prost(enumeration = "MarkerKind", tag = "1")]
    pub kind: i32,
    #[prost(uint64, tag = "2")]
    pub time_ns: u64,
}

/// Events that happened but are not in the trace, since the previous `Loss`.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Loss {
    /// Dispatches and copies dropped from a full queue, or by a failed write.
    #[prost(uint64, tag = "1")]
    pub gpu_records: u64,
    /// Dispatches and copies that were launched, but whose records never came.
    #[prost(uint64, tag = "2")]
    pub unfinished: u64,
    /// Ops dropped for any reason. Those that the next two fields lack met a full queue.
    #[prost(uint64, tag = "3")]
    pub ops: u64,
    /// Of `ops`, those nested too deeply.
    #[prost(uint64, tag = "4")]
    pub ops_too_deep: u64,
    /// Of `ops`, those of threads that got no queue.
    #[prost(uint64, tag = "5")]
    pub ops_without_queue: u64,
    /// [`HipCall`]s dropped for any reason. No total depends on them, so [`total`](Self::total)
    /// leaves them out.
    #[prost(uint64, tag = "6")]
    pub hip_calls: u64,
}

impl Loss {
    pub fn total(&self) -> u64 {
        self.gpu_records
            .saturating_add(self.unfinished)
            .saturating_add(self.ops)
    }

    pub fn add(&mut self, more: &Self) {
        self.gpu_records = self.gpu_records.saturating_add(more.gpu_records);
        self.unfinished = self.unfinished.saturating_add(more.unfinished);
        self.ops = self.ops.saturating_add(more.ops);
        self.ops_too_deep = self.ops_too_deep.saturating_add(more.ops_too_deep);
        self.ops_without_queue = self
            .ops_without_queue
            .saturating_add(more.ops_without_queue);
        self.hip_calls = self.hip_calls.saturating_add(more.hip_calls);
    }
}

/// The launches whose records had not come when it was written. Each replaces the one before, so
/// the last one tells what a crash or a hang interrupted.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct InFlight {
    #[prost(uint64, tag = "1")]
    pub count: u64,
    /// A few of them, the oldest of each thread first.
    #[prost(message, repeated, tag = "2")]
    pub oldest: Vec<PendingLaunch>,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct PendingLaunch {
    /// A kernel's short name, or what stands for it, such as `(graph replay)`.
    #[prost(string, tag = "1")]
    pub kernel: String,
    /// Empty outside every op.
    #[prost(string, tag = "2")]
    pub op: String,
}
