/* The blocks of a Python program from which an out-of-memory error may be caught, and which of them a stack is in.
 *
 *     try:                                       a handler: own, or a library's that has to do with memory
 *         step()
 *     except torch.OutOfMemoryError: ...
 *
 *     with my_guard(): step()                    carriers: they pass the error on to a handler that is not on the
 * stack. pool.submit(step)                          Only a case can show to which.
 */
#pragma once

#include "core/store/reader.h"
#include "tool/sweep/notes.h"

enum { MOST_COVERING_HANDLERS = 8 };

typedef struct {
    Handler handler;
    HandlerTraits traits;
    uint64_t first_line, last_line;
    bool is_carrier, has_allocations;
} Block;

typedef struct {
    bool is_python;
    Index of_file; /* Lists of blocks, the innermost first. */
} Blocks;

/* Has the program's own Python read the files of the clean run. */
bool blocks_find(Blocks *blocks, const Session *session, const Notes *notes, Trace *clean, OwnCode *own,
                 Problem *problem);
void blocks_free(Blocks *blocks);

typedef struct {
    Block *handlers[MOST_COVERING_HANDLERS];
    size_t count;
    const Block *innermost; /* A handler or a carrier; NULL if an error would end the program. */
    bool has_python_frames, is_in_backward;
    /* The same for the same own lines under the same handlers. The backward pass and the optimizer's step are lines of
     * their own, since a library may run a whole step inside one of the program's. */
    uint64_t line;
} Cover;

Cover blocks_cover(const Blocks *blocks, const Stack *stack);

/* Those that a case from there is sure to concern. */
Encounters cover_encounters(const Cover *cover);

/* The own handlers that name an out-of-memory error. */
Encounters blocks_named_handlers(const Blocks *blocks);
