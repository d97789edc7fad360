/* Collectives, and sends and receives. Each is a launch.
 *
 * A rank is given what it would get if every other had sent what it did, and a reduction gives its own part unchanged.
 * That is the truth for the counts and shapes that DistributedDataParallel compares. */
#include "simulator/libraries/nccl/nccl.h"

/* More is a tensor that no kernel has computed, and copying it would only commit the host's memory. */
enum { MOST_BYTES_MOVED = MiB };

typedef enum {
    NOTHING,         /* The rank has nothing to give itself. */
    OWN_BROADCAST,   /* It gets what it broadcasts itself in the same group, if that is as long. */
    WHOLE,           /* It gets what it sent. */
    OWN_PART,        /* It sent a part for each rank, and gets its own. */
    INTO_EVERY_PART, /* It sent one part, and gets one from each rank. */
    OWN_INTO_EVERY_PART
} Movement;

typedef struct {
    const char *kernel;
    Movement movement;
    const void *from;
    void *to;
    size_t count; /* Of elements in one part. */
    ncclDataType_t type;
    const Communicator *communicator;
    CUstream stream;
} Collective;

static size_t size_of_type(ncclDataType_t type) {
    static const unsigned char sizes[] = {
        [ncclInt8] = 1,    [ncclUint8] = 1,    [ncclFloat8e4m3] = 1, [ncclFloat8e5m2] = 1,
        [ncclFloat16] = 2, [ncclBfloat16] = 2, [ncclInt32] = 4,      [ncclUint32] = 4,
        [ncclFloat32] = 4, [ncclInt64] = 8,    [ncclUint64] = 8,     [ncclFloat64] = 8};
    return (size_t)type < sizeof sizes ? sizes[type] : 0;
}

static ncclResult_t run(const void *argument);

/* PyTorch 2.16 gathers into a list with a group of broadcasts, one from each rank. NULL if the group has none. */
static const void *own_broadcast_like(const Collective *foreign) {
    size_t at = 0;
    for (const Collective *own; (own = group_argument(run, &at));)
        if (own->movement == WHOLE && !strcmp(own->kernel, foreign->kernel) &&
            own->communicator == foreign->communicator && own->count == foreign->count && own->type == foreign->type)
            return own->from;
    return NULL;
}

/* On a GPU the kernel does this, so the copies are kept out of the trace. */
static CUresult move(const Collective *collective) {
    Movement movement = collective->movement;
    uint64_t size = saturating_multiply(collective->count, size_of_type(collective->type));
    if (movement == NOTHING || size > MOST_BYTES_MOVED)
        return CUDA_SUCCESS;
    CUdeviceptr from = (uintptr_t)(movement == OWN_BROADCAST ? own_broadcast_like(collective) : collective->from);
    if (!from || !collective->to)
        return CUDA_SUCCESS;
    if (movement == OWN_PART || movement == OWN_INTO_EVERY_PART)
        from += collective->communicator->rank * size;
    int parts = movement == INTO_EVERY_PART || movement == OWN_INTO_EVERY_PART ? collective->communicator->count : 1;
    for (int part = 0; part < parts; part++) {
        CUdeviceptr to = (uintptr_t)collective->to + part * size;
        if (to != from)
            TRY(UNHOOKED(cuMemcpyAsync)(to, from, size, collective->stream));
    }
    return CUDA_SUCCESS;
}

static ncclResult_t run(const void *argument) {
    const Collective *collective = argument;
    REQUIRE(is_communicator(collective->communicator));
    TRY(result_of_driver(cuCtxPushCurrent(collective->communicator->context)));
    CUresult result = LAUNCH(collective->kernel, collective->stream, collective->from, collective->to);
    if (!result)
        result = move(collective);
    cuCtxPopCurrent(NULL);
    return result_of_driver(result);
}

/* The caller has checked the communicator. */
static ncclResult_t submit(const Collective *collective) {
    REQUIRE(size_of_type(collective->type));
    if (!collective->count)
        return ncclSuccess;
    bool uses_one_end = collective->movement == NOTHING || collective->movement == OWN_BROADCAST;
    REQUIRE(uses_one_end ? collective->from || collective->to : collective->from && collective->to);
    return group_submit(run, memcpy(heap_zeroed(sizeof *collective), collective, sizeof *collective));
}

#define SUBMIT(movement, from, to)                                                                                     \
    submit(&(Collective){__func__, movement, from, to, count, type, communicator, stream})

