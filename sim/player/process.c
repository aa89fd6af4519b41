// The commands for loops, threads, processes and ways to end.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "player.h"

static _Thread_local pthread_t threads[64];
static _Thread_local size_t thread_count;
static pid_t children[512];
static size_t child_count;
static const struct step* last_steps;

static void repeat(const struct step* step) {
    for (uint64_t i = 0; i < step->number; i++) run_steps(step->body);
}

static void forever(const struct step* step) {
    for (;;) run_steps(step->body);
}

static void* run_thread(void* steps) {
    run_steps(steps);
    return NULL;
}

static void spawn_thread(const struct step* step) {
    if (thread_count == LENGTH(threads)
        || pthread_create(&threads[thread_count++], NULL, run_thread, step->body))
        fail(step, "too many threads");
}

static void join_threads(const struct step* step) {
    while (thread_count) pthread_join(threads[--thread_count], NULL);
}

// A child ends with its parent, so that a failed test leaves nothing running.
static void fork_child(const struct step* step) {
    if (child_count == LENGTH(children)) fail(step, "too many children");
    pid_t child = fork();
    if (child < 0) fail(step, "cannot fork: %s", strerror(errno));
    if (child) {
        children[child_count++] = child;
        return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    child_count = thread_count = 0;
    run_steps(step->body);
    exit(0);
}

static void wait_for_children(const struct step* step) {
    while (child_count)
        if (waitpid(children[child_count - 1], NULL, 0) >= 0 || errno != EINTR) child_count--;
}

static void signal_children(const struct step* step) {
    for (size_t i = 0; i < child_count; i++) kill(children[i], step->number);
}

static void execute(const struct step* step) {
    execvp(step->words[0], step->words);
    fail(step, "cannot run %s: %s", step->words[0], strerror(errno));
}

static void sleep_ms(const struct step* step) { sleep_ns(step->number * 1000000); }

// A sampler should find it here, and seldom in the clock's code.
static void spin_on_host(const struct step* step) {
    uint64_t end_ns = now_ns() + step->number * 1000;
    while (now_ns() < end_ns)
        for (volatile int i = 0; i < 500; i++) {}
}

static void say(const struct step* step) {
    puts(step->words[0]);
    fflush(stdout);
}

static void say_pid(const struct step* step) {
    printf("%d\n", getpid());
    fflush(stdout);
}

static void say_memory(const struct step* step) {
    unsigned long total_pages, resident_pages;
    FILE* file = fopen("/proc/self/statm", "re");
    if (!file || fscanf(file, "%lu %lu", &total_pages, &resident_pages) != 2)
        fail(step, "cannot read /proc/self/statm");
    fclose(file);
    printf("%lu\n", resident_pages * getpagesize());
    fflush(stdout);
}

static void await_line(const struct step* step) {
    char byte = 0;
    while (byte != '\n') {
        ssize_t count = read(STDIN_FILENO, &byte, 1);
        if (!count || (count < 0 && errno != EINTR)) return;
    }
}

// Writes past the limit then fail, as on a full disk.
static void limit_files(const struct step* step) {
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){step->number, step->number});
}

static void ignore_signal(const struct step* step) { signal(step->number, SIG_IGN); }

static void raise_signal(const struct step* step) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    raise(step->number);
}

static void await_signal(const struct step* step) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, step->number);
    sigwait(&signals, &(int){0});
}

static void block_signal(const struct step* step) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, step->number);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

static void exit_normally(const struct step* step) { exit(step->number); }

static void exit_at_once(const struct step* step) { _exit(step->number); }

static void keep_for_destructor(const struct step* step) { last_steps = step->body; }

// This runs after every `atexit` handler, the SDK's included.
__attribute__((destructor)) static void run_last_steps(void) { run_steps(last_steps); }

const struct command PROCESS_COMMANDS[] = {
    {"repeat", 1, repeat, prepare_number, .has_body = true},
    {"forever", 0, forever, .has_body = true},
    {"thread", 0, spawn_thread, .has_body = true},
    {"join", 0, join_threads},
    {"fork", 0, fork_child, .has_body = true},
    {"wait", 0, wait_for_children},
    {"signal-children", 1, signal_children, prepare_number},
    {"exec", 1, execute},
    {"sleep", 1, sleep_ms, prepare_number},
    {"spin", 1, spin_on_host, prepare_number},
    {"say", 1, say},
    {"say-pid", 0, say_pid},
    {"say-memory", 0, say_memory},
    {"await-line", 0, await_line},
    {"limit-files", 1, limit_files, prepare_number},
    {"ignore", 1, ignore_signal, prepare_number},
    {"block", 1, block_signal, prepare_number},
    {"await-signal", 1, await_signal, prepare_number},
    {"raise", 1, raise_signal, prepare_number},
    {"exit", 1, exit_normally, prepare_number},
    {"_exit", 1, exit_at_once, prepare_number},
    {"destructor", 0, keep_for_destructor, .has_body = true},
    {NULL},
};
