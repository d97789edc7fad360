/* usage: holdings WAY    Holds memory in a way that is easy to count wrongly, on a card of 1 GiB, and prints results.
 */
#include "support.h"

#include <dlfcn.h>

static CUstream stream;

static void say(CUresult result) {
    printf("%d ", result);
}

static CUgraphExec graph_that_allocates(size_t size, bool frees) {
    CUdeviceptr address;
    CUgraph graph;
    CUgraphExec exec;
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemAllocAsync(&address, size, stream));
    if (frees)
        MUST(cuMemFreeAsync(address, stream));
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphInstantiateWithFlags(&exec, graph, 0));
    return exec;
}

static void launch_graphs(bool frees) {
    CUdeviceptr address;
    for (int i = 0; i < 2; i++) {
        say(cuGraphLaunch(graph_that_allocates(900 * MiB, frees), stream));
        MUST(cuStreamSynchronize(stream));
    }
    say(cuMemAlloc(&address, 900 * MiB));
}

static void outlive_pools(void) {
    CUmemPoolProps props = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, ON_DEVICE_0};
    CUdeviceptr addresses[3];
    for (int i = 0; i < 3; i++) {
        CUmemoryPool pool;
        if (i == 2)
            MUST(cuMemFreeAsync(addresses[0], stream));
        MUST(cuStreamSynchronize(stream));
        MUST(cuMemPoolCreate(&pool, &props));
        say(cuMemAllocFromPoolAsync(&addresses[i], 900 * MiB, pool, stream));
        MUST(cuStreamSynchronize(stream));
        MUST(cuMemPoolDestroy(pool));
    }
}

static void use_a_stream_of_another_device(void) {
    CUcontext other;
    CUdeviceptr address;
    MUST(cuDevicePrimaryCtxRetain(&other, 1));
    MUST(cuCtxSetCurrent(other));
    say(cuMemAllocAsync(&address, 900 * MiB, stream));
    say(cuMemAlloc(&address, 900 * MiB));
    say(cuMemAllocAsync(&address, 900 * MiB, stream));
}

static void fill_beside_managed_memory(void) {
    CUdeviceptr address;
    MUST(cuMemAllocManaged(&address, 3000 * MiB, CU_MEM_ATTACH_GLOBAL));
    MUST(cuMemAlloc(&address, 700 * MiB));
    say(cuMemAlloc(&address, 700 * MiB));
}

static void waste_half_of_each_block(void) {
    CUdeviceptr address;
    while (cuMemAlloc(&address, MiB + 1) == CUDA_SUCCESS) {
    }
}

/* As that of a green context is, the stream is made by a call that cufault does not see. */
static void misuse_a_stream_from_elsewhere(void) {
    CUresult (*create)(CUstream *, unsigned) = (CUresult(*)(CUstream *, unsigned))dlsym(
        dlopen("libcufault-driver.so", RTLD_LAZY | RTLD_NOLOAD), "cuStreamCreate");
    CUfunction kernel = idle_kernel();
    MUST(create(&stream, 0));
    MUST(launch(kernel, stream));
    say(cuLaunchKernel(kernel, 0, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

static void bind_to_a_multicast_object(void) {
    CUmemGenericAllocationHandle team = 0;
    CUmemGenericAllocationHandle memory;
    MUST(cuMemCreate(&memory, GRAIN, &device_prop, 0));
    say(cuMulticastCreate(&team, &(CUmulticastObjectProp){.numDevices = 2, .size = GRAIN}));
    say(cuMulticastBindMem(team, 0, memory, 0, GRAIN, 0));
}

int main(int argc, char **argv) {
    const char *way = argc > 1 ? argv[1] : "";
    start();
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    if (!strcmp(way, "graphs") || !strcmp(way, "graphs-that-free"))
        launch_graphs(!strcmp(way, "graphs-that-free"));
    if (!strcmp(way, "pools"))
        outlive_pools();
    if (!strcmp(way, "other-device"))
        use_a_stream_of_another_device();
    if (!strcmp(way, "managed"))
        fill_beside_managed_memory();
    if (!strcmp(way, "blocks"))
        waste_half_of_each_block();
    if (!strcmp(way, "unseen-stream"))
        misuse_a_stream_from_elsewhere();
    if (!strcmp(way, "multicast"))
        bind_to_a_multicast_object();
    return 0;
}
