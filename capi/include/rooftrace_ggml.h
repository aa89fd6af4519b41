// Turns ggml's graph nodes into named, costed ops. It is compiled with the engine's own ggml.h, so
// it follows that release's layout of a tensor.
//
//     uint64_t op = rooftrace_ggml_begin(node);
//     ... launch the node's kernels ...
//     rooftrace_op_end(op);
#ifndef ROOFTRACE_GGML_H
#define ROOFTRACE_GGML_H

#include <string.h>

#include "ggml.h"
#include "rooftrace.h"

// Names that end in an underscore are private.

// Whether the node only reshapes another, and so runs nothing.
static inline bool rooftrace_ggml_is_view_(const struct ggml_tensor *node) {
    return node->op == GGML_OP_VIEW || node->op == GGML_OP_RESHAPE || node->op == GGML_OP_PERMUTE ||
           node->op == GGML_OP_TRANSPOSE;
}

static inline bool rooftrace_ggml_runs_(const struct ggml_tensor *node) {
    return node && node->op != GGML_OP_NONE && !rooftrace_ggml_is_view_(node) &&
           !ggml_is_empty(node);
}

static inline const struct ggml_tensor *rooftrace_ggml_viewed_(const struct ggml_tensor *tensor) {
    while (tensor && rooftrace_ggml_is_view_(tensor)) tensor = tensor->src[0];
    return tensor;
}

static inline uint64_t rooftrace_ggml_add_(uint64_t a, uint64_t b) {
    return a > ROOFTRACE_UNKNOWN - b ? ROOFTRACE_UNKNOWN : a + b;
}

static inline uint64_t rooftrace_ggml_min_(uint64_t a, uint64_t b) { return a < b ? a : b; }

static inline uint64_t rooftrace_ggml_size_(enum ggml_type type, int64_t elements) {
    return (uint64_t)(elements / ggml_blck_size(type)) * ggml_type_size(type);
}

// The bytes of a tensor's elements, without the gaps that a view skips.
static inline uint64_t rooftrace_ggml_bytes(const struct ggml_tensor *tensor) {
    return tensor ? rooftrace_ggml_size_(tensor->type, ggml_nelements(tensor)) : 0;
}

static inline bool rooftrace_ggml_is_product_(const struct ggml_tensor *node) {
    return node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_MUL_MAT_ID ||
           node->op == GGML_OP_OUT_PROD;
}

// The K of a product.
static inline uint64_t rooftrace_ggml_depth_(const struct ggml_tensor *node) {
    return (uint64_t)node->src[0]->ne[node->op == GGML_OP_OUT_PROD ? 1 : 0];
}

static inline uint64_t rooftrace_ggml_flops_(const struct ggml_tensor *node) {
    const uint64_t results = (uint64_t)ggml_nelements(node), rows = (uint64_t)ggml_nrows(node);
    if (rooftrace_ggml_is_product_(node)) return 2 * results * rooftrace_ggml_depth_(node);
    switch ((int)node->op) {
    case GGML_OP_FLASH_ATTN_EXT: {
        const struct ggml_tensor *keys = node->src[1], *values = node->src[2];
        return 2 * rows * (uint64_t)keys->ne[1] * (uint64_t)(keys->ne[0] + values->ne[0]);
    }
    case GGML_OP_RMS_NORM: case GGML_OP_L2_NORM:
        return 3 * results + 2 * rows;
    case GGML_OP_NORM:
        return 5 * results + 2 * rows;
    case GGML_OP_SOFT_MAX: case GGML_OP_GLU:
        return 5 * results;
    case GGML_OP_UNARY:
        return 4 * results;
    case GGML_OP_ROPE:
        return 3 * results;
    case GGML_OP_ADD: case GGML_OP_ADD_ID: case GGML_OP_SUB: case GGML_OP_MUL: case GGML_OP_DIV:
    case GGML_OP_SQR: case GGML_OP_SQRT: case GGML_OP_SCALE: case GGML_OP_CLAMP:
        return results;
    case GGML_OP_SUM: case GGML_OP_SUM_ROWS: case GGML_OP_MEAN:
        return (uint64_t)ggml_nelements(node->src[0]);
    case GGML_OP_DUP: case GGML_OP_CPY: case GGML_OP_CONT: case GGML_OP_REPEAT:
    case GGML_OP_CONCAT: case GGML_OP_PAD: case GGML_OP_ARGSORT: case GGML_OP_GET_ROWS:
    case GGML_OP_SET_ROWS:
        return 0;
    default:
        return ROOFTRACE_UNKNOWN;
    }
}

