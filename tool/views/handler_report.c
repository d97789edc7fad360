#include "tool/views/handler_report.h"

#include "core/common/colour.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/text.h"

#include <string.h>
#include <sys/param.h>

enum { MOST_REASONS = 4, LONGEST_REASON = 200, OUTCOME_WIDTH = 9 };

typedef struct {
    FILE *out;
    Index said;
} Reasons;

static void add_reason(Reasons *reasons, const char *same, const char *text) {
    uint64_t key = hash_text_without_numbers(1, same);
    if (index_get(&reasons->said, key) || reasons->said.count == MOST_REASONS)
        return;
    fprintf(reasons->out, "%s%.*s", reasons->said.count ? "\n" : "", (int)MIN(strcspn(text, "\n"), LONGEST_REASON),
            text);
    index_put(&reasons->said, key, true);
}

static void add_blame(Reasons *reasons, const Meeting *meeting) {
    const SweepCase *item = meeting->item;
    bool is_mistake = meeting->encounter->part == PART_MISTAKE && *item->message;
    OWNED char *text = is_mistake ? heap_format("raises %s", item->message)
                                  : heap_format("%s: %s", verdict_names[item->verdict], item->cause);
    add_reason(reasons, text, text);
}

static void add_escape(Reasons *reasons, const Meeting *meeting) {
    const char *form = meeting->encounter->form;
    const char *detail = strstr(form, " (");
    const char *place = meeting->item->cause_place;
    int place_length = (int)MIN(strcspn(place, " "), (size_t)meeting->item->cause_lead_length);
    OWNED char *text = NULL;
    if (meeting->encounter->part == PART_RAISED)
        text = heap_format("raises %s again, from %.*s; its test should accept that too", form, place_length, place);
    else
        text = heap_format("misses %s from %.*s; catch %.*s too", form, place_length, place,
                           (int)(detail ? (size_t)(detail - form) : strlen(form)), form);
    add_reason(reasons, form, text);
}

static void print_faults(FILE *out, const HandlerResult *result) {
    size_t faults = 0;
    size_t left_out = 0;
    size_t gave_up = 0;
    for (const Meeting *meeting = result->meetings; meeting < result->meetings + result->count; meeting++) {
        if (meeting->encounter->part <= PART_MISSED && !meeting->encounter->has_kept)
            continue;
        faults++;
        left_out += meeting->item->leaves_work_out;
        gave_up += meeting->item->status && !meeting->item->has_full_card;
    }
    fprintf(out, "%zu fault%s", faults, text_plural(faults));
    if (left_out)
        fprintf(out, "; after %zu it left work out", left_out);
    if (gave_up && result->outcome == HANDLER_RECOVERED)
        fprintf(out, "; after %zu it gave up", gave_up);
}

static const char *why_not_run(const Sweep *sweep, const HandlerResult *result) {
    if (result->count)
        return "no fault in its block came as far as this clause";
    if (!result->has_allocations)
        return "this run never entered its block, or asked for no GPU memory there";
    return sweep->count && case_is_card(sweep->cases) ? "no card that was tried made it run"
                                                      : "the options chose none of its cases";
}

char *handler_result_text(const Sweep *sweep, const HandlerResult *result) {
    TextBuffer buffer;
    Reasons reasons = {.out = text_buffer_begin(&buffer)};
    for (size_t i = 0; i < result->count; i++)
        if (result->meetings[i].encounter->is_blamed)
            add_blame(&reasons, &result->meetings[i]);
    for (size_t i = 0; i < result->count; i++)
        if (meeting_is_escape(result, &result->meetings[i]))
            add_escape(&reasons, &result->meetings[i]);
    if (result->outcome == HANDLER_UNTESTED)
        fputs("its block asks for memory, but no case got there", reasons.out);
    else if (result->outcome == HANDLER_NOT_RUN)
        fputs(why_not_run(sweep, result), reasons.out);
    else if (result->outcome > HANDLER_UNTESTED)
        print_faults(reasons.out, result);
    index_clear(&reasons.said);
    return text_buffer_end(&buffer);
}

static void print_result(FILE *out, const Sweep *sweep, const HandlerResult *result, int place_width) {
    OWNED char *outcome = heap_copy(handler_outcome_names[result->outcome]);
    OWNED char *place = handler_place(result->handler);
    OWNED char *shown_place = text_escaped(place);
    OWNED char *reasons = handler_result_text(sweep, result);
    Tint tint = result->outcome == HANDLER_RECOVERED ? TINT_GOOD : TINT_PLAIN;
    if (strchr(outcome, '-'))
        *strchr(outcome, '-') = ' ';
    fprintf(out, "  %s%-*s%s  %-*s  ", colour(out, result->outcome <= HANDLER_UNTESTED ? TINT_BAD : tint),
            OUTCOME_WIDTH, outcome, colour(out, TINT_PLAIN), place_width, shown_place);
    for (char *rest = reasons, *line; (line = strsep(&rest, "\n"));) {
        text_print(out, line);
        fprintf(out, "\n%*s", rest ? OUTCOME_WIDTH + place_width + 6 : 0, "");
    }
}

void handler_report(FILE *out, const Sweep *sweep) {
    HandlerResults results = handler_results_find(sweep);
    size_t width = 0;
    for (size_t i = 0; i < results.count; i++) {
        OWNED char *place = handler_place(results.all[i].handler);
        width = MAX(width, strlen(place));
    }
    for (size_t i = 0; i < results.count; i++) {
        fputs(i ? "" : "handlers\n", out);
        print_result(out, sweep, &results.all[i], (int)width);
        fputs(i + 1 == results.count ? "\n" : "", out);
    }
    handler_results_free(&results);
}
