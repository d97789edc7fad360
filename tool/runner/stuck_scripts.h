/* Private to run.c: ends a run whose program is stuck inside a script, where no steps are counted. */
#pragma once

#include "core/session/session.h"

/* Starts zeroed. */
typedef struct {
    struct {
        uint64_t turn;
        uint64_t ticks; /* Its thread's processor time when that turn was seen for the second time, plus 1; or 0. */
    } seen[SESSION_CALLBACK_WATCHES];
} StuckScripts;

/* Call it now and then. It goes by processor time, so a process that is stopped or starved is not taken for stuck. */
void stuck_scripts_look(StuckScripts *stuck, Session *session);
