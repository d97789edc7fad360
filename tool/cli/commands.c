#include "tool/cli/commands.h"

#include "core/common/claims.h"
#include "core/common/clock.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/numbers.h"
#include "core/common/secrets.h"
#include "core/common/text.h"
#include "core/session/process.h"
#include "core/store/writer.h"
#include "tool/views/sweep_report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

const Option driver_option = {"--driver", NULL, "auto|real|sim",
                              "use the real GPU or the simulator (default: CUFAULT_DRIVER, or auto)"};
const Option sim_card_option = {"--sim-card", NULL, "NAME",
                                "simulate this card, such as T4, 4090 or H100, whose contexts take memory"};
const Option sim_memory_option = {"--sim-memory", NULL, "SIZE",
                                  "give each simulated GPU this much memory (default: 16G, or as in the trace)"};
const Option sim_devices_option = {"--sim-devices", NULL, "N",
                                   "simulate this many GPUs (default: 1, or as in the trace)"};
const Option sim_results_option = {"--sim-results", NULL, "TRACE",
                                   "run on the simulator, and play back what record --results kept there"};
const Option sim_compute_option = {"--sim-compute", NULL, "cheap|all|none",
                                   "which of PyTorch's operators the simulator computes on the CPU (default: cheap)"};
const Option seed_option = {"--seed", NULL, "N",
                            "seed whatever is left to chance (default: a new one each time; 1 in a sweep)"};
const Option output_option = {"--output", "-o", "TRACE",
                              "write the trace to this file; %p, %h and %r become the pid, host and rank"};
const Option out_option = {"--output", "-o", "OUT", "write the result to this file"};
const Option force_option = {"--force", NULL, NULL, "replace the output file if it exists"};
const Option stacks_option = {"--stacks", NULL, "all|none",
                              "keep whole stacks for all calls or for none (default: for allocations and failures)"};
const Option own_option = {"--own", NULL, "GLOB", "count these files as your own code, though they are installed"};
const Option max_size_option = {"--max-size", NULL, "SIZE",
                                "keep the trace under this size; near it, only failures are added"};
const Option keep_last_option = {"--keep-last", NULL, "N",
                                 "keep only the last N calls, those around failures and peaks, and what they need"};
const Option json_option = {"--json", NULL, NULL, "print one JSON object"};

const Option junit_option = {"--junit", NULL, "FILE", "write a sweep's results as JUnit XML too"};
const Option write_accepted_option = {"--write-accepted", NULL, "FILE",
                                      "write every bad case of a sweep to a file for --accept"};
const Option ready_option = {"--ready", NULL, "CMD", "start faults once this shell command succeeds"};
const Option drive_option = {"--drive", NULL, "CMD",
                             "then run this shell command, take its status, and stop the server"};

const Option in_place_option = {"--in-place", NULL, NULL,
                                "let every run change the working folder, and not a private view of it"};

const Option allow_exit_option = {"--allow-exit", NULL, "N[,...]", "a run may give up with this exit status"};

static uint64_t seed(const Arguments *arguments) {
    const char *given = argument(arguments, &seed_option);
    uint64_t number = hash_word(clock_ns(CLOCK_REALTIME), (uint64_t)getpid()) % 1000000000;
    if (given && !parse_count(given, &number))
        refuse("--seed must be a whole number, not '%s'", given);
    return number;
}

static SimCompute sim_compute(const Arguments *arguments) {
    static const char *const choices[] = {"cheap", "all", "none", NULL};
    static const SimCompute meanings[] = {COMPUTE_CHEAP, COMPUTE_ALL, COMPUTE_NONE};
    const char *given = argument(arguments, &sim_compute_option);
    if (given && argument(arguments, &sim_results_option))
        refuse("--sim-results plays results back in place of computing them, so it cannot go with --sim-compute");
    return argument(arguments, &sim_results_option) ? COMPUTE_OFF : meanings[choose("--sim-compute", given, choices)];
}

