//! The calls of HIP in another profiler's files: those that launched work, and those that block.
//!
//! They lie apart from the work, so they are held: 24 bytes for each. Other calls are not.

use foldhash::HashMap;
use rooftrace_format::{HipCall, HipCallKind, LaunchCall};

use super::markers::{Call, CallId};

/// Work that began this long before a call is not its work, whatever their clocks' error.
const MAX_SKEW_NS: u64 = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Timed {
    correlation: u64,
    start_ns: u64,
    end_ns: u64,
}

/// Each list is by correlation, which on one thread is also by time.
#[derive(Default)]
struct Thread {
    launches: Vec<Timed>,
    graph_launches: Vec<Timed>,
    /// The calls of HSA that hand work over. If HSA is traced too, the work has their correlation.
    submissions: Vec<Timed>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Blocking {
    end_ns: u64,
    start_ns: u64,
    tid: u32,
    function: u32,
}

/// Gathers calls in any order.
#[derive(Default)]
pub struct CallList {
    /// By [`CallId::process`] and thread.
    threads: HashMap<(u64, u32), Thread>,
    blocking: Vec<Blocking>,
    functions: HashMap<Box<str>, u32>,
}

impl CallList {
    pub fn add(&mut self, function: &str, call: Call) {
        let timed = Timed {
            correlation: call.id.correlation,
            start_ns: call.start_ns,
            end_ns: call.end_ns,
        };
        let is_submission = is_submission(function);
        if (is_submission || launches(function)) && timed.launch(false).is_plausible() {
            let thread = self.threads.entry((call.id.process, call.tid)).or_default();
            match (is_submission, launches_graph(function)) {
                (true, _) => thread.submissions.push(timed),
                (_, true) => thread.graph_launches.push(timed),
                (_, false) => thread.launches.push(timed),
            }
        }
        self.add_if_blocking(function, call);
    }

    /// For a file whose work has the times of its own launch.
    pub fn add_if_blocking(&mut self, function: &str, call: Call) {
        /// No function of HIP has a name nearly as long.
        const MAX_NAME_BYTES: usize = 256;
        let times = LaunchCall {
            start_ns: call.start_ns,
            end_ns: call.end_ns,
            is_graph: false,
        };
        if function.len() > MAX_NAME_BYTES
            || HipCallKind::of(function).is_none()
            || !times.is_plausible()
        {
            return;
        }
        let function = self.functions.get(function).copied().unwrap_or_else(|| {
            let number = self.functions.len() as u32;
            self.functions.insert(function.into(), number);
            number
        });
        self.blocking.push(Blocking {
            end_ns: call.end_ns,
            start_ns: call.start_ns,
            tid: call.tid,
            function,
        });
    }

    pub fn finish(mut self) -> HostCalls {
        for thread in self.threads.values_mut() {
            let lists = [
                &mut thread.launches,
                &mut thread.graph_launches,
                &mut thread.submissions,
            ];
            for calls in lists {
                calls.sort_unstable();
                calls.dedup();
            }
        }
        self.blocking.sort_unstable_by(|a, b| b.cmp(a));
        self.blocking.dedup();
        let mut functions = Vec::from_iter(self.functions);
        functions.sort_unstable_by_key(|&(_, number)| number);
        HostCalls {
            threads: self.threads,
            blocking: self.blocking,
            functions: functions.into_iter().map(|(name, _)| name).collect(),
        }
    }
}

/// Whether a function of HIP can start a kernel or a copy.
pub fn launches(function: &str) -> bool {
    const BY_KERNELS: [&str; 3] = ["StreamWaitValue", "StreamWriteValue", "MemPrefetch"];
    function.strip_prefix("hip").is_some_and(|name| {
        (name.contains("Launch") && !name.contains("HostFunc"))
            || HipCallKind::of(function) == Some(HipCallKind::Copy)
            || BY_KERNELS.iter().any(|start| name.starts_with(start))
    })
}

pub fn launches_graph(function: &str) -> bool {
    function.starts_with("hipGraphLaunch")
}

/// A kernel is handed over by a store to its queue's doorbell.
fn is_submission(function: &str) -> bool {
    function.starts_with("hsa_signal_store") || function.starts_with("hsa_amd_memory_async_copy")
}

#[derive(Default)]
pub struct HostCalls {
    threads: HashMap<(u64, u32), Thread>,
    /// Those not yet taken. The first to end is last.
    blocking: Vec<Blocking>,
    functions: Vec<Box<str>>,
}

impl HostCalls {
    /// The thread and the call that launched work which began at `start_ns`, if that is certain.
    pub fn launch_of(
        &self,
        id: CallId,
        tid: Option<u32>,
        start_ns: u64,
    ) -> Option<(u32, LaunchCall)> {
        let on = |tid| {
            let thread = self.threads.get(&(id.process, tid))?;
            Some((tid, thread.launch_of(id.correlation)?))
        };
        let found = match tid {
            Some(tid) => on(tid),
            None => {
                let threads = self.threads.keys().filter(|key| key.0 == id.process);
                only(threads.filter_map(|key| on(key.1)))
            }
        };
        found.filter(|(_, call)| call.start_ns.saturating_sub(MAX_SKEW_NS) <= start_ns)
    }

