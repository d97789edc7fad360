/* Between the interposers for libnvidia-ml.so.1 and for libcuda.so.1. The first is loaded only into programs that ask
 * for NVML, and leaves all its work to the second, so that a process has one recorder and one injector. */
#pragma once

#include "core/api/entry.h"

/* Each library has its own copy of the table, so a call goes by its variant's index. Returns NVML's own code. */
API_EXPORT int cufault_enter_nvml(unsigned variant, const uint64_t args[API_MAX_ARGS], void *function, void *caller);
