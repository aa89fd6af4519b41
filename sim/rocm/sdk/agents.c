// Agents: a CPU and then every GPU, hidden ones included.
#include <pthread.h>
#include <unistd.h>

#include "internal.h"

// No real render node has such a number, so a client finds nothing about these GPUs in sysfs.
enum { FIRST_RENDER_MINOR = 9000 };

static rocprofiler_agent_v0_t agents[1 + MAX_GPUS];
static rocprofiler_agent_mem_bank_t banks[MAX_GPUS];
static uint64_t cpu_handle;

// Real handles differ from process to process.
__attribute__((constructor)) static void choose_handles(void) { cpu_handle = 1000 + getpid(); }

rocprofiler_agent_id_t cpu_agent(void) { return (rocprofiler_agent_id_t){cpu_handle}; }

rocprofiler_agent_id_t gpu_agent(int gpu) { return (rocprofiler_agent_id_t){cpu_handle + 1 + gpu}; }

int gpu_of(rocprofiler_agent_id_t agent) {
    uint64_t gpu = agent.handle - gpu_agent(0).handle;
    return gpu < (uint64_t)machine()->gpu_count ? (int)gpu : -1;
}

// With the quirk, the GPUs are the last of many partitions.
uint32_t logical_node(int gpu) { return (has_quirk("many-partitions") ? 62 : 1) + gpu; }

static rocprofiler_agent_v0_t describe_gpu(int gpu) {
    const struct gpu_model* model = machine()->gpus[gpu];
    uint32_t simd_per_cu = model->wave_size == 64 ? 4 : 2;
    bool hip_sees = false;
    for (int i = 0; i < machine()->device_count; i++) hip_sees |= machine()->devices[i] == gpu;
    banks[gpu] = (rocprofiler_agent_mem_bank_t){
        .heap_type = 1,
        .width = model->memory_bus_bits,
        .mem_clk_max = model->memory_clock_mhz,
        .size_in_bytes = 64ull << 30,
    };
    return (rocprofiler_agent_v0_t){
        .size = sizeof(rocprofiler_agent_v0_t),
        .id = gpu_agent(gpu),
        .type = ROCPROFILER_AGENT_TYPE_GPU,
        .simd_count = model->compute_units * simd_per_cu,
        .simd_per_cu = simd_per_cu,
        .cu_count = model->compute_units,
        .num_xcc = model->xcc_count,
        .wave_front_size = model->wave_size,
        .lds_size_in_kb = 64,
        .gfx_target_version = model->target_version,
        .vendor_id = 0x1002,
        .device_id = model->pci_device_id,
        .location_id = (1 + gpu) << 8,
        .drm_render_minor = FIRST_RENDER_MINOR + gpu,
        .max_engine_clk_fcompute = model->clock_mhz,
        .workgroup_max_size = 1024,
        .mem_banks_count = 1,
        .mem_banks = &banks[gpu],
        .name = model->arch,
        .vendor_name = "AMD",
        .product_name = model->product,
        .model_name = "",
        .node_id = logical_node(gpu),
        .logical_node_id = logical_node(gpu),
        .logical_node_type_id = gpu,
        .runtime_visibility = {.hsa = machine()->hsa_sees[gpu], .hip = hip_sees},
    };
}

static void describe_agents(void) {
    agents[0] = (rocprofiler_agent_v0_t){
        .size = sizeof agents[0],
        .id = cpu_agent(),
        .type = ROCPROFILER_AGENT_TYPE_CPU,
        .name = "Simulated CPU",
        .vendor_name = "CPU",
        .product_name = "Simulated CPU",
        .model_name = "",
        .runtime_visibility = {.hsa = 1, .hip = 1},
    };
    for (int gpu = 0; gpu < machine()->gpu_count; gpu++) agents[1 + gpu] = describe_gpu(gpu);
}

rocprofiler_status_t rocprofiler_query_available_agents(rocprofiler_agent_version_t version,
    rocprofiler_query_available_agents_cb_t callback, size_t agent_bytes, void* data) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (version != ROCPROFILER_AGENT_INFO_VERSION_0) return FAIL(INVALID_ARGUMENT);
    if (agent_bytes > sizeof *agents - (RELEASE.minor ? 0 : 8)) return FAIL(INCOMPATIBLE_ABI);
    pthread_once(&once, describe_agents);
    const void* pointers[LENGTH(agents)];
    for (size_t i = 0; i < LENGTH(agents); i++) pointers[i] = &agents[i];
    // Without a driver there is no topology, and so not even a CPU.
    return callback(version, pointers, machine()->gpu_count ? 1 + machine()->gpu_count : 0, data);
}
