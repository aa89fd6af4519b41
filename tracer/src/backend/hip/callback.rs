//! The one function through which HIP asks what to time, announces calls and reports commands.
//! Once each kernel has been seen, it allocates nothing and takes no lock.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use rooftrace_format::LaunchShape;

use super::arguments::{Arguments, Call};
use super::known_calls::{CALLS, KnownCalls, NO, YES, call_of};
use super::mode::{self, Mode};
use super::{kernel_names, library, records};
use crate::app::launch_id::LaunchId;
use crate::app::{state, thread};
use crate::graphs::calls::{self, PER_THREAD_STREAM};
use crate::system::message::guarded;

const COMMANDS: u32 = 2;
const KERNEL_OPERATION: u32 = 0;

/// The calling thread's current call, if that may make GPU work.
struct Current {
    /// What its entry function needs, worked out from the arguments.
    id: Cell<LaunchId>,
    expected_records: Cell<u64>,
    has_made_command: Cell<bool>,
}

thread_local! {
    static CURRENT: Current = const {
        Current {
            id: Cell::new(LaunchId(0)),
            expected_records: Cell::new(0),
            has_made_command: Cell::new(false),
        }
    };
}

/// # Safety
/// The arguments must be HIP's.
pub unsafe extern "C" fn on_activity(domain: u32, operation: u32, data: *mut c_void) -> c_int {
    match domain {
        // SAFETY: the data is that of the call.
        CALLS => unsafe { on_call(operation, data.cast()) },
        COMMANDS if operation > records::COPY_OPERATION || mode::get() == Mode::Off => NO,
        COMMANDS => {
            match data.addr() {
                // HIP asks whether to time a command as it makes one.
                0 if operation == KERNEL_OPERATION => {
                    CURRENT.with(|current| current.has_made_command.set(true))
                }
                // Newer releases also promise a record, with a 1.
                0 | 1 => {}
                // SAFETY: anything else is a record.
                _ => _ = guarded(|| unsafe { records::take(&*data.cast()) }),
            }
            YES
        }
        _ => NO,
    }
}

#[inline(always)]
unsafe fn on_call(operation: u32, data: *mut u64) -> c_int {
    // SAFETY: the data is that of the call.
    let known = match unsafe { KnownCalls::at_call(data) } {
        Ok(known) => known,
        Err(answer) => return answer,
    };
    let ((call, timed), is_on) = (known.get(operation), mode::get() == Mode::On);
    // A launch into a capture tells its kernel's name and its thread, also during a pause.
    let is_wanted = match call {
        Call::Ignored => is_on && timed.is_some(),
        _ if !call.makes_gpu_work() || is_on => true,
        _ => matches!(call, Call::Launch(_)) && state::has_captures(state::load()),
    };
    if !is_wanted {
        return NO;
    }
    // HIP reads the id before it fills in the arguments, so the id is promised now.
    let next_id = || guarded(|| thread::with(|thread| thread.next_call_id()));
    let id = match call {
        _ if !(call.makes_gpu_work() && is_on) => LaunchId(0),
        Call::CopyOrFill => next_id().unawaited(),
        _ => next_id(),
    };
    // SAFETY: the call is a known one.
    unsafe { known.follow(data, id.0, [on_entry, on_exit]) }
}

unsafe extern "C" fn on_entry(operation: u32, data: *mut u64) {
    // SAFETY: HIP has filled in the arguments of this call.
    let (id, arguments) = unsafe { (LaunchId(data.read()), Arguments::of(data)) };
    guarded(|| {
        let ((call, timed), first) = (call_of(operation), arguments.word(0));
        // It comes first, since learning a new kernel's name loads its code, as the launch would.
        if timed.is_some() {
            thread::with(|thread| thread.enter_hip_call());
        }
        let (mut kernel_id, mut shape, mut expected_records) = (0, LaunchShape::default(), 0);
        match call {
            Call::Launch(signature) => {
                let launch = arguments.launch(signature);
                // SAFETY: the application is launching it.
                kernel_id =
                    unsafe { kernel_names::id_of_function(library::get()?, launch.function) };
                if state::has_captures(state::load())
                    && calls::using_stream(launch.stream.max(PER_THREAD_STREAM))
                {
                    return None;
                }
                (shape, expected_records) = (launch.shape, 1);
            }
            // Most copies name no stream, and those that are captured make no command.
            Call::CopyOrFill if state::has_captures(state::load()) && calls::is_capturing() => {
                return None;
            }
            Call::CopyOrFill => {}
            Call::GraphLaunch => expected_records = calls::launching(first).unwrap_or(0) as u64,
            Call::EndCapture => calls::ending_capture(first),
            Call::DestroyStream => calls::destroying_stream(first),
            Call::DestroyGraph => calls::destroying_graph(first),
            Call::DestroyExecutable => calls::destroying_executable(first),
            Call::UnloadModule => kernel_names::forget_functions(),
            _ => {}
        }
        if id.0 != 0 {
            thread::with(|thread| {
                thread.begin_call(id, call == Call::CopyOrFill, kernel_id, &shape)
            });
            CURRENT.with(|current| {
                current.id.set(id);
                current.expected_records.set(expected_records);
                current.has_made_command.set(false);
            });
        }
        Some(())
    });
}

unsafe extern "C" fn on_exit(operation: u32, data: *mut u64) {
    // SAFETY: HIP filled in the arguments of this call on entry.
    let (id, arguments) = unsafe { (LaunchId(data.read()), Arguments::of(data)) };
    // HIP does not tell whether the call succeeded. Each function here checks that for itself.
    // SAFETY: HIP checks the streams, and the pointers are those that the call writes through.
    guarded(|| unsafe {
        let ((call, timed), first) = (call_of(operation), arguments.word(0));
        if let Some(function) = timed {
            thread::with(|thread| thread.leave_hip_call(function));
        }
        if id.0 != 0 && call != Call::CopyOrFill {
            finish_launch(id);
        }
        match call {
            Call::GraphLaunch => calls::launched(),
            Call::BeginCapture => calls::began_capture(first),
            Call::WaitForEvent => calls::waited_for_event(first),
            Call::CloneGraph => calls::cloned(arguments.result(0)?, arguments.word(2)),
            Call::Instantiate => calls::instantiated(arguments.result(0)?, arguments.word(2)),
            Call::UpdateExecutable if arguments.result::<c_int>(4)? == 0 => {
                calls::instantiated(first, arguments.word(1))
            }
            _ => {}
        }
        Some(())
    });
}

#[inline(always)]
fn finish_launch(id: LaunchId) {
    CURRENT.with(|current| {
        if current.id.take().0 == id.0 {
            thread::with(|thread| match current.has_made_command.get() {
                true => thread.count_launches(current.expected_records.get()),
                false => thread.cancel_call(id),
            });
        }
    });
}
