#include "playback/notes.h"

#include "core/python/python.h"
#include "core/stacks/capture.h"

#include <stdio.h>

typedef struct {
    const Session *session;
    const PlaybackTally *tally;
    Departure departure;
} Noting;

static bool is_about_result(PlaybackNoteKind kind) {
    return kind < NOTE_UNRECORDED;
}

/* One whose result has been played since makes room. */
static PlaybackNote *take_note(const PlaybackTally *tally, PlaybackNoteKind kind) {
    for (size_t i = 0; i < PLAYBACK_NOTES_OF_KIND; i++) {
        PlaybackNote *note = &tally->header->notes[kind][i];
        bool is_settled = is_about_result(kind) && note->is_ready && playback_was_played(tally, note->result);
        if (is_settled ? atomic_exchange(&note->is_ready, false)
                       : !atomic_exchange(&tally->header->is_taken[kind][i], true))
            return note;
    }
    return NULL;
}

static PlaybackNote *find_note(const Noting *noting, uint64_t stack_hash) {
    const Departure *departure = &noting->departure;
    PlaybackNote *notes = noting->tally->header->notes[departure->kind];
    for (PlaybackNote *note = notes; note < notes + PLAYBACK_NOTES_OF_KIND; note++)
        if (note->is_ready &&
            (is_about_result(departure->kind) ? note->result == departure->result : note->stack_hash == stack_hash))
            return note;
    return NULL;
}

static void add(void *argument) {
    const Noting *noting = argument;
    const Departure *departure = &noting->departure;
    PackedStack packed;
    packed_begin(&packed);
    if (departure->caller) {
        CapturedStack stack;
        stack_capture(&stack, departure->caller);
        stack_pack(stack.addresses, stack.count, &packed);
        python_pack_frames(&packed, noting->session->own_globs);
    }
    PlaybackNote *note = find_note(noting, packed_hash(&packed));
    if (note) {
        note->count++;
    } else if ((note = take_note(noting->tally, departure->kind))) {
        note->is_before_faults = !tally_has_faults(noting->tally);
        note->result = departure->result;
        note->kernel = departure->kernel;
        note->size = departure->size;
        note->stack_hash = packed_hash(&packed);
        note->count = 1;
        note->stack = packed;
        snprintf(note->stranger, sizeof note->stranger, "%s", departure->stranger ? departure->stranger : "");
        note->is_ready = true;
    }
}

void notes_add(const Session *session, const PlaybackTally *tally, Departure departure) {
    tally->header->counts[departure.kind]++;
    shelter_run(add, &(Noting){session, tally, departure});
}
