/* Whether a thread gets the result that it asks for, and what it means if it does not. */
#include "core/common/heap.h"
#include "playback/player.h"

#include <sys/param.h>
#include <unistd.h>

struct Playing playback;

/* A failure in one thread or process can make any other start again. */
Player *player_of(ThreadWork *thread_work) {
    Player *player = thread_work->state;
    if (!player) {
        player = thread_work->state = heap_zeroed(sizeof *player);
        player->first_copy = NO_RESULT;
        for (ResultKind kind = 0; kind < RESULT_KIND_COUNT; kind++)
            player->progress[kind] = (Progress){{.kind = kind, .interrupted = NO_RESULT}, .withheld = NO_RESULT};
    }
    uint64_t failures = playback.tally.header->failures;
    if (player->seen_failures != failures) {
        player->seen_failures = failures;
        player->launches_at_failure = player->dropped + player->count;
        for (ResultKind kind = 0; kind < RESULT_KIND_COUNT; kind++)
            player->progress[kind].cursor.is_recovering = true;
    }
    return player;
}

/* Those of the recording, and of this run before any fault: a grid may depend on the card. */
static struct {
    Index known;
    bool has_recorded;
} shapes;

void requests_start(void) {
    shapes = (__typeof__(shapes)){0};
}

static uint64_t key_of_shape(const KernelLaunch *launch) {
    return (uint64_t)launch->kernel << 32 | launch->shape;
}

void requests_see_launch(const KernelLaunch *launch) {
    if (!tally_has_faults(&playback.tally))
        index_put(&shapes.known, key_of_shape(launch), true);
}

PendingRequest pending_begin(ThreadWork *thread_work, ResultKind kind, uint64_t end, uint64_t size, void *caller) {
    Player *player = player_of(thread_work);
    Progress *progress = &player->progress[kind];
    uint64_t start = MAX(progress->start, player->dropped);
    size_t count = saturating_subtract(end, start);
    size_t recent = MIN(count, saturating_subtract(end, MAX(player->launches_at_failure, progress->end)));
    ResultRequest request = {size, count ? player->launches + (start - player->dropped) : NULL, count, recent};
    return (PendingRequest){player, progress, request, end, .caller = caller};
}

static bool is_known(const KernelLaunch *launch) {
    const Results *results = &playback.results;
    if (!tally_has_faults(&playback.tally))
        return launch->kernel == LIBRARY_KERNEL || results_find_kernel(results, launch->kernel);
    for (size_t i = 0; !shapes.has_recorded && i < results->header.launch_count; i++)
        index_put(&shapes.known, key_of_shape(&results->launches[i]), true);
    shapes.has_recorded = true;
    return index_get(&shapes.known, key_of_shape(launch));
}

const char *requests_find_stranger(const ResultRequest *request) {
    for (const KernelLaunch *launch = request->launches; launch < request->launches + request->launch_count; launch++)
        if (!is_known(launch))
            return kernels_symbol(launch->kernel);
    return NULL;
}

void pending_note(const PendingRequest *pending, PlaybackNoteKind kind, uint32_t result, uint32_t kernel) {
    note((Departure){kind, result, kernel, pending->request.size, requests_find_stranger(&pending->request),
                     pending->caller});
}

/* Nothing can come of the run any more, and without its results a program may loop for ever. */
static void stop_unless_faulted(void) {
    if (tally_has_faults(&playback.tally))
        return;
    playback.session->must_stop = true;
    _exit(STATUS_TROUBLE);
}

static void leave_recording(const PendingRequest *pending) {
    pending->player->has_left_recording = true;
    pending_note(pending, NOTE_UNRECORDED, pending->match.expected, pending->match.missing);
    stop_unless_faulted();
}

bool pending_is_ahead_in_track(const PendingRequest *pending) {
    const ResultTrack *track = pending->progress->cursor.track;
    const Match *match = &pending->match;
    return match->expected < match->result && (!track || match->result < track->first_result + track->result_count);
}

