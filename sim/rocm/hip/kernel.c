// Modules, their kernels, and launches.
#include <pthread.h>

#include "hip.h"

// A kernel as a profiler sees it. It is loaded on a GPU when first used there.
struct symbol {
    const struct rocsim_kernel* kernel;
    _Atomic uint64_t ids[MAX_GPUS];
    struct rocsim_function* by_name;
    struct symbol* next;
};

struct rocsim_module {
    struct symbol* symbols;
};

struct rocsim_function {
    struct symbol* symbol;
    const struct rocsim_kernel* kernel;
    const void* host_function;
    struct rocsim_function* next_in_bucket;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic hipFunction_t by_host_function[1021];

static _Atomic hipFunction_t* bucket_of(const void* host_function) {
    return &by_host_function[(uintptr_t)host_function % LENGTH(by_host_function)];
}

static hipFunction_t find_function(const void* host_function) {
    hipFunction_t function = *bucket_of(host_function);
    while (function && function->host_function != host_function)
        function = function->next_in_bucket;
    return function;
}

static struct symbol* find_symbol(hipModule_t module, const char* name) {
    struct symbol* symbol = module->symbols;
    while (symbol && strcmp(symbol->kernel->name, name)) symbol = symbol->next;
    return symbol;
}

// The caller holds the lock, here and in `bind_host_function`.
static hipFunction_t add_function(hipModule_t module, const struct rocsim_kernel* kernel) {
    hipFunction_t function = allocate(sizeof *function);
    struct symbol* symbol = find_symbol(module, kernel->name);
    if (!symbol) {
        symbol = allocate(sizeof *symbol);
        *symbol = (struct symbol){.kernel = kernel, .by_name = function, .next = module->symbols};
        module->symbols = symbol;
    }
    *function = (struct rocsim_function){.symbol = symbol, .kernel = kernel};
    return function;
}

static void bind_host_function(hipFunction_t function, const void* host_function) {
    function->host_function = host_function;
    function->next_in_bucket = *bucket_of(host_function);
    *bucket_of(host_function) = function;
}

static const struct rocsim_kernel* plain_kernel(const char* name) {
    struct rocsim_kernel* kernel = allocate(sizeof *kernel);
    *kernel = (struct rocsim_kernel){.name = duplicate(name), .vgprs = 16, .sgprs = 128};
    return kernel;
}

static uint64_t kernel_id_on(hipFunction_t function, int gpu) {
    _Atomic uint64_t* id = &function->symbol->ids[gpu];
    if (!*id) {
        pthread_mutex_lock(&lock);
        if (!*id) *id = rocsim_load_kernel(function->symbol->kernel);
        pthread_mutex_unlock(&lock);
    }
    return *id;
}

hipFunction_t rocsim_define_kernel(hipModule_t module, const struct rocsim_kernel* kernel) {
    static struct rocsim_module own_module;
    pthread_mutex_lock(&lock);
    hipFunction_t function = add_function(module ? module : &own_module, kernel);
    bind_host_function(function, function);
    pthread_mutex_unlock(&lock);
    return function;
}

hipModule_t __hipRegisterFatBinary(const void* image) {
    offer_compiler_table();
    return allocate(sizeof(struct rocsim_module));
}

void __hipRegisterFunction(hipModule_t module, const void* host_function, char* device_function,
    const char* name, unsigned thread_limit, void* thread, void* workgroup, dim3* block, dim3* grid,
    int* wave_size) {
    pthread_mutex_lock(&lock);
    bind_host_function(add_function(module, plain_kernel(name)), host_function);
    pthread_mutex_unlock(&lock);
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
    TRACE_CALL(hipModuleLoadData, { const void* words[1]; }, {module});
    BEGIN_CALL(hipModuleLoadData, NULL, { void* module; const void* image; }, module, image);
    if (!module || !image) return end_call(&call, hipErrorInvalidValue);
    *module = allocate(sizeof **module);
    return end_call(&call, hipSuccess);
}

// Its functions stay valid, and a later launch loads them again under new ids.
hipError_t hipModuleUnload(hipModule_t module) {
    TRACE_CALL(hipModuleUnload, { const void* words[1]; }, {module});
    BEGIN_CALL(hipModuleUnload, NULL, { void* module; }, module);
    if (!module) return end_call(&call, hipErrorInvalidValue);
    pthread_mutex_lock(&lock);
    for (struct symbol* symbol = module->symbols; symbol; symbol = symbol->next)
        for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
            uint64_t id = atomic_exchange(&symbol->ids[gpu], 0);
            if (id) rocsim_unload_kernel(id);
        }
    pthread_mutex_unlock(&lock);
    return end_call(&call, hipSuccess);
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
    REQUIRE_RUNTIME();
    if (!function || !module || !name) return hipErrorInvalidValue;
    pthread_mutex_lock(&lock);
    struct symbol* symbol = find_symbol(module, name);
    *function = symbol ? symbol->by_name : add_function(module, plain_kernel(name));
    pthread_mutex_unlock(&lock);
    kernel_id_on(*function, current_gpu());
    return hipSuccess;
}

