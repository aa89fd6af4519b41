//! Telling the user, without ever harming the program.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rooftrace_format::printable;

/// Prints a message on standard error, in one write, so that ranks do not interleave.
pub fn say(message: &str) {
    let lines: Vec<_> = message.split('\n').map(printable).collect();
    crate::os::write_to_standard_error(format!("rooftrace: {}\n", lines.join("\n")).as_bytes());
}

/// Runs code that C has called. A panic is reported, and gives the default.
#[inline(always)]
pub fn guarded<T: Default>(action: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(action)).unwrap_or_else(|_| {
        report_panic();
        T::default()
    })
}

#[cold]
fn report_panic() {
    crate::process::report_failure("an internal error was caught; the trace may lack events");
}
