#include "core/stacks/stack.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/text.h"

#include <fnmatch.h>

enum { SITE_INNERMOST = 24 };

/* nvcc's stub for a launch is called by a function with the kernel's own name and line. */
void stack_find_site(Stack *stack) {
    const Frame *frames = stack->frames;
    size_t site = 0;
    while (site + 1 < stack->count &&
           (frame_is_in_runtime(&frames[site]) || (site && strstr(frames[site - 1].function, "__device_stub_"))))
        site++;
    stack->site = site;
}

/* A library's templates and inline functions are compiled into the program, and so is the C library's _start. */
static bool native_frame_is_own(const Frame *frame, OwnCode *own) {
    if (frame_is_in_runtime(frame) || !strcmp(frame->function, "_start") || !own_code_has_module(own, frame->module))
        return false;
    return !*frame->file || own_code_has_source(own, frame->file) || !source_is_header(frame->file);
}

void stack_mark_own(Stack *stack, OwnCode *own) {
    bool python_caller_is_own = true;
    for (size_t depth = stack->count; depth-- > 0;) {
        Frame *frame = &stack->frames[depth];
        if (!frame_is_python(frame)) {
            frame->is_own = depth >= stack->site && native_frame_is_own(frame, own);
            continue;
        }
        frame->is_own = source_is_generated(frame->file) ? python_caller_is_own : own_code_has_source(own, frame->file);
        python_caller_is_own = frame->is_own;
    }
}

Frame stack_site_frame(const Stack *stack) {
    return stack->count ? stack->frames[stack->site] : NO_FRAME;
}

const Frame *stack_own_frame(const Stack *stack) {
    const Frame *nameless = NULL;
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        if (frame->is_own && (*frame->function || frame->line))
            return frame;
        if (frame->is_own && !nameless)
            nameless = frame;
    }
    return nameless;
}

const Frame *stack_own_caller(const Stack *stack) {
    const Frame *frame = stack_own_frame(stack);
    while (frame && ++frame < stack->frames + stack->count)
        if (frame->is_own)
            return frame;
    return NULL;
}

static const Frame *find_torch_function(const Stack *stack, const char *glob) {
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count; frame++)
        if (text_starts_with(frame->function, "torch::") && frame_matches(frame, glob))
            return frame;
    return NULL;
}

static const Frame *backward_step(const Stack *stack) {
    const Frame *step = find_torch_function(stack, "torch::autograd::generated::*::apply");
    return step ? step : find_torch_function(stack, "torch::autograd::Engine::*");
}

bool stack_is_of_backward_pass(const Stack *stack) {
    return !stack_own_frame(stack) && backward_step(stack);
}

const Frame *stack_lead(const Stack *stack) {
    const Frame *lead = stack_own_frame(stack);
    if (!lead)
        lead = backward_step(stack);
    /* Every thread begins in the C library, so its names say nothing. */
    for (size_t depth = stack->site; !lead && depth < stack->count; depth++) {
        const Frame *frame = &stack->frames[depth];
        if (text_starts_with(text_file_name(frame->module), "libc.so"))
            break;
        if (*frame->function)
            lead = frame;
    }
    return lead || !stack->count ? lead : &stack->frames[stack->site];
}

bool stack_is_own_call(const Stack *stack) {
    for (const Frame *frame = stack->frames + stack->site; frame < stack->frames + stack->count; frame++)
        if (frame->is_own || code_origin(frame->module) != ORIGIN_INTERPRETER)
            return frame->is_own;
    return false;
}

bool stack_is_in_python_library(const Stack *stack) {
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count && !frame->is_own; frame++)
        if (frame_is_python(frame))
            return true;
    return stack_is_of_backward_pass(stack);
}

bool stack_matches(const Stack *stack, char *const *globs, size_t glob_count) {
    size_t matched = 0;
    for (size_t i = 0; i < stack->count && matched < glob_count; i++)
        if (frame_matches(&stack->frames[i], globs[matched]))
            matched++;
    return matched == glob_count;
}

bool stack_has_python_frames(const Stack *stack) {
    for (size_t depth = 0; depth < stack->count; depth++)
        if (frame_is_python(&stack->frames[depth]))
            return true;
    return false;
}

/* As much of a path as is the same on another machine that has the same program. */
static uint64_t hash_path(uint64_t hash, const char *path, bool is_own, const char *working_folder) {
    const char *lasting = is_own ? path_relative_to(path, working_folder) : text_file_name(path);
    return hash_text(hash, package_in_path(path) ? package_in_path(path) : lasting);
}

/* The own frames, and the way from the innermost of them to the call. Without symbols nothing tells where they belong
 * among the native frames, so they are hashed by themselves. */
