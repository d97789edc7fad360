/* Private to the collector: what two calls that overlap in time can have to do with each other. */
#pragma once

#include "core/api/call.h"

/* Whether `call` may use what `release` ends, and can stand before it without making an address live twice. Without
 * `can_follow_pointers`, only the call's plain arguments are looked at. In doubt it is true, which is harmless: the
 * call began before the release did, so the program cannot have counted on the other order. */
bool overlap_may_use(const Call *call, bool can_follow_pointers, const Call *release);
