/* The writing end of a spool lane. Holds no file descriptor between calls, since programs close and count them. */
#pragma once

#include "core/common/branches.h"
#include "core/stacks/capture.h"
#include "recorder/spool.h"

enum { LANE_KNOWN_STACKS = 1024, LANE_KNOWN_SITES = 64 };

typedef struct Lane {
    LaneFile *file;
    Session *session;
    uint64_t position;
    uint64_t unloads, unloads_checked_at;
    uint32_t number;
    uint32_t idle_beat; /* At which the collector was last found to stand still, plus 1. */
    struct Lane *next_idle;
    bool uses_tsc; /* A copy: the session's is on a page that a call does not otherwise touch. */

    /* Of the call in progress. They are here, and not in its frame or its thread, because a program can jump out of a
     * call, or make another from a signal handler. */
    bool only_failures, has_whole_stack;
    void *outermost_frames[3]; /* Of a whole stack; NULL where it has fewer. */
    uint64_t exchanged_input;  /* What an in-and-out argument held on the way in. */
    SpoolRemark remark;
    KernelArguments arguments;

    struct {
        void *address;
        uint64_t identity;
    } known_sites[LANE_KNOWN_SITES];
    struct {
        uint64_t addresses_hash, identity;
    } known_stacks[LANE_KNOWN_STACKS];
} Lane;

/* When these two fail they cut the recording, for every process: the trace is then a true beginning of the run.
 * Call the first in the shelter. */
Lane *lane_open(Session *session, const SpoolProcess *process);
bool lane_start_block(Lane *lane);

static inline uint64_t *lane_next_word(const Lane *lane) {
    return &lane->file
                ->blocks[lane->position / SPOOL_BLOCK_WORDS % SPOOL_LANE_BLOCKS][lane->position % SPOOL_BLOCK_WORDS];
}

/* The place of the next record was last read by the collector, on another core. Asked for before the driver's call, it
 * arrives meanwhile. */
static inline void lane_prefetch(const Lane *lane) {
    enum { CACHE_LINE = 64, LINES_OF_LAUNCH = 3 };
    const char *next = (const char *)lane_next_word(lane);
    for (size_t line = 0; line < LINES_OF_LAUNCH; line++) {
#ifdef __x86_64__ /* Here the builtin fetches for reading, unless the build is for newer processors only. */
        __asm__ volatile("prefetchw (%0)" : : "r"(next + line * CACHE_LINE));
#else
        __builtin_prefetch(next + line * CACHE_LINE, 1);
#endif
    }
}

/* Room for a record of up to `words`, or NULL. */
static inline void *lane_reserve(Lane *lane, size_t words) {
    if (RARELY(lane->position % SPOOL_BLOCK_WORDS + words >= SPOOL_BLOCK_WORDS) && !lane_start_block(lane))
        return NULL;
    return lane_next_word(lane);
}

static inline void lane_commit(Lane *lane, const RecordHead *head) {
    lane->position += head->words;
    atomic_store_explicit(&lane->file->position, lane->position, memory_order_release);
}

/* The identity of a stack. Writes its record if the lane has not done so lately. `python_key` is what python_stack_key
 * gave, or 0 to leave Python's frames out. */
uint64_t lane_stack(Lane *lane, void *const *addresses, size_t count, uint64_t python_key);

/* Empties the caches if a library has been unloaded, and says whether it did. */
bool lane_check_unloads(Lane *lane, uint64_t now);

/* The same, but only now and then: unloading one library and loading another takes longer than the short interval. A
 * launch comes about that often, and has only its caller to lose, so it makes do with the long one. */
static inline bool lane_forgets_stacks(Lane *lane, uint64_t now, bool has_whole_stack) {
    enum { SHORT_TICKS = 50000, LONG_TICKS = 4000000 };
    return RARELY(now - lane->unloads_checked_at >= (has_whole_stack ? SHORT_TICKS : LONG_TICKS)) &&
           lane_check_unloads(lane, now);
}

/* lane_stack for one frame, which most calls have. */
static inline uint64_t lane_site(Lane *lane, void *address) {
    __typeof__(&lane->known_sites[0]) site = &lane->known_sites[(uintptr_t)address / 8 % LANE_KNOWN_SITES];
    if (RARELY(site->address != address)) {
        site->address = address;
        site->identity = lane_stack(lane, &site->address, 1, 0);
    }
    return site->identity;
}
