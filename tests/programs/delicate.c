/* usage: delicate WHAT [STACK_KIB]    Programs that are easy to harm from inside. Each prints "done" if it was left in
 * peace. */
#include "support.h"

#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { KiB = 1024 };

static CUcontext context;
static _Atomic bool has_grown;

static __attribute__((noinline)) void grow(void) {
    CUdeviceptr address;
    if (cuMemAlloc(&address, 4096) == CUDA_SUCCESS)
        MUST(cuMemFree(address));
    has_grown = true;
}

static void in_thread(void *(*body)(void *), size_t stack_size) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_size)
        pthread_attr_setstacksize(&attributes, stack_size);
    pthread_create(&thread, &attributes, body, NULL);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

static void *grow_in_context(void *unused) {
    MUST(cuCtxSetCurrent(context));
    grow();
    return unused;
}

/* The cancellation acts at the first place that allows it, and the program counts on that being its own. */
static void *grow_while_cancelled(void *unused) {
    MUST(cuCtxSetCurrent(context));
    pthread_cancel(pthread_self());
    grow();
    pthread_testcancel();
    return unused;
}

static void *start_while_cancelled(void *unused) {
    CUcontext current;
    pthread_cancel(pthread_self());
    cuCtxPopCurrent(&current); /* Unlike cuInit, it has no such place in a real driver. */
    has_grown = true;
    pthread_testcancel();
    return unused;
}

static void in_coroutine(char *stack, size_t size) {
    static ucontext_t outside;
    static ucontext_t inside;
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    inside.uc_link = &outside;
    makecontext(&inside, grow, 0);
    swapcontext(&outside, &inside);
}

/* The page below it stops an overflow. */
static void on_small_stack(size_t size) {
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, page, PROT_NONE);
    in_coroutine(pages + page, size);
}

static sigjmp_buf time_out;

static void jump_out(int number) {
    siglongjmp(time_out, number);
}

/* It gives up on a wait, as a test runner does on a test, and then leaks ten allocations. */
static void leak_after_a_time_out(void) {
    CUdeviceptr address;
    signal(SIGALRM, jump_out);
    if (!sigsetjmp(time_out, true)) {
        ualarm(100000, 0);
        cuCtxSynchronize();
    }
    ualarm(0, 0);
    for (int i = 0; i < 10; i++)
        MUST(cuMemAlloc(&address, 4096));
    has_grown = true;
}

static CUdeviceptr held;

static void free_in_handler(int number) {
    (void)number;
    has_grown = cuMemFree(held) == CUDA_SUCCESS; // NOLINT(bugprone-signal-handler,cert-sig30-c)
}

static void free_during_a_wait(void) {
    MUST(cuMemAlloc(&held, 4096));
    signal(SIGALRM, free_in_handler);
    ualarm(100000, 0);
    MUST(cuCtxSynchronize());
}

static void ask_in_handler(int number) {
    (void)number;
    // NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c)
    has_grown = cuDeviceGetAttribute(&(int){0}, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0) == CUDA_SUCCESS;
}

static _Atomic bool is_about_to_wait;

static void interrupt_wait(void *waiter) {
    while (!is_about_to_wait)
        usleep(1000);
    usleep(200000);
    pthread_kill(*(pthread_t *)waiter, SIGALRM);
    while (!has_grown)
        usleep(1000);
}

/* No script is needed to make this wait last. */
static void ask_during_a_wait(void) {
    pthread_t waiter = pthread_self();
    signal(SIGALRM, ask_in_handler);
    MUST(cuLaunchHostFunc(NULL, interrupt_wait, &waiter));
    is_about_to_wait = true;
    MUST(cuCtxSynchronize());
}

static sem_t has_run;

static void tell_of_running(void *unused) {
    (void)unused;
    sem_post(&has_run);
}

static void *destroy_when_told(void *stream) {
    MUST(cuCtxSetCurrent(context));
    sem_wait(&has_run);
    MUST(cuStreamDestroy(stream));
    return NULL;
}

/* The host function can run, and its stream be destroyed, before the call that queued it has returned. */
static void destroy_from_a_host_function(void) {
    pthread_t thread;
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    sem_init(&has_run, 0, 0);
    pthread_create(&thread, NULL, destroy_when_told, stream);
    MUST(cuLaunchHostFunc(stream, tell_of_running, NULL));
    pthread_join(thread, NULL);
    has_grown = true;
}

static void grow_after_input(void) {
    puts("ready");
    fflush(stdout);
    getchar();
    grow();
}

int main(int argc, char **argv) {
    const char *what = argc > 1 ? argv[1] : "";
    size_t stack_size = argc > 2 ? strtoul(argv[2], NULL, 10) * KiB : 0;
    if (!strcmp(what, "cancel-at-start"))
        in_thread(start_while_cancelled, 0);
    context = start();
    if (!strcmp(what, "cancel"))
        in_thread(grow_while_cancelled, 0);
    if (!strcmp(what, "small-thread"))
        in_thread(grow_in_context, stack_size);
    if (!strcmp(what, "coroutine"))
        on_small_stack(stack_size);
    if (!strcmp(what, "long-jump"))
        leak_after_a_time_out();
    if (!strcmp(what, "handler"))
        free_during_a_wait();
    if (!strcmp(what, "asking-handler"))
        ask_during_a_wait();
    if (!strcmp(what, "destroy"))
        destroy_from_a_host_function();
    if (!strcmp(what, "after-input"))
        grow_after_input();
    bool was_left_in_peace = has_grown;
    grow();
    puts(was_left_in_peace ? "done" : "cut short");
    return 0;
}
