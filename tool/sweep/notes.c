#include "tool/sweep/notes.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "core/place/python_frames.h"

#include <stdio.h>
#include <stdlib.h>

Notes notes_of_run(const Session *session) {
    OWNED char *path = session ? session_path(session, SESSION_NOTES) : NULL;
    return notes_parse(path ? file_read(path, GiB, NULL) : NULL);
}

/* What follows the last separator was cut off by the process's end. */
Notes notes_parse(char *text) {
    Notes notes = {.text = text};
    for (char *rest = text, *record; (record = strsep(&rest, "\x1e")) && rest;) {
        Note *note = &APPEND(notes.all, notes.count);
        *note = (Note){0};
        for (char *field; (field = strsep(&record, "\x1f"));)
            APPEND(note->fields, note->count) = field;
    }
    return notes;
}

void notes_end(Notes *notes) {
    FOR_EACH_NOTE (note, notes)
        free(note->fields);
    free(notes->all);
    free(notes->text);
    *notes = (Notes){0};
}

const char *note_text(const Note *note, size_t field) {
    return field < note->count ? note->fields[field] : "";
}

uint64_t note_number(const Note *note, size_t field) {
    return strtoull(note_text(note, field), NULL, 10);
}

bool note_is(const Note *note, const char *kind) {
    return !strcmp(note_text(note, 0), kind);
}

const Note *notes_find(const Notes *notes, const char *kind) {
    FOR_EACH_NOTE (note, notes)
        if (note_is(note, kind))
            return note;
    return NULL;
}

void note_stack(const Note *note, size_t first_field, OwnCode *own, Stack *stack) {
    PythonFrames python;
    python.count = 0;
    for (size_t field = first_field; field + 2 < note->count && python.count < COUNT_OF(python.all); field += 3)
        python.all[python.count++] = (Frame){.module = FRAME_PYTHON_MODULE,
                                             .file = note_text(note, field),
                                             .line = (uint32_t)note_number(note, field + 1),
                                             .function = note_text(note, field + 2)};
    python_frames_to_stack(&python, own, stack);
}

HandlerTraits note_traits(const Note *note) {
    return (HandlerTraits)note_number(note, 4);
}

Handler note_handler(const Note *note, const OwnCode *own) {
    const char *path = note_text(note, 1);
    Handler handler = {.line = (int64_t)note_number(note, 2),
                       .is_own = source_is_own(path, own->globs),
                       .names_memory = note_traits(note) & TRAIT_NAMES_MEMORY};
    const char *relative = path_relative_to(path, own->working_folder);
    snprintf(handler.file, sizeof handler.file, "%s", relative + (text_starts_with(relative, "./") ? 2 : 0));
    snprintf(handler.function, sizeof handler.function, "%s", note_text(note, 3));
    return handler;
}
