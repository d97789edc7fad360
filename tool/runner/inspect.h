/* What a program's files say, before it runs, about whether it can be hooked and simulated. */
#pragma once

#include <stddef.h>

/* Why a file that asks the driver for NVIDIA's private tables cannot run on the simulator, and what its user can do
 * about that. It is to follow the file's path. */
const char *inspect_why_not_simulated(const char *path);

typedef enum { OBSTACLE_NOTE, OBSTACLE_TO_SIMULATING, OBSTACLE_TO_HOOKING } ObstacleKind;

typedef void ObstacleListener(ObstacleKind kind, const char *text, void *context);

/* Looks at the executable, or a script's interpreter, and at the libraries that it is linked to. */
void inspect_program(const char *path, ObstacleListener *listen, void *context);
