#include "tool/cli/commands.h"

static int repair(const Arguments *arguments) {
    const char *path = argument(arguments, NULL);
    Problem problem;
    RepairOutcome outcome = collector_repair(path, &problem);
    if (outcome == REPAIR_FAILED)
        refuse("%s", problem.text);
    say("%s %s", path, outcome == REPAIR_DONE ? "is finished now" : "needs no repair");
    say_doubts_of_trace(path);
    return 0;
}

const Command repair_command = {.name = "repair",
                                .usage = "TRACE",
                                .summary = "Finish a trace whose recorder was killed, on the machine that recorded it.",
                                .example = "run.db",
                                .options = (const Option *const[]){NULL},
                                .operand = "a trace",
                                .fewest_operands = 1,
                                .most_operands = 1,
                                .run = repair};
