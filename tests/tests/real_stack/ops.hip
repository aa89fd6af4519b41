// Launches one kernel under many ops. An op named N launches N workgroups, so that each record
// shows which op it belongs to.
//   ops threads | forked
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

extern "C" int roctxRangePushA(const char*);
extern "C" int roctxRangePop();
extern "C" __global__ void work() {}

static void check(hipError_t error) {
    if (error == hipSuccess) return;
    fprintf(stderr, "%s\n", hipGetErrorString(error));
    exit(1);
}

static void launch(int op, hipStream_t stream) {
    roctxRangePushA(std::to_string(op).c_str());
    work<<<op, 1, 0, stream>>>();
    roctxRangePop();
}

// More streams than HIP has hardware queues, so threads share them.
static void threads() {
    constexpr int THREADS = 4, STREAMS = 12, ROUNDS = 25;
    hipStream_t streams[STREAMS];
    for (auto& stream : streams) check(hipStreamCreate(&stream));
    std::vector<std::thread> workers;
    for (int first = 0; first < THREADS; first++)
        workers.emplace_back([&, first] {
            for (int round = 0; round < ROUNDS; round++)
                for (int i = first; i < STREAMS; i += THREADS) launch(i + 1, streams[i]);
        });
    for (auto& worker : workers) worker.join();
}

static void forked() {
    constexpr int BYTES = 256;
    char *from, *to;
    hipStream_t trunk, branch;
    hipEvent_t fork, join;
    check(hipMalloc(&from, BYTES));
    check(hipMalloc(&to, BYTES));
    for (auto stream : {&trunk, &branch}) check(hipStreamCreate(stream));
    for (auto event : {&fork, &join}) check(hipEventCreate(event));

    check(hipStreamBeginCapture(trunk, hipStreamCaptureModeThreadLocal));
    launch(1, trunk);
    check(hipEventRecord(fork, trunk));
    check(hipStreamWaitEvent(branch, fork, 0));
    check(hipMemsetAsync(from, 1, BYTES, branch));
    launch(2, branch);
    launch(3, trunk);
    check(hipMemcpyAsync(to, from, BYTES, hipMemcpyDeviceToDevice, branch));
    launch(4, branch);
    launch(5, trunk);
    check(hipEventRecord(join, branch));
    check(hipStreamWaitEvent(trunk, join, 0));
    launch(6, trunk);
    hipGraph_t graph;
    hipGraphExec_t replay;
    check(hipStreamEndCapture(trunk, &graph));
    check(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
    check(hipGraphLaunch(replay, trunk));
}

int main(int argc, char** argv) {
    argc > 1 && std::string(argv[1]) == "forked" ? forked() : threads();
    check(hipDeviceSynchronize());
}
