/* Asks the system's loader about a program, as ldd does. None of the program's code is run. */
#pragma once

#include "core/session/session.h"

typedef void LoadingListener(const char *text, void *context);

/* The path of each library that it would have without cufault. */
void loading_visit_libraries(const char *program, LoadingListener *listen, void *context);

/* Each reason for which it would not start in the session's run. */
void loading_visit_refusals(const char *program, const Session *session, LoadingListener *listen, void *context);
