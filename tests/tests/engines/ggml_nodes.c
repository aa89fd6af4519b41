// Holds rooftrace_ggml.h against ggml's own sizes, then launches a kernel for some nodes.
#include <inttypes.h>
#include <rocsim.h>
#include <rooftrace_ggml.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct ggml_tensor *tensor;
static struct ggml_context *c;

#define EQUAL(found, expected) equal(found, expected, #found, __LINE__)
static void equal(uint64_t found, uint64_t expected, const char *what, int line) {
    if (found == expected) return;
    fprintf(stderr, "line %d: %s is %" PRIu64 ", not %" PRIu64 "\n", line, what, found, expected);
    exit(1);
}

static tensor of(enum ggml_type type, int64_t ne0, int64_t ne1, int64_t ne2) {
    return ggml_new_tensor_3d(c, type, ne0, ne1, ne2);
}

static tensor floats(int64_t ne0, int64_t ne1, int64_t ne2) { return of(GGML_TYPE_F32, ne0, ne1, ne2); }
static rooftrace_cost cost(tensor node) { return rooftrace_ggml_cost(&node, 1, 0); }

static void check_type(enum ggml_type type) {
    tensor weights = of(type, 512, 24, 1), in = floats(512, 3, 1);
    tensor product = ggml_mul_mat(c, weights, in);
    EQUAL(rooftrace_ggml_bytes(weights), ggml_nbytes(weights));
    EQUAL(cost(product).flops, 2 * 3 * 24 * 512);
    EQUAL(cost(product).bytes, ggml_nbytes(weights) + ggml_nbytes(in) + ggml_nbytes(product));
    const rooftrace_matmul model = {.m = 3, .n = 24, .k = 512, .activations = ROOFTRACE_F32,
        .weights = ROOFTRACE_BLOCKS(ggml_blck_size(type), ggml_type_size(type))};
    EQUAL(rooftrace_work_cost(rooftrace_matmul_work(&model)).bytes, cost(product).bytes);
    if (ggml_is_quantized(type)) EQUAL(cost(product).precision, ROOFTRACE_INT8);

    tensor rows = ggml_get_rows(c, weights, of(GGML_TYPE_I32, 2, 1, 1));
    EQUAL(cost(rows).bytes, 2 * ggml_row_size(type, 512) + 2 * 4 + ggml_nbytes(rows));
    tensor half = ggml_view_2d(c, weights, 256, 24, weights->nb[1], 0);
    EQUAL(rooftrace_ggml_bytes(half), ggml_nbytes(weights) / 2);
}

static void check_experts(void) {
    tensor experts = of(GGML_TYPE_Q4_K, 256, 10, 8);
    tensor one = ggml_mul_mat_id(c, experts, floats(256, 1, 1), of(GGML_TYPE_I32, 2, 1, 1));
    tensor three = ggml_mul_mat_id(c, experts, floats(256, 1, 3), of(GGML_TYPE_I32, 2, 3, 1));
    const uint64_t expert = ggml_nbytes(experts) / 8, token = 4 * (256 + 2 + 2 * 10);
    EQUAL(cost(one).bytes, 2 * expert + token);
    EQUAL(cost(three).flops, 2 * 3 * 2 * 10 * 256);
    EQUAL(cost(three).bytes, ROOFTRACE_UNKNOWN);
    EQUAL(rooftrace_ggml_cost(&three, 1, 5).bytes, 5 * expert + 3 * token);
}

static void check_attention_and_its_cache(void) {
    tensor keys = of(GGML_TYPE_F16, 64, 256, 2), values = of(GGML_TYPE_F16, 32, 256, 2);
    tensor out = ggml_flash_attn_ext(c, floats(64, 5, 8), keys, values, NULL, 1, 0, 0);
    EQUAL(cost(out).flops, 2 * (64 + 32) * 8 * 5 * 256);
    EQUAL(cost(out).bytes, (64 + 32) * (4 * 5 * 8 + 2 * 256 * 2));

    tensor cache = of(GGML_TYPE_F16, 64, 4096, 1);
    tensor store = ggml_set_rows(c, cache, floats(64, 3, 1), of(GGML_TYPE_I64, 3, 1, 1));
    EQUAL(cost(store).bytes, 3 * (64 * 4 + 8 + 64 * 2));
    EQUAL(cost(ggml_cpy(c, floats(64, 4096, 1), cache)).bytes, 64 * 4096 * (4 + 2));
    EQUAL(cost(ggml_out_prod(c, floats(6, 7, 1), floats(5, 7, 1))).flops, 2 * 5 * 6 * 7);
    EQUAL(cost(ggml_argmax(c, floats(64, 1, 1))).flops, ROOFTRACE_UNKNOWN);
}

static void launch(void) {
    static const struct rocsim_kernel kernel = {.name = "kernel"};
    EQUAL(hipModuleLaunchKernel(rocsim_define_kernel(NULL, &kernel), 1, 1, 1, 64, 1, 1, 0, 0, 0, 0), 0);
}

static void record_fused_nodes(void) {
    tensor in = floats(256, 1, 1);
    tensor gate = ggml_mul_mat(c, of(GGML_TYPE_Q8_0, 256, 96, 1), in);
    tensor up = ggml_mul_mat(c, of(GGML_TYPE_Q8_0, 256, 96, 1), in);
    tensor ffn[] = {gate, up, ggml_swiglu_split(c, gate, up)};
    tensor normed = ggml_rms_norm(c, floats(64, 4, 1), 1e-6f);
    tensor view = ggml_reshape_3d(c, normed, 64, 2, 2);
    tensor norm[] = {normed, view, ggml_mul(c, view, floats(64, 1, 1))};
    ggml_set_name(gate, "gate-0");
    EQUAL(rooftrace_ggml_begin(gate), 0);

    EQUAL(rooftrace_start(NULL), 0);
    EQUAL(rooftrace_ggml_begin(view) | rooftrace_ggml_begin(in) | rooftrace_ggml_begin(NULL), 0);
    uint64_t op = rooftrace_ggml_begin_fused(norm, 3);
    launch();
    rooftrace_op_end(op);
    op = rooftrace_ggml_begin_span(gate);
    launch();
    rooftrace_ggml_end_span(op, ffn, 3);
    EQUAL(hipDeviceSynchronize(), 0);
    EQUAL(rooftrace_finish(), 0);

    const uint64_t bytes = rooftrace_ggml_cost(norm, 3, 0).bytes;
    ggml_set_output(normed);
    EQUAL(rooftrace_ggml_cost(norm, 3, 0).bytes, bytes + ggml_nbytes(normed));
}

int main(void) {
    c = ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
    for (int type = 0; type < GGML_TYPE_COUNT; type++) {
        // Types that were removed keep their numbers.
        if (!ggml_blck_size(type)) continue;
        check_type(type);
        if (ggml_is_quantized(type)) puts(ggml_type_name(type));
    }
    check_experts();
    check_attention_and_its_cache();
    record_fused_nodes();
    return 0;
}
