// The GPUs: jobs get their times when submitted, and a thread of ours completes them.
//
// No job takes real time, so a GPU's clock runs ahead of the host's, unless the quirk `real-time`
// makes completion wait.
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "hsa.h"

enum {
    BATCH_JOBS = 2048,
    LAUNCH_LATENCY_NS = 4000,
    GAP_NS = 1500,
    COPY_BYTES_PER_NS = 50,
    NAP_NS = 500000,
    // A sleep may be this much too long, so a wait spins through its last part.
    WAKE_UP_NS = 200000,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// Held while the thread runs its handlers.
static pthread_mutex_t handlers = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER, progressed = PTHREAD_COND_INITIALIZER;
static struct job* pending;
static size_t pending_count;
static uint64_t submitted, finished, reported, awaited;
static bool is_asleep, is_real_time, is_forked;
static atomic_bool is_deadlocked;
static uint64_t gpu_idle_at_ns[MAX_GPUS], jitter_state;

static uint64_t duration_ns(const struct job* job) {
    if (job->is_copy) return 5000 + job->copy.bytes / COPY_BYTES_PER_NS;
    const struct rocsim_kernel* kernel = job->packet.kernel;
    const uint32_t* grid = job->packet.grid;
    uint64_t ns = kernel->duration_ns;
    if (!ns) ns = 2000 + (uint64_t)grid[0] * grid[1] * grid[2] / 256;
    if (kernel->jitter_percent)
        ns += next_random(&jitter_state) % (ns * kernel->jitter_percent / 100 + 1);
    return job->serialised ? ns + ns / 4 : ns;
}

void run_job(struct job* job, uint64_t* idle_at_ns) {
    uint64_t earliest_ns = now_ns() + LAUNCH_LATENCY_NS;
    pthread_mutex_lock(&lock);
    while (pending_count == BATCH_JOBS) pthread_cond_wait(&progressed, &lock);
    uint64_t* gpu_idle = &gpu_idle_at_ns[job->gpu];
    job->start_ns = MAX(earliest_ns, (job->serialised ? *gpu_idle : *idle_at_ns) + GAP_NS);
    job->start_ns += job->delay_ns;
    job->end_ns = *idle_at_ns = job->start_ns + duration_ns(job);
    *gpu_idle = MAX(*gpu_idle, job->end_ns);
    if (job->serialised && job->packet.kernel->waits_for_others) is_deadlocked = true;
    if (!is_deadlocked) pending[pending_count++] = *job;
    submitted++;
    // Waking the thread for every job would cost more than all the rest.
    if (is_asleep || pending_count == BATCH_JOBS / 2) pthread_cond_signal(&has_work);
    is_asleep = false;
    pthread_mutex_unlock(&lock);
}

static void wait_for(const uint64_t* progress) {
    if (is_forked) return;
    pthread_mutex_lock(&lock);
    uint64_t target = awaited = submitted;
    if (*progress < target) pthread_cond_signal(&has_work);
    while (*progress < target) pthread_cond_wait(&progressed, &lock);
    pthread_mutex_unlock(&lock);
}

bool rocsim_wait(uint64_t end_ns) {
    if (!is_real_time || is_deadlocked || is_forked) return wait_for(&finished), false;
    uint64_t now = now_ns();
    if (end_ns > now + WAKE_UP_NS) sleep_ns(end_ns - now - WAKE_UP_NS);
    while (now_ns() < end_ns) {}
    return true;
}

uint64_t rocsim_gpu_idle_at_ns(int gpu) {
    pthread_mutex_lock(&lock);
    uint64_t idle_at_ns = gpu_idle_at_ns[gpu];
    pthread_mutex_unlock(&lock);
    return idle_at_ns;
}

void drain_jobs(void) { wait_for(&reported); }

uint64_t unfinished_jobs(void) {
    pthread_mutex_lock(&lock);
    uint64_t count = submitted - finished;
    pthread_mutex_unlock(&lock);
    return count;
}

// The real function runs on the handlers' thread, and so never at the same time as one of them.
EXPORT int hsa_amd_async_function(void (*function)(void*), void* argument) {
    pthread_mutex_lock(&handlers);
    function(argument);
    pthread_mutex_unlock(&handlers);
    return 0;
}

void rocsim_drain(void) { drain_jobs(); }

static void (*report_timed_job)(const struct job*);

void rocsim_report_timed_jobs(void (*report)(const struct job*)) { report_timed_job = report; }

static void await_jobs(void) {
    if (pending_count < BATCH_JOBS / 2 && awaited <= finished) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + NAP_NS) / 1000000000;
        until.tv_nsec = (until.tv_nsec + NAP_NS) % 1000000000;
        pthread_cond_timedwait(&has_work, &lock, &until);
    }
    while (!pending_count) {
        is_asleep = true;
        pthread_cond_wait(&has_work, &lock);
    }
}

static void wait_in_real_time(const struct job* jobs, size_t count) {
    uint64_t end_ns = 0, now = now_ns();
    for (size_t i = 0; i < count; i++) end_ns = MAX(end_ns, jobs[i].end_ns);
    if (end_ns > now) sleep_ns(end_ns - now);
}

// Each job is swapped with one of the `window` that follow it.
static void report_shuffled(struct job* jobs, size_t count, size_t window, uint64_t* random) {
    uint16_t order[BATCH_JOBS];
    for (size_t i = 0; i < count; i++) order[i] = i;
    for (size_t i = 0; i < count; i++) {
        size_t pick = i + next_random(random) % MIN(window, count - i);
        struct job* job = &jobs[order[pick]];
        order[pick] = order[i];
        bool is_timed = job->is_copy ? job->copy.command_kind : job->packet.command_kind;
        if ((job->contexts || is_timed) && !survives_faults(job)) job->contexts = is_timed = 0;
        if (!job->is_copy && job->packet.kernel->has_times) {
            job->start_ns = job->packet.kernel->start_ns;
            job->end_ns = job->packet.kernel->end_ns;
        }
        if (is_timed) report_timed_job(job);
        if (job->contexts || job->is_intercepted) extension_table.observer->completed(job);
    }
}

static void* complete_jobs(void* shuffle_window) {
    struct job* batch = allocate(BATCH_JOBS * sizeof *batch);
    uint64_t random = 1;
    pthread_mutex_lock(&lock);
    for (;;) {
        await_jobs();
        struct job* taken = pending;
        size_t count = pending_count;
        pending = batch, pending_count = 0, batch = taken;
        if (is_real_time) {
            pthread_mutex_unlock(&lock);
            wait_in_real_time(batch, count);
            pthread_mutex_lock(&lock);
        }
        // The program hears first, so records trail a synchronise.
        finished += count;
        pthread_cond_broadcast(&progressed);
        pthread_mutex_unlock(&lock);
        pthread_mutex_lock(&handlers);
        report_shuffled(batch, count, (size_t)shuffle_window, &random);
        pthread_mutex_unlock(&handlers);
        pthread_mutex_lock(&lock);
        reported += count;
        pthread_cond_broadcast(&progressed);
    }
    return NULL;
}

static void note_fork(void) { is_forked = true; }

void start_gpus(void) {
    pending = allocate(BATCH_JOBS * sizeof *pending);
    is_real_time = has_quirk("real-time");
    pthread_atfork(NULL, NULL, note_fork);
    size_t window = has_quirk("wide-shuffle") ? BATCH_JOBS : 3;
    start_thread("hsa-signals", complete_jobs, (void*)window);
}
