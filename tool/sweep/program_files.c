#include "tool/sweep/program_files.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "core/store/own_files.h"
#include "playback/format/digest.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { DIGEST_DIGITS = 16, BLOCK_BYTES = 65536 };

/* Of a larger file only the size and the two ends count. A linker puts the build's id at the start. */
#define LARGEST_OWN_FILE (64 * MiB)
#define LARGEST_INSTALLED_FILE (128 * KiB)

/* A sweep file takes values of up to 4 MiB. */
#define MOST_LINE_BYTES (3 * MiB)

/* 0 if it is no file that can be read. */
static uint64_t digest_of_file(const char *path) {
    struct stat status;
    int file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return 0;
    uint64_t size = (uint64_t)status.st_size;
    bool is_whole = size <= LARGEST_INSTALLED_FILE || (size <= LARGEST_OWN_FILE && code_origin(path) == ORIGIN_OWN);
    uint64_t digest = size;
    char block[BLOCK_BYTES];
    for (uint64_t at = 0; at < size; at = is_whole || at ? at + BLOCK_BYTES : size - BLOCK_BYTES) {
        ssize_t count = pread(file, block, sizeof block, (off_t)at);
        digest = digest_of(block, (size_t)MAX(count, 0), digest);
    }
    close(file);
    return digest | 1;
}

static bool add_file(ProgramFiles *files, const char *working_folder, const char *path) {
    if (index_get(&files->paths, hash_text(1, path)))
        return false;
    index_put(&files->paths, hash_text(1, path), true);
    uint64_t digest = files->length < MOST_LINE_BYTES && !strchr(path, '\n') ? digest_of_file(path) : 0;
    if (!digest)
        return false;
    OWNED char *line = heap_format("%016" PRIx64 " %s\n", digest, path_relative_to(path, working_folder));
    files->lines = heap_resize(files->lines, files->length + strlen(line) + 1, 1);
    files->length = (size_t)(stpcpy(files->lines + files->length, line) - files->lines);
    return true;
}

bool program_files_add(ProgramFiles *files, const char *paths) {
    OWNED char *working_folder = getcwd(NULL, 0);
    OWNED char *list = heap_copy(paths);
    bool has_grown = false;
    for (char *rest = list, *path; (path = strsep(&rest, "\n"));)
        has_grown |= *path && add_file(files, working_folder ? working_folder : "", path);
    return has_grown;
}

static char *read_loaded(const Run *run) {
    OWNED char *path = session_path(run->session, SESSION_LOADED_FILES);
    char *paths = file_read(path, 256 * MiB, NULL);
    return paths ? paths : heap_copy("");
}

/* Any other file that a command names may be one that the program writes. */
static void add_named_files(ProgramFiles *files, const Run *run, const char *words) {
    const char *working_folder = run->session->working_folder;
    OWNED char *copy = heap_copy(words ? words : "");
    for (char *rest = copy, *word = (char *)words; word; word = strsep(&rest, " \t\n=;&|<>()'\"")) {
        OWNED char *path = realpath(word, NULL);
        bool stays = run->options.folder->mode != FOLDER_IN_PLACE && path && path_is_inside(path, working_folder);
        if (path && (stays || access(path, X_OK) == 0) && !file_is_from_cufault(path))
            add_file(files, working_folder, path);
    }
}

/* A library may have been unloaded again, and a process may have ended without its exit handlers. */
static void add_files_of_stacks(ProgramFiles *files, const char *working_folder, Trace *trace) {
    const char *paths[STACK_MAX_SOURCE_FRAMES + STACK_MAX_PYTHON_FRAMES];
    for (int64_t id = 0; (id = trace_next_stack(trace, id));)
        for (size_t count = stack_own_files(trace_stack(trace, id), paths); count;)
            add_file(files, working_folder, paths[--count]);
}

void program_files_add_clean_run(ProgramFiles *files, const Run *run, char *const *argv, Trace *trace) {
    int status;
    OWNED char *program = program_find(argv[0], &status, &(Problem){0});
    OWNED char *loaded = read_loaded(run);
    program_files_add(files, loaded);
    add_named_files(files, run, program);
    for (char *const *word = argv + 1; *word; word++)
        add_named_files(files, run, *word);
    add_named_files(files, run, run->options.supervision.ready);
    add_named_files(files, run, run->options.supervision.drive);
    add_files_of_stacks(files, run->session->working_folder, trace);
}

void program_files_find_new(const ProgramFiles *files, const Run *run, char *paths, size_t room) {
    OWNED char *loaded = read_loaded(run);
    size_t used = 0;
    paths[0] = '\0';
    for (char *rest = loaded, *path; (path = strsep(&rest, "\n"));)
        if (*path && !index_get(&files->paths, hash_text(1, path)) && used + strlen(path) + 1 < room)
            used += (size_t)sprintf(paths + used, "%s\n", path);
}

/* The path of the next line, or NULL. */
static const char *next_file(char **rest, uint64_t *digest) {
    for (const char *line; (line = strsep(rest, "\n"));) {
        *digest = strtoull(line, NULL, 16);
        if (strlen(line) > DIGEST_DIGITS + 1)
            return line + DIGEST_DIGITS + 1;
    }
    return NULL;
}

static char *absolute(const char *path) {
    OWNED char *working_folder = *path == '/' ? NULL : getcwd(NULL, 0);
    return working_folder ? heap_format("%s/%s", working_folder, path) : heap_copy(path);
}

/* A file outside the working folder that has gone was temporary, or the clean run will miss it. */
char *program_files_changed_since(const char *lines) {
    OWNED char *copy = heap_copy(lines);
    uint64_t digest;
    char *rest = copy;
    for (const char *path; (path = next_file(&rest, &digest));) {
        OWNED char *whole = absolute(path);
        uint64_t now = digest_of_file(whole);
        if (now != digest && (now || *path != '/'))
            return heap_copy(path);
    }
    return NULL;
}

char *program_files_paths(const char *lines) {
    OWNED char *copy = heap_copy(lines);
    TextBuffer buffer;
    FILE *out = text_buffer_begin(&buffer);
    uint64_t digest;
    char *rest = copy;
    for (const char *path; (path = next_file(&rest, &digest));) {
        OWNED char *whole = absolute(path);
        fprintf(out, "%s\n", whole);
    }
    return text_buffer_end(&buffer);
}

char *program_files_differing(const char *lines, const char *other_lines) {
    OWNED char *copy = heap_copy(lines);
    OWNED char *other_copy = heap_copy(other_lines);
    Index digests = {0};
    uint64_t digest;
    const char *path;
    for (char *rest = copy; (path = next_file(&rest, &digest));)
        if (*path != '/' || (code_origin(path) != ORIGIN_INSTALLED && code_origin(path) != ORIGIN_INTERPRETER))
            index_put(&digests, hash_text(1, path), digest);
    for (char *rest = other_copy; (path = next_file(&rest, &digest));)
        if (index_get(&digests, hash_text(1, path)) && index_get(&digests, hash_text(1, path)) != digest)
            break;
    index_clear(&digests);
    return path ? heap_copy(path) : NULL;
}

void program_files_free(ProgramFiles *files) {
    index_clear(&files->paths);
    free(files->lines);
}