static const KnownCard *sim_card(const Arguments *arguments) {
    const char *name = argument(arguments, &sim_card_option);
    if (!name || known_card_find(name))
        return name ? known_card_find(name) : NULL;
    TextBuffer buffer;
    FILE *out = text_buffer_begin(&buffer);
    for (size_t i = 0; i < known_card_count; i++)
        fprintf(out, "%s%s", i ? ", " : "", known_cards[i].name);
    refuse("--sim-card knows %s, and not '%s'; for another size, add --sim-memory", text_buffer_end(&buffer), name);
}

DriverOptions driver_options(const Arguments *arguments) {
    static const char *const choices[] = {[DRIVER_AUTO] = "auto", [DRIVER_REAL] = "real", [DRIVER_SIM] = "sim", NULL};
    const char *given = argument(arguments, &driver_option);
    const char *inherited = getenv("CUFAULT_DRIVER");
    const char *results = argument(arguments, &sim_results_option);
    if (results && given && !strcmp(given, choices[DRIVER_REAL]))
        refuse("--sim-results plays results back on the simulator, so it cannot go with --driver real");
    refuse_same_file(results, argument(arguments, &output_option));
    return (DriverOptions){
        .choice = given ? choose("--driver", given, choices)
                        : choose("CUFAULT_DRIVER", inherited && *inherited ? inherited : NULL, choices),
        .sim_memory = argument_size(arguments, &sim_memory_option, 2 * MiB),
        .sim_devices = (uint32_t)argument_count(arguments, &sim_devices_option, SESSION_MAX_DEVICES),
        .seed = seed(arguments),
        .card = sim_card(arguments),
        .has_fixed_sim_memory = argument(arguments, &sim_memory_option) || argument(arguments, &sim_card_option),
        .sim_compute = sim_compute(arguments),
        .sim_results = results};
}

static Recording recording_or_refuse(DriverOptions *options) {
    Recording recording;
    Problem problem;
    Trace *trace = trace_or_refuse(options->sim_results);
    simulate_as_recorded(trace, options);
    bool is_loaded = recording_load(&recording, trace, options->sim_results, &problem);
    trace_close(trace);
    if (!is_loaded)
        refuse("%s", problem.text);
    options->choice = DRIVER_SIM;
    return recording;
}

Machine machine_or_refuse(const DriverOptions *options) {
    Machine machine;
    Problem problem;
    DriverOptions chosen = *options;
    Recording recording = options->sim_results ? recording_or_refuse(&chosen) : (Recording){0};
    if (!machine_choose(&machine, &chosen, &problem))
        refuse("%s", problem.text);
    if (!machine.is_simulated && options->card)
        refuse("--sim-card is for the simulator, and this run would get the whole of a real GPU; add --driver sim");
    if (!machine.is_simulated && options->has_fixed_sim_memory)
        say("warning: --sim-memory is for the simulator, and this run gets the whole of a real GPU");
    machine.recording = recording;
    machine.compute = machine.is_simulated ? options->sim_compute : COMPUTE_OFF;
    return machine;
}

Input input_or_refuse(void) {
    Input input;
    Problem problem;
    if (!input_open(&input, &problem))
        refuse("%s", problem.text);
    return input;
}

Trace *trace_or_refuse(const char *path) {
    Problem problem;
    Trace *trace = trace_open(path, &problem);
    if (!trace)
        refuse("%s", problem.text);
    return trace;
}

const char *own_globs_or_refuse(const Arguments *arguments) {
    static char globs[SESSION_OWN_GLOB_BYTES];
    size_t used = 0;
    for (const Argument *item = arguments->items; item < arguments->items + arguments->count; item++) {
        if (item->option != &own_option)
            continue;
        int length = (int)strlen(item->value);
        while (length && item->value[length - 1] == '/')
            length--;
        if (!length || strchr(item->value, '\n'))
            refuse("--own must be a glob on one line for a file or a folder, such as vllm or '*/libmine.so*'");
        used += (size_t)snprintf(globs + used, sizeof globs - used, "%s%.*s", used ? "\n" : "", length, item->value);
        if (used >= sizeof globs)
            refuse("the globs of --own may have %zu characters in all", sizeof globs - 1);
    }
    return globs;
}

