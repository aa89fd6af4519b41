//! HIP's calls that build graphs, and ROCTx's calls, as the SDK reports them.
#![allow(non_upper_case_globals)]

use std::ffi::c_void;
use std::sync::OnceLock;

use rocprofiler_sdk_sys::*;

use super::library::Sdk;
use crate::app::ranges;
use crate::backend::interface::Lifecycle;
use crate::error::Error;
use crate::graphs::calls;
use crate::system::message::guarded;
use crate::system::os::c_bytes;

pub const HIP: rocprofiler_callback_tracing_kind_t = ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API;

static LIFECYCLE: OnceLock<&dyn Lifecycle> = OnceLock::new();

pub fn subscribe_always(
    sdk: &Sdk,
    context: rocprofiler_context_id_t,
    lifecycle: &'static dyn Lifecycle,
) -> Result<(), Error> {
    LIFECYCLE.get_or_init(|| lifecycle);
    let graph_calls = [
        ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamBeginCapture,
        ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamBeginCapture_spt,
        ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamBeginCaptureToGraph,
        ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamEndCapture,
        ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamEndCapture_spt,
        ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamWaitEvent,
        ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamWaitEvent_spt,
        ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamDestroy,
        ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphClone,
        ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphInstantiate,
        ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphInstantiateWithFlags,
        ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphInstantiateWithParams,
        ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphExecUpdate,
        ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphDestroy,
        ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphExecDestroy,
    ];
    sdk.subscribe(context, HIP, &graph_calls, on_hip_call)?;
    let ranges = [
        ROCPROFILER_MARKER_CORE_API_ID_roctxRangePushA,
        ROCPROFILER_MARKER_CORE_API_ID_roctxRangePop,
        ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStartA,
        ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStop,
    ];
    sdk.subscribe(
        context,
        ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API,
        &ranges,
        on_range,
    )?;
    let controls = [
        ROCPROFILER_MARKER_CONTROL_API_ID_roctxProfilerPause,
        ROCPROFILER_MARKER_CONTROL_API_ID_roctxProfilerResume,
    ];
    sdk.subscribe(
        context,
        ROCPROFILER_CALLBACK_TRACING_MARKER_CONTROL_API,
        &controls,
        on_control,
    )
}

/// The start of the payload. The real header has unions of hundreds of structs here, whose
/// members in these calls are each one word.
#[repr(C)]
pub struct HipCall {
    size: u64,
    pub arguments: [usize; 2],
}

/// The unions before the result may grow, but the result stays last.
unsafe fn has_succeeded(call: *const HipCall) -> bool {
    // SAFETY: the caller passes a payload, which is as long as it says.
    unsafe {
        let offset = (*call).size as usize - size_of::<rocprofiler_hip_api_retval_t>();
        call.byte_add(offset).cast::<i32>().read() == 0
    }
}

unsafe extern "C" fn on_hip_call(
    record: rocprofiler_callback_tracing_record_t,
    _: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    let call = record.payload.cast_const().cast::<HipCall>();
    let enters = record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER;
    // SAFETY: the payload holds the call's arguments; after a success, its results are written.
    guarded(|| unsafe {
        let [first, second] = (*call).arguments;
        let created = || (first as *const usize).read();
        match record.operation {
            ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamEndCapture
            | ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamEndCapture_spt
                if enters =>
            {
                calls::ending_capture(first);
            }
            ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphDestroy if enters => {
                calls::destroying_graph(first);
            }
            ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphExecDestroy if enters => {
                calls::destroying_executable(first);
            }
            ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamDestroy if enters => {
                calls::destroying_stream(first)
            }
            _ if enters || !has_succeeded(call) => {}
            ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamWaitEvent => calls::waited_for_event(first),
            ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamWaitEvent_spt => {
                calls::waited_for_event(first.max(calls::PER_THREAD_STREAM))
            }
            ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamBeginCapture_spt if first == 0 => {
                calls::began_capture(calls::PER_THREAD_STREAM);
            }
            ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamBeginCapture
            | ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamBeginCapture_spt
            | ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamBeginCaptureToGraph => {
                calls::began_capture(first);
            }
            ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphClone => calls::cloned(created(), second),
            ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphInstantiate
            | ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphInstantiateWithFlags
            | ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphInstantiateWithParams => {
                calls::instantiated(created(), second);
            }
            ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphExecUpdate => calls::instantiated(first, second),
            _ => {}
        }
    });
}

unsafe extern "C" fn on_range(
    record: rocprofiler_callback_tracing_record_t,
    _: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    if record.phase != ROCPROFILER_CALLBACK_PHASE_EXIT || ranges::is_in_wrapper() {
        return;
    }
    let data = (record.payload).cast::<rocprofiler_callback_tracing_marker_api_data_t>();
    // SAFETY: each arm reads the union members of its own operation.
    guarded(|| unsafe {
        let (arguments, result) = (&(*data).args, &(*data).retval);
        match record.operation {
            ROCPROFILER_MARKER_CORE_API_ID_roctxRangePushA => {
                ranges::push(c_bytes(arguments.roctxRangePushA.message));
            }
            ROCPROFILER_MARKER_CORE_API_ID_roctxRangePop => _ = ranges::pop(),
            ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStartA => ranges::start(
                result.roctx_range_id_t_retval,
                c_bytes(arguments.roctxRangeStartA.message),
            ),
            ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStop => {
                ranges::stop(arguments.roctxRangeStop.id);
            }
            _ => {}
        }
    });
}

extern "C" fn on_control(
    record: rocprofiler_callback_tracing_record_t,
    _: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    if record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT && !ranges::is_in_wrapper() {
        let pauses = record.operation == ROCPROFILER_MARKER_CONTROL_API_ID_roctxProfilerPause;
        guarded(|| {
            LIFECYCLE
                .get()
                .map(|lifecycle| lifecycle.set_recording(!pauses))
        });
    }
}
