/* Lets cufault end its runs in order even when it is killed with SIGKILL, alone or with its process group. */
#pragma once

/* Returns in a fork that has a session of its own, and that gets SIGTERM when the first process has gone. That one only
 * passes signals on, and ends as the fork does. */
void detach(void);
