#include "injector/scenarios.h"
#include "tool/cli/commands.h"

static int list(const Arguments *arguments) {
    (void)arguments;
    scenarios_print(stdout);
    return 0;
}

const Command scenarios_command = {.name = "scenarios",
                                   .usage = "",
                                   .summary = "List the ready-made scripts, which inject takes by name.",
                                   .example = "| less",
                                   .options = (const Option *const[]){NULL},
                                   .run = list};
