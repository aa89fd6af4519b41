// Runs a command, and prints its wall seconds, its CPU seconds and its peak memory in MiB.
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "timing.h"

static double seconds(struct timeval time) { return time.tv_sec + time.tv_usec / 1e6; }

int main(int count, char** arguments) {
    double start_ns = now_ns();
    pid_t child = fork();
    if (!child) {
        if (freopen("/dev/null", "w", stdout)) execvp(arguments[1], arguments + 1);
        _exit(127);
    }
    int status;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) < 0 || status) return 1;
    printf("%f %f %f\n", (now_ns() - start_ns) / 1e9, seconds(usage.ru_utime) + seconds(usage.ru_stime),
        usage.ru_maxrss / 1024.0);
    return 0;
}
