/* The simulated NCCL. exchange.h says how data passes between ranks. */
#pragma once

#include "simulator/libraries/common/library.h"
#include "simulator/libraries/nccl/api.h"

#define REQUIRE(condition) REQUIRE_OR(condition, ncclInvalidArgument)

enum { KIND_COMMUNICATOR = 1, KIND_REGISTRATION, COMMUNICATOR_BLOCKS = 194, COMMUNICATOR_PINNED = 4 };

/* By which a reduction of the program's own multiplies a rank's numbers before they are summed. */
typedef struct {
    bool is_given;
    uint64_t bytes, address; /* One of the two. */
} Factor;

typedef struct ncclComm {
    uint64_t id; /* The same on every rank. */
    int rank, count;
    CUdevice device;
    CUcontext context;
    void *blocks[COMMUNICATOR_BLOCKS];
    void *pinned[COMMUNICATOR_PINNED];
    unsigned splits;
    struct Member *member;
    Factor *factors;
    size_t factor_count;
} Communicator;

static inline bool is_communicator(const Communicator *communicator) {
    return object_is(KIND_COMMUNICATOR, communicator);
}

/* about.c: keeps the text of a failure for ncclGetLastError. */
ncclResult_t result_of_driver(CUresult result);

/* memory.c: on the current device. */
CUresult block_allocate(void **block, size_t size);
CUresult block_free(void *block);

/* communicators.c: on the current device. `*made` is NULL if it fails. */
ncclResult_t communicator_create(Communicator **made, uint64_t id, int rank, int count);

/* groups.c: does the step now, or when the thread's outermost group ends. It takes over `argument`, and frees it. */
ncclResult_t group_submit(ncclResult_t (*step)(const void *argument), void *argument);

/* The same, but after the group's other steps. A receive must not hold up the send that its peer is waiting for. */
ncclResult_t group_submit_last(ncclResult_t (*step)(const void *argument), void *argument);
