// A program that spins between launches. Its argument says how.
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#pragma weak roctxProfilerPause
#pragma weak roctxProfilerResume

static long now_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// By its own CPU time, so that a busy machine takes no samples away. Part of that time is spent in
// the C library and the vdso, which must be unwound.
#define SPINNER(name)                                                            \
    __attribute__((noinline)) void name(long ms) {                               \
        long end = now_ms(CLOCK_THREAD_CPUTIME_ID) + ms;                         \
        while (now_ms(CLOCK_THREAD_CPUTIME_ID) < end)                            \
            for (int i = 0; i < 100; i++) {                                      \
                now_ms(CLOCK_MONOTONIC_COARSE);                                  \
                for (volatile int j = 0; j < 10; j++) continue;                  \
            }                                                                    \
        __asm__ volatile("nop # " #name);                                        \
    }

SPINNER(tokenize)
SPINNER(unrecorded)

__attribute__((noinline)) void serve(int steps, long ms) {
    for (int step = 0; step < steps; step++) {
        launch("gemm", NULL);
        hipDeviceSynchronize();
        tokenize(ms);
    }
    launch("gemm", NULL);
    if (hipDeviceSynchronize()) abort();
}

static void* worker(void* nothing) {
    prctl(PR_SET_NAME, "worker");
    serve(10, 20);
    return nothing;
}

static void meet_test(void) {
    puts("ready");
    fflush(stdout);
    getchar();
}

// As a container's filter does.
static int exec_without_perf(char** command) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) return 1;
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps})) return 1;
    return execv(*command, command);
}

int main(int count, char** words) {
    const char* mode = count > 1 ? words[1] : "";
    if (!strcmp(mode, "may-sample")) {
        struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE, .size = sizeof event, .exclude_kernel = 1};
        return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0;
    } else if (!strcmp(mode, "forbid")) {
        return exec_without_perf(words + 2);
    } else if (!strcmp(mode, "fork")) {
        if (fork()) return unrecorded(20), wait(NULL) < 0;
        on_other_thread(worker);
    } else if (!strcmp(mode, "pause-and-die")) {
        unrecorded(20);
        serve(1, 40);
        roctxProfilerPause(0);
        unrecorded(40);
        roctxProfilerResume(0);
        serve(1, 40);
        meet_test();
        _exit(0);
    } else if (!strcmp(mode, "on-one-cpu")) {
        cpu_set_t cpus = {0};
        CPU_SET(sched_getcpu(), &cpus);
        sched_setaffinity(0, sizeof cpus, &cpus);
        serve(1, 20);
        meet_test();
        serve(1, 400);
        meet_test();
    } else {
        serve(1, 20);
    }
}
