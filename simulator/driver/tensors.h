/* The blocks that a framework's cache has handed out. It tells only where each begins, so a block counts as reaching to
 * the next. What lies between them is free, and nobody minds what becomes of that. */
#pragma once

#include "core/model/ranges.h"

void tensors_add(uint64_t address);

/* Returns what it covered. */
Range tensors_remove(uint64_t address);

typedef struct {
    Range addresses; /* Empty if the address is not the device's. */
    bool is_new;     /* Nothing has written it. */
} TensorBlock;

/* Where no cache has told of a block, as with cudaMallocAsync, the driver's allocation is one. */
TensorBlock tensors_find(uint64_t address);

void tensors_note_write(uint64_t address);
void tensors_visit_new(void (*visit)(uint64_t address, void *context), void *context);
