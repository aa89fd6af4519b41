//! The events of one process's trace, held in memory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rooftrace_format::{
    Class, ClassChange, CounterSample, Dispatch, Event, Frame, Gpu, InFlight, Kernel, Loss, Marker,
    MemoryCopy, OpRole, Process, Reader, Sensors, StackSample,
};

/// The traces in a folder, in order of name. A missing folder has none.
pub fn trace_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut files: Vec<_> = entries
        .map(|entry| entry.expect("cannot list the folder").path())
        .filter(|path| path.extension().is_some_and(|end| end == "pftrace"))
        .collect();
    files.sort();
    files
}

/// An [`Op`](rooftrace_format::Op) that owns its data.
#[derive(Clone, Debug)]
pub struct OpSlice {
    pub start_ns: u64,
    pub end_ns: u64,
    pub tid: u32,
    pub class: u32,
    pub role: OpRole,
    pub flops: Option<u64>,
    pub bytes: Option<u64>,
    pub launches: Vec<u64>,
    pub attributes: Vec<(String, String)>,
}

/// A [`HipCall`](rooftrace_format::HipCall) that owns its name.
#[derive(Clone, Debug)]
pub struct HipCallSlice {
    pub start_ns: u64,
    pub end_ns: u64,
    pub tid: u32,
    pub function: String,
}

#[derive(Debug, Default)]
pub struct Trace {
    pub process: Process,
    pub gpus: Vec<Gpu>,
    pub kernels: Vec<Kernel>,
    pub classes: Vec<Class>,
    pub dispatches: Vec<Dispatch>,
    pub copies: Vec<MemoryCopy>,
    pub ops: Vec<OpSlice>,
    pub hip_calls: Vec<HipCallSlice>,
    pub frames: Vec<Frame>,
    pub stacks: Vec<StackSample>,
    pub sensors: Vec<Sensors>,
    pub class_changes: Vec<ClassChange>,
    pub counters: Vec<CounterSample>,
    pub markers: Vec<Marker>,
    pub loss: Loss,
    /// The latest.
    pub in_flight: InFlight,
    pub warnings: Vec<String>,
    /// The recording ended in good order.
    pub is_complete: bool,
}

impl Trace {
    #[track_caller]
    pub fn read(path: &Path) -> Self {
        let file = File::open(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let mut reader = Reader::new(file);
        let mut trace = Self::default();
        loop {
            match reader.next_event() {
                Ok(Some(event)) => trace.add(event),
                Ok(None) => return trace,
                Err(error) => panic!("{}: {error}", path.display()),
            }
        }
    }

    fn add(&mut self, event: Event<'_>) {
        match event {
            Event::Process(process) => {
                assert_eq!(self.process.pid, 0, "the trace holds several processes");
                self.process = process.clone();
            }
            Event::Gpu(gpu) => self.gpus.push(gpu.clone()),
            Event::Kernel(kernel) => self.kernels.push(kernel.clone()),
            Event::Class(class) => self.classes.push(class.clone()),
            Event::Thread(_) | Event::Period(_) => {}
            Event::Dispatch(dispatch) => self.dispatches.push(*dispatch),
            Event::Copy(copy) => self.copies.push(*copy),
            Event::Op(op) => self.ops.push(OpSlice {
                start_ns: op.start_ns,
                end_ns: op.end_ns,
                tid: op.tid,
                class: op.class,
                role: op.role,
                flops: op.flops,
                bytes: op.bytes,
                launches: op.launches.to_vec(),
                attributes: op.attributes.to_vec(),
            }),
            Event::HipCall(call) => self.hip_calls.push(HipCallSlice {
                start_ns: call.start_ns,
                end_ns: call.end_ns,
                tid: call.tid,
                function: call.function.into(),
            }),
            Event::Frame(frame) => self.frames.push(frame.clone()),
            Event::Stack(sample) => self.stacks.push(*sample),
            Event::Sensors(sensors) => self.sensors.push(*sensors),
            Event::ClassChange(change) => self.class_changes.push(*change),
            Event::Counters(sample) => self.counters.push(sample.clone()),
            Event::Marker(marker) => self.markers.push(*marker),
            Event::Loss(loss) => self.loss.add(loss),
            Event::InFlight(in_flight) => self.in_flight = in_flight.clone(),
            Event::Warning(text) => self.warnings.push(text.into()),
            Event::End => self.is_complete = true,
        }
    }

    pub fn kernel_name(&self, dispatch: &Dispatch) -> &str {
        &self.kernels[dispatch.kernel as usize].name
    }

    /// Empty if it has no op.
    pub fn op_name(&self, dispatch: &Dispatch) -> &str {
        &self.classes[dispatch.origin.class as usize].name
    }

    /// How many dispatches each pair of an op's name and a kernel's has.
    pub fn by_op_and_kernel(&self) -> BTreeMap<(&str, &str), u64> {
        let mut counts = BTreeMap::new();
        for dispatch in &self.dispatches {
            let key = (self.op_name(dispatch), self.kernel_name(dispatch));
            *counts.entry(key).or_default() += 1;
        }
        counts
    }
}
