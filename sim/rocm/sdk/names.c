// The names of the operations that the simulation reports.
#include <string.h>

#include "internal.h"

#define NAME(call) [ROCPROFILER_HIP_RUNTIME_API_ID_##call] = #call,
static const char* const HIP_CALLS[] = {
    NAME(hipDeviceSynchronize) NAME(hipEventSynchronize) NAME(hipFree) NAME(hipGraphClone)
    NAME(hipGraphDestroy) NAME(hipGraphExecDestroy) NAME(hipGraphExecUpdate)
    NAME(hipGraphInstantiate) NAME(hipGraphInstantiateWithFlags) NAME(hipGraphLaunch)
    NAME(hipLaunchKernel) NAME(hipMalloc) NAME(hipMemcpy) NAME(hipMemcpyAsync) NAME(hipMemset)
    NAME(hipMemsetAsync) NAME(hipModuleLaunchKernel) NAME(hipModuleLoadData) NAME(hipModuleUnload)
    NAME(hipStreamBeginCapture) NAME(hipStreamDestroy) NAME(hipStreamEndCapture)
    NAME(hipStreamSynchronize) NAME(hipStreamWaitEvent)
};

rocprofiler_status_t rocprofiler_query_callback_tracing_kind_operation_name(
    rocprofiler_callback_tracing_kind_t kind, rocprofiler_tracing_operation_t operation,
    const char** name, uint64_t* length) {
    if (kind != ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API) return FAIL(NOT_IMPLEMENTED);
    const char* found = (size_t)operation < LENGTH(HIP_CALLS) ? HIP_CALLS[operation] : NULL;
    if (name) *name = found;
    if (length) *length = found ? strlen(found) : 0;
    return found ? OK : FAIL(OPERATION_NOT_FOUND);
}
