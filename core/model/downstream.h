/* What waits for what: the streams, events and graphs that come after one piece of GPU work. */
#pragma once

#include "core/api/call.h"

/* Where a call runs. Whoever can ask the driver fills this in. */
typedef struct {
    uint64_t context;
    uint64_t stream; /* 0 if the call has none. Default streams have a value for each context and thread. */
    bool is_legacy;
    bool is_blocking; /* Ordered with the legacy stream. */
    bool is_capturing;
} CallPlace;

/* The legacy stream waits for every blocking stream, and new work in a blocking stream waits for the legacy one. */
static inline bool place_is_implicitly_after(const CallPlace *place, const CallPlace *other, bool adds_work) {
    return other->context == place->context &&
           ((place->is_legacy && other->is_blocking) || (adds_work && place->is_blocking && other->is_legacy));
}

typedef struct {
    ApiKind kind;
    uint64_t id;
    CallPlace place; /* Of a stream. */
} Follower;

typedef struct {
    Follower *followers;
    size_t count;
    uint64_t context;
    bool whole_context; /* The work had no stream, so every wait in its context comes after it. */
    bool captured;      /* It is part of a graph that has not been launched. */
} Downstream;

Downstream downstream_of(const CallPlace *work);

/* Takes in a later, successful call. */
void downstream_follow(Downstream *downstream, const Call *call, const CallPlace *place);

/* Whether the call waits for the work, or polls it. */
bool downstream_is_awaited(const Downstream *downstream, const Call *call, const CallPlace *place);

/* Whether every wait for `later`, which is new, is a wait for `downstream` too. */
bool downstream_contains(const Downstream *downstream, const Downstream *later);

void downstream_free(Downstream *downstream);
