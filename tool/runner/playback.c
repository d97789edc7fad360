#include "tool/runner/playback.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/place/resolve.h"
#include "core/place/text.h"
#include "core/store/stored_results.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

bool recording_load(Recording *recording, Trace *trace, const char *path, Problem *problem) {
    *recording = (Recording){.trace = path};
    if (trace_has_results(trace))
        return (recording->block = trace_map_results(trace, &recording->length, problem));
    return trace_check(trace, problem) &&
           PROBLEM(problem, "%s holds no results: record it with --results, and neither redact nor merge it", path);
}

void recording_free(Recording *recording) {
    if (recording->block)
        munmap(recording->block, recording->length);
    *recording = (Recording){0};
}

bool playback_begin(const Recording *recording, Session *session, Problem *problem) {
    Results results = results_at(recording->block);
    OWNED char *copy = session_path(session, PLAYBACK_RESULTS_FILE);
    OWNED char *tally = session_path(session, PLAYBACK_TALLY_FILE);
    session->plays_results = true;
    session->needs_stacks = true;
    return (file_write(copy, recording->block, recording->length) &&
            file_create_filled(tally, playback_tally_length(&results))) ||
           PROBLEM(problem, "cannot write the results to %s: %s", session->folder, strerror(errno));
}

typedef struct {
    Results results;
    PlaybackTally tally;
    Symbols *symbols;
    OwnCode own;
    bool has_passed;
} PlaybackReader;

static char *place_of_note(PlaybackReader *reading, const PlaybackNote *note) {
    Stack stack;
    if (!stack_resolve(reading->symbols, &note->stack, &reading->own, &stack))
        return heap_copy("a host callback");
    return stack_text(&stack, &(int){0});
}

static char *readable_kernel(const char *symbol) {
    OWNED char *name = symbols_demangle(*symbol ? symbol : "a kernel without a name");
    return heap_format("%.160s%s", name, strlen(name) > 160 ? "..." : "");
}

static char *recorded_kernel(const PlaybackReader *reading, uint32_t id) {
    const RecordedKernel *kernel = results_find_kernel(&reading->results, id);
    if (id == LIBRARY_KERNEL)
        return heap_copy("a kernel of cuBLAS, cuDNN or NCCL");
    return readable_kernel(kernel ? reading->results.names + kernel->name : "");
}

/* The program could have written over the tally. */
static const RecordedResult *result_of(const PlaybackReader *reading, const PlaybackNote *note) {
    return note->result < reading->results.header.result_count ? &reading->results.results[note->result] : NULL;
}

static bool stands(const PlaybackReader *reading, const PlaybackNote *note, PlaybackNoteKind kind) {
    return note->is_ready && (kind >= NOTE_UNRECORDED ||
                              (result_of(reading, note) && !playback_was_played(&reading->tally, note->result)));
}

static const PlaybackNote *find_note(const PlaybackReader *reading, PlaybackNoteKind kind, bool is_before_faults) {
    const PlaybackNote *notes = reading->tally.header->notes[kind];
    for (const PlaybackNote *note = notes; note < notes + PLAYBACK_NOTES_OF_KIND; note++)
        if (stands(reading, note, kind) && note->is_before_faults == is_before_faults)
            return note;
    return NULL;
}

static char *subject_of(PlaybackReader *reading, const PlaybackNote *note) {
    OWNED char *place = place_of_note(reading, note);
    if (!note->size)
        return heap_format("the wait at %s", place);
    return heap_format("the copy of %" PRIu64 " byte%s at %s", note->size, text_plural(note->size), place);
}

/* How that point of this run differs from the recording. */
static char *difference_of(const PlaybackReader *reading, const PlaybackNote *note) {
    const RecordedResult *recorded = result_of(reading, note);
    OWNED char *symbol = heap_format("%.*s", (int)sizeof note->stranger - 1, note->stranger);
    OWNED char *stranger = readable_kernel(symbol);
    OWNED char *missing = recorded_kernel(reading, note->kernel);
    if (!recorded && reading->results.header.is_capped)
        return heap_copy("comes after the recording had reached --max-results");
    if (note->kernel && *symbol && strcmp(stranger, missing) != 0)
        return heap_format("comes after %s, where the recording has %s", stranger, missing);
    if (note->kernel)
        return heap_format("lacks a launch of %s that the recording has before it", missing);
    if (recorded && recorded->size != note->size)
        return heap_format("is one of %" PRIu64 " in the recording", recorded->size);
    if (*symbol)
        return heap_format("comes after a launch of %s that the recording does not have in that shape", stranger);
    if (recorded)
        return heap_copy(recorded->content_length ? "comes after other work than in the recording"
                                                  : "was not waited for in the recording");
    return heap_copy("comes after the last one that was recorded");
}

