#include "core/place/stored.h"

#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/place/text.h"

#include <stdlib.h>

char *stored_stack_write(const Stack *stack) {
    TextBuffer buffer;
    FILE *out = text_buffer_begin(&buffer);
    const Frame *own = stack_own_frame(stack);
    const Frame *first = own ? own : &stack->frames[stack->site];
    for (const Frame *frame = first; frame < stack->frames + stack->count; frame++) {
        if (own && !frame->is_own)
            continue;
        OWNED char *line = frame_text(frame, true);
        fprintf(out, "%s%s", frame == first ? "" : "\n", line);
        if (!strcmp(frame->function, "main"))
            break;
    }
    return text_buffer_end(&buffer);
}

/* Takes the next line off `rest`, and points into it. A function's parameters have brackets too, and a path may. */
static Frame read_frame(char **rest) {
    Frame frame = NO_FRAME;
    char *line = strsep(rest, "\n");
    char *where = line;
    for (char *bracket = line; (bracket = strstr(bracket, " (")) && bracket < line + strcspn(line, "/"); bracket++)
        where = bracket + strlen(" (");
    if (where != line) {
        where[-2] = '\0';
        frame.function = line;
    }
    char *number = strrchr(where, ':');
    if (number && strspn(number + 1, "0123456789)") == strlen(number + 1)) {
        frame.line = (uint32_t)strtoul(number + 1, NULL, 10);
        frame.file = where;
    } else if ((number = strrchr(where, '+'))) {
        frame.offset = strtoull(number + 1, NULL, 16);
        frame.module = where;
    }
    if (number)
        *number = '\0';
    return frame;
}

char *stored_stack_text(const char *fact) {
    OWNED char *copy = heap_copy(fact);
    Frame first = read_frame(&(char *){copy});
    return *fact ? frame_text(&first, false) : heap_copy("an unknown place");
}

bool stored_stack_begins_at(const char *fact, const Frame *own) {
    OWNED char *copy = heap_copy(fact);
    Frame first = read_frame(&(char *){copy});
    return own->is_own && (own->line ? first.line == own->line && !strcmp(first.file, own->file)
                                     : first.offset == own->offset && !strcmp(first.module, own->module));
}

bool stored_stack_meets(const char *fact, const Stack *stack) {
    OWNED char *copy = heap_copy(fact);
    for (char *rest = copy; rest;) {
        Frame stored = read_frame(&rest);
        OWNED char *name = frame_bare_function(&stored);
        for (const Frame *frame = stack->frames; *name && frame < stack->frames + stack->count; frame++) {
            OWNED char *function = frame_bare_function(frame);
            if (frame->is_own && strcmp(name, "main") != 0 && !strcmp(name, function))
                return true;
        }
    }
    return false;
}
