#include "tool/sweep/second_run.h"

#include "core/common/clock.h"
#include "core/common/heap.h"
#include "tool/runner/marked_reads.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* With other values a loop may never end. One that a zero had ended at once shows its difference long before. */
enum { LIMIT_FACTOR = 4, LIMIT_SECONDS = 20 };

/* The key of how a run ended, among those of its lines. Its amount is 1 if the run passed. */
enum { ENDING = 1 };

typedef struct {
    uint64_t key, amount;
    char *place;
} LineCalls;

/* A run's LineCalls, in the order of their first calls. */
typedef Index Behaviour;

typedef struct {
    const Run *first;
    char *const *argv;
    WorkingFolder *folder;
    Problem obstacle; /* Why the program could not be run again. */
    bool was_interrupted;
} Inquiry;

/* Printing a tensor takes other kernels for other values, so those calls are left out. */
static void add_call(Behaviour *behaviour, Trace *trace, const TraceCall *row) {
    const ApiCall *api = row->call.variant->call;
    if ((!api->work && api->call_class != CLASS_ALLOC) || trace_place(trace, row->stack)->is_for_printing)
        return;
    uint64_t key = trace_place(trace, row->stack)->lead_line;
    LineCalls *line = index_object(behaviour, key, sizeof *line);
    if (!line->place)
        *line = (LineCalls){.key = key, .place = trace_lead_text(trace, row->stack)};
    line->amount += hash_word(hash_word(1, api->id), api->call_class == CLASS_ALLOC ? arg_size(&row->call) : 0);
}

static void add_calls(Behaviour *behaviour, Trace *trace) {
    trace_seek(trace, 0);
    for (TraceCall row; trace_next_call(trace, &row);)
        add_call(behaviour, trace, &row);
}

static bool observe(const Run *run, Behaviour *behaviour, Problem *problem) {
    Trace *trace = trace_open(run->options.trace->path, problem);
    if (!trace)
        return false;
    add_calls(behaviour, trace);
    trace_close(trace);
    *(LineCalls *)index_object(behaviour, ENDING, sizeof(LineCalls)) =
        (LineCalls){.key = ENDING, .amount = !run->end.status && !run->end.timed_out};
    return true;
}

static void end_line(void *line) {
    free(((LineCalls *)line)->place);
}

uint64_t second_run_hash_calls(Trace *trace) {
    Behaviour behaviour = {0};
    uint64_t hash = 0;
    add_calls(&behaviour, trace);
    FOR_EACH_OBJECT (const LineCalls, line, &behaviour)
        hash += hash_word(line->key, line->amount);
    index_free_objects(&behaviour, end_line);
    return hash;
}

static RunOptions options_for(const Inquiry *inquiry, BlankFilling filling, int nothing) {
    RunOptions options = inquiry->first->options;
    options.filling = filling;
    options.folder = inquiry->folder;
    options.trace = NULL;
    options.steps = NULL;
    options.claim = CLAIM_NOTHING;
    options.is_quiet = options.records_privately = options.supervision.ends_tree = true;
    options.supervision.input = options.supervision.output = options.supervision.errors = nothing;
    options.supervision.time_limit_ns =
        LIMIT_FACTOR * inquiry->first->end.duration_ns + LIMIT_SECONDS * (uint64_t)SECOND;
    return options;
}

/* Without a private view, a further run would write over what the first one wrote. */
static bool leaves_files_safe(Inquiry *inquiry) {
    const WorkingFolder *folder = inquiry->folder;
    OWNED char *names = folder->mode == FOLDER_WATCHED ? folder_state_changes(&folder->before, folder->path) : NULL;
    return !names || PROBLEM(&inquiry->obstacle, "it writes %s, and this system refuses a private view", names);
}

static bool run_again(Inquiry *inquiry, BlankFilling filling, Behaviour *behaviour) {
    Run run;
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    RunOptions options = options_for(inquiry, filling, nothing);
    bool has_run = run_begin(&run, &options, &inquiry->obstacle) && leaves_files_safe(inquiry);
    if (has_run) {
        run_execute(&run, inquiry->argv);
        inquiry->was_interrupted = run.end.was_interrupted;
        has_run = run.has_trace && !run.end.was_interrupted ? observe(&run, behaviour, &inquiry->obstacle)
                                                            : PROBLEM(&inquiry->obstacle, "it left no trace");
    }
    run_end(&run);
    close(nothing);
    return has_run;
}

