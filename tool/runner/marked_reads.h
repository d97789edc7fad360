/* What to tell of a run that has read values which the simulator did not compute. */
#pragma once

#include "core/session/session.h"

/* A line for each place. The caller frees it. */
char *marked_reads_lines(const Session *session);
bool marked_reads_are_among(const Session *session, const char *known);

/* "the program read values that were not computed, at train.py:12, train.py:30". The caller frees it. */
char *marked_reads_text(const Session *session);

const char *marked_reads_remedy(const Session *session);