void say_doubts_of_trace(const char *path) {
    Doubts doubts = {0};
    Trace *trace = trace_or_refuse(path);
    trace_doubts(trace, &doubts);
    for (size_t i = 0; i < doubts.count; i++)
        doubt_say(&doubts.items[i], CLAIM_NOTHING, 0, path);
    doubts_free(&doubts);
    trace_close(trace);
}

void allow_statuses_or_refuse(const Arguments *arguments, bool allowed[256]) {
    for (const Argument *item = arguments->items; item < arguments->items + arguments->count; item++) {
        OWNED char *statuses = item->option == &allow_exit_option ? heap_copy(item->value) : NULL;
        for (char *rest = statuses; rest;) {
            uint64_t status;
            if (!parse_count(strsep(&rest, ","), &status) || status > 255)
                refuse("--allow-exit must be statuses from 0 to 255, not '%s'", item->value);
            allowed[status] = true;
        }
    }
}

int simulate_as_recorded(Trace *trace, DriverOptions *driver) {
    uint64_t memory = 0;
    uint64_t count = 0;
    for (int64_t run = 0; (run = trace_next_run(trace, run));) {
        Facts facts = {0};
        trace_facts(trace, run, &facts);
        memory = MAX(memory, facts_number(&facts, fact_of(FACTS_OF_GPUS, "0.memory")));
        count = MAX(count, MIN(facts_number(&facts, FACT_GPU_COUNT), SESSION_MAX_DEVICES));
        facts_free(&facts);
    }
    if (!driver->sim_memory && !driver->card)
        driver->sim_memory = MIN(memory, 4096 * GiB);
    if (!driver->sim_devices)
        driver->sim_devices = (uint32_t)count;
    return (int)count;
}

void add_calls_or_refuse(CallSet *calls, const Argument *list) {
    OWNED char *selectors = heap_copy(list->value);
    Problem problem;
    for (char *rest = selectors; rest;)
        if (!call_set_add(calls, strsep(&rest, ","), &problem))
            refuse("%s: %s", list->option->name, problem.text);
}

/* What %LETTER stands for, or NULL if it is just text. */
static char *placeholder(char letter) {
    struct utsname system;
    if (letter == 'r' && process_rank() < 0)
        refuse("-o has %%r, but this process has no rank: none of RANK, OMPI_COMM_WORLD_RANK, PMIX_RANK, PMI_RANK and "
               "SLURM_PROCID is set");
    if (letter == 'p' || letter == 'r')
        return heap_format("%d", letter == 'p' ? getpid() : process_rank());
    if (letter == 'h' && uname(&system) == 0)
        return heap_copy(system.nodename);
    return letter == '%' ? heap_copy("%") : NULL;
}

char *expand_path(const char *pattern) {
    char *path = heap_copy("");
    for (; *pattern; pattern++) {
        OWNED char *earlier = path;
        OWNED char *expansion = *pattern == '%' ? placeholder(pattern[1]) : NULL;
        path = expansion ? heap_format("%s%s", earlier, expansion) : heap_format("%s%c", earlier, *pattern);
        if (expansion)
            pattern++;
    }
    return path;
}

void claim_or_refuse(const char *path, bool replaces) {
    Problem problem;
    claim_file(path);
    if (!writer_check_path(path, replaces, &problem))
        refuse("%s", problem.text);
}

TraceRequest trace_request(const Arguments *arguments, const char *default_path) {
    static const char *const policies[] = {
        [STACKS_DEFAULT] = "default", [STACKS_ALL] = "all", [STACKS_NONE] = "none", NULL};
    const char *given = argument(arguments, &output_option);
    const char *pattern = given ? given : default_path;
    TraceRequest request = {
        .collector = {.path = pattern ? expand_path(pattern) : NULL,
                      .replaces = argument(arguments, &force_option) != NULL,
                      .max_size = argument_size(arguments, &max_size_option, COLLECTOR_SMALLEST_MAX_SIZE),
                      .keep_last = argument_count(arguments, &keep_last_option, 1000000000)},
        .stacks = choose("--stacks", argument(arguments, &stacks_option), policies)};
    if (!pattern && request.collector.max_size)
        refuse("--max-size limits a trace, and none is being written; add -o TRACE");
    if (request.collector.max_size && request.collector.keep_last)
        refuse("--max-size keeps the start of a run and --keep-last its end; choose one");
    if (pattern)
        claim_or_refuse(request.collector.path, request.collector.replaces);
    return request;
}

