/* usage: mishaps SCENE [careless]    What a library can get wrong when one of its steps fails. Each scene is right
 * unless it is told to be careless. A comment marks each line that a sweep must name. */
#include "support.h"
#include "third_party/retrying.h"

#define STEP static __attribute__((noinline))

enum { GIVES_UP = 3, BLOCKS = 4 };

static bool is_careless;
static int status;

STEP void allocate_and_free(void) {
    CUdeviceptr address;
    if (cuMemAlloc(&address, MiB) == CUDA_SUCCESS) /* The last step. */
        MUST(cuMemFree(address));
}

STEP void primes_a_pool(void) {
    CUmemPoolProps props = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, ON_DEVICE_0};
    for (volatile size_t size = 64 * MiB; size; size /= 2) {
        CUmemoryPool pool;
        CUdeviceptr address;
        if (cuMemPoolCreate(&pool, &props) != CUDA_SUCCESS) /* The pool. */
            continue;
        bool is_primed = cuMemAllocFromPoolAsync(&address, size, pool, NULL) == CUDA_SUCCESS;
        if (is_primed)
            MUST(cuMemFreeAsync(address, NULL));
        if (is_primed || !is_careless)
            MUST(cuMemPoolDestroy(pool));
        if (is_primed)
            return;
    }
}

STEP void makes_objects(void) {
    CUstream stream = new_stream(0);
    CUevent event;
    CUgraph graph;
    CUdeviceptr address;
    MUST(cuEventCreate(&event, 0));
    MUST(cuGraphCreate(&graph, 0));
    bool has_memory = cuMemAlloc(&address, MiB) == CUDA_SUCCESS;
    if (has_memory)
        MUST(cuMemFree(address));
    if (has_memory || !is_careless) {
        MUST(cuStreamDestroy(stream));
        MUST(cuEventDestroy(event));
        MUST(cuGraphDestroy(graph));
    }
    allocate_and_free();
}

/* It leaves early and without tidying up, while its stream is in use. */
STEP void leaves_early(void) {
    CUstream stream = new_stream(0);
    CUdeviceptr address;
    MUST(cuStreamSynchronize(stream));
    if (cuMemAlloc(&address, MiB) != CUDA_SUCCESS)
        return;
    MUST(cuMemFree(address));
    MUST(cuStreamDestroy(stream));
}

STEP void maps_blocks(void) {
    CUmemGenericAllocationHandle handles[BLOCKS];
    CUdeviceptr base;
    volatile size_t count = 0;
    MUST(cuMemAddressReserve(&base, BLOCKS * GRAIN, 0, 0, 0));
    for (; count < BLOCKS && cuMemCreate(&handles[count], GRAIN, &device_prop, 0) == CUDA_SUCCESS; count++) {
        MUST(cuMemMap(base + count * GRAIN, GRAIN, 0, handles[count], 0));
        MUST(cuMemSetAccess(base + count * GRAIN, GRAIN, &read_write, 1));
    }
    if (count < BLOCKS && is_careless)
        return;
    if (count == BLOCKS)
        MUST(cuMemsetD8(base, 0, BLOCKS * GRAIN));
    for (size_t i = 0; i < count; i++) {
        MUST(cuMemUnmap(base + i * GRAIN, GRAIN));
        MUST(cuMemRelease(handles[i]));
    }
    MUST(cuMemAddressFree(base, BLOCKS * GRAIN));
}

STEP CUdeviceptr upload(void) {
    static char bytes[64];
    CUdeviceptr address;
    if (cuMemAlloc(&address, MiB) != CUDA_SUCCESS) /* The upload's memory. */
        return 0;
    if (cuMemcpyHtoDAsync(address, bytes, sizeof bytes, NULL) == CUDA_SUCCESS)
        return address;
    if (!is_careless)
        MUST(cuMemFree(address));
    return 0;
}

