/* What a program's files say, before it runs, about whether it can be loaded, hooked and simulated. */
#pragma once

#include "core/session/session.h"

/* Why a file that asks the driver for NVIDIA's private tables cannot run on the simulator, and what its user can do
 * about that. It is to follow the file's path. */
const char *inspect_why_not_simulated(const char *path);

typedef enum { OBSTACLE_NOTE, OBSTACLE_TO_SIMULATING, OBSTACLE_TO_HOOKING, OBSTACLE_TO_LOADING } ObstacleKind;

typedef void ObstacleListener(ObstacleKind kind, const char *text, void *context);

/* Looks at the executable, and at the libraries that it is linked to, as they would be in that session's run. */
void inspect_program(const char *path, const Session *session, ObstacleListener *listen, void *context);
