/* cufault-overlay makes the namespaces of one overlay; overlay.h says what that is. It is a program of its own because
 * a process cannot leave a user namespace again, and a fork of cufault would copy the page tables of its symbols.
 *
 *   cufault-overlay FOLDER SCRATCH BYTECODE OUTER_USER_NAMESPACE MAY_REDIRECT [SHARED_PATH...]
 *
 * The third and fourth may be empty. It prints a line, which is empty or says why the system refused, and then stays
 * until its input is closed, so that cufault can open its namespaces. */
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/namespaces.h"
#include "core/common/problem.h"
#include "core/common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Opened before anything is mounted over it. */
typedef struct {
    const char *path;
    char *source;
} Original;

typedef struct {
    const char *folder, *bytecode, *outer_user_namespace;
    bool may_redirect;
    Original scratch;
    const char *attribute_options;
    Original *mounts, *shared;
    size_t mount_count, shared_count;
} Request;

static _Noreturn void refuse(const char *what, const char *path) {
    dprintf(STDOUT_FILENO, "%s%s%s: %s\n", what, *path ? " " : "", path, strerror(errno));
    _exit(STATUS_TROUBLE);
}

static Original open_original(const char *path) {
    return (Original){path, heap_format("/proc/self/fd/%d", open(path, O_PATH))};
}

static bool map_to_itself(const char *file, unsigned id) {
    OWNED char *line = heap_format("%u %u 1\n", id, id);
    int descriptor = open(file, O_WRONLY);
    return descriptor >= 0 && write(descriptor, line, strlen(line)) > 0;
}

/* The kernel cannot copy a file whose owner or group the namespace lacks. A folder like /tmp is mostly written into. */
static void enter_user_namespace(const Request *request) {
    uid_t user = geteuid();
    gid_t group = getegid();
    struct stat status;
    errno = EOVERFLOW;
    if (stat(request->folder, &status) != 0 ||
        (!(status.st_mode & S_ISVTX) && (status.st_uid != user || status.st_gid != group)))
        refuse("without privileges it needs a folder of your own user and group, unlike", request->folder);
    if (*request->outer_user_namespace && !namespaces_enter_user(open(request->outer_user_namespace, O_RDONLY)))
        refuse("setns", "");
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0)
        refuse("unshare", "");
    int groups = open("/proc/self/setgroups", O_WRONLY);
    if ((groups >= 0 && write(groups, "deny", strlen("deny")) < 0) || !map_to_itself("/proc/self/uid_map", user) ||
        !map_to_itself("/proc/self/gid_map", group))
        refuse("mapping the user", "");
}

/* An overlay notes in extended attributes which folders were deleted or renamed. NULL if it could not. Only the first
 * kind allows renaming a folder that the run did not make. */
static const char *attribute_options(const Request *request) {
    struct statfs filesystem;
    const char *scratch = request->scratch.path;
    if (statfs(scratch, &filesystem) != 0 || filesystem.f_type == OVERLAYFS_SUPER_MAGIC)
        return NULL;
    if (setxattr(scratch, "trusted.cufault", "", 0, 0) == 0)
        return request->may_redirect ? "redirect_dir=on,metacopy=off" : "redirect_dir=off,metacopy=off";
    return setxattr(scratch, "user.cufault", "", 0, 0) == 0 ? "userxattr" : NULL;
}

/* In a container the temporary folder is on an overlay itself, which cannot hold another's writes. Memory can. */
static void prepare_scratch(Request *request) {
    const char *scratch = request->scratch.path;
    if (!(request->attribute_options = attribute_options(request)) &&
        (mount("cufault", scratch, "tmpfs", 0, "mode=0700") != 0 ||
         !(request->attribute_options = attribute_options(request))))
        refuse("no place for its writes in", scratch);
    request->scratch = open_original(scratch);
}

static int by_path(const void *a, const void *b) {
    return strcmp(((const Original *)a)->path, ((const Original *)b)->path);
}

