/* usage: many_streams COUNT    Each stream waits for the one before it, and only at the end are they synchronized. */
#include "tests/programs/support.h"

int main(int argc, char **argv) {
    size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    CUstream *streams = calloc(count, sizeof(CUstream));
    CUevent previous = NULL;
    CUdeviceptr memory;
    start();
    MUST(cuMemAlloc(&memory, 64));
    for (size_t i = 0; i < count; i++) {
        streams[i] = new_stream(CU_STREAM_DEFAULT);
        if (previous)
            MUST(cuStreamWaitEvent(streams[i], previous, 0));
        MUST(cuMemsetD8Async(memory, 0, 64, streams[i]));
        MUST(cuEventCreate(&previous, 0));
        MUST(cuEventRecord(previous, streams[i]));
    }
    for (size_t i = 0; i < count; i++)
        MUST(cuStreamSynchronize(streams[i]));
    free(streams);
    return EXIT_SUCCESS;
}
