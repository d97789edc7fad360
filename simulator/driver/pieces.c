#include "simulator/driver/pieces.h"

#include <sys/param.h>

bool piece_next(Range *rest, Piece *piece) {
    const Allocation *allocation = rest->size ? allocation_at(rest->start) : NULL;
    if (!allocation && !(rest->size && mapping_at(rest->start)))
        return false;
    uint64_t size = allocation ? MIN(rest->size, ledger_end(&allocation->entry) - rest->start) : rest->size;
    *piece = piece_at(rest->start, rest->start, size);
    if (piece->backing && !backing_bytes(piece->backing))
        return false;
    *rest = (Range){rest->start + piece->length, rest->size - piece->length};
    return true;
}

void piece_clear(Piece piece) {
    if (piece.backing)
        backing_clear(piece.backing, piece.offset, piece.length);
    else
        memset(piece_bytes(piece), 0, piece.length);
    ranges_remove(&computed_bytes, piece_range(piece));
}

static bool is_shared(Piece piece) {
    return piece.backing && piece.backing->is_shared && gpu.session;
}

ValueState piece_state(Piece piece) {
    ValueState state = marks_state(piece_range(piece));
    return !state && is_shared(piece) && gpu.session->values.shares_marks ? VALUE_DERIVED : state;
}

void piece_mark(Piece piece, ValueState state) {
    marks_set(piece_range(piece), state);
    if (is_shared(piece))
        marks_publish(piece_range(piece));
}

void range_make_blank(Range addresses, bool keeps_bytes) {
    for (Piece piece; piece_next(&addresses, &piece);) {
        if (!keeps_bytes)
            piece_clear(piece);
        piece_mark(piece, VALUE_BLANK);
    }
}

/* Giving the bytes back to the host costs page faults, so that waits until room gets short. */
void range_let_go(Range addresses) {
    bool is_short = computed_bytes.total > SIM_VALUES_ROOM / 2 && gpu.session->values.compute != COMPUTE_ALL &&
                    cards_held_bytes() > SIM_VALUES_SMALL_MODEL;
    for (Piece piece; piece_next(&addresses, &piece);) {
        marks_set(piece_range(piece), VALUE_TRUE);
        if (is_short && ranges_overlap(&computed_bytes, piece_range(piece)))
            piece_clear(piece);
    }
}
