#include "core/place/place.h"

#include "core/common/heap.h"
#include "core/place/callers.h"
#include "core/place/text.h"

#include <stdlib.h>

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

static const Frame *frame_with_role(const Stack *stack, FunctionRole role) {
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count; frame++)
        if (frame->roles & role)
            return frame;
    return NULL;
}

/* Every thread begins in the C library, so its names say nothing. */
const Frame *stack_lead(const Stack *stack) {
    const Frame *lead = stack_own_frame(stack);
    if (!lead && !(lead = frame_with_role(stack, ROLE_BACKWARD_STEP)))
        lead = frame_with_role(stack, ROLE_BACKWARD_ENGINE);
    for (size_t depth = stack->site; !lead && depth < stack->count && !stack->frames[depth].library->is_c_library;
         depth++)
        if (*stack->frames[depth].function)
            lead = &stack->frames[depth];
    return lead || !stack->count ? lead : &stack->frames[stack->site];
}

/* The first library on the way out decides. A handle of cuBLAS or its like is the program's only if the program made it
 * itself: a framework keeps its own for life. */
static Owner find_owner(const Stack *stack) {
    Owner owner = OWNER_PROGRAM;
    bool is_handed_out = false;
    for (const Frame *frame = stack->frames + stack->site; frame < stack->frames + stack->count && !frame->is_own;
         frame++) {
        Keeping keeps = frame->library->keeps;
        if (owner == OWNER_PROGRAM && (keeps == KEEPS_CACHE || keeps == KEEPS_EMPTIED_CACHE))
            return keeps == KEEPS_CACHE ? OWNER_CACHE : OWNER_EMPTIED_CACHE;
        if (keeps == KEEPS_WORKSPACE)
            owner = OWNER_LIBRARY;
        if (frame->origin != ORIGIN_INTERPRETER)
            is_handed_out = keeps == KEEPS_WORKSPACE && frame->roles & ROLE_HANDS_OUT;
    }
    return is_handed_out ? OWNER_PROGRAM : owner;
}

static bool is_own_call(const Stack *stack) {
    for (const Frame *frame = stack->frames + stack->site; frame < stack->frames + stack->count; frame++)
        if (frame->is_own || frame->origin != ORIGIN_INTERPRETER)
            return frame->is_own;
    return false;
}

/* As far as names and lines are known. */
static uint64_t hash_line(uint64_t hash, const Frame *frame) {
    OWNED char *function = frame_bare_function(frame);
    hash = hash_text(hash_text(hash_word(hash, frame->line), frame->file), function);
    if (!*frame->file)
        hash = hash_text(hash, frame->module);
    return (frame->line || *function ? hash : hash_word(hash, frame->offset)) | 1;
}

static Frame copy_of(const Frame *frame) {
    Frame copy = frame ? *frame : NO_FRAME;
    copy.module = heap_copy(copy.module);
    copy.function = heap_copy(copy.function);
    copy.file = heap_copy(copy.file);
    return copy;
}

/* Whether a library's code, at this frame or further in, is inlined into own code, at this frame or further out. */
static bool has_inlined_library(const Stack *stack, size_t depth) {
    const Frame *frame = &stack->frames[depth];
    const Frame *first = frame;
    bool has_own = false;
    bool has_library = false;
    while (first > stack->frames && first[-1].offset == frame->offset)
        first--;
    for (const Frame *at = first; at < stack->frames + stack->count && at->offset == frame->offset; at++) {
        has_own |= at->is_own && at >= frame;
        has_library |= !at->is_own && at->is_in_own_file && at <= frame;
    }
    return has_own && has_library;
}

