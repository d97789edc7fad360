/* The user's working folder, for a program that cufault runs more than once. Each run is to start from the folder as
 * the user left it, and so gets an overlay. Where the system refuses one, the folder is watched for changes instead. */
#pragma once

#include "tool/runner/folder_state.h"
#include "tool/runner/overlay.h"

typedef enum { FOLDER_IN_PLACE, FOLDER_UNTRIED, FOLDER_OVERLAID, FOLDER_WATCHED } FolderMode;

/* Starts zeroed but for its mode, which is one of the first two. */
typedef struct {
    FolderMode mode;
    char *path;

    char *bytecode;  /* What Python compiled in the first run, so that the others need not. */
    char **counters; /* The coverage counters, which all runs add to. */
    size_t counter_count;

    Problem refusal;
    FolderState before;
    uint64_t next_look_ns;
} WorkingFolder;

/* Leaves the overlay zeroed if the run is to have none. The request needs only what is particular to the run. */
bool working_folder_cover(WorkingFolder *folder, OverlayRequest request, Overlay *overlay, Problem *problem);

/* Of all that a run wrote, coverage counts go on to the real folder. The second is for the first run. */
void working_folder_take_coverage(WorkingFolder *folder, const Overlay *overlay);
void working_folder_take_bytecode(WorkingFolder *folder, const Overlay *overlay);

/* False, having said so, if a watched folder has changed. `who` is the subject of that sentence. */
bool working_folder_is_unchanged(WorkingFolder *folder, const char *who);

/* Whether enough time has passed since the last look for another to cost little. */
bool working_folder_is_due(const WorkingFolder *folder);

void working_folder_end(WorkingFolder *folder);
