//! A host thread and a GPU with exact times, which run a program and write its trace.

use rooftrace_format::*;
use rooftrace_roofline::Cost;
use serde_json::Value;

use crate::recording::Recording;
use crate::support::Folder;

pub const CALL_NS: u64 = 3_000;
/// From the start of a launch call to that of its kernel, on an idle GPU.
pub const LATENCY_NS: u64 = 8_000;
pub const QUEUED_GAP_NS: u64 = 1_000;
pub const WAKE_NS: u64 = 5_000;

pub struct Machine {
    pub recording: Recording,
    pub host_ns: u64,
    pub tid: u32,
    pub stream: usize,
    /// Off, the trace is as the first release wrote it.
    pub records_calls: bool,
    free_ns: [u64; 2],
    open: Vec<u32>,
    graph: Option<LaunchCall>,
}

impl Machine {
    pub fn new() -> Self {
        Self::of(Recording::new())
    }

    pub fn of(recording: Recording) -> Self {
        Self {
            recording,
            host_ns: 1_000_000,
            tid: 1,
            stream: 0,
            records_calls: true,
            free_ns: [0; 2],
            open: Vec::new(),
            graph: None,
        }
    }

    pub fn spin(&mut self, ns: u64) -> &mut Self {
        self.host_ns += ns;
        self
    }

    pub fn range(&mut self, name: &str, body: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.op(name, Cost::UNKNOWN, body)
    }

    pub fn op(
        &mut self,
        name: &str,
        cost: Cost,
        body: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        let (class, start_ns) = (self.recording.class(name, cost.precision), self.host_ns);
        self.open.push(class);
        body(self).open.pop();
        let op = Op {
            start_ns,
            end_ns: self.host_ns,
            tid: self.tid,
            class,
            flops: cost.flops,
            bytes: cost.bytes,
            ..Op::default()
        };
        match self.graph {
            None => self.recording.add(Event::Op(op)),
            Some(_) => self.recording.add(Event::ClassChange(&ClassChange {
                class,
                calls: 1,
                bytes: cost.bytes.unwrap_or(0) as i64,
                calls_with_bytes: cost.bytes.is_some().into(),
                ..ClassChange::default()
            })),
        };
        self
    }

    pub fn launch(&mut self, kernel: &str, duration_ns: u64) -> &mut Self {
        let call = self.graph.unwrap_or_else(|| self.launch_call(false));
        let outside = self.recording.class("", None);
        let class = self.open.last().copied().unwrap_or(outside);
        let mut dispatch = self.recording.next(class, kernel, 0);
        let start_ns = (call.start_ns + LATENCY_NS).max(self.free_ns[self.stream] + QUEUED_GAP_NS);
        let end_ns = start_ns + duration_ns;
        self.free_ns[self.stream] = end_ns;
        dispatch.interval = Interval { start_ns, end_ns };
        dispatch.queue = self.stream as u32;
        dispatch.origin.tid = self.tid;
        dispatch.origin.call = self.records_calls.then_some(call);
        self.recording.add(Event::Dispatch(&dispatch));
        self
    }

    fn launch_call(&mut self, is_graph: bool) -> LaunchCall {
        LaunchCall {
            start_ns: self.host_ns,
            end_ns: self.spin(CALL_NS).host_ns,
            is_graph,
        }
    }

    pub fn graph(&mut self, body: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.graph = Some(self.launch_call(true));
        body(self).graph = None;
        self
    }

    pub fn on(&mut self, stream: usize) -> &mut Self {
        self.stream = stream;
        self
    }

    pub fn hip_call(&mut self, function: &str, duration_ns: u64) -> &mut Self {
        let call = HipCall {
            start_ns: self.host_ns,
            end_ns: self.spin(duration_ns).host_ns,
            tid: self.tid,
            function,
        };
        if self.records_calls {
            self.recording.add(Event::HipCall(call));
        }
        self
    }

    pub fn sync(&mut self) -> &mut Self {
        let wait_ns = self.free_ns[self.stream].saturating_sub(self.host_ns);
        self.hip_call("hipStreamSynchronize", wait_ns + WAKE_NS)
    }

    /// The current stream waits for what the other has been given.
    pub fn join(&mut self) -> &mut Self {
        self.free_ns[self.stream] = self.free_ns[0].max(self.free_ns[1]);
        self.hip_call("hipStreamWaitEvent", 500)
    }

    pub fn mark(&mut self, kind: MarkerKind) -> &mut Self {
        self.recording.now_ns = self.host_ns;
        self.recording.mark(kind);
        self
    }

    pub fn repeat(
        &mut self,
        count: u64,
        mut body: impl FnMut(&mut Self, u64) -> &mut Self,
    ) -> &mut Self {
        (1..=count).for_each(|number| _ = body(self, number));
        self
    }

    pub fn saved(&mut self) -> Folder {
        self.recording.saved()
    }

    pub fn report(&mut self) -> Value {
        self.recording.report()
    }
}

/// A cost that an MI300X needs this long for.
pub fn needing_ns(roof_ns: u64) -> Cost {
    let bytes = roof_ns as f64 * crate::recording::MI300X_BYTES_PER_NS;
    crate::recording::bf16(0, bytes as u64)
}

#[track_caller]
pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list:#}"))
}

#[track_caller]
pub fn assert_says(text: &Value, phrases: &[&str]) {
    let holds = |phrase: &&str| text.as_str().is_some_and(|text| text.contains(phrase));
    assert!(phrases.iter().all(holds), "no {phrases:?} in {text}");
}
