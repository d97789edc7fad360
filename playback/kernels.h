/* Private to results/: what the program's kernel handles stand for. The caller holds the follower's lock. */
#pragma once

#include "core/signatures/signature.h"
#include "playback/format/results.h"

typedef struct {
    uint32_t id;
    const char *symbol;
    bool is_of_library_api; /* Its handle is a CUkernel, and not a CUfunction. */
    bool is_prepared;       /* The rest has been set, at its first launch. */
    uint64_t layout;        /* As in RecordedKernel. */
    Signature signature;    /* Only when results are kept. */
} Kernel;

enum { LAYOUT_PARAMETERS = 16 };

/* A launch, or the node for one. */
typedef struct {
    Kernel *kernel;
    uint32_t shape;
    void *const *parameters; /* NULL if they come in one buffer. */
} Invocation;

void kernels_start(void);

/* Takes in a successful call that may give out a handle. */
void kernels_follow(const Call *call);

/* False if the call's arguments cannot be read, which the driver will refuse. */
bool kernels_decode(const Call *call, bool is_of_library, Invocation *invocation);

/* A hash of the parameters that are numbers, by the kernel's layout; or 0. That may be from a stranger's recording. */
uint32_t kernels_hash_scalars(const Invocation *invocation, bool trusts_layout);

/* The symbol of a kernel that has been launched or looked up; or "". */
const char *kernels_symbol(uint32_t id);

/* Whether the code is in cuBLAS, cuDNN or NCCL, real or simulated. */
bool kernels_caller_is_library(void *caller);
