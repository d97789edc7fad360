/* `record --results`: writes launches, and the bytes that come back, to this process's log. */
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/shelter.h"
#include "core/session/process.h"
#include "playback/format/digest.h"
#include "playback/format/log.h"
#include "playback/host_regions.h"
#include "playback/shadows.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

/* Launches wait in memory until a result needs them, or until there are this many bytes of them. */
enum { MOST_BUFFERED = 1 << 20 };

static struct {
    Session *session;
    const Driver *driver;
    char *path;
    off_t length;
    char *buffer;
    size_t buffered;
    Index kept_contents, kept_kernels;
    uint64_t result_count;
    bool has_stopped;
} keeper;

typedef struct {
    const void *bytes;
    size_t length;
} Bytes;

static void write_out(void *argument) {
    const Bytes *last = argument;
    int descriptor = open(keeper.path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor < 0 || !file_write_at(descriptor, keeper.buffer, keeper.buffered, keeper.length) ||
        !file_write_at(descriptor, last->bytes, last->length, keeper.length + (off_t)keeper.buffered)) {
        session_doubt(keeper.session, DOUBT_LOST_RESULTS, "they could not be written to the temporary folder: %s",
                      strerror(errno));
        keeper.has_stopped = true;
    }
    if (descriptor >= 0)
        close(descriptor);
    keeper.length += (off_t)(keeper.buffered + last->length);
    keeper.buffered = 0;
}

/* Once one thing has not fitted nothing more is kept, so that no track has a hole. */
static bool has_room_for(uint64_t bytes) {
    Session *session = keeper.session;
    keeper.has_stopped =
        keeper.has_stopped || atomic_fetch_add(&session->results_bytes, bytes) + bytes > session->results_cap;
    return !keeper.has_stopped;
}

/* `cost` is what it adds to the trace's results. */
static void add_entry(LogEntry entry, const void *bytes, uint64_t cost) {
    if (!has_room_for(cost))
        return;
    memcpy(keeper.buffer + keeper.buffered, &entry, sizeof entry);
    keeper.buffered += sizeof entry;
    if (entry.type == LOGGED_CONTENT || keeper.buffered + entry.length + sizeof entry > MOST_BUFFERED) {
        shelter_run(write_out, &(Bytes){bytes, entry.length});
    } else if (entry.length) {
        memcpy(keeper.buffer + keeper.buffered, bytes, entry.length);
        keeper.buffered += entry.length;
    }
}

static uint64_t add_result(LogEntryType type, const ThreadWork *thread_work, uint64_t launch_count, uint64_t size) {
    add_entry((LogEntry){type, thread_work->thread, launch_count, size, 0}, NULL,
              sizeof(RecordedResult) + sizeof(ResultTrack));
    return keeper.has_stopped ? 0 : ++keeper.result_count;
}

static void add_content(uint64_t result, const void *bytes, uint64_t length) {
    uint64_t digest = digest_of(bytes, length, length);
    if (index_get(&keeper.kept_contents, digest))
        length = 0;
    index_put(&keeper.kept_contents, digest, true);
    add_entry((LogEntry){LOGGED_CONTENT, 0, result, digest, length}, bytes, length);
}

static void prepare_kernel(Kernel *kernel, uint64_t handle) {
    Signature signature = signature_from_driver(keeper.driver, handle, kernel->is_of_library_api);
    pthread_mutex_lock(&results_lock);
    signature_merge(&kernel->signature, signature);
    for (size_t i = 0; i < MIN(kernel->signature.count, LAYOUT_PARAMETERS); i++)
        if (kernel->signature.parameters[i].size <= sizeof(uint64_t))
            kernel->layout |= (uint64_t)kernel->signature.parameters[i].size << 4 * i;
    kernel->is_prepared = true;
    size_t length = strlen(kernel->symbol) + 1;
    if (!index_get(&keeper.kept_kernels, kernel->id))
        add_entry((LogEntry){LOGGED_KERNEL, 0, kernel->id, kernel->layout, length}, kernel->symbol,
                  sizeof(RecordedKernel) + length);
    index_put(&keeper.kept_kernels, kernel->id, true);
    pthread_mutex_unlock(&results_lock);
}

static void expect_launch(ThreadWork *thread_work, const Invocation *invocation) {
    if (!keeper.has_stopped)
        shadows_take(thread_work, invocation);
}

static void take_launch(ThreadWork *thread_work, KernelLaunch launch) {
    add_entry((LogEntry){LOGGED_LAUNCH, thread_work->thread, .length = sizeof launch}, &launch, sizeof launch);
}

static uint64_t take_copy(ThreadWork *thread_work, const Step *copy, void *caller) {
    (void)caller;
    shadows_see_copy(copy);
    return copy->type == STEP_DOWNLOAD
               ? add_result(LOGGED_COPY, thread_work, thread_work->launch_count, rows_size(&copy->host))
               : 0;
}

static void finish_copy(uint64_t result, const Step *copy) {
    uint64_t size = rows_size(&copy->host);
    if (keeper.has_stopped || (size > keeper.session->results_cap && !has_room_for(size)))
        return;
    OWNED char *bytes = heap_resize(NULL, size, 1);
    if (host_regions_read(copy, 0, bytes, size))
        add_content(result, bytes, size);
}

static void finish_launches(ThreadWork *thread_work, uint64_t count, void *caller) {
    (void)caller;
    size_t length;
    OWNED char *change = shadows_compare(thread_work, &length);
    uint64_t result = length ? add_result(LOGGED_CHANGE, thread_work, count, 0) : 0;
    if (result)
        add_content(result, change, length);
}

static bool wants_hints(ThreadWork *thread_work) {
    (void)thread_work;
    return !keeper.has_stopped;
}

static bool wants_changes(void) {
    return true;
}

const Side *keeper_start(Session *session, const Driver *driver, uint32_t process) {
    static const Side side = {.trusts_layouts = true,
                              .wants_hints = wants_hints,
                              .wants_changes = wants_changes,
                              .prepare_kernel = prepare_kernel,
                              .see_parameters = shadows_see_parameters,
                              .expect_launch = expect_launch,
                              .take_launch = take_launch,
                              .take_copy = take_copy,
                              .finish_copy = finish_copy,
                              .finish_launches = finish_launches};
    OWNED char *name = heap_format(RESULTS_LOG_NAME, process);
    keeper = (__typeof__(keeper)){session, driver, session_path(session, name), .buffer = heap_zeroed(MOST_BUFFERED)};
    add_entry((LogEntry){LOGGED_PROCESS, .value = (uint64_t)process_rank()}, NULL, 0);
    return &side;
}
