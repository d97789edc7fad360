/* Which earlier calls each call of a trace needs, up to one failure. Calls are known by their places, from 0. */
#pragma once

#include "core/store/reader.h"
#include "replayer/outcome.h"

typedef struct {
    uint32_t place;
    bool is_likely; /* Only a replay can tell, as with the call that set the context. */
} Need;

typedef struct {
    uint64_t seq;
    size_t first_need;
} Needer;

typedef struct {
    Needer *calls; /* The failure is the last. */
    size_t count;
    Need *needs;
    size_t need_count;
    Outcome failure;
} Needs;

/* `seq` is a failure's, or 0 for the first. */
bool needs_find(Trace *trace, uint64_t seq, Needs *needs, Problem *problem);
void needs_free(Needs *needs);

/* Each changes a flag for every call: the first adds what kept calls need, the second drops calls that lack it. */
void needs_complete(const Needs *needs, bool *is_kept, bool with_likely);
void needs_prune(const Needs *needs, bool *is_kept, bool with_likely);
