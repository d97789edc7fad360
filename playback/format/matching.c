#include "playback/format/matching.h"

#include "core/common/heap.h"

#include <stdlib.h>
#include <sys/param.h>

/* How far from its cursor a result is looked for by its kernels alone. With equal hints it is found at any distance. */
enum { SEARCHED_NEIGHBOURS = 256 };

typedef struct {
    const KernelLaunch *launches;
    size_t count;
} Work;

typedef struct {
    uint32_t result;
    size_t tail; /* How many launches at the end of its work are as at the end of the request. */
} Candidate;

typedef struct {
    const Matcher *matcher;
    const Cursor *cursor;
    const ResultRequest *request;
    uint32_t expected;
    Candidate best;
    bool is_tied;
} ResultSearch;

static Work work_of(const Matcher *matcher, uint32_t result) {
    const RecordedResult *recorded = &matcher->results->results[result];
    return (Work){matcher->results->launches + recorded->first_launch, recorded->launch_count};
}

static const KernelLaunch *last_of(Work work) {
    static const KernelLaunch none;
    return work.count ? &work.launches[work.count - 1] : &none;
}

static Work work_in(const ResultRequest *request) {
    return (Work){request->launches, request->launch_count};
}

static uint64_t key_of_scalars(const KernelLaunch *launch) {
    return (uint64_t)launch->kernel << 32 | launch->scalars;
}

/* Threads that share jobs may get other mixes of them than in the recording. A job shows by its parameters. */
static Work needed_work_of(const Matcher *matcher, uint32_t result, const ResultRequest *request) {
    const RecordedResult *recorded = &matcher->results->results[result];
    Work work = work_of(matcher, result);
    if (!matcher->has_threads || !last_of(work)->scalars ||
        key_of_scalars(last_of(work)) != key_of_scalars(last_of(work_in(request))))
        return work;
    return (Work){work.launches + work.count - recorded->own_launch_count, recorded->own_launch_count};
}

/* Of its last launch, and of what was uploaded for its last launches. */
static uint64_t key_of_work(uint64_t size, Work work) {
    const KernelLaunch *last = last_of(work);
    uint32_t uploads = 0;
    for (size_t i = work.count; i && !uploads; i--)
        uploads = (uint16_t)work.launches[i - 1].uploads;
    return hash_word(hash_word(hash_word(1, size), last->kernel), (uint64_t)last->scalars << 32 | uploads);
}

static bool is_open_to(const Matcher *matcher, const ResultTrack *track, ResultKind kind) {
    return track->kind == kind && track->rank == matcher->rank;
}

void matcher_begin(Matcher *matcher, const Results *results, PlaybackTally tally, int32_t rank) {
    *matcher = (Matcher){.results = results, .tally = tally, .rank = rank};
    size_t track_counts[RESULT_KIND_COUNT] = {0};
    matcher->next_like = heap_zeroed((results->header.result_count + 1) * sizeof *matcher->next_like);
    for (const ResultTrack *track = results->tracks + results->header.track_count; track-- > results->tracks;) {
        if (track->rank != rank)
            continue;
        track_counts[track->kind]++;
        for (uint32_t result = track->first_result + track->result_count; result-- > track->first_result;) {
            uint64_t key = key_of_work(results->results[result].size, work_of(matcher, result));
            matcher->next_like[result] = (uint32_t)index_get(&matcher->by_work, key);
            index_put(&matcher->by_work, key, result + 1);
        }
    }
    matcher->has_changes = track_counts[RESULT_CHANGE];
    matcher->has_threads = track_counts[RESULT_COPY] > 1 || track_counts[RESULT_CHANGE] > 1;
    for (size_t i = 0; matcher->has_threads && matcher->has_changes && i < results->header.launch_count; i++)
        index_put(&matcher->scalars, key_of_scalars(&results->launches[i]), results->launches[i].scalars);
}

static bool track_has(const ResultTrack *track, uint32_t result) {
    return track && result - track->first_result < track->result_count;
}

static int by_results(const void *result, const void *track) {
    if (track_has(track, *(const uint32_t *)result))
        return 0;
    return compare_amounts(*(const uint32_t *)result, ((const ResultTrack *)track)->first_result);
}

