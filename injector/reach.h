/* Private to injector/: follows a fault on its way to the program's own code.
 *
 * A library may answer a failure by trying again, or by another route:
 *
 *     train.py:12  PyTorch's allocator  cuMemAlloc    fails: the rule's turn
 *     train.py:12  PyTorch's allocator  cuMemFree     it empties its cache
 *     train.py:12  PyTorch's allocator  cuMemAlloc    by another route, so this fails too
 *     train.py:14  except OutOfMemoryError            the own frame has moved: the fault has reached own code
 *
 * So further attempts fail until the own frame moves, a route that has failed comes back, or GPU work goes on. The last
 * two mean that the library has absorbed the fault. */
#pragma once

#include "injector/turns.h"

enum { REACH_MOST_FAILURES = 16 };

extern _Atomic unsigned reach_tracked_count;

void reach_start(const Session *session);

/* A rule with `reach` has taken its turn. */
void reach_begin(Turn turn, const Attempt *attempt);

/* For every call while faults are tracked. Returns the turn that goes on with this call, if one does. */
Turn reach_follow(const Attempt *attempt);