/* An overlay shows one file system, so each that is mounted inside the folder needs its own. The outer come first. */
static void find_mounts(Request *request) {
    APPEND(request->mounts, request->mount_count) = open_original(request->folder);
    FILE *table = setmntent("/proc/self/mounts", "r");
    for (const struct mntent *entry; table && (entry = getmntent(table));)
        if (path_is_inside(entry->mnt_dir, request->folder) && access(entry->mnt_dir, F_OK) == 0)
            APPEND(request->mounts, request->mount_count) = open_original(heap_copy(entry->mnt_dir));
    qsort(request->mounts, request->mount_count, sizeof(Original), by_path);
}

static void show_as_it_is(Original original) {
    if (mount(original.source, original.path, NULL, MS_BIND, NULL) != 0)
        refuse("mount on", original.path);
}

/* The top of the view takes its mode and owner from the upper folder. */
static char *make_layer(const Request *request, size_t number) {
    Original original = request->mounts[number];
    char *layer = heap_format("%s/%zu", request->scratch.source, number);
    OWNED char *upper = heap_format("%s/upper", layer);
    OWNED char *work = heap_format("%s/work", layer);
    OWNED char *place = heap_format("%s/place", layer);
    struct stat status;
    if (stat(original.source, &status) != 0 || mkdir(layer, 0700) != 0 || mkdir(work, 0700) != 0 ||
        mkdir(upper, 0700) != 0 || symlink(original.path, place) != 0)
        refuse("no place for its writes in", request->scratch.path);
    file_take_attributes(upper, &status);
    return layer;
}

/* Without `volatile`, unmounting would sync the whole disk. */
static void cover(const Request *request, size_t number) {
    Original original = request->mounts[number];
    struct statvfs before;
    struct statvfs after;
    if (statvfs(original.source, &before) != 0)
        refuse("cannot look at", original.path);
    if (before.f_flag & ST_RDONLY) {
        if (number)
            show_as_it_is(original);
        return;
    }
    OWNED char *layer = make_layer(request, number);
    OWNED char *bytecode = !number && *request->bytecode ? open_original(request->bytecode).source : NULL;
    OWNED char *options =
        heap_format("lowerdir=%s%s%s,upperdir=%s/upper,workdir=%s/work,volatile,index=off,%s", bytecode ? bytecode : "",
                    bytecode ? ":" : "", original.source, layer, layer, request->attribute_options);
    unsigned long flags = before.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC); /* Each is the same bit as its MS_. */
    if (mount("cufault", original.path, "overlay", flags, options) != 0)
        refuse("mount on", original.path);
    errno = EROFS;
    if (statvfs(original.path, &after) != 0 || after.f_flag & ST_RDONLY)
        refuse("mount on", original.path);
}

int main(int argc, char **argv) {
    enum { FIRST_SHARED = 6 };
    if (argc < FIRST_SHARED)
        return STATUS_TROUBLE;
    Request request = {.folder = argv[1],
                       .scratch.path = argv[2],
                       .bytecode = argv[3],
                       .outer_user_namespace = argv[4],
                       .may_redirect = *argv[5] == '1'};
    errno = EINVAL;
    if (!strcmp(request.folder, "/"))
        refuse("mount on", "/");
    if (unshare(CLONE_NEWNS) != 0)
        enter_user_namespace(&request);
    /* What an automounter mounts outside still arrives, and nothing goes the other way. */
    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) != 0)
        refuse("mount", "");
    find_mounts(&request);
    prepare_scratch(&request);
    for (int i = FIRST_SHARED; i < argc; i++)
        if (path_is_inside(argv[i], request.folder) && access(argv[i], F_OK) == 0)
            APPEND(request.shared, request.shared_count) = open_original(argv[i]);
    for (size_t i = 0; i < request.mount_count; i++)
        if (!i || strcmp(request.mounts[i].path, request.mounts[i - 1].path) != 0)
            cover(&request, i);
    for (size_t i = 0; i < request.shared_count; i++)
        if (mount(request.shared[i].source, request.shared[i].path, NULL, MS_BIND | MS_REC, NULL) != 0)
            refuse("mount on", request.shared[i].path);
    char byte;
    _exit(write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0);
}
