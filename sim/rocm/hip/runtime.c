// libamdhip64: start-up, devices, and telling a profiler of calls.
#include <pthread.h>
#include <stdio.h>

#include "hip.h"

static struct api_table compiler_table = {.size = sizeof compiler_table};
static struct api_table runtime_table = {.size = sizeof runtime_table};
static struct api_table tools_table = {.size = sizeof tools_table};
static hipError_t start_error;
size_t graph_batch_size;
static _Thread_local int current_device;
static _Thread_local hipError_t last_error;

static uint32_t version(void) { return 71500; }

static void offer_compiler_table_now(void) { offer_table("hip_compiler", version, &compiler_table); }

void offer_compiler_table(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, offer_compiler_table_now);
}

// As with the real HIP, a child cannot use a GPU that its parent had opened.
static void refuse_after_fork(void) { start_error = hipErrorNotInitialized; }

static void start_now(void) {
    offer_table("hip", version, &runtime_table);
    graph_batch_size = number_setting("DEBUG_HIP_GRAPH_BATCH_SIZE", SIZE_MAX);
    if (hsa_init() || !machine()->device_count) {
        start_error = hipErrorNoDevice;
        return;
    }
    rocsim_report_timed_jobs(take_timed_job);
    offer_table("hip_tools", version, &tools_table);
    pthread_atfork(NULL, NULL, refuse_after_fork);
}

hipError_t start_runtime(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_now);
    return start_error;
}

int current_gpu(void) { return machine()->devices[current_device]; }

void announce_stream(hipStream_t stream) {
    if (runtime_table.stream_created) runtime_table.stream_created(stream->id);
}

hipError_t begin_call(struct hip_call* call, int operation, hipStream_t* stream) {
    REQUIRE_RUNTIME();
    call->data.size = sizeof call->data;
    call->api.kind = ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API;
    call->api.operation = operation;
    call->api.payload = &call->data;
    call->api.stream = stream ? &call->stream : NULL;
    if (stream) {
        call->stream.size = sizeof call->stream;
        call->stream.stream_value.ptr = *stream;
        *stream = resolve_stream(*stream);
        call->stream.stream_id.handle = (*stream)->id;
    }
    if (runtime_table.enter) runtime_table.enter(&call->api);
    return hipSuccess;
}

hipError_t end_call(struct hip_call* call, hipError_t result) {
    // The result is 32 bits of a wider union, whose other bytes mean nothing.
    call->data.retval.words[0] = 0x5a5a5a5aull << 32 | result;
    if (runtime_table.exit) runtime_table.exit(&call->api);
    if (result) last_error = result;
    return result;
}

hipError_t hipInit(unsigned flags) {
    TRACE_CALL(hipInit, { unsigned flags; }, flags);
    return flags ? hipErrorInvalidValue : hipSuccess;
}

hipError_t hipPeekAtLastError(void) {
    TRACE_CALL(hipPeekAtLastError, { char none; }, 0);
    return last_error;
}

hipError_t hipRuntimeGetVersion(int* result) {
    *result = is_unreleased() ? 90100000 : 71500000;
    return hipSuccess;
}

hipError_t hipGetDeviceCount(int* count) {
    *count = 0;
    REQUIRE_RUNTIME();
    *count = machine()->device_count;
    return hipSuccess;
}

hipError_t hipGetDevice(int* device) {
    *device = current_device;
    return start_runtime();
}

static hipError_t check_device(int device) {
    REQUIRE_RUNTIME();
    return device >= 0 && device < machine()->device_count ? hipSuccess : hipErrorInvalidDevice;
}

hipError_t hipSetDevice(int device) {
    hipError_t error = check_device(device);
    if (!error) current_device = device;
    return error;
}

hipError_t hipDeviceGetName(char* name, int capacity, int device) {
    hipError_t error = check_device(device);
    if (!error) snprintf(name, capacity, "%s", machine()->gpus[machine()->devices[device]]->product);
    return error;
}

hipError_t hipDeviceSynchronize(void) {
    TRACE_CALL(hipDeviceSynchronize, { char none; }, 0);
    BEGIN_CALL(hipDeviceSynchronize, NULL, { char none; }, 0);
    hipError_t error = synchronise(resolve_stream(NULL));
    if (rocsim_wait(rocsim_gpu_idle_at_ns(current_gpu()))) complete_batch();
    return end_call(&call, error);
}

hipError_t hipGetLastError(void) {
    hipError_t error = last_error;
    last_error = hipSuccess;
    return error;
}

static const char* describe(hipError_t error) {
    switch (error) {
    case hipSuccess: return "no error";
    case hipErrorInvalidValue: return "invalid argument";
    case hipErrorOutOfMemory: return "out of memory";
    case hipErrorNotInitialized: return "the runtime was started before a fork";
    case hipErrorInvalidConfiguration: return "invalid grid or block";
    case hipErrorInvalidDeviceFunction: return "no such kernel";
    case hipErrorNoDevice: return "no GPU is visible";
    case hipErrorInvalidDevice: return "no such device";
    case hipErrorIllegalState: return "the stream is not in that state";
    case hipErrorStreamCaptureUnsupported: return "not allowed during capture";
    case hipErrorGraphExecUpdateFailure: return "the graphs differ in shape";
    }
    return "unknown error";
}

const char* hipGetErrorString(hipError_t error) { return describe(error); }

const char* hipGetErrorName(hipError_t error) { return describe(error); }