    /// When the next blocking call ends.
    pub fn next_end_ns(&self) -> Option<u64> {
        Some(self.blocking.last()?.end_ns)
    }

    pub fn take_next(&mut self) -> Option<HipCall<'_>> {
        let call = self.blocking.pop()?;
        Some(HipCall {
            start_ns: call.start_ns,
            end_ns: call.end_ns,
            tid: call.tid,
            function: &self.functions[call.function as usize],
        })
    }
}

impl Thread {
    fn launch_of(&self, correlation: u64) -> Option<LaunchCall> {
        let lists = [(&self.launches, false), (&self.graph_launches, true)];
        let Some(inner) = only(with_correlation(&self.submissions, correlation)) else {
            return only(lists.into_iter().flat_map(|(calls, is_graph)| {
                with_correlation(calls, correlation).map(move |call| call.launch(is_graph))
            }));
        };
        only(lists.into_iter().filter_map(|(calls, is_graph)| {
            let outer = calls[..calls.partition_point(|it| it.correlation < correlation)].last()?;
            let is_around = outer.start_ns <= inner.start_ns && inner.end_ns <= outer.end_ns;
            is_around.then(|| outer.launch(is_graph))
        }))
    }
}

impl Timed {
    fn launch(&self, is_graph: bool) -> LaunchCall {
        LaunchCall {
            start_ns: self.start_ns,
            end_ns: self.end_ns,
            is_graph,
        }
    }
}

fn with_correlation(calls: &[Timed], correlation: u64) -> impl Iterator<Item = &Timed> {
    let first = calls.partition_point(|call| call.correlation < correlation);
    (calls[first..].iter()).take_while(move |call| call.correlation == correlation)
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    #[test]
    fn a_launch_is_given_only_if_it_is_surely_that_of_the_work() {
        let mut list = CallList::default();
        for (function, correlation, tid, start_ms) in [
            ("hipGraphLaunch", 9, 1, 90),
            ("hipLaunchKernel", 1, 1, 10),
            ("hipLaunchKernel", 1, 1, 10),
            ("hsa_signal_store_screlease", 2, 1, 10),
            ("hsa_signal_store_screlease", 3, 1, 30),
            ("hipStreamSynchronize", 4, 1, 40),
            ("hipLaunchKernel", 5, 1, 50),
            ("hipLaunchKernel", 5, 1, 55),
            ("hipMemcpyAsync", 6, 2, 60),
        ] {
            let call = Call {
                id: CallId::of(correlation),
                tid,
                start_ns: start_ms * MS,
                end_ns: (start_ms + 1) * MS,
            };
            list.add(function, call);
        }
        let calls = list.finish();
        for (correlation, tid, work_ms, expected) in [
            (1, Some(1), 100, Some((1, 10, false))),
            (2, Some(1), 100, Some((1, 10, false))),
            (9, Some(1), 100, Some((1, 90, true))),
            (6, None, 100, Some((2, 60, false))),
            (6, Some(1), 100, None),
            (9, Some(1), 80, None),
            (3, Some(1), 100, None),
            (4, Some(1), 100, None),
            (5, Some(1), 100, None),
            (7, Some(1), 100, None),
        ] {
            let found = calls.launch_of(CallId::of(correlation), tid, work_ms * MS);
            let found = found.map(|(tid, call)| (tid, call.start_ns / MS, call.is_graph));
            assert_eq!(found, expected, "{correlation} {tid:?} {work_ms}");
        }
    }
}
