/* usage: locked_fault [loader]    Touches managed memory too early, as if from inside malloc; and perhaps while another
 * thread holds the loader's lock. Exits with 42 if its thread allocates after that. */
#include "support.h"

#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

void *libc_malloc(size_t size) __asm__("__libc_malloc");

static _Thread_local volatile bool is_in_allocator;
static sem_t is_holding;

__attribute__((visibility("default"))) void *malloc(size_t size) {
    if (is_in_allocator)
        _exit(42);
    return libc_malloc(size);
}

static int hold_for_ever(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size, (void)unused;
    sem_post(&is_holding);
    for (;;)
        pause();
    return 0;
}

static void *hold_the_loader(void *unused) {
    dl_iterate_phdr(hold_for_ever, NULL);
    return unused;
}

int main(int argc, char **argv) {
    CUdeviceptr buffer;
    pthread_t thread;
    (void)argv;
    start();
    MUST(cuMemAllocManaged(&buffer, 4096, CU_MEM_ATTACH_GLOBAL));
    MUST(launch(idle_kernel(), NULL));
    sem_init(&is_holding, false, 0);
    if (argc > 1 && pthread_create(&thread, NULL, hold_the_loader, NULL) == 0)
        sem_wait(&is_holding);
    is_in_allocator = true;
    *(volatile char *)buffer = 1;
    return 0;
}
