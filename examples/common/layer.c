#include "layer.h"

#include <hip/hiprtc.h>
#include <stdio.h>
#include <stdlib.h>

// CMake makes this file from kernels.hip.
static const char SOURCE[] = {
#include "kernels.inc"
    0};

void layer_check(int status, const char *call) {
    if (!status) return;
    fprintf(stderr, "%s failed with status %d\n", call, status);
    exit(1);
}

static hipModule_t compile(void) {
    hiprtcProgram program;
    CHECK(hiprtcCreateProgram(&program, SOURCE, "kernels.hip", 0, NULL, NULL));
    CHECK(hiprtcCompileProgram(program, 0, NULL));
    size_t bytes;
    CHECK(hiprtcGetCodeSize(program, &bytes));
    // HIP may read the code for as long as the module is loaded.
    char *code = malloc(bytes);
    CHECK(code == NULL);
    CHECK(hiprtcGetCode(program, code));
    CHECK(hiprtcDestroyProgram(&program));
    hipModule_t module;
    CHECK(hipModuleLoadData(&module, code));
    return module;
}

static float *zeros(size_t count) {
    void *values;
    CHECK(hipMalloc(&values, count * sizeof(float)));
    CHECK(hipMemset(values, 0, count * sizeof(float)));
    return values;
}

struct layer layer_create(void) {
    struct layer layer;
    CHECK(hipStreamCreate(&layer.stream));
    hipModule_t module = compile();
    CHECK(hipModuleGetFunction(&layer.rms_norm, module, "rms_norm"));
    CHECK(hipModuleGetFunction(&layer.matvec, module, "matvec"));
    CHECK(hipModuleGetFunction(&layer.relu, module, "relu"));
    layer.state = zeros(3 * WIDTH + HIDDEN + 2 * WIDTH * HIDDEN);
    layer.normed = layer.state + WIDTH;
    layer.scale = layer.normed + WIDTH;
    layer.hidden = layer.scale + WIDTH;
    layer.up = layer.hidden + HIDDEN;
    layer.down = layer.up + WIDTH * HIDDEN;
    CHECK(hipDeviceSynchronize());
    return layer;
}

static void launch(const struct layer *layer, hipFunction_t kernel, float *out, unsigned results,
                   float *in, int width, float *weights) {
    enum { BLOCK = 64 };
    void *arguments[] = {&out, &in, &weights, &width};
    CHECK(hipModuleLaunchKernel(kernel, results / BLOCK, 1, 1, BLOCK, 1, 1, 0, layer->stream,
                                arguments, NULL));
}

void layer_norm(const struct layer *layer) {
    launch(layer, layer->rms_norm, layer->normed, WIDTH, layer->state, WIDTH, layer->scale);
}

void layer_ffn(const struct layer *layer) {
    launch(layer, layer->matvec, layer->hidden, HIDDEN, layer->normed, WIDTH, layer->up);
    launch(layer, layer->relu, layer->hidden, HIDDEN, layer->hidden, HIDDEN, NULL);
    launch(layer, layer->matvec, layer->state, WIDTH, layer->hidden, HIDDEN, layer->down);
}
