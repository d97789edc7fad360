/* usage: races CASE [mended]    Leaves out a wait, unless it is mended, and ends with 3 if that gave wrong bytes.
 * The cases from `captures` on have no mistake, and print what they see. */
#include "support.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

enum { SIZE = 4096, WRONG_BYTES = 3, ROUNDS = 6 };

static bool is_mended;
static CUstream stream;
static CUdeviceptr device;
static char *pinned;

static void fill_device(char value) {
    memset(pinned, value, SIZE);
    MUST(cuMemcpyHtoD(device, pinned, SIZE));
    memset(pinned, 0, SIZE);
}

/* The mistake: trusting that an idle GPU is done by then. */
static void wait_or_pause(CUstream awaited) {
    if (is_mended)
        MUST(cuStreamSynchronize(awaited));
    else
        usleep(50 * 1000);
}

static int read_early(CUstream used) {
    fill_device(7);
    MUST(cuMemcpyDtoHAsync(pinned, device, SIZE, used));
    wait_or_pause(used);
    return pinned[0] == 7 ? 0 : WRONG_BYTES;
}

static int refill_early(void) {
    for (int round = 1; round <= ROUNDS; round++) {
        char arrived;
        pinned[0] = (char)round;
        MUST(cuMemcpyHtoDAsync(device, pinned, SIZE, stream));
        if (is_mended)
            MUST(cuStreamSynchronize(stream));
        pinned[0] = 0;
        MUST(cuStreamSynchronize(stream));
        MUST(cuMemcpyDtoH(&arrived, device, 1));
        if (arrived != round)
            return WRONG_BYTES;
    }
    return 0;
}

static int overtake_in_other_stream(void) {
    CUstream reader = new_stream(CU_STREAM_NON_BLOCKING);
    fill_device(1);
    MUST(cuMemsetD8Async(device, 2, SIZE, stream));
    wait_or_pause(stream);
    MUST(cuMemcpyDtoHAsync(pinned, device, SIZE, reader));
    MUST(cuStreamSynchronize(reader));
    return pinned[0] == 2 ? 0 : WRONG_BYTES;
}

static void fill_slowly(void *unused) {
    (void)unused;
    usleep(20 * 1000);
    pinned[0] = 7;
}

/* This one goes wrong without any help, and has other work that is not to blame. */
static int read_at_once(void) {
    fill_device(0);
    MUST(cuMemsetD8Async(device, 2, SIZE, stream));
    MUST(cuStreamSynchronize(stream));
    MUST(cuLaunchHostFunc(stream, fill_slowly, NULL));
    return *(volatile char *)pinned == 7 ? 0 : WRONG_BYTES;
}

static void await_host(void *semaphore) {
    sem_wait(semaphore);
}

/* Its work cannot finish before the calls that queued it have returned. What follows that can again. */
static int release_later(void) {
    sem_t released;
    sem_init(&released, 0, 0);
    MUST(cuLaunchHostFunc(stream, await_host, &released));
    for (int i = 0; i < 400; i++)
        MUST(cuMemsetD8Async(device, 2, SIZE, stream));
    sem_post(&released);
    MUST(cuStreamSynchronize(stream));
    return read_at_once();
}

/* Another thread's capture makes a poll illegal here, and is broken by one. */
static void *set_beside_capture(void *context) {
    MUST(cuCtxSetCurrent(context));
    MUST(cuMemsetD8Async(device, 2, SIZE, stream));
    return NULL;
}

static int capture_beside_work(CUcontext context) {
    CUgraph graph;
    pthread_t other;
    CUstream capturing = new_stream(CU_STREAM_NON_BLOCKING);
    MUST(cuStreamBeginCapture(capturing, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemsetD8Async(device, 1, SIZE, capturing));
    pthread_create(&other, NULL, set_beside_capture, context);
    pthread_join(other, NULL);
    MUST(cuStreamEndCapture(capturing, &graph));
    return 0;
}

/* Prints the nodes of a captured graph, and then polls the launch of its clone. */
static int launch_graph(void) {
    CUgraph graph;
    CUgraph clone;
    CUgraphExec executable;
    size_t nodes = 0;
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemsetD8Async(device, 1, SIZE, stream));
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphGetNodes(graph, NULL, &nodes));
    MUST(cuGraphClone(&clone, graph));
    MUST(cuGraphDestroy(graph));
    MUST(cuGraphInstantiateWithFlags(&executable, clone, 0));
    MUST(cuGraphLaunch(executable, stream));
    printf("%zu %d\n", nodes, cuStreamQuery(stream));
    return 0;
}

/* The second launch comes after the first, and so after the memset. */
static int launch_twice(void) {
    CUgraph graph;
    CUgraphExec executable;
    CUstream second = new_stream(CU_STREAM_NON_BLOCKING);
    fill_device(1);
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemcpyDtoHAsync(pinned, device, 1, stream));
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphInstantiateWithFlags(&executable, graph, 0));
    MUST(cuMemsetD8Async(device, 2, SIZE, stream));
    MUST(cuGraphLaunch(executable, stream));
    MUST(cuGraphLaunch(executable, second));
    MUST(cuStreamSynchronize(second));
    printf("%d\n", pinned[0]);
    return 0;
}

/* Past the end of its memory; then without a context; and then in the legacy stream beside a blocking one's capture. */
static int make_failing_calls(CUcontext context) {
    CUgraph graph;
    printf("%d ", cuMemsetD8Async(device, 0, 64 * MiB, stream));
    MUST(cuStreamSynchronize(stream));
    MUST(cuCtxSetCurrent(NULL));
    printf("%d ", cuMemsetD8Async(device, 0, SIZE, NULL));
    MUST(cuCtxSetCurrent(context));
    CUstream blocking = new_stream(CU_STREAM_DEFAULT);
    MUST(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_GLOBAL));
    printf("%d ", cuMemsetD8Async(device, 0, SIZE, NULL));
    printf("%d\n", cuStreamEndCapture(blocking, &graph));
    MUST(cuCtxSynchronize());
    return 0;
}

static int copy_to_managed(void) {
    CUdeviceptr managed;
    MUST(cuMemAllocManaged(&managed, SIZE, CU_MEM_ATTACH_GLOBAL));
    fill_device(7);
    MUST(cuMemcpyDtoDAsync(managed, device, SIZE, stream));
    MUST(cuStreamSynchronize(stream));
    printf("%d\n", *(char *)managed);
    return 0;
}

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "";
    is_mended = argc > 2 && !strcmp(argv[2], "mended");
    CUcontext context = start();
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    MUST(cuMemAlloc(&device, SIZE));
    MUST(cuMemAllocHost((void **)&pinned, SIZE));
    if (!strcmp(name, "read"))
        return read_early(stream);
    if (!strcmp(name, "read-default"))
        return read_early(NULL);
    if (!strcmp(name, "refill"))
        return refill_early();
    if (!strcmp(name, "streams"))
        return overtake_in_other_stream();
    if (!strcmp(name, "at-once"))
        return read_at_once();
    if (!strcmp(name, "released"))
        return release_later();
    if (!strcmp(name, "captures"))
        return capture_beside_work(context);
    if (!strcmp(name, "graph"))
        return launch_graph();
    if (!strcmp(name, "twice"))
        return launch_twice();
    if (!strcmp(name, "failing"))
        return make_failing_calls(context);
    if (!strcmp(name, "managed"))
        return copy_to_managed();
    fprintf(stderr, "unknown case '%s'\n", name);
    return 99;
}
