/* Who makes a call while another is in progress in the same thread. */
#pragma once

#include <stdbool.h>

/* Whether the code is the driver's own, or that of one of NVIDIA's tools which the driver calls back. */
bool caller_is_nvidias(void *caller);
