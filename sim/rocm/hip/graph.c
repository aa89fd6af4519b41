// Graphs: instantiation, update and replay.
#include <stdlib.h>

#include "hip.h"

enum { PACKETS_PER_DOORBELL = 256 };

// Parallel branches are replayed one after another, and not in the order of their capture.
static int compare_for_replay(const void* left, const void* right) {
    hipGraphNode_t a = *(const hipGraphNode_t*)left, b = *(const hipGraphNode_t*)right;
    if (a->stage != b->stage) return a->stage - b->stage;
    if (a->branch != b->branch) return a->branch - b->branch;
    return a->position < b->position ? -1 : 1;
}

static void free_nodes(hipGraph_t graph) {
    for (size_t i = 0; i < graph->node_count; i++) free(graph->nodes[i]);
    free(graph->nodes);
}

// `from` is not executable, so a node's position is its index.
static void copy_nodes(hipGraph_t to, hipGraph_t from) {
    free_nodes(to);
    to->node_count = from->node_count;
    to->nodes = allocate(from->node_count * sizeof *to->nodes);
    for (size_t i = 0; i < from->node_count; i++) {
        hipGraphNode_t node = to->nodes[i] = allocate(sizeof *node);
        *node = *from->nodes[i];
        for (size_t j = 0; j < node->dependencies.count; j++)
            node->dependencies.nodes[j] = to->nodes[node->dependencies.nodes[j]->position];
    }
}

static void make_executable(hipGraphExec_t exec) {
    qsort(exec->nodes, exec->node_count, sizeof *exec->nodes, compare_for_replay);
    exec->is_untraced = has_quirk("untraced-graphs");
}

static hipError_t clone_graph(hipGraph_t* clone, hipGraph_t graph) {
    if (!clone || !graph) return hipErrorInvalidValue;
    *clone = allocate(sizeof **clone);
    copy_nodes(*clone, graph);
    return hipSuccess;
}

static hipError_t instantiate(hipGraphExec_t* exec, hipGraph_t graph) {
    hipError_t error = clone_graph(exec, graph);
    if (!error) make_executable(*exec);
    return error;
}

static hipError_t update_graph(hipGraphExec_t exec, hipGraph_t graph, int* result) {
    enum { UPDATED = 0, TOPOLOGY_CHANGED = 2 };
    if (!exec || !graph || !result) return hipErrorInvalidValue;
    *result = exec->node_count == graph->node_count ? UPDATED : TOPOLOGY_CHANGED;
    if (*result != UPDATED) return hipErrorGraphExecUpdateFailure;
    copy_nodes(exec, graph);
    make_executable(exec);
    return hipSuccess;
}

static hipError_t destroy_graph(hipGraph_t graph) {
    if (!graph) return hipErrorInvalidValue;
    free_nodes(graph);
    free(graph);
    return hipSuccess;
}

static hipError_t replay(hipGraphExec_t exec, hipStream_t stream) {
    if (!exec) return hipErrorInvalidValue;
    if (stream->capture) return hipErrorStreamCaptureUnsupported;
    struct packet packets[PACKETS_PER_DOORBELL];
    size_t count = 0;
    struct command command = make_command(COMMAND_GRAPH_KERNEL);
    int last_branch = 0;
    for (size_t i = 0; i < exec->node_count; i++) {
        hipGraphNode_t node = exec->nodes[i];
        packets[count] = packet_for(&node->launch, stream->gpu);
        packets[count].command_kind = command.kind, packets[count].command_id = command.id;
        packets[count++].untraced = exec->is_untraced;
        bool ends_branch = i + 1 == exec->node_count || exec->nodes[i + 1]->branch != node->branch;
        if (ends_branch || count == MIN(graph_batch_size, PACKETS_PER_DOORBELL)) {
            submit_packets(neighbouring_queue(stream, node->branch), packets, count);
            count = 0;
        }
        last_branch = MAX(last_branch, node->branch);
    }
    // The stream goes on once every branch has ended.
    for (int branch = 1; branch <= last_branch; branch++)
        rocsim_hold_queue(stream->queue, rocsim_idle_at_ns(neighbouring_queue(stream, branch)));
    return hipSuccess;
}

hipError_t hipGraphClone(hipGraph_t* clone, hipGraph_t graph) {
    TRACE_CALL(hipGraphClone, { const void* words[3]; }, {clone, NULL, graph});
    BEGIN_CALL(hipGraphClone, NULL, { void* clone; void* graph; }, clone, graph);
    return end_call(&call, clone_graph(clone, graph));
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
    TRACE_CALL(hipGraphDestroy, { const void* words[1]; }, {graph});
    BEGIN_CALL(hipGraphDestroy, NULL, { void* graph; }, graph);
    return end_call(&call, destroy_graph(graph));
}

hipError_t hipGraphInstantiate(hipGraphExec_t* exec, hipGraph_t graph, void** bad_node, char* log,
    size_t log_bytes) {
    TRACE_CALL(hipGraphInstantiate, { const void* words[3]; }, {exec, NULL, graph});
    BEGIN_CALL(hipGraphInstantiate, NULL,
        { void* exec; void* graph; void* bad_node; char* log; size_t log_bytes; },
        exec, graph, bad_node, log, log_bytes);
    return end_call(&call, instantiate(exec, graph));
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* exec, hipGraph_t graph,
    unsigned long long flags) {
    TRACE_CALL(hipGraphInstantiateWithFlags, { const void* words[3]; }, {exec, NULL, graph});
    BEGIN_CALL(hipGraphInstantiateWithFlags, NULL, { void* exec; void* graph; uint64_t flags; },
        exec, graph, flags);
    return end_call(&call, instantiate(exec, graph));
}

hipError_t hipGraphExecUpdate(hipGraphExec_t exec, hipGraph_t graph, void** bad_node, int* result) {
    TRACE_CALL(hipGraphExecUpdate,
        { const void* words[5]; },
        {exec, graph, bad_node, NULL, result});
    BEGIN_CALL(hipGraphExecUpdate, NULL, { void* exec; void* graph; void* bad_node; int* result; },
        exec, graph, bad_node, result);
    return end_call(&call, update_graph(exec, graph, result));
}

hipError_t hipGraphExecDestroy(hipGraphExec_t exec) {
    TRACE_CALL(hipGraphExecDestroy, { const void* words[1]; }, {exec});
    BEGIN_CALL(hipGraphExecDestroy, NULL, { void* exec; }, exec);
    return end_call(&call, destroy_graph(exec));
}

hipError_t hipGraphLaunch(hipGraphExec_t exec, hipStream_t stream) {
    TRACE_CALL(hipGraphLaunch, { const void* words[2]; }, {exec, stream});
    BEGIN_CALL(hipGraphLaunch, &stream, { void* exec; void* stream; }, exec, stream);
    return end_call(&call, replay(exec, stream));
}
