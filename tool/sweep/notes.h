/* What the adapters have told of a run. A note is a kind and its fields; FRAMES is a file, a line and a function for
 * each Python frame, from the innermost, and HANDLER is a file, a line, a function and HandlerTraits.
 *
 * Of the clean run:
 *     python EXECUTABLE CODE                    CODE is that of -c
 *     site NAME NTH CALL KEY RANK GPU FRAMES    a process's first tensor there; see adapters/tensors.py
 *                                               KEY is for its counts; RANK and GPU are from 1, or 0
 *     survivors SITE MOMENT COUNT               live at exit (0), or at the last allocation (1)
 *     pytest WORD..., pytest-paths WORD...      its arguments, and those of them that select tests
 *     test ARGUMENT                             selects one of pytest's tests that has used the GPU
 *     handler HANDLER FIRST_LINE LAST_LINE      from adapters/source.py, with the lines of its block
 * Of a case:
 *     raised ERROR                              a fault has become an exception
 *     replaced ERROR                            another has been raised in its place
 *     reached                                   it has come to an own frame
 *     missed HANDLER, caught HANDLER
 *     left HANDLER HOW ERROR                    kept, again, other (an exception that it meant), exit or mistake
 *     failed-in FILE LINE FUNCTION ERROR        an own function that a final exception, which is a mistake, has ended
 *     ended HOW                                 of a process's final exception; also check, for an assert
 *     same-size                                 see injector/full_card.h
 *     held BYTES FRAMES                         tensors that only the exception kept alive during a retry
 *     left-over SITE MOMENT COUNT BYTES FRAMES  survivors from before the fault, and the bytes unused since */
#pragma once

#include "core/place/own_code.h"
#include "core/session/session.h"
#include "core/store/handlers.h"

typedef enum {
    TRAIT_NAMES_MEMORY = 1 << 0,
    TRAIT_SURELY_CATCHES = 1 << 1, /* Some form of out-of-memory. */
    TRAIT_MAY_CATCH = 1 << 2,
    TRAIT_CLEANS_UP = 1 << 3, /* It always ends by raising. */
    TRAIT_FILE_NAMES_MEMORY = 1 << 4,
    TRAIT_AROUND_YIELD = 1 << 5,
    TRAIT_IS_WITH = 1 << 6 /* Other than suppress. */
} HandlerTraits;

enum {
    SITE_NOTE_NAME = 1,
    SITE_NOTE_NTH,
    SITE_NOTE_CALL,
    SITE_NOTE_KEY,
    SITE_NOTE_RANK,
    SITE_NOTE_GPU,
    SITE_NOTE_FRAMES
};

typedef struct {
    char **fields;
    size_t count;
} Note;

typedef struct {
    char *text;
    Note *all;
    size_t count;
} Notes;

Notes notes_of_run(const Session *session);

/* Takes over the text, which may be NULL. */
Notes notes_parse(char *text);
void notes_end(Notes *notes);

// NOLINTBEGIN(bugprone-macro-parentheses): it makes a declaration.
#define FOR_EACH_NOTE(name, notes)                                                                                     \
    for (const Note *name = (notes)->all; name && name < (notes)->all + (notes)->count; name++)
// NOLINTEND(bugprone-macro-parentheses)

/* The kind is field 0. One that is not there is "" or 0. */
const char *note_text(const Note *note, size_t field);
uint64_t note_number(const Note *note, size_t field);
bool note_is(const Note *note, const char *kind);
const Note *notes_find(const Notes *notes, const char *kind);

/* The stack points into the note. */
void note_stack(const Note *note, size_t first_field, OwnCode *own, Stack *stack);

/* Of a note that begins with one. */
Handler note_handler(const Note *note, const OwnCode *own);
HandlerTraits note_traits(const Note *note);
