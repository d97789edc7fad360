/* What is known of a kernel's parameters. */
#pragma once

#include "core/api/driver.h"

typedef enum { POINTER_USE_IS_UNKNOWN, POINTER_IS_READ, POINTER_IS_WRITTEN } PointerUse;

typedef struct {
    uint32_t size;      /* 0 if it is not known. */
    uint32_t alignment; /* The same. */
    uint32_t offset;    /* Among the others, if the driver has told it; otherwise 0. */
    uint32_t traits;    /* A set of PointerTrait. */
    bool is_number;
    PointerUse use;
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

/* The same with each pointer's use, which takes longer. */
Signature signature_with_uses_from_ptx(const char *ptx, const char *symbol);
void signature_find_stores(Signature *signature, const char *body);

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

enum { MOST_PARAMETER_BYTES = 4096 };

/* Visits each word of a launch's parameters that could be an address. Of one whose size is not known, it reads
 * `unknown_size` bytes. False if they cannot be found. `signature` may be NULL. */
typedef void WordVisitor(uint64_t word, const Parameter *parameter, void *context);
bool signature_visit_words(const Signature *signature, const Call *call, size_t unknown_size, WordVisitor *visit,
                           void *context);
