/* A kernel that no operator stands for: Triton's, or an extension's. Nothing computes it, so what it may write is
 * blank. */
#pragma once

#include "simulator/driver/code.h"
#include "simulator/driver/queue.h"

/* For the launch that is being handled. */
void foreign_kernel_find_outputs(Kernel *kernel, Blanks *outputs);
