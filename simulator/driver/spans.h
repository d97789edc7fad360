/* Hands out parts of address ranges, by good fit and in constant time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SPAN_ALIGNMENT = 512, SPAN_BINS = 512 };

typedef struct Span {
    uint64_t start, size;
    void *range;                         /* Whatever the range was added with. */
    struct Span *below, *above;          /* In the same range. */
    struct Span *next_free, **free_link; /* NULL link while it is in use. */
} Span;

/* Starts zeroed. */
typedef struct Heap {
    Span *bins[SPAN_BINS];
    uint64_t occupied_bins[SPAN_BINS / 64];
} Heap;

Span *spans_add_range(Heap *heap, uint64_t start, uint64_t size, void *range);

/* NULL if no free span is that large. `size` is a multiple of the alignment. */
Span *spans_take(Heap *heap, uint64_t size);

/* Returns the free span that it became part of. */
Span *spans_give_back(Heap *heap, Span *span);

/* Whether a free span is all of its range, which can then be removed. */
static inline bool span_is_whole(const Span *span) {
    return !span->below && !span->above;
}

void spans_remove_range(Heap *heap, Span *whole);
