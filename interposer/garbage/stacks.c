/* Fills a stack before main or a thread's function begins. Each of those is then reached by a jump, so that no frame of
 * this library stays on the stack. */
#include "interposer/garbage/garbage.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <threads.h>

/* What is filled is committed, and a program can have a thousand threads. */
enum { MAIN_BYTES = 1024 * 1024, THREAD_BYTES = 256 * 1024 };

enum { OF_MAIN, OF_THREADS, OF_C11_THREADS, KINDS_OF_STACK };
static const void *_Atomic return_addresses[KINDS_OF_STACK];

bool cufault_is_start_of_stack(const void *return_address) {
    for (size_t i = 0; i < KINDS_OF_STACK; i++)
        if (return_address && return_address == return_addresses[i])
            return true;
    return false;
}

/* Not memset, which a sanitizer would check, and whose own frame would be left out. */
__attribute__((noinline)) int cufault_fill_stack(int result, size_t bytes) {
    typedef unsigned char Stretch __attribute__((vector_size(16)));
    volatile Stretch room[bytes / sizeof(Stretch) + 1];
    for (size_t i = sizeof room / sizeof *room; i--;)
        room[i] = (Stretch){0} + GARBAGE_BYTE;
    return result;
}

typedef int Main(int argc, char **argv, char **variables);

static Main *programs_main;

/* The arguments and the environment may have taken a quarter of the limit. */
__attribute__((noinline)) static size_t room_of_main(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_STACK, &limit) == 0 ? MIN(MAIN_BYTES, limit.rlim_cur / 4) : 0;
}

static int begin_main(int argc, char **argv, char **variables) {
    return_addresses[OF_MAIN] = __builtin_return_address(0);
    cufault_fill_stack(0, room_of_main());
    return programs_main(argc, argv, variables);
}

GARBAGE_EXPORT int start_main(Main *function, int argc, char **argv, void *start, void *end, void *loaders_end,
                              void *stack_end) __asm__("__libc_start_main");

int start_main(Main *function, int argc, char **argv, void *start, void *end, void *loaders_end, void *stack_end) {
    __typeof__(start_main) *next = (__typeof__(next))dlsym(RTLD_NEXT, "__libc_start_main");
    programs_main = function;
    return next(begin_main, argc, argv, start, end, loaders_end, stack_end);
}

/* A sanitizer that is linked into the executable has wrapped the thread's function before this library gets to. So its
 * own start comes second, and nothing may allocate until then. */
static bool is_first_to_wrap(void) {
    Dl_info first;
    Dl_info self;
    return dladdr(dlsym(RTLD_DEFAULT, "pthread_create"), &first) && dladdr((void *)is_first_to_wrap, &self) &&
           first.dli_fbase == self.dli_fbase;
}

typedef struct {
    void *function, *argument;
} Task;

static Task *new_task(void *function, void *argument) {
    Task *task = malloc(sizeof *task);
    if (task)
        *task = (Task){function, argument};
    return task;
}

/* Half of what is left, so that a signal handler still has room meanwhile. */
__attribute__((noinline)) static size_t room_of_thread(void) {
    pthread_attr_t attributes;
    void *lowest;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return 0;
    bool is_known = pthread_attr_getstack(&attributes, &lowest, &size) == 0;
    pthread_attr_destroy(&attributes);
    return is_known ? MIN(THREAD_BYTES, ((uintptr_t)&attributes - (uintptr_t)lowest) / 2) : 0;
}

static inline __attribute__((always_inline)) Task prepare_thread(Task *given, size_t kind) {
    Task task = *given;
    free(given);
    return_addresses[kind] = __builtin_return_address(0);
    cufault_fill_stack(0, room_of_thread());
    return task;
}

static void *begin_thread(void *given) {
    Task task = prepare_thread(given, OF_THREADS);
    return ((void *(*)(void *))task.function)(task.argument);
}

static int begin_c11_thread(void *given) {
    Task task = prepare_thread(given, OF_C11_THREADS);
    return ((thrd_start_t)task.function)(task.argument);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
GARBAGE_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                                  void *argument) {
    static __typeof__(pthread_create) *_Atomic next;
    static _Atomic bool wraps;
    if (!next) {
        wraps = is_first_to_wrap();
        next = (__typeof__(pthread_create) *)dlsym(RTLD_NEXT, "pthread_create");
    }
    if (!wraps)
        return next(thread, attributes, function, argument);
    Task *task = new_task((void *)function, argument);
    int error = task ? next(thread, attributes, begin_thread, task) : EAGAIN;
    if (error)
        free(task);
    return error;
}

GARBAGE_EXPORT int thrd_create(thrd_t *thread, thrd_start_t function, void *argument) {
    __typeof__(thrd_create) *next = (__typeof__(next))dlsym(RTLD_NEXT, "thrd_create");
    Task *task = new_task((void *)function, argument);
    int result = task ? next(thread, begin_c11_thread, task) : thrd_nomem;
    if (result != thrd_success)
        free(task);
    return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