STEP void uploads(void) {
    CUdeviceptr address = upload();
    if (address)
        MUST(cuMemFree(address));
}

STEP void goes_on_and_reports(void) {
    CUdeviceptr first;
    CUdeviceptr second;
    MUST(cuMemAlloc(&first, MiB)); /* The job's first. */
    bool has_both = cuMemAlloc(&second, MiB) == CUDA_SUCCESS;
    if (has_both)
        MUST(cuMemFree(second));
    if (has_both || !is_careless)
        MUST(cuMemFree(first));
    status = has_both ? 0 : GIVES_UP;
    allocate_and_free();
}

STEP void knows_only_out_of_memory(void) {
    CUdeviceptr address = 0;
    CUresult result = cuMemAlloc(&address, MiB);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return;
    if (result != CUDA_SUCCESS && !is_careless)
        exit(GIVES_UP);
    cuMemsetD8(address, 0, MiB);
    cuMemFree(address);
}

STEP CUevent unchecked_event(void) {
    CUevent event = NULL;
    cuEventCreate(&event, 0); /* Unchecked. */
    return event;
}

STEP void ignores_events(void) {
    cuEventRecord(unchecked_event(), NULL);
    cuEventSynchronize(unchecked_event());
}

STEP void use_other_device(CUcontext other, CUcontext usual) {
    CUdeviceptr address;
    MUST(cuCtxSetCurrent(other)); /* The switch. */
    if (cuMemAlloc(&address, MiB) == CUDA_SUCCESS)
        MUST(cuMemFree(address));
    else if (is_careless)
        return;
    MUST(cuCtxSetCurrent(usual));
}

STEP void switches(void) {
    CUcontext usual;
    CUcontext other;
    MUST(cuCtxGetCurrent(&usual));
    MUST(cuDevicePrimaryCtxRetain(&other, 1));
    use_other_device(other, usual);
    allocate_and_free();
}

STEP void moves_on_purpose(void) {
    CUcontext other;
    CUdeviceptr address;
    MUST(cuDevicePrimaryCtxRetain(&other, 1));
    if (cuMemAlloc(&address, MiB) == CUDA_SUCCESS)
        MUST(cuMemFree(address));
    else
        MUST(cuCtxSetCurrent(other));
    allocate_and_free();
}

STEP void calls_vendored_code(void) {
    CUdeviceptr address;
    if (allocate_twice(&address) == CUDA_SUCCESS) /* Into vendored code. */
        MUST(cuMemFree(address));
    else
        status = GIVES_UP;
}

STEP void calls_a_vendored_macro(void) {
    CUdeviceptr address;
    if (allocates_twice_on_one_line(&address))
        MUST(cuMemFree(address));
    else
        status = GIVES_UP;
}

STEP void has_like_sites(void) {
    allocate_and_free(); /* One caller. */
    allocate_and_free(); /* Another caller. */
    puts("done");
}

STEP void always_has_the_last_word(void) {
    CUdeviceptr address;
    status = cuMemAlloc(&address, MiB) == CUDA_SUCCESS ? 0 : GIVES_UP;
    printf("%sYOU HAVE 1 DISABLED TEST\n", status ? "no room\n" : "");
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"pool", primes_a_pool},
                  {"objects", makes_objects},
                  {"leaves-early", leaves_early},
                  {"blocks", maps_blocks},
                  {"uploads", uploads},
                  {"reports", goes_on_and_reports},
                  {"only-oom", knows_only_out_of_memory},
                  {"switches", switches},
                  {"moves", moves_on_purpose},
                  {"events", ignores_events},
                  {"vendored", calls_vendored_code},
                  {"vendored-macro", calls_a_vendored_macro},
                  {"like-sites", has_like_sites},
                  {"last-word", always_has_the_last_word}};
    is_careless = argc > 2;
    start();
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++) {
        if (!strcmp(argv[1], scenes[i].name)) {
            scenes[i].play();
            return status;
        }
    }
    return 2;
}
