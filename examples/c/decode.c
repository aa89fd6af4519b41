// Profiles three steps of a toy layer through the C API.
#include <rooftrace.h>
#include <stdio.h>

#include "layer.h"

static void step(const struct layer *layer) {
    rooftrace_norm norm = {.rows = 1, .width = WIDTH, .values = ROOFTRACE_F32, .weight = true};
    uint64_t op = rooftrace_op_begin_costed("norm", rooftrace_work_cost(rooftrace_norm_work(&norm)));
    layer_norm(layer);
    rooftrace_op_end(op);

    rooftrace_matmul up = {.m = 1, .n = HIDDEN, .k = WIDTH, .activations = ROOFTRACE_F32};
    rooftrace_elementwise relu = {.elements = HIDDEN, .values = ROOFTRACE_F32, .flops_each = 1};
    rooftrace_matmul down = {.m = 1, .n = WIDTH, .k = HIDDEN, .activations = ROOFTRACE_F32};
    rooftrace_work ffn = rooftrace_matmul_work(&up);
    ffn = rooftrace_work_and(ffn, rooftrace_elementwise_work(&relu));
    ffn = rooftrace_work_and(ffn, rooftrace_matmul_work(&down));
    const uint64_t dims[] = {WIDTH, HIDDEN};
    op = rooftrace_op_begin_shaped("ffn", dims, 2, "f32", rooftrace_work_cost(ffn));
    layer_ffn(layer);
    rooftrace_op_end(op);
}

static int explain(int status) {
    fprintf(stderr, "%s\n", rooftrace_last_error());
    return status;
}

int main(void) {
    // Before the first HIP call.
    int status = rooftrace_start(NULL);
    if (status) return explain(status);

    struct layer layer = layer_create();
    step(&layer);
    rooftrace_reset();  // That was warm-up.

    rooftrace_set_phase("decode");
    for (int i = 0; i < 3; i++) step(&layer);
    CHECK(hipDeviceSynchronize());

    rooftrace_summary *summary;
    if ((status = rooftrace_finish()) || (status = rooftrace_summary_read(&summary)))
        return explain(status);
    printf("%s\ntrace: %s\n", summary->table, summary->trace);
    rooftrace_summary_free(summary);
    return 0;
}