const char* hipKernelNameRef(hipFunction_t function) {
    return function ? function->kernel->name : NULL;
}

const char* hipKernelNameRefByPtr(const void* host_function, hipStream_t stream) {
    hipFunction_t function = find_function(host_function);
    return function ? function->kernel->name : NULL;
}

hipError_t hipFuncGetAttribute(int* value, int attribute, hipFunction_t function) {
    enum { STATIC_LDS = 1, SCRATCH = 3, REGISTERS = 4 };
    if (!value || !function) return hipErrorInvalidValue;
    const struct rocsim_kernel* kernel = function->kernel;
    *value = attribute == STATIC_LDS ? kernel->lds_bytes
        : attribute == SCRATCH       ? kernel->scratch_bytes
        : attribute == REGISTERS     ? kernel->vgprs
                                     : 0;
    return hipSuccess;
}

hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, const void* host_function) {
    hipFunction_t function = find_function(host_function);
    if (!attributes || !function) return hipErrorInvalidDeviceFunction;
    const struct rocsim_kernel* kernel = function->kernel;
    *attributes = (hipFuncAttributes){.localSizeBytes = kernel->scratch_bytes,
        .numRegs = kernel->vgprs, .sharedSizeBytes = kernel->lds_bytes};
    return hipSuccess;
}

struct packet packet_for(const struct launch* launch, int gpu) {
    const struct rocsim_kernel* kernel = launch->function->kernel;
    dim3 grid = launch->grid, block = launch->block;
    return (struct packet){
        .header = PACKET_KERNEL,
        .dimensions = 3,
        .workgroup = {block.x, block.y, block.z},
        .grid = {grid.x * block.x, grid.y * block.y, grid.z * block.z},
        .scratch_bytes = kernel->scratch_bytes,
        .lds_bytes = kernel->lds_bytes + launch->lds_bytes,
        .kernel_id = kernel_id_on(launch->function, gpu),
        .kernel = kernel,
    };
}

hipError_t launch_on(hipStream_t stream, struct launch launch) {
    if (!launch.function) return hipErrorInvalidDeviceFunction;
    uint64_t block_items = (uint64_t)launch.block.x * launch.block.y * launch.block.z;
    if (!launch.grid.x || !launch.grid.y || !launch.grid.z || !block_items || block_items > 1024)
        return hipErrorInvalidConfiguration;
    struct packet packet = packet_for(&launch, stream->gpu);
    if (stream->capture) return capture_launch(stream, launch), hipSuccess;
    struct command command = make_command(launch.copy_kind ? launch.copy_kind : COMMAND_KERNEL);
    packet.command_kind = command.kind, packet.command_id = command.id;
    packet.copied_bytes = launch.bytes;
    submit_packets(stream->queue, &packet, 1);
    return hipSuccess;
}

hipError_t hipLaunchKernel(const void* host_function, dim3 grid, dim3 block, void** arguments,
    size_t lds_bytes, hipStream_t stream) {
    TRACE_CALL(hipLaunchKernel,
        { const void* function; dim3 grid; dim3 block; void* arguments[2]; size_t lds; void* stream; },
        host_function, grid, block, {arguments}, lds_bytes, stream);
    BEGIN_CALL(hipLaunchKernel, &stream,
        { const void* function; dim3 grid; dim3 block; void** arguments; size_t lds; void* stream; },
        host_function, grid, block, arguments, lds_bytes, stream);
    struct launch launch = {find_function(host_function), grid, block, lds_bytes,
        hipGraphNodeTypeKernel, host_function};
    return end_call(&call, launch_on(stream, launch));
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
    unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned lds_bytes,
    hipStream_t stream, void** arguments, void** extra) {
    TRACE_CALL(hipModuleLaunchKernel,
        { void* function; unsigned sizes[7]; void* stream; },
        function, {grid_x, grid_y, grid_z, block_x, block_y, block_z, lds_bytes}, stream);
    dim3 grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    BEGIN_CALL(hipModuleLaunchKernel, &stream,
        { void* function; dim3 grid; dim3 block; unsigned lds; void* stream; void* arguments;
          void* extra; },
        function, grid, block, lds_bytes, stream, arguments, extra);
    struct launch launch = {function, grid, block, lds_bytes, hipGraphNodeTypeKernel, function};
    if (function && arguments)
        launch.function =
            modelled(function, function->kernel->name, (uint64_t)grid_x * block_x, arguments);
    return end_call(&call, launch_on(stream, launch));
}
