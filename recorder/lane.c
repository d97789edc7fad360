#include "recorder/lane.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/stacks/capture.h"
#include "recorder/ticks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static void cut_recording(Session *session, uint64_t ticks) {
    uint32_t no_cause = 0;
    if (atomic_compare_exchange_strong(&session->cut_errno, &no_cause, errno ? (uint32_t)errno : EIO))
        session->cut_ticks = ticks;
    session->keep = KEEP_NOTHING;
}

/* Growing a file past the limit would kill the program with SIGXFSZ. */
static bool within_file_limit(uint64_t size) {
    struct rlimit limit;
    errno = EFBIG;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

static LaneFile *map_new_file(const char *path) {
    if (!within_file_limit(sizeof(LaneFile)) || !file_create_filled(path, sizeof(LaneFile)))
        return NULL;
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    void *mapping = MAP_FAILED;
    if (TEMP_FAILURE_RETRY(flock(descriptor, LOCK_EX)) == 0)
        mapping = mmap(NULL, sizeof(LaneFile), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, descriptor, 0);
    close(descriptor);
    if (mapping == MAP_FAILED)
        return NULL;
    madvise(mapping, sizeof(LaneFile), MADV_DONTFORK); /* A child would keep the lock after this process died. */
    return mapping;
}

Lane *lane_open(Session *session, const SpoolProcess *process) {
    uint32_t number = ++session->lanes;
    OWNED char *path = heap_format(SPOOL_LANE_NAME, session->folder, number);
    LaneFile *file = map_new_file(path);
    if (!file) {
        cut_recording(session, ticks_ordered(session->uses_tsc));
        return NULL;
    }
    file->process = *process;
    file->magic = SPOOL_MAGIC;
    session->usable_lanes++;
    Lane *lane = heap_zeroed(sizeof *lane);
    lane->file = file;
    lane->session = session;
    lane->number = number;
    return lane;
}

static bool write_block_or_cut(const Lane *lane) {
    unsigned long long block = lane->position / SPOOL_BLOCK_WORDS;
    size_t used = lane->position % SPOOL_BLOCK_WORDS;
    size_t length = (used + 1) * sizeof(uint64_t);
    uint64_t offset = block % SPOOL_SEGMENT_BLOCKS * sizeof lane->file->block;
    lane->file->block[used] = 0;

    OWNED char *path =
        heap_format(SPOOL_SEGMENT_NAME, lane->session->folder, lane->number, block / SPOOL_SEGMENT_BLOCKS);
    int descriptor = within_file_limit(offset + length) ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    bool written = descriptor >= 0 && file_write_at(descriptor, lane->file->block, length, (off_t)offset);
    if (!written)
        cut_recording(lane->session, lane->file->start);
    if (descriptor >= 0)
        close(descriptor);
    return written;
}

static void start_block(void *argument) {
    Lane *lane = argument;
    if (!write_block_or_cut(lane))
        return;
    lane->position += SPOOL_BLOCK_WORDS - lane->position % SPOOL_BLOCK_WORDS;
    /* An exchange, so that the collector sees the new position before it can see the block overwritten. */
    atomic_exchange(&lane->file->position, lane->position);
}

bool lane_start_block(Lane *lane) {
    uint64_t before = lane->position;
    shelter_run(start_block, lane);
    return lane->position != before;
}

/* A library loaded by a relative path must be found from the collector's working folder too. */
static char *append_path(char *end, const char *limit, const char *path) {
    OWNED char *absolute = path[0] && path[0] != '/' ? realpath(path, NULL) : NULL;
    const char *kept = absolute ? absolute : path;
    return stpcpy(end, (ptrdiff_t)strlen(kept) < limit - end ? kept : "") + 1;
}

typedef struct {
    Lane *lane;
    void *const *addresses;
    size_t count;
    uint64_t identity; /* Stays 0 if it cannot be written. */
} NewStack;

static void write_stack(void *argument) {
    enum { MAX_WORDS = 1536 };
    NewStack *stack = argument;
    Lane *lane = stack->lane;
    size_t count = stack->count;
    CodeAddress located[STACK_MAX_FRAMES];
    uint64_t identity = stack_locate(stack->addresses, count, located);
    StackRecord *record = lane_reserve(lane, MAX_WORDS);
    if (!record)
        return;
    uint64_t *offsets = (uint64_t *)(record + 1);
    char *end = (char *)(offsets + count);
    const char *limit = (char *)record + MAX_WORDS * sizeof(uint64_t) - 2 * (size_t)STACK_MAX_FRAMES;
    for (size_t i = 0; i < count; i++) {
        offsets[i] = located[i].offset;
        end = i && located[i].module == located[i - 1].module ? stpcpy(end, "=") + 1
                                                              : append_path(end, limit, located[i].module);
    }
    size_t words = (size_t)(end - (char *)record + 7) / sizeof(uint64_t);
    *record = (StackRecord){{(uint16_t)words, RECORD_STACK, 0}, identity, count};
    lane_commit(lane, &record->head);
    stack->identity = identity;
}

uint64_t lane_stack(Lane *lane, void *const *addresses, size_t count) {
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++)
        hash = (hash << 7 | hash >> 57) + (uintptr_t)addresses[i] * 0x9e3779b97f4a7c15;
    /* Two stacks that alternate must not evict each other, so each has two places to be. */
    __typeof__(&lane->known_stacks[0]) pair = &lane->known_stacks[hash_word(0, hash) % LANE_KNOWN_STACKS & ~1U];
    if (pair[1].addresses_hash == hash)
        return pair[1].identity;
    if (pair[0].addresses_hash != hash) {
        pair[1] = pair[0];
        pair[0].addresses_hash = hash;
        NewStack stack = {lane, addresses, count, 0};
        shelter_run(write_stack, &stack);
        pair[0].identity = stack.identity;
    }
    return pair[0].identity;
}
