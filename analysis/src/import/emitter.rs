//! Turns another profiler's records into events, defining each thing before its first use.

use anyhow::Result;
use foldhash::HashMap;
use rooftrace_format::{
    CopyDirection, CounterSample, Dispatch, Event, Gpu, Interval, Kernel, LaunchCall, LaunchShape,
    MemoryCopy, Origin, Process,
};

use super::classes::NO_CLASS;
use super::host_calls::HostCalls;
use super::markers::{Call, CallId, Markers};
use super::range_ops::RangeOps;
use super::text;
use super::visit::Visit;
use crate::units::count;

/// A dispatch as another profiler recorded it, with its kernel and GPU already defined.
#[derive(Clone, Copy, Default)]
pub struct Launch {
    pub interval: Interval,
    pub gpu: u32,
    pub queue: u32,
    pub stream: Option<u32>,
    pub kernel: u32,
    pub shape: LaunchShape,
    pub caller: Caller,
}

/// What the record of a dispatch or a copy says of the call that launched it.
#[derive(Clone, Copy, Default)]
pub struct Caller {
    pub tid: Option<u32>,
    pub id: Option<CallId>,
    /// Few records have them. Those of the others are found by the id.
    pub times: Option<LaunchCall>,
}

pub struct Emitter<'a, 'v> {
    visit: &'a mut Visit<'v>,
    ops: RangeOps,
    calls: HostCalls,
    gpus: HashMap<Vec<u8>, u32>,
    /// By name, then by register counts.
    kernels: HashMap<String, Vec<([u32; 3], u32)>>,
    kernel_names: Vec<String>,
    dispatches: u64,
    linked: u64,
    lowest_and_highest_id: Option<(u64, u64)>,
}

impl<'a, 'v> Emitter<'a, 'v> {
    /// Begins a process. Its ops and blocking calls are given among its work, as time goes on.
    pub fn begin(
        process: &Process,
        markers: Markers,
        calls: HostCalls,
        visit: &'a mut Visit<'v>,
    ) -> Result<Self> {
        visit(Event::Process(&Process {
            has_parents: true,
            ..process.clone()
        }))?;
        Ok(Self {
            ops: RangeOps::new(markers, visit)?,
            visit,
            calls,
            gpus: HashMap::default(),
            kernels: HashMap::default(),
            kernel_names: Vec::new(),
            dispatches: 0,
            linked: 0,
            lowest_and_highest_id: None,
        })
    }

    /// The number of the GPU that the profiler calls `agent`.
    pub fn gpu(&mut self, agent: &[u8], describe: impl FnOnce() -> Result<Gpu>) -> Result<u32> {
        if let Some(&id) = self.gpus.get(agent) {
            return Ok(id);
        }
        let id = self.gpus.len() as u32;
        (self.visit)(Event::Gpu(&describe()?))?;
        self.gpus.insert(agent.to_vec(), id);
        Ok(id)
    }

    /// The same, for a profiler that lists its GPUs by number.
    pub fn agent(&mut self, agent: u64, gpus: &HashMap<u64, Gpu>) -> Result<u32> {
        self.gpu(&agent.to_le_bytes(), || {
            Ok(gpus.get(&agent).cloned().unwrap_or_default())
        })
    }

    /// A copy with its GPU and direction alone; `None` if neither agent is a GPU.
    pub fn copy_between(
        &mut self,
        [source, target]: [u64; 2],
        gpus: &HashMap<u64, Gpu>,
    ) -> Result<Option<MemoryCopy>> {
        let (direction, agent) = match (gpus.contains_key(&source), gpus.contains_key(&target)) {
            (true, true) => (CopyDirection::DeviceToDevice, source),
            (true, false) => (CopyDirection::DeviceToHost, source),
            (false, true) => (CopyDirection::HostToDevice, target),
            (false, false) => return Ok(None),
        };
        Ok(Some(MemoryCopy {
            gpu: self.agent(agent, gpus)?,
            direction,
            ..MemoryCopy::default()
        }))
    }

    /// The profiler's number for a dispatch. It counts a process's dispatches without gaps.
    pub fn note_id(&mut self, id: u64) {
        let (lowest, highest) = self.lowest_and_highest_id.unwrap_or((id, id));
        self.lowest_and_highest_id = Some((lowest.min(id), highest.max(id)));
    }

    pub fn dispatches(&self) -> u64 {
        self.dispatches
    }

    /// `registers` are the counts of vector, accumulation and scalar registers.
    pub fn kernel(&mut self, written_name: &str, registers: [u32; 3]) -> Result<u32> {
        let name = text::kernel_name(written_name);
        let mut known = self.kernels.get(name).into_iter().flatten();
        if let Some(&(_, id)) = known.find(|(counts, _)| *counts == registers) {
            return Ok(id);
        }
        let id = self.kernel_names.len() as u32;
        let [vgprs, accum_vgprs, sgprs] = registers;
        let kernel = Kernel {
            name: name.to_owned(),
            vgprs,
            accum_vgprs,
            sgprs,
        };
        (self.visit)(Event::Kernel(&kernel))?;
        self.kernel_names.push(name.to_owned());
        self.kernels
            .entry(kernel.name)
            .or_default()
            .push((registers, id));
        Ok(id)
    }

