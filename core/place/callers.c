#include "core/place/callers.h"

#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/place/text.h"

#include <fnmatch.h>
#include <stdlib.h>

static bool fits_any(const char *const *globs, const char *text) {
    while (*globs && fnmatch(*globs, text, 0) != 0)
        globs++;
    return *globs;
}

/* Not by a folder further up, in which the whole project may lie. */
bool source_is_of_tests(const char *path) {
    static const char *const names[] = {"test_*",   "*_test.*",     "*_tests.*",   "*Test.*",
                                        "*Tests.*", "*_unittest.*", "conftest.py", NULL};
    static const char *const folders[] = {"test/", "tests/", "*/test/", "*/tests/", NULL};
    const char *name = text_file_name(path);
    OWNED char *folder = heap_format("%.*s", (int)(name - path), path);
    return fits_any(names, name) || fits_any(folders, folder);
}

/* Of a function without a name, nothing can be said. A native program that is no suite may have its library in the same
 * file, whatever that is called. */
static bool is_named_as_test(const Frame *frame, const char *function, bool is_in_suite) {
    static const char *const functions[] = {"",       "main",   "<module>",  "test*", "*[.:_]test*",
                                            "*Test*", "*TEST*", "*T_E_S_T*", NULL};
    return fits_any(functions, function) ||
           ((is_in_suite || frame_is_python(frame)) && source_is_of_tests(frame->file));
}

void steps_mark_callers(PlaceStep *steps, const Stack *stack) {
    const PlaceStep *top = NULL;
    bool is_called_by_framework = true;
    bool is_in_suite = false;
    for (size_t depth = stack->count; depth-- > 0;) {
        const Frame *frame = &stack->frames[depth];
        PlaceStep *step = &steps[depth];
        is_in_suite |= frame->roles & ROLES_OF_RUNNING_TESTS;
        is_called_by_framework |= frame->roles & ROLES_OF_RUNNING_TESTS;
        if (!(step->is_own = frame->is_own))
            continue;
        OWNED char *function = frame_plain_function(frame);
        step->function = hash_text(1, function);
        step->file = hash_text(1, frame->file);
        step->calls_inline = depth && frame[-1].offset == frame->offset;
        bool is_its_lambda = top && top->file == step->file && !strcmp(function, "operator()");
        step->is_top_caller = is_called_by_framework || is_its_lambda || is_named_as_test(frame, function, is_in_suite);
        top = step->is_top_caller ? step : top;
        is_called_by_framework = false;
    }
}

/* The next own one on the way in from `*depth`, or NULL. */
static const PlaceStep *next_own_step(const Place *place, size_t *depth) {
    while (*depth)
        if (place->steps[--*depth].is_own)
            return &place->steps[*depth];
    return NULL;
}

/* One line may make two calls. But within a call that is inlined, the caller's address moves too. */
static bool are_at_one_call(const PlaceStep *step, const PlaceStep *other) {
    return step->line == other->line && (step->address == other->address || step->calls_inline || other->calls_inline);
}

size_t place_depth_of_shared_call(const Place *one, const Place *other) {
    const PlaceStep *shared = NULL;
    bool has_moved = false;
    for (size_t depth = one->depth, others_depth = other->depth;;) {
        const PlaceStep *step = next_own_step(one, &depth);
        const PlaceStep *others = next_own_step(other, &others_depth);
        bool parts_in_library = !step && !others && !one->is_own_call && !other->is_own_call;
        bool is_same_function = step && others && step->function == others->function;
        shared = is_same_function ? step : shared;
        if (has_moved && is_same_function && step->line == others->line && !are_at_one_call(step, others))
            return SIZE_MAX; /* They are two inlined copies of one call. */
        if (!is_same_function || !are_at_one_call(step, others))
            return shared && (parts_in_library || !shared->is_top_caller) ? (size_t)(shared - one->steps) : SIZE_MAX;
        has_moved |= step->is_top_caller && step->address != others->address;
    }
}

bool place_is_top_callers(const Place *place) {
    size_t depth = 0;
    while (depth < place->depth && !place->steps[depth].is_own)
        depth++;
    return place->is_own_call && place->steps[depth].is_top_caller;
}

void place_add_top_files(const Place *place, Index *files) {
    for (size_t depth = 0; depth < place->depth; depth++)
        if (place->steps[depth].is_top_caller)
            index_put(files, place->steps[depth].file, true);
}

uint64_t stack_top_file(const Stack *stack) {
    for (size_t depth = stack->count; depth-- > 0;)
        if (stack->frames[depth].is_own)
            return *stack->frames[depth].file ? hash_text(1, stack->frames[depth].file) : 0;
    return 0;
}

bool output_has_assertion_at(const char *text, const Stack *stack, size_t depth) {
    enum { MOST_LINES_LATER = 2 };
    const Frame *frame = &stack->frames[depth];
    OWNED char *opening = heap_format("%s:", text_file_name(frame->file));
    for (const char *at = text; frame->line && (at = strstr(at, opening));) {
        char *end;
        unsigned long line = strtoul(at += strlen(opening), &end, 10);
        if (line - frame->line <= MOST_LINES_LATER &&
            (text_starts_with(end, ": Fail") || text_starts_with(end, ": FAIL") || text_starts_with(end, ": Skip")))
            return true;
    }
    return false;
}

bool stack_exits_from_main(const Stack *stack) {
    bool is_outside_exit = false;
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        if (is_outside_exit && !frame->library->is_c_library)
            return frame->roles & ROLE_STARTS || !*frame->function || !strcmp(frame->function, "main");
        is_outside_exit |= frame->roles & ROLE_EXITS;
    }
    return true;
}
