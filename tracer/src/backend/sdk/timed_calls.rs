//! HIP's calls that launch or may block, as the SDK reports them.

use std::ffi::c_void;
use std::sync::OnceLock;

use rocprofiler_sdk_sys::*;

use super::api_calls::{HIP, HipCall};
use super::library::Sdk;
use crate::app::hip_calls::TimedFunction;
use crate::app::thread;
use crate::error::Error;
use crate::graphs::calls;
use crate::system::message::guarded;

/// SDK 1.3 numbers about 550 calls, and each release adds some.
const MAX_OPERATIONS: rocprofiler_tracing_operation_t = 1024;

/// By the SDK's operation.
static FUNCTIONS: OnceLock<Vec<Option<TimedFunction>>> = OnceLock::new();

pub fn subscribe(sdk: &Sdk, context: rocprofiler_context_id_t) -> Result<(), Error> {
    #[allow(non_upper_case_globals)]
    let function_of = |operation| match operation {
        // Replays need these even from an SDK that names nothing.
        ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphLaunch
        | ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphLaunch_spt => Some(TimedFunction::GRAPH_LAUNCH),
        _ => TimedFunction::named(sdk.operation_name(HIP, operation)),
    };
    let functions = FUNCTIONS.get_or_init(|| (0..MAX_OPERATIONS).map(function_of).collect());
    let operations: Vec<_> = (0..MAX_OPERATIONS)
        .filter(|&operation| functions[operation as usize].is_some())
        .collect();
    sdk.subscribe(context, HIP, &operations, on_call)
}

unsafe extern "C" fn on_call(
    record: rocprofiler_callback_tracing_record_t,
    _: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    guarded(|| {
        let function = (*FUNCTIONS.get()?.get(record.operation as usize)?)?;
        if record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER {
            thread::with(|thread| thread.enter_hip_call());
            if function.launches_graph() {
                // SAFETY: the payload holds the call's arguments.
                calls::launching(unsafe { (*record.payload.cast::<HipCall>()).arguments[0] });
            }
        } else {
            if function.launches_graph() {
                calls::launched();
            }
            thread::with(|thread| thread.leave_hip_call(function));
        }
        Some(())
    });
}