static char *sentence_of(PlaybackReader *reading, const PlaybackNote *note) {
    OWNED char *subject = subject_of(reading, note);
    OWNED char *difference = difference_of(reading, note);
    return heap_format("%s %s", subject, difference);
}

static char *find_misfit(PlaybackReader *reading) {
    const PlaybackNote *skipped = find_note(reading, NOTE_SKIPPED, true);
    const PlaybackNote *unrecorded = find_note(reading, NOTE_UNRECORDED, true);
    const PlaybackNote *elsewhere = find_note(reading, NOTE_ELSEWHERE, true);
    if (skipped && (!unrecorded || skipped->result < unrecorded->result))
        return sentence_of(reading, skipped);
    if (unrecorded)
        return sentence_of(reading, unrecorded);
    if (!elsewhere)
        return NULL;
    OWNED char *place = place_of_note(reading, elsewhere);
    return heap_format(
        "in the recording, the wait at %s finds a change in %s of managed or mapped memory, and this run "
        "has no such allocation",
        place, size_rounded(elsewhere->size).text);
}

static bool has_unplayed(const PlaybackReader *reading, unsigned fates) {
    for (uint32_t result = 0; result < reading->results.header.result_count; result++)
        if (!playback_was_played(&reading->tally, result) && (!fates || reading->tally.fates[result] & fates))
            return true;
    return false;
}

/* No single result is tied to the launches of a thread that gets none itself, such as autograd's. */
static char *find_skip_of_helper(const PlaybackReader *reading) {
    const TallyHeader *header = reading->tally.header;
    if (!header->has_failed_helper || header->counts[NOTE_UNRECORDED] || has_unplayed(reading, 0))
        return NULL;
    for (size_t i = 0; i < reading->results.header.kernel_count; i++) {
        const RecordedKernel *kernel = &reading->results.kernels[i];
        if (reading->tally.launches[i] >= kernel->helper_launches)
            continue;
        OWNED char *name = recorded_kernel(reading, kernel->id);
        return heap_format("other threads launched %s %" PRIu64
                           " times before the last result of the recording, and %" PRIu64 " times here",
                           name, kernel->helper_launches, (uint64_t)reading->tally.launches[i]);
    }
    return NULL;
}

static char *find_skip(PlaybackReader *reading) {
    const PlaybackNote *note = find_note(reading, NOTE_SKIPPED, false);
    if (note)
        return sentence_of(reading, note);
    if (has_unplayed(reading, RESULT_WITHHELD))
        return heap_copy("a result was withheld, since a launch before it was missing");
    return reading->has_passed ? find_skip_of_helper(reading) : NULL;
}

static char *find_dropped_step(PlaybackReader *reading) {
    const PlaybackNote *note = find_note(reading, NOTE_PASSED_OVER, false);
    const PlaybackNote *redone = find_note(reading, NOTE_PARTLY_REDONE, false);
    OWNED char *repeated = redone ? subject_of(reading, redone) : NULL;
    if (redone)
        return heap_format("before %s, only some of the work that a failed wait left in doubt is done again", repeated);
    if (!has_unplayed(reading, RESULT_PASSED_OVER))
        return NULL;
    OWNED char *subject = note ? subject_of(reading, note) : heap_copy("a copy");
    return heap_format("%s passes over a step of the recording, on which later results may rest", subject);
}

static char *count_unrecorded(PlaybackReader *reading, const char *first) {
    const TallyHeader *header = reading->tally.header;
    TextBuffer text;
    FILE *out = text_buffer_begin(&text);
    fputs(first, out);
    if (header->counts[NOTE_UNRECORDED])
        fprintf(out, "; %" PRIu64 " in all", (uint64_t)header->counts[NOTE_UNRECORDED]);
    for (size_t i = 1; i < PLAYBACK_NOTES_OF_KIND; i++) {
        const PlaybackNote *note = &header->notes[NOTE_UNRECORDED][i];
        OWNED char *place = note->is_ready ? place_of_note(reading, note) : NULL;
        if (place)
            fprintf(out, ", %" PRIu64 " at %s", (uint64_t)note->count, place);
    }
    return text_buffer_end(&text);
}