void trace_request_free(TraceRequest *request) {
    free((char *)request->collector.path);
}

RunOptions with_trace(RunOptions options, const TraceRequest *request) {
    if (request && request->collector.path) {
        options.trace = &request->collector;
        options.stacks = request->stacks;
    }
    if (request)
        options.private_keep_last = request->collector.keep_last;
    return options;
}

void begin_or_refuse(Run *run, RunOptions options, const TraceRequest *request) {
    Problem problem;
    options = with_trace(options, request);
    if (!run_begin(run, &options, &problem)) {
        run_end(run);
        refuse("%s", problem.text);
    }
}

void say_trace_written(const Run *run) {
    if (!run->has_trace || (!run_can_be_judged(run) && !run->recorded.calls))
        return;
    const CollectorSummary *summary = &run->recorded;
    OWNED char *failures =
        summary->failures ? heap_format(", %" PRIu64 " of them failed,", summary->failures) : heap_copy("");
    say("recorded %" PRIu64 " call%s%s in %s", summary->calls, text_plural(summary->calls), failures,
        run->options.trace->path);
    if (run->options.trace->results_cap)
        say("the trace holds %" PRIu64 " result%s, with %s of the program's data; redact drops them", summary->results,
            text_plural(summary->results), size_rounded(summary->result_bytes).text);
    if (summary->lacks_lines)
        say("no call site has a file and line; build the program with -g");
}

static bool is_same_file(const char *one, const char *other) {
    struct stat a;
    struct stat b;
    return one && other && stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

void refuse_same_file(const char *input, const char *output) {
    if (is_same_file(input, output))
        refuse("%s is both the input and the output; choose another name with -o", output);
}

static char *folder_of(const char *path) {
    return heap_format("%.*s.", (int)(text_file_name(path) - path), path);
}

static void refuse_same_output(const Arguments *arguments, const Option *option, const char *other) {
    const char *path = argument(arguments, option);
    if (!path || !other)
        return;
    OWNED char *folder = folder_of(path);
    OWNED char *other_folder = folder_of(other);
    if (is_same_file(path, other) ||
        (is_same_file(folder, other_folder) && !strcmp(text_file_name(path), text_file_name(other))))
        refuse("%s %s and %s are the same file; choose another name", option->name, path, other);
}

void refuse_sweep_reports_over(const Arguments *arguments, const char *path) {
    refuse_same_output(arguments, &junit_option, path);
    refuse_same_output(arguments, &write_accepted_option, path);
    refuse_same_output(arguments, &junit_option, argument(arguments, &write_accepted_option));
}

void refuse_foreign_file(const char *path, bool (*is_ours)(const char *path), const char *what) {
    struct stat status;
    if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size && !is_ours(path))
        refuse("%s exists, and is not %s that cufault wrote; choose another name, or delete it", path, what);
}

/* Such as /dev/stdout, which can be written only once, whatever it leads to. */
static const char *junit_file(const Arguments *arguments) {
    const char *path = argument(arguments, &junit_option);
    return path && !text_starts_with(path, "/dev/") ? path : NULL;
}

void write_junit_error(const Arguments *arguments, const char *message) {
    OWNED char *command = arguments->program ? text_shell_command(arguments->program) : heap_copy("merge");
    OWNED char *masked = secrets_masked(command);
    Problem problem;
    if (junit_file(arguments) && !sweep_write_junit_error(junit_file(arguments), masked, message, &problem))
        refuse("%s", problem.text);
}

void begin_sweep_reports(const Arguments *arguments) {
    const char *const paths[] = {junit_file(arguments), argument(arguments, &write_accepted_option)};
    Problem problem;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i] && !writer_check_path(paths[i], true, &problem))
            refuse("%s", problem.text);
    refuse_foreign_file(paths[0], file_is_junit_report, "a JUnit report");
    write_junit_error(arguments, "it did not finish; cufault's own output says why");
    refuse_foreign_file(paths[1], file_is_accept_file, "an accept file");
}
