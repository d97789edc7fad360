/* A top caller is main, a thread's first function, or a test with its fixtures and helpers. It may give up and leave
 * what it holds. What it calls may not, since it could have gone on.
 *
 *     main > Pool::Pool:4 > cudaMalloc        main > Pool::Pool:5 > cudaMalloc     in one call from main
 *     main:4 > cudaMalloc                     main:5 > cudaMalloc                  not */
#pragma once

#include "core/place/place.h"

bool source_is_of_tests(const char *path);

/* For place_of. */
void steps_mark_callers(PlaceStep *steps, const Stack *stack);

/* Which of the first one's frames is the innermost own one that they share; or SIZE_MAX if they cannot be in one call
 * from a top caller. */
size_t place_depth_of_shared_call(const Place *one, const Place *other);

static inline bool places_are_in_one_call(const Place *one, const Place *other) {
    return place_depth_of_shared_call(one, other) != SIZE_MAX;
}

/* Whether a top caller has made the call itself. */
bool place_is_top_callers(const Place *place);

/* Adds hashes of the source files of its top callers to the set. */
void place_add_top_files(const Place *place, Index *files);

/* The same hash for its outermost own frame; or 0. */
uint64_t stack_top_file(const Stack *stack);

/* Whether a suite's output tells of an assertion at that frame's line, or right after it. The frame is then a test's,
 * whatever its name. */
bool output_has_assertion_at(const char *text, const Stack *stack, size_t depth);

/* Of a stack inside `exit`: whether main has called that or has returned. */
bool stack_exits_from_main(const Stack *stack);
