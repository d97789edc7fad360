/* usage: holdings WAY    Holds memory in a way that is easy to count wrongly, on a card of 1 GiB, and prints results.
 */
#include "support.h"

#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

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

static void free_without_waiting(void) {
    CUdeviceptr address;
    MUST(cuMemAllocAsync(&address, 700 * MiB, stream));
    MUST(cuMemFreeAsync(address, stream));
    say(cuMemAlloc(&address, 700 * MiB));
    MUST(cuStreamSynchronize(stream));
    say(cuMemAlloc(&address, 700 * MiB));
}

/* Each of these is allowed during a capture, and makes a limit look at the pools. */
static void ask_during_a_capture(void) {
    CUdeviceptr address;
    CUmemGenericAllocationHandle handle;
    CUgraph graph;
    size_t free;
    size_t total;
    MUST(cuMemAllocAsync(&address, 700 * MiB, stream));
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    say(cuMemGetInfo(&free, &total));
    say(cuMemCreate(&handle, 700 * MiB, &device_prop, 0));
    say(cuStreamEndCapture(stream, &graph));
}

static void keep_a_descriptor(void) {
    CUmemAllocationProp prop = device_prop;
    CUmemGenericAllocationHandle handle;
    int descriptor;
    prop.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    MUST(cuMemCreate(&handle, 700 * MiB, &prop, 0));
    MUST(cuMemExportToShareableHandle(&descriptor, handle, prop.requestedHandleTypes, 0));
    MUST(cuMemRelease(handle));
    say(cuMemCreate(&handle, 700 * MiB, &prop, 0));
    close(descriptor);
    say(cuMemCreate(&handle, 700 * MiB, &prop, 0));
}

/* A child exports memory, and frees it once its parent has opened it. */
static void keep_an_import(void) {
    int ends[2];
    CUipcMemHandle token;
    CUdeviceptr address;
    char signal = 0;
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    if (fork() == 0) {
        start();
        MUST(cuMemAlloc(&address, 700 * MiB));
        MUST(cuIpcGetMemHandle(&token, address));
        MUST(send(ends[0], &token, sizeof token, 0) != sizeof token || recv(ends[0], &signal, 1, 0) != 1);
        MUST(cuMemFree(address));
        MUST(send(ends[0], &signal, 1, 0) != 1 || recv(ends[0], &signal, 1, 0) != 1);
        exit(0);
    }
    close(ends[0]);
    start();
    MUST(recv(ends[1], &token, sizeof token, MSG_WAITALL) != sizeof token);
    MUST(cuIpcOpenMemHandle(&address, token, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    MUST(send(ends[1], &signal, 1, 0) != 1 || recv(ends[1], &signal, 1, 0) != 1);
    say(cuMemAlloc(&(CUdeviceptr){0}, 700 * MiB));
    MUST(cuIpcCloseMemHandle(address));
    MUST(send(ends[1], &signal, 1, 0) != 1 || wait(NULL) < 0);
    say(cuMemAlloc(&address, 700 * MiB));
}

/* The stream is made by a call that cufault does not see. */
static void misuse_a_stream_from_elsewhere(void) {
    CUresult (*create)(CUstream *, unsigned) = (CUresult(*)(CUstream *, unsigned))dlsym(
        dlopen("libcufault-driver.so", RTLD_LAZY | RTLD_NOLOAD), "cuStreamCreate");
    CUfunction kernel = idle_kernel();
    MUST(create(&stream, 0));
    MUST(launch(kernel, stream));
    say(cuLaunchKernel(kernel, 0, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

#if CUDA_VERSION < 12010
typedef struct {
    unsigned numDevices;
    size_t size;
    unsigned long long handleTypes, flags;
} CUmulticastObjectProp;

CUresult cuMulticastCreate(CUmemGenericAllocationHandle *team, const CUmulticastObjectProp *prop);
CUresult cuMulticastBindMem(CUmemGenericAllocationHandle team, size_t team_offset, CUmemGenericAllocationHandle memory,
                            size_t offset, size_t size, unsigned long long flags);
#endif

static void bind_to_a_multicast_object(void) {
    CUmemGenericAllocationHandle team = 0;
    CUmemGenericAllocationHandle memory;
    MUST(cuMemCreate(&memory, GRAIN, &device_prop, 0));
    say(cuMulticastCreate(&team, &(CUmulticastObjectProp){.numDevices = 2, .size = GRAIN}));
    say(cuMulticastBindMem(team, 0, memory, 0, GRAIN, 0));
}

int main(int argc, char **argv) {
    const char *way = argc > 1 ? argv[1] : "";
    if (!strcmp(way, "import")) {
        keep_an_import();
        return 0;
    }
    start();
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    if (!strcmp(way, "graphs") || !strcmp(way, "graphs-that-free"))
        launch_graphs(!strcmp(way, "graphs-that-free"));
    if (!strcmp(way, "pools"))
        outlive_pools();
    if (!strcmp(way, "queued-free"))
        free_without_waiting();
    if (!strcmp(way, "capture"))
        ask_during_a_capture();
    if (!strcmp(way, "descriptor"))
        keep_a_descriptor();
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
