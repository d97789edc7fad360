#include "core/stacks/detours.h"

#include "core/common/text.h"

static bool is_in(const CodeAddress *frame, const char *file) {
    return !strcmp(text_file_name(frame->module), file);
}

/* The first frame beyond a detour whose kernel is at `kernel`, or 0 if there is no such detour. */
static size_t end_of_detour(const CodeAddress *frames, size_t count, size_t kernel) {
    if (!kernel || !is_in(&frames[kernel], "libcuda.so.1"))
        return 0;
    size_t end = kernel;
    while (end < count && frames[end].module == frames[kernel].module)
        end++;
    const char *interpreter = frames[kernel - 1].module;
    while (end < count && frames[end].module == interpreter)
        end++;
    if (end < count && !is_in(&frames[end], "libtorch_python.so"))
        return 0;
    while (end < count && is_in(&frames[end], "libtorch_python.so"))
        end++;
    return end;
}

size_t detours_drop(CodeAddress *frames, size_t count) {
    size_t kept = 0;
    for (size_t at = 0; at < count;) {
        size_t end = end_of_detour(frames, count, at);
        if (!end) {
            frames[kept++] = frames[at++];
            continue;
        }
        const char *interpreter = frames[at - 1].module;
        while (kept > 1 && frames[kept - 1].module == interpreter)
            kept--;
        while (kept > 1 && is_in(&frames[kept - 1], "libtorch_python.so"))
            kept--;
        at = end;
    }
    return kept;
}
