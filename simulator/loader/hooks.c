/* The two moments at which this library gets to work. */
#include "simulator/loader/bare.h"
#include "simulator/loader/names.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>

static void do_nothing(void) {
}

/* The loader calls this while it relocates this library, and so before anything that needs a simulated library, which
 * all depend on this one. A constructor would come too late for a program that binds its symbols at once. */
__attribute__((used)) static void (*prepare_start(void))(void) {
    names_prepare_start();
    return do_nothing;
}

static void prepared(void) __attribute__((ifunc("prepare_start")));

/* A fork waits until no request is being prepared, since the child would never get the loader's lock back. This is no
 * mutex, because a sanitizer would follow that into the child, and another handler of the fork may call dlopen. */
static _Atomic pthread_t holder;

/* False if this thread had its turn already. */
static bool take_turn(void) {
    for (pthread_t seen = 0; !atomic_compare_exchange_strong(&holder, &seen, pthread_self()); seen = 0) {
        if (seen == pthread_self())
            return false;
        BARE_CALL(sched_yield, 0);
    }
    return true;
}

static void before_fork(void) {
    take_turn();
}

static void end_turn(void) {
    holder = 0;
}

__attribute__((constructor)) static void start(void) {
    prepared(); /* Only so that the linker keeps the relocation. */
    pthread_atfork(before_fork, end_turn, end_turn);
}

typedef struct {
    const char *name;
    int flags;
    const void *caller;
} Request;

/* The loader holds the lock of its list of objects while this runs. */
static int prepare_request(struct dl_phdr_info *first, size_t size, void *context) {
    (void)first, (void)size;
    Request *request = context;
    const SimulatedLibrary *library =
        names_prepare_dlopen(request->name, request->flags & RTLD_NOLOAD, request->caller);
    if (library)
        request->name = library->soname;
    return 1;
}

__attribute__((noinline)) static const char *name_to_open(const char *name, int flags, const void *caller) {
    Request request = {name, flags, caller};
    if (!name || !*name)
        return name;
    bool has_taken_turn = take_turn();
    dl_iterate_phdr(prepare_request, &request);
    if (has_taken_turn)
        end_turn();
    return request.name;
}

/* The C library takes RUNPATH and $ORIGIN from the address that it returns to, so this has to end in a jump. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) void *dlopen(const char *name, int flags) {
    static __typeof__(dlopen) *_Atomic next;
    if (!next)
        next = (__typeof__(dlopen) *)dlsym(RTLD_NEXT, "dlopen");
    return next(name_to_open(name, flags, __builtin_return_address(0)), flags);
}
