/* `--sim-results`, outside the program: hands a run the recorded results, and says what came of them. */
#pragma once

#include "core/session/session.h"
#include "core/stacks/symbols.h"
#include "core/store/reader.h"
#include "playback/format/tally.h"

/* Starts zeroed, which stands for none. */
typedef struct {
    const char *trace;
    void *block;
    size_t length;
} Recording;

bool recording_load(Recording *recording, Trace *trace, const char *path, Problem *problem);
void recording_free(Recording *recording);

bool playback_begin(const Recording *recording, Session *session, Problem *problem);

/* Each text is NULL if there is nothing to say. */
typedef struct {
    uint64_t played, recorded;
    bool has_played_after_fault;
    char *skipped; /* After a fault, a result's work was not done. */
    char *dropped; /* After a fault, it left out a whole step, or part of a retry, on which later results may rest. */
    char *unrecorded;       /* After a fault, the first place where the program had bytes that a GPU need not give. */
    char *unrecorded_tally; /* The same, with how many there were and where the others are. */
    char *guess;            /* After a fault, nothing told which of several steps the program was doing. */
    char *explanation;      /* What else may be the reason if the run went wrong. */
} Playback;

/* For a run that has ended with that status. Adds its doubts. */
Playback playback_end(const Recording *recording, const Session *session, Symbols *symbols, int status, Doubts *doubts);

void playback_say(const Playback *playback, const Recording *recording, int status);
void playback_free(Playback *playback);
