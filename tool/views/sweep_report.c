#include "tool/views/sweep_report.h"

#include "core/common/colour.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "tool/analysis/card_ranges.h"
#include "tool/analysis/case_groups.h"
#include "tool/analysis/like_sites.h"
#include "tool/views/doubt_report.h"
#include "tool/views/handler_report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_GROUPS = 20, MOST_UNHANDLED_LINES = 5, LONGEST_LINE = 200 };

static void print_line(FILE *out, const char *opening, const char *text) {
    OWNED char *line = heap_format("%.*s", LONGEST_LINE, text);
    OWNED char *escaped = text_escaped(line);
    if (*text)
        fprintf(out, "  %s%s%s\n", opening, escaped, strlen(text) > LONGEST_LINE ? "..." : "");
}

static bool has_namesake(const Sweep *sweep, const char *file) {
    for (size_t i = 0; i < sweep->count; i++)
        if (strcmp(sweep->cases[i].own_file, file) != 0 &&
            !strcmp(text_file_name(sweep->cases[i].own_file), text_file_name(file)))
            return true;
    return false;
}

static void print_command(FILE *out, const char *label, const char *masked, const char *runnable) {
    const char *chosen = out == stdout && runnable ? runnable : masked;
    OWNED char *command = chosen ? text_escaped_lines(chosen, strlen(chosen)) : NULL;
    if (command && *command)
        fprintf(out, "  %s: %s\n", label, command);
}

static void print_commands(FILE *out, const SweepCase *item) {
    print_command(out, "reproduce", item->reproduce, item->runnable);
    print_command(out, "debug", item->debug, item->runnable_debug);
}

static void print_tests(FILE *out, const CaseGroup *group) {
    Index tests = {0};
    const SweepCase *first = NULL;
    for (size_t i = group->count; i-- > 0;)
        if (case_has_test(group->cases[i]))
            index_put(&tests, hash_text(1, (first = group->cases[i])->test), true);
    OWNED char *others = heap_format(", and %zu more", tests.count - 1);
    OWNED char *line = first ? heap_format("%s%s", first->test, tests.count > 1 ? others : "") : heap_copy("");
    print_line(out, "in the test ", line);
    index_clear(&tests);
}

