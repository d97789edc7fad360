/* A sweep's results without its command, paths, names and output. */
#pragma once

#include "core/store/sweep_file.h"

void sweep_redact(Sweep *sweep);
