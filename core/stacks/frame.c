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

char *frame_bare_function(const Frame *frame) {
    static const char anonymous[] = "(anonymous namespace)";
    const char *end = frame->function;
    while (text_starts_with(end += strcspn(end, "(."), anonymous))
        end += strlen(anonymous);
    return heap_format("%.*s", (int)(end - frame->function), frame->function);
}

static bool frame_matches(const Frame *frame, const char *glob) {
    OWNED char *bare = frame_bare_function(frame);
    const char *const names[] = {bare, frame->function, frame->file, text_file_name(frame->file),
                                 text_file_name(frame->module)};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (*names[i] && fnmatch(glob, names[i], 0) == 0)
            return true;
    return false;
}

bool stack_matches(const Frame *frames, size_t count, char *const *globs, size_t glob_count) {
    size_t matched = 0;
    for (size_t i = 0; i < count && matched < glob_count; i++)
        matched += frame_matches(&frames[i], globs[matched]);
    return matched == glob_count;
}

/* Linked statically, the runtime shows only in its symbols' names, and in the headers that wrap its functions. */
bool frame_is_in_runtime(const Frame *frame) {
    const char *function = frame->function;
    return text_starts_with(text_file_name(frame->module), "libcudart.so") ||
           text_starts_with(function, "libcudart_static_") || text_starts_with(function, "__cuda") ||
           text_starts_with(function, "__device_stub_") || !strcmp(text_file_name(frame->file), "cuda_runtime.h") ||
           (text_starts_with(function, "cuda") && isupper((unsigned char)function[4]) && !frame->line &&
            !strchr(function, '('));
}

/* nvcc's stub for a launch is called by a function with the kernel's own name and line. */
size_t stack_site(const Frame *frames, size_t count) {
    size_t site = 0;
    while (site + 1 < count &&
           (frame_is_in_runtime(&frames[site]) || (site && strstr(frames[site - 1].function, "__device_stub_"))))
        site++;
    return site;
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
