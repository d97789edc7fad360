/* usage: retrier WAY    Maps one chunk. The way "right" rolls back, pauses and retries, and so do those that
 * begin with "steady"; each other way has one flaw. */
#include "support.h"

#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static const char *way;

static bool is(const char *name) {
    return !strcmp(way, name);
}

static CUresult add_chunk(CUdeviceptr address, CUmemGenericAllocationHandle *handle) {
    MUST(cuMemCreate(handle, GRAIN, &device_prop, 0));
    MUST(cuMemMap(address, GRAIN, 0, *handle, 0));
    CUresult result = cuMemSetAccess(address, GRAIN, &read_write, 1);
    if (result != CUDA_SUCCESS)
        MUST(cuMemUnmap(address, GRAIN));
    if (result != CUDA_SUCCESS && !is("leaks-handle"))
        MUST(cuMemRelease(*handle));
    return result;
}

static long now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void pause_after(unsigned attempt) {
    if (is("steady-spin") || is("steady-naps")) {
        for (long deadline = now_us() + 30000; now_us() < deadline;)
            if (is("steady-naps"))
                usleep(1000);
    } else if (is("shrinking-pause")) {
        usleep(400000 >> 3 * attempt);
    } else if (is("halving-pause")) {
        usleep(32000 >> attempt);
    } else if (is("halving-long-pause")) {
        usleep(192000 >> attempt);
    } else if (is("steady-short") || is("endless")) {
        usleep(1100);
    } else if (!is("no-pause")) {
        usleep(is("steady") ? 10000 : 20000 << attempt);
    }
}

static bool tries_again(unsigned attempt) {
    if (is("crashes")) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        raise(SIGKILL);
    }
    if (is("no-retry") || (attempt == 4 && !is("endless")))
        return false;
    pause_after(attempt);
    return true;
}

int main(int argc, char **argv) {
    CUdeviceptr address;
    CUmemGenericAllocationHandle handle;
    CUresult result;
    way = argc > 1 ? argv[1] : "right";
    start();
    MUST(cuMemAddressReserve(&address, GRAIN, 0, 0, 0));
    for (unsigned attempt = 0; (result = add_chunk(address, &handle)) != CUDA_SUCCESS && tries_again(attempt);)
        attempt++;
    if (result == CUDA_SUCCESS) {
        MUST(cuMemUnmap(address, GRAIN));
        MUST(cuMemRelease(handle));
    }
    MUST(cuMemAddressFree(address, GRAIN));
    return 0;
}
