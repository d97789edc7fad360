/* Modules, libraries, and what is in them. Only PTX is read, and only for its names; in any other image every name is
 * found. */
#pragma once

#include "core/signatures/signature.h"
#include "simulator/driver/gpu.h"

enum { KERNEL_ATTRIBUTE_COUNT = 16 };

/* A library's kernel has no context, and stands for its function in each. */
typedef struct {
    LedgerEntry entry;
    int attributes[KERNEL_ATTRIBUTE_COUNT];
    const char *ptx; /* Its module's, or NULL. */
    bool has_signature;
    Signature signature;
    char name[];
} Kernel;

const Signature *code_signature_of(Kernel *kernel);

void code_unload(LedgerEntry *code);
