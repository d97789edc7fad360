/* usage: registered kernel|copy|batch [device-pointer|allocated]    Gives the GPU registered host memory. */
#include "support.h"

#define PTX ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry _Z5writePc(.param .u64 to){ret;}"

int main(int argc, char **argv) {
    const char *cure = argc > 2 ? argv[2] : "";
    int is_same;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr source;
    static _Alignas(65536) char own[65536];
    void *host = own;
    start();
    MUST(cuDeviceGetAttribute(&is_same, CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 0));
    printf("%d\n", is_same);
    MUST(cuMemAlloc(&source, MiB));
    if (!strcmp(cure, "allocated"))
        MUST(cuMemHostAlloc(&host, sizeof own, CU_MEMHOSTALLOC_DEVICEMAP));
    else
        MUST(cuMemHostRegister(host, sizeof own, CU_MEMHOSTREGISTER_DEVICEMAP));
    CUdeviceptr target = (CUdeviceptr)host;
    if (!strcmp(cure, "device-pointer"))
        MUST(cuMemHostGetDevicePointer(&target, host, 0));
    target += 64;
    if (!strcmp(argv[1], "kernel")) {
        MUST(cuModuleLoadData(&module, PTX));
        MUST(cuModuleGetFunction(&kernel, module, "_Z5writePc"));
        MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&target}, NULL));
    } else if (!strcmp(argv[1], "copy")) {
        MUST(cuMemcpyAsync(target, source, 64, NULL));
    } else {
#if CUDA_VERSION >= 13000
        CUmemcpyAttributes in_order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
        MUST(cuMemcpyBatchAsync(&target, &source, &(size_t){64}, 1, &in_order, &(size_t){0}, 1, new_stream(0)));
#else
        puts("no batches");
#endif
    }
    MUST(cuCtxSynchronize());
    return 0;
}
