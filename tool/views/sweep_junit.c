#include "core/common/clock.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/text.h"
#include "tool/analysis/case_groups.h"
#include "tool/views/handler_report.h"
#include "tool/views/markup.h"
#include "tool/views/sweep_report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* With no line and no number of its own in it, so that a CI system can follow the case through edits. */
static char *lasting_name(const SweepCase *item) {
    if (case_is_card(item))
        return case_title(item, "");
    bool has_own = *item->own_function;
    const char *file = text_file_name(has_own ? item->own_file : item->file);
    OWNED char *depth = item->depth > 1 ? heap_format(", as fault %" PRId64, item->depth) : heap_copy("");
    OWNED char *fault = case_fault_text(item);
    OWNED char *rank = case_rank_text(item);
    return heap_format("%s in %s%s%s%s%s, call %" PRId64 "%s%s%s", fault, has_own ? item->own_function : item->function,
                       *file ? " (" : "", file, *file ? ")" : "", item->place + item->lead_length, item->nth, rank,
                       item->has_full_card ? CASE_FULL_CARD : "", depth);
}

typedef struct {
    const SweepCase *item;
    char *name;
} Named;

static const char *class_of(const SweepCase *item) {
    if (case_is_card(item))
        return "memory";
    return case_has_test(item) ? item->test : item->call;
}

static int by_class_and_name(const Named *left, const Named *right) {
    int order = strcmp(class_of(left->item), class_of(right->item));
    return order ? order : strcmp(left->name, right->name);
}

/* Lines keep their order when they move. */
static int by_name_and_lines(const void *a, const void *b) {
    const Named *left = a;
    const Named *right = b;
    int order = by_class_and_name(left, right);
    if (!order)
        order = strverscmp(left->item->folded_stack, right->item->folded_stack);
    return order ? order : strverscmp(left->item->stack, right->item->stack);
}

/* By case number. Those that would be the same are counted off. */
static Index name_cases(const Sweep *sweep) {
    Index names = {0};
    OWNED Named *all = heap_resize(NULL, sweep->count + 1, sizeof *all);
    for (size_t i = 0; i < sweep->count; i++)
        all[i] = (Named){&sweep->cases[i], lasting_name(&sweep->cases[i])};
    qsort(all, sweep->count, sizeof *all, by_name_and_lines);
    for (size_t i = 0, rank = 1; i < sweep->count; i++) {
        rank = i && !by_class_and_name(&all[i], &all[i - 1]) ? rank + 1 : 1;
        char *name = rank > 1 ? heap_format("%s, site %zu", all[i].name, rank) : heap_copy(all[i].name);
        index_put(&names, (uint64_t)all[i].item->number, (uintptr_t)name);
    }
    for (size_t i = 0; i < sweep->count; i++)
        free(all[i].name);
    return names;
}

static void print_failure(FILE *out, const SweepCase *item, const CaseGroup *group) {
    OWNED char *heading = case_group_heading(group);
    OWNED char *message = heap_format("%s%s%s", heading, *item->cause_place ? ", at " : "", item->cause_place);
    OWNED char *body =
        heap_format("%s%s%s\n%strace: %s\nreproduce: %s\n%s%s", item->reason, *item->message ? "\n| " : "",
                    item->message, item->folded_stack, item->trace, item->reproduce,
                    item->debug && *item->debug ? "debug: " : "", item->debug ? item->debug : "");
    fputs("<failure", out);
    print_attribute(out, "type", verdict_names[item->verdict]);
    print_attribute(out, "message", message);
    fputc('>', out);
    print_markup(out, body);
    fputs("</failure><system-out>", out);
    print_markup(out, item->output);
    fputs("</system-out>", out);
}

/* `group` is NULL unless the case fails the sweep. */
static void print_case(FILE *out, const Index *names, const SweepCase *item, const CaseGroup *group) {
    fputs("    <testcase", out);
    print_attribute(out, "classname", class_of(item));
    print_attribute(out, "name", index_find_object(names, (uint64_t)item->number));
    if (item->own_line || item->line) {
        print_attribute(out, "file", item->own_line ? item->own_file : item->file);
        fprintf(out, " line=\"%" PRId64 "\"", item->own_line ? item->own_line : item->line);
    }
    fprintf(out, " time=\"%.3f\">", (double)item->duration_ns / SECOND);
    if (group) {
        print_failure(out, item, group);
    } else if (!verdict_is_good(item->verdict)) {
        OWNED char *message = heap_format("%s%s: %s", item->is_accepted ? "accepted " : "",
                                          verdict_names[item->verdict], item->reason ? item->reason : "");
        fputs("<skipped", out);
        print_attribute(out, "message", message);
        fputs("/>", out);
    }
    fputs("</testcase>\n", out);
}

/* One whose bad cases have all been accepted is skipped, as they are. */
static bool handler_fails(const HandlerResult *result) {
    bool fails = result->outcome == HANDLER_UNTESTED;
    for (size_t i = 0; i < result->count && result->outcome < HANDLER_UNTESTED; i++)
        fails |= case_fails_sweep(result->meetings[i].item);
    return fails;
}

static bool handler_passes(const HandlerResult *result) {
    return result->outcome == HANDLER_RECOVERED || result->outcome == HANDLER_GAVE_UP;
}

