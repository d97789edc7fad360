/* The bytes of a call's structs that its program never set, and that may be whatever its memory held before. */
#pragma once

#include "core/api/call.h"

/* Zeroes those that the driver does not read, and makes 0xaa of those that no program would choose, so that the call is
 * still as wrong as it was. It writes through the call's pointers. */
void call_blank_garbage(const Call *call, bool has_succeeded);
