/* Which bytes of simulated memory were not computed. They go by where the host has the bytes, so a mark holds through
 * every mapping. In a process that computes nothing there are none. */
#pragma once

#include "core/model/ranges.h"
#include "core/session/sim_values.h"

ValueState marks_state(Range bytes);
bool marks_are_all_blank(Range bytes);
void marks_set(Range bytes, ValueState state);

/* The host has them back. */
void marks_forget(Range bytes);

/* The two may overlap. */
void marks_copy(uint64_t to, Range from);

/* Writes the filling over those bytes at `to` whose counterparts in `from` are blank. */
void marks_fill_blanks(uint64_t to, Range from, uint64_t filling);

/* Another process can read these bytes, and has no marks for them. */
void marks_publish(Range bytes);

/* The host's memory that computed values take. */
extern Ranges computed_bytes;

/* Where nothing tells the type: it is about 0.75 as a float, and is not 0 as anything else. */
#define UNTYPED_FILLING 0x3f3f3f3f3f3f3f3fULL
