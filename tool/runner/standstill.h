/* Sees that all of a program's threads wait for one another: none has run since the last look, and each is in a wait
 * that has no time limit and that nothing outside the run can end. */
#pragma once

#include "core/session/session.h"

/* Starts zeroed. */
typedef struct {
    uint64_t looked_ns, since_ns, switches;
} Standstill;

/* For how long that has been so. Most calls do not look. */
uint64_t standstill_look(Standstill *standstill, const Session *session, int program, uint64_t now_ns);
