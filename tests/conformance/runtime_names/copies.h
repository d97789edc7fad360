/* Copies and memsets. */
#pragma once

#include "fixtures.h"

/* A box of bytes, in memory that has `rows` rows of `pitch` bytes to a slice. */
struct Shape {
    size_t width, height, depth, pitch, rows;

    cudaExtent extent() const {
        return {width, height, depth};
    }

    cudaPitchedPtr at(void *pointer) const {
        return {pointer, pitch, width, rows};
    }
};

/* One row, contiguous, pitched and unaligned. */
static const Shape areas[] = {{64, 1, 1, 64, 1}, {64, 4, 1, 64, 4}, {32, 4, 1, 512, 4}, {13, 4, 1, 37, 4}};

/* One row, one slice, contiguous, with gaps between rows, between slices and between both, and unaligned. */
static const Shape volumes[] = {{64, 1, 1, 64, 1}, {32, 4, 1, 64, 4}, {64, 4, 2, 64, 4}, {32, 4, 2, 512, 4},
                                {64, 2, 2, 64, 4}, {32, 2, 2, 64, 4}, {13, 3, 2, 37, 5}};

/* A run of bytes in an array with rows of 64. */
struct Span {
    size_t offset, size;
};

/* Within a row, whole rows, and rows with a part before and after. */
static const Span spans[] = {{0, 16}, {0, 256}, {8, 256}};

static const cudaMemcpyKind within_device[] = {cudaMemcpyDeviceToDevice, cudaMemcpyDefault};

/* Arrays for the source (0) and the target (1). */
static cudaArray_t flat_array(int side) {
    static const cudaArray_t arrays[] = {new_array(), new_array()};
    return arrays[side];
}

static cudaArray_t deep_array(int side) {
    static const cudaArray_t arrays[] = {new_array({64, 8, 4}), new_array({64, 8, 4})};
    return arrays[side];
}

static void linear_cases(const Route &route) {
    CASE(cudaMemcpy, target(route.to), source(route.from), 64, route.kind);
    for (auto stream : streams)
        CASE(cudaMemcpyAsync, target(route.to), source(route.from), 64, route.kind, stream());
    for (const Shape &area : areas) {
        CASE(cudaMemcpy2D, target(route.to), area.pitch, source(route.from), area.pitch, area.width, area.height,
             route.kind);
        CASE(cudaMemcpy2DAsync, target(route.to), area.pitch, source(route.from), area.pitch, area.width, area.height,
             route.kind, own_stream());
    }
}

static void to_device_cases(Memory from, cudaMemcpyKind kind) {
    CASE(cudaMemcpyToSymbol, symbol, source(from), 64, 0, kind);
    CASE(cudaMemcpyToSymbol, constant_symbol, source(from), 3, 1, kind);
    for (auto stream : streams)
        CASE(cudaMemcpyToSymbolAsync, symbol, source(from), 64, 0, kind, stream());
    for (const Shape &area : areas) {
        CASE(cudaMemcpy2DToArray, flat_array(1), 0, 0, source(from), area.pitch, area.width, area.height, kind);
        CASE(cudaMemcpy2DToArrayAsync, flat_array(1), 0, 1, source(from), area.pitch, area.width, area.height, kind,
             own_stream());
    }
    for (const Span &span : spans) {
        CASE(cudaMemcpyToArray, flat_array(1), span.offset, 0, source(from), span.size, kind);
        CASE(cudaMemcpyToArrayAsync, flat_array(1), span.offset, 0, source(from), span.size, kind, own_stream());
    }
    CASE(cudaMemcpy2DToArray, new_array({64, 0, 0}), 0, 0, source(from), 64, 64, 1, kind);
    CASE(cudaMemcpyToArray, new_array({64, 0, 0}), 0, 0, source(from), 64, kind);
    CASE(cudaMemcpyToArrayAsync, new_array({64, 0, 0}), 0, 0, source(from), 64, kind, default_stream());
}

