/* A copy-on-write view of the working folder, which only the processes of one run see, at the folder's own path.
 *
 * It is an overlay file system in a mount namespace, and without privileges in a user namespace too. What the run
 * writes lands in an upper folder inside the run's folder. cufault stays outside, and holds the namespaces by
 * descriptors. */
#pragma once

#include "core/common/namespaces.h"
#include "core/common/problem.h"

#include <stddef.h>

/* Zeroed, there is none. */
typedef struct {
    char *folder;
    Namespaces namespaces;
    int root, scratch; /* The root folder and the overlay's own, as the run sees them. */
} Overlay;

typedef struct {
    const char *folder, *run_folder;
    const char *bytecode; /* A tree that is laid over the folder too; or NULL. */
    char *const *shared;  /* Paths that the run sees and writes as they are, as it does its own folder. */
    size_t shared_count;
    const Overlay *outer;     /* One whose processes must be able to enter this one; or NULL. */
    const char *outer_folder; /* That run's. */
    bool will_be_applied;     /* Its upper folder must then have all of a folder that was renamed. */
} OverlayRequest;

/* False, with the system's reason. */
bool overlay_create(Overlay *overlay, const OverlayRequest *request, Problem *problem);

/* As namespaces_enter. `overlay` may be NULL. */
bool overlay_enter(const Overlay *overlay);

/* For the folder and for each file system that is mounted inside it: its upper folder, and its own path. */
typedef bool LayerVisitor(const char *upper, const char *real, void *context);
bool overlay_visit_layers(const Overlay *overlay, LayerVisitor *visit, void *context);

/* Makes the run's changes to the real folder. */
bool overlay_apply(const Overlay *overlay, Problem *problem);

/* Its files go with the run's folder. */
void overlay_close(Overlay *overlay);
