#include "tool/cli/faults.h"
#include "tool/cli/repeat.h"

static const Option repeat_option = {"--repeat", NULL, "N",
                                     "run up to N times, and keep a failing trace and a passing one"};
static const Option until_option = {"--until", NULL, "bad-exit|CALL:ERROR",
                                    "with --repeat, count a run as failing if it has this (default: bad-exit)"};

static const Option kernel_args_option = {"--kernel-args", NULL, NULL,
                                          "also note which allocations each launch's parameters point into"};
static const Option results_option = {"--results", NULL, NULL,
                                      "also keep the data that the GPU gives back, for --sim-results"};
static const Option max_results_option = {"--max-results", NULL, "SIZE",
                                          "keep at most this much of that data, before compression (default: 256M)"};

static uint64_t results_cap_or_refuse(const Arguments *arguments, const CollectorOptions *trace) {
    uint64_t cap = argument_size(arguments, &max_results_option, 4 * KiB);
    if (!argument(arguments, &results_option) && cap)
        refuse("--max-results needs --results");
    if (!argument(arguments, &results_option))
        return 0;
    if (cap > RESULTS_LARGEST_CAP)
        refuse("--max-results can be at most %s", size_exact(RESULTS_LARGEST_CAP).text);
    if (trace->max_size)
        refuse("--max-size cannot hold with --results; --keep-last limits the calls, and --max-results the rest");
    return cap ? cap : RESULTS_DEFAULT_CAP;
}

static int record(const Arguments *arguments) {
    DriverOptions driver = driver_options(arguments);
    TraceRequest request = trace_request(arguments, "cufault.db");
    request.collector.results_cap = results_cap_or_refuse(arguments, &request.collector);
    uint64_t repeat = argument_count(arguments, &repeat_option, UINT32_MAX);
    if (argument(arguments, &until_option) && !repeat)
        refuse("--until needs --repeat N, the most runs to make");
    Hunt hunt = repeat ? hunt_or_refuse(argument(arguments, &until_option), repeat, &request) : (Hunt){0};
    Scripting scripting;
    scripting_begin(&scripting, arguments, driver.seed);
    Machine machine = machine_or_refuse(&driver);
    if (request.collector.results_cap && machine.is_simulated)
        refuse("--results needs a real GPU, since the simulator computes none");
    scripting.run.machine = &machine;
    scripting.run.notes_kernel_arguments = argument(arguments, &kernel_args_option);
    int status;
    if (repeat) {
        status = hunt_run(&hunt, &scripting, arguments->program);
    } else {
        Run run;
        begin_or_refuse(&run, scripting.run, &request);
        status = run_execute(&run, arguments->program);
        say_trace_written(&run);
        status = scripting_judge(&scripting, &run, status);
        scripting_report(&scripting, &run);
        run_end(&run);
    }
    scripting_end(&scripting);
    machine_free(&machine);
    trace_request_free(&request);
    return status;
}

const Command record_command = {
    .name = "record",
    .usage = "[-o TRACE] [OPTION...] -- CMD...",
    .summary = "Run a program and write its CUDA calls to a trace (default: cufault.db).",
    .example = "-o run.db -- python train.py",
    .options = (const Option *const[]){&output_option, &driver_option, TRACE_OPTIONS, &kernel_args_option,
                                       &results_option, &max_results_option, HEADING("rare failures"), &repeat_option,
                                       &until_option, SERVER_OPTIONS, PLATFORM_OPTIONS, SIMULATOR_OPTIONS,
                                       &sim_compute_option, &sim_results_option, NULL},
    .program = RUNS_PROGRAM,
    .run = record};