static void from_device_cases(Memory to, cudaMemcpyKind kind) {
    CASE(cudaMemcpyFromSymbol, target(to), symbol, 64, 0, kind);
    CASE(cudaMemcpyFromSymbol, target(to), constant_symbol, 3, 1, kind);
    for (auto stream : streams)
        CASE(cudaMemcpyFromSymbolAsync, target(to), symbol, 64, 0, kind, stream());
    for (const Shape &area : areas) {
        CASE(cudaMemcpy2DFromArray, target(to), area.pitch, flat_array(0), 0, 0, area.width, area.height, kind);
        CASE(cudaMemcpy2DFromArrayAsync, target(to), area.pitch, flat_array(0), 0, 1, area.width, area.height, kind,
             own_stream());
    }
    for (const Span &span : spans) {
        CASE(cudaMemcpyFromArray, target(to), flat_array(0), span.offset, 0, span.size, kind);
        CASE(cudaMemcpyFromArrayAsync, target(to), flat_array(0), span.offset, 0, span.size, kind, own_stream());
    }
    CASE(cudaMemcpy2DFromArray, target(to), 64, new_array({64, 0, 0}), 0, 0, 64, 1, kind);
    CASE(cudaMemcpyFromArray, target(to), new_array({64, 0, 0}), 0, 0, 64, kind);
    CASE(cudaMemcpyFromArrayAsync, target(to), new_array({64, 0, 0}), 0, 0, 64, kind, default_stream());
}

static void between_arrays_cases(cudaMemcpyKind kind) {
    for (const Shape &area : areas)
        CASE(cudaMemcpy2DArrayToArray, flat_array(1), 0, 1, flat_array(0), 0, 0, area.width, area.height, kind);
    for (const Span &span : spans)
        CASE(cudaMemcpyArrayToArray, flat_array(1), span.offset, 0, flat_array(0), 0, 0, span.size, kind);
    CASE(cudaMemcpy2DArrayToArray, new_array({64, 0, 0}), 0, 0, new_array({64, 0, 0}), 0, 0, 64, 1, kind);
    CASE(cudaMemcpyArrayToArray, new_array({64, 0, 0}), 0, 0, new_array({64, 0, 0}), 0, 0, 64, kind);
}

/* Which ends of a 3D copy are arrays. */
enum Arrays { NO_ARRAY = 0, FROM_ARRAY = 1, TO_ARRAY = 2, BOTH_ARRAYS = 3 };

static const Arrays array_choices[] = {NO_ARRAY, FROM_ARRAY, TO_ARRAY, BOTH_ARRAYS};

static bool can_take(const Route &route, Arrays arrays) {
    return (!(arrays & FROM_ARRAY) || route.from == DEVICE) && (!(arrays & TO_ARRAY) || route.to == DEVICE);
}

template <class Copy> static Copy volume_ends(const Route &route, const Shape &shape, Arrays arrays) {
    Copy copy = {};
    if (arrays & FROM_ARRAY)
        copy.srcArray = deep_array(0);
    else
        copy.srcPtr = shape.at(source(route.from));
    if (arrays & TO_ARRAY)
        copy.dstArray = deep_array(1);
    else
        copy.dstPtr = shape.at(target(route.to));
    copy.extent = shape.extent();
    return copy;
}

static cudaMemcpy3DParms volume_copy(const Route &route, const Shape &shape, Arrays arrays) {
    auto copy = volume_ends<cudaMemcpy3DParms>(route, shape, arrays);
    copy.kind = route.kind;
    return copy;
}

static cudaMemcpy3DPeerParms peer_copy(const Shape &shape, Arrays arrays) {
    return volume_ends<cudaMemcpy3DPeerParms>({DEVICE, DEVICE, cudaMemcpyDefault}, shape, arrays);
}

static void volume_cases(const Shape &shape, Arrays arrays) {
    for (const Route &route : routes)
        if (can_take(route, arrays)) {
            CASE(cudaMemcpy3D, address_of(volume_copy(route, shape, arrays)));
            CASE(cudaMemcpy3DAsync, address_of(volume_copy(route, shape, arrays)), own_stream());
        }
    CASE(cudaMemcpy3DPeer, address_of(peer_copy(shape, arrays)));
    CASE(cudaMemcpy3DPeerAsync, address_of(peer_copy(shape, arrays)), own_stream());
}

#if CUDART_VERSION >= 12080
/* CUDA 13 dropped the output for the index of a failed copy, which came before these. */
#if CUDART_VERSION >= 13000
#define AFTER_FAILED_INDEX(...) __VA_ARGS__
#else
#define AFTER_FAILED_INDEX(...) address_of<size_t>(0), __VA_ARGS__
#endif

