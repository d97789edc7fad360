/* usage: call_loop hooked|unhooked THREADS FRAMES CALLS    Prints the nanoseconds that a call takes each thread.
 *
 * The calls are among the driver's cheapest and take no lock in it, so that what a tool adds stands out. */
#include "core/common/clock.h"
#include "tests/programs/support.h"

#include <execinfo.h>
#include <pthread.h>

static CUcontext context;
static bool is_hooked;
static long frames, calls;
static pthread_barrier_t together;

static __attribute__((noinline)) double time_calls(long count) {
    int value;
    uint64_t began = clock_ns(CLOCK_MONOTONIC);
    for (long i = 0; i < count; i++)
        MUST(is_hooked ? cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0) : cuCtxGetDevice(&value));
    return (double)(clock_ns(CLOCK_MONOTONIC) - began) / (double)count;
}

static __attribute__((noinline)) void descend(double *cost) {
    void *addresses[256];
    if (backtrace(addresses, 256) + 1 < frames) {
        descend(cost);
        __asm__ volatile(""); /* Not a tail call. */
        return;
    }
    time_calls(2000);
    pthread_barrier_wait(&together);
    *cost = time_calls(calls);
}

static void *run_thread(void *cost) {
    MUST(cuCtxSetCurrent(context));
    descend(cost);
    return NULL;
}

int main(int argc, char **argv) {
    enum { MOST_THREADS = 64 };
    long count = argc == 5 ? strtol(argv[2], NULL, 10) : 0;
    if (count < 1 || count > MOST_THREADS)
        return EXIT_FAILURE;
    is_hooked = !strcmp(argv[1], "hooked");
    frames = strtol(argv[3], NULL, 10);
    calls = strtol(argv[4], NULL, 10);
    context = start();
    pthread_t threads[MOST_THREADS];
    double costs[MOST_THREADS];
    double sum = 0;
    pthread_barrier_init(&together, NULL, (unsigned)count);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run_thread, &costs[i]);
    for (long i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        sum += costs[i];
    }
    printf("%.1f\n", sum / (double)count);
    return 0;
}
