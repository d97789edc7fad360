/* Private to the player: `--sim-results` inside the program. The caller holds the lock. */
#pragma once

#include "playback/format/matching.h"
#include "playback/notes.h"
#include "playback/thread_work.h"

typedef struct {
    Cursor cursor;
    uint64_t start;    /* The launch from which the next request counts. */
    uint64_t end;      /* Of the last request that got a result. */
    uint32_t withheld; /* The first that was; what follows may rest on it, and so is withheld too. */
} Progress;

typedef struct {
    KernelLaunch *launches;
    size_t count;
    uint64_t dropped; /* How many came before those. */
    Progress progress[RESULT_KIND_COUNT];
    uint64_t seen_failures, launches_at_failure;
    uint64_t launches_at_wait;
    uint64_t step_start;       /* The first of its last launches that have no successful wait between them. */
    uint64_t doubted_launches; /* How many those were when a wait last failed. */
    const ApiCall *failed_wait, *failed_allocation; /* Until its next wait, and its next allocation. */
    uint32_t first_copy; /* The first result that it has got since its last launch; or NO_RESULT. */
    bool has_result;
    bool has_left_recording; /* Since it last got the result that was expected. */
} Player;

extern struct Playing {
    Session *session;
    Results results;
    PlaybackTally tally;
    Matcher matcher;
    uint64_t longest_work;
} playback;

static inline void note(Departure departure) {
    notes_add(playback.session, &playback.tally, departure);
}

Player *player_of(ThreadWork *thread_work);

/* One request, with what is known of it. */
typedef struct {
    Player *player;
    Progress *progress;
    ResultRequest request;
    uint64_t end;
    void *caller;
    Match match;
} PendingRequest;

/* requests.c. The first is for the thread's launches up to `end`. */
PendingRequest pending_begin(ThreadWork *thread_work, ResultKind kind, uint64_t end, uint64_t size, void *caller);
void pending_find_match(PendingRequest *pending);
bool pending_is_ahead_in_track(const PendingRequest *pending);
void pending_note(const PendingRequest *pending, PlaybackNoteKind kind, uint32_t result, uint32_t kernel);

/* Whether the match is played. If it is not, that has been noted. */
bool pending_decide(PendingRequest *pending);

void requests_start(void);
void requests_see_launch(const KernelLaunch *launch);

/* The symbol of a launch whose like the recording does not have; or NULL. */
const char *requests_find_stranger(const ResultRequest *request);

/* played_copies.c. The first is for whatever may change memory on the GPU. */
void played_copies_forget(void);
uint64_t played_copies_take(ThreadWork *thread_work, const Step *copy, void *caller);
void played_copies_finish(uint64_t ticket, const Step *copy);

/* played_changes.c */
void played_changes_finish(ThreadWork *thread_work, uint64_t count, void *caller);
