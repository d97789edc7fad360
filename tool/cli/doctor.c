#include "core/common/files.h"
#include "core/common/heap.h"
#include "tool/cli/faults.h"
#include "tool/cli/scripting.h"
#include "tool/runner/inspect.h"
#include "tool/runner/probe.h"
#include "tool/views/labelled.h"
#include "tool/views/machine_text.h"

static void refuse_script(const char *message) {
    refuse("%s", message);
}

/* Fails cuInit for cufault-probe, which reaches it by every route, and looks for the failures in a trace. */
static bool prove_hooking(const Machine *machine) {
    static const char *const routes[ROUTE_COUNT] = {
        [ROUTE_LINKING] = "linking", [ROUTE_DLOPEN] = "dlopen and dlsym", [ROUTE_PROC_ADDRESS] = "cuGetProcAddress"};
    Plan plan = {0};
    OWNED char *rule = heap_format("fail { call = 'cuInit', error = %d, times = math.huge }", PROBE_INJECTED_ERROR);
    plan_add(&plan, PLAN_SCRIPT, "doctor", rule);
    Script *script = script_run(&plan, &(ScriptHost){.fail = refuse_script});
    Run run;
    begin_or_refuse(
        &run,
        (RunOptions){
            .machine = machine, .records_privately = true, .plan = &plan, .script = script, .is_self_test = true},
        NULL);

    Facts facts = {0};
    run_describe(&run, &facts);
    print_machine(stdout, &facts);
    facts_free(&facts);

    OWNED char *probe = installed_path("cufault-probe");
    int missed = run_execute(&run, (char *[]){probe, "exercise", NULL});
    bool probe_ran = missed < 1 << ROUTE_COUNT;
    for (int route = 0; route < ROUTE_COUNT; route++)
        print_labelled(stdout, "hooking", "%s %s",
                       probe_ran && !(missed >> route & 1) ? "works through" : "DOES NOT WORK through", routes[route]);
    bool records = run.recorded.failures && run.recorded.failures == run.scoreboard->tallies[0].fired;
    print_labelled(stdout, "traces", "%s", records ? "work: each injected failure was recorded" : "DO NOT WORK");
    run_end(&run);
    script_free(script);
    plan_free(&plan);
    return !missed && records;
}

typedef struct {
    bool is_simulated, is_blocked, has_obstacles;
} Verdict;

static void print_obstacle(ObstacleKind kind, const char *text, void *context) {
    static const char *const openings[] = {[OBSTACLE_NOTE] = "note",
                                           [OBSTACLE_TO_SIMULATING] = "cannot be simulated",
                                           [OBSTACLE_TO_HOOKING] = "cannot be hooked",
                                           [OBSTACLE_TO_LOADING] = "cannot be loaded"};
    Verdict *verdict = context;
    verdict->has_obstacles = true;
    verdict->is_blocked |= kind == OBSTACLE_TO_SIMULATING ? verdict->is_simulated : kind != OBSTACLE_NOTE;
    print_labelled(stdout, "program", "%s: %s", openings[kind], text);
}

/* True if something is in the program's way. The run is only there for its libraries. */
static bool look_over(const char *program, const Machine *machine) {
    Verdict verdict = {.is_simulated = machine->is_simulated};
    Run run;
    begin_or_refuse(&run, (RunOptions){.machine = machine}, NULL);
    inspect_program(program, run.session, print_obstacle, &verdict);
    run_end(&run);
    if (!verdict.has_obstacles)
        print_labelled(stdout, "program",
                       "nothing in %s or its libraries is in the way; those that it opens later were not looked at",
                       program);
    return verdict.is_blocked;
}

static int doctor(const Arguments *arguments) {
    DriverOptions driver = driver_options(arguments);
    Problem problem;
    int status = 0;
    OWNED char *program = arguments->program ? program_find(arguments->program[0], &status, &problem) : NULL;
    if (status) {
        say("error: %s", problem.text);
        return status;
    }
    Scripting scripting;
    scripting_begin(&scripting, arguments, driver.seed);
    scripting_end(&scripting);
    driver.may_fall_back = true;
    Machine machine = machine_or_refuse(&driver);
    if (*machine.no_gpu.text)
        print_labelled(stdout, "no GPU", "%s", machine.no_gpu.text);
    bool works = prove_hooking(&machine);
    if (argument(arguments, &platform_option))
        print_labelled(stdout, "model", "%s loads, with its parameters", argument(arguments, &platform_option));
    bool is_blocked = program && look_over(program, &machine);
    machine_free(&machine);
    if (!works)
        return STATUS_TROUBLE;
    return is_blocked ? STATUS_FINDING : 0;
}

const Command doctor_command = {
    .name = "doctor",
    .usage = "[OPTION...] [-- CMD...]",
    .summary = "Say what was found here, prove that hooking works, and look a program over.",
    .example = "-- ./server",
    .options = (const Option *const[]){&driver_option, PLATFORM_OPTIONS, SIMULATOR_OPTIONS, NULL},
    .program = MAY_RUN_PROGRAM,
    .run = doctor};
