// Catches the first failed allocation, and not the second. With an argument, it throws something else than bad_alloc.
#include <cuda.h>

#include <cstdio>
#include <new>
#include <stdexcept>

static void use_memory(bool throws_bad_alloc) {
    CUdeviceptr address = 0;
    if (cuMemAlloc(&address, 4096) == CUDA_SUCCESS)
        cuMemFree(address);
    else if (throws_bad_alloc)
        throw std::bad_alloc();
    else
        throw std::logic_error("that cannot happen");
}

int main(int argc, char ** /*argv*/) { // NOLINT(bugprone-exception-escape)
    CUcontext context = nullptr;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    try {
        use_memory(true);
    } catch (const std::bad_alloc &) {
        puts("handled");
    }
    use_memory(argc == 1);
}
