// Writes a llama model of one layer, with a mixture of four experts, as tiny.gguf.
#include <ggml.h>
#include <gguf.h>
#include <stdlib.h>

enum { EMBED = 64, FFN = 96, VOCABULARY = 32, EXPERTS = 4 };
static struct ggml_context *tensors;
static struct gguf_context *file;

static void add(const char *name, int64_t ne0, int64_t ne1, int64_t ne2) {
    struct ggml_tensor *tensor = ggml_new_tensor_3d(tensors, GGML_TYPE_F32, ne0, ne1, ne2);
    for (int64_t i = 0; i < ggml_nelements(tensor); i++)
        ((float *)tensor->data)[i] = (rand() % 201 - 100) / 1000.0f;
    gguf_add_tensor(file, ggml_set_name(tensor, name));
}

int main(void) {
    tensors = ggml_init((struct ggml_init_params){.mem_size = 1 << 20});
    file = gguf_init_empty();
    gguf_set_val_str(file, "general.architecture", "llama");
    gguf_set_val_str(file, "tokenizer.ggml.model", "none");
    gguf_set_val_u32(file, "llama.vocab_size", VOCABULARY);
    gguf_set_val_u32(file, "llama.context_length", 256);
    gguf_set_val_u32(file, "llama.block_count", 1);
    gguf_set_val_u32(file, "llama.embedding_length", EMBED);
    gguf_set_val_u32(file, "llama.feed_forward_length", FFN);
    gguf_set_val_u32(file, "llama.attention.head_count", 1);
    gguf_set_val_u32(file, "llama.expert_count", EXPERTS);
    gguf_set_val_u32(file, "llama.expert_used_count", 2);
    gguf_set_val_f32(file, "llama.attention.layer_norm_rms_epsilon", 1e-5f);
    add("token_embd.weight", EMBED, VOCABULARY, 1);
    add("output.weight", EMBED, VOCABULARY, 1);
    add("output_norm.weight", EMBED, 1, 1);
    add("blk.0.attn_norm.weight", EMBED, 1, 1);
    add("blk.0.attn_q.weight", EMBED, EMBED, 1);
    add("blk.0.attn_k.weight", EMBED, EMBED, 1);
    add("blk.0.attn_v.weight", EMBED, EMBED, 1);
    add("blk.0.attn_output.weight", EMBED, EMBED, 1);
    add("blk.0.ffn_norm.weight", EMBED, 1, 1);
    add("blk.0.ffn_gate_inp.weight", EMBED, EXPERTS, 1);
    add("blk.0.ffn_gate_exps.weight", EMBED, FFN, EXPERTS);
    add("blk.0.ffn_up_exps.weight", EMBED, FFN, EXPERTS);
    add("blk.0.ffn_down_exps.weight", FFN, EMBED, EXPERTS);
    return !gguf_write_to_file(file, "tiny.gguf", false);
}
