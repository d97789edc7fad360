/* What is known of a kernel's parameters. */
#pragma once

#include "core/api/driver.h"

typedef struct {
    uint32_t size;      /* 0 if it is not known. */
    uint32_t alignment; /* The same. */
    uint32_t offset;    /* Among the others, if the driver has told it; otherwise 0. */
    uint32_t traits;    /* A set of PointerTrait. */
    bool is_number;
} Parameter;

/* Starts zeroed. */
typedef struct {
    Parameter *parameters;
    size_t count;
    bool is_known;
    bool is_complete; /* As in KernelArguments. */
} Signature;

/* Each leaves the signature unknown if it cannot tell. The first is for the shelter. */
Signature signature_from_name(const char *symbol);
Signature signature_from_ptx(const char *ptx, const char *symbol);

/* It has only sizes and offsets. Drivers before CUDA 12.4 tell nothing. `is_kernel` is for a CUkernel, as opposed to a
 * CUfunction.
 */
Signature signature_from_driver(const Driver *driver, uint64_t handle, bool is_kernel);

/* While it does, what the driver logs on this thread is not about the program's call. */
extern _Thread_local bool is_asking_for_signature __attribute__((tls_model("initial-exec")));

/* Adds what the other knows, and frees that. If the two disagree on how many there are, the first stands. */
void signature_merge(Signature *signature, Signature other);

/* The program's pointers to the values, for a launch or a node. NULL if they come in one buffer. */
void *const *signature_values_in(const Call *call);

/* That buffer, from the launch's `extra`; or zeros. */
typedef struct {
    void *bytes;
    size_t size;
} ParameterBuffer;

ParameterBuffer signature_buffer_in(const Call *call);
