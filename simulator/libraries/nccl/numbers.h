/* NCCL's types, and reductions over them. */
#pragma once

#include "simulator/libraries/nccl/nccl.h"

/* 0 if there is no such type. */
size_t size_of_type(ncclDataType_t type);
const char *name_of_type(ncclDataType_t type);

/* Each takes `count` elements. For an average, the parts are summed first. */
void numbers_combine(void *total, const void *part, size_t count, ncclDataType_t type, ncclRedOp_t reduction);
void numbers_multiply(void *numbers, const void *factor, size_t count, ncclDataType_t type);
void numbers_divide(void *numbers, int divisor, size_t count, ncclDataType_t type);
