#pragma once

#include <stdint.h>
#include <time.h>

enum { MILLISECOND = 1000 * 1000, SECOND = 1000 * MILLISECOND };

static inline uint64_t clock_ns(clockid_t clock) {
    struct timespec reading;
    clock_gettime(clock, &reading);
    return (uint64_t)reading.tv_sec * SECOND + (uint64_t)reading.tv_nsec;
}
