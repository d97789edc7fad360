#include "core/stacks/frame.h"

#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

uint64_t frame_hash(uint64_t hash, const Frame *frame) {
    hash = hash_text(hash_text(hash_text(hash, frame->module), frame->function), frame->file);
    return hash_word(hash_word(hash, frame->offset), frame->line);
}

uint64_t frame_line_hash(uint64_t hash, const Frame *frame) {
    OWNED char *function = frame_bare_function(frame);
    hash = hash_text(hash_text(hash_word(hash, frame->line), frame->file), function);
    if (!*frame->file)
        hash = hash_text(hash, frame->module);
    return frame->line || *function ? hash : hash_word(hash, frame->offset);
}

char *frame_bare_function(const Frame *frame) {
    static const char anonymous[] = "(anonymous namespace)";
    if (frame_is_python(frame))
        return heap_copy(frame->function);
    const char *end = frame->function;
    while (text_starts_with(end += strcspn(end, "(."), anonymous))
        end += strlen(anonymous);
    return heap_format("%.*s", (int)(end - frame->function), frame->function);
}

static bool fits(const char *glob, const char *name) {
    return *name && fnmatch(glob, name, 0) == 0;
}

static bool fits_path(const char *glob, const char *path) {
    return fits(glob, path) || fits(glob, text_file_name(path));
}

bool frame_matches(const Frame *frame, const char *glob) {
    OWNED char *bare = frame_bare_function(frame);
    if (fits(glob, bare) || fits(glob, frame->function) || fits_path(glob, frame->file))
        return true;
    if (frame->line && strchr(glob, ':')) {
        OWNED char *line = heap_format("%s:%" PRIu32, frame->file, frame->line);
        if (fits_path(glob, line))
            return true;
    }
    if (!frame_is_python(frame))
        return fits(glob, text_file_name(frame->module));
    /* A method has its class in its name only from 3.11 on. */
    const char *dot = strrchr(frame->function, '.');
    return dot && fits(glob, dot + 1);
}

/* Linked statically, the runtime shows only in its symbols' names, and in the headers that wrap its functions. */
bool frame_is_in_runtime(const Frame *frame) {
    const char *function = frame->function;
    if (frame_is_python(frame))
        return false;
    return text_starts_with(text_file_name(frame->module), "libcudart.so") ||
           text_starts_with(function, "libcudart_static_") || text_starts_with(function, "__cuda") ||
           text_starts_with(function, "__device_stub_") || !strcmp(text_file_name(frame->file), "cuda_runtime.h") ||
           (text_starts_with(function, "cuda") && isupper((unsigned char)function[4]) && !frame->line &&
            !strchr(function, '('));
}

/* C++ names run to thousands of characters. The parameters go first, and then the outer namespaces. */
static char *shortened_function(const Frame *frame, size_t longest) {
    if (strlen(frame->function) <= longest)
        return heap_copy(frame->function);
    OWNED char *bare = frame_bare_function(frame);
    bare[strcspn(bare, "<")] = '\0';
    const char *rest = *bare ? bare : frame->function;
    while (strlen(rest) > longest && strstr(rest, "::"))
        rest = strstr(rest, "::") + 2;
    return heap_format("%.*s%s", (int)longest, rest, strlen(rest) > longest ? "..." : "");
}

char *frame_text(const Frame *frame, bool whole_paths) {
    if (!whole_paths && frame_is_in_runtime(frame))
        return heap_copy("the CUDA runtime");
    const char *file = whole_paths ? frame->file : text_file_name(frame->file);
    const char *module = whole_paths ? frame->module : text_file_name(frame->module);
    OWNED char *place = frame->line ? heap_format("%s:%" PRIu32, file, frame->line)
                                    : heap_format("%s+%#" PRIx64, module, frame->offset);
    OWNED char *function = shortened_function(frame, whole_paths ? 300 : 60);
    OWNED char *text = *function ? heap_format("%s (%s)", function, place) : heap_copy(place);
    return text_escaped(text);
}
