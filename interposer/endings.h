/* What a process of a sweep tells when it ends: which files its code came from, and whether an exception ended it. */
#pragma once

#include "core/session/session.h"

/* At the process's first call, once Python has been looked for. */
void endings_watch(Session *session, bool is_fork);