static uint64_t amount_at(const Behaviour *behaviour, uint64_t key) {
    const LineCalls *line = index_find_object(behaviour, key);
    return line ? line->amount : 0;
}

/* Each is a pair of runs. A line at which the runs with zeros differ from each other is left to chance, or to timing.
 */
static const LineCalls *find_difference(const Behaviour *const zeros[2], const Behaviour *const others[2]) {
    const LineCalls *found = NULL;
    for (size_t side = 0; side < 2; side++) {
        FOR_EACH_OBJECT (const LineCalls, line, (side ? others : zeros)[0]) {
            uint64_t usual = amount_at(zeros[0], line->key);
            bool differs = usual == amount_at(zeros[1], line->key) && usual != amount_at(others[0], line->key) &&
                           usual != amount_at(others[1], line->key);
            if (differs && (!found || found->key == ENDING))
                found = line;
        }
    }
    return found;
}

#define PAIR(one, other) ((const Behaviour *const[]){one, other})

static bool are_alike(const Behaviour *one, const Behaviour *other) {
    return !find_difference(PAIR(one, one), PAIR(other, other));
}

enum { FIRST, SECOND_RUN, ZEROS, MORE_ZEROS, MORE_OTHERS, RUN_COUNT };

/* False if it cannot tell. A difference has to show twice, and between runs that start from the same files. */
static bool compare(Inquiry *inquiry, Behaviour runs[RUN_COUNT], const LineCalls **difference) {
    if (!observe(inquiry->first, &runs[FIRST], &inquiry->obstacle) ||
        !run_again(inquiry, FILLING_OTHER, &runs[SECOND_RUN]))
        return false;
    if (are_alike(&runs[FIRST], &runs[SECOND_RUN]))
        return true;
    if (!run_again(inquiry, FILLING_ZEROS, &runs[ZEROS]))
        return false;
    if (!amount_at(&runs[ZEROS], ENDING))
        return PROBLEM(&inquiry->obstacle, "it then fails even with the same values");
    if (are_alike(&runs[ZEROS], &runs[SECOND_RUN]))
        return true;
    bool repeats = are_alike(&runs[FIRST], &runs[ZEROS]);
    if ((!repeats && !run_again(inquiry, FILLING_ZEROS, &runs[MORE_ZEROS])) ||
        !run_again(inquiry, FILLING_OTHER, &runs[MORE_OTHERS]))
        return false;
    *difference = find_difference(PAIR(&runs[ZEROS], &runs[repeats ? FIRST : MORE_ZEROS]),
                                  PAIR(&runs[SECOND_RUN], &runs[MORE_OTHERS]));
    return true;
}

static char *consequence_of(const Inquiry *inquiry, const LineCalls *difference) {
    if (!difference)
        return heap_format("cufault cannot run it again to see whether that matters, since %s", inquiry->obstacle.text);
    if (!difference->place)
        return heap_copy("with other values in their place it fails, or does not end");
    return heap_format("with other values in their place it makes other calls at %s", difference->place);
}

bool second_run_find_doubt(Run *first, char *const *argv, WorkingFolder *folder) {
    if (!first->session->values.marked_reads || first->end.status)
        return true;
    say("the program runs again with other values in their place, to see whether its calls depend on them");
    Inquiry inquiry = {.first = first, .argv = argv, .folder = folder};
    Behaviour runs[RUN_COUNT] = {0};
    const LineCalls *difference = NULL;
    if (!compare(&inquiry, runs, &difference) || difference) {
        OWNED char *reads = marked_reads_text(first->session);
        OWNED char *consequence = consequence_of(&inquiry, difference);
        OWNED char *detail = heap_format("%s; %s; %s", reads, consequence, marked_reads_remedy(first->session));
        doubts_note(&first->doubts, DOUBT_NOT_COMPUTED, detail);
    }
    for (size_t i = 0; i < RUN_COUNT; i++)
        index_free_objects(&runs[i], end_line);
    return !inquiry.was_interrupted;
}
