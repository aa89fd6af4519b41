// Streams, which share a few hardware queues, and events.
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "hip.h"

enum { MAX_QUEUES = 32 };

struct rocsim_event {
    uint64_t time_ns;
    hipGraph_t capture;
    struct frontier frontier;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    hsa_queue_t* queues[MAX_QUEUES];
    int stream_count;
    _Atomic hipStream_t null_stream;
} gpus[MAX_GPUS];
static int queue_count;
static bool is_racy;

// The caller holds the lock.
static hsa_queue_t* queue_numbered(int gpu, int number) {
    hsa_queue_t** queue = &gpus[gpu].queues[number % queue_count];
    if (!*queue) *queue = rocsim_create_queue(gpu);
    return *queue;
}

static hipStream_t create_stream(bool is_null) {
    static uint64_t last_id;
    hipStream_t stream = allocate(sizeof *stream);
    pthread_mutex_lock(&lock);
    if (!queue_count) {
        queue_count = MAX(1, MIN(number_setting("GPU_MAX_HW_QUEUES", 4), MAX_QUEUES));
        is_racy = has_quirk("racy-doorbell");
    }
    stream->gpu = current_gpu();
    stream->id = is_null ? 0 : ++last_id;
    stream->queue_number = is_null ? 0 : ++gpus[stream->gpu].stream_count;
    stream->queue = queue_numbered(stream->gpu, stream->queue_number);
    pthread_mutex_unlock(&lock);
    announce_stream(stream);
    return stream;
}

hipStream_t resolve_stream(hipStream_t stream) {
    static _Thread_local hipStream_t per_thread;
    if (stream == hipStreamPerThread)
        return per_thread ? per_thread : (per_thread = create_stream(false));
    if (stream > hipStreamPerThread && stream->is_destroyed) die("a destroyed stream was used");
    if (stream && stream != hipStreamLegacy) return stream;
    _Atomic hipStream_t* null_stream = &gpus[current_gpu()].null_stream;
    if (!*null_stream) {
        hipStream_t none = NULL, created = create_stream(true);
        if (!atomic_compare_exchange_strong(null_stream, &none, created)) free(created);
    }
    return *null_stream;
}

hsa_queue_t* neighbouring_queue(hipStream_t stream, int offset) {
    if (!offset) return stream->queue;
    pthread_mutex_lock(&lock);
    hsa_queue_t* queue = queue_numbered(stream->gpu, stream->queue_number + offset);
    pthread_mutex_unlock(&lock);
    return queue;
}

// Lets another thread into the moments at which it could ring for this one's packets.
static void maybe_yield(void) {
    static _Thread_local uint64_t random;
    if (is_racy && next_random(&random) % 8 == 0) sleep_ns(1000);
}

uint64_t submit_packets(hsa_queue_t* queue, const struct packet* packets, size_t count) {
    uint64_t first = hsa_queue_add_write_index_screlease(queue, count);
    while (first + count - hsa_queue_load_read_index_scacquire(queue) > queue->size) sched_yield();
    maybe_yield();
    // The first header goes last, so that the packets become ready together.
    for (size_t i = count; i--;) {
        struct packet* slot = &queue->base_address[(first + i) % queue->size];
        size_t body = offsetof(struct packet, dimensions);
        memcpy((char*)slot + body, (const char*)&packets[i] + body, sizeof *slot - body);
        __atomic_store_n(&slot->header, packets[i].header, __ATOMIC_RELEASE);
    }
    maybe_yield();
    rocsim_ring_doorbell(queue);
    return first;
}

static void wait_until(uint64_t end_ns) {
    if (rocsim_wait(end_ns)) complete_batch_soon(end_ns);
    else complete_batch();
}

hipError_t synchronise(hipStream_t stream) {
    if (stream->capture) return hipErrorStreamCaptureUnsupported;
    uint64_t index = submit_packets(stream->queue, &(struct packet){.header = PACKET_BARRIER}, 1);
    // Another thread's unwritten packet may be holding ours back.
    while (hsa_queue_load_read_index_scacquire(stream->queue) <= index) sched_yield();
    wait_until(rocsim_idle_at_ns(stream->queue));
    return hipSuccess;
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
    REQUIRE_RUNTIME();
    if (!stream || flags > 1) return hipErrorInvalidValue;
    *stream = create_stream(false);
    return hipSuccess;
}

hipError_t hipStreamCreate(hipStream_t* stream) {
    REQUIRE_RUNTIME();
    if (!stream) return hipErrorInvalidValue;
    *stream = create_stream(false);
    return hipSuccess;
}

static hipError_t destroy_stream(hipStream_t stream) {
    if (stream <= hipStreamPerThread) return hipErrorInvalidValue;
    if (stream->capture) {
        hipStream_t* link = &stream->capture->streams;
        while (*link != stream) link = &(*link)->next_in_capture;
        *link = stream->next_in_capture;
    }
    // It is never freed, so that any later use is caught.
    stream->is_destroyed = true;
    return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
    TRACE_CALL(hipStreamDestroy, { const void* words[1]; }, {stream});
    BEGIN_CALL(hipStreamDestroy, NULL, { void* stream; }, stream);
    return end_call(&call, destroy_stream(stream));
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    TRACE_CALL(hipStreamSynchronize, { const void* words[1]; }, {stream});
    BEGIN_CALL(hipStreamSynchronize, &stream, { hipStream_t stream; }, stream);
    return end_call(&call, synchronise(stream));
}

static hipError_t wait_for_event(hipStream_t stream, hipEvent_t event, unsigned flags) {
    if (!event || flags) return hipErrorInvalidValue;
    if (event->capture) return capture_dependency(stream, event->capture, &event->frontier), hipSuccess;
    submit_packets(stream->queue, &(struct packet){.header = PACKET_BARRIER}, 1);
    rocsim_hold_queue(stream->queue, event->time_ns);
    return hipSuccess;
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
    TRACE_CALL(hipStreamWaitEvent, { const void* words[1]; }, {stream});
    BEGIN_CALL(hipStreamWaitEvent, &stream, { void* stream; void* event; unsigned flags; },
        stream, event, flags);
    return end_call(&call, wait_for_event(stream, event, flags));
}

hipError_t hipEventCreate(hipEvent_t* event) {
    REQUIRE_RUNTIME();
    *event = allocate(sizeof **event);
    return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
    free(event);
    return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    REQUIRE_RUNTIME();
    if (!event) return hipErrorInvalidValue;
    stream = resolve_stream(stream);
    *event = (struct rocsim_event){rocsim_idle_at_ns(stream->queue), stream->capture,
        stream->frontier};
    return hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    TRACE_CALL(hipEventSynchronize, { const void* words[1]; }, {event});
    BEGIN_CALL(hipEventSynchronize, NULL, { void* event; }, event);
    if (event) wait_until(event->time_ns);
    return end_call(&call, event ? hipSuccess : hipErrorInvalidValue);
}

hipError_t hipEventElapsedTime(float* ms, hipEvent_t start, hipEvent_t stop) {
    if (!start || !stop) return hipErrorInvalidValue;
    *ms = (int64_t)(stop->time_ns - start->time_ns) / 1e6;
    return hipSuccess;
}
