/* libcufault-garbage.so, which `check` preloads. Memory that a program has not set often holds zeros, and a struct that
 * was only half filled in then works until something unrelated changes. This library puts garbage there. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define GARBAGE_EXPORT __attribute__((visibility("default")))

/* As a pointer, a size or a set of flags, no word of these is valid. */
enum { GARBAGE_BYTE = 0xaa };

/* Fills that much of the stack below the caller's frame, and returns `result`. The caller knows that there is room. */
GARBAGE_EXPORT int cufault_fill_stack(int result, size_t bytes);

/* Whether main or a thread's function returns to this address. Where a stack has no such frame, it may be a coroutine's
 * inside another stack, with live frames below it. */
GARBAGE_EXPORT bool cufault_is_start_of_stack(const void *return_address);
