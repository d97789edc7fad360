#include "core/place/text.h"

#include "core/common/heap.h"
#include "core/common/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { LONGEST_NAME = 60, FEWEST_FOLDED = 3, MOST_LIBRARIES = 3 };

static bool is_in_operator(const char *name, const char *at) {
    while (at > name && strchr("<>=-", at[-1]))
        at--;
    return at - name >= (ptrdiff_t)strlen("operator") && text_starts_with(at - strlen("operator"), "operator");
}

/* "pool::allocate" from "void *pool<upstream<int>>::allocate<char>(size_t)". */
char *frame_plain_function(const Frame *frame) {
    OWNED char *name = heap_copy(frame->function);
    char *end = name;
    unsigned depth = 0;
    for (const char *at = frame->function; *at; at++) {
        bool is_bracket = strchr("<>", *at) && !frame_is_python(frame) && !is_in_operator(frame->function, at);
        depth += is_bracket && *at == '<';
        if (!depth)
            *end++ = *at;
        depth -= is_bracket && *at == '>' && depth;
    }
    *end = '\0';
    Frame without_arguments = *frame;
    without_arguments.function = name;
    OWNED char *bare = frame_bare_function(&without_arguments);
    const char *start = bare;
    for (const char *at = bare; *at && !text_starts_with(at, "operator"); at++)
        if (*at == ' ' && at[1] && !text_starts_with(at, " namespace)"))
            start = at + 1;
    return heap_format("%s%s", start,
                       is_in_operator(bare, bare + strlen(bare)) && bare[strlen(bare) - 1] == 'r' ? "()" : "");
}

/* C++ names run to thousands of characters. The parameters and template arguments go first, and then the outer
 * namespaces. */
static char *shortened_function(const Frame *frame, size_t longest) {
    if (strlen(frame->function) <= longest)
        return heap_copy(frame->function);
    OWNED char *plain = frame_plain_function(frame);
    const char *rest = *plain ? plain : frame->function;
    while (strlen(rest) > longest && strstr(rest, "::"))
        rest = strstr(rest, "::") + 2;
    return heap_format("%.*s%s", (int)longest, rest, strlen(rest) > longest ? "..." : "");
}

char *frame_text(const Frame *frame, bool whole_paths) {
    if (!whole_paths && frame->roles & ROLE_IN_RUNTIME)
        return heap_copy("the CUDA runtime");
    const char *file = whole_paths ? frame->file : text_file_name(frame->file);
    const char *module = whole_paths ? frame->module : text_file_name(frame->module);
    OWNED char *place = frame->line ? heap_format("%s:%" PRIu32, file, frame->line)
                                    : heap_format("%s+%#" PRIx64, module, frame->offset);
    OWNED char *function = shortened_function(frame, whole_paths ? 300 : 60);
    OWNED char *text = *function ? heap_format("%s (%s)", function, place) : heap_copy(place);
    return text_escaped(text);
}

/* "torch", "libcublas.so.13" or "Python". */
static char *library_name(const Frame *frame) {
    CodeOrigin origin = frame_is_python(frame) ? ORIGIN_PYTHON_PACKAGE : frame->origin;
    const char *package = origin == ORIGIN_PYTHON_PACKAGE ? package_in_path(frame_path(frame)) : NULL;
    if (package)
        return heap_format("%.*s", (int)strcspn(package, "/."), package);
    return heap_copy(frame_is_python(frame) || origin == ORIGIN_INTERPRETER ? "Python" : text_file_name(frame->module));
}

static char *plain_function(const Frame *frame) {
    OWNED char *name = frame_plain_function(frame);
    return shortened_function(&(Frame){.module = frame->module, .function = name}, LONGEST_NAME);
}

static bool is_public(const char *function) {
    const char *dot = strrchr(function, '.');
    const char *name = dot ? dot + 1 : function;
    return (*name != '_' && *name != '<') || !strcmp(name, "__init__");
}