static uint64_t hash_python_frames(const Stack *stack, const char *working_folder, uint64_t *paths) {
    uint64_t hash = 0;
    unsigned library_frames = 0;
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        if (!frame_is_python(frame))
            continue;
        if (frame->is_own)
            library_frames = SITE_INNERMOST;
        if (!frame->is_own && library_frames++ >= SITE_INNERMOST)
            continue;
        hash = hash_word(hash_text(hash, text_file_name(frame->file)), frame->line);
        *paths = hash_path(*paths, frame->file, frame->is_own, working_folder);
    }
    return hash;
}

/* The interpreter's native frames change as it specializes a line, and with how the script was started. */
SiteNames stack_site_names(const Stack *stack, OwnCode *own, const char *working_folder) {
    enum { NOT_0_OR_1 = 2 };
    bool is_python = stack_has_python_frames(stack);
    bool is_in_interpreter = false;
    uint64_t innermost = 0;
    uint64_t native = 0;
    uint64_t paths = 0;
    const Frame *last = NULL;
    unsigned addresses = 0;
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        /* A trace repeats an offset for each function that is inlined there. */
        if (frame_is_python(frame) || (last && frame->offset == last->offset && !strcmp(frame->module, last->module)))
            continue;
        last = frame;
        bool is_inner = addresses++ < SITE_INNERMOST;
        bool is_own = own_code_has_module(own, frame->module);
        is_in_interpreter = is_in_interpreter || (is_python && code_origin(frame->module) == ORIGIN_INTERPRETER);
        if (is_inner)
            innermost = hash_word(innermost, frame->offset) | NOT_0_OR_1;
        if ((!is_inner || is_in_interpreter) && !is_own)
            continue;
        native = hash_word(native, frame->offset);
        if (!strstr(frame->module, "/cufault-run-")) /* The simulator's, which each run has under another path. */
            paths = hash_path(paths, frame->module, is_own, working_folder);
    }
    uint64_t python = hash_python_frames(stack, working_folder, &paths);
    bool is_shallow = !is_python && addresses < SITE_INNERMOST;
    uint64_t whole = is_shallow ? innermost : hash_word(hash_word(1, native), python) | NOT_0_OR_1;
    return (SiteNames){innermost, whole, hash_word(whole, paths) | NOT_0_OR_1};
}

static bool is_of_framework(const Stack *stack, bool may_pass_nvidias_libraries) {
    static const char *const allocators[] = {"*/libc10_cuda.so", "*/libtorch_cuda.so", "*/cupy/cuda/memory.*",
                                             "*/xla_*.so",       "*/libtensorflow*",   "*/librmm.so*",
                                             "*/numba/cuda/*"};
    for (const Frame *frame = stack->frames + stack->site; frame < stack->frames + stack->count; frame++) {
        const char *path = frame_is_python(frame) ? frame->file : frame->module;
        if (frame->is_own || (!may_pass_nvidias_libraries && code_origin(frame->module) == ORIGIN_NVIDIA_LIBRARY))
            return false;
        for (size_t i = 0; i < COUNT_OF(allocators); i++)
            if (fnmatch(allocators[i], path, 0) == 0)
                return true;
    }
    return false;
}

bool stack_is_of_caching_allocator(const Stack *stack) {
    return is_of_framework(stack, false);
}

bool stack_is_kept_by_framework(const Stack *stack) {
    return is_of_framework(stack, true);
}

static bool is_exit(const Frame *frame) {
    return !strcmp(frame->function, "exit") || !strcmp(frame->function, "__GI_exit");
}

size_t stack_count_exits(const Stack *stack) {
    size_t exits = 0;
    for (size_t depth = 0; depth < stack->count; depth++)
        exits += is_exit(&stack->frames[depth]);
    return exits;
}

bool stack_is_of_shutdown(const Stack *stack) {
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count; frame++)
        if (is_exit(frame) || !strcmp(frame->function, "Py_FinalizeEx"))
            return true;
    return false;
}

void line_survey_add(LineSurvey *survey, const Stack *stack) {
    for (size_t depth = 0; depth < stack->count && !survey->has_lines && !survey->is_python; depth++) {
        const Frame *frame = &stack->frames[depth];
        CodeOrigin origin = code_origin(frame->module);
        survey->is_python |= frame_is_python(frame) || origin == ORIGIN_INTERPRETER || origin == ORIGIN_PYTHON_PACKAGE;
        if (!frame->is_own)
            continue;
        survey->has_lines |= frame->line != 0;
        survey->has_bare_site |= depth == stack->site;
    }
}
