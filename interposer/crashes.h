/* A worker's fatal signal is told to its parent alone, which may well hide it, and a sanitizer ends a process with an
 * ordinary status. Under `check` and `sweep`, cufault hears of both. */
#pragma once

/* Takes only the signals that the program has left at their default. The process still dies of them. */
void crashes_watch(void);
