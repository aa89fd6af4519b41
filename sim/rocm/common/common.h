// Linked into each library: settings, the machine's GPUs and a few conveniences.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

enum { MAX_GPUS = 8 };

struct gpu_model {
    const char *key, *arch, *product;
    uint32_t target_version, pci_device_id, compute_units, xcc_count, clock_mhz;
    uint32_t memory_bus_bits, memory_clock_mhz, wave_size;
};

struct machine {
    int gpu_count;
    const struct gpu_model* gpus[MAX_GPUS];
    bool hsa_sees[MAX_GPUS];
    // The GPUs that HIP sees, by HIP's device number.
    int device_count;
    int devices[MAX_GPUS];
};

// The GPUs of ROCSIM_GPUS.
const struct machine* machine(void);

// Whether ROCSIM_QUIRKS lists `name`.
bool has_quirk(const char* name);
uint64_t number_setting(const char* variable, uint64_t fallback);

uint64_t now_ns(void);
void sleep_ns(uint64_t duration_ns);
uint64_t next_random(uint64_t* state);
void start_thread(const char* name, void* (*run)(void*), void* argument);
// Zeroed.
void* allocate(size_t bytes);
void* reallocate(void* old, size_t bytes);
char* duplicate(const char* text);
__attribute__((noreturn, format(printf, 1, 2))) void die(const char* format, ...);