/* "Conv2d.forward", "cupy.zeros". Before 3.11 a method's name lacks its class, so the commonest get their module's. */
static char *python_function(const Frame *frame) {
    if (strchr(frame->function, '.'))
        return heap_format("%.*s", LONGEST_NAME, frame->function);
    const char *owner = package_in_path(frame->file);
    if (!owner || !strcmp(frame->function, "forward") || !strcmp(frame->function, "__init__"))
        owner = text_file_name(frame->file);
    return heap_format("%.*s.%.*s", (int)strcspn(owner, "/."), owner, LONGEST_NAME, frame->function);
}

static bool is_nvidias(const Frame *frame) {
    return frame->roles & ROLE_IN_RUNTIME || frame->origin == ORIGIN_NVIDIA_LIBRARY;
}

/* The innermost public one, since the outer ones are wrappers. A method goes first: a function that is nested in it,
 * as Module.to's `convert` is, looks public too. */
static const Frame *python_entry(const Stack *stack, const Frame *lead) {
    const Frame *function = NULL;
    for (const Frame *frame = stack->frames + stack->site; frame < lead; frame++) {
        if (!frame_is_python(frame) || !is_public(frame->function))
            continue;
        if (strchr(frame->function, '.'))
            return frame;
        if (!function)
            function = frame;
    }
    return function;
}

/* What the lead called, in a library that is not NVIDIA's; or NULL. */
static char *library_entry(const Stack *stack, const Frame *lead) {
    const Frame *python = python_entry(stack, lead);
    if (python)
        return python_function(python);
    const Frame *outermost = NULL;
    for (const Frame *frame = stack->frames + stack->site; frame < lead; frame++) {
        if (is_nvidias(frame)) /* What lies further in, such as pthread_once, was called by that. */
            outermost = NULL;
        else if (frame->origin != ORIGIN_INTERPRETER)
            outermost = frame;
    }
    if (!outermost)
        return NULL;
    /* Who writes Python does not know the C++ or Cython behind a function. */
    bool is_binding = frame_is_python(lead) && (strpbrk(outermost->function, ":(") || *outermost->function == '_');
    return *outermost->function && !is_binding ? plain_function(outermost) : library_name(outermost);
}

static bool is_runtime_function(const char *function) {
    return text_starts_with(function, "cuda") && isupper((unsigned char)function[strlen("cuda")]);
}

/* The function by which the call entered NVIDIA's code, or NULL. */
static char *nvidia_entry(const Stack *stack, const Frame *lead, bool names_runtime) {
    const Frame *outermost = NULL;
    for (const Frame *frame = stack->frames; frame < lead; frame++)
        if (frame->origin == ORIGIN_NVIDIA_LIBRARY ||
            (names_runtime && frame->roles & ROLE_IN_RUNTIME && is_runtime_function(frame->function)))
            outermost = frame;
    if (!outermost)
        return NULL;
    char *name = *outermost->function ? plain_function(outermost) : library_name(outermost);
    if (outermost->roles & ROLE_ALIAS)
        memmove(name, name + 1, strlen(name));
    /* The headers' macros add these. */
    char *suffix = strrchr(name, '_');
    if (suffix && suffix[1] == 'v' && isdigit((unsigned char)suffix[2]))
        *suffix = '\0';
    return name;
}

/* "PyTorch's backward pass (MmBackward0)", from "torch::autograd::generated::MmBackward0::apply". */
static char *backward_text(const Frame *step) {
    const char *name = strstr(step->function, "generated::");
    if (!name)
        return heap_copy("PyTorch's backward pass");
    name += strlen("generated::");
    OWNED char *text = heap_format("PyTorch's backward pass (%.*s)", (int)MIN(strcspn(name, ":"), LONGEST_NAME), name);
    return text_escaped(text);
}

