//! Turns a trace's records into events. Work belongs to the innermost operator or annotation that
//! was open when its launch began. An operator that launches nothing counts in no list, and is left
//! out unless it is long enough to explain idle time.

use std::iter::Peekable;

use anyhow::Result;
use rooftrace_format::{
    CopyDirection, Dispatch, Event, HipCall, HipCallKind, LaunchCall, LaunchShape, MemoryCopy, Op,
    OpRole, Origin, Process, Unattributed,
};
use rooftrace_roofline::Cost;

use super::captures::Graph;
use super::catalog::{Action, CallKind, Catalog, Request};
use super::definitions::Definitions;
use super::hip_calls::HeldCalls;
use super::launchers::Launchers;
use super::nesting::{Open, Visitor, sweep};
use super::plans::{Owner, Plans};
use super::trace::{Call, Trace, Work, counts_work_items};
use crate::import::classes::{NO_CLASS, Parent};
use crate::import::visit::Visit;
use crate::units::count_of;

const PRODUCER: &str = "PyTorch profiler";

/// As many as the recorder draws from one op.
const MAX_ARROWS: usize = 64;

/// Most operators that launch nothing are views, which take a few microseconds.
const MIN_HOST_OPERATOR_NS: u64 = 20_000;

/// Whether the process came from a PyTorch trace, perhaps by way of a merged one.
pub fn is_import(process: &Process) -> bool {
    process.producer.starts_with(PRODUCER)
}

pub fn emit(
    trace: &Trace,
    graphs: &[Graph],
    catalog: &Catalog,
    visit: &mut Visit<'_>,
) -> Result<()> {
    visit(Event::Process(&process(trace, catalog)))?;
    let mut unlaunched = Vec::from_iter(trace.work.iter().filter(|work| !work.has_call));
    unlaunched.sort_unstable_by_key(|work| work.interval.start_ns);
    let mut emitter = Emitter {
        trace,
        catalog,
        out: Definitions::new(trace, catalog, visit)?,
        launchers: Launchers::of(trace, catalog)?,
        unlaunched: unlaunched.into_iter().peekable(),
        plans: Plans::new(graphs, catalog),
        hip_calls: HeldCalls::default(),
        arrows: 0,
    };
    sweep(trace, catalog, &mut emitter)?;
    for tid in emitter.hip_calls.threads() {
        emitter.hip_calls_until(tid, u64::MAX)?;
    }
    emitter.unlaunched_until(u64::MAX)?;
    for warning in emitter.plans.warnings().into_iter().chain(skipped(trace)) {
        visit(Event::Warning(&warning))?;
    }
    visit(Event::End)
}

fn skipped(trace: &Trace) -> impl Iterator<Item = String> {
    let kinds = [
        (
            trace.untimed_events,
            "on the host whose times cannot be right, so kernels may count for an outer op. Stop \
             the profiler outside every operator and annotation",
        ),
        (
            trace.unknown_work,
            "on a GPU's stream whose category is unknown, so kernels may be missing. Give the \
             trace as PyTorch wrote it, or try a newer rooftrace",
        ),
    ];
    let found = kinds.into_iter().filter(|&(count, _)| count > 0);
    found.map(|(count, why)| format!("skipped {} {why}", count_of(count, "event")))
}

fn process(trace: &Trace, catalog: &Catalog) -> Process {
    let (header, start_ns) = (&trace.header, trace.start_ns());
    let program = trace
        .name_of(None)
        .map(|name| catalog.texts[name].to_string());
    Process {
        pid: trace.pid,
        host: header.host.clone(),
        rank: header.rank,
        rank_count: header.rank_count,
        program: program.unwrap_or_default(),
        start_ns,
        start_unix_ns: header.unix_ns(start_ns).unwrap_or(0),
        producer: PRODUCER.into(),
        has_parents: true,
        ..Process::default()
    }
}