static void withhold(const PendingRequest *pending) {
    Progress *progress = pending->progress;
    const Match *match = &pending->match;
    uint32_t first = pending_is_ahead_in_track(pending) ? match->expected : match->result;
    playback.tally.fates[first] = RESULT_WITHHELD;
    if (progress->withheld == NO_RESULT) {
        progress->withheld = first;
        pending_note(pending, NOTE_SKIPPED, first, match->missing);
    }
    if (!playback.matcher.has_threads) /* Another thread may yet earn it. */
        stop_unless_faulted();
    matcher_advance(&playback.matcher, &progress->cursor, match->result);
}

/* Any launch that a failed wait has left in doubt may be the one that failed. */
static bool redoes_part(const PendingRequest *pending) {
    const ResultRequest *request = &pending->request;
    const Match *match = &pending->match;
    uint64_t needed = playback.results.results[match->result].launch_count;
    bool is_again = request->launch_count > needed || playback_was_played(&playback.tally, match->result);
    return pending->progress->cursor.interrupted == match->result && is_again && match->ends_alike &&
           request->recent_count && request->recent_count < MIN(needed, pending->player->doubted_launches);
}

static void accept(const PendingRequest *pending, bool is_foreign) {
    Player *player = pending->player;
    Progress *progress = pending->progress;
    const Match *match = &pending->match;
    bool was_played = playback_was_played(&playback.tally, match->result);
    bool is_expected = match->result == match->expected;
    if (is_foreign && (!is_expected || requests_find_stranger(&pending->request))) {
        leave_recording(pending);
    } else if (!is_expected && match->expected != NO_RESULT && tally_has_faults(&playback.tally)) {
        playback.tally.fates[match->expected] |= RESULT_PASSED_OVER;
        pending_note(pending, NOTE_PASSED_OVER, match->expected, 0);
    } else {
        player->has_left_recording = false;
    }
    if (!is_foreign && redoes_part(pending))
        pending_note(pending, NOTE_PARTLY_REDONE, match->result, 0);
    if (match->is_guess)
        pending_note(pending, NOTE_GUESSED, match->result, 0);
    playback.tally.fates[match->result] |= RESULT_PLAYED;
    if (player->seen_failures)
        playback.tally.header->has_played_after_fault = true;
    player->has_result = true;
    progress->end = pending->end;
    /* What the first attempt launched before it failed still counts for the result that it was on its way to. */
    if (!was_played || progress->cursor.kind == RESULT_CHANGE || !player->seen_failures)
        progress->start = pending->end;
    progress->withheld = NO_RESULT;
    if (pending->request.recent_count || progress->cursor.kind == RESULT_COPY)
        progress->cursor.interrupted = NO_RESULT;
    if (pending->request.recent_count)
        progress->cursor.is_recovering = false;
}

void pending_find_match(PendingRequest *pending) {
    pending->match = matcher_find(&playback.matcher, &pending->progress->cursor, &pending->request);
}

/* Where the program has taken a path of its own, work that is missing need not have been skipped. */
static bool is_on_own_path(const PendingRequest *pending) {
    return tally_has_faults(&playback.tally) &&
           (pending->player->has_left_recording || requests_find_stranger(&pending->request));
}

bool pending_decide(PendingRequest *pending) {
    Progress *progress = pending->progress;
    const Match *match = &pending->match;
    bool is_foreign = is_on_own_path(pending);
    if (match->result == NO_RESULT || (match->missing && is_foreign)) {
        leave_recording(pending);
        return false;
    }
    if (match->missing || progress->withheld < match->result) {
        withhold(pending);
        return false;
    }
    if (!matcher_advance(&playback.matcher, &progress->cursor, match->result)) {
        pending_find_match(pending);
        return pending_decide(pending);
    }
    accept(pending, is_foreign);
    return true;
}
