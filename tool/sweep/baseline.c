#include "tool/sweep/baseline.h"

#include "core/common/heap.h"
#include "tool/sweep/cases.h"

#include <stdio.h>
#include <sys/stat.h>

int baseline_run(const SweepSettings *settings, Baseline *baseline, Trial **made) {
    RunOptions options = settings->run;
    if (!baseline->symbols)
        baseline->symbols = symbols_create();
    options.symbols = baseline->symbols;
    options.stand_in = baseline->stand_in;
    options.is_quiet = baseline->stand_in;
    OWNED char *rules = cases_clean_rules(settings);
    const Trial *trial = *made = trial_execute(settings, options, rules);
    const Run *run = &trial->run;
    if (run->end.was_interrupted)
        return STATUS_INTERRUPTED;
    if (!run_can_be_judged(run) || !(trial->status || run->end.timed_out))
        return trial->status;
    const char *how = baseline->stand_in ? "with --preload and nothing injected" : "with nothing injected";
    fputs(trial->output, stderr);
    if (run->end.timed_out)
        say("error: %s, the program did not end within --timeout", how);
    else
        say("error: %s, %s ended with status %d; a sweep needs a run that passes", how,
            run->end.was_stopped ? "--drive" : "the program", trial->status);
    return STATUS_TROUBLE;
}

static bool uses_one_device(Trace *trace) {
    trace_seek(trace, 0);
    for (TraceCall row; trace_next_call(trace, &row);)
        if ((row.call.variant->call->kind == KIND_CONTEXT && arg_device(&row.call)) ||
            (row.call.variant->call->id == API_cuMemCreate && arg_prop_location_id(&row.call)))
            return false;
    return true;
}

bool check_calls(Trace *trace, Findings *findings, Lifetimes *lifetimes, Problem *problem) {
    bool any_status[256];
    memset(any_status, true, sizeof any_status);
    return check_trace(trace, &(CheckOptions){.allowed_statuses = any_status, .lifetimes = lifetimes}, findings,
                       problem);
}

uint64_t finding_key(Trace *trace, const Finding *finding) {
    const Frame *lead = stack_lead(trace_stack(trace, finding->stack));
    return frame_line_hash(hash_word(hash_word(1, finding->rule), finding->severity), lead ? lead : &NO_FRAME);
}

bool baseline_take(Baseline *baseline, const Trial *trial, Trace *trace, Problem *problem) {
    struct stat file;
    Findings findings;
    baseline->duration_ns = trial->run.end.duration_ns;
    baseline->output_hash = trial->capture.output_hash;
    baseline->trace_size = stat(trial->run.options.trace->path, &file) == 0 ? (uint64_t)file.st_size : 0;
    run_describe(&trial->run, &baseline->description);
    baseline->played_results = trial->run.playback.played;
    baseline->crashes = trial->run.end.crashes;
    baseline->uses_one_device = uses_one_device(trace);
    bool is_read = check_calls(trace, &findings, &baseline->lifetimes, problem);
    for (size_t i = 0; i < findings.count; i++)
        index_put(&baseline->findings, finding_key(trace, findings.items[i]), true);
    findings_free(&findings);
    return is_read;
}

void baseline_free(Baseline *baseline) {
    if (baseline->symbols)
        symbols_destroy(baseline->symbols);
    facts_free(&baseline->description);
    index_clear(&baseline->findings);
    lifetimes_clear(&baseline->lifetimes);
}
