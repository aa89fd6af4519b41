// Knows nothing of rooftrace. Either of these records its kernels:
//
//     rooftrace run -- build/plain
//     LD_PRELOAD=PREFIX/lib/librooftrace_preload.so build/plain
#include "layer.h"

int main(void) {
    struct layer layer = layer_create();
    for (int i = 0; i < 3; i++) {
        layer_norm(&layer);
        layer_ffn(&layer);
    }
    CHECK(hipDeviceSynchronize());
    return 0;
}
