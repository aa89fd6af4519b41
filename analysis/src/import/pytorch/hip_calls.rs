//! Holds back a thread's blocking calls, so that they come among its ops in the order of their ends.
//!
//! A call is met when it begins, and may outlast an operator, since HIP's clock is not PyTorch's.

use std::collections::VecDeque;

use foldhash::HashMap;
use rooftrace_format::HipCall;

#[derive(Default)]
pub struct HeldCalls<'a> {
    /// Each thread's, by their ends.
    threads: HashMap<u32, VecDeque<HipCall<'a>>>,
}

impl<'a> HeldCalls<'a> {
    pub fn hold(&mut self, call: HipCall<'a>) {
        let held = self.threads.entry(call.tid).or_default();
        let place = held.partition_point(|other| other.end_ns <= call.end_ns);
        held.insert(place, call);
    }

    /// Takes the thread's next call, if that had ended by `time_ns`.
    pub fn take(&mut self, tid: u32, time_ns: u64) -> Option<HipCall<'a>> {
        let held = self.threads.get_mut(&tid)?;
        held.front().filter(|call| call.end_ns <= time_ns)?;
        held.pop_front()
    }

    pub fn threads(&self) -> Vec<u32> {
        let mut threads = Vec::from_iter(self.threads.keys().copied());
        threads.sort_unstable();
        threads
    }
}
