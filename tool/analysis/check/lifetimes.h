/* Where a run acquired memory and where it gave it back, so that another run of the program can be compared with it.
 * It needs whole stacks for every call. A site is one stack and one call. */
#pragma once

#include "tool/analysis/check/uses.h"

/* Memory, or a pool, stream, event or graph, that no call of its own gave back: the end of its context does not count.
 */
typedef struct {
    uint64_t site, seq, size;
    int64_t stack, thread;
    ApiKind kind;
    bool may_have_been_used;
} Leftover;

/* A launch that was given one after a failed allocation. The key stands for both sites and the parameter. */
typedef struct {
    uint64_t seq, key;
} NullPointer;

/* Starts zeroed. check_trace fills it in. */
typedef struct Lifetimes {
    Index origins, call_sites; /* By site. */
    Index held;                /* By seq, during the walk. */
    Leftover *leftovers;
    size_t leftover_count;
    Index pointers; /* The set of such keys, for the parameters that did point into an allocation. */
    NullPointer *null_pointers;
    size_t null_pointer_count;
    Index work_lines;                   /* These three are for unchecked.c. */
    uint64_t refused_line, refused_seq; /* The last allocation of own code that was made to fail. */
} Lifetimes;

/* Whether the clean run gave back everything from the leftover's site, or did not. Neither, if it lacks that site. */
bool lifetimes_gave_all_back(const Lifetimes *clean, const Leftover *leftover);
bool lifetimes_kept_some(const Lifetimes *clean, const Leftover *leftover);

/* Whether `run` went on past the place where the clean run did so. A run that ends early has not. */
bool lifetimes_went_past(const Lifetimes *clean, const Lifetimes *run, const Leftover *leftover);

/* The first call of the run that acquired anything at the leftover's site. */
uint64_t lifetimes_first_acquisition(const Lifetimes *run, const Leftover *leftover);

/* Whether `run` allocated or started work after that call, at a site that the clean run has too. */
bool lifetimes_went_on(const Lifetimes *clean, const Lifetimes *run, uint64_t seq);

/* Whether the run held memory from that site at any time after that call. */
bool lifetimes_held_after(const Lifetimes *run, uint64_t site, uint64_t seq);

/* Whether the clean run was left with as many from that site. */
bool lifetimes_kept_as_many(const Lifetimes *clean, const Lifetimes *run, const Leftover *leftover);

/* Whether that launch of `run` had a null pointer where the clean run's pointed into the allocation that has failed,
 * and the run went on as the clean one did. */
bool lifetimes_missed_allocation(const Lifetimes *clean, const Lifetimes *run, uint64_t seq);

void lifetimes_clear(Lifetimes *lifetimes);

/* For the walk. These do nothing unless lifetimes were asked for. */
void lifetimes_follow_success(Walk *walk);
void lifetimes_follow_acquisition(Walk *walk, Resource *made);
void lifetimes_note_null(Walk *walk, const MemoryUse *use, uint64_t failed_site, const Finding *finding);
void lifetimes_finish(Walk *walk);

/* Of the call in hand; or 0. */
uint64_t lifetimes_site(Walk *walk);
