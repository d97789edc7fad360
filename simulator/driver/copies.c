/* Copies in one dimension, and memsets. */
#include "simulator/driver/capture.h"
#include "simulator/driver/transfers.h"

static Box on_device(uint64_t address) {
    return (Box){.base = address};
}

static Box anywhere(uint64_t address) {
    return (Box){.base = address, .may_be_pageable = true};
}

static CUresult copy_any(uint64_t to, uint64_t from, size_t size) {
    return transfer_copy(anywhere(to), anywhere(from), extent_of_line(size));
}

static CUresult copy_in(uint64_t to, uint64_t from, size_t size) {
    return transfer_copy(on_device(to), anywhere(from), extent_of_line(size));
}

static CUresult copy_out(uint64_t to, uint64_t from, size_t size) {
    return transfer_copy(anywhere(to), on_device(from), extent_of_line(size));
}

static CUresult copy_within(uint64_t to, uint64_t from, size_t size) {
    return transfer_copy(on_device(to), on_device(from), extent_of_line(size));
}

static CUresult copy_between(uint64_t to, CUcontext to_context, uint64_t from, CUcontext from_context, size_t size) {
    Context *context;
    TRY(to_context ? context_find(to_context, &context) : CUDA_SUCCESS);
    TRY(from_context ? context_find(from_context, &context) : CUDA_SUCCESS);
    return copy_within(to, from, size);
}

static CUresult array_line(CUarray array, size_t offset, size_t size, Box *box) {
    return size ? array_box(array, (Extent){.width = offset}, extent_of_line(size), box) : CUDA_SUCCESS;
}

static CUresult copy_to_array(CUarray array, size_t offset, uint64_t from, size_t size) {
    Box box = {0};
    TRY(array_line(array, offset, size, &box));
    return transfer_copy(box, now.call->variant->call->id == API_cuMemcpyDtoA ? on_device(from) : anywhere(from),
                         extent_of_line(size));
}

static CUresult copy_from_array(uint64_t to, CUarray array, size_t offset, size_t size) {
    Box box = {0};
    TRY(array_line(array, offset, size, &box));
    return transfer_copy(now.call->variant->call->id == API_cuMemcpyAtoD ? on_device(to) : anywhere(to), box,
                         extent_of_line(size));
}

static CUresult copy_between_arrays(CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size) {
    Box boxes[2] = {0};
    TRY(array_line(to, to_offset, size, &boxes[0]));
    TRY(array_line(from, from_offset, size, &boxes[1]));
    return transfer_copy(boxes[0], boxes[1], extent_of_line(size));
}

/* Older headers lack the type. */
typedef struct {
    unsigned access_order;
    CUmemLocation hints[2];
    unsigned flags;
} CopyAttributes;

static CUresult copy_batch(const uint64_t *to, const uint64_t *from, const size_t *sizes, size_t count,
                           const CopyAttributes *attributes, const size_t *firsts, size_t attribute_count) {
    TRY(batch_find_stream());
    TRY(capture_admits());
    REQUIRE(count && attribute_count && attribute_count <= count && !firsts[0]);
    for (size_t i = 0; i < attribute_count; i++)
        REQUIRE(attributes[i].access_order && attributes[i].access_order <= 3 && firsts[i] < count &&
                (!i || firsts[i] > firsts[i - 1]));
    TRY(transfer_admit_batch());
    for (size_t i = 0; i < count; i++) {
        REQUIRE(sizes[i]);
        TRY(transfer_check(anywhere(to[i]), anywhere(from[i]), extent_of_line(sizes[i])));
    }
    for (size_t i = 0; i < count; i++)
        TRY(transfer_move(anywhere(to[i]), anywhere(from[i]), extent_of_line(sizes[i])));
    return CUDA_SUCCESS;
}

static CUresult fill_rows(uint64_t address, size_t pitch, uint32_t value, size_t width, size_t height) {
    size_t element_size = now.call->variant->call->extent_factor ? now.call->variant->call->extent_factor : 1;
    Extent extent = {saturating_multiply(width, element_size), height, 1};
    REQUIRE(extent_is_empty(extent) || height == 1 || (pitch >= extent.width && pitch % element_size == 0));
    return transfer_fill((Box){.base = address, .row_pitch = pitch}, extent, value, element_size);
}

static CUresult fill_rows_8(uint64_t address, size_t pitch, uint8_t value, size_t width, size_t height) {
    return fill_rows(address, pitch, value, width, height);
}

static CUresult fill_rows_16(uint64_t address, size_t pitch, uint16_t value, size_t width, size_t height) {
    return fill_rows(address, pitch, value, width, height);
}

static CUresult fill_8(uint64_t address, uint8_t value, size_t count) {
    return fill_rows(address, 0, value, count, 1);
}

static CUresult fill_16(uint64_t address, uint16_t value, size_t count) {
    return fill_rows(address, 0, value, count, 1);
}

static CUresult fill_32(uint64_t address, uint32_t value, size_t count) {
    return fill_rows(address, 0, value, count, 1);
}

#define PAIR(blocking, in_stream, function) HANDLER(blocking, function, WORK, 0), HANDLER(in_stream, function, WORK, 0)

HANDLERS(PAIR(cuMemcpy, cuMemcpyAsync, copy_any), PAIR(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, copy_in),
         PAIR(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, copy_out),
         PAIR(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, copy_within), HANDLER(cuMemcpyPeer, copy_between, WORK, 0),
         HANDLER(cuMemcpyPeerAsync, copy_between, NEEDS_CONTEXT | NOT_CAPTURABLE, 0),
         PAIR(cuMemcpyHtoA_v2, cuMemcpyHtoAAsync_v2, copy_to_array),
         PAIR(cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2, copy_from_array), HANDLER(cuMemcpyDtoA_v2, copy_to_array, WORK, 0),
         HANDLER(cuMemcpyAtoD_v2, copy_from_array, WORK, 0), HANDLER(cuMemcpyAtoA_v2, copy_between_arrays, WORK, 0),
         HANDLER(cuMemcpyBatchAsync, copy_batch, BATCH, 1 | 2 | 4 | 16 | 32),
         HANDLER(cuMemcpyBatchAsync_v2, copy_batch, BATCH, 1 | 2 | 4 | 16 | 32),
         PAIR(cuMemsetD8_v2, cuMemsetD8Async, fill_8), PAIR(cuMemsetD16_v2, cuMemsetD16Async, fill_16),
         PAIR(cuMemsetD32_v2, cuMemsetD32Async, fill_32), PAIR(cuMemsetD2D8_v2, cuMemsetD2D8Async, fill_rows_8),
         PAIR(cuMemsetD2D16_v2, cuMemsetD2D16Async, fill_rows_16),
         PAIR(cuMemsetD2D32_v2, cuMemsetD2D32Async, fill_rows));
