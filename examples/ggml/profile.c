// Profiles a GGUF model by ggml op, through llama.cpp's public API alone.
//
// The scheduler's callback makes each node run by itself, so there is no fusion and no HIP graph.
// To measure with those, put the ops into the backend: see docs/ggml.md.
#define _POSIX_C_SOURCE 200809L
#include <llama.h>
#include <rooftrace_ggml.h>
#include <stdio.h>
#include <stdlib.h>

static _Noreturn void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static void *allocate(size_t count, size_t bytes_each) {
    void *memory = calloc(count, bytes_each);
    if (!memory) fail("out of memory");
    return memory;
}

// The router's choices are a view, with a row for each token.
static uint64_t routed_experts(const struct ggml_tensor *ids) {
    int32_t *chosen = allocate(ggml_nelements(ids), sizeof *chosen);
    for (int64_t token = 0; token < ids->ne[1]; token++)
        ggml_backend_tensor_get(ids, chosen + token * ids->ne[0], token * ids->nb[1],
                                ids->ne[0] * sizeof *chosen);
    const uint64_t routed = rooftrace_distinct_experts(chosen, ggml_nelements(ids));
    free(chosen);
    return routed;
}

// An op for such a node would credit the GPU with work that it never did.
static bool bypasses_gpu(const struct ggml_tensor *node) {
    if (!(node->flags & GGML_TENSOR_FLAG_COMPUTE)) return true;
    return node->buffer && ggml_backend_buffer_is_host(node->buffer) && llama_supports_gpu_offload();
}

// It is asked before each node. If it says yes, it is called again once that node has run.
static bool on_node(struct ggml_tensor *node, bool ask, void *data) {
    uint64_t *op = data;
    if (ask) return !bypasses_gpu(node) && (*op = rooftrace_ggml_begin(node)) != 0;
    if (node->op == GGML_OP_MUL_MAT_ID)
        rooftrace_op_set_cost(*op, rooftrace_ggml_cost(&node, 1, routed_experts(node->src[2])));
    rooftrace_op_end(*op);
    return true;
}

static void log_errors(enum ggml_log_level level, const char *text, void *data) {
    (void)data;
    if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

static int token_count(const char *text) {
    char *rest;
    const long count = strtol(text, &rest, 10);
    if (rest == text || *rest || count < 0 || count > 1 << 20)
        fail("a count of tokens must be a number from 0 to 1048576");
    return (int)count;
}

// As in llama-bench, the tokens mean nothing.
static void decode(struct llama_context *context, int count) {
    const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
    llama_token *tokens = allocate(count, sizeof *tokens);
    for (int i = 0; i < count; i++) tokens[i] = rand() % vocabulary;
    if (llama_decode(context, llama_batch_get_one(tokens, count))) fail("llama_decode failed");
    llama_synchronize(context);
    free(tokens);
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 4) fail("usage: profile-gguf MODEL.gguf [PROMPT_TOKENS [NEW_TOKENS]]");
    const int prompt_tokens = argc > 2 ? token_count(argv[2]) : 128;
    const int new_tokens = argc > 3 ? token_count(argv[3]) : 16;
    if (prompt_tokens + new_tokens == 0) fail("ask for at least one token");

    // The backend would otherwise make a graph of each node.
    setenv("GGML_CUDA_DISABLE_GRAPHS", "1", 1);
    // Before the backends load, since that is when ggml first calls HIP.
    if (rooftrace_start(NULL)) fail(rooftrace_last_error());
    llama_log_set(log_errors, NULL);
    ggml_backend_load_all();

    struct llama_model_params model_options = llama_model_default_params();
    model_options.n_gpu_layers = 999;
    struct llama_model *model = llama_model_load_from_file(argv[1], model_options);
    if (!model) fail("the model could not be loaded");

    uint64_t op = 0;
    struct llama_context_params options = llama_context_default_params();
    options.n_ctx = options.n_batch = prompt_tokens + new_tokens;
    options.cb_eval = on_node;
    options.cb_eval_user_data = &op;
    struct llama_context *context = llama_init_from_model(model, options);
    if (!context) fail("the context could not be made");

    rooftrace_reset();  // Loading is not part of it.
    rooftrace_set_phase("prefill");
    if (prompt_tokens) decode(context, prompt_tokens);
    rooftrace_set_phase("decode");
    for (int i = 0; i < new_tokens; i++) decode(context, 1);

    rooftrace_summary *summary;
    if (rooftrace_finish() || rooftrace_summary_read(&summary)) fail(rooftrace_last_error());
    printf("%s\ntrace: %s\n", summary->table, summary->trace);
    rooftrace_summary_free(summary);
    llama_free(context);
    llama_model_free(model);
    return 0;
}
