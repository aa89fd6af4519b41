// The commands that call HIP.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "player.h"

#define CHECK(call)                                                                                \
    do {                                                                                           \
        hipError_t error = (call);                                                                 \
        if (error) fail(step, "%s: %s", #call, hipGetErrorString(error));                          \
    } while (0)

enum { MAX_STREAMS = 32, MAX_GRAPHS = 32 };

static hipModule_t own_module;
static struct kernel* kernels;
static hipGraphExec_t graphs[MAX_GRAPHS];
// Each thread has its own streams. Number 0 is the null stream.
static _Thread_local hipStream_t streams[MAX_GPUS][MAX_STREAMS];
static _Thread_local int device, stream_number;

// As in any program that hipcc compiles, this is HIP's first call, and comes before `main`.
__attribute__((constructor)) static void register_code(void) {
    own_module = __hipRegisterFatBinary("");
}

static hipStream_t stream_numbered(const struct step* step, uint64_t number) {
    if (number >= MAX_STREAMS) fail(step, "streams are numbered below %d", MAX_STREAMS);
    if (number && !streams[device][number]) CHECK(hipStreamCreate(&streams[device][number]));
    return streams[device][number];
}

static hipStream_t current_stream(const struct step* step) {
    return stream_numbered(step, stream_number);
}

static dim3 parse_dimensions(const struct step* step, const char* text) {
    uint32_t sizes[3] = {1, 1, 1};
    for (int i = 0; i < 3 && text; i++) {
        sizes[i] = parse_number(step, text);
        if ((text = strchr(text, ','))) text++;
    }
    return (dim3){sizes[0], sizes[1], sizes[2]};
}

static void add_counter(struct rocsim_kernel* kernel, char* word) {
    struct rocsim_counter* counters =
        reallocate((void*)kernel->counters, (kernel->counter_count + 1) * sizeof *counters);
    counters[kernel->counter_count].name = strsep(&word, "=");
    counters[kernel->counter_count++].value = strtod(word, NULL);
    kernel->counters = counters;
}

static void set_option(const struct step* step, struct kernel* kernel, char* word) {
    struct rocsim_kernel* it = &kernel->behaviour;
    const char* value;
    if ((value = value_of(word, "name"))) it->name = value;
    else if ((value = value_of(word, "ns"))) it->duration_ns = parse_number(step, value);
    else if ((value = value_of(word, "jitter"))) it->jitter_percent = parse_number(step, value);
    else if ((value = value_of(word, "start"))) it->start_ns = parse_number(step, value);
    else if ((value = value_of(word, "end"))) it->end_ns = parse_number(step, value);
    else if ((value = value_of(word, "grid"))) kernel->grid = parse_dimensions(step, value);
    else if ((value = value_of(word, "block"))) kernel->block = parse_dimensions(step, value);
    else if ((value = value_of(word, "lds"))) it->lds_bytes = parse_number(step, value);
    else if ((value = value_of(word, "scratch"))) it->scratch_bytes = parse_number(step, value);
    else if ((value = value_of(word, "vgprs"))) it->vgprs = parse_number(step, value);
    else if ((value = value_of(word, "agprs"))) it->accum_vgprs = parse_number(step, value);
    else if ((value = value_of(word, "sgprs"))) it->sgprs = parse_number(step, value);
    else if (!strcmp(word, "late")) it->delivery = ROCSIM_LATE;
    else if (!strcmp(word, "lost")) it->delivery = ROCSIM_NEVER;
    else if (!strcmp(word, "collective")) it->waits_for_others = true;
    else if (!strcmp(word, "module")) kernel->by_module_call = true;
    else if (isupper((unsigned char)*word) && strchr(word, '=')) add_counter(it, word);
    else fail(step, "a kernel has no option `%s`", word);
    if (value_of(word, "start") || value_of(word, "end")) it->has_times = true;
}

static void define_kernel(struct step* step, char** options) {
    struct kernel* kernel = allocate(sizeof *kernel);
    *kernel = (struct kernel){
        .id = step->words[0],
        .behaviour = {.name = step->words[0], .vgprs = 16, .sgprs = 128},
        .grid = {1, 1, 1},
        .block = {64, 1, 1},
        .next = kernels,
    };
    for (; *options; options++) set_option(step, kernel, *options);
    kernel->module = kernel->by_module_call ? __hipRegisterFatBinary("") : own_module;
    kernel->function = rocsim_define_kernel(kernel->module, &kernel->behaviour);
    step->kernel = kernels = kernel;
}

static void prepare_kernel(struct step* step) { define_kernel(step, step->words + 1); }

// The latest definition counts. A kernel that has none is plain, and named by its id.
static void prepare_launch(struct step* step) {
    step->kernel = kernels;
    while (step->kernel && strcmp(step->kernel->id, step->words[0]))
        step->kernel = step->kernel->next;
    if (!step->kernel) define_kernel(step, (char*[]){NULL});
    step->number = step->word_count > 1 ? parse_number(step, step->words[1]) : 1;
}

static void launch(const struct step* step) {
    const struct kernel* kernel = step->kernel;
    dim3 grid = kernel->grid, block = kernel->block;
    hipStream_t stream = current_stream(step);
    for (uint64_t i = 0; i < step->number; i++) {
        if (kernel->by_module_call)
            CHECK(hipModuleLaunchKernel(kernel->function, grid.x, grid.y, grid.z, block.x, block.y,
                block.z, 0, stream, NULL, NULL));
        else
            CHECK(hipLaunchKernel(kernel->function, grid, block, NULL, 0, stream));
    }
}

static void unload(const struct step* step) { CHECK(hipModuleUnload(step->kernel->module)); }

static void init(const struct step* step) { CHECK(hipInit(0)); }

static void choose_device(const struct step* step) {
    CHECK(hipSetDevice(step->number));
    device = step->number;
}

static void choose_stream(const struct step* step) {
    stream_numbered(step, step->number);
    stream_number = step->number;
}

static void synchronise(const struct step* step) {
    CHECK(hipStreamSynchronize(current_stream(step)));
}

static void synchronise_device(const struct step* step) { CHECK(hipDeviceSynchronize()); }

static void allocate_and_free(const struct step* step) {
    void* memory;
    CHECK(hipMalloc(&memory, step->number));
    CHECK(hipFree(memory));
}

static void copy_and_wait(const struct step* step) {
    char* memory = allocate(step->number);
    CHECK(hipMemcpy(memory, memory, step->number, hipMemcpyDeviceToHost));
    free(memory);
}

static void copy(const struct step* step) {
    char* memory = allocate(step->number);
    CHECK(hipMemcpyAsync(memory, memory, step->number, hipMemcpyHostToDevice, current_stream(step)));
    free(memory);
}

static void fill(const struct step* step) {
    char* memory = allocate(step->number);
    CHECK(hipMemsetAsync(memory, 0, step->number, current_stream(step)));
    free(memory);
}

static void wait_for_stream(const struct step* step) {
    hipEvent_t event;
    CHECK(hipEventCreate(&event));
    CHECK(hipEventRecord(event, stream_numbered(step, step->number)));
    CHECK(hipStreamWaitEvent(current_stream(step), event, 0));
    CHECK(hipEventDestroy(event));
}

static void prepare_graph(struct step* step) {
    prepare_number(step);
    if (step->number >= MAX_GRAPHS) fail(step, "graphs are numbered below %d", MAX_GRAPHS);
}

// As engines do: update the executable graph if there is one, and replace it if that fails.
static void capture(const struct step* step) {
    if (!stream_number) stream_number = 1; // The null stream cannot be captured.
    int origin = stream_number;
    hipStream_t stream = current_stream(step);
    hipGraph_t graph;
    hipGraphExec_t* exec = &graphs[step->number];
    CHECK(hipStreamBeginCapture(stream, 1));
    run_steps(step->body);
    CHECK(hipStreamEndCapture(stream, &graph));
    stream_number = origin;
    if (*exec && hipGraphExecUpdate(*exec, graph, &(void*){NULL}, &(int){0})) {
        CHECK(hipGraphExecDestroy(*exec));
        *exec = NULL;
    }
    if (!*exec) CHECK(hipGraphInstantiate(exec, graph, NULL, NULL, 0));
    CHECK(hipGraphDestroy(graph));
}

static void replay(const struct step* step) {
    CHECK(hipGraphLaunch(graphs[step->number], current_stream(step)));
}

const struct command GPU_COMMANDS[] = {
    {"kernel", 1, NULL, prepare_kernel},
    {"launch", 1, launch, prepare_launch},
    {"unload", 1, unload, prepare_launch},
    {"init", 0, init},
    {"device", 1, choose_device, prepare_number},
    {"stream", 1, choose_stream, prepare_number},
    {"sync", 0, synchronise},
    {"sync-device", 0, synchronise_device},
    {"allocate", 1, allocate_and_free, prepare_number},
    {"read", 1, copy_and_wait, prepare_number},
    {"copy", 1, copy, prepare_number},
    {"fill", 1, fill, prepare_number},
    {"after", 1, wait_for_stream, prepare_number},
    {"capture", 1, capture, prepare_graph, .has_body = true},
    {"replay", 1, replay, prepare_graph},
    {NULL},
};
