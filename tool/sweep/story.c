#include "tool/sweep/story.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/secrets.h"
#include "core/place/callers.h"

#include <stdio.h>
#include <stdlib.h>

/* The driver hands out memory in these, so less cannot change what fits. */
#define LEAST_LOST_BYTES (2 * MiB)

enum { MOST_NAMED_LINES = 3 };

/* "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when..." has the form "RuntimeError
 * (CUBLAS_STATUS_ALLOC_FAILED)". A class for the error needs no more, and a message without a code gives its first
 * line. */
static void find_form(const char *error, char *form, size_t size) {
    static const char code_letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ_";
    int type_length = (int)strcspn(error, ":");
    const char *message = error + type_length + strspn(error + type_length, ": ");
    OWNED char *line = heap_format("%.*s", (int)strcspn(message, "\n"), message);
    OWNED char *masked = secrets_masked(line);
    const char *detail = masked;
    size_t length = strlen(masked);
    for (const char *at = masked; *at; at++) {
        size_t span = strspn(at, code_letters);
        if (span > strlen("CUDA_ERROR") && memchr(at, '_', span)) {
            detail = at;
            length = span;
            break;
        }
    }
    if (memmem(error, (size_t)type_length, "MemoryError", strlen("MemoryError")) || !length)
        snprintf(form, size, "%.*s", type_length, error);
    else
        snprintf(form, size, "%.*s (%.*s)", type_length, error, length < 80 ? (int)length : 80, detail);
}

/* Moves it to the end. With no room, the earliest is forgotten. */
static Encounter *encounter_of(Story *story, Handler handler) {
    size_t place = 0;
    while (place < story->count && !handlers_are_same(&story->encounters[place].handler, &handler))
        place++;
    Encounter found = place < story->count ? story->encounters[place] : (Encounter){.handler = handler};
    if (place == MOST_ENCOUNTERS)
        place = 0;
    else if (place == story->count)
        story->count++;
    memmove(&story->encounters[place], &story->encounters[place + 1], (story->count - place - 1) * sizeof found);
    story->encounters[story->count - 1] = found;
    return &story->encounters[story->count - 1];
}

/* A handler that never leaves its clause has ended the process there. */
static HandlerPart part_of(const Note *note) {
    const char *how = note_text(note, 5);
    if (note_is(note, "missed"))
        return PART_MISSED;
    if (note_is(note, "caught") || !strcmp(how, "exit"))
        return PART_EXITED;
    if (!strcmp(how, "kept"))
        return PART_KEPT;
    return strcmp(how, "mistake") ? PART_RAISED : PART_MISTAKE;
}

static void take_encounter(Story *story, const Note *note, const char *form, const OwnCode *own) {
    Handler handler = note_handler(note, own);
    if (!handler.is_own && library_of_source(note_text(note, 1))->is_last_resort)
        return;
    Encounter *encounter = encounter_of(story, handler);
    HandlerPart part = part_of(note);
    if (encounter->part == PART_MISTAKE)
        return;
    encounter->part = part;
    encounter->has_kept |= part == PART_KEPT;
    if (!note_is(note, "left"))
        snprintf(encounter->form, sizeof encounter->form, "%s", form);
    if (part != PART_MISSED)
        story->last_part = part;
    if (part == PART_MISTAKE)
        snprintf(story->mistake, sizeof story->mistake, "%s", note_text(note, 6));
}

static void take_failed_function(Story *story, const Note *note, const OwnCode *own) {
    if (story->last_part != PART_KEPT || !story->count || source_is_of_tests(note_text(note, 1)))
        return;
    const Handler *last = &story->encounters[story->count - 1].handler;
    Handler failed = note_handler(note, own);
    if (!strcmp(failed.file, last->file) && !strcmp(failed.function, last->function))
        snprintf(story->later_mistake, sizeof story->later_mistake, "%s", note_text(note, 4));
}

static FinalException final_of(const char *how) {
    if (!strcmp(how, "again"))
        return FINAL_FAULT;
    if (!strcmp(how, "check"))
        return FINAL_CHECK;
    return strcmp(how, "mistake") ? FINAL_MEANT : FINAL_MISTAKE;
}

typedef struct {
    uint64_t bytes;
    char text[128];
} LostAtLine;

static void add_lost(Index *lines, uint64_t bytes, const Note *note, size_t first_field, OwnCode *own) {
    Stack stack;
    note_stack(note, first_field, own, &stack);
    Place place = place_of(&stack, own);
    LostAtLine *line = index_object(lines, place.lead_line, sizeof *line);
    line->bytes += bytes;
    snprintf(line->text, sizeof line->text, "%.*s", place.lead_length, place.text);
    place_end(&place);
}

