// launches COUNT RATE OPS: launches kernels at RATE a second, each in an op if OPS is 1.
// Prints the median ns of a launch, the rate reached, the peak MiB and the time of leaving `main`.
#include <stdio.h>

#include "rocsim.h"
#include "rooftrace.h"
#include "timing.h"

#pragma weak rooftrace_op_begin_costed
#pragma weak rooftrace_op_begin_shaped
#pragma weak rooftrace_op_begin_unpacked
#pragma weak rooftrace_op_end
#pragma weak rooftrace_op_end_nonzero
#pragma weak rooftrace_ops_switch

enum { KERNELS = 16, BATCH = 100, SAMPLES = 4096 };

static void sleep_ns(double ns) { nanosleep(&(struct timespec){0, (long)ns}, NULL); }

// Unlike `getrusage`, this leaves out what the process held before `exec`.
static double peak_mib(void) {
    FILE* status = fopen("/proc/self/status", "r");
    char line[256];
    double kib;
    while (status && fgets(line, sizeof line, status))
        if (sscanf(line, "VmHWM: %lf", &kib) == 1) return kib / 1024;
    abort();
}

int main(int argument_count, char** arguments) {
    long batches = atol(arguments[1]) / BATCH;
    double batch_ns = 1e9 * BATCH / atof(arguments[2]);
    int has_ops = atoi(arguments[3]) && rooftrace_op_end_nonzero;
    static char names[KERNELS][16];
    static struct rocsim_kernel kernels[KERNELS];
    static double samples[SAMPLES];
    hipFunction_t functions[KERNELS];
    for (int i = 0; i < KERNELS; i++) {
        snprintf(names[i], sizeof names[i], "kernel_%d", i);
        kernels[i] = (struct rocsim_kernel){names[i], 3000 + 2000 * i, .jitter_percent = 10};
        functions[i] = rocsim_define_kernel(NULL, &kernels[i]);
    }
    if (hipInit(0)) return 1;

    double start_ns = now_ns();
    for (long batch = 0; batch < batches; batch++) {
        double ahead_ns = start_ns + batch * batch_ns - now_ns();
        if (ahead_ns > 200000) sleep_ns(ahead_ns);
        double batch_start_ns = now_ns();
        for (long launch = batch * BATCH; launch < (batch + 1) * BATCH; launch++) {
            uint64_t i = launch % KERNELS;
            uint64_t op = has_ops ? rooftrace_op_begin_costed(names[i], (rooftrace_cost){i << 24, i << 20, 3}) : 0;
            if (hipModuleLaunchKernel(functions[i], 64 + i, 1, 1, 256, 1, 1, 0, NULL, NULL, NULL)) return 1;
            if (has_ops) rooftrace_op_end(op);
        }
        samples[batch % SAMPLES] = (now_ns() - batch_start_ns) / BATCH;
    }
    hipDeviceSynchronize();
    double rate = batches * BATCH / (now_ns() - start_ns) * 1e9;
    sleep_ns(300e6); // Nothing is then outstanding.
    double launch_ns = median(samples, batches < SAMPLES ? batches : SAMPLES);
    printf("%f %f %f %f\n", launch_ns, rate, peak_mib(), now_ns());
    return 0;
}
