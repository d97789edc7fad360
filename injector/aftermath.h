/* What the adapters need to know of a process that has had a fault: whose exception is still to come, and how much
 * memory has been asked for since. */
#pragma once

#include "injector/filters.h"

extern _Atomic bool aftermath_has_begun;

void aftermath_start(void);
void aftermath_note_fault(const Attempt *attempt);

/* For every call from then on, before it is made. A thread that goes on working has had no exception. */
void aftermath_follow(const Attempt *attempt);

/* An exception has come. Returns the number of the thread whose fault that is, or 0 if there is none. */
uint32_t aftermath_take_fault(bool of_any_thread);

uint64_t aftermath_requested_bytes(void);
