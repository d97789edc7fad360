#include "simulator/driver/transfers.h"

#include "core/common/careful.h"
#include "core/common/heap.h"
#include "simulator/driver/capture.h"
#include "simulator/driver/pools.h"

/* Bytes that lie together. */
typedef struct {
    Backing *backing; /* NULL if they are at their own address. */
    uint64_t offset, length;
} Piece;

static Piece piece_at(uint64_t base, uint64_t address, uint64_t size) {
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

static char *piece_bytes(Piece piece) {
    return piece.backing ? piece.backing->bytes + piece.offset : as_pointer(piece.offset);
}

static char *piece_for_writing(Piece piece) {
    if (piece.backing && piece.backing->written < piece.offset + piece.length)
        piece.backing->written = piece.offset + piece.length;
    return piece_bytes(piece);
}

static CUresult check_mappings(uint64_t address, uint64_t size, unsigned access) {
    for (uint64_t done = 0; done < size; done += piece_at(address, address + done, size - done).length) {
        Mapping *mapping = mapping_at(address + done);
        REQUIRE(mapping);
        int owner = mapping->physical->entry.device;
        unsigned granted =
            mapping->access[now.context->entry.device] | mapping->access[owner < 0 ? ACCESS_OF_HOST : owner];
        REQUIRE((granted & access) == access);
        REQUIRE_OR(backing_bytes(&mapping->physical->backing), OUT_OF_MEMORY);
    }
    return CUDA_SUCCESS;
}

static CUresult check_end(Box box, Extent extent, unsigned access) {
    uint64_t size = saturating_add(saturating_multiply(box.layer_pitch, extent.depth - 1),
                                   saturating_add(saturating_multiply(box.row_pitch, extent.height - 1), extent.width));
    uint64_t address = saturating_add(box.base, box.offset);
    const Allocation *allocation = allocation_at(box.base);
    if (allocation && !allocation_is_only_for_host(allocation)) {
        /* Of pool memory the driver checks only the extent, wherever its corner is. */
        REQUIRE(ledger_covers(&allocation->entry, allocation->pool ? box.base : address, size));
        REQUIRE(!allocation->pool ||
                saturating_add(address - allocation->backing_start, size) <= allocation->backing->size);
        REQUIRE((!allocation->is_dormant || now.is_due || capture_of_call()));
        REQUIRE(allocation->entry.memory != MEMORY_REGISTERED || addresses_are_readable(address, size));
        REQUIRE(!allocation_is_read_only(allocation) || access == CU_MEM_ACCESS_FLAGS_PROT_READ);
        REQUIRE_OR(!allocation->backing || backing_bytes(allocation->backing), OUT_OF_MEMORY);
        return CUDA_SUCCESS;
    }
    if (mapping_at(box.base)) {
        TRY(check_mappings(box.base, size, access));
        return box.offset ? check_mappings(address, size, access) : CUDA_SUCCESS;
    }
    REQUIRE(box.may_be_pageable && box.base && addresses_are_readable(address, size));
    REQUIRE(!allocation || saturating_add(address - allocation->backing_start, size) <= allocation->backing->size);
    return CUDA_SUCCESS;
}

/* Unlike other pinned memory, that of a pool cannot be the device's end of a copy. */
static bool is_on_its_side(Box box) {
    return box.may_be_pageable || !allocation_is_of_host_pool(allocation_at(box.base));
}

CUresult transfer_check(Box to, Box from, Extent extent) {
    REQUIRE(is_on_its_side(to) && is_on_its_side(from));
    TRY(check_end(to, extent, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    return check_end(from, extent, CU_MEM_ACCESS_FLAGS_PROT_READ);
}

static bool is_pageable(Box box) {
    const Allocation *allocation = allocation_at(box.base);
    return allocation ? allocation_is_only_for_host(allocation) : !mapping_at(box.base);
}

static bool is_on_host(Box box) {
    return is_pageable(box) || (allocation_at(box.base) && allocation_is_host(allocation_at(box.base)));
}

static bool is_on_device(Box box) {
    const Allocation *allocation = allocation_at(box.base);
    return !is_on_host(box) && !(allocation && allocation->entry.memory == MEMORY_MANAGED);
}

static bool is_blocking_call(void) {
    return now.call->variant->stream_arg < 0;
}

static uint64_t row_address(Box box, Extent extent, uint64_t row) {
    return box.base + box.offset + row / extent.height * box.layer_pitch + row % extent.height * box.row_pitch;
}

/* What was never written is not read, nor are zeros written over it, so that neither takes the host's memory. */
static CUresult move_row(Box to_box, Box from_box, Extent extent, uint64_t row) {
    for (uint64_t done = 0; done < extent.width;) {
        Piece from = piece_at(from_box.base, row_address(from_box, extent, row) + done, extent.width - done);
        Piece to = piece_at(to_box.base, row_address(to_box, extent, row) + done, from.length);
        if (from.backing && to.backing && from.offset >= from.backing->written)
            backing_clear(to.backing, to.offset, to.length);
        else if (from.backing && to.backing)
            memmove(piece_for_writing(to), piece_bytes(from), to.length);
        else
            REQUIRE(copy_carefully(piece_for_writing(to), piece_bytes(from), to.length) == to.length);
        done += to.length;
    }
    return CUDA_SUCCESS;
}

CUresult transfer_move(Box to, Box from, Extent extent) {
    for (uint64_t row = 0; row < extent.height * extent.depth; row++)
        TRY(move_row(to, from, extent, row));
    return CUDA_SUCCESS;
}

static Box packed_at(const void *bytes, Extent extent) {
    return (Box){.base = (uintptr_t)bytes,
                 .row_pitch = extent.width,
                 .layer_pitch = extent.width * extent.height,
                 .may_be_pageable = true};
}

/* The program may use pageable memory again as soon as the call returns. So the driver takes a small source along with
 * the command, and may wait for its turn with a larger one. */
static CUresult copy_from_pageable(Box to, Box from, Extent extent) {
    enum { MOST_STAGED = 64 * KiB };
    uint64_t size = saturating_multiply(saturating_multiply(extent.width, extent.height), extent.depth);
    if (size > MOST_STAGED || now.is_due || capture_of_call() || queue_is_empty())
        return work_is_due_after_waiting() ? transfer_move(to, from, extent) : CUDA_SUCCESS;
    Work *work = work_keep_call();
    work->staged = heap_zeroed(size);
    CUresult result = transfer_move(packed_at(work->staged, extent), from, extent);
    if (result == CUDA_SUCCESS)
        queue_submit(work);
    work_release(work);
    return result;
}

CUresult transfer_copy(Box to, Box from, Extent extent) {
    if (extent_is_empty(extent))
        return CUDA_SUCCESS;
    if (now.staged)
        from = packed_at(now.staged, extent);
    TRY(transfer_check(to, from, extent));
    bool waits = is_pageable(to) || (is_on_host(to) && is_on_host(from));
    if (is_blocking_call())
        waits = !is_on_device(to) || !is_on_device(from);
    if (!waits && is_pageable(from))
        return copy_from_pageable(to, from, extent);
    bool is_due = waits ? work_is_due_after_waiting() : work_is_due();
    return is_due ? transfer_move(to, from, extent) : CUDA_SUCCESS;
}

static void fill_piece(Piece piece, uint32_t value, size_t element_size) {
    if (!value && piece.backing) {
        backing_clear(piece.backing, piece.offset, piece.length);
        return;
    }
    char *bytes = memcpy(piece_for_writing(piece), &value, element_size);
    for (uint64_t done = element_size; done < piece.length; done *= 2)
        memcpy(bytes + done, bytes, done < piece.length - done ? done : piece.length - done);
}

CUresult transfer_fill(Box to, Extent extent, uint32_t value, size_t element_size) {
    if (extent_is_empty(extent))
        return CUDA_SUCCESS;
    REQUIRE(to.base % element_size == 0);
    if (!capture_of_call())
        TRY(check_end(to, extent, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    bool is_due = is_blocking_call() && !is_on_device(to) ? work_is_due_after_waiting() : work_is_due();
    if (!is_due)
        return CUDA_SUCCESS;
    for (uint64_t row = 0; row < extent.height; row++) {
        for (uint64_t done = 0; done < extent.width;) {
            Piece piece = piece_at(to.base, row_address(to, extent, row) + done, extent.width - done);
            fill_piece(piece, value, element_size);
            done += piece.length;
        }
    }
    return CUDA_SUCCESS;
}

CUresult transfer_admit_batch(void) {
    Context *context = now.context;
    REQUIRE_OR(!capture_of_call(), STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(context_stack_top(&thread_contexts));
    marker_await(queue_mark(context, now.stream));
    return context_find((CUcontext)context, &now.context);
}
