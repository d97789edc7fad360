/* usage: unset_structs PLACE [zeroed]
 *
 * Sets only some fields of a CUmemAllocationProp, in a place that holds zeros unless cufault has filled it. */
#include "support.h"

#include <pthread.h>
#include <signal.h>
#include <threads.h>
#include <ucontext.h>

#define OWN_FRAME __attribute__((noinline))

static CUcontext context;
static bool zeroes;

/* The compiler must not learn what is unset. */
OWN_FRAME static int create(void *place) {
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp *volatile prop = place;
    if (zeroes)
        *prop = (CUmemAllocationProp){0};
    prop->type = device_prop.type;
    prop->location = device_prop.location;
    prop->win32HandleMetaData = NULL;
    MUST(cuCtxSetCurrent(context));
    return cuMemCreate(&handle, GRAIN, prop, 0) || cuMemRelease(handle);
}

/* Below what starting the program or the thread has used. */
OWN_FRAME static int create_deep_in_stack(void *unused) {
    (void)unused;
    _Alignas(CUmemAllocationProp) char locals[100000];
    return create(locals);
}

static void *run_thread(void *result) {
    *(int *)result = create_deep_in_stack(NULL);
    return NULL;
}

static int create_in_thread(void) {
    int result = 97;
    pthread_t thread;
    return pthread_create(&thread, NULL, run_thread, &result) || pthread_join(thread, NULL) ? 97 : result;
}

static int create_in_c11_thread(void) {
    int result = 97;
    thrd_t thread;
    return thrd_create(&thread, create_deep_in_stack, NULL) || thrd_join(thread, &result) ? 97 : result;
}

OWN_FRAME static void leave_zeros_on_stack(void) {
    explicit_bzero((char[8192]){0}, 8192);
}

OWN_FRAME static int create_in_small_frame(void) {
    _Alignas(CUmemAllocationProp) char locals[4096];
    return create(locals);
}

static int create_after_a_call(void) {
    leave_zeros_on_stack();
    MUST(cuCtxSynchronize());
    volatile int result = create_in_small_frame();
    return result;
}

static int create_in_block(char *block, size_t offset) {
    int result = create(block + offset);
    free(block);
    return result;
}

static char *used_block(void) {
    char *block = malloc(200);
    explicit_bzero(block, 200);
    free(block);
    return malloc(200);
}

static char *aligned_block(void) {
    void *block;
    return posix_memalign(&block, 4096, MiB) ? NULL : block;
}

static void make_a_call(void) {
    MUST(cuCtxSynchronize());
}

static void make_a_call_on_signal(int number) {
    (void)number;
    make_a_call();
}

/* A stack inside another has live variables below it. */
OWN_FRAME static int call_on_inner_stack(bool is_for_signals) {
    struct {
        volatile char live[64 * 1024];
        char stack[28 * 1024];
    } frame = {0};
    static ucontext_t outer;
    static ucontext_t inner;
    if (is_for_signals) {
        sigaltstack(&(stack_t){.ss_sp = frame.stack, .ss_size = sizeof frame.stack}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = make_a_call_on_signal, .sa_flags = SA_ONSTACK}, NULL);
        raise(SIGUSR1);
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    } else {
        getcontext(&inner);
        inner.uc_stack = (stack_t){.ss_sp = frame.stack, .ss_size = sizeof frame.stack};
        inner.uc_link = &outer;
        makecontext(&inner, make_a_call, 0);
        swapcontext(&outer, &inner);
    }
    return frame.live[sizeof frame.live - 1024 * 3] ? 96 : 0;
}

#define PLACE(name, result)                                                                                            \
    if (!strcmp(argv[1], name))                                                                                        \
    return result

int main(int argc, char **argv) {
    zeroes = argc > 2;
    context = start();
    PLACE("main", create_deep_in_stack(NULL));
    PLACE("thread", create_in_thread());
    PLACE("c11-thread", create_in_c11_thread());
    PLACE("after-a-call", create_after_a_call());
    PLACE("malloc", create_in_block(malloc(MiB), 4096));
    PLACE("end-of-large", create_in_block(malloc(1024 * MiB), 1024 * MiB - 64));
    PLACE("reused", create_in_block(used_block(), 64));
    PLACE("realloc", create_in_block(realloc(calloc(1, MiB), 2 * MiB), MiB + 8192));
    PLACE("aligned", create_in_block(aligned_block(), 0));
    PLACE("calloc", create_in_block(calloc(1, 200), 0));
    PLACE("coroutine", call_on_inner_stack(false));
    PLACE("signal-stack", call_on_inner_stack(true));
    return 98;
}