static const ResultTrack *track_of(const Matcher *matcher, uint32_t result) {
    const Results *results = matcher->results;
    return bsearch(&result, results->tracks, results->header.track_count, sizeof *results->tracks, by_results);
}

static bool is_claimed(const Matcher *matcher, const ResultTrack *track) {
    return matcher->tally.is_claimed[track - matcher->results->tracks];
}

uint32_t matcher_expected(const Matcher *matcher, const Cursor *cursor) {
    const Results *results = matcher->results;
    if (cursor->track)
        return track_has(cursor->track, cursor->next) ? cursor->next : NO_RESULT;
    for (const ResultTrack *track = results->tracks; track < results->tracks + results->header.track_count; track++)
        if (is_open_to(matcher, track, cursor->kind) && !is_claimed(matcher, track))
            return track->first_result;
    return NO_RESULT;
}

bool matcher_advance(const Matcher *matcher, Cursor *cursor, uint32_t result) {
    const ResultTrack *track = track_has(cursor->track, result) ? cursor->track : track_of(matcher, result);
    bool was_free = !is_claimed(matcher, track);
    bool is_start = !cursor->track && result == track->first_result;
    if (is_start && atomic_exchange(&matcher->tally.is_claimed[track - matcher->results->tracks], true) && was_free)
        return false;
    cursor->furthest = track == cursor->track ? MAX(cursor->furthest, result + 1) : result + 1;
    cursor->track = track;
    cursor->next = result + 1;
    return true;
}

static bool hints_differ(uint32_t one, uint32_t other) {
    return one && other && one != other;
}

size_t matcher_common_start(const Matcher *matcher, uint32_t result, const ResultRequest *request,
                            bool compares_hints) {
    Work work = work_of(matcher, result);
    size_t count = 0;
    for (; count < MIN(work.count, request->launch_count); count++) {
        const KernelLaunch *then = &work.launches[count];
        const KernelLaunch *now = &request->launches[count];
        if (then->kernel != now->kernel || (compares_hints && (hints_differ(then->scalars, now->scalars) ||
                                                               hints_differ(then->uploads, now->uploads))))
            break;
    }
    return count;
}

static size_t common_tail(Work work, const ResultRequest *request) {
    size_t count = 0;
    while (count < MIN(work.count, request->launch_count) &&
           work.launches[work.count - 1 - count].kernel == request->launches[request->launch_count - 1 - count].kernel)
        count++;
    return count;
}

/* Launches in other streams may come in any order, so only their numbers count. */
static uint32_t missing_kernel(Work work, const ResultRequest *request) {
    if (common_tail(work, request) == work.count)
        return 0;
    Index spare = {0};
    for (const KernelLaunch *launch = request->launches; launch < request->launches + request->launch_count; launch++)
        index_put(&spare, launch->kernel, index_get(&spare, launch->kernel) + 1);
    uint32_t missing = 0;
    for (const KernelLaunch *launch = work.launches; launch < work.launches + work.count && !missing; launch++) {
        uint64_t left = index_get(&spare, launch->kernel);
        index_put(&spare, launch->kernel, left - 1);
        missing = left ? 0 : launch->kernel;
    }
    index_clear(&spare);
    return missing;
}

uint32_t matcher_missing_kernel(const Matcher *matcher, uint32_t result, const ResultRequest *request) {
    return missing_kernel(needed_work_of(matcher, result, request), request);
}

static int vote(uint32_t now, uint32_t one, uint32_t other) {
    return now ? (now == one) - (now == other) : 0;
}

/* Above 0 if the last hint that tells them apart speaks for the first. One that neither has, such as that of random
 * input, says nothing. */
static int votes(const ResultSearch *search, Candidate one, Candidate other) {
    Work ones = work_of(search->matcher, one.result);
    Work others = work_of(search->matcher, other.result);
    int sum = 0;
    for (size_t back = 1; back <= MIN(one.tail, other.tail) && !sum; back++) {
        const KernelLaunch *now = &search->request->launches[search->request->launch_count - back];
        const KernelLaunch *first = &ones.launches[ones.count - back];
        const KernelLaunch *second = &others.launches[others.count - back];
        sum += vote(now->scalars, first->scalars, second->scalars);
        for (int shift = 0; shift <= 16; shift += 16)
            sum += vote((uint16_t)(now->uploads >> shift), (uint16_t)(first->uploads >> shift),
                        (uint16_t)(second->uploads >> shift));
    }
    return sum;
}

