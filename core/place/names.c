#include "core/place/names.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/place/place.h"

/* Further out, only own frames count. */
enum { INNERMOST_FRAMES = 24 };

/* As much of a path as is the same on another machine that has the same program. */
static uint64_t hash_path(uint64_t hash, const char *path, bool is_own, const OwnCode *own) {
    const char *lasting =
        is_own && own->working_folder ? path_relative_to(path, own->working_folder) : text_file_name(path);
    return hash_text(hash, package_in_path(path) ? package_in_path(path) : lasting);
}

/* The own frames, and the way from the innermost of them to the call. Without symbols nothing tells where they belong
 * among the native frames, so they are hashed by themselves. 0 if there are none. */
static uint64_t hash_python_frames(const Stack *stack, const OwnCode *own, uint64_t *paths) {
    uint64_t hash = 0;
    unsigned library_frames = 0;
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        if (!frame_is_python(frame))
            continue;
        if (frame->is_own)
            library_frames = INNERMOST_FRAMES;
        if (!frame->is_own && library_frames++ >= INNERMOST_FRAMES)
            continue;
        hash = hash_word(hash_text(hash, text_file_name(frame->file)), frame->line);
        *paths = hash_path(*paths, frame->file, frame->is_own, own);
    }
    return hash;
}

/* The interpreter's native frames change as it specializes a line, and with how the script was started. */
SiteNames stack_site_names(const Stack *stack, const OwnCode *own) {
    enum { NOT_0_OR_1 = 2 };
    uint64_t paths = 0;
    uint64_t python = hash_python_frames(stack, own, &paths);
    bool is_in_interpreter = false;
    uint64_t shallow = 0;
    uint64_t native = 0;
    const Frame *last = NULL;
    unsigned addresses = 0;
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        /* A trace repeats an offset for each function that is inlined there. */
        if (frame_is_python(frame) || (last && frame->offset == last->offset && !strcmp(frame->module, last->module)))
            continue;
        last = frame;
        is_in_interpreter |= python && frame->origin == ORIGIN_INTERPRETER;
        shallow = hash_word(shallow, frame->offset) | NOT_0_OR_1;
        if ((addresses++ >= INNERMOST_FRAMES || is_in_interpreter) && !frame->is_in_own_file)
            continue;
        native = hash_word(native, frame->offset);
        if (!strstr(frame->module, "/cufault-run-")) /* The simulator's, which each run has under another path. */
            paths = hash_path(paths, frame->module, frame->is_in_own_file, own);
    }
    bool is_shallow = !python && addresses < INNERMOST_FRAMES;
    uint64_t whole = is_shallow ? shallow : hash_word(hash_word(1, native), python) | NOT_0_OR_1;
    return (SiteNames){whole, hash_word(whole, paths) | NOT_0_OR_1};
}

/* A script has no build, so moving one of its lines counts as another. */
SiteTraits stack_site_traits(const Stack *stack, const char *call, uint64_t site_name,
                             uint64_t (*build_of)(void *context, const char *path), void *context) {
    const Frame *own = stack_own_frame(stack);
    SiteTraits traits = {.functions = hash_text(1, call), .is_named = own && *own->function};
    const char *module = "";
    bool is_outer = false;
    size_t count = 0;
    for (size_t depth = 0; depth < stack->count && count < COUNT_OF(traits.lines); depth++) {
        const Frame *frame = &stack->frames[depth];
        is_outer |= depth >= stack->site + INNERMOST_FRAMES || frame_differs_between_machines(frame);
        if (is_outer && !frame->is_own)
            continue;
        if (frame_is_python(frame))
            traits.build = hash_word(hash_text(traits.build, text_file_name(frame->file)), frame->line);
        else if (strcmp(frame->module, module) != 0)
            traits.build = hash_word(traits.build, build_of(context, module = frame->module));
        traits.addresses = hash_word(traits.addresses, frame_is_python(frame) ? site_name : frame->offset);
        if (depth < stack->site)
            continue;
        OWNED char *function = frame_bare_function(frame);
        traits.is_named |= depth == stack->site && *function;
        traits.functions = hash_text(traits.functions, function);
        traits.lines[count++] = frame->line;
    }
    return traits;
}
