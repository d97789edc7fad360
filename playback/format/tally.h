/* What the processes of a run share while results are played back, and what cufault reads of that afterwards. */
#pragma once

#include "core/stacks/packed.h"
#include "playback/format/results.h"

#include <stdatomic.h>

#define PLAYBACK_RESULTS_FILE "playback"
#define PLAYBACK_TALLY_FILE "playback-tally"

typedef enum {
    NOTE_SKIPPED,       /* A result was withheld, since `kernel` was not launched before it. */
    NOTE_PASSED_OVER,   /* The thread asked for another result than the next. */
    NOTE_AWAITED,       /* A wait came before `kernel` was launched. That is usual, unless it never is. */
    NOTE_UNRECORDED,    /* The recording has no such copy, or none after such work. */
    NOTE_ELSEWHERE,     /* The program fell back to memory that it reads without a copy. */
    NOTE_PARTLY_REDONE, /* After a failed wait, it did again only some of what that had waited for. */
    NOTE_GUESSED,       /* Two different results fitted equally well. */
    NOTE_KIND_COUNT
} PlaybackNoteKind;

enum { NO_RESULT = UINT32_MAX, PLAYBACK_NOTES_OF_KIND = 4 };

/* The first three kinds stand only if their result is never played. */
typedef struct {
    _Atomic bool is_ready;
    bool is_before_faults;
    uint32_t result; /* The one that the recording has at that point, or NO_RESULT. */
    uint32_t kernel; /* One that the recording has there and this run lacks, or 0. */
    uint64_t size;   /* Of the copy, or 0. */
    uint64_t stack_hash;
    _Atomic uint64_t count;
    char stranger[256]; /* A kernel that this run launched there, and the recording never did in that shape; or "". */
    PackedStack stack;
} PlaybackNote;

typedef struct {
    _Atomic uint64_t failures;
    _Atomic bool was_altered; /* A limit or a rule has changed an answer. */
    _Atomic bool has_launched, has_played_after_fault;
    _Atomic bool has_failed_helper; /* A call failed in a thread that had got no result. */
    _Atomic uint64_t counts[NOTE_KIND_COUNT];
    _Atomic bool is_taken[NOTE_KIND_COUNT][PLAYBACK_NOTES_OF_KIND];
    PlaybackNote notes[NOTE_KIND_COUNT][PLAYBACK_NOTES_OF_KIND];
} TallyHeader;

/* A result is passed over when its thread asks for another one, and it may yet be asked for. */
typedef enum { RESULT_PLAYED = 1, RESULT_WITHHELD = 2, RESULT_PASSED_OVER = 4 } ResultFate;

typedef struct {
    TallyHeader *header;
    _Atomic uint64_t *launches; /* For each recorded kernel, by threads that had got no result. */
    _Atomic bool *is_claimed;   /* For each track. */
    _Atomic uint8_t *fates;     /* For each result, a set of ResultFate. */
} PlaybackTally;

static inline size_t playback_tally_length(const Results *results) {
    const ResultsHeader *counts = &results->header;
    return sizeof(TallyHeader) + counts->kernel_count * sizeof(uint64_t) + counts->track_count + counts->result_count;
}

static inline PlaybackTally playback_tally_at(void *block, const Results *results) {
    PlaybackTally tally = {.header = block, .launches = (void *)((TallyHeader *)block + 1)};
    tally.is_claimed = (void *)(tally.launches + results->header.kernel_count);
    tally.fates = (void *)(tally.is_claimed + results->header.track_count);
    return tally;
}

static inline bool playback_was_played(const PlaybackTally *tally, uint32_t result) {
    return tally->fates[result] & RESULT_PLAYED;
}