static char *find_unrecorded(PlaybackReader *reading) {
    const PlaybackNote *note = find_note(reading, NOTE_UNRECORDED, false);
    if (note)
        return sentence_of(reading, note);
    if ((note = find_note(reading, NOTE_ELSEWHERE, false))) {
        OWNED char *place = place_of_note(reading, note);
        return heap_format("at %s, its managed or mapped memory is not the recording's", place);
    }
    return NULL;
}

static char *find_guess(PlaybackReader *reading) {
    const PlaybackNote *note = find_note(reading, NOTE_GUESSED, false);
    OWNED char *subject = note ? subject_of(reading, note) : NULL;
    return note ? heap_format("%s fits more than one of the recorded steps", subject) : NULL;
}

static char *find_explanation(PlaybackReader *reading) {
    const PlaybackNote *note = find_note(reading, NOTE_AWAITED, false);
    if (note || (note = find_note(reading, NOTE_AWAITED, true))) {
        OWNED char *sentence = sentence_of(reading, note);
        return heap_format("%s, so a change to managed or mapped memory was not played back; that matters only if the "
                           "program read such memory there",
                           sentence);
    }
    OWNED char *subject = (note = find_note(reading, NOTE_GUESSED, true)) ? subject_of(reading, note) : NULL;
    return note ? heap_format("%s fits the results of more than one recorded thread, so it may have got another's",
                              subject)
                : NULL;
}

static void read_tally(PlaybackReader *reading, Playback *playback, Doubts *doubts) {
    for (uint32_t result = 0; result < playback->recorded; result++)
        playback->played += playback_was_played(&reading->tally, result);
    OWNED char *misfit = find_misfit(reading);
    if (misfit) {
        doubts_note(doubts, DOUBT_RESULTS_MISFIT, misfit);
        return;
    }
    playback->has_played_after_fault = reading->tally.header->has_played_after_fault;
    playback->skipped = find_skip(reading);
    playback->dropped = find_dropped_step(reading);
    playback->unrecorded = find_unrecorded(reading);
    playback->guess = find_guess(reading);
    playback->explanation = find_explanation(reading);
    if (playback->skipped)
        doubts_note(doubts, DOUBT_SKIPPED_WORK, playback->skipped);
    if (playback->unrecorded) {
        playback->unrecorded_tally = count_unrecorded(reading, playback->unrecorded);
        doubts_note(doubts, DOUBT_UNRECORDED_RESULTS, playback->unrecorded_tally);
    }
    if (playback->guess && !reading->has_passed)
        doubts_note(doubts, DOUBT_UNRECORDED_RESULTS, playback->guess);
    if (playback->dropped)
        doubts_note(doubts, DOUBT_UNRECORDED_RESULTS, playback->dropped);
}

Playback playback_end(const Recording *recording, const Session *session, Symbols *symbols, int status,
                      Doubts *doubts) {
    PlaybackReader reading = {results_at(recording->block), .symbols = symbols, .own = {.globs = session->own_globs},
                              .has_passed = !status};
    Playback playback = {.recorded = reading.results.header.result_count};
    size_t length = playback_tally_length(&reading.results);
    OWNED char *path = session_path(session, PLAYBACK_TALLY_FILE);
    void *block = file_map(path, length);
    if (!block) {
        doubts_note(doubts, DOUBT_LOST_CALLS, "the tally of the results that were played back is gone");
        return playback;
    }
    reading.tally = playback_tally_at(block, &reading.results);
    read_tally(&reading, &playback, doubts);
    own_code_forget(&reading.own);
    munmap(block, length);
    return playback;
}

void playback_say(const Playback *playback, const Recording *recording, int status) {
    say("results were played back, not computed: %" PRIu64 " of the %" PRIu64 " in %s", playback->played,
        playback->recorded, recording->trace);
    if (playback->played == playback->recorded && results_at(recording->block).header.is_capped)
        say("the run got to where the recording had reached --max-results, and had no results after that");
    if (status && playback->explanation)
        say("%s", playback->explanation);
}

void playback_free(Playback *playback) {
    free(playback->skipped);
    free(playback->dropped);
    free(playback->guess);
    free(playback->unrecorded_tally);
    free(playback->unrecorded);
    free(playback->explanation);
    *playback = (Playback){0};
}
