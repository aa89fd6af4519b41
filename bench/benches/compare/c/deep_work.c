// Does a fixed amount of arithmetic 50 calls and 50 KiB deep, and writes its CPU seconds to a file.
#include <stdio.h>
#include <time.h>

#include "rocsim.h"

__attribute__((noinline)) static unsigned long work(int depth) {
    volatile char frame[1024];
    frame[0] = depth;
    if (depth) return work(depth - 1) + frame[0];
    unsigned long value = frame[0] + 1;
    for (long i = 0; i < 1000000; i++) value = (value ^ value >> 7) * 0x9e3779b97f4a7c15;
    return value;
}

int main(int count, char** words) {
    void* memory;
    if (count < 2 || hipMalloc(&memory, 64)) return 1;
    for (int step = 0; step < 500; step++)
        if (hipMemset(memory, work(50), 64)) return 1;
    hipDeviceSynchronize();
    fprintf(fopen(words[1], "w"), "%f", (double)clock() / CLOCKS_PER_SEC);
}
