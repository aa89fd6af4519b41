// Shared by the files of libamdhip64. They never call its exported functions, which a preloaded
// library may have replaced.
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "../hsa/hsa.h"

// The nodes of a capture on which its next node would depend.
struct frontier {
    hipGraphNode_t nodes[16];
    size_t count;
};

struct rocsim_stream {
    uint64_t id;
    int gpu, queue_number;
    bool is_destroyed;
    hsa_queue_t* queue;
    struct rocsim_graph* capture;
    int branch; // of the capture; 0 on the stream that began it
    struct frontier frontier;
    struct rocsim_stream* next_in_capture;
};

// A kernel with all that its launch said.
struct launch {
    hipFunction_t function;
    dim3 grid, block;
    uint32_t lds_bytes;
    hipGraphNodeType type;
    const void* named_as; // the host function or the module's function that the caller gave
    uint16_t copy_kind;   // the kind of its command, for a copy or a fill
    uint64_t bytes;
};

struct rocsim_node {
    struct launch launch;
    struct frontier dependencies;
    int branch;
    int stage; // the number of forks and joins before it
    size_t position, depth;
};

// Also an executable graph, whose nodes are in the order of replay.
struct rocsim_graph {
    hipGraphNode_t* nodes;
    size_t node_count, listed_nodes;
    // While it is being captured.
    hipStream_t streams;
    int branch_count, stage;
    uint64_t capture_id;
    // Once executable.
    bool is_untraced;
};

struct hip_call {
    struct api_call api;
    rocprofiler_callback_tracing_hip_api_data_t data;
    rocprofiler_callback_tracing_hip_stream_data_t stream;
};

// Defines `call`, and tells a profiler of it. `fields` declares the arguments, whose values follow.
// A function that takes a stream passes its address as `stream_argument`, and finds it resolved.
#define BEGIN_CALL(name, stream_argument, fields, ...)                                             \
    struct hip_call call;                                                                          \
    do {                                                                                           \
        struct fields values = {__VA_ARGS__};                                                      \
        memcpy(&call.data.args, &values, sizeof values);                                           \
        hipError_t error =                                                                         \
            begin_call(&call, ROCPROFILER_HIP_RUNTIME_API_ID_##name, stream_argument);             \
        if (error) return error;                                                                   \
    } while (0)

#define REQUIRE_RUNTIME()                                                                          \
    do {                                                                                           \
        hipError_t error = start_runtime();                                                        \
        if (error) return error;                                                                   \
    } while (0)

// activity.c
#define TRACED_CALLS(X)                                                                            \
    X(hipPeekAtLastError) X(hipLaunchKernel) X(hipModuleLaunchKernel) X(hipModuleUnload)           \
    X(hipMemcpy) X(hipMemcpyAsync) X(hipMemset) X(hipMemsetAsync) X(hipStreamBeginCapture)         \
    X(hipStreamEndCapture) X(hipStreamWaitEvent) X(hipStreamDestroy) X(hipGraphClone)              \
    X(hipGraphInstantiate) X(hipGraphInstantiateWithFlags) X(hipGraphExecUpdate)                   \
    X(hipGraphDestroy) X(hipGraphExecDestroy) X(hipGraphLaunch) X(hipInit)                         \
    X(hipStreamSynchronize) X(hipDeviceSynchronize) X(hipEventSynchronize) X(hipMalloc)            \
    X(hipFree) X(hipModuleLoadData)
#define CALL_ID(call) TRACED_##call,
enum { TRACED_NONE, TRACED_CALLS(CALL_ID) };

enum command_kind {
    COMMAND_KERNEL = 0x11f0, COMMAND_GRAPH_KERNEL, COMMAND_READ = 0x11f3, COMMAND_WRITE, COMMAND_COPY,
    COMMAND_FILL = 0x1207,
};

// Its kind is 0 if it is not timed.
struct command {
    uint16_t kind;
    uint64_t id;
};

struct traced_call {
    uint32_t id;
    uint64_t words[240];
};

// Announces the call to HIP's own callback, and its end when the function returns. In `fields`, as
// in the real HIP, each pointer to a value is followed by room for that value.
#define TRACE_CALL(name, fields, ...)                                                              \
    REQUIRE_RUNTIME();                                                                             \
    __attribute__((cleanup(end_traced_call))) struct traced_call traced;                           \
    struct fields traced_values = {__VA_ARGS__};                                                   \
    begin_traced_call(&traced, TRACED_##name, &traced_values, sizeof traced_values)

void begin_traced_call(struct traced_call* call, uint32_t id, const void* arguments, size_t bytes);
void end_traced_call(struct traced_call* call);
struct command make_command(enum command_kind kind);
void take_timed_job(const struct job* job);
// Reports the commands that have been submitted, on the calling thread.
void complete_batch(void);
// The same for those that end by `end_ns`, but HIP's own thread reports what it has not yet seen.
void complete_batch_soon(uint64_t end_ns);
bool is_unreleased(void);

// runtime.c
hipError_t start_runtime(void);
void offer_compiler_table(void);
int current_gpu(void);
void announce_stream(hipStream_t stream);
// DEBUG_HIP_GRAPH_BATCH_SIZE, as it was when HIP started.
extern size_t graph_batch_size;
hipError_t begin_call(struct hip_call* call, int operation, hipStream_t* stream);
hipError_t end_call(struct hip_call* call, hipError_t result);

// stream.c
hipStream_t resolve_stream(hipStream_t stream);
// The queue that lies `offset` after the stream's own.
hsa_queue_t* neighbouring_queue(hipStream_t stream, int offset);
// Returns the index of the first.
uint64_t submit_packets(hsa_queue_t* queue, const struct packet* packets, size_t count);
hipError_t synchronise(hipStream_t stream);

// kernel.c
struct packet packet_for(const struct launch* launch, int gpu);
hipError_t launch_on(hipStream_t stream, struct launch launch);

// selftest.c
// The function as it behaves with these arguments, if the simulation knows what it computes.
hipFunction_t modelled(hipFunction_t function, const char* name, uint64_t threads, void** arguments);

// capture.c
void capture_launch(hipStream_t stream, struct launch launch);
// Makes `stream` wait for a point of the capture `graph`, which forks or joins a branch.
void capture_dependency(hipStream_t stream, hipGraph_t graph, const struct frontier* point);
