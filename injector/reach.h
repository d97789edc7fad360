/* Follows a fault on its way to the program's own code.
 *
 * A library may answer a failure by trying again, or by another route:
 *
 *     train.py:12  PyTorch's allocator  cuMemAlloc    fails: the rule's turn
 *     train.py:12  PyTorch's allocator  cuMemFree     it empties its cache
 *     train.py:12  PyTorch's allocator  cuMemAlloc    by another route, so this fails too
 *     train.py:12  OutOfMemoryError                   an adapter tells that the fault has arrived
 *
 * So further attempts fail until it has arrived, the own frame moves, a route that has failed comes back, or GPU work
 * goes on. The last two mean that the library has absorbed the fault. */
#pragma once

#include "injector/turns.h"

enum { REACH_MOST_FAILURES = 16 };

extern _Atomic unsigned reach_tracked_count;

void reach_start(void);

/* A rule with `reach` or `follow` has taken its turn. */
void reach_begin(Turn turn, const Attempt *attempt);

/* For every call while faults are tracked. Returns the turn that goes on with this call, if one does. */
Turn reach_follow(const Attempt *attempt);

/* The rest is for the adapters. This says whose exceptions they see; `after_fault` is called at each fault of the main
 * thread. */
typedef enum { WATCH_NO_THREAD, WATCH_THIS_THREAD, WATCH_ALL_THREADS } WatchedThreads;

void reach_watch(WatchedThreads which, void (*after_fault)(void));

/* The exception for that thread's fault has left the framework. */
void reach_note_arrival(uint32_t thread, bool is_in_own_code);

/* Of the calling thread. */
void reach_note_own_frame_moved(void);
