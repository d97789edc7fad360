#include "core/common/shelter.h"

#include "core/common/heap.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

/* Lua allows 200 nested C calls, and a hook's frame can hold a packed call. Pages that are never touched cost nothing.
 * The guard is a page of the largest size that aarch64 has. */
enum { STACK_BYTES = 1024 * 1024, GUARD_BYTES = 64 * 1024, PLENTY_OF_STACK = 48 * 1024 };

_Thread_local ShelterThread shelter_thread __attribute__((tls_model("initial-exec")));

/* These sanitizers keep track of each thread's stack, and their programs need large ones anyway. */
extern void address_sanitizer(void) __asm__("__asan_init") __attribute__((weak, visibility("default")));
extern void thread_sanitizer(void) __asm__("__tsan_init") __attribute__((weak, visibility("default")));

/* Not swapcontext, past which no unwinder can see. The frame pointer leads back to the first stack. */
void call_on_stack(void *argument, void (*work)(void *), void *top) __attribute__((visibility("hidden")));

#if defined(__x86_64__)
#define SWITCH_AND_CALL                                                                                                \
    "push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset %rbp, -16\n"                                                       \
    "mov %rsp, %rbp\n.cfi_def_cfa_register %rbp\n"                                                                     \
    "mov %rdx, %rsp\ncall *%rsi\n"                                                                                     \
    "leave\n.cfi_def_cfa %rsp, 8\nret\n"
#elif defined(__aarch64__)
#define SWITCH_AND_CALL                                                                                                \
    "stp x29, x30, [sp, -16]!\n.cfi_def_cfa_offset 16\n.cfi_offset x29, -16\n.cfi_offset x30, -8\n"                    \
    "mov x29, sp\n.cfi_def_cfa_register x29\n"                                                                         \
    "mov sp, x2\nblr x1\n"                                                                                             \
    "mov sp, x29\nldp x29, x30, [sp], 16\n.cfi_def_cfa sp, 0\n.cfi_restore x29\n.cfi_restore x30\nret\n"
#else
#error "cufault runs on x86-64 and aarch64"
#endif

__asm__(".pushsection .text\n.balign 16\n.hidden call_on_stack\n.globl call_on_stack\n.type call_on_stack, %function\n"
        "call_on_stack:\n.cfi_startproc\n" SWITCH_AND_CALL
        ".cfi_endproc\n.size call_on_stack, . - call_on_stack\n.popsection\n");

/* Shared by all threads without a lock, so that a fork or a signal handler cannot find one held. */
static char *_Atomic idle_stacks[16];

/* NULL if there is no memory for one. */
static char *take_stack(void) {
    for (size_t i = 0; i < COUNT_OF(idle_stacks); i++) {
        char *idle = idle_stacks[i] ? atomic_exchange(&idle_stacks[i], NULL) : NULL;
        if (idle)
            return idle;
    }
    char *stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return NULL;
    mprotect(stack, GUARD_BYTES, PROT_NONE); /* It only turns an overflow into a clean crash. */
    return stack;
}

static void give_back_stack(char *stack) {
    for (size_t i = 0; i < COUNT_OF(idle_stacks); i++) {
        char *none = NULL;
        if (atomic_compare_exchange_strong(&idle_stacks[i], &none, stack))
            return;
    }
    munmap(stack, STACK_BYTES);
}

/* A signal that the thread's own instructions raise cannot wait: held back, it would kill the process. */
static void hold_signals(sigset_t *before) {
    static const int immediate[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t held;
    sigfillset(&held);
    for (size_t i = 0; i < COUNT_OF(immediate); i++)
        sigdelset(&held, immediate[i]);
    pthread_sigmask(SIG_BLOCK, &held, before);
}

void shelter_run(void (*work)(void *argument), void *argument) {
    int saved_errno = errno;
    if (shelter_thread.is_inside) {
        work(argument);
        errno = saved_errno;
        return;
    }
    sigset_t signals;
    int cancel_state;
    hold_signals(&signals);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    shelter_thread.is_inside = true;
    char *stack = address_sanitizer || thread_sanitizer ? NULL : take_stack();
    if (stack) {
        call_on_stack(argument, work, stack + STACK_BYTES);
        give_back_stack(stack);
    } else {
        work(argument);
    }
    shelter_thread.is_inside = false;
    pthread_setcancelstate(cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);
    errno = saved_errno;
}

void shelter_measure_stack(void) {
    pthread_attr_t attributes;
    void *lowest;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    if (pthread_attr_getstack(&attributes, &lowest, &size) == 0 && size > PLENTY_OF_STACK) {
        shelter_thread.roomy_from = (uintptr_t)lowest + PLENTY_OF_STACK;
        shelter_thread.roomy_length = size - PLENTY_OF_STACK;
    }
    pthread_attr_destroy(&attributes);
}