/* Returns the own frame that comes after `own`, or NULL. */
static const Frame *take_frames(Place *place, const Stack *stack, const Frame *own) {
    const Frame *own_caller = NULL;
    bool has_left_native_code = false;
    for (size_t depth = 0; depth < stack->count; depth++) {
        const Frame *frame = &stack->frames[depth];
        bool is_python = frame_is_python(frame);
        uint64_t *route = depth < stack->site ? &place->runtime_route : &place->route;
        place->steps[depth].address = frame_hash(1, frame);
        place->steps[depth].line =
            frame->line ? hash_word(hash_text(1, frame->file), frame->line) : frame_hash(1, frame);
        place->roles |= frame->roles;
        place->is_for_printing |= frame->library->is_printer;
        place->exits += (frame->roles & ROLE_EXITS) != 0;
        has_left_native_code |= frame->origin == ORIGIN_INTERPRETER;
        place->has_python_frames |= is_python;
        place->is_in_python_library |= is_python && !frame->is_own && !place->own_addresses;
        /* Own code has not moved just because a library that is inlined into it has. */
        Frame moment = *frame;
        if (frame->line && depth >= stack->site && has_inlined_library(stack, depth))
            moment.offset = 0;
        /* Cython's functions call one another through the interpreter, and CuPy's retries differ only there. */
        if (is_python || !has_left_native_code || (!place->has_python_frames && frame->origin == ORIGIN_PYTHON_PACKAGE))
            *route = frame_hash(*route, &moment);
        if (!frame->is_own)
            continue;
        place->own_lines = hash_line(place->own_lines, frame);
        place->own_addresses = frame_hash(place->own_addresses, &moment) | 1;
        if (frame > own && !own_caller)
            own_caller = frame;
    }
    return own_caller;
}

Place place_of(const Stack *stack, const OwnCode *own_code) {
    const Frame *first = stack->count ? stack->frames : &NO_FRAME;
    const Frame *site = first + stack->site;
    const Frame *own = stack_own_frame(stack);
    const Frame *lead = stack->count ? stack_lead(stack) : first;
    Place place = {.depth = stack->count,
                   .site = copy_of(site),
                   .own = copy_of(own),
                   .leads_with_python = frame_is_python(lead),
                   .site_line = hash_line(0, site),
                   .lead_line = hash_line(0, lead),
                   .own_lines = 1,
                   .route = 1,
                   .runtime_route = 1,
                   .names = stack_site_names(stack, own_code),
                   .steps = heap_zeroed((stack->count + 1) * sizeof *place.steps),
                   .owner = find_owner(stack),
                   .is_own_call = is_own_call(stack),
                   .is_through_runtime = stack->site || first->roles & ROLE_IN_RUNTIME,
                   .is_in_python_library = !own && lead->roles & (ROLE_BACKWARD_STEP | ROLE_BACKWARD_ENGINE),
                   .has_only_caller = !stack->count || first->offset == stack->frames[stack->count - 1].offset,
                   .has_site = stack->count && !(site->roles & ROLE_IN_RUNTIME)};
    place.is_known_direct = !place.is_through_runtime && *first->function;
    place.own_caller = copy_of(take_frames(&place, stack, own));
    steps_mark_callers(place.steps, stack);
    place.text = stack_text(stack, &place.lead_length);
    return place;
}

void place_end(void *place) {
    Place *ended = place;
    frame_end(&ended->site);
    frame_end(&ended->own);
    frame_end(&ended->own_caller);
    free(ended->text);
    free(ended->steps);
}

size_t place_depth_apart(const Place *place, const Place *other) {
    size_t depth = place->depth;
    for (size_t others = other->depth;
         depth > 1 && others && other->steps[--others].address == place->steps[depth - 1].address;)
        depth--;
    return depth;
}

bool places_begin_alike(const Place *one, const Place *other, size_t depth) {
    size_t alike = 0;
    while (alike < depth && alike < one->depth && alike < other->depth &&
           one->steps[alike].line == other->steps[alike].line)
        alike++;
    return alike == depth;
}

size_t stack_own_files(const Stack *stack, const char **paths) {
    size_t count = 0;
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count; frame++)
        if (frame->is_own)
            paths[count++] = frame_path(frame);
    return count;
}

void line_survey_add(LineSurvey *survey, const Stack *stack) {
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        survey->has_bare_site |= frame->is_own && frame == stack->frames + stack->site;
        survey->has_lines_or_python |= (frame->is_own && frame->line) || frame_is_python(frame) ||
                                       frame->origin == ORIGIN_INTERPRETER || frame->origin == ORIGIN_PYTHON_PACKAGE;
    }
}
