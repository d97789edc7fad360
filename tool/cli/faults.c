#include "tool/cli/faults.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "tool/cli/commands.h"
#include "tool/views/lua_export.h"

#include <inttypes.h>

const Option lua_option = {"--lua", "-e", "LUA", "run this Lua text as a script"};
const Option fail_option = {"--fail", NULL, "CALL:ERROR[:NTH[-LAST]]",
                            "fail one call, or a run of them (default: the first)"};
const Option from_trace_option = {"--from-trace", NULL, "TRACE", "make the failures of a recorded run happen again"};
const Option only_option = {"--only", NULL, "SEQ[,SEQ...]", "take only these failures of the trace"};
const Option platform_option = {"--platform", NULL, "NAME",
                                "behave as wsl2, jetson, vgpu or mig does, or as a Lua file says"};
const Option set_option = {"--set", NULL, "NAME=VALUE", "give a script's parameter a value"};
const Option unsafe_option = {"--allow-unsafe", NULL, NULL, "let scripts run programs, write files and load bytecode"};

Placements placements_or_refuse(const Arguments *arguments, const char *trace_path) {
    OWNED uint64_t *only = NULL;
    size_t count = 0;
    for (const Argument *item = arguments->items; item < arguments->items + arguments->count; item++) {
        OWNED char *list = item->option == &only_option ? heap_copy(item->value) : NULL;
        for (char *rest = list; rest;)
            if (!parse_count(strsep(&rest, ","), &APPEND(only, count)))
                refuse("--only must be the numbers of calls, such as 18 or 18,23, not '%s'", item->value);
    }
    say_doubts_of_trace(trace_path);
    Trace *trace = trace_or_refuse(trace_path);
    trace_claim_as_own(trace, own_globs_or_refuse(arguments));
    Placements found;
    Problem problem;
    if (!placements_find(trace, only, count, &found, &problem))
        refuse("%s", problem.text);
    trace_close(trace);
    return found;
}

void doubt_left_over(const Placements *found, Doubts *doubts) {
    OWNED char *detail = heap_format("%" PRIu64 " got no rule, of which there can be %d; choose among them with --only",
                                     found->left_over, MAX_PLACEMENTS);
    if (found->left_over)
        doubts_note(doubts, DOUBT_NOT_PLACED, detail);
}

/* Each is a script of its own, named for its call, so that the report says which were placed. */
static void add_from_trace(Plan *plan, const Placements *found, const Placement *placement) {
    TextBuffer buffer;
    FILE *out = text_buffer_begin(&buffer);
    if (placement)
        lua_export_rule(out, placement);
    else
        lua_export_limit(out, found);
    OWNED char *text = text_buffer_end(&buffer);
    OWNED char *name = heap_format("call %" PRIu64 " of the trace", placement ? placement->seq : found->limit_seq);
    plan_add(plan, PLAN_SHORTHAND, name, text);
}

static void add_trace(Plan *plan, const Arguments *arguments, const char *path, Doubts *doubts) {
    Placements found = placements_or_refuse(arguments, path);
    if (found.limit_failures) {
        say("call %" PRIu64 " of the trace ran out of memory on a full card, so the device is limited to %s",
            found.limit_seq, size_rounded(found.device_limit).text);
        add_from_trace(plan, &found, NULL);
    }
    for (size_t i = 0; i < found.count; i++)
        add_from_trace(plan, &found, &found.placements[i]);
    print_left_out(stderr, &found, "cufault: ");
    doubt_left_over(&found, doubts);
    placements_free(&found);
}

static void add_parameter(Plan *plan, const char *setting) {
    const char *equals = strchr(setting, '=');
    if (!equals || equals == setting)
        refuse("--set must be NAME=VALUE, not '%s'", setting);
    OWNED char *name = heap_format("%.*s", (int)(equals - setting), setting);
    plan_add(plan, PLAN_PARAMETER, name, equals + 1);
}

static void add_lua(Plan *plan, const char *lua, unsigned number) {
    OWNED char *name = number == 1 ? heap_copy("-e") : heap_format("-e(%u)", number);
    plan_add(plan, PLAN_SCRIPT, name, lua);
}

Plan plan_or_refuse(const Arguments *arguments, Doubts *doubts) {
    Plan plan = {0};
    Problem problem;
    unsigned inline_count = 0;
    const char *platform = argument(arguments, &platform_option);
    bool operands_are_scripts = arguments->command->operands_are_scripts;
    /* First, so that a script's limit replaces the platform's. */
    if (platform && !plan_add_file(&plan, PLAN_PLATFORM, platform, &problem))
        refuse("%s", problem.text);
    if (argument(arguments, &only_option) && !argument(arguments, &from_trace_option))
        refuse("--only chooses among the failures of --from-trace TRACE, which is missing");
    for (const Argument *item = arguments->items; item < arguments->items + arguments->count; item++) {
        if (item->option == &lua_option)
            add_lua(&plan, item->value, ++inline_count);
        if (item->option == &from_trace_option)
            add_trace(&plan, arguments, item->value, doubts);
        if (item->option == &set_option)
            add_parameter(&plan, item->value);
        if (item->option == &unsafe_option)
            plan_add(&plan, PLAN_UNSAFE, "", "");
        if ((item->option == &fail_option && !plan_add_shorthand(&plan, item->value, &problem)) ||
            (!item->option && operands_are_scripts && !plan_add_file(&plan, PLAN_SCRIPT, item->value, &problem)))
            refuse("%s", problem.text);
    }
    plan_add_standard_folders(&plan);
    return plan;
}
