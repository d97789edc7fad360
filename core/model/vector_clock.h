/* A vector clock: for each stream, the number of its newest work that some point comes after.
 *
 * Clocks share the parts that they have in common. So a copy costs nothing, and joining two clocks costs only as much
 * as they differ, however many streams there are. Nothing here locks, so clocks that may share parts need one lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One piece of GPU work. Streams are given slots from 0 up, and work is numbered from 1 up. */
typedef struct {
    uint32_t slot;
    uint64_t number;
} WorkId;

/* A zeroed clock comes after nothing. Copy one with vector_clock_join, and never by assignment. */
typedef struct {
    struct ClockNode *root;
} VectorClock;

bool vector_clock_includes(const VectorClock *clock, WorkId work);

/* Each makes the clock come after more: that work, or all that the other clock comes after. */
void vector_clock_add(VectorClock *clock, WorkId work);
void vector_clock_join(VectorClock *clock, const VectorClock *other);

/* Finds the newest work that `clock` includes and `other` does not, in the lowest slot from `first_slot` on that has
 * any. */
bool vector_clock_find_ahead(const VectorClock *clock, const VectorClock *other, uint32_t first_slot, WorkId *found);

/* Leaves it as if zeroed. */
void vector_clock_clear(VectorClock *clock);
