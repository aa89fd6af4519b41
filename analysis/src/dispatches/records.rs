//! All that a timeline shows of a run: its dispatches, and its copies and ops too.

use rooftrace_format::{
    Class, Dispatch, Gpu, HipCall, Interval, Kernel, LaunchCall, MemoryCopy, OpRole, Process,
};
use rooftrace_roofline::Figure;

/// What [`Dispatches::for_each_record`](super::Dispatches::for_each_record) visits.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Record<'a> {
    /// The records up to the next one are this process's.
    Process(&'a Process),
    Dispatch(&'a DispatchRow<'a>),
    Copy(&'a CopyRow<'a>),
    Op(&'a OpRow<'a>),
    /// With its times on the clock that the run's hosts share.
    HipCall(HipCall<'a>),
}

/// One dispatch, with all that is known of it.
#[non_exhaustive]
pub struct DispatchRow<'a> {
    /// The process that launched it.
    pub process: &'a Process,
    /// Whether the process's recording ended in good order.
    pub complete: bool,
    /// As it was recorded.
    pub dispatch: &'a Dispatch,
    /// Its times on the clock that the run's hosts share.
    pub aligned: Interval,
    /// The call that launched it, on the same clock.
    pub launch: Option<LaunchCall>,
    /// As a report takes it, which differs from the device's only in a counting window.
    pub duration_ns: Option<u64>,
    /// The GPU that ran it.
    pub gpu: &'a Gpu,
    /// The kernel that it ran.
    pub kernel: &'a Kernel,
    /// Its innermost op. The name is empty outside every op.
    pub class: &'a Class,
    /// The call into a library that launched it, if one was inferred. Unless the program named an
    /// op around that call, this is also its `class`.
    pub call: Option<&'a Class>,
    /// Its share of the FLOPs that the calls of its class declared, in proportion to its duration.
    pub flops: Option<u128>,
    /// The same for bytes.
    pub bytes: Option<u128>,
    /// Only some calls of its class declared their cost.
    pub declared_in_part: bool,
    /// The mean of the counter samples of its kernel and launch shape: those of its class, if any.
    pub counted_flops: Option<Figure>,
    /// The same for bytes beyond L2.
    pub counted_bytes: Option<Figure>,
    /// A counter sample of its kernel and launch shape. Each sample is in one row.
    pub sample: Option<&'a [(String, f64)]>,
}

/// One transfer by a copy engine.
#[non_exhaustive]
pub struct CopyRow<'a> {
    /// The process that asked for it.
    pub process: &'a Process,
    /// Whether the process's recording ended in good order.
    pub complete: bool,
    /// As it was recorded.
    pub copy: &'a MemoryCopy,
    /// Its times on the clock that the run's hosts share.
    pub aligned: Interval,
    /// The call that launched it, on the same clock.
    pub launch: Option<LaunchCall>,
    pub gpu: &'a Gpu,
    /// Its innermost op. The name is empty outside every op.
    pub class: &'a Class,
    /// The call into a library that made it, if one was inferred.
    pub call: Option<&'a Class>,
}

/// The time that a host thread spent in an op or an inferred call.
#[non_exhaustive]
pub struct OpRow<'a> {
    /// On the clock that the run's hosts share.
    pub aligned: Interval,
    /// [`NO_THREAD`](rooftrace_format::NO_THREAD) for a range that need not nest.
    pub tid: u32,
    pub role: OpRole,
    pub class: &'a Class,
}
