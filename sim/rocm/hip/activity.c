// HIP's own callback: it announces calls, asks what to time, and reports commands in batches.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "hip.h"

enum { COMMANDS = 2, CALLS = 3, KERNEL_OPERATION = 0, COPY_OPERATION = 1, BATCH_COMMANDS = 256 };
// Where the entry function lies in a call's data: in releases 6.0 to 7.15, and in a later one.
enum { ENTRY_WORD = 192, FUTURE_ENTRY_WORD = 231 };
static const uint64_t UNINITIALISED = 0x5a5a5a5a5a5a5a5a;

EXPORT const int rooftrace_simulated = 1;

struct record {
    uint32_t domain, kind, operation;
    uint64_t id, begin_ns, end_ns;
    uint32_t node;
    uint64_t stream, name_or_bytes;
};

static _Atomic(activity_callback) callback;
static _Thread_local uint64_t current_id;
static _Atomic uint64_t timed_commands;
static bool is_future, is_alien, demangles;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct record batch[BATCH_COMMANDS];
static size_t batch_size;
static uint64_t awaited_until_ns;

#define NAME(call) #call,
static const char* const CALL_NAMES[] = {"unknown", TRACED_CALLS(NAME)};

__attribute__((constructor)) static void read_quirks(void) {
    is_future = has_quirk("future-hip");
    is_alien = has_quirk("alien-hip");
    demangles = has_quirk("demangled-graph-names");
}

bool is_unreleased(void) { return is_future || is_alien; }

uint64_t rocsim_timed_commands(void) { return timed_commands; }

void hipRegisterTracerCallback(activity_callback function) { callback = function; }

const char* hipApiName(uint32_t id) { return CALL_NAMES[id < LENGTH(CALL_NAMES) ? id : 0]; }

// The real HIP links the C++ library, whose demangler it applies to a graph's kernels.
EXPORT char* __cxa_demangle(const char* name, char* buffer, size_t* length, int* status) {
    char* text = NULL;
    return demangles && !strncmp(name, "_Z", 2) && asprintf(&text, "spelt %s", name) > 0 ? text : NULL;
}

static void (*phase_function(const struct traced_call* call, int which))(uint32_t, const void*) {
    return is_alien ? NULL : (void*)call->words[(is_future ? FUTURE_ENTRY_WORD : ENTRY_WORD) + which];
}

void begin_traced_call(struct traced_call* call, uint32_t id, const void* arguments, size_t bytes) {
    activity_callback function = callback;
    call->id = 0;
    if (!function) return;
    // A profiler that takes the layout of the released HIPs for granted writes here.
    uint64_t* released = &call->words[ENTRY_WORD];
    released[0] = released[1] = call->words[FUTURE_ENTRY_WORD] = UNINITIALISED;
    if (function(CALLS, id, call->words)) return;
    if (is_unreleased() && call->words[0] && released[0] != UNINITIALISED)
        die("a profiler wrote into a call's data without knowing its layout");
    call->id = id;
    current_id = call->words[0];
    if (!phase_function(call, 0)) return;
    memcpy(&call->words[2], arguments, bytes);
    phase_function(call, 0)(id, call->words);
}

void end_traced_call(struct traced_call* call) {
    if (!call->id) return;
    if (phase_function(call, 1)) phase_function(call, 1)(call->id, call->words);
    current_id = 0;
}

static uint32_t operation_of(uint32_t kind) {
    return kind == COMMAND_KERNEL || kind == COMMAND_GRAPH_KERNEL ? KERNEL_OPERATION : COPY_OPERATION;
}

static bool is_timed(uint32_t operation) {
    activity_callback function = callback;
    return function && !function(COMMANDS, operation, NULL);
}

struct command make_command(enum command_kind kind) {
    activity_callback function = callback;
    if (!is_timed(operation_of(kind))) return (struct command){0};
    if (function) function(COMMANDS, operation_of(kind), (void*)1); // A record is promised.
    timed_commands++;
    return (struct command){kind, current_id};
}

// The caller holds the lock. As in the real HIP, timing must still be on when a command ends.
static void report_batch(void) {
    for (size_t i = 0; i < batch_size; i++) {
        struct record* record = &batch[i];
        activity_callback function = callback;
        char* spelt = NULL;
        if (record->kind == COMMAND_GRAPH_KERNEL)
            spelt = __cxa_demangle((const char*)record->name_or_bytes, NULL, NULL, NULL);
        if (spelt) record->name_or_bytes = (uintptr_t)spelt;
        if (function && is_timed(KERNEL_OPERATION)) function(COMMANDS, record->operation, record);
        free(spelt);
    }
    batch_size = 0;
}

void take_timed_job(const struct job* job) {
    const struct packet* packet = &job->packet;
    struct command command = job->is_copy
        ? (struct command){job->copy.command_kind, job->copy.command_id}
        : (struct command){packet->command_kind, packet->command_id};
    if (!job->is_copy && (packet->untraced || packet->kernel->delivery == ROCSIM_NEVER)) return;
    uint32_t operation = operation_of(command.kind);
    uint64_t bytes = job->is_copy ? job->copy.bytes : packet->copied_bytes;
    pthread_mutex_lock(&lock);
    batch[batch_size++] = (struct record){COMMANDS, command.kind, operation, command.id,
        job->start_ns, job->end_ns, job->gpu + 1, job->queue_id,
        operation == KERNEL_OPERATION ? (uintptr_t)packet->kernel->name : bytes};
    if (batch_size == BATCH_COMMANDS || command.kind == COMMAND_GRAPH_KERNEL
        || job->end_ns <= awaited_until_ns)
        report_batch();
    pthread_mutex_unlock(&lock);
}

void complete_batch(void) {
    if (!callback) return;
    rocsim_drain();
    pthread_mutex_lock(&lock);
    report_batch();
    pthread_mutex_unlock(&lock);
}

void complete_batch_soon(uint64_t end_ns) {
    if (!callback) return;
    pthread_mutex_lock(&lock);
    awaited_until_ns = MAX(awaited_until_ns, end_ns);
    report_batch();
    pthread_mutex_unlock(&lock);
}
