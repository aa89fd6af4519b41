// The examples' kernels, which HIPRTC compiles when they start. A thread makes one result.

extern "C" __global__ void rms_norm(float *out, const float *in, const float *weights, int width) {
    float sum = 0;
    for (int i = 0; i < width; i++) sum += in[i] * in[i];
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    out[at] = in[at] * weights[at] / __builtin_sqrtf(sum / width + 1e-6f);
}

extern "C" __global__ void matvec(float *out, const float *in, const float *weights, int width) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int i = 0; i < width; i++) sum += weights[row * width + i] * in[i];
    out[row] = sum;
}

extern "C" __global__ void relu(float *out, const float *in, const float *, int) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    out[at] = in[at] > 0 ? in[at] : 0;
}
