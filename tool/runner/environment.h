/* The environment variables that put a run's libcuda.so.1 in front of every other. */
#pragma once

#include "core/common/facts.h"
#include "core/session/session.h"

/* The variables of a program in the run. The caller frees the list, but not what is in it. */
char **environment_of_run(const Session *session);

/* If cufault was itself started under cufault, its own runs must find the driver and not the outer interposer. */
void environment_leave_outer_run(void);

/* That outer run then does not see the program's calls, and has to know. */
void environment_tell_outer_run(const char *program);

/* Adds the few variables that change how CUDA programs use memory. No others are ever stored. */
void environment_describe(Facts *facts);
