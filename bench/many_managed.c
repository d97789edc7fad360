/* usage: many_managed COUNT    Prints the nanoseconds of a managed allocation, and then of a launch and its wait. */
#include "core/common/clock.h"
#include "tests/programs/support.h"

int main(int argc, char **argv) {
    enum { LAUNCHES = 100 };
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    CUdeviceptr memory;
    start();
    CUfunction kernel = idle_kernel();
    uint64_t began = clock_ns(CLOCK_MONOTONIC);
    for (long i = 0; i < count; i++)
        MUST(cuMemAllocManaged(&memory, 4096, CU_MEM_ATTACH_GLOBAL));
    uint64_t allocated = clock_ns(CLOCK_MONOTONIC);
    for (int i = 0; i < LAUNCHES; i++) {
        MUST(launch(kernel, NULL));
        MUST(cuCtxSynchronize());
    }
    printf("%.0f %.0f\n", (double)(allocated - began) / (double)count,
           (double)(clock_ns(CLOCK_MONOTONIC) - allocated) / LAUNCHES);
    return EXIT_SUCCESS;
}
