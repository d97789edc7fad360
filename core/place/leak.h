/* Whether memory that was not given back can be a leak. check, sweep, expect.no_leaks and cufault.h all ask here, and
 * differ only in the evidence that they have.
 *
 *     x = torch.empty(n); del x         PyTorch's cache keeps the block. That is a leak only after the cache was
 * emptied. cufftExecC2C(plan, ...)           cuFFT keeps a workspace. That is a leak only if another run gives it back.
 *     cublasCreate(&handle)             The program's own to destroy, and so a leak on any evidence.
 *     cuMemCreate, and no cuMemMap      Of no use to anyone, whoever made it. */
#pragma once

#include "core/place/place.h"

typedef enum {
    LEAK_UNUSED,         /* It was made on the way to a failure, and never used. */
    LEAK_HALF_MADE,      /* The same, and it is a handle, a mapping or addresses, which cannot be used as they are. */
    LEAK_AFTER_EMPTYING, /* The program says that it has given everything back. */
    LEAK_UNLIKE_CLEAN_RUN
} LeakEvidence;

static inline bool leak_is_possible(Owner owner, LeakEvidence evidence) {
    return owner == OWNER_PROGRAM || evidence == LEAK_HALF_MADE ||
           (owner == OWNER_EMPTIED_CACHE && evidence == LEAK_AFTER_EMPTYING) ||
           (owner == OWNER_LIBRARY && evidence == LEAK_UNLIKE_CLEAN_RUN);
}