static int by_lines(const void *a, const void *b) {
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static void print_unhandled(FILE *out, const CaseGroup *group) {
    OWNED char **lines = NULL;
    size_t count = 0;
    Index seen = {0};
    for (size_t i = 0; i < group->count; i++) {
        const SweepCase *item = group->cases[i];
        OWNED char *lead = heap_format("%.*s", item->cause_lead_length, item->cause_place);
        if (!index_get(&seen, hash_text(1, lead)))
            APPEND(lines, count) = heap_copy(lead);
        index_put(&seen, hash_text(1, lead), true);
    }
    index_clear(&seen);
    if (lines)
        qsort(lines, count, sizeof *lines, by_lines);
    fprintf(out, "%zu line%s no handler; if the program may die there, add --allow-unhandled\n", count,
            count == 1 ? " has" : "s have");
    for (size_t i = 0; i < count; i++) {
        if (i < MOST_UNHANDLED_LINES)
            print_line(out, "", lines[i]);
        free(lines[i]);
    }
    if (count > MOST_UNHANDLED_LINES)
        fprintf(out, "  and %zu more, which --json and --junit list\n", count - MOST_UNHANDLED_LINES);
    print_commands(out, group->cases[0]);
}

/* A run that passed has no words that show its fault, but its trace does. */
static void print_group(FILE *out, const Sweep *sweep, const CaseGroup *group) {
    const SweepCase *first = group->cases[0];
    OWNED char *heading = case_group_heading(group);
    text_print(out, heading);
    fputc('\n', out);
    /* Where a program has crashed is not known, and may be far from the fault. */
    bool is_at_fault =
        first->verdict == VERDICT_CRASH && !case_is_card(first) && !strcmp(first->place, first->cause_place);
    print_line(out, is_at_fault ? "after a fault in " : "", first->cause_place);
    if (case_blames_own_file(first) && has_namesake(sweep, first->own_file))
        print_line(out, "in ", first->own_file);
    print_tests(out, group);
    if (!strstr(first->cause, first->message))
        print_line(out, "| ", first->message);
    if (((first->verdict == VERDICT_LEAK && !case_is_card(first)) || case_ignores_added_fault(first)) &&
        strcmp(first->place, first->cause_place) != 0)
        print_line(out, "after a fault in ", first->place);
    if (!*first->message || first->verdict == VERDICT_MISUSE)
        print_line(out, "trace: ", first->trace);
    print_commands(out, first);
}

void sweep_report_groups(FILE *out, const Sweep *sweep, size_t most) {
    CaseGroups groups = case_groups_find(sweep);
    size_t others = groups.count - (groups.count && case_has_no_handler(groups.all[groups.count - 1].cases[0]));
    for (size_t i = 0; i < MIN(others, most); i++)
        print_group(out, sweep, &groups.all[i]);
    if (others > most)
        fprintf(out, "and %zu more reason%s, which --json and --junit list\n", others - most,
                text_plural(others - most));
    if (others < groups.count)
        print_unhandled(out, &groups.all[others]);
    if (groups.count)
        fputc('\n', out);
    case_groups_free(&groups);
}

static void print_range(FILE *out, const CardRange *range) {
    static const char *const outcomes[CARD_OUTCOME_COUNT] = {[CARD_PASSES] = "passes",
                                                             [CARD_SKIPS_WORK] = "passes, but leaves work out",
                                                             [CARD_GIVES_UP] = "gives up in order",
                                                             [CARD_BREAKS] = "breaks: ",
                                                             [CARD_UNKNOWN] = "is not known: "};
    OWNED char *sizes = range->from == range->to
                            ? heap_format("%" PRIu64 " MiB", range->to / MiB)
                            : heap_format("%" PRIu64 " to %" PRIu64 " MiB", range->from / MiB, range->to / MiB);
    fprintf(out, "%24s  %s%s%s\n", sizes, outcomes[range->outcome],
            verdict_is_good(range->verdict) ? "" : verdict_names[range->verdict],
            range->has_gaps ? " (at the sizes that were tried)" : "");
}

void sweep_report_ranges(FILE *out, const Sweep *sweep) {
    size_t count;
    OWNED CardRange *ranges = card_ranges_find(sweep, &count);
    const SweepCase *smallest = card_smallest_passing(sweep);
    if (!count)
        return;
    OWNED char *card = text_escaped(facts_text(&sweep->facts, FACT_CONTEXTS_CARD));
    if (card_needed(sweep))
        fprintf(out,
                "it needs a whole card of %" PRIu64 " MiB, of which contexts and code take %" PRIu64 " MiB on the %s\n",
                card_needed(sweep) / MiB, facts_number(&sweep->facts, FACT_CONTEXTS_BYTES) / MiB, card);
    fprintf(out, "%24s  %s\n", "on a card of", "the program");
    for (size_t i = 0; i < count; i++)
        print_range(out, &ranges[i]);
    if (smallest)
        fprintf(out, "the smallest card that passes has %" PRIu64 " MiB, beside what contexts and code take\n",
                smallest->limit / MiB);
    else
        fputs("no card that was tried passes\n", out);
}

void sweep_report_reach(FILE *out, const Sweep *sweep) {
    SweepCounts counts = sweep_count(sweep);
    size_t faults = sweep->count - counts.reach[CASE_NO_FAULT];
    if (!faults)
        return;
    fprintf(out, "%zu fault%s tried: %zu reached your code", faults, text_plural(faults), counts.reach[CASE_REACHED]);
    if (counts.reach[CASE_ABSORBED])
        fprintf(out, ", a library absorbed %zu", counts.reach[CASE_ABSORBED]);
    if (counts.reach[CASE_REACH_UNKNOWN])
        fprintf(out, ", and of %zu that is unknown", counts.reach[CASE_REACH_UNKNOWN]);
    fputc('\n', out);
}

static uint64_t row_of(const LikeSites *sites, const SweepCase *item) {
    uint64_t key = hash_text(hash_text(hash_text(item->is_deferred, item->call), item->error), item->place);
    return hash_text(key, like_sites_caller(sites, item));
}

typedef struct {
    const SweepCase *first;
    size_t counts[VERDICT_COUNT];
} Row;

static int print_counts(FILE *out, const size_t counts[VERDICT_COUNT]) {
    int width = 0;
    for (CaseVerdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
        if (!counts[verdict])
            continue;
        width += fprintf(out, "%s", width ? ", " : "");
        Tint tint = verdict == VERDICT_RECOVERED ? TINT_GOOD : TINT_PLAIN;
        fputs(colour(out, verdict_is_bad(verdict) ? TINT_BAD : tint), out);
        width += fprintf(out, "%zu %s", counts[verdict], verdict_names[verdict]);
        fputs(colour(out, TINT_PLAIN), out);
    }
    return width;
}

static void print_table(FILE *out, const Sweep *sweep) {
    enum { VERDICTS_WIDTH = 26 };
    LikeSites sites = like_sites_find(sweep);
    OWNED Row *rows = NULL;
    size_t count = 0;
    Index places = {0};
    for (size_t i = 0; i < sweep->count; i++) {
        uint64_t row = row_of(&sites, &sweep->cases[i]);
        if (!rows || !index_get(&places, row)) {
            APPEND(rows, count) = (Row){.first = &sweep->cases[i]};
            index_put(&places, row, count);
        }
        rows[index_get(&places, row) - 1].counts[sweep->cases[i].verdict]++;
    }
    index_clear(&places);
    if (count)
        fprintf(out, "%-*s %-20s %-14s %s\n", VERDICTS_WIDTH, "verdicts", "call", "error", "call site");
    for (size_t i = 0; i < count; i++) {
        int width = print_counts(out, rows[i].counts);
        OWNED char *rest =
            heap_format("%*s %-20s %-14s %s%s%s", width < VERDICTS_WIDTH ? VERDICTS_WIDTH - width : 0, "",
                        rows[i].first->call, rows[i].first->error, rows[i].first->place,
                        like_sites_caller(&sites, rows[i].first), rows[i].first->is_deferred ? ", deferred" : "");
        text_print(out, rest);
        fputc('\n', out);
    }
    like_sites_free(&sites);
}

/* The group of lines without a handler says so by itself. */
static bool may_allow_unhandled(const Sweep *sweep) {
    bool would_help = false;
    for (const SweepCase *item = sweep->cases; item && item < sweep->cases + sweep->count; item++) {
        if (case_fails_sweep(item) && case_has_no_handler(item))
            return false;
        would_help |= case_fails_sweep(item) && (item->ending == ENDING_UNHANDLED || item->ending == ENDING_GAVE_UP);
    }
    return would_help;
}

void sweep_report_totals(FILE *out, const Sweep *sweep) {
    SweepCounts all = sweep_count(sweep);
    const size_t *counts = all.verdicts;
    CaseGroups groups = case_groups_find(sweep);
    fprintf(out, "%zu case%s%s", sweep->count, text_plural(sweep->count), sweep->count ? ": " : "");
    print_counts(out, counts);
    if (groups.count)
        fprintf(out, ", for %zu reason%s", groups.count, text_plural(groups.count));
    case_groups_free(&groups);
    if (all.gave_up)
        fprintf(out, "; %zu of the recovered gave up in order", all.gave_up);
    if (all.left_work_out)
        fprintf(out, "; %zu left work out", all.left_work_out);
    if (may_allow_unhandled(sweep))
        fputs("; --allow-unhandled lets a program give up", out);
    if (all.accepted)
        fprintf(out, "; %zu accepted", all.accepted);
    uint64_t missing = sweep_missing_cases(sweep);
    if (missing)
        fprintf(out, "; %" PRIu64 " more of the sweep's cases %s in no shard here", missing,
                missing == 1 ? "is" : "are");
    else if (facts_number(&sweep->facts, FACT_UNFINISHED))
        fputs("; the sweep is unfinished", out);
    else if (sweep_doubts_clean_run(sweep))
        fputs("; but the clean run is in doubt", out);
    else if (sweep_lacks_handler(sweep))
        fputs("; no handler ran, so nothing was tested", out);
    else if (!sweep_has_passed(sweep) && !sweep->count)
        fputs("; no call site matched, so nothing was tested", out);
    else if (!sweep_has_passed(sweep) && counts[VERDICT_NOT_REACHED] == sweep->count)
        fputs("; no fault was delivered, so nothing was tested", out);
}

static void print_playback(FILE *out, const Sweep *sweep) {
    const SweepCase *first = NULL;
    size_t count = 0;
    for (const SweepCase *item = sweep->cases + sweep->count; item-- != sweep->cases;) {
        if (*case_unrecorded(item)) {
            first = item;
            count++;
        }
    }
    fputs("results were played back, not computed", out);
    if (first)
        fprintf(out, "; %zu case%s passed with some that were not recorded:", count, text_plural(count));
    fputc('\n', out);
    if (first)
        print_line(out, "", first->message);
}

static void print_report(FILE *out, const Sweep *sweep, bool has_table) {
    Doubts doubts = {0};
    doubts_from_facts(&doubts, &sweep->facts, 1);
    print_doubts(out, &doubts, "the clean run");
    doubts_free(&doubts);
    handler_report(out, sweep);
    sweep_report_groups(out, sweep, MOST_GROUPS);
    if (has_table)
        print_table(out, sweep);
    if (sweep->count && facts_number(&sweep->facts, FACT_PLAYED_RESULTS))
        print_playback(out, sweep);
    sweep_report_ranges(out, sweep);
    OWNED char *untried = text_escaped(facts_text(&sweep->facts, FACT_UNTRIED));
    if (*untried && sweep_has_passed(sweep))
        fprintf(out, "not tried: %s\n", untried);
    sweep_report_reach(out, sweep);
    sweep_report_totals(out, sweep);
    fputc('\n', out);
}

void sweep_report_text(FILE *out, const Sweep *sweep) {
    print_report(out, sweep, false);
}

void sweep_report_with_sites(FILE *out, const Sweep *sweep) {
    print_report(out, sweep, true);
}

void sweep_report_list(FILE *out, const Sweep *sweep) {
    LikeSites sites = like_sites_find(sweep);
    for (size_t i = 0; i < sweep->count; i++) {
        OWNED char *title = case_title(&sweep->cases[i], like_sites_caller(&sites, &sweep->cases[i]));
        OWNED char *escaped = text_escaped(title);
        fprintf(out, "%5" PRId64 " %s\n", sweep->cases[i].number, escaped);
    }
    like_sites_free(&sites);
    fprintf(out, "%zu case%s, which should take about %s\n", sweep->count, text_plural(sweep->count),
            duration_rounded(facts_number(&sweep->facts, FACT_ESTIMATE_NS)).text);
}
