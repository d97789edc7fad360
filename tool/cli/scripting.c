#include "tool/cli/scripting.h"

#include "core/common/heap.h"
#include "tool/analysis/expectations.h"
#include "tool/cli/faults.h"
#include "tool/views/fault_report.h"

#include <inttypes.h>
#include <stdlib.h>

/* The run that is being judged. Its folder must go if an error in an expectation ends cufault. */
static Run *judged_run;

static void refuse_script(const char *message) {
    if (judged_run)
        run_end(judged_run);
    refuse("%s", message);
}

static void take_expectations(RunOptions *run, const ScriptResult *made) {
    for (size_t i = 0; i < made->expectation_count; i++) {
        const Expectation *expectation = &made->expectations[i];
        run->records_privately |= expectation_needs_calls(expectation);
        run->claim = run->records_privately ? CLAIM_CALLS_HELD : CLAIM_HELD;
        if (expectation->kind == EXPECT_EXIT)
            run->allowed_statuses[expectation->status] = true;
    }
}

void scripting_begin(Scripting *scripting, const Arguments *arguments, uint64_t seed) {
    Problem problem;
    *scripting =
        (Scripting){.run = {.seed = seed, .own_globs = own_globs_or_refuse(arguments), .doubts = &scripting->doubts}};
    scripting->plan = plan_or_refuse(arguments, &scripting->doubts);
    scripting->script = script_run(
        &scripting->plan, &(ScriptHost){.fail = refuse_script, .seed = seed, .used_chance = &scripting->used_chance});
    if (!script_check_parameters(scripting->script, &problem))
        refuse("%s", problem.text);
    scripting->run.supervision =
        (Supervision){.ready = argument(arguments, &ready_option), .drive = argument(arguments, &drive_option)};
    scripting->run.script = scripting->script;
    take_expectations(&scripting->run, script_result(scripting->script));
    for (size_t i = 0; i < scripting->plan.count; i++)
        if (plan_item_is_code(&scripting->plan.items[i]))
            scripting->run.plan = &scripting->plan;
}

void scripting_refuse_expectations(const Scripting *scripting, const char *why) {
    const ScriptResult *made = script_result(scripting->script);
    if (made->expectation_count)
        refuse("%s: %s, and cannot judge an expectation; leave it out, or use inject", made->expectations->where, why);
}

static bool has_tested_nothing(const Scripting *scripting, const Run *run) {
    const ScriptResult *made = script_result(scripting->script);
    return scripting->needs_rules && !scoreboard_rule_count(run->scoreboard) && !made->expectation_count &&
           !made->guards_managed_memory && !made->guards_registered_memory && !made->finish_work_ns;
}

static Judgement run_predicate(void *script, Callback predicate, PastCallReader *read, void *source) {
    return script_judge(script, predicate, read, source);
}

static bool judge_expectations(Scripting *scripting, Run *run, Problem *problem) {
    const ScriptResult *made = script_result(scripting->script);
    FinishedRun finished = {.run_predicate = run_predicate,
                            .script = scripting->script,
                            .has_met_fault = scoreboard_has_fault(run->scoreboard),
                            .scheduler_readings = &run->recorded.scheduler_readings,
                            .status = run->end.status};
    if (run->options.claim == CLAIM_CALLS_HELD && !(finished.trace = trace_open(run->options.trace->path, problem)))
        return false;
    scripting->judgements = heap_zeroed(made->expectation_count * sizeof(Judgement));
    judged_run = run;
    for (size_t i = 0; i < made->expectation_count; i++)
        scripting->judgements[i] = judge(&made->expectations[i], &finished);
    judged_run = NULL;
    bool is_sound = !finished.trace || trace_check(finished.trace, problem);
    trace_close(finished.trace);
    return is_sound;
}

static void forget_judgements(Scripting *scripting) {
    free(scripting->judgements);
    scripting->judgements = NULL;
}

int scripting_judge(Scripting *scripting, Run *run, int status) {
    const ScriptResult *made = script_result(scripting->script);
    Problem problem;
    forget_judgements(scripting);
    if (!run_can_be_judged(run))
        return status;
    if (!run->scoreboard)
        return doubts_status(&run->doubts, run->options.claim, status);
    if (!judge_expectations(scripting, run, &problem)) {
        say("error: the expectations cannot be judged: %s", problem.text);
        forget_judgements(scripting);
        run->is_troubled = true;
        return STATUS_TROUBLE;
    }
    bool all_is_well = !has_tested_nothing(scripting, run);
    for (size_t i = 0; i < made->expectation_count; i++) {
        all_is_well &= scripting->judgements[i].is_met;
        if (made->expectations[i].kind == EXPECT_EXIT && scripting->judgements[i].is_met)
            status = 0;
    }
    return doubts_status(&run->doubts, run->options.claim, status || all_is_well ? status : STATUS_FINDING);
}

static void report_judgements(const Scripting *scripting, const Run *run) {
    const ScriptResult *made = script_result(scripting->script);
    const Doubt *idle_rule = doubts_find(&run->doubts, DOUBT_NEVER_FIRED);
    Problem problem;
    Trace *trace = run->options.claim == CLAIM_CALLS_HELD ? trace_open(run->options.trace->path, &problem) : NULL;
    fault_report(run->scoreboard);
    if (idle_rule)
        doubt_say(idle_rule, run->options.claim, run->end.status, NULL);
    if (has_tested_nothing(scripting, run))
        say("the scripts made no rule, so nothing was injected");
    for (size_t i = 0; i < made->expectation_count; i++)
        expectation_report(&made->expectations[i], &scripting->judgements[i], trace);
    trace_close(trace);
}

void scripting_report(const Scripting *scripting, const Run *run) {
    if (scripting->judgements)
        report_judgements(scripting, run);
    if (run->has_run && run->scoreboard && (scripting->used_chance || run->scoreboard->used_chance))
        say("this run used chance; repeat it with --seed %" PRIu64, run->options.seed);
}

json_t *scripting_json(const Scripting *scripting) {
    const ScriptResult *made = script_result(scripting->script);
    json_t *list = json_array();
    for (size_t i = 0; scripting->judgements && i < made->expectation_count; i++)
        json_array_append_new(list, json_expectation(&made->expectations[i], &scripting->judgements[i]));
    return list;
}

void scripting_end(Scripting *scripting) {
    forget_judgements(scripting);
    doubts_free(&scripting->doubts);
    script_free(scripting->script);
    plan_free(&scripting->plan);
}