static inline uint32_t rooftrace_ggml_precision_(const struct ggml_tensor *node) {
    if (node->op == GGML_OP_FLASH_ATTN_EXT) return ROOFTRACE_F16;
    if (!rooftrace_ggml_is_product_(node)) return ROOFTRACE_F32;
    const enum ggml_type weights = node->src[0]->type;
    if (ggml_is_quantized(weights)) return ROOFTRACE_INT8;
    if (weights == GGML_TYPE_F16) return ROOFTRACE_F16;
    return weights == GGML_TYPE_BF16 ? ROOFTRACE_BF16 : ROOFTRACE_F32;
}

// How much of one of its sources a node reads.
static inline uint64_t rooftrace_ggml_read_(const struct ggml_tensor *node, int source,
                                            uint64_t routed) {
    const struct ggml_tensor *tensor = node->src[source];
    const uint64_t whole = rooftrace_ggml_bytes(tensor);
    if ((node->op == GGML_OP_CPY && source == 1) || (node->op == GGML_OP_SET_ROWS && source == 2))
        return 0;
    if ((node->op == GGML_OP_GET_ROWS && source == 0) || (node->op == GGML_OP_ADD_ID && source == 1))
        return rooftrace_ggml_min_(whole, rooftrace_ggml_size_(tensor->type, ggml_nelements(node)));
    if (node->op == GGML_OP_MUL_MAT_ID && source == 0) {
        const struct ggml_tensor *ids = node->src[2];
        if (!routed && ids->ne[1] > 1) return ROOFTRACE_UNKNOWN;
        const uint64_t experts = routed ? routed : (uint64_t)ids->ne[0];
        return rooftrace_ggml_min_(experts, (uint64_t)tensor->ne[2]) *
               rooftrace_ggml_size_(tensor->type, tensor->ne[0] * tensor->ne[1]);
    }
    return whole;
}

static inline uint64_t rooftrace_ggml_written_(const struct ggml_tensor *node) {
    const struct ggml_tensor *rows = node->op == GGML_OP_SET_ROWS ? node->src[0] : node;
    return rooftrace_ggml_size_(node->type, ggml_nelements(rows));
}

// Whether a source of nodes[at] is on the chip: the span has made it, or has read it.
static inline bool rooftrace_ggml_is_at_hand_(struct ggml_tensor *const *nodes, int at, int source) {
    const struct ggml_tensor *tensor = nodes[at]->src[source];
    for (int i = 0; i <= at; i++) {
        if (!rooftrace_ggml_runs_(nodes[i])) continue;
        if (nodes[i] == rooftrace_ggml_viewed_(tensor)) return true;
        for (int s = 0; s < (i < at ? GGML_MAX_SRC : source); s++)
            if (nodes[i]->src[s] == tensor) return true;
    }
    return false;
}

// Whether only the span needs the result of nodes[at].
static inline bool rooftrace_ggml_stays_(struct ggml_tensor *const *nodes, int count, int at) {
    if (nodes[at]->flags & GGML_TENSOR_FLAG_OUTPUT) return false;
    for (int i = at + 1; i < count; i++) {
        if (!rooftrace_ggml_runs_(nodes[i])) continue;
        for (int s = 0; s < GGML_MAX_SRC; s++)
            if (rooftrace_ggml_viewed_(nodes[i]->src[s]) == nodes[at]) return true;
    }
    return false;
}

// The cost of `count` nodes that run as one kernel: only the traffic that leaves them counts.
// `routed` is how many different experts a MUL_MAT_ID of several tokens uses, or 0 if unknown.
static inline rooftrace_cost rooftrace_ggml_cost(struct ggml_tensor *const *nodes, int count,
                                                 uint64_t routed) {
    rooftrace_cost cost = {0, 0, 0};
    uint64_t most_flops = 0;
    for (int i = 0; nodes && i < count; i++) {
        const struct ggml_tensor *node = nodes[i];
        if (!rooftrace_ggml_runs_(node)) continue;
        const uint64_t flops = rooftrace_ggml_flops_(node);
        if (!cost.precision || flops > most_flops) {
            cost.precision = rooftrace_ggml_precision_(node);
            most_flops = flops;
        }
        cost.flops = rooftrace_ggml_add_(cost.flops, flops);
        for (int s = 0; s < GGML_MAX_SRC; s++)
            if (node->src[s] && !rooftrace_ggml_is_at_hand_(nodes, i, s))
                cost.bytes = rooftrace_ggml_add_(cost.bytes, rooftrace_ggml_read_(node, s, routed));
        if (!rooftrace_ggml_stays_(nodes, count, i))
            cost.bytes = rooftrace_ggml_add_(cost.bytes, rooftrace_ggml_written_(node));
    }
    return cost;
}

