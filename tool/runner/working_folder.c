#include "tool/runner/working_folder.h"

#include "core/common/clock.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/session/session.h"

#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Looking at a watched folder takes at most one part in this many of the time. */
enum { SHARE_OF_LOOKING = 10 };

bool working_folder_cover(WorkingFolder *folder, OverlayRequest request, Overlay *overlay, Problem *problem) {
    if (folder->mode == FOLDER_IN_PLACE || folder->mode == FOLDER_WATCHED)
        return true;
    if (!folder->path && !(folder->path = getcwd(NULL, 0)))
        return PROBLEM(problem, "cannot find the working folder: %s", strerror(errno));
    request.folder = folder->path;
    request.bytecode = folder->bytecode;
    request.shared = folder->counters;
    request.shared_count = folder->counter_count;
    bool is_first = folder->mode == FOLDER_UNTRIED;
    if (overlay_create(overlay, &request, &folder->refusal)) {
        folder->mode = FOLDER_OVERLAID;
        return true;
    }
    if (!is_first)
        return PROBLEM(problem, "cannot make a private view of %s: %s", folder->path, folder->refusal.text);
    folder->mode = FOLDER_WATCHED;
    folder_state_read(&folder->before, folder->path);
    return true;
}

typedef struct {
    WorkingFolder *folder;
    void (*take)(WorkingFolder *folder, const char *written, const char *real);
    size_t upper_length;
    const char *real;
} Harvest;

static bool visit_written(const char *written, const struct stat *status, void *context) {
    const Harvest *harvest = context;
    OWNED char *real = heap_format("%s%s", harvest->real, written + harvest->upper_length);
    if (S_ISDIR(status->st_mode))
        folder_visit(written, visit_written, context);
    else if (S_ISREG(status->st_mode))
        harvest->take(harvest->folder, written, real);
    return true;
}

static bool visit_layer(const char *upper, const char *real, void *context) {
    Harvest *harvest = context;
    harvest->upper_length = strlen(upper);
    harvest->real = real;
    folder_visit(upper, visit_written, harvest);
    return true;
}

/* A counter has the real folder's counts in it too. Later runs share the real file, which their processes lock. */
static void take_coverage(WorkingFolder *folder, const char *written, const char *real) {
    bool is_counter = file_is_coverage_counter(real);
    if (!is_counter && (!file_is_coverage_part(real) || access(real, F_OK) == 0))
        return;
    if (!file_copy(written, real) && errno != ENOENT)
        say("warning: cannot write %s: %s", real, strerror(errno));
    else if (is_counter)
        APPEND(folder->counters, folder->counter_count) = heap_copy(real);
}

void working_folder_take_coverage(WorkingFolder *folder, const Overlay *overlay) {
    overlay_visit_layers(overlay, visit_layer, &(Harvest){folder, take_coverage, 0, NULL});
}

/* A folder of the view takes its mode and owner from the highest layer that has it. */
static bool mirror_folder(const WorkingFolder *folder, const char *real) {
    OWNED char *mirror = heap_format("%s%s", folder->bytecode, real + strlen(folder->path));
    OWNED char *parent = heap_copy(real);
    struct stat status;
    if (access(mirror, F_OK) == 0)
        return true;
    if (stat(real, &status) != 0 || !mirror_folder(folder, dirname(parent)) || mkdir(mirror, 0700) != 0)
        return false;
    file_take_attributes(mirror, &status);
    return true;
}

/* Python compares a compiled file with its source before it uses that, so this changes no run. */
static void take_bytecode(WorkingFolder *folder, const char *written, const char *real) {
    if (fnmatch("*/__pycache__/*.pyc", real, 0) != 0)
        return;
    OWNED char *mirror = heap_format("%s%s", folder->bytecode, real + strlen(folder->path));
    OWNED char *cache = heap_copy(mirror);
    OWNED char *package = heap_copy(real);
    if (mirror_folder(folder, dirname(dirname(package))) && (mkdir(dirname(cache), 0777) == 0 || errno == EEXIST))
        file_copy(written, mirror);
}

/* The kernel refuses a layer that lies inside another. */
void working_folder_take_bytecode(WorkingFolder *folder, const Overlay *overlay) {
    OWNED char *parent = overlay->folder ? realpath(session_choose_parent(), NULL) : NULL;
    OWNED char *tree = parent ? heap_format("%s/" SESSION_FOLDER_PREFIX "XXXXXX", parent) : NULL;
    if (!tree || path_is_inside(tree, folder->path) || !mkdtemp(tree))
        return;
    folder->bytecode = heap_copy(tree);
    overlay_visit_layers(overlay, visit_layer, &(Harvest){folder, take_bytecode, 0, NULL});
}

bool working_folder_is_unchanged(WorkingFolder *folder, const char *who) {
    uint64_t started = clock_ns(CLOCK_MONOTONIC);
    OWNED char *names = folder->mode == FOLDER_WATCHED ? folder_state_changes(&folder->before, folder->path) : NULL;
    folder->next_look_ns = started + SHARE_OF_LOOKING * (clock_ns(CLOCK_MONOTONIC) - started);
    if (!names)
        return true;
    say("error: %s changed the working folder: %s", who, names);
    say("a further run would start from those files and write over them, since this system refuses a private view "
        "(%s); "
        "have the program write elsewhere, or allow that with --in-place",
        folder->refusal.text);
    return false;
}

bool working_folder_is_due(const WorkingFolder *folder) {
    return clock_ns(CLOCK_MONOTONIC) >= folder->next_look_ns;
}

void working_folder_end(WorkingFolder *folder) {
    if (folder->bytecode)
        tree_remove(folder->bytecode);
    for (size_t i = 0; i < folder->counter_count; i++)
        free(folder->counters[i]);
    free(folder->counters);
    free(folder->bytecode);
    free(folder->path);
    folder_state_free(&folder->before);
}
