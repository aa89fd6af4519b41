// Captures a step of a toy layer as a HIP graph, and profiles three replays of it.
#include <cstdio>
#include <rooftrace.hpp>

#include "layer.h"

namespace {

rooftrace_work matvec(uint64_t results, uint64_t width) {
    rooftrace_matmul op = {};
    op.m = 1;
    op.n = results;
    op.k = width;
    op.activations = ROOFTRACE_F32;
    return rooftrace_matmul_work(&op);
}

void norm(const layer &layer) {
    ROOFTRACE_OP("norm", rooftrace_cost{4 * WIDTH + 2, 3 * WIDTH * sizeof(float), ROOFTRACE_F32});
    layer_norm(&layer);
}

void ffn(const layer &layer) {
    const rooftrace_work relu = {HIDDEN, HIDDEN * sizeof(float), HIDDEN * sizeof(float), 0, 0};
    const auto projections = rooftrace_work_and(matvec(HIDDEN, WIDTH), matvec(WIDTH, HIDDEN));
    const auto cost = rooftrace_work_cost(rooftrace_work_and(projections, relu));
    const rooftrace::Op op("ffn", cost, {WIDTH, HIDDEN}, "f32");
    op.attribute("activation", "relu");
    layer_ffn(&layer);
}

int explain(int status) {
    std::fprintf(stderr, "%s\n", rooftrace_last_error());
    return status;
}

}  // namespace

int main() {
    // Before the first HIP call.
    if (int status = rooftrace_start(nullptr)) return explain(status);
    const layer layer = layer_create();

    // The rooftrace_graph_ marks matter only on a HIP built without rocprofiler-register.
    CHECK(hipStreamBeginCapture(layer.stream, hipStreamCaptureModeGlobal));
    rooftrace_graph_begin_capture(layer.stream);
    norm(layer);
    ffn(layer);
    const uint64_t ops = rooftrace_graph_end_capture();
    hipGraph_t graph;
    CHECK(hipStreamEndCapture(layer.stream, &graph));
    hipGraphExec_t step;
    CHECK(hipGraphInstantiateWithFlags(&step, graph, 0));

    rooftrace_reset();
    rooftrace_set_phase("decode");
    for (int i = 0; i < 3; i++) {
        const rooftrace::Replay replay(ops);
        CHECK(hipGraphLaunch(step, layer.stream));
    }
    CHECK(hipDeviceSynchronize());
    CHECK(hipGraphExecDestroy(step));
    CHECK(hipGraphDestroy(graph));
    rooftrace_graph_forget(ops);

    if (int status = rooftrace_finish()) return explain(status);
    if (const auto summary = rooftrace::summary())
        std::printf("%s\ntrace: %s\n", summary->table, summary->trace);
}
