/* Which output files a cufault that is still running is writing, or is going to. */
#pragma once

#include <stdbool.h>

/* The file need not exist. False if another process has claimed it. A claim lasts until it is given up, or this process
 * and its forks have ended. A process has one at a time. */
bool claim_file(const char *path);

bool claim_is_anothers(const char *path);

/* For a fork that may outlive the process with the claim, and may write the file until then. */
void claim_leave_to_parent(void);
