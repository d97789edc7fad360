/* The variables that put a process into the run, and putting them back into an environment that lacks them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Takes them from this process's environment. If that is of no run, nothing is put back from then on. */
void cufault_follow_children(void);

/* How many pointers and bytes run_environment_restore needs. Both are 0 if nothing is lacking. */
typedef struct {
    size_t pointers, bytes;
} RestoreRoom;

RestoreRoom run_environment_room(char *const *variables);

/* Neither allocates or locks, since they may follow a vfork. */
void run_environment_restore(char *const *variables, char **restored, char *bytes);
