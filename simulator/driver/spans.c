#include "simulator/driver/spans.h"

#include "core/common/heap.h"

#include <stdlib.h>

enum { BINS_PER_DOUBLING = 8, MOST_TRIES = 16 };

static unsigned bin_of(uint64_t size) {
    unsigned order = 63 - (unsigned)__builtin_clzll(size);
    return order * BINS_PER_DOUBLING + (size >> (order - 3)) % BINS_PER_DOUBLING;
}

static void link_free(Heap *heap, Span *span) {
    unsigned bin = bin_of(span->size);
    span->free_link = &heap->bins[bin];
    if ((span->next_free = heap->bins[bin]))
        span->next_free->free_link = &span->next_free;
    heap->bins[bin] = span;
    heap->occupied_bins[bin / 64] |= (uint64_t)1 << bin % 64;
}

static void unlink_free(Heap *heap, Span *span) {
    unsigned bin = bin_of(span->size);
    if ((*span->free_link = span->next_free))
        span->next_free->free_link = span->free_link;
    span->free_link = NULL;
    if (!heap->bins[bin])
        heap->occupied_bins[bin / 64] &= ~((uint64_t)1 << bin % 64);
}

Span *spans_add_range(Heap *heap, uint64_t start, uint64_t size, void *range) {
    Span *span = heap_zeroed(sizeof *span);
    *span = (Span){.start = start, .size = size, .range = range};
    link_free(heap, span);
    return span;
}

static Span *best_in(Span *list, uint64_t size) {
    Span *best = NULL;
    for (unsigned tries = 0; list && tries < MOST_TRIES; list = list->next_free, tries++)
        if (list->size >= size &&
            (!best || list->size < best->size || (list->size == best->size && list->start < best->start)))
            best = list;
    return best;
}

static Span *find_free(const Heap *heap, uint64_t size) {
    Span *best = best_in(heap->bins[bin_of(size)], size);
    for (unsigned bin = bin_of(size) + 1; !best && bin < SPAN_BINS; bin = (bin / 64 + 1) * 64) {
        uint64_t larger = heap->occupied_bins[bin / 64] >> bin % 64;
        if (larger)
            best = best_in(heap->bins[bin + (unsigned)__builtin_ctzll(larger)], size);
    }
    return best;
}

Span *spans_take(Heap *heap, uint64_t size) {
    Span *span = find_free(heap, size);
    if (!span)
        return NULL;
    unlink_free(heap, span);
    if (span->size > size) {
        Span *rest = spans_add_range(heap, span->start + size, span->size - size, span->range);
        rest->below = span;
        if ((rest->above = span->above))
            rest->above->below = rest;
        span->above = rest;
        span->size = size;
    }
    return span;
}

static void absorb_above(Span *span) {
    Span *gone = span->above;
    span->size += gone->size;
    if ((span->above = gone->above))
        span->above->below = span;
    free(gone);
}

Span *spans_give_back(Heap *heap, Span *span) {
    if (span->above && span->above->free_link) {
        unlink_free(heap, span->above);
        absorb_above(span);
    }
    if (span->below && span->below->free_link) {
        span = span->below;
        unlink_free(heap, span);
        absorb_above(span);
    }
    link_free(heap, span);
    return span;
}

void spans_remove_range(Heap *heap, Span *whole) {
    unlink_free(heap, whole);
    free(whole);
}
