#include "core/place/globs.h"

#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/place/place.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

/* A name such as operator[] stands for itself. */
static bool fits(const char *glob, const char *name) {
    return *name && (!strcmp(glob, name) || fnmatch(glob, name, 0) == 0);
}

bool glob_fits_path(const char *glob, const char *path, PathMatch match) {
    char anywhere[PATH_MAX];
    int flags = match == FILE_OR_FOLDER ? FNM_LEADING_DIR : 0;
    if (!*path || fits(glob, text_file_name(path)) || fnmatch(glob, path, flags) == 0)
        return *path;
    snprintf(anywhere, sizeof anywhere, "*/%s", glob);
    return (match == FILE_OR_FOLDER || strchr(glob, '/')) && fnmatch(anywhere, path, flags) == 0;
}

static bool fits_library_itself(const char *glob, const char *path, PathMatch match) {
    return glob_fits_path(glob, match == FILE_ONLY && !strchr(glob, '/') ? text_file_name(path) : path, match);
}

bool glob_fits_library(const char *glob, const char *path, PathMatch match) {
    char target[PATH_MAX];
    return fits_library_itself(glob, path, match) ||
           (realpath(path, target) && fits_library_itself(glob, target, match));
}

const char *function_without_class(const char *function) {
    const char *dot = strrchr(function, '.');
    return dot ? dot + 1 : function;
}

bool glob_fits_frame(const char *glob, const Frame *frame) {
    OWNED char *bare = frame_bare_function(frame);
    OWNED char *line = frame->line && strchr(glob, ':') ? heap_format("%s:%" PRIu32, frame->file, frame->line) : NULL;
    if (fits(glob, bare) || fits(glob, frame->function) || glob_fits_path(glob, frame->file, FILE_ONLY) ||
        (line && glob_fits_path(glob, line, FILE_ONLY)))
        return true;
    return frame_is_python(frame) ? fits(glob, function_without_class(frame->function))
                                  : glob_fits_library(glob, frame->module, FILE_ONLY);
}

bool globs_fit_stack(char *const *globs, size_t glob_count, const Stack *stack) {
    size_t matched = 0;
    for (size_t depth = 0; depth < stack->count && matched < glob_count; depth++)
        matched += glob_fits_frame(globs[matched], &stack->frames[depth]);
    return matched == glob_count;
}

/* Every script has a "<module>", so that goes by its file. Returns how many globs it has made. */
static size_t add_glob(char **glob, const Frame *frame) {
    enum { LONGEST_NAME = 1000 };
    OWNED char *bare = frame_bare_function(frame);
    const char *name = bare;
    if (frame_is_python(frame))
        name = *frame->function == '<' ? text_file_name(frame->file) : function_without_class(frame->function);
    if (!*name || strlen(name) >= LONGEST_NAME || frame->roles & ROLE_IN_RUNTIME)
        return 0;
    *glob = heap_zeroed(2 * strlen(name) + 1);
    for (char *end = *glob; *name; *end++ = *name++)
        if (strchr("*?[\\", *name))
            *end++ = '\\';
    return 1;
}

size_t globs_for_stack(const Stack *stack, char **globs, size_t most) {
    const Frame *frame = stack->frames + stack->site;
    size_t count = 0;
    for (; frame < stack->frames + stack->count && count < most - 1 && !frame_differs_between_machines(frame); frame++)
        count += add_glob(&globs[count], frame);
    const Frame *own = stack_own_frame(stack);
    return count + (own && own >= frame ? add_glob(&globs[count], own) : 0);
}
