#include "core/common/heap.h"
#include "tool/cli/commands.h"
#include "tool/views/diff_report.h"

static int compare(const Arguments *arguments) {
    Trace *traces[2] = {0};
    Problem problem;
    for (const Argument *item = arguments->items; item < arguments->items + arguments->count; item++)
        if (!item->option)
            traces[traces[0] != NULL] = trace_or_refuse(item->value);
    OWNED Diff *diff = heap_zeroed(sizeof *diff);
    if (!diff_traces(traces, diff, &problem))
        refuse("%s", problem.text);
    (argument(arguments, &json_option) ? diff_report_json : diff_report_text)(stdout, traces, diff);
    trace_close(traces[0]);
    trace_close(traces[1]);
    return diff->differences ? STATUS_FINDING : 0;
}

const Command diff_command = {.name = "diff",
                              .usage = "A B [--json]",
                              .summary = "Compare two traces of one program, and show where they first differ.",
                              .example = "run.passed.db run.db",
                              .options = (const Option *const[]){&json_option, NULL},
                              .operand = "two traces",
                              .fewest_operands = 2,
                              .most_operands = 2,
                              .run = compare};