/* Several in one function are counted off by their lines. */
static void print_handler(FILE *out, const Sweep *sweep, const HandlerResults *results, const HandlerResult *result) {
    const Handler *handler = result->handler;
    size_t rank = 1;
    for (size_t i = 0; i < results->count; i++) {
        const Handler *other = results->all[i].handler;
        rank += other->line < handler->line && !strcmp(other->file, handler->file) &&
                !strcmp(other->function, handler->function);
    }
    OWNED char *name = heap_format("handler %zu in %s (%s)", rank, handler->function, text_file_name(handler->file));
    OWNED char *reason = handler_result_text(sweep, result);
    OWNED char *message = heap_format("%s: %s", handler_outcome_names[result->outcome], reason);
    fputs("    <testcase classname=\"handlers\"", out);
    print_attribute(out, "name", name);
    print_attribute(out, "file", handler->file);
    fprintf(out, " line=\"%" PRId64 "\">", handler->line);
    if (handler_passes(result)) {
        print_element(out, "system-out", message);
    } else {
        fputs(handler_fails(result) ? "<failure" : "<skipped", out);
        if (handler_fails(result))
            print_attribute(out, "type", handler_outcome_names[result->outcome]);
        print_attribute(out, "message", message);
        fputs("/>", out);
    }
    fputs("</testcase>\n", out);
}

/* The handlers come first. A group is no test of its own, and its cases come next, and together. */
static void print_cases(FILE *out, const Sweep *sweep, const HandlerResults *handlers) {
    Index names = name_cases(sweep);
    CaseGroups groups = case_groups_find(sweep);
    for (size_t i = 0; i < groups.count; i++) {
        const SweepCase *first = groups.all[i].cases[0];
        OWNED char *heading = case_group_heading(&groups.all[i]);
        OWNED char *name = heap_format("group %zu", i + 1);
        OWNED char *value =
            heap_format("%s\n%s\n| %s\nreproduce: %s", heading, first->cause_place, first->message, first->reproduce);
        fputs(i ? "      <property" : "    <properties>\n      <property", out);
        print_attribute(out, "name", name);
        print_attribute(out, "value", value);
        fputs(i + 1 < groups.count ? "/>\n" : "/>\n    </properties>\n", out);
    }
    for (size_t i = 0; i < handlers->count; i++)
        print_handler(out, sweep, handlers, &handlers->all[i]);
    for (const CaseGroup *group = groups.all; group && group < groups.all + groups.count; group++)
        for (size_t i = 0; i < group->count; i++)
            print_case(out, &names, group->cases[i], group);
    for (size_t i = 0; i < sweep->count; i++)
        if (!case_fails_sweep(&sweep->cases[i]))
            print_case(out, &names, &sweep->cases[i], NULL);
    case_groups_free(&groups);
    index_free_objects(&names, NULL);
}

#define JUNIT_CLOSING "  </testsuite>\n</testsuites>\n"

static void print_opening(FILE *out, const char *command) {
    OWNED char *name = heap_format(JUNIT_NAME "%.200s", command);
    fputs(JUNIT_OPENING, out);
    print_attribute(out, "name", name);
}

static void print_error(FILE *out, const char *message) {
    fputs("    <testcase classname=\"cufault\" name=\"the sweep\"><error", out);
    print_attribute(out, "message", message);
    fputs("/></testcase>\n", out);
}

/* A sweep that fails with no bad case must not look green. */
static void print_suite(FILE *out, const Sweep *sweep) {
    size_t failures = 0;
    size_t recovered = 0;
    for (size_t i = 0; i < sweep->count; i++) {
        failures += case_fails_sweep(&sweep->cases[i]);
        if (verdict_is_good(sweep->cases[i].verdict))
            recovered++;
    }
    HandlerResults handlers = handler_results_find(sweep);
    for (size_t i = 0; i < handlers.count; i++) {
        failures += handler_fails(&handlers.all[i]);
        recovered += handler_passes(&handlers.all[i]);
    }
    size_t tests = sweep->count + handlers.count;
    bool is_empty_handed = !failures && !sweep_has_passed(sweep);
    print_opening(out, facts_text(&sweep->facts, FACT_COMMAND));
    fprintf(out, " tests=\"%zu\" failures=\"%zu\" errors=\"%d\" skipped=\"%zu\">\n", tests + is_empty_handed, failures,
            is_empty_handed, tests - failures - recovered);
    print_cases(out, sweep, &handlers);
    handler_results_free(&handlers);
    if (is_empty_handed)
        print_error(
            out,
            "it was stopped, a shard is missing, no fault was delivered, no handler ran, or the clean run is in doubt");
    fputs(JUNIT_CLOSING, out);
}

static bool close_report(FILE *out, const char *path, Problem *problem) {
    bool is_written = out && !ferror(out);
    return (out && fclose(out) == 0 && is_written) || PROBLEM(problem, "cannot write %s: %s", path, strerror(errno));
}

bool sweep_write_junit(const char *path, const Sweep *sweep, Problem *problem) {
    FILE *out = fopen(path, "we");
    if (out)
        print_suite(out, sweep);
    return close_report(out, path, problem);
}

bool sweep_write_junit_error(const char *path, const char *command, const char *message, Problem *problem) {
    FILE *out = fopen(path, "we");
    if (out) {
        print_opening(out, command);
        fputs(" tests=\"1\" failures=\"0\" errors=\"1\" skipped=\"0\">\n", out);
        print_error(out, message);
        fputs(JUNIT_CLOSING, out);
    }
    return close_report(out, path, problem);
}
