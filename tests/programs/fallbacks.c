/* usage: fallbacks WAY    Ways of going on after an allocation has failed. */
#include "support.h"

enum { ROUNDS = 10 };

static CUdeviceptr from_pool_or_plain(void) {
    CUdeviceptr address;
    if (cuMemAllocAsync(&address, MiB, NULL) != CUDA_SUCCESS)
        MUST(cuMemAlloc(&address, MiB));
    return address;
}

static void keep_each(void) {
    CUdeviceptr addresses[ROUNDS];
    for (int i = 0; i < ROUNDS; i++)
        addresses[i] = from_pool_or_plain();
    for (int i = 0; i < ROUNDS; i++)
        MUST(cuMemFree(addresses[i]));
}

static void free_each(void) {
    for (int i = 0; i < ROUNDS; i++)
        MUST(cuMemFree(from_pool_or_plain()));
}

/* Whatever it is refused, it does in a buffer that it already has. */
static void use_a_spare(void) {
    CUdeviceptr spare;
    CUdeviceptr address;
    MUST(cuMemAlloc(&spare, MiB));
    for (int i = 0; i < ROUNDS; i++)
        MUST(cuMemsetD8Async(cuMemAllocAsync(&address, MiB, NULL) == CUDA_SUCCESS ? address : spare, 0, MiB, NULL));
    MUST(cuMemFree(spare));
}

static void only_ask_again(void) {
    CUdeviceptr address;
    for (int i = 0; i < 20 * ROUNDS && cuMemAllocAsync(&address, MiB, NULL) != CUDA_SUCCESS; i++) {
    }
}

/* As PyTorch does, it asks for a fabric handle, and takes a refusal for a no. */
static int probe_for_fabric(bool does_without) {
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp prop = device_prop;
    prop.requestedHandleTypes = (CUmemAllocationHandleType)8; /* FABRIC, which CUDA 12.0 lacks. */
    CUresult answer = cuMemCreate(&handle, GRAIN, &prop, 0);
    printf("%d\n", answer);
    if (answer != CUDA_SUCCESS) {
        if (!does_without)
            return 1;
        MUST(cuMemCreate(&handle, GRAIN, &device_prop, 0));
    }
    MUST(cuMemRelease(handle));
    return 0;
}

/* Unlike the runtime's first attempt, this one is the program's own. */
static void forget_the_context(CUcontext context) {
    CUdeviceptr address;
    MUST(cuCtxSetCurrent(NULL));
    for (int i = 0; i < 3; i++) {
        printf("%d\n", cuMemAllocAsync(&address, MiB, NULL));
        MUST(cuCtxSetCurrent(context));
    }
}

int main(int argc, char **argv) {
    const char *way = argc > 1 ? argv[1] : "";
    CUcontext context = start();
    if (!strcmp(way, "keep"))
        keep_each();
    if (!strcmp(way, "free"))
        free_each();
    if (!strcmp(way, "spare"))
        use_a_spare();
    if (!strcmp(way, "none"))
        only_ask_again();
    if (!strcmp(way, "no-context"))
        forget_the_context(context);
    return strstr(way, "fabric") ? probe_for_fabric(!strcmp(way, "fabric")) : 0;
}