/// What an open op has launched so far.
#[derive(Default)]
struct Launched {
    arrows: Vec<u64>,
    /// It or an op within it has launched work.
    has_work: bool,
    /// A kernel that it launched is not in the trace, so its cost is not that of its time.
    lacks_kernel: bool,
    /// What it is to the ops within it, once one of them has asked.
    as_parent: Option<Parent>,
}

struct Emitter<'a, 'v> {
    trace: &'a Trace,
    catalog: &'a Catalog,
    out: Definitions<'a, 'v>,
    launchers: Launchers<'a>,
    /// Work whose launch is not in the trace, by start.
    unlaunched: Peekable<std::vec::IntoIter<&'a Work>>,
    plans: Plans<'a>,
    hip_calls: HeldCalls<'a>,
    arrows: u64,
}

impl Visitor for Emitter<'_, '_> {
    type State = Launched;

    fn call(&mut self, call: &Call, open: &mut [Open<Launched>]) -> Result<()> {
        self.unlaunched_until(call.start_ns)?;
        let (request, launched) = (
            self.catalog.requests[call.request],
            self.trace.work_of(call),
        );
        self.hip_calls_until(call.tid, call.start_ns)?;
        let function = &*self.catalog.texts[request.function];
        if HipCallKind::of(function).is_some() {
            self.hip_calls.hold(HipCall {
                start_ns: call.start_ns,
                end_ns: call.end_ns,
                tid: call.tid,
                function,
            });
        }
        let launch_call = LaunchCall {
            start_ns: call.start_ns,
            end_ns: call.end_ns,
            is_graph: request.kind == CallKind::GraphLaunch,
        };
        if let Some(open) = open.last_mut() {
            open.state.has_work |= !launched.is_empty();
            open.state.lacks_kernel |= request.kind == CallKind::Launch && launched.is_empty();
        }
        let plan = match request.kind {
            CallKind::GraphLaunch => {
                let caller = self.parent_within(open)?;
                (self.plans).replay(launched, caller, &mut self.launchers, &mut self.out)?
            }
            _ => None,
        };
        for (place, work) in launched.iter().enumerate() {
            let (owner, request) = match &plan {
                Some(plan) => plan.owners[place],
                None => (Owner::Caller, Some(request)),
            };
            let mut origin = Origin {
                tid: call.tid,
                call: Some(launch_call).filter(LaunchCall::is_plausible),
                ..Origin::default()
            };
            match (owner, open.split_last_mut()) {
                (Owner::Caller, Some((open, outer))) => {
                    let parent = self.parent_within(outer)?;
                    origin.class = self.out.class(open.span.signature, true, parent)?;
                    open.launched_kernel |= work.is_kernel(self.catalog);
                    if open.state.arrows.len() < MAX_ARROWS {
                        self.arrows += 1;
                        origin.launch = self.arrows;
                        open.state.arrows.push(self.arrows);
                    }
                }
                (Owner::Caller, None) => origin.class = NO_CLASS,
                (Owner::Captured { class }, _) => origin.class = class,
                (Owner::Unknown, _) => origin.unattributed = Some(Unattributed::GraphMismatch),
            }
            self.work(work, request, origin)?;
        }
        Ok(())
    }

