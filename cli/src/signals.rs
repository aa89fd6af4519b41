//! Holding signals back, and taking them when it suits.

use std::mem::MaybeUninit;
use std::time::Duration;

use libc::{c_int, sigset_t};

pub fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

pub fn every_signal() -> sigset_t {
    set_of(1..=libc::SIGRTMAX())
}

/// Returns the previous mask.
pub fn change_mask(how: c_int, set: &sigset_t) -> sigset_t {
    let mut previous = set_of([]);
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(how, set, &mut previous) };
    previous
}

/// Whether one of these blocked signals came in time.
pub fn take_signal(set: &sigset_t, timeout: Duration) -> bool {
    let timeout = libc::timespec {
        tv_sec: timeout.as_secs() as _,
        tv_nsec: timeout.subsec_nanos() as _,
    };
    // SAFETY: the set and the timeout are valid, and no details are asked for.
    unsafe { libc::sigtimedwait(set, std::ptr::null_mut(), &timeout) > 0 }
}
