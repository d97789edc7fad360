/* Stacks, inside the program: return addresses, and what they are in terms of files. */
#pragma once

#include "core/common/shelter.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { STACK_MAX_FRAMES = 64, STACK_OWN_FRAMES = 16 };

/* A return address that means the same in every run of the same files. */
typedef struct {
    const char *module; /* The loader's own string; "" for code that belongs to no file. */
    uint64_t offset;
} CodeAddress;

/* A name for a stack that is the same in the program and in a trace, and wherever its files are: a hash of the
 * innermost offsets. A trace repeats an offset for each inlined function, so repeats do not count. Starts zeroed. */
typedef struct {
    uint64_t hash, last_offset;
    unsigned count;
} SiteIdentity;

void site_identity_add(SiteIdentity *identity, uint64_t offset);

/* Loads the fast unwinder: `bundled` if that file exists, or else the system's. Call it before any capture. */
void stack_load_unwinder(const char *bundled);

/* Call this before any stack_locate. A forked child gets only its callers: unwinding takes a lock of the loader's that
 * another thread may have held at the fork. */
void stack_capture_prepare(bool in_fork);

/* How many libraries have been unloaded. When that changes, an address may be in another file than it was. */
uint64_t stack_unloads(void);

typedef struct {
    void **addresses;
    size_t count; /* At least 1. */
    void *room[STACK_OWN_FRAMES + STACK_MAX_FRAMES];
} CapturedStack;

extern int (*stack_unwind)(void **addresses, int capacity);

/* The same, for a thread whose stack may have no room for the unwinder. */
int stack_unwind_in_shelter(void **addresses, int capacity);

/* This thread's return addresses, from `caller` outwards. Inline, since each frame of cufault's own costs time too. */
static inline __attribute__((always_inline)) void stack_capture(CapturedStack *stack, void *caller) {
    int count = (shelter_stack_is_roomy() ? stack_unwind
                                          : stack_unwind_in_shelter)(stack->room, STACK_OWN_FRAMES + STACK_MAX_FRAMES);
    int first = 0;
    while (first < count && stack->room[first] != caller)
        first++;
    if (first >= count) {
        stack->room[first = 0] = caller;
        count = 1;
    }
    stack->addresses = stack->room + first;
    stack->count = count - first < STACK_MAX_FRAMES ? (size_t)(count - first) : STACK_MAX_FRAMES;
}

/* Takes the loader's lock, so callers cache the result. Returns the stack's identity, which is never 0. */
uint64_t stack_locate(void *const *addresses, size_t count, CodeAddress *located);

/* The name, without its folder, of the file that has this code; or "". It takes the same lock. */
const char *stack_module_name(void *address);

/* For a signal handler in a process that is about to die. Code that is in no file is put down to the one before it. */
CodeAddress stack_locate_without_lock(void *address);
