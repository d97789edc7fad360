#include "tool/cli/commands.h"
#include "tool/cli/faults.h"
#include "tool/cli/output.h"
#include "tool/views/c_export.h"
#include "tool/views/lua_export.h"
#include "tool/views/perfetto.h"

static const Option format_option = {
    "--format", NULL, "c|lua|perfetto",
    "write a C program that makes the calls, a script of the failures, or JSON for Perfetto"};
static const Option file_option = {"--output", "-o", "FILE", "write to this file (default: standard output)"};

static void export_whole(FILE *out, const Arguments *arguments, bool (*export)(FILE *, Trace *, Problem *)) {
    Problem problem;
    if (argument(arguments, &only_option))
        refuse("--only is for --format lua; for a trace with one failure, use cufault shrink --failure first");
    Trace *trace = trace_or_refuse(argument(arguments, NULL));
    trace_claim_as_own(trace, own_globs_or_refuse(arguments));
    if (!export(out, trace, &problem))
        refuse("%s", problem.text);
    trace_close(trace);
    say_doubts_of_trace(argument(arguments, NULL));
}

static void export_lua(FILE *out, const Arguments *arguments) {
    Placements found = placements_or_refuse(arguments, argument(arguments, NULL));
    Doubts doubts = {0};
    lua_export(out, &found);
    doubt_left_over(&found, &doubts);
    if (doubts.count)
        doubt_say(doubts.items, CLAIM_NOTHING, 0, NULL);
    doubts_free(&doubts);
    placements_free(&found);
}

static int export_trace(const Arguments *arguments) {
    enum { FORMAT_C, FORMAT_LUA, FORMAT_PERFETTO };
    static const char *const formats[] = {[FORMAT_C] = "c", [FORMAT_LUA] = "lua", [FORMAT_PERFETTO] = "perfetto", NULL};
    const char *path = argument(arguments, &file_option);
    if (!argument(arguments, &format_option))
        refuse("export needs --format c, lua or perfetto");
    int format = choose("--format", argument(arguments, &format_option), formats);
    FILE *draft = output_begin(arguments, path);
    if (format == FORMAT_LUA)
        export_lua(draft, arguments);
    else
        export_whole(draft, arguments, format == FORMAT_C ? c_export : perfetto_export);
    output_end(draft, path);
    return 0;
}

const Command export_command = {
    .name = "export",
    .usage = "--format c|lua|perfetto TRACE [-o FILE]",
    .summary = "Write a trace in another form.",
    .example = "--format c small.db -o repro.c",
    .options = (const Option *const[]){&format_option, &file_option, &force_option, &only_option, &own_option, NULL},
    .operand = "a trace",
    .fewest_operands = 1,
    .most_operands = 1,
    .run = export_trace};