static char *lead_text(const Frame *lead) {
    if (!frame_is_python(lead))
        return frame_text(lead, false);
    OWNED char *text =
        heap_format("%s:%" PRIu32 " in %.*s", text_file_name(lead->file), lead->line, LONGEST_NAME, lead->function);
    return text_escaped(text);
}

char *stack_frame_text(const Stack *stack, size_t depth) {
    return lead_text(&stack->frames[depth]);
}

char *stack_text(const Stack *stack, int *lead_length) {
    const Frame *lead = stack_lead(stack);
    *lead_length = 0;
    if (!lead)
        return heap_copy("");
    bool is_backward = !lead->is_own && lead->roles & (ROLE_BACKWARD_STEP | ROLE_BACKWARD_ENGINE);
    OWNED char *first = is_backward ? backward_text(lead) : lead_text(lead);
    OWNED char *library = is_backward ? NULL : library_entry(stack, lead);
    OWNED char *nvidia = nvidia_entry(stack, lead, library || is_backward || frame_is_python(lead));
    OWNED char *entries =
        heap_format("%s%s%s", library ? library : "", library && nvidia ? " and " : "", nvidia ? nvidia : "");
    OWNED char *escaped = text_escaped(entries);
    *lead_length = (int)strlen(first);
    return heap_format("%s%s%s", first, *escaped ? PLACE_THROUGH : "", escaped);
}

/* A frame that nothing is known of, as in a redacted trace, may be the program's own. */
size_t stack_fold_end(const Stack *stack, size_t depth) {
    const Frame *lead = stack_lead(stack);
    size_t end = depth;
    while (end < stack->count && !stack->frames[end].is_own && *stack->frames[end].module &&
           &stack->frames[end] != lead)
        end++;
    return end - depth < FEWEST_FOLDED ? depth : end;
}

char *stack_fold_text(const Stack *stack, size_t depth, size_t end) {
    char *names[MOST_LIBRARIES + 1];
    size_t count = 0;
    for (size_t at = depth; at < end && count <= MOST_LIBRARIES; at++) {
        if (stack->frames[at].roles & ROLE_STARTS)
            continue;
        char *name = names[count] = library_name(&stack->frames[at]);
        size_t first = 0;
        while (strcmp(names[first], name) != 0)
            first++;
        if (first == count)
            count++;
        else
            free(name);
    }
    TextBuffer buffer;
    FILE *out = text_buffer_begin(&buffer);
    fprintf(out, "%zu frames", end - depth);
    for (size_t i = 0; i < count; i++) {
        const char *separator = i + 1 == count ? " and " : ", ";
        fputs(i ? separator : " in ", out);
        text_print(out, i == MOST_LIBRARIES ? "others" : names[i]);
        free(names[i]);
    }
    return text_buffer_end(&buffer);
}

char *stack_innermost_lines(const Stack *stack, size_t most) {
    TextBuffer buffer;
    FILE *out = text_buffer_begin(&buffer);
    for (size_t depth = stack->site; depth < stack->count && depth < stack->site + most; depth++) {
        OWNED char *line = frame_text(&stack->frames[depth], false);
        fprintf(out, "%s\n", line);
        if (!strcmp(stack->frames[depth].function, "main"))
            break;
    }
    return text_buffer_end(&buffer);
}

char *stack_lines(const Stack *stack, FramesShown shown, bool whole_paths, const char *indent) {
    TextBuffer buffer;
    FILE *out = text_buffer_begin(&buffer);
    for (size_t depth = stack->site; depth < stack->count;) {
        size_t end = shown == FRAMES_FOLDED ? stack_fold_end(stack, depth) : depth;
        bool is_fold = end > depth;
        OWNED char *text =
            is_fold ? stack_fold_text(stack, depth, end) : frame_text(&stack->frames[depth], whole_paths);
        fprintf(out, "%s%s%s\n", indent, is_fold ? "... " : FRAME_OPENING, text);
        depth = is_fold ? end : depth + 1;
    }
    return text_buffer_end(&buffer);
}
