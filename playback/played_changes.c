/* Changes to managed and mapped memory, under playback. */
#include "playback/host_regions.h"
#include "playback/player.h"

static void write_change(const ThreadWork *thread_work, uint32_t result, void *caller) {
    uint64_t at = 0;
    const char *bytes;
    bool has_all = true;
    playback.tally.fates[result] |= RESULT_PLAYED;
    for (ChangedRange range;
         results_next_range(&playback.results, &playback.results.results[result], &at, &range, &bytes);) {
        const HostRegion *region = host_regions_find(range.region, thread_work->thread);
        if (region && !region->is_leaving)
            memcpy((char *)as_pointer(region->address) + range.offset, bytes, range.length);
        else if (has_all && range.region.is_own)
            note((Departure){NOTE_ELSEWHERE, result, .size = range.region.size, .caller = caller});
        has_all &= region || !range.region.is_own;
    }
}

/* One wait here may stand for several in the recording. A change without work of its own came from a later one. */
static bool play_changes_in_order(ThreadWork *thread_work, uint64_t end, void *caller) {
    const Matcher *matcher = &playback.matcher;
    Player *player = player_of(thread_work);
    Progress *progress = &player->progress[RESULT_CHANGE];
    bool has_played = false;
    if (progress->cursor.is_recovering || progress->withheld != NO_RESULT ||
        (matcher->has_threads && !progress->cursor.track) || player->has_left_recording)
        return false;
    for (uint32_t next; (next = matcher_expected(matcher, &progress->cursor)) != NO_RESULT; has_played = true) {
        ResultRequest request = pending_begin(thread_work, RESULT_CHANGE, end, 0, caller).request;
        size_t count = playback.results.results[next].launch_count;
        if ((has_played && !count) || matcher_common_start(matcher, next, &request, true) < count ||
            !matcher_advance(matcher, &progress->cursor, next))
            break;
        write_change(thread_work, next, caller);
        progress->start += count;
        player->has_result = true;
    }
    return has_played;
}

/* If it lacks that, the change is another thread's. */
static bool has_its_memory(const ThreadWork *thread_work, uint32_t result) {
    uint64_t at = 0;
    ChangedRange range;
    const char *bytes;
    return !results_next_range(&playback.results, &playback.results.results[result], &at, &range, &bytes) ||
           host_regions_find(range.region, thread_work->thread);
}

/* Work that was done twice can make a change look due. It is not while an earlier copy of its thread is still to come,
 * or the launches that followed that copy. */
static bool is_behind_copy(const PendingRequest *pending) {
    const Progress *copies = &pending->player->progress[RESULT_COPY];
    const RecordedResult *results = playback.results.results;
    const RecordedResult *change = &results[pending->match.result];
    if (playback.matcher.has_threads || !pending->player->seen_failures)
        return false;
    if (change->own_launch_count < change->launch_count && copies->end >= pending->end)
        return true;
    uint32_t copy = matcher_expected(&playback.matcher, &copies->cursor);
    uint64_t end = copy == NO_RESULT ? 0 : results[copy].first_launch + results[copy].launch_count;
    return end > change->first_launch && end < change->first_launch + change->launch_count;
}

/* Many waits find nothing changed, so one that fits no result is remarkable only if it looks like the end of one. */
static bool is_due(const PendingRequest *pending) {
    const Match *match = &pending->match;
    if (match->result == NO_RESULT || is_behind_copy(pending))
        return false;
    if (!match->missing)
        return true;
    size_t common = matcher_common_start(&playback.matcher, match->result, &pending->request, false);
    bool is_on_the_way = common == pending->request.launch_count;
    if (tally_has_faults(&playback.tally) &&
        ((match->ends_alike && !is_on_the_way) || requests_find_stranger(&pending->request)))
        return true;
    bool is_misfit = !is_on_the_way && !tally_has_faults(&playback.tally);
    pending_note(pending, is_misfit ? NOTE_SKIPPED : NOTE_AWAITED, match->result, match->missing);
    return false;
}

void played_changes_finish(ThreadWork *thread_work, uint64_t count, void *caller) {
    PendingRequest pending = pending_begin(thread_work, RESULT_CHANGE, count, 0, caller);
    if (play_changes_in_order(thread_work, count, caller) || !pending.request.launch_count)
        return;
    pending_find_match(&pending);
    bool passes_over = pending_is_ahead_in_track(&pending) && !playback.matcher.has_threads;
    if (!is_due(&pending) || (playback.matcher.has_threads && !has_its_memory(thread_work, pending.match.result)) ||
        !pending_decide(&pending))
        return;
    for (uint32_t result = passes_over ? pending.match.expected : pending.match.result; result <= pending.match.result;
         result++)
        write_change(thread_work, result, caller);
}
