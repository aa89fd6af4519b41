// Another client of the SDK, which starts as PyTorch's profiler does. At exit it prints how many
// dispatches it saw.
#include <stdio.h>

#include "common.h"
#include "sdk.h"

static rocprofiler_buffer_id_t buffer;
static size_t dispatches;

static void count(rocprofiler_context_id_t context, rocprofiler_buffer_id_t id,
    rocprofiler_record_header_t** headers, size_t header_count, void* data, uint64_t dropped) {
    dispatches += header_count;
}

static int initialise(rocprofiler_client_finalize_t finalise_early, void* data) {
    rocprofiler_context_id_t context = {0};
    return rocprofiler_create_context(&context)
        || rocprofiler_create_buffer(context, 1 << 16, 1 << 15, ROCPROFILER_BUFFER_POLICY_LOSSLESS,
            count, NULL, &buffer)
        || rocprofiler_configure_buffer_tracing_service(context,
            ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, NULL, 0, buffer)
        || rocprofiler_start_context(context);
}

static void finalise(void* data) {
    rocprofiler_flush_buffer(buffer);
    printf("other client: %zu dispatches\n", dispatches);
}

static rocprofiler_tool_configure_result_t* configure(uint32_t version, const char* version_text,
    uint32_t priority, rocprofiler_client_id_t* id) {
    static rocprofiler_tool_configure_result_t result = {sizeof result, initialise, finalise, NULL};
    static bool is_configured;
    if (is_configured) return NULL;
    is_configured = true;
    id->name = "other client";
    return &result;
}

EXPORT rocprofiler_tool_configure_result_t* rocprofiler_configure(uint32_t version,
    const char* version_text, uint32_t priority, rocprofiler_client_id_t* id) {
    return configure(version, version_text, priority, id);
}

// Starts the SDK, unless someone else has.
EXPORT int rocsim_client_start(void) {
    int status;
    rocprofiler_is_initialized(&status);
    return status ? 0 : rocprofiler_force_configure(configure);
}
