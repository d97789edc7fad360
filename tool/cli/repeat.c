#include "tool/cli/repeat.h"

#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/store/own_files.h"
#include "core/store/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* run.db becomes run.passed.db. */
static char *passing_path(const char *path) {
    const char *name = text_file_name(path);
    const char *dot = strrchr(name, '.');
    const char *extension = dot && dot != name ? dot : path + strlen(path);
    return heap_format("%.*s.passed%s", (int)(extension - path), path, extension);
}

Hunt hunt_or_refuse(const char *until, uint64_t most_runs, const TraceRequest *request) {
    Hunt hunt = {.most_runs = most_runs, .request = request, .passing_path = passing_path(request->collector.path)};
    Problem problem;
    if (until && strcmp(until, "bad-exit") != 0) {
        const char *colon = strchr(until, ':');
        if (!colon)
            refuse("--until must be bad-exit or CALL:ERROR, such as cuMemSetAccess:NOT_READY, not '%s'", until);
        OWNED char *call = heap_format("%.*s", (int)(colon - until), until);
        if (!call_set_add(&hunt.calls, call, &problem) ||
            !call_set_parse_error(&hunt.calls, colon + 1, &hunt.error, &problem))
            refuse("--until %s: %s", until, problem.text);
    }
    refuse_foreign_file(hunt.passing_path, file_is_trace, "a trace");
    if (!writer_check_path(hunt.passing_path, request->collector.replaces, &problem))
        refuse("%s", problem.text);
    return hunt;
}

static bool has_wanted_failure(const Hunt *hunt, const char *path) {
    Trace *trace = trace_or_refuse(path);
    bool found = false;
    for (TraceCall row; !found && trace_next_call(trace, &row);)
        found = trace_call_failed(&row) && row.result == hunt->error && hunt->calls.has[row.call.variant->call->id];
    trace_close(trace);
    return found;
}

typedef struct {
    uint64_t runs, failing_run, passing_run;
    mode_t failing_mode, passing_mode; /* Of the traces that were there before; or 0. */
    int status;
    bool stops;
} Progress;

static mode_t remove_old_trace(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && unlink(path) == 0 ? status.st_mode & ALLPERMS : 0;
}

static void keep(const char *from, const char *to, mode_t old_mode) {
    if (old_mode)
        chmod(from, old_mode);
    if (rename(from, to) != 0)
        refuse("cannot rename %s to %s: %s", from, to, strerror(errno));
}

static void run_once(const Hunt *hunt, Scripting *scripting, char *const *argv, Progress *progress) {
    TraceRequest request = *hunt->request;
    OWNED char *path = heap_format("%s.%d.partial", request.collector.path, getpid());
    request.collector.path = path;
    Run run;
    RunOptions options = scripting->run;
    options.seed += progress->runs;
    begin_or_refuse(&run, options, &request);
    int status = scripting_judge(scripting, &run, run_execute(&run, argv));
    progress->runs++;
    progress->stops = !run.has_trace || !run_can_be_judged(&run) || run.end.was_interrupted;
    if (!progress->failing_run || !run_can_be_judged(&run))
        progress->status = status;
    /* A run that had to be stopped is kept as the failing one: it may have hung. */
    bool failed = progress->stops || (hunt->error ? has_wanted_failure(hunt, path) : status != 0);
    uint64_t *first = failed ? &progress->failing_run : &progress->passing_run;
    if (run.has_trace && progress->runs == 1) { /* An old trace must not pass for the partner of a new one. */
        progress->failing_mode = remove_old_trace(hunt->request->collector.path);
        progress->passing_mode = remove_old_trace(hunt->passing_path);
    }
    if (run.has_trace && !*first && (failed || !status)) {
        *first = progress->runs;
        scripting_report(scripting, &run);
        keep(path, failed ? hunt->request->collector.path : hunt->passing_path,
             failed ? progress->failing_mode : progress->passing_mode);
    }
    unlink(path);
    run_end(&run);
}

int hunt_run(Hunt *hunt, Scripting *scripting, char *const *argv) {
    Progress progress = {0};
    Input input = input_or_refuse();
    scripting->run.input = &input;
    while (progress.runs < hunt->most_runs && !progress.stops && !(progress.failing_run && progress.passing_run))
        run_once(hunt, scripting, argv, &progress);
    scripting->run.input = NULL;
    input_close(&input);
    if (progress.failing_run)
        say("run %" PRIu64 " failed or was stopped; its trace is %s", progress.failing_run,
            hunt->request->collector.path);
    if (progress.passing_run)
        say("run %" PRIu64 " passed; its trace is %s", progress.passing_run, hunt->passing_path);
    const char *wanted = hunt->error ? "had that failure" : "failed";
    if (!progress.stops && !(progress.failing_run && progress.passing_run))
        say("none of %" PRIu64 " run%s %s", progress.runs, text_plural(progress.runs),
            progress.failing_run ? "passed" : wanted);
    free(hunt->passing_path);
    return progress.status;
}
