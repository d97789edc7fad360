/* A card that stays as full as it was when a rule with `full` failed a call: from then on the process gets only as much
 * as it gives back. The adapters tell of each attempt that a handler makes.
 *
 *     64 MiB refused, 48, 32 fits           the card stays full to the end
 *     64 MiB refused, a pause, 64 refused   the handler waits for another job, so that job ends
 *     64 MiB refused, 64, 64, 64            misuse; the card gets its room back, so that the run can end */
#pragma once

#include "injector/turns.h"

extern _Atomic bool card_is_full;

void full_card_start(void);
void full_card_begin(Turn turn, const Attempt *attempt, int device);

/* The turn that refuses the call, if it does not fit. */
Turn full_card_turn(const Attempt *attempt, int device);

/* For a cuMemGetInfo that has succeeded. */
void full_card_adjust(const Call *call, int device);

/* An adapter has emptied a cache, which a card that was really full would have done without. */
void full_card_refill(void);

/* A hash of what the driver has been asked for since this was last called. */
uint64_t full_card_driver_attempt(void);

/* A handler has caught a refusal. True if that is misuse. */
bool full_card_note_attempt(uint64_t attempt, bool has_paused);