/* A step that is done again may start in the middle of a result's work: the rest was done the first time. */
static bool is_done_again(const ResultSearch *search, Candidate candidate) {
    const Cursor *cursor = search->cursor;
    size_t recent = search->request->recent_count;
    if (!track_has(cursor->track, candidate.result) || !playback_was_played(&search->matcher->tally, candidate.result))
        return false;
    if (candidate.result == cursor->next && candidate.result < cursor->furthest)
        return candidate.tail;
    return cursor->is_recovering && candidate.result < cursor->next && recent && candidate.tail >= recent;
}

static bool has_its_work(const ResultSearch *search, Candidate candidate) {
    return is_done_again(search, candidate) ||
           !matcher_missing_kernel(search->matcher, candidate.result, search->request);
}

/* What was launched before a failure may have been abandoned, so agreeing with that is no merit. Neither is it for a
 * later step that it lacks what an earlier one has only once, such as a lazy initialization. */
static int compare(const ResultSearch *search, Candidate one, Candidate other) {
    size_t recent = search->request->recent_count;
    int by_hints = votes(search, one, other);
    if (by_hints || (one.result > other.result && other.tail && has_its_work(search, other)))
        return by_hints;
    return compare_amounts(MIN(one.tail, recent), MIN(other.tail, recent));
}

static bool have_same_content(const Matcher *matcher, uint32_t one, uint32_t other) {
    const RecordedResult *results = matcher->results->results;
    return results[one].content == results[other].content &&
           results[one].content_length == results[other].content_length;
}

typedef enum {
    STANDING_EXPECTED, /* It is taken even if work is missing, and then withheld. */
    STANDING_LIKELY,   /* It stands in for an equal one that lacks work. */
    STANDING_RIVAL,    /* If the evidence cannot tell this, or the one above, from the best, that is a guess. */
    STANDING_POSSIBLE  /* It needs launches that speak for it. */
} Standing;

/* Any wait could be for a change, so one is not handed to a thread that is plainly doing another recorded job. */
static bool is_of_other_job(const ResultSearch *search, uint32_t result) {
    const KernelLaunch *then = last_of(work_of(search->matcher, result));
    const KernelLaunch *now = last_of(work_in(search->request));
    return search->cursor->kind == RESULT_CHANGE && then->kernel == now->kernel && then->scalars != now->scalars &&
           index_get(&search->matcher->scalars, key_of_scalars(now));
}

/* Of equal candidates, the one that is offered first stays. */
static void offer(ResultSearch *search, uint32_t result, Standing standing) {
    if (result == NO_RESULT || result == search->best.result ||
        search->matcher->results->results[result].size != search->request->size || is_of_other_job(search, result))
        return;
    Candidate candidate = {result, common_tail(work_of(search->matcher, result), search->request)};
    int order = search->best.result == NO_RESULT ? 1 : compare(search, candidate, search->best);
    bool stands_in = !order && standing == STANDING_LIKELY && !has_its_work(search, search->best);
    bool is_tie = !order && standing != STANDING_POSSIBLE;
    bool ends_alike = candidate.tail || (standing == STANDING_LIKELY && !search->request->launch_count);
    if ((order <= 0 && !is_tie) || (standing != STANDING_EXPECTED && !(ends_alike && has_its_work(search, candidate))))
        return;
    if (order > 0 || stands_in) {
        search->best = candidate;
        search->is_tied = false;
    } else {
        search->is_tied |= !have_same_content(search->matcher, result, search->best.result);
    }
}

/* A track that is claimed already can be for a process that was started again. */
static void offer_starts(ResultSearch *search, bool claimed) {
    const Matcher *matcher = search->matcher;
    const Results *results = matcher->results;
    for (const ResultTrack *track = results->tracks; track < results->tracks + results->header.track_count; track++)
        if (is_open_to(matcher, track, search->cursor->kind) && is_claimed(matcher, track) == claimed)
            offer(search, track->first_result, claimed ? STANDING_POSSIBLE : STANDING_LIKELY);
}

