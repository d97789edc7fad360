/* Private to results/: finds what kernels write to managed and mapped memory, by comparing it with a copy that was
 * taken before they were launched. Each thread has copies of its own, so that threads can share a region. */
#pragma once

#include "playback/thread_work.h"

/* Pinned memory that a parameter points into counts as mapped from then on; for a word in a struct, until a copy uses
 * it. */
void shadows_see_parameters(const Invocation *invocation);
void shadows_see_copy(const Step *copy);

/* Copies what that launch may write, if the thread has no copy of it. NULL stands for one whose parameters are unknown.
 */
void shadows_take(ThreadWork *thread_work, const Invocation *invocation);

/* The content of a change; its length is 0 if nothing differs. The caller frees it. */
char *shadows_compare(ThreadWork *thread_work, size_t *length);
