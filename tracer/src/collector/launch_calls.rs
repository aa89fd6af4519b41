//! Gives launches the times of the HIP call that made them. Those come as the call returns, which
//! may be after its work has ended, so a record may have to wait.

use super::call_times::CallTimes;
use super::calls::Calls;
use super::launches::Launches;

/// A call may never return. Its records are written without it after this long.
const PATIENCE_NS: u64 = 2_000_000_000;

/// The call that a thread is in, from its first launch.
#[derive(Default)]
pub struct OpenLaunchCall {
    has_launched: bool,
    /// Those of its launches that are kept in [`Calls`].
    keys: Vec<u64>,
    /// When a record first had to wait for it.
    awaited_since_ns: Option<u64>,
    /// Some of its work went without its times, so all of it does.
    is_given_up: bool,
}

impl OpenLaunchCall {
    /// `key` is that of a launch that is kept in [`Calls`].
    #[inline]
    pub fn add_launch(&mut self, is_in_call: bool, key: Option<u64>) -> CallTimes {
        if !is_in_call || self.is_given_up {
            return CallTimes::Unknown;
        }
        self.has_launched = true;
        self.keys.extend(key);
        CallTimes::Awaited
    }

    /// A record waits for the call. Returns whether one has done so for too long.
    pub fn is_overdue(&mut self, now_ns: u64) -> bool {
        now_ns.saturating_sub(*self.awaited_since_ns.get_or_insert(now_ns)) > PATIENCE_NS
    }

    pub fn give_up(&mut self, launches: &mut Launches, calls: &mut Calls) {
        if self.has_launched {
            self.end(CallTimes::Unknown, launches, calls);
            self.is_given_up = true;
        }
    }

    #[inline]
    pub fn end(&mut self, times: CallTimes, launches: &mut Launches, calls: &mut Calls) {
        (self.has_launched, self.is_given_up) = (false, false);
        self.awaited_since_ns = None;
        launches.give_awaited(times);
        while let Some(key) = self.keys.pop() {
            if let Some(call) = calls.get_mut(key) {
                call.times = times;
            }
        }
    }
}