/* The program may have gone back to a checkpoint if a wait failed, or if it has begun its step anew. */
static void offer_neighbours(ResultSearch *search) {
    const Cursor *cursor = search->cursor;
    size_t recent = search->request->recent_count;
    bool has_begun_anew = search->expected != NO_RESULT && recent >= work_of(search->matcher, search->expected).count;
    bool may_roll_back = recent && (cursor->interrupted != NO_RESULT || has_begun_anew);
    for (uint32_t back = 1; cursor->is_recovering && back <= SEARCHED_NEIGHBOURS; back++)
        if (track_has(cursor->track, cursor->next - back))
            offer(search, cursor->next - back, may_roll_back ? STANDING_RIVAL : STANDING_POSSIBLE);
    for (uint32_t ahead = 1; ahead <= SEARCHED_NEIGHBOURS && track_has(cursor->track, cursor->next + ahead); ahead++)
        offer(search, cursor->next + ahead, STANDING_POSSIBLE);
}

/* One that has been played is only asked for again after a failure. */
static void offer_like_work(ResultSearch *search) {
    const Matcher *matcher = search->matcher;
    const ResultRequest *request = search->request;
    uint64_t key = key_of_work(request->size, work_in(request));
    uint32_t first = (uint32_t)index_get(&matcher->by_work, key);
    size_t offered = 0;
    for (uint32_t like = first; like && offered < SEARCHED_NEIGHBOURS; like = matcher->next_like[like - 1]) {
        if (!playback_was_played(&matcher->tally, like - 1)) {
            offer(search, like - 1, STANDING_POSSIBLE);
            offered++;
        }
    }
    if (first && search->cursor->is_recovering)
        offer(search, first - 1, STANDING_POSSIBLE);
}

static bool is_exactly(const Matcher *matcher, uint32_t result, const ResultRequest *request) {
    const RecordedResult *recorded = &matcher->results->results[result];
    return recorded->size == request->size && recorded->launch_count == request->launch_count &&
           matcher_common_start(matcher, result, request, true) == request->launch_count;
}

/* Going ahead in a track needs the work of all that is passed over, unless other threads share that work. After a
 * failure a program may also drop a whole step, which shows in that it does not make the step's copy either. */
static uint32_t missing_for(const ResultSearch *search) {
    const Matcher *matcher = search->matcher;
    uint32_t result = search->best.result;
    if (is_done_again(search, search->best))
        return 0;
    Work work = needed_work_of(matcher, result, search->request);
    ResultKind kind = search->cursor->kind;
    bool may_drop_steps = kind == RESULT_COPY && matcher->tally.header->failures;
    if (!matcher->has_threads && search->expected < result && !may_drop_steps) {
        const KernelLaunch *first = work_of(matcher, search->expected).launches;
        work = (Work){first, (size_t)(work.launches + work.count - first)};
    }
    return missing_kernel(work, search->request);
}

Match matcher_find(const Matcher *matcher, const Cursor *cursor, const ResultRequest *request) {
    uint32_t expected = matcher_expected(matcher, cursor);
    if (cursor->track && expected != NO_RESULT && !cursor->is_recovering && is_exactly(matcher, expected, request))
        return (Match){expected, expected, .ends_alike = true};

    ResultSearch search = {matcher, cursor, request, expected, .best.result = NO_RESULT};
    if (!cursor->has_waited_again && request->recent_count)
        offer(&search, cursor->interrupted, STANDING_LIKELY);
    offer(&search, expected, STANDING_EXPECTED);
    if (!cursor->track)
        offer_starts(&search, false);
    offer_neighbours(&search);
    offer_like_work(&search);
    if (!cursor->track && matcher->tally.header->failures)
        offer_starts(&search, true);
    if (search.best.result == NO_RESULT)
        return (Match){.result = NO_RESULT, .expected = expected};
    return (Match){search.best.result, expected, missing_for(&search), search.best.tail, search.is_tied};
}
