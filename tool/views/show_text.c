#include "core/common/colour.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "tool/views/call_text.h"
#include "tool/views/labelled.h"
#include "tool/views/machine_text.h"
#include "tool/views/show.h"

#include <inttypes.h>

#define INDENT "          "

typedef struct {
    FILE *out;
    const ShowOptions *options;
    Listing listing;
    bool names_processes;
} Page;

static void print_heading(Page *page, Trace *trace) {
    enum { MOST_PROCESSES = 20 };
    for (int64_t run = 0; (run = trace_next_run(trace, run));) {
        Facts facts = {0};
        trace_facts(trace, run, &facts);
        print_run(page->out, &facts);
        facts_free(&facts);
        fputc('\n', page->out);
    }
    uint64_t count = 0;
    for (TraceProcess process = {0}; trace_next_process(trace, &process);)
        count++;
    page->names_processes = count > 1;
    if (!page->names_processes)
        return;
    TraceProcess process = {0};
    for (int shown = 0; shown < MOST_PROCESSES && trace_next_process(trace, &process); shown++) {
        OWNED char *rank = process.rank < 0 ? heap_copy("") : heap_format(", rank %" PRId64, process.rank);
        print_labelled(page->out, "process", "%" PRId64 "%s%s: %.200s", process.pid, rank,
                       process.is_fork ? ", forked" : "", process.command);
    }
    if (count > MOST_PROCESSES)
        fprintf(page->out, INDENT "and %" PRIu64 " more\n", count - MOST_PROCESSES);
    fputc('\n', page->out);
}

static void print_stack(const Page *page, const Stack *stack) {
    if (stack->count > 1)
        print_frames(page->out, stack, page->options->all_stacks ? FRAMES_ALL : FRAMES_FOLDED, INDENT "  ");
}

static void print_row(Page *page) {
    FILE *out = page->out;
    Listing *listing = &page->listing;
    const TraceCall *row = &listing->row;
    if (row->dropped_before)
        fprintf(out, INDENT "... %" PRIu64 " dropped\n", row->dropped_before);
    fprintf(out, "%7" PRIu64 " %3" PRIu64 ".%06" PRIu64 " ", row->seq, row->start_ns / 1000000000,
            row->start_ns / 1000 % 1000000);
    if (page->names_processes && listing->rank >= 0)
        fprintf(out, "rank %" PRId64 "/", listing->rank);
    else if (page->names_processes)
        fprintf(out, "%" PRId64 "/", listing->pid);
    fprintf(out, "t%" PRId64 " ", listing->thread.number);
    print_call(out, &row->call);
    fputs(" = ", out);
    if (row->finished) {
        bool has_failed = listing->has_failed;
        fputs(has_failed ? colour(out, trace_call_injected(row) ? TINT_DOUBTFUL : TINT_BAD) : "", out);
        print_result(out, row->result);
        fputs(has_failed ? colour(out, TINT_PLAIN) : "", out);
        fprintf(out, " <%s>", duration_rounded(row->duration_ns).text);
    } else {
        fputs("? <unfinished>", out);
    }
    const Place *place = trace_place(listing->trace, row->stack);
    if (place->depth)
        fprintf(out, " %s %s", place_preposition(place), place->text);
    fputc('\n', out);
    if (row->kernel)
        print_labelled(out, INDENT "kernel", "%.200s", trace_text(listing->trace, row->kernel));
    if (row->remark)
        print_remark(out, row, INDENT);
    if (page->options->all_stacks || !row->finished || listing->has_failed)
        print_stack(page, trace_stack(listing->trace, row->stack));
}

static void print_totals(FILE *out, const Totals *totals, const char *name) {
    fprintf(out, "%10" PRIu64 " %8" PRIu64 " %8" PRIu64 " %10s  %s\n", totals->calls, totals->failed, totals->injected,
            duration_rounded(totals->duration_ns).text, name);
}

static void print_summary(const Page *page) {
    const Listing *listing = &page->listing;
    bool printed[API_CALL_COUNT] = {0};
    fprintf(page->out, "%10s %8s %8s %10s  %s\n", "calls", "failed", "injected", "time", "function");
    for (;;) {
        const Totals *most = NULL;
        for (const Totals *totals = listing->totals_of; totals < listing->totals_of + API_CALL_COUNT; totals++)
            if (totals->calls && !printed[totals - listing->totals_of] && (!most || totals->calls > most->calls))
                most = totals;
        if (!most)
            break;
        printed[most - listing->totals_of] = true;
        print_totals(page->out, most, api_calls[most - listing->totals_of].name);
    }
    print_totals(page->out, &listing->totals, "in all");
    if (listing->totals.unfinished)
        fprintf(page->out, "\n%" PRIu64 " never returned; see them with --failures\n", listing->totals.unfinished);
    LineSurvey lines = {0};
    for (int64_t id = 0; !lines.has_lines_or_python && (id = trace_next_stack(listing->trace, id));)
        line_survey_add(&lines, trace_stack(listing->trace, id));
    if (line_survey_wants_lines(&lines))
        fputs("\nThe program has no line tables. Build it with -g to see files and lines.\n", page->out);
}

void show_text(FILE *out, Trace *trace, const ShowOptions *options) {
    OWNED Page *page = heap_zeroed(sizeof *page);
    Problem problem;
    page->out = out;
    page->options = options;
    print_heading(page, trace);
    listing_begin(&page->listing, trace, &options->filter);
    while (listing_next(&page->listing) && !ferror(out))
        if (!options->only_summary)
            print_row(page);
    if (page->listing.totals.calls && !options->only_summary)
        fputc('\n', out);
    if (trace_check(trace, &problem))
        print_summary(page);
}
