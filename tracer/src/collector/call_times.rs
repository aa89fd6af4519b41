//! The times of the HIP call that made a launch, as far as they are known.

use rooftrace_format::LaunchCall;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallTimes {
    Unknown,
    /// It has not returned.
    Awaited,
    Known(LaunchCall),
}

impl CallTimes {
    #[inline]
    pub fn known(self) -> Option<LaunchCall> {
        match self {
            Self::Known(call) => Some(call),
            Self::Unknown | Self::Awaited => None,
        }
    }
}
