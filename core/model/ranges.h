/* A set of addresses, kept as ranges. */
#pragma once

#include "core/model/ledger.h"

/* Starts zeroed. */
typedef struct {
    Ledger ranges;
    uint64_t total;
} Ranges;

typedef struct {
    uint64_t start, size;
} Range;

void ranges_add(Ranges *ranges, Range range);
void ranges_remove(Ranges *ranges, Range range);

/* Cuts the first part of `rest` that is in the set off it, with all that comes before. False if there is none. */
bool ranges_next(const Ranges *ranges, Range *rest, Range *part);

/* How many of its bytes are in the set. */
uint64_t ranges_overlap(const Ranges *ranges, Range range);
