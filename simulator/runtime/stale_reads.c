#include "simulator/runtime/stale_reads.h"

#include "core/api/errors.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/python/python.h"
#include "core/session/session.h"
#include "core/session/stale_read.h"
#include "core/stacks/capture.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    const ApiCall *api;
    uint64_t first_argument; /* For an allocation, the variable that gets the address. */
} Request;

/* A thread has one from its first failure on. */
typedef struct {
    Request request; /* These five are of the failure that is its last error. */
    StaleReadFacts facts;
    PackedStack stack;
    bool may_go_stale, is_stale;
    bool has_just_launched;
    bool is_of_failure, is_saved; /* Whether `read` is of that failure; and whether the session has it. */
    StaleRead read;
} Watch;

static _Thread_local Watch *watch;
static _Thread_local Request refused; /* By the driver, in the function at hand. */

static Session *session; /* NULL unless it records. */
static pthread_key_t watch_key;

static void end_watch(void *ended) {
    free(ended);
    watch = NULL;
}

static void start(void) {
    session = session_of_library();
    if (session && (!session->records || pthread_key_create(&watch_key, end_watch) != 0)) {
        session_close(session);
        session = NULL;
    }
    if (!session)
        return;
    stack_capture_prepare(false);
    python_find();
}

static void capture(PackedStack *packed, void *caller) {
    CapturedStack stack;
    stack_capture(&stack, caller);
    stack_pack(stack.addresses, stack.count, packed);
    if (python_is_present())
        python_pack_frames(packed, session->own_globs);
}

static void save(void *unused) {
    (void)unused;
    const StaleReadFacts *facts = &watch->read.facts;
    OWNED char *path = heap_format("%s/" STALE_READ_PREFIX "%u-%u", session->folder, facts->pid, facts->tid);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return;
    watch->is_saved = file_write_at(file, &watch->read, sizeof watch->read, 0);
    close(file);
}

/* A program that goes on after a hint, a question or a setting was refused has lost nothing. One that goes on without
 * memory, a stream or a copy may just not have looked at the result. */
static bool can_do_without(const ApiCall *api) {
    if (!api || api->memory == MEMORY_REGISTERED)
        return true;
    return !api_acquires(api) && !api_is_progress(api) && !api_is_meant_to_wait(api) && api->call_class != CLASS_LOAD;
}

static bool makes_good(const Call *call, Request failed) {
    return failed.api && call->variant->call->call_class == failed.api->call_class &&
           call->args[0] == failed.first_argument;
}

static void follow_read(const ApiCall *api) {
    StaleSequel sequel = SINCE_NOTHING;
    if (api_is_progress(api))
        sequel = SINCE_WORKED;
    else if (api_is_meant_to_wait(api))
        sequel = SINCE_WAITED;
    if (sequel <= watch->read.facts.sequel)
        return;
    watch->read.facts.sequel = (uint8_t)sequel;
    if (watch->is_saved)
        shelter_run(save, NULL);
}

void stale_reads_enter(void) {
    refused = (Request){0};
}

void stale_reads_call(const Call *call, int result) {
    const ApiCall *api = call->variant->call;
    if (result)
        refused = (Request){api, call->args[0]};
    if (result || !watch)
        return;
    watch->facts.was_handled |= makes_good(call, watch->request);
    if (api_is_progress(api)) {
        watch->is_stale = watch->may_go_stale;
        watch->has_just_launched = api->call_class == CLASS_LAUNCH;
    }
    follow_read(api);
}

typedef struct {
    const char *name;
    int error;
    void *caller;
} Entry;

static void note_failure(void *argument) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const Entry *entry = argument;
    pthread_once(&once, start);
    if (!session)
        return;
    if (!watch)
        pthread_setspecific(watch_key, watch = heap_zeroed(sizeof *watch));
    watch->request = refused;
    watch->may_go_stale = true;
    watch->facts = (StaleReadFacts){.pid = (uint32_t)getpid(),
                                    .tid = (uint32_t)gettid(),
                                    .error = entry->error,
                                    .was_handled = can_do_without(refused.api)};
    snprintf(watch->facts.function, sizeof watch->facts.function, "%s", entry->name);
    snprintf(watch->facts.call, sizeof watch->facts.call, "%s", refused.api ? refused.api->name : "");
    capture(&watch->stack, entry->caller);
}

/* A <<<>>> has no result, so a later check is the right way to learn of its failure. After the other errors here no
 * work succeeds; and in a forked child, which gets NOT_INITIALIZED, unwinding could wait for ever. */
static bool can_go_stale(const char *function, int error) {
    return !strstr(function, "cudaLaunchKernel") && !error_is_sticky(error) && error != CUDA_ERROR_NOT_INITIALIZED &&
           error != CUDA_ERROR_DEINITIALIZED;
}

void stale_reads_forget(void) {
    if (watch)
        watch->may_go_stale = watch->is_stale = watch->is_of_failure = false;
}

void stale_reads_fail(const char *function, int error, void *caller) {
    stale_reads_forget();
    if (can_go_stale(function, error))
        shelter_run(note_failure, &(Entry){function, error, caller});
}

static void note_read(void *argument) {
    const Entry *entry = argument;
    StaleRead *read = &watch->read;
    read->facts = watch->facts;
    read->facts.follows_launch = watch->has_just_launched;
    snprintf(read->facts.reader, sizeof read->facts.reader, "%s", entry->name);
    read->failure = watch->stack;
    capture(&read->read, entry->caller);
    watch->is_of_failure = true;
    watch->is_saved = false;
    if (read->facts.follows_launch)
        save(NULL);
}

/* A check may peek, and then fetch the error to report it. That is one read. */
void stale_reads_read(const char *reader, void *caller) {
    if (watch && watch->is_stale && (!watch->is_of_failure || watch->read.facts.sequel == SINCE_WORKED))
        shelter_run(note_read, &(Entry){reader, 0, caller});
}

void stale_reads_name(int error) {
    StaleReadFacts *facts = watch && watch->is_of_failure ? &watch->read.facts : NULL;
    if (!facts || facts->error != error || facts->was_named || facts->sequel == SINCE_WORKED)
        return;
    facts->was_named = true;
    shelter_run(save, NULL);
}
