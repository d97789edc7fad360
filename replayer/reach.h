#pragma once

#include "core/api/call.h"

/* An upper bound on how far past one of its pointers the call may read or write. */
uint64_t call_reach(const Call *call);
