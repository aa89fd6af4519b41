//! What the host's threads did besides ops: their calls of HIP, and samples of their stacks.

use prost::{Enumeration, Message};

/// The call of HIP that launched a dispatch or a copy. All the work of one call has the same one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchCall {
    pub start_ns: u64,
    pub end_ns: u64,
    /// It launched a graph.
    pub is_graph: bool,
}

impl LaunchCall {
    /// Times that cannot be right are not stored, and the launch is then unknown.
    #[inline]
    pub fn is_plausible(&self) -> bool {
        self.start_ns != 0 && self.start_ns <= self.end_ns && self.end_ns < 1 << 61
    }
}

/// A call of HIP that may block its thread, or that orders streams.
///
/// It is written when it ends. So a thread's calls and ops come in the order of their ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HipCall<'a> {
    pub start_ns: u64,
    pub end_ns: u64,
    pub tid: u32,
    /// Such as `hipStreamSynchronize`.
    pub function: &'a str,
}

/// Why a [`HipCall`] is worth recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HipCallKind {
    /// It waits for work on the GPU.
    Synchronise,
    /// A copy or a fill. Even an asynchronous one blocks if its host memory is pageable.
    Copy,
    /// It takes, pins or frees memory. Freeing waits for the GPU.
    Allocation,
    /// It loads code, or makes a graph ready to launch.
    Loading,
    /// It makes a stream wait for another, and does not block.
    StreamWait,
}

impl HipCallKind {
    /// `None` for a launch, and for a call that returns at once. CUDA's names count too, as
    /// PyTorch's profiler may use them for HIP's calls.
    pub fn of(function: &str) -> Option<Self> {
        let name = (function.strip_prefix("hip")).or_else(|| function.strip_prefix("cuda"))?;
        let begins = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        if name.contains("Synchronize") {
            Some(Self::Synchronise)
        } else if begins(&["Memcpy", "Memset", "DrvMemcpy"]) {
            Some(Self::Copy)
        } else if begins(&["Malloc", "Free", "ExtMalloc", "MemAlloc"])
            || begins(&["HostMalloc", "HostAlloc", "HostFree"])
            || begins(&["HostRegister", "HostUnregister"])
            || begins(&["MemCreate", "MemMap", "MemUnmap", "MemRelease"])
        {
            Some(Self::Allocation)
        } else if begins(&["ModuleLoad", "ModuleUnload", "LibraryLoad"])
            || begins(&["GraphInstantiate", "GraphExecUpdate", "GraphUpload"])
        {
            Some(Self::Loading)
        } else {
            begins(&["StreamWaitEvent"]).then_some(Self::StreamWait)
        }
    }
}

/// A function with the callers that led to it: one node in the tree of sampled stacks.
#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct Frame {
    /// Demangled. Empty if the file has no name for it.
    #[prost(string, tag = "1")]
    pub function: String,
    /// The library or the executable, or a Python function's source file.
    #[prost(string, tag = "2")]
    pub file: String,
    /// An earlier frame.
    #[prost(uint32, optional, tag = "3")]
    pub caller: Option<u32>,
    #[prost(enumeration = "FrameKind", tag = "4")]
    pub kind: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration)]
pub enum FrameKind {
    /// Compiled code of the program or its libraries.
    Native = 0,
    Python = 1,
    /// Code that works for its caller, such as the C library's or the interpreter's own.
    System = 2,
}

/// Where a thread was running at one moment.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct StackSample {
    #[prost(uint64, tag = "1")]
    pub time_ns: u64,
    #[prost(uint32, tag = "2")]
    pub tid: u32,
    /// The innermost.
    #[prost(uint32, tag = "3")]
    pub frame: u32,
    /// The CPU time that it stands for.
    #[prost(uint32, tag = "4")]
    pub period_ns: u32,
}

#[cfg(test)]
mod tests {
    use super::HipCallKind::{self, *};

    #[test]
    fn calls_are_sorted_by_why_they_block() {
        for (function, kind) in [
            ("hipStreamSynchronize_spt", Some(Synchronise)),
            ("cudaDeviceSynchronize", Some(Synchronise)),
            ("hipMemcpyWithStream", Some(Copy)),
            ("hipHostFree", Some(Allocation)),
            ("hipModuleLoadData", Some(Loading)),
            ("hipStreamWaitEvent", Some(StreamWait)),
            ("hipModuleLaunchKernel", None),
            ("hipGraphAddMemcpyNode", None),
            ("hipMemGetInfo", None),
            ("Synchronize", None),
        ] {
            assert_eq!(HipCallKind::of(function), kind, "{function}");
        }
    }
}