enum { ROOFTRACE_GGML_NAME_BYTES_ = 128 };

// Such as RMS_NORM+MUL. Returns the first node that runs, if any.
static inline const struct ggml_tensor *rooftrace_ggml_name_(struct ggml_tensor *const *nodes,
                                                             int count, char *name) {
    const struct ggml_tensor *first = NULL;
    size_t length = 0;
    for (int i = 0; nodes && i < count; i++) {
        if (!rooftrace_ggml_runs_(nodes[i])) continue;
        const char *part = ggml_op_desc(nodes[i]);
        const size_t part_length = strlen(part);
        if (length + 1 + part_length >= ROOFTRACE_GGML_NAME_BYTES_) break;
        if (first) name[length++] = '+';
        else first = nodes[i];
        memcpy(name + length, part, part_length);
        length += part_length;
    }
    name[length] = 0;
    return first;
}

// A product's shape is M x N x K, any batch, and the weights' type. Another's is its result's.
static inline uint64_t rooftrace_ggml_open_(const char *name, const struct ggml_tensor *node,
                                            rooftrace_cost cost) {
    const struct ggml_tensor *shaped = node->op == GGML_OP_SET_ROWS ? node->src[0] : node;
    uint64_t dims[GGML_MAX_DIMS];
    for (int i = 0; i < GGML_MAX_DIMS; i++) dims[i] = (uint64_t)shaped->ne[i];
    size_t dim_count = (size_t)ggml_n_dims(shaped);
    enum ggml_type type = node->type;
    if (rooftrace_ggml_is_product_(node)) {
        dims[0] = (uint64_t)node->ne[1];
        dims[1] = (uint64_t)node->ne[0];
        dims[2] = rooftrace_ggml_depth_(node);
        dims[3] = (uint64_t)(node->ne[2] * node->ne[3]);
        dim_count = dims[3] > 1 ? 4 : 3;
        type = node->src[0]->type;
    }
    const uint64_t op = rooftrace_op_begin_shaped(name, dims, dim_count, ggml_type_name(type), cost);
    rooftrace_op_attribute(op, "tensor", node->name);
    return op;
}

// Begins one op for `count` nodes that run as one kernel. End it with rooftrace_op_end. It is 0 if
// nothing is recording, or if the nodes run nothing, as views do.
static inline uint64_t rooftrace_ggml_begin_fused(struct ggml_tensor *const *nodes, int count) {
    if (!rooftrace_is_active()) return 0;
    char name[ROOFTRACE_GGML_NAME_BYTES_];
    const struct ggml_tensor *first = rooftrace_ggml_name_(nodes, count, name);
    return first ? rooftrace_ggml_open_(name, first, rooftrace_ggml_cost(nodes, count, 0)) : 0;
}

// The same for one node.
static inline uint64_t rooftrace_ggml_begin(struct ggml_tensor *node) {
    return rooftrace_ggml_begin_fused(&node, 1);
}

// For a backend that learns what it fuses only by launching it. The op takes the name of `first`,
// and its cost from rooftrace_ggml_end_span.
static inline uint64_t rooftrace_ggml_begin_span(const struct ggml_tensor *first) {
    if (!rooftrace_is_active() || !rooftrace_ggml_runs_(first)) return 0;
    const rooftrace_cost unknown = {ROOFTRACE_UNKNOWN, ROOFTRACE_UNKNOWN, 0};
    return rooftrace_ggml_open_(ggml_op_desc(first), first, unknown);
}

// Ends it, given the nodes that ran. If they are several, the attribute `fused` names them.
static inline void rooftrace_ggml_end_span(uint64_t op, struct ggml_tensor *const *nodes, int count) {
    if (!op) return;
    char name[ROOFTRACE_GGML_NAME_BYTES_];
    if (count > 1 && rooftrace_ggml_name_(nodes, count, name))
        rooftrace_op_attribute(op, "fused", name);
    rooftrace_op_set_cost(op, rooftrace_ggml_cost(nodes, count, 0));
    rooftrace_op_end(op);
}

#endif  // ROOFTRACE_GGML_H
