/* The guard's account of an illegal access to managed memory, once the program has died of it. */
#pragma once

#include "core/common/facts.h"
#include "core/session/session.h"

/* Adds the facts "managed.…", if there was such an access. A stack is a line for each frame. */
void managed_fault_describe(const Session *session, Facts *facts);

/* Says nothing without those facts. */
void managed_fault_say(const Facts *facts);
