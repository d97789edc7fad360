#include "core/store/own_files.h"

#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/store/database.h"

#include <string.h>
#include <sys/stat.h>

bool file_is_trace(const char *path) {
    return database_has_format(path, &trace_format);
}

bool file_is_sweep(const char *path) {
    return database_has_format(path, &sweep_format);
}

static bool file_opens_with(const char *path, const char *opening) {
    struct stat status;
    char start[128] = "";
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    bool has_it = file && fread(start, 1, sizeof start - 1, file) && text_starts_with(start, opening);
    if (file)
        fclose(file);
    return has_it;
}

bool file_is_junit_report(const char *path) {
    return file_opens_with(path, JUNIT_OPENING " name=\"" JUNIT_NAME);
}

bool file_is_accept_file(const char *path) {
    return file_opens_with(path, ACCEPT_FILE_OPENING);
}

bool file_is_from_cufault(const char *path) {
    const char *dash = strrchr(path, '-');
    OWNED char *database =
        dash && !strcmp(dash, "-journal") ? heap_format("%.*s", (int)(dash - path), path) : heap_copy(path);
    return file_is_trace(database) || file_is_sweep(database) || file_is_junit_report(path) ||
           file_is_accept_file(path);
}
