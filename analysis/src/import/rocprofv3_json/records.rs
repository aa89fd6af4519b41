//! The members of rocprofv3's records that are read. Those that some releases lack have defaults.

use rooftrace_format::{Interval, LaunchShape};
use serde::Deserialize;

use crate::import::agent::Handle;
use crate::import::emitter::{Caller, Launch};
use crate::import::markers::{Call, CallId};
use crate::import::text::Lenient;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub pid: u32,
    pub init_time: u64,
    pub command: Vec<Lenient>,
    pub node: Node,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub hostname: Lenient,
}

#[derive(Deserialize)]
pub struct Symbol {
    pub kernel_id: u64,
    #[serde(default)]
    kernel_name: Lenient,
    #[serde(default)]
    formatted_kernel_name: Lenient,
    #[serde(default)]
    arch_vgpr_count: u32,
    #[serde(default)]
    accum_vgpr_count: u32,
    #[serde(default)]
    sgpr_count: u32,
}

impl Symbol {
    pub fn into_name_and_registers(self) -> (String, [u32; 3]) {
        let name = Some(self.formatted_kernel_name.0).filter(|name| !name.is_empty());
        let registers = [self.arch_vgpr_count, self.accum_vgpr_count, self.sgpr_count];
        (name.unwrap_or(self.kernel_name.0), registers)
    }
}

#[derive(Deserialize)]
pub struct CounterName {
    pub id: Handle,
    pub name: Lenient,
}

/// The text of a ROCTx range, by its correlation id.
#[derive(Deserialize)]
pub struct Message {
    pub key: u64,
    pub value: Lenient,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Correlation {
    internal: u64,
}

impl Correlation {
    pub fn call(self) -> CallId {
        CallId::of(self.internal)
    }
}

/// The names of the functions of one kind of record. Its place in the list is that kind.
#[derive(Deserialize)]
pub struct Functions {
    #[serde(default)]
    pub operations: Vec<Lenient>,
}

#[derive(Deserialize)]
pub struct ApiCall {
    pub kind: Option<u32>,
    pub operation: Option<u32>,
    correlation_id: Correlation,
    thread_id: u32,
    start_timestamp: u64,
    end_timestamp: u64,
}

impl ApiCall {
    pub fn call(&self) -> Call {
        Call {
            id: self.correlation_id.call(),
            tid: self.thread_id,
            start_ns: self.start_timestamp,
            end_ns: self.end_timestamp,
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
pub struct Dispatch {
    #[serde(default)]
    pub thread_id: u32,
    #[serde(default)]
    correlation_id: Correlation,
    pub start_timestamp: u64,
    pub end_timestamp: u64,
    pub dispatch_info: DispatchInfo,
    stream_id: Option<Handle>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct DispatchInfo {
    pub agent_id: Handle,
    #[serde(default)]
    queue_id: Handle,
    pub kernel_id: u64,
    pub dispatch_id: u64,
    #[serde(default)]
    private_segment_size: u32,
    #[serde(default)]
    group_segment_size: u32,
    #[serde(default)]
    workgroup_size: Size,
    #[serde(default)]
    grid_size: Size,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Size {
    x: u32,
    y: u32,
    z: u32,
}

impl Dispatch {
    pub fn launch(&self, gpu: u32, kernel: u32) -> Launch {
        let info = &self.dispatch_info;
        let number = |id: Handle| id.handle.try_into().unwrap_or(u32::MAX);
        let axes = |Size { x, y, z }| [x, y, z];
        Launch {
            interval: Interval {
                start_ns: self.start_timestamp,
                end_ns: self.end_timestamp,
            },
            gpu,
            queue: number(info.queue_id),
            stream: self.stream_id.map(number),
            kernel,
            shape: LaunchShape {
                grid: axes(info.grid_size),
                workgroup: axes(info.workgroup_size),
                lds_bytes: info.group_segment_size,
                scratch_bytes: info.private_segment_size,
            },
            caller: Caller {
                tid: Some(self.thread_id).filter(|&tid| tid != 0),
                id: Some(self.correlation_id.call()),
                times: None,
            },
        }
    }
}

/// One run of a dispatch under counters.
#[derive(Deserialize)]
pub struct Counters {
    #[serde(default)]
    thread_id: u32,
    stream_id: Option<Handle>,
    dispatch_data: Dispatch,
    pub records: Vec<CounterInstance>,
}

#[derive(Deserialize)]
pub struct CounterInstance {
    pub counter_id: Handle,
    pub value: f64,
}

impl Counters {
    pub fn dispatch(&self) -> Dispatch {
        Dispatch {
            thread_id: self.thread_id,
            stream_id: self.stream_id,
            ..self.dispatch_data
        }
    }
}

#[derive(Deserialize)]
pub struct Copy {
    thread_id: u32,
    correlation_id: Correlation,
    pub start_timestamp: u64,
    end_timestamp: u64,
    pub src_agent_id: Handle,
    pub dst_agent_id: Handle,
    #[serde(default)]
    pub bytes: u64,
}

impl Copy {
    pub fn caller(&self) -> Caller {
        Caller {
            tid: Some(self.thread_id),
            id: Some(self.correlation_id.call()),
            times: None,
        }
    }

    pub fn interval(&self) -> Interval {
        Interval {
            start_ns: self.start_timestamp,
            end_ns: self.end_timestamp,
        }
    }
}
