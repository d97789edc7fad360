#include "tool/views/report/report.h"
#include "core/common/heap.h"
#include "core/common/text.h"
#include "tool/cli/commands.h"
#include "tool/cli/output.h"

static const Option page_option = {"--output", "-o", "FILE.html",
                                   "write the page to this file (default: the trace's name, with .html)"};

static char *page_beside(const char *input) {
    const char *dot = strrchr(text_file_name(input), '.');
    return heap_format("%.*s.html", (int)(dot && !strcmp(dot, ".db") ? (size_t)(dot - input) : strlen(input)), input);
}

static void write_trace_page(FILE *out, const char *input, const char *own_globs) {
    Problem problem;
    Trace *trace = trace_or_refuse(input);
    trace_claim_as_own(trace, own_globs);
    if (!report_trace(out, trace, &problem))
        refuse("%s", problem.text);
    trace_close(trace);
    say_doubts_of_trace(input);
}

static void write_sweep_page(FILE *out, const char *input) {
    static Sweep sweep;
    Problem problem;
    if (!sweep_read(input, &sweep, &problem))
        refuse("%s", problem.text);
    report_sweep(out, &sweep);
    sweep_free(&sweep);
}

static int report(const Arguments *arguments) {
    const char *input = argument(arguments, NULL);
    const char *given = argument(arguments, &page_option);
    OWNED char *path = given ? heap_copy(given) : page_beside(input);
    FILE *draft = output_begin(arguments, path);
    if (!file_is_sweep(input))
        write_trace_page(draft, input, own_globs_or_refuse(arguments));
    else if (argument(arguments, &own_option))
        refuse("--own is for a trace, and %s holds the results of a sweep; give it to the sweep", input);
    else
        write_sweep_page(draft, input);
    output_end(draft, path);
    if (output_is_file(path))
        say("wrote %s", path);
    return 0;
}

const Command report_command = {.name = "report",
                                .usage = "TRACE [-o FILE.html]",
                                .summary = "Write a page to look at, for a trace or a sweep's results.",
                                .example = "run.db -o run.html",
                                .options = (const Option *const[]){&page_option, &force_option, &own_option, NULL},
                                .operand = "a trace",
                                .fewest_operands = 1,
                                .most_operands = 1,
                                .run = report};
