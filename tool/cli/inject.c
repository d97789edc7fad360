#include "core/common/heap.h"
#include "tool/cli/faults.h"
#include "tool/cli/scripting.h"
#include "tool/runner/signals.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_RUNS = 4 };

static const Option from_program_option = {"--from-program", NULL, NULL,
                                           "let the program arm rules itself, through cufault.h or the Python package"};

static void say_who_judges(const Run *run) {
    const Scoreboard *scoreboard = run->scoreboard;
    if (run_can_be_judged(run) && !scoreboard->fired_by_program &&
        !script_result(run->options.script)->expectation_count)
        say("%s; -e 'expect.fired()' makes that a failure",
            scoreboard->armed_by_program ? "the program judges its own rules" : "the program armed no rule");
}

static bool may_be_repeated(const ScriptResult *made) {
    for (size_t i = 0; i < made->rule_count; i++)
        if (made->rules[i]->label.is_nearest)
            return true;
    return false;
}

/* A run that a fault ended has not missed anything: it would only be changed by moving later faults forward. */
static bool deserves_repeat(const Run *run) {
    return run_can_be_judged(run) && !run->end.was_interrupted && run->session->processes &&
           (!run->end.status || !scoreboard_has_fault(run->scoreboard)) && scoreboard_can_come_nearer(run->scoreboard);
}

/* The first run is the user's own, and so what it wrote goes to the folder; but only when no run has to start from
 * there any more. If that fails, the files stay where they can be fetched. */
static bool keep_first_writes(Run *first) {
    Problem problem;
    if (overlay_apply(&first->overlay, &problem))
        return true;
    OWNED char *from = session_path(first->session, "overlay");
    OWNED char *to = heap_format("%s.written", first->session->folder);
    bool is_kept = rename(from, to) == 0;
    say("error: %s%s%s", problem.text, is_kept ? "; what the program wrote is under " : "", is_kept ? to : "");
    return false;
}

/* False, having said why, if the last run stands. */
static bool begin_repeat(Run *repeat, const Run *last, RunOptions options, TraceRequest *request) {
    Problem problem;
    if (!working_folder_is_unchanged(options.folder, "this run did not get to every fault's place, and it"))
        return false;
    request->collector.replaces = true;
    options = with_trace(options, request);
    if (!run_begin(repeat, &options, &problem)) {
        say("error: %s", problem.text);
        run_end(repeat);
        return false;
    }
    say("this run did not get to every fault's place, so the program runs again, with those faults at the nearest "
        "place that it has");
    scoreboard_come_nearer(repeat->scoreboard, last->scoreboard);
    return true;
}

static int run_until_placed(Run *run, RunOptions options, TraceRequest *request, char *const *argv) {
    options.keeps_writes = true;
    begin_or_refuse(run, options, request);
    options.keeps_writes = false;
    signals_hold(); /* Ctrl-C between two runs must not cost what the first has written. */
    int status = run_execute(run, argv);
    Run first = *run;
    for (int runs = 1; runs < MOST_RUNS && deserves_repeat(run); runs++) {
        Run repeat;
        if ((run->is_troubled = !begin_repeat(&repeat, run, options, request)))
            break;
        if (runs > 1)
            run_end(run);
        *run = repeat;
        status = run_execute(run, argv);
    }
    run->is_troubled |= !keep_first_writes(&first);
    if (first.session != run->session)
        run_end(&first);
    signals_release();
    return run->is_troubled ? STATUS_TROUBLE : status;
}

static void take_recorded_cards(const char *path, DriverOptions *driver) {
    Trace *trace = trace_or_refuse(path);
    simulate_as_recorded(trace, driver);
    trace_close(trace);
}

static int inject(const Arguments *arguments) {
    setenv("CUFAULT_SLOT", "0", false); /* For the command that reproduces a sweep's case. */
    DriverOptions driver = driver_options(arguments);
    TraceRequest request = trace_request(arguments, NULL);
    refuse_same_file(argument(arguments, &from_trace_option), request.collector.path);
    Scripting scripting;
    scripting_begin(&scripting, arguments, driver.seed);
    bool program_arms = argument(arguments, &from_program_option);
    if (!scripting.run.plan && !program_arms)
        refuse("inject needs something to inject: a script, a scenario, -e LUA, --fail CALL:ERROR, --from-trace TRACE, "
               "--platform NAME or --from-program");
    scripting.needs_rules = !program_arms;
    if (argument(arguments, &from_trace_option))
        take_recorded_cards(argument(arguments, &from_trace_option), &driver);
    Machine machine = machine_or_refuse(&driver);
    Run run;
    RunOptions options = scripting.run;
    options.machine = &machine;
    options.plan = &scripting.plan;
    options.program_arms = program_arms;
    Input input = {.kind = INPUT_OTHER};
    WorkingFolder folder = {.mode = FOLDER_IN_PLACE};
    if (may_be_repeated(script_result(scripting.script))) {
        input = input_or_refuse();
        folder.mode = argument(arguments, &in_place_option) ? FOLDER_IN_PLACE : FOLDER_UNTRIED;
    }
    options.folder = &folder;
    options.input = &input;
    int status = run_until_placed(&run, options, &request, arguments->program);
    if (request.collector.path)
        say_trace_written(&run);
    status = scripting_judge(&scripting, &run, status);
    scripting_report(&scripting, &run);
    if (program_arms)
        say_who_judges(&run);
    input_close(&input);
    run_end(&run);
    working_folder_end(&folder);
    machine_free(&machine);
    scripting_end(&scripting);
    trace_request_free(&request);
    return status;
}

const Command inject_command = {
    .name = "inject",
    .usage = "[SCRIPT.lua|SCENARIO...] [-e LUA] [--fail CALL:ERROR[:NTH[-LAST]]] [OPTION...] -- CMD...",
    .summary = "Run a program with faults, and say which fired and which expectations held.",
    .example = "--fail cuMemSetAccess:NOT_READY:3 -- ./server",
    .options =
        (const Option *const[]){&fail_option, &lua_option, &from_trace_option, &driver_option, &output_option,
                                HEADING("other sources of faults"), &only_option, &in_place_option,
                                &from_program_option, PLATFORM_OPTIONS, &unsafe_option, SERVER_OPTIONS, TRACE_OPTIONS,
                                SIMULATOR_OPTIONS, &sim_compute_option, &sim_results_option, NULL},
    .operand = "a script",
    .operands_are_scripts = true,
    .most_operands = SIZE_MAX,
    .program = RUNS_PROGRAM,
    .run = inject};
