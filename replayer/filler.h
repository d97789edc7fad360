/* Fills the gaps of a step with this process's own values. */
#pragma once

#include "core/api/driver.h"
#include "replayer/step.h"

/* Sets scratch memory aside. */
void filler_start(const Driver *driver, uint64_t kernel_ns);

typedef struct {
    uint64_t outputs[API_MAX_ARGS][16];
    uint64_t new_host; /* Mapped for the call to register, or 0. */
} Filled;

SkipReason filler_fill(Step *step, Filled *filled);

/* Unmaps what was mapped for a registration. */
void filler_unmap(uint64_t address, uint64_t size);
