/* Stacks, inside the program: return addresses, and what they are in terms of files. */
#pragma once

#include "core/common/shelter.h"
#include "core/stacks/packed.h"

/* Room for cufault's frames, which come before the program's. */
enum { STACK_HOOK_FRAMES = 16 };

/* How many return addresses a capture takes: STACK_MAX_FRAMES, or this many where detours.h will drop some. */
enum { STACK_FRAMES_WITH_DETOURS = 2 * STACK_MAX_FRAMES };
extern int stack_depth;

/* Loads the fast unwinder: `bundled` if that file exists, or else the system's. Call it before any capture. */
void stack_load_unwinder(const char *bundled);

/* Call this before any stack_pack. A forked child gets only its callers: unwinding takes a lock of the loader's that
 * another thread may have held at the fork. */
void stack_capture_prepare(bool in_fork);

/* How many libraries have been unloaded. When that changes, an address may be in another file than it was. */
uint64_t stack_unloads(void);

typedef struct {
    void **addresses;
    size_t count; /* At least 1. */
    void *room[STACK_HOOK_FRAMES + STACK_FRAMES_WITH_DETOURS];
} CapturedStack;

extern int (*stack_unwind)(void **addresses, int capacity);

/* The same, for a thread whose stack may have no room for the unwinder. */
int stack_unwind_in_shelter(void **addresses, int capacity);

/* This thread's return addresses, from `caller` outwards. Inline, since each frame of cufault's own costs time too. */
static inline __attribute__((always_inline)) void stack_capture(CapturedStack *stack, void *caller) {
    int count = (shelter_stack_is_roomy() ? stack_unwind : stack_unwind_in_shelter)(stack->room,
                                                                                    STACK_HOOK_FRAMES + stack_depth);
    int first = 0;
    while (first < count && stack->room[first] != caller)
        first++;
    if (first >= count) {
        stack->room[first = 0] = caller;
        count = 1;
    }
    stack->addresses = stack->room + first;
    stack->count = (size_t)(count - first < stack_depth ? count - first : stack_depth);
}

/* Begins `packed` with these. It takes the loader's lock, so callers cache what they make of the result. */
void stack_pack(void *const *addresses, size_t count, PackedStack *packed);

/* The name, without its folder, of the file that has this code; or "". It takes the same lock. */
const char *stack_module_name(void *address);

/* For a signal handler in a process that is about to die. Code that is in no file is put down to the one before it. */
CodeAddress stack_locate_without_lock(void *address);
