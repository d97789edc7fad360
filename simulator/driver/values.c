/* The simulator's side of core/session/sim_values.h. */
#include "core/api/entry.h"
#include "simulator/driver/pieces.h"
#include "simulator/driver/queue.h"
#include "simulator/driver/tensors.h"

#include <sys/param.h>

static void unlock_at_end(const bool *unused) {
    (void)unused;
    gpu_unlock();
}

#define LOCKED __attribute__((cleanup(unlock_at_end), unused)) const bool is_locked = (gpu_lock(), true)

static void start(const SimValuesHooks *hooks) {
    LOCKED;
    gpu.values = hooks;
}

static void tensor_made(uint64_t address) {
    LOCKED;
    tensors_add(address);
}

/* Queued work may still need its marks and its bytes. */
static void tensor_freed(uint64_t address) {
    LOCKED;
    Range addresses = tensors_remove(address);
    if (queue_is_empty())
        range_let_go(addresses);
}

static void enter(OperatorCall *call) {
    call->outer = thread_operator;
    thread_operator = call;
}

static void leave(OperatorCall *call) {
    thread_operator = call->outer;
    if (call->captured) {
        LOCKED;
        work_release(call->captured);
    }
}

/* NULL if it has been destroyed meanwhile. */
static Stream *stream_of_operator(void) {
    return object_find(KIND_STREAM, thread_operator->stream);
}

static Turn turn(void) {
    if (!thread_operator->has_work)
        return TURN_NONE;
    LOCKED;
    const Stream *stream = queue_is_empty() ? NULL : stream_of_operator();
    if (thread_operator->captured)
        return TURN_IN_GRAPH;
    return stream && stream->first ? TURN_LATER : TURN_NOW;
}

static void use_stream(uint64_t handle) {
    LOCKED;
    Context *context;
    Stream *stream = object_find(KIND_STREAM, as_pointer(handle));
    if (!stream && context_find(NULL, &context) == CUDA_SUCCESS)
        stream = stream_default(context, as_pointer(handle) == CU_STREAM_PER_THREAD);
    thread_operator->stream = stream;
}

static void defer(void *computation) {
    LOCKED;
    queue_compute(stream_of_operator(), computation);
}

static void blank_in_graph(uint64_t address, uint64_t size) {
    LOCKED;
    blanks_add(&((Work *)thread_operator->captured)->blanks, (Blank){{address, size}, false});
}

static void await_turn(void) {
    LOCKED;
    Stream *stream = stream_of_operator();
    if (stream)
        marker_await(queue_mark(NULL, stream));
}

static bool is_unwritten(uint64_t address, uint64_t size) {
    LOCKED;
    Range rest = {address, size};
    for (Piece piece; piece_next(&rest, &piece);)
        if (!(piece.backing && piece.offset >= piece.backing->written) && !marks_are_all_blank(piece_range(piece)))
            return false;
    return !rest.size;
}

static ValueState state_of(uint64_t address, uint64_t size) {
    LOCKED;
    ValueState worst = VALUE_TRUE;
    Range rest = {address, size};
    for (Piece piece; piece_next(&rest, &piece);) {
        ValueState state = piece_state(piece);
        worst = MAX(worst, state);
    }
    return worst;
}

static void mark(uint64_t address, uint64_t size, ValueState state) {
    LOCKED;
    Range rest = {address, size};
    tensors_note_write(address);
    for (Piece piece; piece_next(&rest, &piece);)
        piece_mark(piece, state);
}

static void make_blank(Range addresses) {
    LOCKED;
    tensors_note_write(addresses.start);
    range_make_blank(addresses, false);
}

static void settle(uint64_t address, uint64_t size, ValueState state) {
    if (state == VALUE_BLANK)
        make_blank((Range){address, size});
    else
        mark(address, size, state);
}

static void note_written(uint64_t address, uint64_t size) {
    LOCKED;
    Range rest = {address, size};
    for (Piece piece; piece_next(&rest, &piece);) {
        piece_for_writing(piece);
        ranges_add(&computed_bytes, piece_range(piece));
    }
}

static void clear(uint64_t address, uint64_t size) {
    LOCKED;
    Range rest = {address, size};
    tensors_note_write(address);
    for (Piece piece; piece_next(&rest, &piece);) {
        piece_clear(piece);
        piece_mark(piece, VALUE_TRUE);
    }
}

static void fill_blanks(uint64_t address, uint64_t size, uint64_t filling) {
    LOCKED;
    Range rest = {address, size};
    for (Piece piece; piece_next(&rest, &piece);)
        marks_fill_blanks((uintptr_t)piece_for_writing(piece), piece_range(piece), filling);
}

static uint64_t bytes_of(uint64_t address, uint64_t size) {
    LOCKED;
    Range rest = {address, size};
    Piece piece;
    return piece_next(&rest, &piece) && !rest.size ? piece_range(piece).start : 0;
}

static bool exchange(Range rest, uint64_t host, bool stores) {
    LOCKED;
    for (Piece piece; piece_next(&rest, &piece); host += piece.length) {
        if (stores)
            memcpy(piece_bytes(piece), as_pointer(host), piece.length);
        else
            memcpy(as_pointer(host), piece_bytes(piece), piece.length);
    }
    return !rest.size;
}

static bool load(uint64_t address, uint64_t size, uint64_t host) {
    return exchange((Range){address, size}, host, false);
}

static bool store(uint64_t address, uint64_t size, uint64_t host) {
    return exchange((Range){address, size}, host, true);
}

static uint64_t total_computed(void) {
    LOCKED;
    return computed_bytes.total;
}

static uint64_t new_bytes(uint64_t address, uint64_t size) {
    LOCKED;
    Range rest = {address, size};
    for (Piece piece; piece_next(&rest, &piece);)
        size -= ranges_overlap(&computed_bytes, piece_range(piece));
    return size;
}

static bool is_large_model(void) {
    LOCKED;
    return cards_held_bytes() > SIM_VALUES_SMALL_MODEL;
}

API_EXPORT const SimValues cufault_values = {.start = start,
                                             .tensor_made = tensor_made,
                                             .tensor_freed = tensor_freed,
                                             .enter = enter,
                                             .leave = leave,
                                             .turn = turn,
                                             .use_stream = use_stream,
                                             .defer = defer,
                                             .blank_in_graph = blank_in_graph,
                                             .await_turn = await_turn,
                                             .linger = queue_linger,
                                             .is_unwritten = is_unwritten,
                                             .state_of = state_of,
                                             .note_written = note_written,
                                             .mark = mark,
                                             .settle = settle,
                                             .clear = clear,
                                             .fill_blanks = fill_blanks,
                                             .bytes_of = bytes_of,
                                             .load = load,
                                             .store = store,
                                             .computed_bytes = total_computed,
                                             .new_bytes = new_bytes,
                                             .is_large_model = is_large_model};
