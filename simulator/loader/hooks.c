/* The two moments at which this library gets to work. */
#include "simulator/loader/names.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

static void do_nothing(void) {
}

/* The loader calls this while it relocates this library, and so before anything that needs a simulated library, which
 * all depend on this one. A constructor would come too late for a program that binds its symbols at once. */
__attribute__((used)) static void (*prepare_start(void))(void) {
    names_prepare_start();
    return do_nothing;
}

static void prepared(void) __attribute__((ifunc("prepare_start")));

/* A fork waits until no request is being prepared, since the child would never get the loader's lock back. */
static pthread_rwlock_t fork_lock = PTHREAD_RWLOCK_INITIALIZER;

static void before_fork(void) {
    pthread_rwlock_wrlock(&fork_lock);
}

static void in_parent(void) {
    pthread_rwlock_unlock(&fork_lock);
}

static void in_child(void) {
    fork_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}

__attribute__((constructor)) static void start(void) {
    prepared(); /* Only so that the linker keeps the relocation. */
    pthread_atfork(before_fork, in_parent, in_child);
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
    if (name && *name && pthread_rwlock_rdlock(&fork_lock) == 0) {
        dl_iterate_phdr(prepare_request, &request);
        pthread_rwlock_unlock(&fork_lock);
    }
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
