/* If no frame has a handler, the unwinder returns, and the function that throws calls std::terminate itself. A noexcept
 * frame counts as a handler, so there the call comes from inside the unwinder, or from that frame's own code. */
#include "core/place/throws.h"

#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/place/callers.h"
#include "core/place/text.h"

#include <stdio.h>
#include <string.h>

/* The unwinder may have stopped inside the noexcept function, as in a helper that throws for everybody. Which frame is
 * noexcept is not on the stack, but a destructor is unless it says otherwise. */
static const Frame *likely_noexcept(const Frame *outside, const Frame *end) {
    for (const Frame *frame = outside; frame < end; frame++) {
        OWNED char *function = frame_plain_function(frame);
        if (text_starts_with(function, "~") || strstr(function, "::~"))
            return frame;
    }
    return outside;
}

Throw throw_of_abort(const Stack *stack, bool is_main_thread) {
    const Frame *end = stack->frames + stack->count;
    const Frame *outside = NULL;
    unsigned roles = 0;
    for (const Frame *frame = stack->frames; frame < end && !(roles & ROLE_THROWS); frame++) {
        if (outside && *frame->function && frame->is_in_own_file && !(frame->roles & ROLES_OF_THROWING))
            break;
        roles |= frame->roles;
        if (frame->roles & ROLES_OF_THROWING)
            outside = frame + 1;
    }
    if (!outside || outside == end)
        return (Throw){0};
    if (roles & ROLE_THROWS && !(roles & ROLE_UNWINDS))
        return (Throw){.end = is_main_thread ? THROW_LEFT_MAIN : THROW_LEFT_THREAD, .top_file = stack_top_file(stack)};
    Throw found = {.end = THROW_IN_NOEXCEPT};
    OWNED char *text = frame_text(likely_noexcept(outside, end), false);
    snprintf(found.place, sizeof found.place, "%s", text);
    return found;
}
