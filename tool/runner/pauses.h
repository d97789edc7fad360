/* Whether a program that has met a fault is backing off, which is no hang. */
#pragma once

#include "core/session/session.h"

/* Whether the thread that met the last fault is in a wait that ends by itself, or its process's main thread is: a
 * framework may pass the error on to there. False where the kernel does not tell. */
bool handler_is_pausing(const Session *session);
