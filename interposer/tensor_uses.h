/* Whether GPU work touches the tensors that an adapter names. A trace cannot tell, since it knows only their segments.
 */
#pragma once

#include "core/api/call.h"

#include <stdatomic.h>

extern _Atomic bool tensor_uses_are_watched;

void tensor_uses_watch(uint64_t address, uint64_t size);

/* For a call that has succeeded. */
void tensor_uses_follow(const Call *call);

bool tensor_uses_has(uint64_t address);
