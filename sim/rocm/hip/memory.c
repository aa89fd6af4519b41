// GPU memory is host memory. Copies and fills happen at the call, and not again in a graph.
#include <pthread.h>
#include <stdlib.h>

#include "hip.h"

enum { COPY_ENGINE_BYTES = 1 << 20, BLIT_BLOCK = 512, BLIT_BYTES_PER_ITEM = 16 };

static hipFunction_t copy_kernel, fill_kernel;

static void define_kernels(void) {
    static const struct rocsim_kernel copy = {.name = "__amd_rocclr_copyBuffer", .vgprs = 16};
    static const struct rocsim_kernel fill = {.name = "__amd_rocclr_fillBufferAligned", .vgprs = 8};
    copy_kernel = rocsim_define_kernel(NULL, &copy);
    fill_kernel = rocsim_define_kernel(NULL, &fill);
}

static hipError_t blit(hipStream_t stream, hipGraphNodeType type, uint16_t kind, size_t bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, define_kernels);
    uint32_t blocks = MIN((bytes - 1) / (BLIT_BLOCK * BLIT_BYTES_PER_ITEM) + 1, 1024);
    hipFunction_t kernel = type == hipGraphNodeTypeMemcpy ? copy_kernel : fill_kernel;
    struct launch launch = {kernel, {blocks, 1, 1}, {BLIT_BLOCK, 1, 1}, 0, type, NULL, kind, bytes};
    return launch_on(stream, launch);
}

static hipError_t copy_on(hipStream_t stream, struct copy copy) {
    if (!copy.bytes) return hipSuccess;
    if (!copy.to || !copy.from) return hipErrorInvalidValue;
    memmove(copy.to, copy.from, copy.bytes);
    bool crosses_bus =
        copy.direction == hipMemcpyHostToDevice || copy.direction == hipMemcpyDeviceToHost;
    uint16_t kind = !crosses_bus                    ? COMMAND_COPY
        : copy.direction == hipMemcpyHostToDevice ? COMMAND_WRITE
                                                  : COMMAND_READ;
    if (!crosses_bus || copy.bytes < COPY_ENGINE_BYTES || stream->capture)
        return blit(stream, hipGraphNodeTypeMemcpy, kind, copy.bytes);
    struct command command = make_command(kind);
    copy.command_kind = command.kind, copy.command_id = command.id;
    rocsim_copy(stream->queue, copy);
    return hipSuccess;
}

static hipError_t fill_on(hipStream_t stream, void* to, int value, size_t bytes) {
    if (!bytes) return hipSuccess;
    if (!to) return hipErrorInvalidValue;
    memset(to, value, bytes);
    return blit(stream, hipGraphNodeTypeMemset, COMMAND_FILL, bytes);
}

hipError_t hipMalloc(void** pointer, size_t bytes) {
    TRACE_CALL(hipMalloc, { const void* words[1]; }, {pointer});
    BEGIN_CALL(hipMalloc, NULL, { void* pointer; size_t bytes; }, pointer, bytes);
    *pointer = calloc(1, MAX(bytes, 1));
    return end_call(&call, *pointer ? hipSuccess : hipErrorOutOfMemory);
}

hipError_t hipFree(void* pointer) {
    TRACE_CALL(hipFree, { const void* words[1]; }, {pointer});
    BEGIN_CALL(hipFree, NULL, { void* pointer; }, pointer);
    free(pointer);
    return end_call(&call, hipSuccess);
}

static hipError_t copy_and_wait(struct copy copy) {
    TRACE_CALL(hipMemcpy, { const void* words[1]; }, {copy.to});
    BEGIN_CALL(hipMemcpy, NULL, { void* to; const void* from; }, copy.to, copy.from);
    hipStream_t stream = resolve_stream(NULL);
    hipError_t error = copy_on(stream, copy);
    return end_call(&call, error ? error : synchronise(stream));
}

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
    return copy_and_wait((struct copy){kind, to, from, bytes});
}

hipError_t hipMemcpyDtoH(void* to, const void* from, size_t bytes) {
    return copy_and_wait((struct copy){hipMemcpyDeviceToHost, to, from, bytes});
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
    hipStream_t stream) {
    TRACE_CALL(hipMemcpyAsync, { const void* words[1]; }, {to});
    BEGIN_CALL(hipMemcpyAsync, &stream,
        { void* to; const void* from; size_t bytes; hipMemcpyKind kind; void* stream; },
        to, from, bytes, kind, stream);
    return end_call(&call, copy_on(stream, (struct copy){kind, to, from, bytes}));
}

hipError_t hipMemset(void* to, int value, size_t bytes) {
    TRACE_CALL(hipMemset, { const void* words[1]; }, {to});
    BEGIN_CALL(hipMemset, NULL, { void* to; int value; size_t bytes; }, to, value, bytes);
    return end_call(&call, fill_on(resolve_stream(NULL), to, value, bytes));
}

hipError_t hipMemsetAsync(void* to, int value, size_t bytes, hipStream_t stream) {
    TRACE_CALL(hipMemsetAsync, { const void* words[1]; }, {to});
    BEGIN_CALL(hipMemsetAsync, &stream, { void* to; int value; size_t bytes; void* stream; },
        to, value, bytes, stream);
    return end_call(&call, fill_on(stream, to, value, bytes));
}