static bool has_rank(const Communicator *communicator, int rank) {
    return is_communicator(communicator) && rank >= 0 && rank < communicator->count;
}

static bool has_reduction(const Communicator *communicator, ncclRedOp_t reduction) {
    return is_communicator(communicator) && (unsigned)reduction < ncclNumOps + communicator->own_reductions;
}

EXPORT ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t reduction,
                                  Communicator *communicator, CUstream stream) {
    REQUIRE(has_reduction(communicator, reduction));
    return SUBMIT(WHOLE, from, to);
}

EXPORT ncclResult_t ncclReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t reduction,
                               int root, Communicator *communicator, CUstream stream) {
    REQUIRE(has_reduction(communicator, reduction) && has_rank(communicator, root));
    return SUBMIT(root == communicator->rank ? WHOLE : NOTHING, from, to);
}

EXPORT ncclResult_t ncclReduceScatter(const void *from, void *to, size_t count, ncclDataType_t type,
                                      ncclRedOp_t reduction, Communicator *communicator, CUstream stream) {
    REQUIRE(has_reduction(communicator, reduction));
    return SUBMIT(OWN_PART, from, to);
}

EXPORT ncclResult_t ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                                  Communicator *communicator, CUstream stream) {
    REQUIRE(has_rank(communicator, root));
    return SUBMIT(root == communicator->rank ? WHOLE : OWN_BROADCAST, from, to);
}

EXPORT ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, Communicator *communicator,
                              CUstream stream) {
    return ncclBroadcast(buffer, buffer, count, type, root, communicator, stream);
}

EXPORT ncclResult_t ncclAllGather(const void *from, void *to, size_t count, ncclDataType_t type,
                                  Communicator *communicator, CUstream stream) {
    REQUIRE(is_communicator(communicator));
    return SUBMIT(INTO_EVERY_PART, from, to);
}

EXPORT ncclResult_t ncclAlltoAll(const void *from, void *to, size_t count, ncclDataType_t type,
                                 Communicator *communicator, CUstream stream) {
    REQUIRE(is_communicator(communicator));
    return SUBMIT(OWN_INTO_EVERY_PART, from, to);
}

EXPORT ncclResult_t ncclGather(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                               Communicator *communicator, CUstream stream) {
    REQUIRE(has_rank(communicator, root));
    return SUBMIT(root == communicator->rank ? INTO_EVERY_PART : NOTHING, from, to);
}

EXPORT ncclResult_t ncclScatter(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                                Communicator *communicator, CUstream stream) {
    REQUIRE(has_rank(communicator, root));
    return SUBMIT(root == communicator->rank ? OWN_PART : NOTHING, from, to);
}

/* NCCL 2.32 has each of these again, with one more argument that tunes how it is done. That is not read. */
#define CONFIGURED(name) EXPORT __typeof__(name) configured_##name __asm__(#name "Config") __attribute__((alias(#name)))

CONFIGURED(ncclAllReduce);
CONFIGURED(ncclReduce);
CONFIGURED(ncclReduceScatter);
CONFIGURED(ncclBroadcast);
CONFIGURED(ncclAllGather);
CONFIGURED(ncclAlltoAll);
CONFIGURED(ncclGather);
CONFIGURED(ncclScatter);

EXPORT ncclResult_t ncclSend(const void *from, size_t count, ncclDataType_t type, int peer, Communicator *communicator,
                             CUstream stream) {
    REQUIRE(has_rank(communicator, peer));
    return SUBMIT(NOTHING, from, NULL);
}

EXPORT ncclResult_t ncclRecv(void *to, size_t count, ncclDataType_t type, int peer, Communicator *communicator,
                             CUstream stream) {
    REQUIRE(has_rank(communicator, peer));
    return SUBMIT(NOTHING, NULL, to);
}

EXPORT ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t *reduction, void *scalar, ncclDataType_t type,
                                             ncclScalarResidence_t residence, Communicator *communicator) {
    REQUIRE(is_communicator(communicator) && reduction && scalar && size_of_type(type));
    REQUIRE((unsigned)residence <= ncclScalarHostImmediate);
    *reduction = ncclNumOps + communicator->own_reductions++;
    return ncclSuccess;
}

EXPORT ncclResult_t ncclRedOpDestroy(ncclRedOp_t reduction, Communicator *communicator) {
    REQUIRE(has_reduction(communicator, reduction) && reduction >= ncclNumOps);
    return ncclSuccess;
}