static cudaMemcpy3DOperand operand(void *pointer, cudaArray_t array) {
    cudaMemcpy3DOperand made;
    memset(&made, 0, sizeof made);
    made.type = array ? cudaMemcpyOperandTypeArray : cudaMemcpyOperandTypePointer;
    if (array)
        made.op.array.array = array;
    else
        made.op.ptr.ptr = pointer;
    return made;
}

static cudaMemcpy3DBatchOp batch_operation(const Route &route, Arrays arrays) {
    return {operand(source(route.from), arrays & FROM_ARRAY ? deep_array(0) : nullptr),
            operand(target(route.to), arrays & TO_ARRAY ? deep_array(1) : nullptr),
            {32, 4, 2},
            cudaMemcpySrcAccessOrderStream};
}

static void batch_cases(const Route &route) {
    cudaMemcpyAttributes attributes = {cudaMemcpySrcAccessOrderStream};
    size_t sizes[] = {64, 64};
    char *targets[2];
    char *sources[2];
    auto fill = [&] {
        for (int i = 0; i < 2; i++) {
            targets[i] = target(route.to) + 128 * i;
            sources[i] = source(route.from) + 128 * i;
        }
    };
    for (size_t count : {1, 2}) {
        AFTER(fill(), cudaMemcpyBatchAsync, targets, sources, sizes, count, &attributes, out<size_t>(), 1,
              AFTER_FAILED_INDEX(own_stream()));
        AFTER(fill(), cudaMemcpyBatchAsync, targets, sources, sizes, count, attributes,
              AFTER_FAILED_INDEX(own_stream()));
    }
    for (Arrays arrays : array_choices)
        if (can_take(route, arrays))
            CASE(cudaMemcpy3DBatchAsync, 1, address_of(batch_operation(route, arrays)),
                 AFTER_FAILED_INDEX(0, own_stream()));
#if CUDART_VERSION >= 13020
    CASE(cudaMemcpyWithAttributesAsync, target(route.to), source(route.from), 64, &attributes, own_stream());
    CASE(cudaMemcpy3DWithAttributesAsync, address_of(batch_operation(route, NO_ARRAY)), 0, own_stream());
#endif
}
#endif

static void memset_cases(Memory memory, int value) {
    CASE(cudaMemset, target(memory), value, 64);
    CASE(cudaMemset, target(memory) + 1, value, 13);
    CASE(cudaMemsetAsync, target(memory) + 1, value, 13, own_stream());
    for (auto stream : streams)
        CASE(cudaMemsetAsync, target(memory), value, 64, stream());
    for (const Shape &area : areas) {
        CASE(cudaMemset2D, target(memory), area.pitch, value, area.width, area.height);
        CASE(cudaMemset2DAsync, target(memory), area.pitch, value, area.width, area.height, own_stream());
    }
    for (const Shape &volume : volumes) {
        CASE(cudaMemset3D, volume.at(target(memory)), value, volume.extent());
        CASE(cudaMemset3DAsync, volume.at(target(memory)), value, volume.extent(), own_stream());
    }
}

static void copy_cases() {
    for (const Route &route : routes) {
        linear_cases(route);
        if (route.to == DEVICE)
            to_device_cases(route.from, route.kind);
        if (route.from == DEVICE)
            from_device_cases(route.to, route.kind);
#if CUDART_VERSION >= 12080
        if (route.kind == cudaMemcpyDefault) /* A batch has no kind. */
            batch_cases(route);
#endif
    }
    for (cudaMemcpyKind kind : within_device)
        between_arrays_cases(kind);
    for (const Shape &volume : volumes)
        for (Arrays arrays : array_choices)
            volume_cases(volume, arrays);
    CASE(cudaMemcpyPeer, target(DEVICE), 0, source(DEVICE), 0, 64);
    for (auto stream : {own_stream, default_stream})
        CASE(cudaMemcpyPeerAsync, target(DEVICE), 0, source(DEVICE), 0, 64, stream());
    for (Memory memory : {DEVICE, MANAGED, PINNED})
        for (int value : {0, 1})
            memset_cases(memory, value);
}
