/* Which recorded result a thread is asking for. No I/O, no driver and no locking.
 *
 * It is the next of its track, unless the launches just made say that it is another: an earlier step that is being done
 * again, a later one, or one that another thread did in the recording.
 *
 *     recorded:  scale, download (0)   sum, download (1)                  norm, download (2)
 *     this run:  scale, download       sum, download fails; scale, download; sum, download
 *                gets 0                                     gets 0 again     gets 1
 *
 * Counting downloads would have given the retry result 2, which is that of a kernel that was never launched. */
#pragma once

#include "core/common/index.h"
#include "playback/format/tally.h"

typedef struct {
    const Results *results;
    PlaybackTally tally;
    int32_t rank;
    Index by_work;       /* From a result's size and the end of its work to the first such result, from 1. */
    uint32_t *next_like; /* For each result, the next such one, from 1. */
    Index scalars;       /* Each kernel with each of its recorded hints, if it has both changes and threads. */
    bool has_changes;
    bool has_threads; /* More than one thread or process of this rank got results. */
} Matcher;

/* Where one thread stands in the results of one kind. */
typedef struct {
    ResultKind kind;
    const ResultTrack *track; /* NULL until its first result. */
    uint32_t next;
    uint32_t furthest;     /* Beyond `next` while earlier steps are being done again. */
    uint32_t interrupted;  /* The first result that a failed wait was to bring; or NO_RESULT. */
    bool has_waited_again; /* The thread made that same wait again at once, so it probably goes on from there. */
    bool is_recovering;    /* A call has failed, and no launch after that has led to a result yet. */
} Cursor;

typedef struct {
    uint64_t size;
    const KernelLaunch *launches; /* Since the thread was last given a result that was new to it. */
    size_t launch_count;
    size_t recent_count; /* How many of them came after the last failure and the last result. */
} ResultRequest;

typedef struct {
    uint32_t result;   /* NO_RESULT if none has that size. */
    uint32_t expected; /* The next of the track, or NO_RESULT. */
    uint32_t missing;  /* A kernel that was launched on the way to `result` in the recording, but not here; or 0. */
    bool ends_alike;   /* Its work ends with the same kernel as the request. */
    bool is_guess;
} Match;

void matcher_begin(Matcher *matcher, const Results *results, PlaybackTally tally, int32_t rank);

Match matcher_find(const Matcher *matcher, const Cursor *cursor, const ResultRequest *request);

/* Moves the cursor past that result. False if it is in a track that another thread has claimed since it was found. */
bool matcher_advance(const Matcher *matcher, Cursor *cursor, uint32_t result);

/* The result that the cursor comes to next, or NO_RESULT. */
uint32_t matcher_expected(const Matcher *matcher, const Cursor *cursor);

/* How many launches at the start of the request are as at the start of that result's work. */
size_t matcher_common_start(const Matcher *matcher, uint32_t result, const ResultRequest *request, bool compares_hints);

/* A kernel of that result's work that the request has too few launches of, or 0. */
uint32_t matcher_missing_kernel(const Matcher *matcher, uint32_t result, const ResultRequest *request);
