// A client of the SDK that asks for the services that rooftrace does, and does nothing in them.
#include "sdk.h"

static void ignore_records(rocprofiler_context_id_t context, rocprofiler_buffer_id_t buffer,
    rocprofiler_record_header_t** headers, size_t count, void* data, uint64_t dropped) {}

static void ignore_call(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t* user_data,
    void* data) {}

static int give_no_id(rocprofiler_thread_id_t thread, rocprofiler_context_id_t context,
    rocprofiler_external_correlation_id_request_kind_t kind, rocprofiler_tracing_operation_t operation,
    uint64_t internal_id, rocprofiler_user_data_t* id, void* data) {
    return 0;
}

static int initialise(rocprofiler_client_finalize_t finalise, void* data) {
    rocprofiler_context_id_t always = {0}, context = {0};
    rocprofiler_buffer_id_t buffer = {0};
    const int32_t enqueue = ROCPROFILER_KERNEL_DISPATCH_ENQUEUE, set = ROCPROFILER_HIP_STREAM_SET;
    const int32_t capture = ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamBeginCapture;
    const int32_t launch = ROCPROFILER_HIP_RUNTIME_API_ID_hipModuleLaunchKernel;
    return rocprofiler_create_context(&always)
        || rocprofiler_configure_callback_tracing_service(always,
            ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, &capture, 1, ignore_call, NULL)
        || rocprofiler_start_context(always)
        || rocprofiler_create_context(&context)
        || rocprofiler_configure_callback_tracing_service(context,
            ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, &launch, 1, ignore_call, NULL)
        || rocprofiler_create_buffer(context, 256 << 10, 128 << 10, ROCPROFILER_BUFFER_POLICY_LOSSLESS,
            ignore_records, NULL, &buffer)
        || rocprofiler_configure_buffer_tracing_service(context,
            ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, NULL, 0, buffer)
        || rocprofiler_configure_external_correlation_id_request_service(context, NULL, 0, give_no_id, NULL)
        || rocprofiler_configure_callback_tracing_service(context,
            ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, &enqueue, 1, ignore_call, NULL)
        || rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_HIP_STREAM,
            &set, 1, ignore_call, NULL)
        || rocprofiler_start_context(context);
}

rocprofiler_tool_configure_result_t* rocprofiler_configure(uint32_t version, const char* version_text,
    uint32_t priority, rocprofiler_client_id_t* id) {
    static rocprofiler_tool_configure_result_t result = {sizeof result, initialise, NULL, NULL};
    return &result;
}