    fn end(&mut self, ended: Open<Launched>, open: &mut [Open<Launched>]) -> Result<()> {
        let span = ended.span;
        let annotation = self.out.annotation(span.signature);
        let is_listed = ended.state.has_work || annotation.is_some();
        if !is_listed && span.end_ns - span.start_ns < MIN_HOST_OPERATOR_NS {
            return Ok(());
        }
        if let Some(outer) = open.last_mut().filter(|_| is_listed) {
            // An operator around an annotation must be there too, for the two to nest.
            outer.state.has_work = true;
        }
        let cost = match ended.launched_kernel {
            _ if !is_listed => Cost::UNKNOWN,
            true if ended.state.lacks_kernel => Cost::UNKNOWN,
            true => ended.own_cost(self.catalog),
            false => self.launchers.cost_without_kernels(span.signature),
        };
        self.hip_calls_until(span.tid, span.end_ns)?;
        self.out.thread(span.tid)?;
        let parent = self.parent_within(open)?;
        let op = Op {
            start_ns: span.start_ns,
            end_ns: span.end_ns,
            tid: span.tid,
            class: self.out.class(span.signature, is_listed, parent)?,
            // A continuation adds no call to a report.
            role: if is_listed {
                OpRole::Call
            } else {
                OpRole::Continuation
            },
            flops: cost.flops,
            bytes: cost.bytes,
            launches: &ended.state.arrows,
            attributes: annotation.as_ref().map_or(&[], |range| &range.attributes),
        };
        (self.out.visit)(Event::Op(op))
    }
}

impl Emitter<'_, '_> {
    /// The parent of an op that lies directly within the last of `open`.
    fn parent_within(&mut self, open: &mut [Open<Launched>]) -> Result<Parent> {
        let known = open.iter().rposition(|it| it.state.as_parent.is_some());
        let mut parent =
            (known.and_then(|place| open[place].state.as_parent)).unwrap_or(Parent::None);
        for outer in &mut open[known.map_or(0, |place| place + 1)..] {
            parent = self.out.as_parent(outer.span.signature, parent)?;
            outer.state.as_parent = Some(parent);
        }
        Ok(parent)
    }

    fn hip_calls_until(&mut self, tid: u32, time_ns: u64) -> Result<()> {
        while let Some(call) = self.hip_calls.take(tid, time_ns) {
            self.out.thread(tid)?;
            (self.out.visit)(Event::HipCall(call))?;
        }
        Ok(())
    }

    fn unlaunched_until(&mut self, time_ns: u64) -> Result<()> {
        while let Some(work) = self
            .unlaunched
            .next_if(|work| work.interval.start_ns <= time_ns)
        {
            // Without operators there is no op that could lack it.
            let unattributed = (!self.trace.spans.is_empty()).then_some(Unattributed::UnseenCall);
            let origin = Origin {
                unattributed,
                ..Origin::default()
            };
            self.work(work, None, origin)?;
        }
        Ok(())
    }

    fn work(&mut self, work: &Work, request: Option<Request>, origin: Origin) -> Result<()> {
        let command = self.catalog.commands[work.command];
        let (interval, gpu) = (work.interval, self.out.gpu(command.device)?);
        match command.action {
            Action::Kernel(name, own_shape) => {
                let dispatch = Dispatch {
                    interval,
                    gpu,
                    queue: command.stream.unwrap_or(0),
                    stream: command.stream,
                    kernel: self.out.kernel(name)?,
                    shape: self.shape(own_shape, request).unwrap_or_default(),
                    origin,
                    serialised: false,
                };
                (self.out.visit)(Event::Dispatch(&dispatch))
            }
            Action::Copy(named, bytes) => {
                // ROCm calls a copy "DtoD" whenever a kernel of its own does it.
                let asked = request.map(|request| request.direction);
                (self.out.visit)(Event::Copy(&MemoryCopy {
                    interval,
                    gpu,
                    direction: asked
                        .filter(|&it| it != CopyDirection::Unknown)
                        .unwrap_or(named),
                    bytes,
                    origin,
                }))
            }
        }
    }

    /// The launch knows best, since the kernel's event copies its grid without the unit.
    fn shape(&self, own: Option<LaunchShape>, request: Option<Request>) -> Option<LaunchShape> {
        let Some(request) = request else { return own };
        request.shape.or_else(|| {
            let mut shape = own?;
            if counts_work_items(&self.catalog.texts[request.function]) {
                shape.grid =
                    std::array::from_fn(|axis| shape.grid[axis] / shape.workgroup[axis].max(1));
            }
            Some(shape)
        })
    }
}