static LostTensors sum_lost(Index *lines) {
    LostTensors lost = {0};
    FOR_EACH_OBJECT (const LostAtLine, line, lines)
        lost.bytes += line->bytes;
    for (size_t named = 0, used = 0; named < MOST_NAMED_LINES; named++) {
        LostAtLine *largest = NULL;
        FOR_EACH_OBJECT (LostAtLine, line, lines)
            if (line->bytes > (largest ? largest->bytes : 0))
                largest = line;
        if (!largest || (named && largest->bytes < LEAST_LOST_BYTES))
            break;
        used += (size_t)sprintf(lost.lines + used, "%s%s", named ? ", " : "", largest->text);
        lost.first_length = named ? lost.first_length : (int)used;
        largest->bytes = 0;
    }
    index_free_objects(lines, NULL);
    return lost.bytes < LEAST_LOST_BYTES ? (LostTensors){0} : lost;
}

static uint64_t survivors_key(const Note *note) {
    return hash_word(note_number(note, 1), note_number(note, 2));
}

void survivors_read(Index *survivors, const Notes *clean) {
    FOR_EACH_NOTE (note, clean)
        if (note_is(note, "survivors"))
            index_put(survivors, survivors_key(note), index_get(survivors, survivors_key(note)) + note_number(note, 3));
}

void story_read(Story *story, const Notes *notes, const Index *clean_survivors, OwnCode *own) {
    char form[sizeof story->encounters->form] = "";
    Index held = {0};
    Index left_over[2] = {0};
    bool has_measured = false;
    *story = (Story){0};
    FOR_EACH_NOTE (note, notes) {
        if (note_is(note, "raised")) {
            find_form(note_text(note, 1), form, sizeof form);
            story->has_raised = true;
            story->last_part = PART_MISSED;
            has_measured = held.count; /* Later attempts would count the same tensors again. */
        } else if (note_is(note, "missed") || note_is(note, "caught") || note_is(note, "left")) {
            take_encounter(story, note, form, own);
        } else if (note_is(note, "replaced")) {
            find_form(note_text(note, 1), form, sizeof form);
        } else if (note_is(note, "reached")) {
            story->has_reached_own_code = true;
        } else if (note_is(note, "ended") && story->final != FINAL_MISTAKE) {
            story->final = final_of(note_text(note, 1));
        } else if (note_is(note, "failed-in")) {
            take_failed_function(story, note, own);
        } else if (note_is(note, "same-size")) {
            story->has_same_attempts = true;
        } else if (note_is(note, "held") && !has_measured) {
            add_lost(&held, note_number(note, 1), note, 2, own);
        } else if (note_is(note, "left-over") &&
                   note_number(note, 3) > index_get(clean_survivors, survivors_key(note))) {
            add_lost(&left_over[note_number(note, 2) != 0], note_number(note, 4), note, 5, own);
        }
    }
    LostTensors at_exit = sum_lost(&left_over[0]);
    LostTensors at_last_allocation = sum_lost(&left_over[1]);
    story->held = sum_lost(&held);
    story->left_over = at_exit.bytes ? at_exit : at_last_allocation;
}

CaseEnding story_ending(const Story *story, const SweepCase *item, bool has_worked_since) {
    if (!story->has_raised || *story->mistake || story->final == FINAL_MISTAKE)
        return ENDING_OTHER;
    if (story->last_part == PART_MISSED)
        return ENDING_UNHANDLED;
    bool is_at_once = !has_worked_since && story->final != FINAL_CHECK;
    bool gave_up_later = is_at_once || story->final == FINAL_FAULT || item->has_full_card ||
                         (case_is_card(item) && story->final == FINAL_MEANT);
    return story->last_part != PART_KEPT || gave_up_later ? ENDING_GAVE_UP : ENDING_OTHER;
}

void story_blame(Story *story, bool is_for_its_attempts) {
    Encounter *blamed = NULL;
    if (story->last_part == PART_MISSED && !*story->mistake && !is_for_its_attempts)
        return; /* The last fault was none of theirs. */
    for (Encounter *encounter = story->encounters; encounter < story->encounters + story->count; encounter++) {
        bool has_answered = encounter->part > PART_RAISED || encounter->has_kept;
        bool has_tried = is_for_its_attempts && encounter->part == PART_RAISED && !blamed;
        if ((has_answered || has_tried) && (!blamed || blamed->part != PART_MISTAKE))
            blamed = encounter;
    }
    if (blamed)
        blamed->is_blamed = true;
}
