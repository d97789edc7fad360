/* GPU work that the host has not waited for. Work counts as running until a call has shown that it is done, however
 * long ago it really ended. Captured work is no work. */
#pragma once

#include "core/common/index.h"
#include "core/model/downstream.h"

typedef struct Queue Queue;

/* A queue's work, up to the piece with this number. */
typedef struct {
    Queue *queue;
    uint64_t number;
} Mark;

/* Starts zeroed. Its owner frees `marks`. */
typedef struct {
    Mark *marks;
    size_t count;
} Marks;

/* One stream. */
struct Queue {
    CallPlace place;
    uint64_t newest, finished;
    Marks ahead; /* Its own unfinished work, and that of others which it waits for. */
};

/* Starts zeroed. */
typedef struct {
    Index queues, events;
    Queue **active; /* Those with anything ahead. */
    size_t active_count;
} Activity;

/* Launches and memsets. A copy may be work too, which is for the caller to say. */
bool call_computes(const Call *call);

/* Whether the host knows, when the call has succeeded, that earlier work is done. */
bool call_shows_completion(const Call *call);

/* Numbers rise. */
void activity_add_work(Activity *activity, const CallPlace *place, uint64_t number);

/* Takes in the events and the ends of contexts among successful calls. */
void activity_follow(Activity *activity, const Call *call, const CallPlace *place);

/* Adds the work that a wait covers, or that a call in a stream comes after. */
void activity_ahead_of(Activity *activity, const Call *call, const CallPlace *place, Marks *marks);
void activity_finish(Activity *activity, const Marks *marks);

/* A queue with unfinished work of its own, or NULL. Stream 0 stands for any. */
const Queue *activity_busy_queue(const Activity *activity, uint64_t stream);
const Queue *marks_busy_queue(const Marks *marks);

void activity_clear(Activity *activity);
