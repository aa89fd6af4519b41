// A toy transformer layer in plain HIP, which the C and C++ examples profile.
#pragma once

#include <hip/hip_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { WIDTH = 64, HIDDEN = 128 };

struct layer {
    hipStream_t stream;
    hipFunction_t rms_norm, matvec, relu;
    float *state, *normed, *hidden, *scale, *up, *down;
};

// Ends the program unless the call gives 0.
#define CHECK(call) layer_check((int)(call), #call)
void layer_check(int status, const char *call);

struct layer layer_create(void);
// One kernel.
void layer_norm(const struct layer *layer);
// Three kernels: the up projection, ReLU and the down projection.
void layer_ffn(const struct layer *layer);

#ifdef __cplusplus
}
#endif
