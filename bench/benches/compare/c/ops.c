// Prints the nanoseconds of an op through the C API: not recording, then recording.
#include <stdio.h>

#include "rooftrace.h"
#include "timing.h"

enum { BATCH = 2000, BATCHES = 200 };

static double ns_each(void) {
    double samples[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start_ns = now_ns();
        for (uint64_t number = 0; number < BATCH; number++) {
            rooftrace_cost cost = {number, 2 * number, 3};
            rooftrace_op_end(rooftrace_op_begin_costed("attention", cost));
        }
        samples[batch] = (now_ns() - start_ns) / BATCH;
        rooftrace_flush();
    }
    return median(samples, BATCHES);
}

int main(void) {
    printf("%f\n", ns_each());
    if (rooftrace_start(NULL)) return fputs(rooftrace_last_error(), stderr), 1;
    printf("%f\n", ns_each());
    rooftrace_summary* summary;
    if (rooftrace_summary_read(&summary) || summary->lost) return fputs("ops were dropped\n", stderr), 1;
    return 0;
}
