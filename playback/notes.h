/* Private to results/: leaves word in the tally of where playback departed from the recording. */
#pragma once

#include "core/session/session.h"
#include "playback/format/tally.h"

typedef struct {
    PlaybackNoteKind kind;
    uint32_t result, kernel;
    uint64_t size;
    const char *stranger; /* May be NULL. */
    void *caller;         /* NULL in a callback. */
} Departure;

void notes_add(const Session *session, const PlaybackTally *tally, Departure departure);

/* Whether a fault or a limit has given the program a reason to differ from its recording. */
static inline bool tally_has_faults(const PlaybackTally *tally) {
    return tally->header->failures || tally->header->was_altered;
}
