// Hardware queues: rings of packets that several threads may fill.
#include <pthread.h>
#include <stdatomic.h>

#include "hsa.h"

enum { QUEUE_PACKETS = 4096, FULL_AT_JOBS = 64, RETRY_NS = 2000000 };

struct queue {
    hsa_queue_t public;
    int gpu;
    _Atomic uint64_t read_index, write_index;
    pthread_mutex_t doorbell;
    uint64_t idle_at_ns;
    bool can_be_full, overruns_at_wrap;
};

static struct queue* whole(const hsa_queue_t* queue) { return (struct queue*)queue; }

static uint64_t load_read_index(const hsa_queue_t* queue) { return whole(queue)->read_index; }

static uint64_t load_write_index(const hsa_queue_t* queue) { return whole(queue)->write_index; }

static uint64_t add_write_index(const hsa_queue_t* queue, uint64_t count) {
    return atomic_fetch_add(&whole(queue)->write_index, count);
}

struct hsa_core_table core_table = {
    .version = {2 | (uint64_t)sizeof core_table << 32},
    .load_read_index = {load_read_index, load_read_index},
    .load_write_index = {load_write_index, load_write_index},
    .add_write_index = {add_write_index, add_write_index, add_write_index, add_write_index},
};

uint64_t hsa_queue_add_write_index_screlease(const hsa_queue_t* queue, uint64_t count) {
    return core_table.add_write_index[3](queue, count);
}

uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t* queue) {
    return core_table.load_read_index[0](queue);
}

// What a full hardware queue could not take is submitted later, by a thread of the runtime.
static void* retry(void* queue) {
    for (;;) {
        sleep_ns(RETRY_NS);
        rocsim_ring_doorbell(queue);
    }
    return NULL;
}

hsa_queue_t* rocsim_create_queue(int gpu) {
    static _Atomic uint64_t last_id;
    struct queue* queue = allocate(sizeof *queue);
    struct packet* ring = allocate(QUEUE_PACKETS * sizeof *ring);
    for (int i = 0; i < QUEUE_PACKETS; i++) ring[i].header = PACKET_INVALID;
    queue->public = (hsa_queue_t){.base_address = ring, .size = QUEUE_PACKETS, .id = ++last_id};
    queue->gpu = gpu;
    pthread_mutex_init(&queue->doorbell, NULL);
    queue->overruns_at_wrap = has_quirk("unchecked-wrap");
    queue->can_be_full = has_quirk("short-queues");
    if (queue->can_be_full) start_thread("hsa-retry", retry, queue);
    return &queue->public;
}

static void submit(struct queue* queue, struct job* job, bool traced) {
    job->gpu = queue->gpu;
    job->queue_id = queue->public.id;
    job->serialised = job->is_intercepted = false;
    job->contexts = 0;
    job->delay_ns = 0;
    if (traced && extension_table.observer) extension_table.observer->enqueued(job);
    run_job(job, &queue->idle_at_ns);
}

// The read index stays at the first packet of a batch until the observer has seen them all.
void rocsim_ring_doorbell(hsa_queue_t* public) {
    struct queue* queue = whole(public);
    struct packet* ring = public->base_address;
    if (queue->can_be_full && unfinished_jobs() >= FULL_AT_JOBS) return;
    pthread_mutex_lock(&queue->doorbell);
    uint64_t first = queue->read_index, end = first;
    uint64_t limit = MIN(queue->write_index, first + QUEUE_PACKETS);
    while (end < limit
        && __atomic_load_n(&ring[end % QUEUE_PACKETS].header, __ATOMIC_ACQUIRE) != PACKET_INVALID)
        end++;
    if (queue->overruns_at_wrap && extension_table.observer
        && first % QUEUE_PACKETS + (end - first) > QUEUE_PACKETS)
        die("a batch wrapped around its queue, where ROCm 7.2's HSA runtime overruns a buffer");
    for (uint64_t index = first; index < end; index++) {
        struct job job;
        job.is_copy = false;
        job.packet = ring[index % QUEUE_PACKETS];
        if (job.packet.header == PACKET_KERNEL) submit(queue, &job, !job.packet.untraced);
    }
    for (uint64_t index = first; index < end; index++)
        ring[index % QUEUE_PACKETS].header = PACKET_INVALID;
    atomic_store_explicit(&queue->read_index, end, memory_order_release);
    pthread_mutex_unlock(&queue->doorbell);
}

void rocsim_copy(hsa_queue_t* public, struct copy copy) {
    struct queue* queue = whole(public);
    pthread_mutex_lock(&queue->doorbell);
    submit(queue, &(struct job){.is_copy = true, .copy = copy}, true);
    pthread_mutex_unlock(&queue->doorbell);
}

uint64_t rocsim_idle_at_ns(hsa_queue_t* public) {
    struct queue* queue = whole(public);
    pthread_mutex_lock(&queue->doorbell);
    uint64_t idle_at_ns = queue->idle_at_ns;
    pthread_mutex_unlock(&queue->doorbell);
    return MAX(idle_at_ns, now_ns());
}

void rocsim_hold_queue(hsa_queue_t* public, uint64_t until_ns) {
    struct queue* queue = whole(public);
    pthread_mutex_lock(&queue->doorbell);
    queue->idle_at_ns = MAX(queue->idle_at_ns, until_ns);
    pthread_mutex_unlock(&queue->doorbell);
}
