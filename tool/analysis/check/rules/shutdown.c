/* The program died of a call that it made after the driver had unloaded. The simulator tells whether the exit handler
 * that made such a call ever returned. On a GPU there is only the trace, and where an abort came from. */
#include "core/place/stored.h"
#include "tool/analysis/check/walk.h"

typedef struct {
    uint64_t seq; /* 0 if there is none. */
    int64_t stack;
    const char *name;
} CallAt;

/* How a process began and ended. */
typedef struct {
    WalkedProcess walked;
    CallAt start;       /* Its first cuInit. */
    CallAt refused;     /* The late call that the facts name, or else the program's last. */
    CallAt second_exit; /* A late call under an exit handler that had itself called exit. */
    uint64_t last_seq, occurrences;
} Life;

/* Each copy of the runtime makes these at every exit, and ignores their results. */
static bool is_runtimes_tidying(const ApiCall *api, const Place *place) {
    bool is_own = !place->is_through_runtime && place->site.is_own && place->site.line;
    return !is_own && (api->id == API_cuLibraryUnload || api->id == API_cuModuleUnload ||
                       api->id == API_cuDevicePrimaryCtxRelease);
}

static void follow_late_call(Trace *trace, Life *life, const TraceCall *row) {
    const Facts *facts = &life->walked.run->facts;
    const ApiCall *api = row->call.variant->call;
    const Place *place = trace_place(trace, row->stack);
    CallAt call = {row->seq, row->stack, api->name};
    if (facts_number(facts, FACT_LATE_PID)) {
        if (!strcmp(api->name, facts_text(facts, FACT_LATE_CALL)) &&
            ++life->occurrences <= facts_number(facts, FACT_LATE_OCCURRENCE))
            life->refused = call;
    } else if (place->exits > 1) {
        if (!life->second_exit.seq)
            life->second_exit = call;
    } else if (!is_runtimes_tidying(api, place)) {
        life->refused = call;
    }
}

/* Without a pid, that of the process whose calls came last. */
static Life find_life(Trace *trace, int64_t run, uint64_t pid) {
    Life found = {0};
    Walker walker;
    walker_begin(&walker, trace, (WalkerPlan){.process_size = sizeof(Life)}, NULL);
    for (TraceCall row; walker_next(&walker, &row);) {
        Life *life = walker.process;
        life->last_seq = row.seq;
        if (row.call.variant->call->id == API_cuInit && !life->start.seq)
            life->start = (CallAt){row.seq, row.stack, "cuInit"};
        if (is_refused_at_exit(&row))
            follow_late_call(trace, life, &row);
    }
    FOR_EACH_OBJECT (const Life, life, &walker.processes)
        if (life->walked.run->id == run && (!pid || (uint64_t)life->walked.pid == pid) &&
            life->last_seq > found.last_seq)
            found = *life;
    walker_end(&walker);
    return found;
}

/* The process that died, if the facts tell. */
static uint64_t pid_of_death(const TraceRun *run) {
    const FactKey keys[] = {FACT_LATE_PID, FACT_ABORT_PID, FACT_CRASH_PID};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (facts_number(&run->facts, keys[i]))
            return facts_number(&run->facts, keys[i]);
    return 0;
}

/* Where the process aborted, if that is known and the driver had unloaded; or "". */
static const char *abort_stack(const TraceRun *run) {
    return facts_number(&run->facts, FACT_ABORT_PID) == pid_of_death(run) ? facts_text(&run->facts, FACT_ABORT_STACK)
                                                                          : "";
}

static bool gave_up_elsewhere(Trace *trace, const TraceRun *run, const Life *life) {
    OWNED char *stored = life->second_exit.seq ? stored_stack_write(trace_stack(trace, life->second_exit.stack))
                                               : heap_copy(abort_stack(run));
    return *stored && *trace_place(trace, life->refused.stack)->own.function &&
           !stored_stack_meets(stored, trace_stack(trace, life->refused.stack));
}

