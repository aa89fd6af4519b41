//! HIP's calls by their ids, and where a call's data takes the functions for its entry and exit.
//! Both are learnt within HIP's first call, since asking HIP anything earlier would start it.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::OnceLock;

use super::arguments::Call;
use super::{layout, library};
use crate::app::hip_calls::TimedFunction;
use crate::system::message::guarded;
use crate::system::os::c_bytes;
use crate::warnings;

/// The callback's domain for calls, and its answers.
pub const CALLS: u32 = 3;
pub const YES: c_int = 0;
pub const NO: c_int = 1;
/// HIP 7.15 numbers about 500 calls.
const MAX_CALLS: usize = 2048;

type Phase = unsafe extern "C" fn(u32, *mut u64);

pub struct KnownCalls {
    by_id: [(Call, Option<TimedFunction>); MAX_CALLS],
    /// The index of the entry function in a call's data.
    entry_word: usize,
}

const IGNORED: (Call, Option<TimedFunction>) = (Call::Ignored, None);

static KNOWN_CALLS: OnceLock<Box<KnownCalls>> = OnceLock::new();
static UNKNOWN_VERSION: OnceLock<String> = OnceLock::new();
/// Runs once, within HIP's first call, if this back end records.
pub static AT_FIRST_CALL: OnceLock<fn()> = OnceLock::new();

thread_local! {
    static IS_SETTING_UP: Cell<bool> = const { Cell::new(false) };
}

impl KnownCalls {
    /// The error is the callback's answer, for a call that must not be followed.
    ///
    /// # Safety
    /// `data` must be that of a call which HIP announces.
    #[inline(always)]
    pub unsafe fn at_call(data: *mut u64) -> Result<&'static Self, c_int> {
        match KNOWN_CALLS.get() {
            Some(known) => Ok(known),
            // SAFETY: the caller vouches for the data.
            None => unsafe { at_first_call(data) },
        }
    }

    #[inline(always)]
    pub fn get(&self, operation: u32) -> (Call, Option<TimedFunction>) {
        *self.by_id.get(operation as usize).unwrap_or(&IGNORED)
    }

    /// Asks for a call's entry and exit, and gives its commands `id`. Returns the callback's answer.
    ///
    /// # Safety
    /// `data` must be that of a call which [`get`](Self::get) knows.
    #[inline(always)]
    pub unsafe fn follow(&self, data: *mut u64, id: u64, phases: [Phase; 2]) -> c_int {
        // SAFETY: the layout has been established, and HIP expects all three words to be written.
        unsafe {
            data.write(id);
            data.add(self.entry_word).cast::<[Phase; 2]>().write(phases);
        }
        YES
    }
}

#[inline(always)]
pub fn call_of(operation: u32) -> (Call, Option<TimedFunction>) {
    (KNOWN_CALLS.get()).map_or(IGNORED, |known| known.get(operation))
}

#[cold]
unsafe fn at_first_call(data: *mut u64) -> Result<&'static KnownCalls, c_int> {
    if IS_SETTING_UP.replace(true) {
        // SAFETY: the data is that of the call.
        let is_trial = unsafe { layout::fill_for_trial(data.cast()) };
        return Err(if is_trial { YES } else { NO });
    }
    let known = guarded(|| {
        let hip = library::get()?;
        Some(&**KNOWN_CALLS.get_or_init(|| {
            AT_FIRST_CALL.get().inspect(|announce| announce());
            learn_calls(hip)
        }))
    });
    IS_SETTING_UP.set(false);
    known.ok_or(NO)
}

fn learn_calls(hip: &library::Hip) -> Box<KnownCalls> {
    let mut calls = Box::new(KnownCalls {
        by_id: [IGNORED; _],
        entry_word: 0,
    });
    if let Ok(entry_word) =
        layout::entry_word(hip).inspect_err(|version| _ = UNKNOWN_VERSION.set(version.clone()))
    {
        calls.entry_word = entry_word;
        for (id, call) in calls.by_id.iter_mut().enumerate() {
            // SAFETY: HIP returns a static name for any number.
            let name = unsafe { c_bytes((hip.call_name)(id as u32)) };
            *call = (Call::named(name), TimedFunction::named(name));
        }
    }
    warn_if_calls_are_unseen();
    calls
}

pub fn warn_if_calls_are_unseen() {
    let Some(version) = UNKNOWN_VERSION.get() else {
        return;
    };
    let consequence = match AT_FIRST_CALL.get() {
        Some(_) => {
            "kernels are timed but get no op and no launch shape: update rooftrace, or use \
             `--backend sdk`"
        }
        None => "launches are not timed, and idle time has no causes: update rooftrace",
    };
    warnings::add(format!(
        "HIP {version} lays out its calls in a way that rooftrace could not establish, so \
         {consequence}"
    ));
}
