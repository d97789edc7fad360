/* Keeps a ledger up to date by watching the successful calls of one process. */
#pragma once

#include "core/api/call.h"
#include "core/model/ledger.h"

enum { CONTEXT_STACK_USUAL_DEPTH = 8 };

/* One thread's contexts. Zeroed, it has none. It needs context_stack_clear only if it may be deeper than usual. */
typedef struct {
    uint64_t contexts[CONTEXT_STACK_USUAL_DEPTH];
    uint64_t *deeper;
    unsigned depth;
} ContextStack;

/* Starts zeroed, but for the optional listener. Owns its entries. */
typedef struct {
    Ledger ledger;
    void (*on_release)(const LedgerEntry *entry, void *listener);
    void *listener;
} Tracker;

/* Returns the entry that the call created, or NULL. A release passes over whatever was acquired after `seq`, so that it
 * can be applied late, when another thread has already been given the address again. */
LedgerEntry *tracker_apply(Tracker *tracker, ContextStack *thread, const Call *call, uint64_t seq);

/* The context whose work and memory the call would put an end to, or 0. Ask before tracker_apply. */
uint64_t tracker_context_ended_by(const Tracker *tracker, const Call *call);

/* Whatever is in its way is released. */
LedgerEntry *tracker_add(Tracker *tracker, LedgerEntry wanted);

/* The entry for an object that a call only names, such as a kernel or a default pool. Creates it if need be. */
LedgerEntry *tracker_mention(Tracker *tracker, ApiKind kind, uint64_t value);

/* Where an allocation's memory is, given the device of its context: its pool or its stream may be on another, and a
 * pool on the host (-1). */
int tracker_device_of_memory(const Tracker *tracker, const Call *call, int device);

/* Whether the call gives out a pool, and so says where that is. */
bool tracker_locates_pool(const ApiCall *api);

/* Releases everything. */
void tracker_clear(Tracker *tracker);

uint64_t context_stack_top(const ContextStack *stack);
void context_stack_set(ContextStack *stack, uint64_t context);
void context_stack_push(ContextStack *stack, uint64_t context);
void context_stack_pop(ContextStack *stack);

/* Takes a ContextStack, or a struct that begins with one, so that it can end the objects of an Index. */
void context_stack_clear(void *stack);

/* Takes in a successful call. tracker_apply does this itself. */
void context_stack_follow(ContextStack *thread, const Call *call);
