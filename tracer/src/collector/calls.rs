//! HIP calls whose records have not come. One call may give any number of records, all with its id:
//! a copy may be split, and a graph launch gives one for each kernel.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use rooftrace_format::{LaunchShape, Moment};

use super::call_times::CallTimes;
use super::inbox::GpuRecord;
use crate::graphs::plan::Plan;

pub const NO_GRAPH_RECORDS: &str = "graphs were launched but gave no dispatch records, so their \
    kernels are missing: update ROCm, or turn the engine's graphs off. On ROCm 7.2 or older, \
    DEBUG_CLR_GRAPH_PACKET_CAPTURE=0 may help too";

/// Nothing tells when such a call has given its last record, so this many are remembered.
const MAX_OPEN_ENDED: usize = 1 << 14;
const MIN_AWAITED: usize = 1 << 17;

pub struct Call {
    pub moment: Moment,
    pub class: u32,
    /// It was made in an inferred call that has no name yet.
    pub awaits_name: bool,
    pub times: CallTimes,
    pub tid: u32,
    /// 0 for none, and once a record has taken it.
    pub arrow: u64,
    pub work: CalledWork,
}

pub enum CalledWork {
    Kernel {
        id: u64,
        shape: LaunchShape,
    },
    /// A copy, a fill, or a graph whose capture was not seen.
    OpenEnded,
    Replay(Box<PendingReplay>),
}

#[derive(Clone)]
pub struct ReplayedGraph {
    pub plan_id: u64,
    pub plan: Arc<Plan>,
    /// By label.
    pub classes: Arc<[u32]>,
    /// The program had named an op around the replay.
    pub is_in_op: bool,
}

pub struct PendingReplay {
    pub graph: ReplayedGraph,
    /// Held until all have come, since only then does their order tell their nodes.
    pub records: Vec<GpuRecord>,
    /// Those that are not HIP's own copies and fills.
    pub kernel_records: usize,
    pub latest_record_ns: u64,
}

#[derive(Default)]
pub struct Calls {
    by_key: HashMap<u64, Call>,
    /// Keys in order of their calls. Those at the front go once they are no longer awaited.
    awaited: VecDeque<u64>,
    open_ended: VecDeque<u64>,
    max_awaited: usize,
    /// Replays that hold records.
    pub holding: Vec<u64>,
    pub replays_launched: u64,
    pub replayed_records: u64,
}

impl Call {
    fn is_awaited(&self) -> bool {
        !matches!(self.work, CalledWork::OpenEnded)
    }
}

impl Calls {
    /// After a stall, a whole queue of calls is read before the first of their records.
    pub fn fit_to_queue(&mut self, queue_words: usize) {
        self.max_awaited = self.max_awaited.max(MIN_AWAITED + queue_words / 6);
    }

    pub fn add(&mut self, key: u64, call: Call) {
        let (keys, limit) = match call.is_awaited() {
            true => (&mut self.awaited, self.max_awaited),
            false => (&mut self.open_ended, MAX_OPEN_ENDED),
        };
        keys.push_back(key);
        self.by_key.insert(key, call);
        if keys.len() > limit
            && let Some(oldest) = keys.pop_front()
            && !self.holding.contains(&oldest)
        {
            self.by_key.remove(&oldest);
        }
    }

    pub fn get_mut(&mut self, key: u64) -> Option<&mut Call> {
        self.by_key.get_mut(&key)
    }

    pub fn get(&self, key: u64) -> Option<&Call> {
        self.by_key.get(&key)
    }

    pub fn remove(&mut self, key: u64) -> Option<Call> {
        let call = self.by_key.remove(&key);
        let is_over = |key: &mut u64| !self.by_key.get(key).is_some_and(Call::is_awaited);
        while self.awaited.pop_front_if(is_over).is_some() {}
        call
    }

    /// The oldest first.
    pub fn in_flight(&self) -> impl Iterator<Item = &Call> {
        let calls = self.awaited.iter().filter_map(|key| self.by_key.get(key));
        calls.filter(|call| call.is_awaited())
    }
}
