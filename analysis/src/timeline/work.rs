//! A dispatch or a copy, with no more than the timeline needs of it.

/// Stands for a copy's kernel.
pub const COPY: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub start_ns: u64,
    pub end_ns: u64,
    /// When its launch call began. Without a call it is that of the work before it, or 0.
    pub asked_ns: u64,
    /// When its launch call returned; 0 if the trace does not have the call.
    pub returned_ns: u64,
    /// Up to when the work that began before it kept any GPU busy.
    pub reached_ns: u64,
    pub class: u32,
    /// The first kernel with its name, or [`COPY`].
    pub kernel: u32,
    pub tid: u32,
    pub gpu: u16,
    /// Work in one lane runs in the order of its launches.
    pub lane: u16,
    pub is_from_graph: bool,
    pub is_communication: bool,
    /// It ran in a counting window.
    pub is_serialised: bool,
    /// The report's filters keep it.
    pub is_selected: bool,
    /// A pause or a counting window came just before it.
    pub follows_break: bool,
}

impl Work {
    #[inline]
    pub fn has_call(&self) -> bool {
        self.returned_ns != 0
    }

    #[inline]
    pub fn duration_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }

    /// The part of its time in which no earlier work was running.
    #[inline]
    pub fn added_busy_ns(&self) -> u64 {
        (self.end_ns).saturating_sub(self.start_ns.max(self.reached_ns))
    }

    /// The time by which `--from` and `--to` judge it.
    #[inline]
    pub fn launched_ns(&self) -> u64 {
        match self.has_call() {
            true => self.asked_ns,
            false => self.start_ns,
        }
    }

    #[inline]
    pub fn shares_call_with(&self, other: &Self) -> bool {
        self.has_call()
            && (self.asked_ns, self.returned_ns, self.tid)
                == (other.asked_ns, other.returned_ns, other.tid)
    }
}
