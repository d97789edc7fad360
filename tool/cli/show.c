#include "tool/views/show.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "tool/cli/commands.h"
#include "tool/views/sweep_report.h"

static const Option call_option = {"--call", NULL, "CALL",
                                   "show only these calls: a name, glob or @class; several with commas"};
static const Option thread_option = {"--thread", NULL, "THREAD",
                                     "show only this thread: its number, its tid, or a glob on its name"};
static const Option process_option = {"--process", NULL, "PROCESS",
                                      "show only this process: its pid, or a glob on its command line"};
static const Option range_option = {"--range", NULL, "FIRST-LAST",
                                    "show only these call numbers; either end may be left off"};
static const Option failures_option = {"--failures", NULL, NULL, "show only calls that failed or never returned"};
static const Option summary_option = {"--summary", NULL, NULL, "show only the heading and the totals"};
static const Option all_stacks_option = {"--stacks", NULL, NULL,
                                         "show every stack that was recorded, with every frame"};

static void set_range(CallFilter *filter, const char *range) {
    OWNED char *first = heap_copy(range);
    char *last = first;
    strsep(&last, "-");
    last = last ? last : first;
    bool is_valid =
        (*first || *last) && (!*first || parse_count(first, &filter->first_seq)) &&
        (!*last || (parse_count(last, &filter->last_seq) && filter->last_seq && filter->last_seq >= filter->first_seq));
    if (!is_valid)
        refuse("--range must be call numbers, such as 100-200, 100- or 150, not '%s'", range);
}

static int show_sweep(const Arguments *arguments) {
    static Sweep sweep;
    Problem problem;
    for (const Argument *item = arguments->items; item < arguments->items + arguments->count; item++)
        if (item->option && item->option != &json_option)
            refuse("%s is for a trace, and %s holds the results of a sweep", item->option->name,
                   argument(arguments, NULL));
    if (!sweep_read(argument(arguments, NULL), &sweep, &problem))
        refuse("%s", problem.text);
    (argument(arguments, &json_option) ? sweep_report_json : sweep_report_with_sites)(stdout, &sweep);
    sweep_free(&sweep);
    return 0;
}

static int show(const Arguments *arguments) {
    if (file_is_sweep(argument(arguments, NULL)))
        return show_sweep(arguments);
    ShowOptions options = {.filter = {.has_calls = argument(arguments, &call_option),
                                      .only_failures = argument(arguments, &failures_option),
                                      .excuses_routine = !argument(arguments, &json_option),
                                      .thread = argument(arguments, &thread_option),
                                      .process = argument(arguments, &process_option)},
                           .only_summary = argument(arguments, &summary_option),
                           .all_stacks = argument(arguments, &all_stacks_option)};
    for (const Argument *item = arguments->items; item < arguments->items + arguments->count; item++) {
        if (item->option == &call_option)
            add_calls_or_refuse(&options.filter.calls, item);
        if (item->option == &range_option)
            set_range(&options.filter, item->value);
    }
    Trace *trace = trace_or_refuse(argument(arguments, NULL));
    trace_claim_as_own(trace, own_globs_or_refuse(arguments));
    (argument(arguments, &json_option) ? show_json : show_text)(stdout, trace, &options);
    Problem problem;
    fflush(stdout);
    if (!trace_check(trace, &problem))
        refuse("%s", problem.text);
    trace_close(trace);
    return 0;
}

const Command show_command = {.name = "show",
                              .usage = "TRACE [OPTION...]",
                              .summary = "Print a trace: the run, its calls, and their totals. Or a sweep's results.",
                              .example = "run.db --failures",
                              .options = (const Option *const[]){&call_option, &thread_option, &process_option,
                                                                 &range_option, &failures_option, &summary_option,
                                                                 &all_stacks_option, &own_option, &json_option, NULL},
                              .operand = "a trace",
                              .fewest_operands = 1,
                              .most_operands = 1,
                              .run = show};
