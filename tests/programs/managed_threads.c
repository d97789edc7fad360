/* usage: managed_threads SCENE [CURE]
 *
 * One thread gives the GPU work, and another updates a managed buffer of its own. Nothing lines the two up. The cures
 * are lock, join, attach-host and attach-stream. */
#include "support.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

typedef enum { MEMSET, LAUNCH, COPY } Work;

typedef struct {
    const char *name;
    Work work;
    int rounds;
    useconds_t workers_pause, readers_pause;
    bool reader_waits;       /* For the whole GPU, after each update. */
    int readers_first_round; /* It only polls until the worker has done that many. */
    bool reader_is_told;     /* Once the work has started, as if that were enough. */
} Scene;

static const Scene scenes[] = {{"memset", MEMSET, 10, 10000, 10000, .reader_waits = true},
                               {"launch", LAUNCH, 10, 10000, 10000, .reader_waits = true},
                               {"copy", COPY, 10, 10000, 10000, .reader_waits = false},
                               {"no-pauses", LAUNCH, 20, 0, 0, .reader_waits = true},
                               {"slow-reader", LAUNCH, 1, 0, 50000, .reader_waits = false},
                               {"late-reader", MEMSET, 10, 10000, 10000, .readers_first_round = 5},
                               {"told", LAUNCH, 1, 0, 0, .reader_is_told = true}};

static const Scene *scene;
static const char *cure = "";
static CUcontext context;
static CUfunction kernel;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static sem_t started;
static _Atomic int rounds_worked;

static bool is_cured_by(const char *name) {
    return !strcmp(cure, name);
}

static void take_turn(void) {
    if (is_cured_by("lock"))
        pthread_mutex_lock(&turn);
}

static void end_turn(void) {
    if (is_cured_by("lock"))
        pthread_mutex_unlock(&turn);
}

static CUdeviceptr own_buffer(CUstream *stream) {
    CUdeviceptr buffer;
    MUST(cuCtxSetCurrent(context));
    *stream = new_stream(CU_STREAM_NON_BLOCKING);
    MUST(cuMemAllocManaged(&buffer, 8192, is_cured_by("attach-host") ? CU_MEM_ATTACH_HOST : CU_MEM_ATTACH_GLOBAL));
    if (is_cured_by("attach-stream")) {
        MUST(cuStreamAttachMemAsync(*stream, buffer, 0, CU_MEM_ATTACH_SINGLE));
        MUST(cuStreamSynchronize(*stream));
    }
    return buffer;
}

static void *work(void *unused) {
    CUstream stream;
    CUdeviceptr buffer = own_buffer(&stream);
    for (int round = 0; round < scene->rounds; round++) {
        take_turn();
        if (scene->work == MEMSET)
            MUST(cuMemsetD8(buffer, 0, 4096));
        else if (scene->work == COPY)
            MUST(cuMemcpyHtoD(buffer, "bytes", 5));
        else
            MUST(launch(kernel, stream));
        sem_post(&started);
        MUST(cuStreamSynchronize(stream));
        end_turn();
        rounds_worked++;
        usleep(scene->workers_pause);
    }
    return unused;
}

static void *update(void *unused) {
    CUstream stream;
    volatile char *buffer = (char *)own_buffer(&stream);
    while (rounds_worked < scene->readers_first_round)
        usleep(1000);
    for (int round = 0; round < scene->rounds; round++) {
        if (scene->readers_pause)
            usleep(scene->readers_pause);
        if (scene->reader_is_told)
            sem_wait(&started);
        take_turn();
        buffer[round]++;
        if (scene->reader_waits)
            MUST(cuCtxSynchronize());
        end_turn();
    }
    return unused;
}

int main(int argc, char **argv) {
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++)
        if (!strcmp(argv[1], scenes[i].name))
            scene = &scenes[i];
    if (!scene)
        return 98;
    if (argc > 2)
        cure = argv[2];
    context = start();
    kernel = idle_kernel();
    sem_init(&started, 0, 0);
    pthread_t worker;
    pthread_t reader;
    if (is_cured_by("join")) {
        pthread_create(&worker, NULL, work, NULL);
        pthread_join(worker, NULL);
        update(NULL);
        return 0;
    }
    pthread_create(&reader, NULL, update, NULL);
    pthread_create(&worker, NULL, work, NULL);
    pthread_join(reader, NULL);
    pthread_join(worker, NULL);
    return 0;
}
