// Uses the GPU as an interpreter does: through libraries that it opens privately, by path.
//   host HIP_LIBRARY [PLUGIN]
// It launches three kernels, calls the plugin, and lists the files that it has mapped.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void* function(const char* path, const char* name) {
    void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void* address = library ? dlsym(library, name) : NULL;
    if (address) return address;
    fprintf(stderr, "%s\n", dlerror());
    exit(1);
}

int main(int argc, char** argv) {
    int (*allocate)(void**, size_t) = function(argv[1], "hipMalloc");
    int (*fill)(void*, int, size_t) = function(argv[1], "hipMemset");
    int (*synchronise)(void) = function(argv[1], "hipDeviceSynchronize");
    void* memory;
    if (allocate(&memory, 64)) return 2;
    for (int i = 0; i < 3; i++) fill(memory, i, 64);
    synchronise();
    if (argc > 2) printf("plugin got %s\n", ((const char* (*)(void))function(argv[2], "plugin"))());

    char line[8192];
    FILE* maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strchr(line, '/')) printf("mapped %s", strchr(line, '/'));
    return 0;
}
