#include "tool/runner/overlay.h"

#include "core/common/files.h"
#include "core/common/heap.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

static pid_t start_helper(const OverlayRequest *request, char *scratch, int link) {
    enum { OUTER_DESCRIPTOR = 3 };
    bool has_outer = request->outer && request->outer->folder;
    OWNED char *helper = installed_path("cufault-overlay");
    OWNED char *run_folder = realpath(request->run_folder, NULL);
    OWNED char *outer_folder = has_outer ? realpath(request->outer_folder, NULL) : NULL;
    char *const first[] = {helper,
                           (char *)request->folder,
                           scratch,
                           request->bytecode ? (char *)request->bytecode : "",
                           has_outer ? "/proc/self/fd/3" : "",
                           request->will_be_applied ? "0" : "1",
                           run_folder ? run_folder : "",
                           outer_folder ? outer_folder : ""};
    OWNED char **argv = heap_zeroed((COUNT_OF(first) + request->shared_count + 1) * sizeof *argv);
    memcpy(argv, first, sizeof first);
    for (size_t i = 0; i < request->shared_count; i++)
        argv[COUNT_OF(first) + i] = request->shared[i];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, link, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, link, STDOUT_FILENO);
    if (has_outer)
        posix_spawn_file_actions_adddup2(&actions, request->outer->namespaces.user, OUTER_DESCRIPTOR);
    pid_t pid;
    int cause = posix_spawn(&pid, helper, &actions, NULL, argv, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    errno = cause;
    return cause ? -1 : pid;
}

static int open_of_process(pid_t pid, const char *name, const char *rest, int flags) {
    OWNED char *path = heap_format("/proc/%d/%s%s", pid, name, rest);
    return open(path, flags | O_CLOEXEC);
}

static bool take_from_helper(Overlay *overlay, pid_t helper, int link, const char *scratch, Problem *problem) {
    char answer[512] = "";
    if (TEMP_FAILURE_RETRY(read(link, answer, sizeof answer - 1)) <= 0)
        return PROBLEM(problem, "the process that tried was killed");
    if (*answer != '\n')
        return PROBLEM(problem, "%.*s", (int)strcspn(answer, "\n"), answer);
    overlay->namespaces =
        (Namespaces){open_of_process(helper, "ns/user", "", O_RDONLY), open_of_process(helper, "ns/mnt", "", O_RDONLY)};
    overlay->root = open_of_process(helper, "root", "", O_PATH);
    overlay->scratch = open_of_process(helper, "root", scratch, O_PATH);
    return (overlay->namespaces.user > 0 && overlay->namespaces.mount > 0 && overlay->root > 0 &&
            overlay->scratch > 0) ||
           PROBLEM(problem, "cannot open its namespaces: %s", strerror(errno));
}

bool overlay_create(Overlay *overlay, const OverlayRequest *request, Problem *problem) {
    OWNED char *named = heap_format("%s/overlay", request->run_folder);
    OWNED char *scratch = mkdir(named, 0700) == 0 ? realpath(named, NULL) : NULL;
    int link[2];
    *overlay = (Overlay){0};
    if (!scratch || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) != 0)
        return PROBLEM(problem, "cannot create %s: %s", named, strerror(errno));
    pid_t helper = start_helper(request, scratch, link[1]);
    bool is_made = helper > 0 || PROBLEM(problem, "cannot run cufault-overlay: %s", strerror(errno));
    close(link[1]);
    is_made = is_made && take_from_helper(overlay, helper, link[0], scratch, problem);
    close(link[0]);
    if (helper > 0)
        waitpid(helper, NULL, 0);
    if (is_made)
        overlay->folder = heap_copy(request->folder);
    else
        overlay_close(overlay);
    return is_made;
}

bool overlay_enter(const Overlay *overlay) {
    return !overlay || !overlay->folder || namespaces_enter(overlay->namespaces, overlay->folder);
}

typedef struct {
    LayerVisitor *visit;
    void *context;
} LayerWalk;

static bool visit_layer(const char *layer, const struct stat *status, void *context) {
    (void)status;
    const LayerWalk *walk = context;
    OWNED char *place = heap_format("%s/place", layer);
    OWNED char *upper = heap_format("%s/upper", layer);
    OWNED char *real = realpath(place, NULL);
    return !real || walk->visit(upper, real, walk->context);
}

bool overlay_visit_layers(const Overlay *overlay, LayerVisitor *visit, void *context) {
    OWNED char *scratch = heap_format("/proc/self/fd/%d", overlay->scratch);
    return !overlay->folder || folder_visit(scratch, visit_layer, &(LayerWalk){visit, context});
}

/* The run deleted the folder of that name, and made this one. */
static bool is_opaque(const char *folder) {
    char mark = 0;
    return (getxattr(folder, "trusted.overlay.opaque", &mark, 1) == 1 ||
            getxattr(folder, "user.overlay.opaque", &mark, 1) == 1) &&
           mark == 'y';
}

/* Beside the old one first, so that a full disk does not cost that. */
static bool apply_file(const char *written, const struct stat *status, const char *real) {
    OWNED char *partial = heap_format("%s.%d.partial", real, getpid());
    char target[PATH_MAX] = "";
    bool is_made;
    if (S_ISLNK(status->st_mode))
        is_made = readlink(written, target, sizeof target - 1) > 0 && symlink(target, partial) == 0;
    else if (S_ISREG(status->st_mode))
        is_made = file_copy(written, partial);
    else
        is_made = mknod(partial, status->st_mode, status->st_rdev) == 0;
    if (is_made)
        file_take_attributes(partial, status);
    return is_made && rename(partial, real) == 0;
}

typedef struct {
    size_t upper_length;
    const char *real;
    Problem *problem;
} Application;

static bool apply_entry(const char *written, const struct stat *status, void *context) {
    const Application *application = context;
    OWNED char *real = heap_format("%s%s", application->real, written + application->upper_length);
    struct stat old;
    bool was_folder = lstat(real, &old) == 0 && S_ISDIR(old.st_mode);
    bool is_folder = S_ISDIR(status->st_mode);
    bool is_deletion = S_ISCHR(status->st_mode) && !status->st_rdev;
    if (is_deletion || is_folder != was_folder || (is_folder && is_opaque(written)))
        tree_remove(real);
    if (is_deletion)
        return true;
    if (is_folder ? mkdir(real, 0700) != 0 && errno != EEXIST : !apply_file(written, status, real))
        return PROBLEM(application->problem, "cannot write %s: %s", real, strerror(errno));
    if (is_folder && !folder_visit(written, apply_entry, context))
        return false;
    if (is_folder)
        file_take_attributes(real, status);
    return true;
}

static bool apply_layer(const char *upper, const char *real, void *problem) {
    problem_describe(problem, "cannot read what the run wrote to %s", real);
    return folder_visit(upper, apply_entry, &(Application){strlen(upper), real, problem});
}

bool overlay_apply(const Overlay *overlay, Problem *problem) {
    problem_describe(problem, "cannot read what the run wrote");
    return overlay_visit_layers(overlay, apply_layer, problem);
}

void overlay_close(Overlay *overlay) {
    const int descriptors[] = {overlay->scratch, overlay->root, overlay->namespaces.mount, overlay->namespaces.user};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] > 0)
            close(descriptors[i]);
    free(overlay->folder);
    *overlay = (Overlay){0};
}
