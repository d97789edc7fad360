/* Private to check: the rules, a file each, as check.c calls them. */
#pragma once

#include "tool/analysis/check/walk.h"

/* Each of these returns the finding, or NULL if the failure is not of its kind. They are asked in this order. */
Finding *answers_explain(Walk *walk);
Finding *ignored_explain(Walk *walk);
Finding *mappings_explain(Walk *walk);
Finding *misuse_explain(Walk *walk);
Finding *transient_explain(Walk *walk);
Finding *shortage_explain(Walk *walk);
Finding *preconditions_explain(Walk *walk);

/* These see every successful call. `made` is what it acquired, or NULL. */
void answers_follow(Walk *walk);
void ignored_follow(Walk *walk);
void mappings_follow(Walk *walk);
void host_pointers_follow(Walk *walk);
void misuse_follow(Walk *walk);
void transient_follow(Walk *walk);
void retries_follow(Walk *walk);
void managed_follow(Walk *walk); /* And those that never returned. */
void leaks_follow(Walk *walk);
void races_follow(Walk *walk);
void races_follow_failed_wait(Walk *walk);
void sharing_follow(Walk *walk);
void rounds_follow(Walk *walk);
void growth_follow(Walk *walk);
void contexts_follow(Walk *walk);
void null_pointers_follow(Walk *walk);
void leaks_acquire(Walk *walk, Resource *made);
void races_acquire(Walk *walk, const Resource *made);
void sharing_acquire(Walk *walk, Resource *made);
void growth_acquire(Walk *walk, Resource *made);
void contexts_acquire(Walk *walk, const Resource *made);
void null_pointers_acquire(Walk *walk, const Resource *made);

/* The history's listener, whose context is the process. */
void growth_release(Resource *resource, void *process);

/* At the process's end. */
void growth_forget(Process *process);

/* rounds.c: laps cost a look at each call's stack, so they are counted only from this call on. */
void rounds_count_laps(Walk *walk);

/* These see every failure. */
void mappings_fail(Walk *walk);
void retries_fail(Walk *walk, Finding *finding);
void leaks_fail(Walk *walk, const Failure *failure);
void null_pointers_fail(Walk *walk, const Failure *failure);

/* A kernel has faulted; and memory has run out with no rule's help. */
void null_pointers_fault(Walk *walk);
void growth_run_out(Walk *walk);
void contexts_run_out(Walk *walk);

/* Where calls were dropped. */
void races_forget(Process *process);
void sharing_forget(Process *process);
void leaks_forget(Thread *thread);

/* At the end of the trace. */
void retries_finish(Thread *thread);
void leaks_finish(Walk *walk, Thread *thread);
void mappings_finish(Walk *walk);
void managed_finish(Walk *walk);
void growth_finish(Walk *walk);
void contexts_finish(Walk *walk);
void sharing_finish(Walk *walk);
void shortage_finish(Walk *walk);
void transient_finish(const Findings *findings);
void answers_finish(Walk *walk);

/* ending.c: crash, bad-exit and cut-trace. The second comes after every other rule. */
RunEnd ending_of(const Walk *walk, const TraceRun *run);
void ending_finish(Walk *walk);

/* uses.c. The first fills in the walk's, before any rule sees a successful call. */
void uses_find(Walk *walk);

/* What is live at an address; or the graph's memory that is there whenever a launch has allocated it. Or NULL. */
Resource *uses_memory_at(const Walk *walk, uint64_t address);

/* The subject of a sentence about it, which the caller frees; and the details that it needs. */
char *uses_describe(const Walk *walk, const MemoryUse *use);
void uses_add_origin(const Walk *walk, const MemoryUse *use, Finding *finding);

/* For a graph's launch: the call that put an allocation into it which its last launch has left live; or 0. */
uint64_t uses_find_unfreed(const Walk *walk, uint64_t *last_launch);

/* mappings.c. The first visits those in the range of the call in hand. A handle is NULL if it has been released. */
void mappings_visit_range(Walk *walk, void (*visit)(Walk *walk, Resource *mapping));
void mappings_acquire(const Walk *walk, Resource *mapping);
Resource *mapping_handle(const History *history, const Resource *mapping);

/* shortage.c: how full the card was at the failure in hand. */
void shortage_describe(const Walk *walk, Finding *finding);

/* leaks.c: whether the host or a kernel may have used it without a call that names it. */
bool leaks_may_be_in_use(const Process *process, const Resource *resource);

/* lifetimes.c: these do nothing unless lifetimes were asked for. The first sees every successful call. */
void lifetimes_follow(Walk *walk);
void lifetimes_acquire(Walk *walk, Resource *made);
void lifetimes_finish(Walk *walk);

/* Of the call in hand; or 0. */
uint64_t lifetimes_site(Walk *walk);
void lifetimes_note_null(Walk *walk, const MemoryUse *use, uint64_t failed_site, const Finding *finding);

/* unchecked.c */
void unchecked_follow(Walk *walk);
void unchecked_fail(Walk *walk);
