//! A thread's launches whose records have not come.

use std::collections::VecDeque;

use rooftrace_format::Moment;

use super::call_times::CallTimes;

/// Launches that may be on the GPU, beyond those that fit into the thread's queue.
const MAX_IN_FLIGHT: usize = 1 << 15;
const MIN_PENDING: usize = 1 << 17;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Attributed,
    /// It fits no node of its graph, or those of several ops.
    Mismatch,
    /// Its replay has not ended, or its inferred call has no name yet.
    Undecided,
    Done,
}

#[derive(Clone, Copy)]
pub struct Launch {
    pub stage: Stage,
    pub class: u32,
    /// The stream's number plus one, or 0.
    pub stream: u32,
    /// The low half of its kernel's id, or 0.
    pub kernel_id: u32,
    /// 0 for none.
    pub arrow: u64,
    pub moment: Moment,
    pub times: CallTimes,
}

impl Launch {
    pub fn is_mismatch(&self) -> bool {
        self.stage == Stage::Mismatch
    }
}

pub enum Lookup {
    Found(Launch),
    Undecided,
    /// The HIP call that made it has not returned.
    InCall,
    Forgotten,
}

/// Numbers are consecutive, so a launch is found by its place.
#[derive(Default)]
pub struct Launches {
    first_number: u32,
    pending: VecDeque<Launch>,
    /// Past this many the oldest are forgotten, and their records get no op.
    max_pending: usize,
}

impl Launches {
    /// After a stall, a whole queue of launches is read before the first of their records.
    pub fn fit_to_queue(&mut self, queue_words: usize) {
        const WORDS_PER_LAUNCH: usize = 2;
        self.max_pending = MIN_PENDING.max(queue_words / WORDS_PER_LAUNCH + MAX_IN_FLIGHT);
    }

    #[inline]
    pub fn push(&mut self, number: u32, launch: Launch) {
        if self.pending.len() >= self.max_pending {
            self.pending.pop_front();
        }
        self.first_number = number.wrapping_sub(self.pending.len() as u32);
        self.pending.push_back(launch);
    }

    #[inline]
    pub fn name_latest(&mut self, kernel_id: u32) {
        if let Some(launch) = self.pending.back_mut() {
            launch.kernel_id = kernel_id;
        }
    }

    /// Those that await their call's times are the latest.
    #[inline]
    pub fn give_awaited(&mut self, times: CallTimes) {
        let latest_first = self.pending.iter_mut().rev();
        for launch in latest_first.take_while(|launch| launch.times == CallTimes::Awaited) {
            launch.times = times;
        }
    }

    /// The class and the kernel's id of each that has no record, the oldest first.
    pub fn in_flight(&self) -> impl Iterator<Item = (u32, u64)> {
        let pending = self
            .pending
            .iter()
            .filter(|launch| launch.stage != Stage::Done);
        pending.map(|launch| (launch.class, launch.kernel_id.into()))
    }

    #[inline]
    pub fn get_mut(&mut self, number: u32) -> Option<&mut Launch> {
        self.pending
            .get_mut(number.wrapping_sub(self.first_number) as usize)
    }

    #[inline]
    pub fn take(&mut self, number: u32) -> Lookup {
        let found = match self.get_mut(number) {
            Some(launch) if launch.times == CallTimes::Awaited => return Lookup::InCall,
            Some(launch) if launch.stage == Stage::Undecided => return Lookup::Undecided,
            Some(launch) if launch.stage != Stage::Done => std::mem::replace(
                launch,
                Launch {
                    stage: Stage::Done,
                    ..*launch
                },
            ),
            _ => return Lookup::Forgotten,
        };
        while self
            .pending
            .pop_front_if(|launch| launch.stage == Stage::Done)
            .is_some()
        {
            self.first_number = self.first_number.wrapping_add(1);
        }
        Lookup::Found(found)
    }
}
