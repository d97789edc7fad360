/* Entering the namespaces in which a run has its own view of the working folder. */
#pragma once

#include <stdbool.h>

/* Descriptors of /proc/PID/ns/user and /proc/PID/ns/mnt. */
typedef struct {
    int user, mount;
} Namespaces;

/* For a process with one thread, which is left in `folder` and gains no capability. It makes only system calls, so it
 * may follow a vfork. False, with the cause in errno. */
bool namespaces_enter(Namespaces namespaces, const char *folder);

/* Only the first of them. Entering the one that the process is in already does nothing. */
bool namespaces_enter_user(int user);
