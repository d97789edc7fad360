/* What lets a site be known again in another build. An accept line's site= is made of these, so they must not change.
 */
#pragma once

#include "core/stacks/frame.h"

typedef struct {
    uint64_t build, addresses;
    uint64_t functions; /* Those that lead to it, which outlive a rebuild. */
    bool is_named;      /* False if those say too little, as in a stripped program. */
    uint32_t lines[64]; /* Of the same frames. */
} SiteTraits;

/* `build_of` gives a number for a library that changes when it is built from other sources. */
SiteTraits stack_site_traits(const Stack *stack, const char *call, uint64_t site_name,
                             uint64_t (*build_of)(void *context, const char *path), void *context);
