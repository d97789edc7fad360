/* A worker process's fatal signal is told to its parent alone, which may well hide it. In a sweep, cufault hears too.
 */
#pragma once

#include "core/session/session.h"

/* Takes only the signals that the program has left at their default. The process still dies of them. */
void crashes_watch(Session *session);
