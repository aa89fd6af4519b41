// Uses the C API well and badly, on the simulated ROCm.
#undef NDEBUG
#include <assert.h>
#include <rocsim.h>
#include <rooftrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void launch(void) {
    static const struct rocsim_kernel kernel = {.name = "gemm", .duration_ns = 1000};
    hipFunction_t function = rocsim_define_kernel(NULL, &kernel);
    assert(!hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, NULL, NULL, NULL));
    assert(!hipDeviceSynchronize());
}

static bool says(const char *text) { return strstr(rooftrace_last_error(), text); }

static void pass_nothing(void) {
    const rooftrace_cost cost = {1, 1, 99};
    rooftrace_set_phase(NULL);
    rooftrace_op_end(rooftrace_op_begin(NULL));
    rooftrace_op_end(rooftrace_op_begin_costed(NULL, cost));
    const uint64_t op = rooftrace_op_begin_shaped(NULL, NULL, 3, NULL, cost);
    rooftrace_op_attribute(op, NULL, NULL);
    rooftrace_op_end(op);
    const uint64_t stale[] = {0, op, 12345, UINT64_MAX};
    for (int i = 0; i < 4; i++) {
        rooftrace_op_set_cost(stale[i], cost);
        rooftrace_op_attribute(stale[i], "key", "value");
        rooftrace_ticket_amend(rooftrace_op_ticket(stale[i]), cost);
        rooftrace_op_end(stale[i]);
        rooftrace_graph_begin_replay(stale[i]);
        rooftrace_graph_end_replay(stale[i]);
        rooftrace_graph_forget(stale[i]);
    }
    rooftrace_graph_begin_capture(NULL);
    assert(rooftrace_graph_end_capture() == 0);
    assert(rooftrace_summary_read(NULL) == ROOFTRACE_ERROR_SETTINGS);
    assert(rooftrace_set_option(NULL, NULL) == ROOFTRACE_ERROR_SETTINGS);
    rooftrace_summary_free(NULL);
    assert(rooftrace_distinct_experts(NULL, 5) == 0);
    assert(rooftrace_work_cost(rooftrace_matmul_work(NULL)).bytes == ROOFTRACE_UNKNOWN);
}

static const rooftrace_op_summary *find(const rooftrace_summary *summary, const char *name) {
    for (size_t i = 0; i < summary->op_count; i++)
        if (!strcmp(summary->ops[i].name, name)) return &summary->ops[i];
    abort();
}

// By now the thread's own variables have been destroyed.
static void fail_at_exit(void) { assert(rooftrace_finish() == ROOFTRACE_ERROR_NOT_RECORDING); }

int main(void) {
    rooftrace_summary *summary;
    atexit(fail_at_exit);
    assert(!*rooftrace_last_error() && !rooftrace_is_active());
    pass_nothing();
    assert(rooftrace_finish() == ROOFTRACE_ERROR_NOT_RECORDING && says("rooftrace_start"));
    assert(rooftrace_summary_read(&summary) == ROOFTRACE_ERROR_NOT_RECORDING && !summary);

    assert(rooftrace_set_option("delay", "soon") == ROOFTRACE_ERROR_SETTINGS && says("soon"));
    assert(!rooftrace_set_option("paused", "1") && !rooftrace_set_option("output", "unused"));
    assert(!rooftrace_prepare());
    launch();
    assert(!rooftrace_start("first") && !rooftrace_is_active());
    assert(rooftrace_start(NULL) == ROOFTRACE_ERROR_ALREADY_RECORDING);
    launch();
    rooftrace_resume();
    assert(rooftrace_is_active());
    pass_nothing();

    rooftrace_set_phase("prefill");
    uint64_t op = rooftrace_op_begin("experts");
    rooftrace_op_set_cost(op, (rooftrace_cost){100, ROOFTRACE_UNKNOWN, ROOFTRACE_F16});
    launch();
    const uint64_t ticket = rooftrace_op_ticket(op);
    rooftrace_op_end(op);
    assert(!rooftrace_flush() && !rooftrace_summary_read(&summary));
    assert(find(summary, "experts")->flops == 100 && find(summary, "experts")->bytes == -1);
    rooftrace_summary_free(summary);

    rooftrace_ticket_amend(ticket, (rooftrace_cost){ROOFTRACE_UNKNOWN, 40, 0});
    rooftrace_pause();
    launch();
    assert(!rooftrace_finish() && !rooftrace_summary_read(&summary));
    const rooftrace_op_summary *experts = find(summary, "experts");
    assert(!strcmp(experts->phase, "prefill") && experts->calls == 1 && experts->dispatches == 1);
    assert(experts->duration_ns == 1000 && experts->flops == 100 && experts->bytes == 40);
    assert(summary->dispatches == 1 && !summary->lost && strstr(summary->trace, "/first/"));
    rooftrace_summary_free(summary);

    // The options were used up.
    assert(!rooftrace_start(NULL) && rooftrace_is_active());
    assert(rooftrace_finish() == ROOFTRACE_ERROR_NOTHING_RECORDED && says("fix:"));
    assert(rooftrace_summary_read(&summary) == ROOFTRACE_ERROR_NOT_RECORDING);
    return 0;
}
