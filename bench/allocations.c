/* usage: allocations LIVE    Prints the nanoseconds that a call takes while LIVE other allocations exist: cuMemAlloc
 * and cuMemFree, the stream-ordered pair, and the five calls that map memory and give it back. */
#include "core/common/clock.h"
#include "tests/programs/support.h"

static CUstream stream;
static CUdeviceptr reservation;

static int plain(void) {
    CUdeviceptr address;
    MUST(cuMemAlloc(&address, 4096));
    MUST(cuMemFree(address));
    return 2;
}

static int in_stream(void) {
    CUdeviceptr address;
    MUST(cuMemAllocAsync(&address, 4096, stream));
    MUST(cuMemFreeAsync(address, stream));
    return 2;
}

static int mapped(void) {
    CUmemGenericAllocationHandle handle;
    MUST(cuMemCreate(&handle, GRAIN, &device_prop, 0));
    MUST(cuMemMap(reservation, GRAIN, 0, handle, 0));
    MUST(cuMemSetAccess(reservation, GRAIN, &read_write, 1));
    MUST(cuMemUnmap(reservation, GRAIN));
    MUST(cuMemRelease(handle));
    return 5;
}

static double time_calls(int (*round)(void)) {
    long calls = 0;
    round();
    uint64_t began = clock_ns(CLOCK_MONOTONIC);
    while (clock_ns(CLOCK_MONOTONIC) - began < 100 * MILLISECOND)
        for (int i = 0; i < 100; i++)
            calls += round();
    return (double)(clock_ns(CLOCK_MONOTONIC) - began) / (double)calls;
}

int main(int argc, char **argv) {
    CUdeviceptr address;
    start();
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    MUST(cuMemAddressReserve(&reservation, GRAIN, 0, 0, 0));
    for (long live = argc == 2 ? strtol(argv[1], NULL, 10) : 0; live > 0; live--)
        MUST(live % 2 ? cuMemAlloc(&address, 512) : cuMemAllocAsync(&address, 512, stream));
    printf("%.0f %.0f %.0f\n", time_calls(plain), time_calls(in_stream), time_calls(mapped));
    return 0;
}
