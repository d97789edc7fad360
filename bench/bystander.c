/* usage: bystander ROUNDS alone|blocked|sleeping
 *
 * Launches and waits, with managed memory about, and beside another thread that never touches it. */
#include "tests/programs/support.h"

#include <pthread.h>
#include <unistd.h>

static void *stay_blocked(void *lock) {
    pthread_mutex_lock(lock);
    return NULL;
}

static void *keep_sleeping(void *unused) {
    while (usleep(1000) == 0) {
    }
    return unused;
}

int main(int argc, char **argv) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (argc != 3)
        return EXIT_FAILURE;
    start();
    CUfunction kernel = idle_kernel();
    MUST(cuMemAllocManaged(&(CUdeviceptr){0}, 4096, CU_MEM_ATTACH_GLOBAL));
    pthread_mutex_lock(&lock);
    if (strcmp(argv[2], "alone") != 0)
        pthread_create(&(pthread_t){0}, NULL, strcmp(argv[2], "blocked") ? keep_sleeping : stay_blocked, &lock);
    for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
        MUST(launch(kernel, NULL));
        MUST(cuCtxSynchronize());
    }
    return EXIT_SUCCESS;
}
