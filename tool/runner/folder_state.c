#include "tool/runner/folder_state.h"

#include "core/common/clock.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/place/libraries.h"
#include "core/session/session.h"
#include "core/store/own_files.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_NAMED = 8 };

typedef struct {
    char *path;
    uint64_t signature;
} Entry;

static bool is_named(const char *path, const char *const *globs) {
    for (; *globs; globs++)
        if (fnmatch(*globs, strchr(*globs, '/') ? path : text_file_name(path), 0) == 0)
            return true;
    return false;
}

#define IS_NAMED(path, ...) is_named(path, (const char *const[]){__VA_ARGS__, NULL})

bool file_is_coverage_counter(const char *path) {
    return IS_NAMED(path, "*.gcda", "*.profraw");
}

bool file_is_coverage_part(const char *path) {
    return IS_NAMED(path, ".coverage.*");
}

static bool is_passed_over(const char *folder) {
    OWNED char *tag = heap_format("%s/CACHEDIR.TAG", folder);
    return library_has_cache_named(text_file_name(folder)) ||
           IS_NAMED(folder, ".git", (SESSION_FOLDER_PREFIX "*"), ("*" SWEEP_TRACES_SUFFIX), "/proc", "/sys", "/dev") ||
           access(tag, F_OK) == 0;
}

/* A folder's own times change with any file that was made and deleted again. */
static bool add_entry(const char *path, const struct stat *status, void *state) {
    uint64_t signature = status->st_mode;
    if (S_ISDIR(status->st_mode) && is_passed_over(path))
        return true;
    uint64_t as_of_ns = ((FolderState *)state)->as_of_ns;
    if (S_ISDIR(status->st_mode))
        folder_visit(path, add_entry, state);
    else if (as_of_ns && (uint64_t)(status->st_ctim.tv_sec * SECOND + status->st_ctim.tv_nsec) > as_of_ns)
        return true;
    else
        signature = hash_word(hash_word(hash_word(signature, (uint64_t)status->st_size),
                                        (uint64_t)status->st_ctim.tv_sec << 30 | (uint64_t)status->st_ctim.tv_nsec),
                              status->st_ino);
    *(Entry *)index_object(&((FolderState *)state)->entries, hash_text(1, path), sizeof(Entry)) =
        (Entry){heap_copy(path), signature};
    return true;
}

void folder_state_read(FolderState *state, const char *folder) {
    folder_visit(folder, add_entry, state);
}

/* The link of a descriptor has the write bit if that was opened for writing. */
static void find_files_being_written(Index *paths) {
    glob_t links;
    if (glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &links) != 0)
        return;
    for (size_t i = 0; i < links.gl_pathc; i++) {
        char target[PATH_MAX] = "";
        struct stat status;
        if (lstat(links.gl_pathv[i], &status) == 0 && status.st_mode & S_IWUSR &&
            readlink(links.gl_pathv[i], target, sizeof target - 1) > 0)
            index_put(paths, hash_text(1, target), true);
    }
    globfree(&links);
}

typedef struct {
    const FolderState *other;
    bool wants_only_missing;
    const char **paths;
    size_t count;
} Comparison;

static void compare_entry(const Entry *entry, Comparison *comparison) {
    const Entry *other = index_find_object(&comparison->other->entries, hash_text(1, entry->path));
    bool differs = !other || (!comparison->wants_only_missing && other->signature != entry->signature);
    if (differs && !file_is_coverage_counter(entry->path) && !file_is_coverage_part(entry->path) &&
        !IS_NAMED(entry->path, "core", "core.[0-9]*") && !file_is_from_cufault(entry->path))
        APPEND(comparison->paths, comparison->count) = entry->path;
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static char *name_changes(const Comparison *comparison, const char *folder) {
    Index being_written = {0};
    TextBuffer buffer;
    FILE *out = text_buffer_begin(&buffer);
    size_t count = 0;
    find_files_being_written(&being_written);
    qsort(comparison->paths, comparison->count, sizeof *comparison->paths, by_text);
    for (size_t i = 0; i < comparison->count; i++)
        if (!index_get(&being_written, hash_text(1, comparison->paths[i])) && count++ < MOST_NAMED)
            fprintf(out, "%s%.200s", count > 1 ? ", " : "", path_relative_to(comparison->paths[i], folder));
    if (count > MOST_NAMED)
        fprintf(out, " and %zu more", count - MOST_NAMED);
    index_clear(&being_written);
    OWNED char *names = text_buffer_end(&buffer);
    return count ? heap_copy(names) : NULL;
}

char *folder_state_changes(const FolderState *before, const char *folder) {
    FolderState now = {0};
    folder_state_read(&now, folder);
    Comparison comparison = {.other = before};
    FOR_EACH_OBJECT (const Entry, entry, &now.entries)
        compare_entry(entry, &comparison);
    comparison.other = &now;
    comparison.wants_only_missing = true;
    FOR_EACH_OBJECT (const Entry, entry, &before->entries)
        compare_entry(entry, &comparison);
    char *names = comparison.paths ? name_changes(&comparison, folder) : NULL;
    free(comparison.paths);
    folder_state_free(&now);
    return names;
}

static void end_entry(void *entry) {
    free(((Entry *)entry)->path);
}

void folder_state_free(FolderState *state) {
    index_free_objects(&state->entries, end_entry);
}
