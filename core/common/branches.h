/* Keeps a branch out of the way of a hooked call. Between a framework's calls the caches and the branch predictor go
 * cold, so such a call costs by the cache lines that it touches and the jumps that it takes. */
#pragma once

#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define USUALLY(condition) __builtin_expect(!!(condition), 1)
