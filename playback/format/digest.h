/* Hashes that traces store, and so have to be the same in every release. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t digest_of(const void *bytes, size_t length, uint64_t seed);

/* Never 0, which stands for "not known". */
static inline uint32_t digest_as_hint(uint64_t digest) {
    return (uint32_t)digest | 1;
}

/* The same for one kernel in every build of its source, and never LIBRARY_KERNEL. */
uint32_t digest_of_kernel(const char *symbol);
