/* What a process of a sweep tells when it ends: which files its code came from, and whether an exception ended it. */
#pragma once

#include "core/session/session.h"

/* At the process's first call. */
void endings_watch(Session *session, bool is_fork, bool is_python);

/* From the adapters, at exit. Each file has a line. */
void endings_note(Session *session, const char *loaded_files, bool has_raised);
