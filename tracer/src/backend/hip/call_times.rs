//! Times HIP's calls for the SDK's back end, where a HIP without rocprofiler-register does not
//! report them to the SDK. HIP times no command for this.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use super::known_calls::{CALLS, KnownCalls, NO, call_of};
use super::library;
use super::slot::Slot;
use crate::app::{state, thread};
use crate::system::message::guarded;

static SLOT: OnceLock<Slot> = OnceLock::new();

/// Does nothing in a program that has not loaded HIP.
pub fn begin() {
    if let Ok(hip) = library::find() {
        SLOT.get_or_init(|| Slot::claim(hip, on_activity));
    }
}

/// PyTorch's profiler takes HIP's callback while it runs, and clears it afterwards.
pub fn resume_if_interrupted() {
    if let Some(slot) = SLOT.get().filter(|slot| slot.is_watched()) {
        slot.take_if_free();
    }
}

unsafe extern "C" fn on_activity(domain: u32, operation: u32, data: *mut c_void) -> c_int {
    if domain != CALLS {
        return NO;
    }
    // SAFETY: in this domain, the data is that of a call.
    unsafe {
        match KnownCalls::at_call(data.cast()) {
            Ok(known) if known.get(operation).1.is_some() && state::is_recording(state::load()) => {
                known.follow(data.cast(), 0, [on_entry, on_exit])
            }
            Ok(_) => NO,
            Err(answer) => answer,
        }
    }
}

extern "C" fn on_entry(_: u32, _: *mut u64) {
    guarded(|| thread::with(|thread| thread.enter_hip_call()));
}

extern "C" fn on_exit(operation: u32, _: *mut u64) {
    if let Some(function) = call_of(operation).1 {
        guarded(|| thread::with(|thread| thread.leave_hip_call(function)));
    }
}
