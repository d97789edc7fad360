#include "tool/replay/shrink.h"
#include "core/store/writer.h"
#include "tool/cli/replaying.h"

static const Option failure_option = {"--failure", NULL, "SEQ",
                                      "keep this failure (default: the first that is not a query)"};

static int shrink_trace(const Arguments *arguments) {
    Shrinking shrinking = {.input = argument(arguments, NULL),
                           .output = argument(arguments, &out_option),
                           .replaces = argument(arguments, &force_option),
                           .failure = argument_count(arguments, &failure_option, INT64_MAX)};
    Problem problem;
    if (!shrinking.output)
        refuse("shrink needs -o OUT, the trace to write");
    refuse_same_file(shrinking.input, shrinking.output);
    if (!writer_check_path(shrinking.output, shrinking.replaces, &problem))
        refuse("%s", problem.text);
    Replaying replaying;
    replaying_begin(&replaying, arguments);
    scripting_refuse_expectations(&replaying.scripting, "shrink makes many replays of parts of the trace");
    say_doubts_of_trace(shrinking.input);
    shrinking.repeat = replaying.repeat;
    shrinking.run = replaying.run;
    shrinking.settings = replaying.settings;
    /* A platform goes by how full the card is, so something has to take the place of the allocations that go. */
    if (argument(arguments, &platform_option) && !argument(arguments, &pressure_option)) {
        if (!replaying.machine.is_simulated && !strcmp(facts_text(&replaying.machine.facts, FACT_PLATFORM), "wsl2"))
            refuse("with --platform, shrink fills the card, which under WSL2 can crash Windows; choose a --pressure");
        shrinking.settings.pressure = PRESSURE_BALLAST;
    }
    int status = shrink(&shrinking, replaying.trace);
    replaying_end(&replaying);
    return status;
}

const Command shrink_command = {.name = "shrink",
                                .usage = "TRACE -o OUT [OPTION...]",
                                .summary = "Cut a trace down to the few calls that one failure needs.",
                                .example = "run.db -o small.db",
                                .options = (const Option *const[]){&out_option, &force_option, &failure_option,
                                                                   &driver_option, REPLAY_OPTIONS, NULL},
                                .operand = "a trace",
                                .fewest_operands = 1,
                                .most_operands = 1,
                                .run = shrink_trace};
