// The tables that the runtimes hand to the SDK. HSA's has the real layout as far as a profiler may
// look into it; the rest is private to the simulation.
#pragma once

#include "common.h"
#include "rocsim.h"
#include "sdk.h"

enum { MAX_CONTEXTS = 8 };

// The bindings lack these, since a profiler finds them by name.
enum {
    ROCPROFILER_HIP_RUNTIME_API_ID_hipEventSynchronize = 82,
    ROCPROFILER_HIP_RUNTIME_API_ID_hipFree = 90,
    ROCPROFILER_HIP_RUNTIME_API_ID_hipMalloc = 215,
    ROCPROFILER_HIP_RUNTIME_API_ID_hipMemcpy = 259,
    ROCPROFILER_HIP_RUNTIME_API_ID_hipMemset = 288,
    ROCPROFILER_HIP_RUNTIME_API_ID_hipModuleLoadData = 310,
    ROCPROFILER_HIP_RUNTIME_API_ID_hipModuleUnload = 316,
};

// The result is 0 if a profiler took the table.
EXPORT int rocprofiler_register_library_api_table(const char* name, uint32_t (*caller)(void),
    uint32_t version, void** tables, uint64_t table_count, uint64_t* identifier);

// Offers one table to rocprofiler-register, in a library that was built with it.
static inline bool offer_table(const char* name, uint32_t (*version)(void), void* table) {
#ifdef WITH_REGISTER
    uint64_t identifier = 0;
    return !rocprofiler_register_library_api_table(name, version, version(), &table, 1, &identifier);
#else
    (void)name, (void)version, (void)table;
    return false;
#endif
}

// A call of HIP or ROCTx, from its entry to its exit.
struct api_call {
    rocprofiler_callback_tracing_kind_t kind;
    rocprofiler_tracing_operation_t operation;
    void* payload;
    rocprofiler_callback_tracing_hip_stream_data_t* stream; // if the call takes one
    // The SDK's own.
    uint32_t contexts;
    uint64_t correlation_id, outer_correlation_id;
    rocprofiler_user_data_t user_data[MAX_CONTEXTS], stream_user_data[MAX_CONTEXTS];
};

// The table of HIP and of ROCTx. The SDK fills it in.
struct api_table {
    uint64_t size;
    void (*enter)(struct api_call*);
    void (*exit)(struct api_call*);
    void (*stream_created)(uint64_t id);
};

enum packet_type { PACKET_INVALID = 1, PACKET_KERNEL = 2, PACKET_BARRIER = 3 };

struct packet {
    uint16_t header, dimensions, workgroup[3];
    uint16_t command_kind; // 0 unless HIP times it
    uint32_t grid[3], scratch_bytes, lds_bytes;
    uint64_t kernel_id;
    const struct rocsim_kernel* kernel;
    uint64_t untraced : 1, copied_bytes : 63;
    uint64_t command_id;
};
_Static_assert(sizeof(struct packet) == 64, "an AQL packet");

typedef struct {
    uint32_t type, features;
    struct packet* base_address;
    uint64_t doorbell_signal;
    uint32_t size, reserved;
    uint64_t id;
} hsa_queue_t;

struct hsa_core_table {
    uint64_t version[2];
    void* before_indices[11];
    uint64_t (*load_read_index[2])(const hsa_queue_t*);  // acquire, relaxed
    uint64_t (*load_write_index[2])(const hsa_queue_t*); // acquire, relaxed
    void* store_and_exchange_write_index[6];
    uint64_t (*add_write_index[4])(const hsa_queue_t*, uint64_t); // both, acquire, relaxed, release
    void* after_indices[100];
};
_Static_assert(offsetof(struct hsa_core_table, load_read_index[1]) == 112, "HSA's CoreApiTable");
_Static_assert(offsetof(struct hsa_core_table, add_write_index) == 184, "HSA's CoreApiTable");

struct copy {
    hipMemcpyKind direction;
    void* to;
    const void* from;
    uint64_t bytes;
    uint16_t command_kind; // 0 unless HIP times it
    uint64_t command_id;
};

// A dispatch or a copy on its way through a GPU.
struct job {
    bool is_copy;
    bool serialised;
    int gpu;
    uint64_t queue_id, start_ns, end_ns;
    uint64_t delay_ns; // for which the SDK held it back
    union {
        struct packet packet;
        struct copy copy;
    };
    // The SDK's own.
    bool is_intercepted;
    uint32_t contexts;
    uint64_t thread_id, correlation_id, dispatch_id;
    rocprofiler_user_data_t external_ids[MAX_CONTEXTS];
    int counting_context;
    rocprofiler_counter_config_id_t counter_config;
    rocprofiler_user_data_t counter_user_data;
};

// What the SDK hears from HSA.
struct observer {
    void (*kernel_loaded)(uint64_t kernel_id, const struct rocsim_kernel*);
    void (*kernel_unloaded)(uint64_t kernel_id);
    void (*enqueued)(struct job*);        // on the thread that rings the doorbell
    void (*completed)(const struct job*); // on the completion thread
};

struct hsa_extension_table {
    const struct observer* observer;
    // Waits until the observer has heard of every job submitted so far.
    void (*drain)(void);
};

struct hsa_table {
    uint64_t version[2];
    struct hsa_core_table* core;
    struct hsa_extension_table* extension;
};