/* Why the end may have another cause, or NULL. */
static const char *doubt_about_cause(Walk *walk, const TraceRun *run, const Life *life) {
    EndKind end = walk_ending(walk, run).kind;
    if (end == END_WELL)
        return "the program passed all the same";
    if (facts_number(&run->facts, FACT_LATE_IN_HANDLER))
        return NULL;
    if (!life->refused.seq)
        return "the trace has no such call, but the runtime can refuse one without making a call that is recorded";
    if (gave_up_elsewhere(walk->trace, run, life))
        return "the program gave up in other code, so it may have ignored this result";
    if (life->second_exit.seq || (end == END_CRASH && life->refused.seq == life->last_seq))
        return NULL;
    return "the program may have ignored this result, and ended so for another reason";
}

static void word_refused_call(Walk *walk, const TraceRun *run, const Life *life, Finding *finding) {
    finding_say(finding,
                "%s came after the driver had unloaded at exit, and got DEINITIALIZED (cudaErrorCudartUnloading); the "
                "program %s of that",
                life->refused.name, finding->severity == SEVERITY_ERROR ? "died" : "may have died");
    OWNED char *place = stored_stack_text(abort_stack(run));
    if (*abort_stack(run))
        finding_detail(finding, 0, "it aborted in %s", place);
    if (!trace_place(walk->trace, life->refused.stack)->has_site)
        finding_detail(finding, 0, "a recording with --stacks all names the line");
    if (life->start.seq)
        finding_detail(finding, life->start.seq,
                       "a static object or exit handler outlives the driver if it is older than the first call");
}

static void word_unseen_call(Walk *walk, const TraceRun *run, const Life *life, Finding *finding) {
    OWNED char *place = life->second_exit.seq ? heap_copy(trace_place_text(walk->trace, life->second_exit.stack))
                                              : stored_stack_text(abort_stack(run));
    finding_say(finding,
                "the program died in %s, after the driver had unloaded at exit, %sof a call that got "
                "cudaErrorCudartUnloading",
                place, finding->severity == SEVERITY_ERROR ? "" : "most likely ");
    finding_detail(finding, 0,
                   "that is its first call: a static object or exit handler outlives the driver if it is older");
}

/* The simulator would have told of a call that was fatal. */
static bool may_have_died_late(const Walk *walk, const TraceRun *run) {
    EndKind end = walk_ending(walk, run).kind;
    if (end == END_STOPPED)
        return false;
    if (!strcmp(facts_text(&run->facts, FACT_DRIVER), "sim"))
        return facts_number(&run->facts, FACT_LATE_PID);
    return end != END_WELL || pid_of_death(run);
}

static void report(Walk *walk, const TraceRun *run) {
    if (!may_have_died_late(walk, run))
        return;
    Life life = find_life(walk->trace, run->id, pid_of_death(run));
    bool is_told = facts_number(&run->facts, FACT_LATE_PID) || facts_number(&run->facts, FACT_ABORT_PID);
    if (!life.refused.seq && !life.second_exit.seq && !is_told)
        return;
    const char *doubt = doubt_about_cause(walk, run, &life);
    CallAt lead = life.refused.seq ? life.refused : life.start;
    Finding *finding = walk_find_for_run(walk, doubt ? SEVERITY_NOTE : SEVERITY_ERROR, lead.seq, lead.stack, run);
    finding->leads_with_fatal = !doubt || !life.refused.seq;
    if (life.refused.seq)
        word_refused_call(walk, run, &life, finding);
    else
        word_unseen_call(walk, run, &life, finding);
    if (doubt)
        finding_detail(finding, 0, "%s", doubt);
    finding_fix(finding, "give CUDA's resources back before main returns; or, in code that runs at exit, take "
                         "cudaErrorCudartUnloading and DEINITIALIZED for success");
}

const CheckRule shutdown_rule = {"shutdown", .explains_crash = true, .explain_run = report};
