/* merge and redact, which are one operation with different settings. */
#include "tool/collector/rewrite.h"
#include "core/common/heap.h"
#include "tool/cli/commands.h"
#include "tool/sweep/accepted.h"
#include "tool/sweep/merge.h"
#include "tool/sweep/redact.h"
#include "tool/views/sweep_report.h"

static int merge_sweeps(const Rewrite *request, const char *junit, const char *accepted) {
    static Sweep merged;
    Problem problem;
    SweepWriter *writer = sweeps_merge(request->inputs, request->input_count, &merged, &problem)
                              ? sweep_create(request->output, request->replaces, &merged, &problem)
                              : NULL;
    sweep_close(writer);
    if (!writer || (junit && !sweep_write_junit(junit, &merged, &problem)) ||
        (accepted && !accepted_write(accepted, &merged, &problem)))
        refuse("%s", problem.text);
    sweep_report_text(stdout, &merged);
    int status = sweep_status(&merged);
    sweep_free(&merged);
    return status;
}

static int redact_sweep(const Rewrite *request) {
    static Sweep sweep;
    Problem problem;
    if (!sweep_read(request->inputs[0], &sweep, &problem))
        refuse("%s", problem.text);
    sweep_redact(&sweep);
    SweepWriter *writer = sweep_create(request->output, request->replaces, &sweep, &problem);
    if (!writer)
        refuse("%s", problem.text);
    sweep_close(writer);
    sweep_free(&sweep);
    return 0;
}

static int rewrite(const Arguments *arguments) {
    OWNED const char **inputs = NULL;
    Rewrite request = {.output = argument(arguments, &out_option),
                       .replaces = argument(arguments, &force_option),
                       .redacts = arguments->command == &redact_command};
    if (!request.output)
        refuse("%s needs -o OUT, the trace to write", arguments->command->name);
    const char *junit = argument(arguments, &junit_option);
    const char *accepted = argument(arguments, &write_accepted_option);
    refuse_sweep_reports_over(arguments, request.output);
    for (const Argument *item = arguments->items; item < arguments->items + arguments->count; item++) {
        if (!item->option) {
            refuse_sweep_reports_over(arguments, item->value);
            refuse_same_file(item->value, request.output);
            APPEND(inputs, request.input_count) = item->value;
        }
    }
    request.inputs = inputs;
    bool is_of_sweeps = inputs && file_is_sweep(inputs[0]);
    if (inputs && !file_is_trace(inputs[0])) /* A first shard that is missing must not leave an old report either. */
        begin_sweep_reports(arguments);
    if (is_of_sweeps)
        return request.redacts ? redact_sweep(&request) : merge_sweeps(&request, junit, accepted);
    if (junit || accepted)
        refuse("%s is for the shards of a sweep, and these are not",
               (junit ? junit_option : write_accepted_option).name);
    Problem problem;
    if (!rewrite_traces(&request, &problem))
        refuse("%s", problem.text);
    for (size_t i = 0; i < request.input_count; i++)
        say_doubts_of_trace(inputs[i]);
    return 0;
}

const Command merge_command = {
    .name = "merge",
    .usage = "-o OUT IN...",
    .summary = "Join traces into one, in the order of their clocks; or the shards of a sweep.",
    .example = "-o job.db rank-*.db",
    .options = (const Option *const[]){&out_option, &force_option, &junit_option, &write_accepted_option, NULL},
    .operand = "the traces to join",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .run = rewrite};

const Command redact_command = {
    .name = "redact",
    .usage = "TRACE -o OUT",
    .summary = "Copy a trace, or a sweep's results, without command lines, paths, names and output.",
    .example = "run.db -o public.db",
    .options = (const Option *const[]){&out_option, &force_option, NULL},
    .operand = "a trace",
    .fewest_operands = 1,
    .most_operands = 1,
    .run = rewrite};
