// libhsa-runtime64: start-up, and the hand-over of its table to profilers.
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hsa.h"

enum { OUT_OF_RESOURCES = 0x1008, NOT_INITIALIZED = 0x100B, INVALID_ARGUMENT = 0x1001 };

struct hsa_extension_table extension_table = {.drain = drain_jobs};
static struct hsa_table table = {.core = &core_table, .extension = &extension_table};
static atomic_bool is_open;
static _Atomic uint64_t last_kernel_id;

static uint32_t version(void) { return 12100; }

// HSA_TOOLS_LIB is split at spaces, but for those within quotes or after a backslash.
static const char* next_tool(const char* list, char* name) {
    while (*list == ' ') list++;
    for (bool quoted = false; *list && (quoted || *list != ' '); list++) {
        if (*list == '"') quoted = !quoted;
        else *name++ = *list == '\\' && list[1] ? *++list : *list;
    }
    *name = 0;
    return list;
}

static void load_tools(const char* list) {
    char* name = duplicate(list);
    while (list = next_tool(list, name), *name) {
        void* tool = dlopen(name, RTLD_LAZY);
        bool (*on_load)(struct hsa_table*, uint64_t, uint64_t, const char* const*) =
            tool ? dlsym(tool, "OnLoad") : NULL;
        if (on_load && !on_load(&table, 3, 0, NULL)) dlclose(tool);
    }
    free(name);
}

static void open_runtime(void) {
    if (!machine()->gpu_count) return;
    is_open = true;
    last_kernel_id = getpid() % 64; // Real ids differ from run to run.
    start_gpus();
    dlopen("libhsa-amd-aqlprofile64.so", RTLD_LAZY); // By this name only, and it may be missing.
    if (!number_setting("HSA_TOOLS_DISABLE_REGISTER", 0) && offer_table("hsa", version, &table))
        return;
    const char* tools = getenv("HSA_TOOLS_LIB");
    if (tools) load_tools(tools);
}

int hsa_init(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_runtime);
    return is_open ? 0 : OUT_OF_RESOURCES;
}

EXPORT int hsa_shut_down(void) { return is_open ? 0 : NOT_INITIALIZED; }

EXPORT int hsa_system_get_info(int attribute, void* value) {
    enum { VERSION_MAJOR, VERSION_MINOR, TIMESTAMP, TIMESTAMP_FREQUENCY };
    if (!is_open) return NOT_INITIALIZED;
    if (!value) return INVALID_ARGUMENT;
    switch (attribute) {
    case VERSION_MAJOR: *(uint16_t*)value = 1; return 0;
    case VERSION_MINOR: *(uint16_t*)value = 21; return 0;
    case TIMESTAMP: *(uint64_t*)value = now_ns(); return 0;
    case TIMESTAMP_FREQUENCY: *(uint64_t*)value = 1000000000; return 0;
    default: return INVALID_ARGUMENT;
    }
}

// An agent is its node plus one. Node 0 is the processor.
EXPORT int hsa_iterate_agents(int (*visit)(uint64_t agent, void* data), void* data) {
    if (!is_open) return NOT_INITIALIZED;
    for (int node = 0; node <= machine()->gpu_count; node++)
        if (!node || machine()->hsa_sees[node - 1]) visit(node + 1, data);
    return 0;
}

EXPORT int hsa_agent_get_info(uint64_t agent, int attribute, void* value) {
    enum { NAME = 0, DEVICE = 17, CHIP = 0xA000, COMPUTE_UNITS = 0xA002, CLOCK, NODE };
    enum { PCI_LOCATION = 0xA006, MEMORY_WIDTH, MEMORY_CLOCK, PRODUCT, XCC_COUNT = 0xA111 };
    const struct gpu_model* model = agent > 1 ? machine()->gpus[agent - 2] : &(struct gpu_model){"", "", ""};
    uint32_t* number = value;
    switch (attribute) {
    case NAME: return strcpy(value, model->arch), 0;
    case PRODUCT: return strcpy(value, model->product), 0;
    case DEVICE: return *number = agent > 1, 0;
    case NODE: return *number = agent - 1, 0;
    case PCI_LOCATION: return *number = (agent - 1) << 8, 0;
    case CHIP: return *number = model->pci_device_id, 0;
    case COMPUTE_UNITS: return *number = model->compute_units, 0;
    case CLOCK: return *number = model->clock_mhz, 0;
    case MEMORY_WIDTH: return *number = model->memory_bus_bits, 0;
    case MEMORY_CLOCK: return *number = model->memory_clock_mhz, 0;
    case XCC_COUNT: return *number = model->xcc_count, 0;
    default: return INVALID_ARGUMENT;
    }
}

uint64_t rocsim_load_kernel(const struct rocsim_kernel* kernel) {
    uint64_t kernel_id = ++last_kernel_id;
    if (extension_table.observer) extension_table.observer->kernel_loaded(kernel_id, kernel);
    return kernel_id;
}

void rocsim_unload_kernel(uint64_t kernel_id) {
    if (extension_table.observer) extension_table.observer->kernel_unloaded(kernel_id);
}
