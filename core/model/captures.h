/* Which streams of one process are capturing. A capture spreads through events, and ends everywhere at once. */
#pragma once

#include "core/api/call.h"
#include "core/common/index.h"

/* Starts zeroed. */
typedef struct {
    Index of_stream, of_event; /* The capture that each was last in. */
    Index ended;
    uint64_t latest;
    _Atomic size_t open_count; /* So that it can be read without the lock that guards the rest. */
} Captures;

/* The seq of the call that began the stream's capture, or 0 if it is in none. */
uint64_t captures_find(const Captures *captures, uint64_t stream);

/* Takes in a successful call, or a cuStreamEndCapture that failed: that ends the capture too. */
void captures_follow(Captures *captures, const Call *call, uint64_t stream, uint64_t seq);

void captures_clear(Captures *captures);
