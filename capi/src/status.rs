//! Errors as status codes and text.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};

use rooftrace::internal::guarded;
use rooftrace::{Error, ErrorKind};

pub const ROOFTRACE_OK: c_int = 0;
/// An option, an argument or a ROOFTRACE_ variable is malformed.
pub const ROOFTRACE_ERROR_SETTINGS: c_int = 1;
/// No usable rocprofiler-sdk was found, or no way to connect it to the runtime.
pub const ROOFTRACE_ERROR_NO_SDK: c_int = 2;
pub const ROOFTRACE_ERROR_NO_GPU: c_int = 3;
/// The GPU runtime, or another profiler, started first.
pub const ROOFTRACE_ERROR_TOO_LATE: c_int = 4;
/// The SDK refused a call.
pub const ROOFTRACE_ERROR_SDK: c_int = 5;
/// Counters were asked for, but cannot be collected.
pub const ROOFTRACE_ERROR_COUNTERS: c_int = 6;
/// The trace cannot be written.
pub const ROOFTRACE_ERROR_OUTPUT: c_int = 7;
/// The recording ended without a single dispatch.
pub const ROOFTRACE_ERROR_NOTHING_RECORDED: c_int = 8;
pub const ROOFTRACE_ERROR_ALREADY_RECORDING: c_int = 9;
pub const ROOFTRACE_ERROR_NOT_RECORDING: c_int = 10;
/// A fault in rooftrace itself.
pub const ROOFTRACE_ERROR_INTERNAL: c_int = 11;

thread_local! {
    // Its first use takes the dynamic linker's lock, so only failures touch it.
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The cause and the fix of this thread's latest failure, or "". It may have several lines, and
/// lasts until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn rooftrace_last_error() -> *const c_char {
    let text = LAST_ERROR.try_with(|text| text.borrow().as_ptr());
    text.unwrap_or(c"the cause was printed on standard error".as_ptr())
}

pub(crate) fn status_of(action: impl FnOnce() -> Result<(), Error>) -> c_int {
    let error = match guarded(|| Some(action())) {
        Some(Ok(())) => return ROOFTRACE_OK,
        Some(Err(error)) => error,
        None => Error::new(ErrorKind::Internal, "an internal error was caught"),
    };
    let message = error.to_string();
    // An exit handler runs after the thread's variables are gone.
    if LAST_ERROR
        .try_with(|text| text.replace(c_string(message.as_bytes())))
        .is_err()
    {
        guarded(|| rooftrace::say(&message));
    }
    error.kind() as c_int
}

/// The text without any zero bytes, which would cut it short.
pub(crate) fn c_string(text: &[u8]) -> CString {
    let bytes: Vec<u8> = text.iter().copied().filter(|&byte| byte != 0).collect();
    CString::new(bytes).unwrap_or_default()
}
