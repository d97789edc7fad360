/* The host's bytes behind an address. A range has several pieces if it runs through several mappings. */
#pragma once

#include "simulator/driver/marks.h"
#include "simulator/driver/memory.h"

/* Bytes that lie together. */
typedef struct {
    Backing *backing; /* NULL if they are at their own address. */
    uint64_t offset, length;
} Piece;

/* For a range that has been checked. It is in the memory that has `base`. */
static inline Piece piece_at(uint64_t base, uint64_t address, uint64_t size) {
    const Allocation *allocation = allocation_at(base);
    Mapping *mapping = allocation ? NULL : mapping_at(address);
    if (allocation && allocation->backing)
        return (Piece){allocation->backing, address - allocation->backing_start, size};
    if (!mapping)
        return (Piece){NULL, address, size};
    uint64_t offset = address - mapping->entry.start;
    return (Piece){&mapping->physical->backing, offset,
                   size < mapping->entry.size - offset ? size : mapping->entry.size - offset};
}

static inline char *piece_bytes(Piece piece) {
    return piece.backing ? piece.backing->bytes + piece.offset : as_pointer(piece.offset);
}

static inline Range piece_range(Piece piece) {
    return (Range){(uintptr_t)piece_bytes(piece), piece.length};
}

static inline char *piece_for_writing(Piece piece) {
    if (piece.backing && piece.backing->written < piece.offset + piece.length)
        piece.backing->written = piece.offset + piece.length;
    return piece_bytes(piece);
}

/* Cuts the first piece off any range. False at its end, or where the simulator's memory does. */
bool piece_next(Range *rest, Piece *piece);

void piece_clear(Piece piece);
ValueState piece_state(Piece piece);
void piece_mark(Piece piece, ValueState state);

/* Clears them too, unless a kernel may only have read them. */
void range_make_blank(Range addresses, bool keeps_bytes);

/* For a tensor that is freed: its marks must not pass to the next one there. */
void range_let_go(Range addresses);
