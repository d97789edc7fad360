#include "simulator/driver/marks.h"

#include "core/common/heap.h"
#include "simulator/driver/gpu.h"

Ranges computed_bytes;

static Ranges marked, blank; /* The second is a part of the first. */

static bool meets(const Ranges *ranges, Range bytes) {
    Range part;
    return ranges_next(ranges, &bytes, &part);
}

ValueState marks_state(Range bytes) {
    if (!meets(&marked, bytes))
        return VALUE_TRUE;
    return meets(&blank, bytes) ? VALUE_BLANK : VALUE_DERIVED;
}

bool marks_are_all_blank(Range bytes) {
    return ranges_overlap(&blank, bytes) == bytes.size;
}

void marks_set(Range bytes, ValueState state) {
    (state == VALUE_TRUE ? ranges_remove : ranges_add)(&marked, bytes);
    (state == VALUE_BLANK ? ranges_add : ranges_remove)(&blank, bytes);
}

void marks_forget(Range bytes) {
    marks_set(bytes, VALUE_TRUE);
    ranges_remove(&computed_bytes, bytes);
}

static void copy_set(Ranges *ranges, uint64_t to, Range from) {
    OWNED Range *parts = NULL;
    size_t count = 0;
    for (Range rest = from, part; ranges_next(ranges, &rest, &part);)
        APPEND(parts, count) = (Range){to + (part.start - from.start), part.size};
    ranges_remove(ranges, (Range){to, from.size});
    for (size_t i = 0; i < count; i++)
        ranges_add(ranges, parts[i]);
}

void marks_copy(uint64_t to, Range from) {
    if (!marked.total)
        return;
    copy_set(&marked, to, from);
    copy_set(&blank, to, from);
}

void marks_fill_blanks(uint64_t to, Range from, uint64_t filling) {
    const char *pattern = (const char *)&filling;
    char *bytes = as_pointer(to);
    for (Range rest = from, part; ranges_next(&blank, &rest, &part);)
        for (uint64_t at = part.start; at < part.start + part.size; at++)
            bytes[at - from.start] = pattern[at % sizeof filling];
}

void marks_publish(Range bytes) {
    if (!meets(&marked, bytes))
        return;
    gpu.session->values.shares_marks = true;
    if (gpu.session->values.filling)
        marks_fill_blanks(bytes.start, bytes, UNTYPED_FILLING);
}