    pub fn same_name(&self, kernel: u32, other: u32) -> bool {
        kernel == other || self.kernel_names[kernel as usize] == self.kernel_names[other as usize]
    }

    /// Who launched work that ran in `interval`, and gives what the host did before that. The `op`
    /// that its record names counts if the call is in no range.
    fn origin(&mut self, op: &str, caller: Caller, interval: Interval) -> Result<Origin> {
        let range = caller.id.and_then(|id| self.ops.range_of(id, caller.tid));
        let found =
            (caller.id).and_then(|id| self.calls.launch_of(id, caller.tid, interval.start_ns));
        let tid = caller.tid.or(range.map(|range| range.tid));
        let mut origin = Origin {
            class: range.map_or(NO_CLASS, |range| range.class),
            tid: tid.or(found.map(|(tid, _)| tid)).unwrap_or(0),
            call: (caller.times.filter(LaunchCall::is_plausible)).or(found.map(|(_, call)| call)),
            ..Origin::default()
        };
        if origin.class == NO_CLASS && !op.is_empty() {
            // The op of a replayed kernel is not open around its launch.
            let launch = origin.call.filter(|call| !call.is_graph).map(|call| Call {
                id: CallId::of(0),
                tid: origin.tid,
                start_ns: call.start_ns,
                end_ns: call.start_ns,
            });
            origin.class = self.ops.class_named(op, launch, self.visit)?;
        }
        match origin.call {
            Some(call) => self.host_until(call.start_ns)?,
            None if interval.duration_ns().is_some() => self.host_until(interval.start_ns)?,
            None => {}
        }
        Ok(origin)
    }

    /// Gives the ops and the blocking calls that had ended by then, in that order.
    fn host_until(&mut self, time_ns: u64) -> Result<()> {
        loop {
            let is_due = |end_ns: &u64| *end_ns <= time_ns;
            let op_end_ns = self.ops.next_end_ns().filter(is_due);
            let is_first = |end_ns: u64| op_end_ns.is_none_or(|op_end_ns| end_ns <= op_end_ns);
            if self
                .calls
                .next_end_ns()
                .filter(is_due)
                .is_some_and(is_first)
                && let Some(call) = self.calls.take_next()
            {
                (self.visit)(Event::HipCall(call))?;
            } else if op_end_ns.is_some() {
                self.ops.give_next(self.visit)?;
            } else {
                return Ok(());
            }
        }
    }

    /// `op` is the one that its record names, if any.
    pub fn copy(&mut self, op: &str, caller: Caller, mut copy: MemoryCopy) -> Result<()> {
        copy.origin = self.origin(op, caller, copy.interval)?;
        self.send(Event::Copy(&copy))
    }

    /// `counters` is `None` if it was not counted, and empty if no formula needs what was.
    pub fn dispatch(
        &mut self,
        launch: &Launch,
        counters: Option<Vec<(String, f64)>>,
    ) -> Result<()> {
        self.dispatch_in("", launch, counters)
    }

    /// The same for a dispatch whose record names its op.
    pub fn dispatch_in(
        &mut self,
        op: &str,
        launch: &Launch,
        counters: Option<Vec<(String, f64)>>,
    ) -> Result<()> {
        let &Launch {
            interval,
            gpu,
            queue,
            stream,
            kernel,
            shape,
            caller,
        } = launch;
        let origin = self.origin(op, caller, interval)?;
        self.dispatches += 1;
        self.linked += u64::from(origin.class != NO_CLASS);
        let serialised = counters.is_some();
        let dispatch = Dispatch {
            interval,
            gpu,
            queue,
            stream,
            kernel,
            shape,
            origin,
            serialised,
        };
        (self.visit)(Event::Dispatch(&dispatch))?;
        match counters {
            Some(values) if !values.is_empty() => self.send(Event::Counters(&CounterSample {
                class: Some(origin.class),
                gpu,
                kernel,
                shape,
                values,
            })),
            _ => Ok(()),
        }
    }

    pub fn send(&mut self, event: Event<'_>) -> Result<()> {
        (self.visit)(event)
    }

    pub fn end(self) -> Result<()> {
        self.end_and_release().map(drop)
    }

    /// Gives back what takes the events, for the next process.
    pub fn end_and_release(mut self) -> Result<&'a mut Visit<'v>> {
        self.host_until(u64::MAX)?;
        if let Some((lowest, highest)) = self.lowest_and_highest_id
            && let Some(missing) = (highest - lowest).checked_sub(self.dispatches.max(1) - 1)
            && missing > 0
        {
            (self.visit)(Event::Warning(&format!(
                "{} of the dispatch ids from {lowest} to {highest} are missing, so the recording \
                 was filtered, paused or thinned. Its totals lack those kernels, and their time \
                 shows as idle. For the GPU's busy time, use a whole kernel trace{}",
                count(missing),
                if missing > self.dispatches / 100 {
                    super::text::TOO_MUCH_IS_MISSING
                } else {
                    ""
                },
            )))?;
        }
        if self.linked == 0 && self.dispatches > 0 && self.ops.has_ops() {
            (self.visit)(Event::Warning(
                "no dispatch could be linked to a ROCTx range. If kernels were launched inside \
                 the ranges, keep rocprofv3's HIP API trace beside its kernel trace",
            ))?;
        }
        (self.visit)(Event::End)?;
        Ok(self.visit)
    }
}
