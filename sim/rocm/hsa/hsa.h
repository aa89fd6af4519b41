// What the simulated HIP calls in the simulated HSA runtime.
#pragma once

#include "tables.h"

EXPORT int hsa_init(void);
EXPORT uint64_t hsa_queue_add_write_index_screlease(const hsa_queue_t* queue, uint64_t count);
EXPORT uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t* queue);

EXPORT hsa_queue_t* rocsim_create_queue(int gpu);
// Submits every packet that is ready, whichever thread wrote it.
EXPORT void rocsim_ring_doorbell(hsa_queue_t* queue);
// Runs on a copy engine, after the work in `queue`.
EXPORT void rocsim_copy(hsa_queue_t* queue, struct copy copy);
// When the work submitted to `queue` ends, on the GPU's clock.
EXPORT uint64_t rocsim_idle_at_ns(hsa_queue_t* queue);
// When all the work submitted to a GPU ends.
EXPORT uint64_t rocsim_gpu_idle_at_ns(int gpu);
// What is submitted to `queue` from now on begins after that time.
EXPORT void rocsim_hold_queue(hsa_queue_t* queue, uint64_t until_ns);
// Waits for work that ends at `end_ns`: in real time until then, and otherwise for all the jobs
// submitted so far. Their records may come later. Returns whether it was in real time.
EXPORT bool rocsim_wait(uint64_t end_ns);
// The function gets each job that HIP times, on the completion thread.
EXPORT void rocsim_report_timed_jobs(void (*report)(const struct job*));
// Waits until the jobs submitted so far have been reported.
EXPORT void rocsim_drain(void);
EXPORT uint64_t rocsim_load_kernel(const struct rocsim_kernel* kernel);
EXPORT void rocsim_unload_kernel(uint64_t kernel_id);

// Within the library.
extern struct hsa_core_table core_table;
extern struct hsa_extension_table extension_table;
void start_gpus(void);
// Gives the job its times, which begin no earlier than `*idle_at_ns`, and advances that.
void run_job(struct job* job, uint64_t* idle_at_ns);
void drain_jobs(void);
uint64_t unfinished_jobs(void);
// False if the job's record is to be dropped.
bool survives_faults(struct job* job);
