/* Under playback, follows each thread's launches and failures. */
#include "playback/player.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/session/process.h"
#include "playback/host_regions.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* A thread that gets no results keeps about this many launches more than the longest recorded work. */
enum { SPARE_LAUNCHES = 1 << 14 };

/* Reading parameters takes system calls, and a thread that only follows its track has no choice to make. */
static bool wants_hints(ThreadWork *thread_work) {
    return player_of(thread_work)->seen_failures || playback.matcher.has_threads;
}

static bool wants_changes(void) {
    return playback.matcher.has_changes;
}

static void prepare_kernel(Kernel *kernel, uint64_t handle) {
    (void)handle;
    pthread_mutex_lock(&results_lock);
    const RecordedKernel *recorded = results_find_kernel(&playback.results, kernel->id);
    kernel->layout = recorded ? recorded->layout : 0;
    kernel->is_prepared = true;
    pthread_mutex_unlock(&results_lock);
}

static void drop_old_launches(Player *player) {
    size_t kept = playback.longest_work + SPARE_LAUNCHES;
    if (player->count < 2 * kept)
        return;
    memmove(player->launches, player->launches + player->count - kept, kept * sizeof *player->launches);
    player->dropped += player->count - kept;
    player->count = kept;
}

static void take_launch(ThreadWork *thread_work, KernelLaunch launch) {
    Player *player = player_of(thread_work);
    drop_old_launches(player);
    player->step_start = player->launches_at_wait;
    player->first_copy = NO_RESULT;
    APPEND(player->launches, player->count) = launch;
    requests_see_launch(&launch);
    const RecordedKernel *recorded = player->has_result ? NULL : results_find_kernel(&playback.results, launch.kernel);
    if (recorded)
        playback.tally.launches[recorded - playback.results.kernels]++;
    if (!playback.tally.header->has_launched)
        playback.tally.header->has_launched = true;
    played_copies_forget();
}

/* A copy to pageable memory is done when its call returns, and yet a later wait may report its failure. */
static uint32_t find_interrupted(const ThreadWork *thread_work, const Cursor *cursor) {
    const Player *player = thread_work->state;
    uint64_t ticket = thread_work_oldest_ticket(thread_work);
    if (cursor->kind == RESULT_COPY && ticket)
        return (uint32_t)ticket - 1;
    if (cursor->kind == RESULT_COPY && player->first_copy != NO_RESULT)
        return player->first_copy;
    return matcher_expected(&playback.matcher, cursor);
}

static void see_failure(const Submission *submission) {
    const ApiCall *api = submission->call->variant->call;
    ThreadWork *thread_work = submission->thread_work;
    playback.tally.header->failures++;
    Player *player = player_of(thread_work);
    thread_work->uploads = 0;
    thread_work->ends_in_library = false;
    if (!player->has_result)
        playback.tally.header->has_failed_helper = true;
    if (api->call_class == CLASS_ALLOC)
        player->failed_allocation = api;
    if (!api_is_meant_to_wait(api) && !submission->wait.scope)
        return;
    player->failed_wait = api;
    player->doubted_launches = thread_work->launch_count - player->step_start;
    for (ResultKind kind = 0; kind < RESULT_KIND_COUNT; kind++) {
        Cursor *cursor = &player->progress[kind].cursor;
        cursor->interrupted = find_interrupted(thread_work, cursor);
        cursor->has_waited_again = false;
    }
}

static void see_success(const Submission *submission) {
    const ApiCall *api = submission->call->variant->call;
    Player *player = player_of(submission->thread_work);
    for (ResultKind kind = 0; player->failed_wait == api && kind < RESULT_KIND_COUNT; kind++)
        player->progress[kind].cursor.has_waited_again = true;
    if (api_is_meant_to_wait(api) || submission->wait.scope)
        player->launches_at_wait = submission->thread_work->launch_count;
    if (api_is_meant_to_wait(api) || api->work)
        player->failed_wait = NULL;
    if (api->call_class != CLASS_ALLOC || !player->failed_allocation)
        return;
    if (api_makes_region(api) && !api_makes_region(player->failed_allocation))
        note((Departure){NOTE_ELSEWHERE, NO_RESULT, .size = arg_size(submission->call), .caller = submission->caller});
    player->failed_allocation = NULL;
}

/* Other errors are routine, such as that of the runtime's first attempt in a new thread. */
static void see_outcome(const Submission *submission, CUresult result, Injection injection) {
    if (injection == INJECTION_ALTERED)
        playback.tally.header->was_altered = true;
    if (injection_made_result(injection) || result == CUDA_ERROR_OUT_OF_MEMORY)
        see_failure(submission);
    else if (result == CUDA_SUCCESS)
        see_success(submission);
}

static void *map_file(Session *session, const char *name) {
    struct stat status;
    OWNED char *path = session_path(session, name);
    void *block = stat(path, &status) == 0 ? file_map(path, (size_t)status.st_size) : NULL;
    if (!block)
        session_doubt(session, DOUBT_LOST_CALLS, "process %d could not read the recorded results: %s", getpid(),
                      strerror(errno));
    return block;
}

const Side *player_start(Session *session) {
    static const Side side = {.wants_hints = wants_hints,
                              .wants_changes = wants_changes,
                              .prepare_kernel = prepare_kernel,
                              .take_launch = take_launch,
                              .take_copy = played_copies_take,
                              .finish_copy = played_copies_finish,
                              .finish_launches = played_changes_finish,
                              .see_outcome = see_outcome};
    const void *results = map_file(session, PLAYBACK_RESULTS_FILE);
    void *tally = results ? map_file(session, PLAYBACK_TALLY_FILE) : NULL;
    if (!tally)
        return NULL;
    playback = (__typeof__(playback)){.session = session, .results = results_at(results)};
    requests_start();
    playback.tally = playback_tally_at(tally, &playback.results);
    matcher_begin(&playback.matcher, &playback.results, playback.tally, process_rank());
    for (size_t i = 0; i < playback.results.header.result_count; i++)
        playback.longest_work = MAX(playback.longest_work, playback.results.results[i].launch_count);
    return &side;
}
