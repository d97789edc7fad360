#include "tool/sweep/sweeper.h"

#include "core/common/clock.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/text.h"
#include "tool/runner/tree.h"
#include "tool/sweep/across_cases.h"
#include "tool/sweep/case_text.h"
#include "tool/sweep/few_values.h"
#include "tool/sweep/pool.h"
#include "tool/sweep/second_run.h"
#include "tool/sweep/tests_alone.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

static int trouble(const Problem *problem) {
    say("error: %s", problem->text);
    return STATUS_TROUBLE;
}

static void describe_setting(Trace *clean, Facts *described) {
    static const char *const wanted[] = {"os",      "kernel", "platform", "modelled_platform", "played_results",
                                         "driver.", "gpu.",   "env."};
    Facts facts = {0};
    trace_facts(clean, 1, &facts);
    for (size_t i = 0; i < facts.count; i++)
        for (size_t j = 0; j < COUNT_OF(wanted); j++)
            if (text_starts_with(facts.items[i].key, wanted[j]) && !strstr(facts.items[i].key, "_ATTRIBUTE_"))
                facts_set(described, fact_named(facts.items[i].key), "%s", facts.items[i].value);
    facts_free(&facts);
}

/* A sweep of cards plans the sites too, and drops them, to know which handlers have allocations. */
static bool plan_cases(Sweeper *sweeper, const Trial *trial, Trace *clean, Problem *problem) {
    const SweepSettings *settings = sweeper->settings;
    const Session *session = trial->run.session;
    OwnCode own = {.globs = settings->run.own_globs, .working_folder = session->working_folder};
    Sweep *sweep = &sweeper->sweep;
    Sweep dropped = {0};
    bool is_planned = settings->stall_ms || blocks_find(&sweeper->blocks, session, &trial->notes, clean, &own, problem);
    if (is_planned && (!settings->sweeps_memory || sweeper->blocks.is_python))
        is_planned =
            cases_plan(&sweeper->sites, trial, clean, &own, settings->sweeps_memory ? &dropped : sweep, problem);
    if (is_planned && settings->sweeps_memory)
        is_planned = cards_plan(&sweeper->cards, clean, sweep, problem);
    sweep->handlers = blocks_named_handlers(&sweeper->blocks);
    if (settings->allows_unhandled && sweeper->blocks.is_python && !settings->sweeps_memory)
        facts_set(&sweep->facts, FACT_NEEDS_HANDLER, "1");
    sweep_free(&dropped);
    own_code_forget(&own);
    return is_planned;
}

static bool may_do_with_few_values(const SweepSettings *settings, const Run *clean) {
    const SessionValues *values = &clean->session->values;
    return values->compute == COMPUTE_CHEAP && values->has_large && !settings->compares_output &&
           !doubts_find(&clean->doubts, DOUBT_NOT_COMPUTED);
}

static bool plan_from(Sweeper *sweeper, Trial *trial, Trace *clean, Problem *problem) {
    const SweepSettings *settings = sweeper->settings;
    sweeper->sites = (CasePlanner){.settings = settings,
                                   .symbols = sweeper->baseline.symbols,
                                   .blocks = &sweeper->blocks,
                                   .suite = &sweeper->suite};
    sweeper->cards = (CardPlanner){.settings = settings};
    sweeper->case_ns = trial->run.end.duration_ns;
    sweeper->lacks_lines = trial->run.recorded.lacks_lines;
    describe_setting(clean, &sweeper->sweep.facts);
    Facts doubts = {0};
    doubts_to_facts(&trial->run.doubts, &doubts);
    for (size_t i = 0; i < doubts.count; i++)
        facts_set_masked(&sweeper->sweep.facts, fact_named(doubts.items[i].key), doubts.items[i].value);
    facts_free(&doubts);
    if (may_do_with_few_values(settings, &trial->run))
        sweeper->baseline.values = FEW_VALUES_UNTRIED;
    if (!baseline_take(&sweeper->baseline, trial, clean, problem))
        return false;
    program_files_add_clean_run(&sweeper->baseline.files, &trial->run, settings->argv, clean);
    facts_set(&sweeper->sweep.facts, FACT_FILES, "%s",
              sweeper->baseline.files.lines ? sweeper->baseline.files.lines : "");
    working_folder_take_bytecode(settings->run.folder, &trial->run.overlay);
    TraceCall first;
    trace_seek(clean, 0);
    sweeper->first_call_ns = trace_next_call(clean, &first) ? first.start_ns : 0;
    preload_take_ranks(&sweeper->preload, trial->run.session);
    if (sweeper->preload.main.program)
        sweeper->summary_of_sites = cases_summary(clean, &sweeper->baseline.clean.sites, settings);
    return plan_cases(sweeper, trial, clean, problem);
}

int sweeper_plan(Sweeper *sweeper, bool preloads_by_default) {
    Trial *trial;
    Problem problem;
    pool_enter_slot(0);
    /* With one job, the user may have no core to spare for following the clean run. */
    if (preloads_by_default && sweeper->preload.main.program &&
        preload_prepare(&sweeper->preload, &sweeper->settings->run, &problem) && sweeper->settings->jobs > 1)
        preload_start(&sweeper->preload, &problem);
    int status = baseline_run(sweeper->settings, sweeper->preload.steps, &sweeper->baseline, &trial);
    if (!status && !working_folder_is_unchanged(sweeper->settings->run.folder, "the clean run"))
        status = STATUS_TROUBLE;
    if (!status && !second_run_find_doubt(&trial->run, sweeper->settings->argv, sweeper->settings->run.folder))
        status = STATUS_INTERRUPTED;
    Trace *clean = status ? NULL : trace_open(trial->run.options.trace->path, &problem);
    if (!status && (!clean || !plan_from(sweeper, trial, clean, &problem)))
        status = trouble(&problem);
    if (!status)
        status = suite_find(&sweeper->suite, sweeper->settings, trial, clean);
    sweeper->baseline.is_suite = sweeper->suite.kind && !sweeper->settings->stall_ms;
    trace_close(clean);
    trial_end(trial);
    return status;
}

static int start_afresh(Sweeper *sweeper, const char *why) {
    say("%s %s, so each case starts afresh",
        sweeper->preload.is_asked_for ? "warning: with --preload" : "with its modules preloaded", why);
    sweeper->baseline.proxy = NULL;
    return 0;
}

/* It costs one import and one run, and saves an import in each case. */
static bool is_worth_preloading(const Sweeper *sweeper) {
    return sweeper->preload.steps && sweeper->first_call_ns > SECOND / 3 &&
           (sweeper->suite.count || sweeper->first_call_ns > sweeper->case_ns / 8) &&
           sweeper->sweep.count > sweeper->settings->jobs * sweeper->settings->shards;
}

int sweeper_preload(Sweeper *sweeper, const char *modules) {
    enum { MOST_REHEARSALS = 3 };
    Rehearsal rehearsal;
    if (!sweeper->sweep.count || (!modules && !is_worth_preloading(sweeper)))
        return 0;
    Problem problem;
    Preload *preload = &sweeper->preload;
    preload->is_asked_for = modules;
    bool has_started = (preload->steps || preload_prepare(preload, &sweeper->settings->run, &problem)) &&
                       (preload->main.group || preload_start(preload, &problem));
    int status = has_started ? preload_finish(preload, modules, &problem) : STATUS_TROUBLE;
    if (status == STATUS_TROUBLE)
        return modules ? trouble(&problem) : start_afresh(sweeper, problem.text);
    if (!status && sweeper->preload.has_python_threads)
        return start_afresh(sweeper, "the modules start threads, which a fork would lack");
    sweeper->baseline.proxy = sweeper->preload.proxy;
    sweeper->baseline.program_word = preload->main.program[0];
    sweeper->baseline.program_place = preload->main.program_place;
    sweeper->baseline.preloader = &sweeper->preload.run;
    sweeper->baseline.forks_lack_threads = sweeper->preload.has_threads;
    /* A module may be set up by what the program does before it imports it, such as setting a variable. That shows
     * every time, and the timing of a program's threads does not. */
    for (int tries = 0; tries < MOST_REHEARSALS; tries++) {
        if (status || (status = few_values_rehearse(sweeper->settings, &sweeper->baseline, &rehearsal)))
            return status;
        if (!rehearsal.has_passed)
            return start_afresh(sweeper, "the program fails or hangs though nothing is injected");
        if (rehearsal.summary_of_sites == sweeper->summary_of_sites) {
            sweeper->case_ns = rehearsal.duration_ns;
            sweeper->baseline.clean.output_hash = rehearsal.output_hash; /* It lacks what the modules print. */
            return 0;
        }
    }
    return start_afresh(sweeper, "the program makes other CUDA calls than without");
}

static char *untried_text(const Sweeper *sweeper) {
    const SweepSettings *settings = sweeper->settings;
    const struct {
        bool is_untried;
        const char *words;
    } kinds[] = {{sweeper->lacks_lines, "what inlined or vendored code hides (build with -g)"},
                 {!settings->names_calls, "frees (--calls @free)"},
                 {!settings->takes_every, "calls between a site's first and last (--every)"},
                 {!settings->errors, "other errors (--errors all)"},
                 {settings->depth < 2, "two faults (--depth 2)"}};
    TextBuffer buffer;
    FILE *out = text_buffer_begin(&buffer);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].is_untried)
            fprintf(out, "%s, ", kinds[i].words);
    fputs("--stall, --memory", out);
    return text_buffer_end(&buffer);
}

int sweeper_settle(Sweeper *sweeper) {
    const SweepSettings *settings = sweeper->settings;
    Sweep *sweep = &sweeper->sweep;
    if (settings->sweeps_memory)
        return 0;
    int status = sweeper->suite.count ? tests_plan(&sweeper->suite, &sweeper->baseline, &sweeper->sites, sweep) : 0;
    cases_settle(&sweeper->sites, sweep);
    uint64_t total_ns = 0;
    for (size_t i = 0; i < sweep->count; i++) {
        const SuiteTest *test = suite_test_of(&sweeper->suite, &sweep->cases[i]);
        total_ns += test ? test->alone->duration_ns : sweeper->case_ns;
    }
    sweeper->case_ns = sweep->count ? total_ns / sweep->count : 0;
    OWNED char *untried = untried_text(sweeper);
    if (!settings->stall_ms)
        facts_set(&sweep->facts, FACT_UNTRIED, "%s", untried);
    return status;
}

static bool is_accepted_in(const Sweeper *sweeper, const SweepCase *item, const Facts *facts) {
    if (item->verdict == VERDICT_INCONCLUSIVE && sweeper->settings->allows_inconclusive)
        return true;
    return accepted_has(&sweeper->accepted, item, facts);
}

static Trace *open_planning_trace(const Sweeper *sweeper, const SweepCase *item, Problem *problem) {
    OWNED char *path = case_planning_trace(sweeper->settings, item);
    return trace_open(path, problem);
}

static bool settle(Sweeper *sweeper, SweepCase *item, Problem *problem) {
    if (case_is_card(item) && case_leads_further(sweeper->settings, item, item->verdict)) {
        Trace *trace = open_planning_trace(sweeper, item, problem);
        if (!trace)
            return false;
        cards_take_run(&sweeper->cards, trace, item);
        trace_close(trace);
    }
    item->is_accepted = is_accepted_in(sweeper, item, &sweeper->sweep.facts);
    return sweep_update(sweeper->writer, item, problem);
}

static void add_files(Sweeper *sweeper, const char *paths) {
    if (!program_files_add(&sweeper->baseline.files, paths))
        return;
    facts_set(&sweeper->sweep.facts, FACT_FILES, "%s", sweeper->baseline.files.lines);
    sweep_set_fact(sweeper->writer, FACT_FILES, sweeper->baseline.files.lines);
}

static bool take_result(SweepCase *item, const char *new_files, void *context) {
    Sweeper *sweeper = context;
    WorkingFolder *folder = sweeper->settings->run.folder;
    Problem problem;
    if (sweeper->has_changed_folder ||
        (working_folder_is_due(folder) &&
         (sweeper->has_changed_folder = !working_folder_is_unchanged(folder, "a case")))) {
        item->verdict = VERDICT_NOT_RUN;
        return false;
    }
    add_files(sweeper, new_files);
    if (sweeper->baseline.proxy && preload_has_gone(&sweeper->preload)) {
        say("error: the process with the preloaded modules has gone, so the sweep stops");
        item->verdict = VERDICT_NOT_RUN;
        return false;
    }
    bool is_kept = settle(sweeper, item, &problem);
    progress_add(&sweeper->progress, item);
    return is_kept || !trouble(&problem);
}

static int by_number(const void *number, const void *item) {
    return compare_amounts((uint64_t) * (const int64_t *)number, (uint64_t)((const SweepCase *)item)->number);
}

/* Takes over the result of the same case in the sweep that is being resumed, if it is all there. */
static bool was_run_earlier(Sweeper *sweeper, SweepCase *item) {
    const Sweep *earlier = &sweeper->earlier;
    const SweepCase *same =
        earlier->count ? bsearch(&item->number, earlier->cases, earlier->count, sizeof *same, by_number) : NULL;
    OWNED char *for_planning = case_planning_trace(sweeper->settings, item);
    if (!same || !same->verdict || strcmp(same->rules, item->rules) != 0 ||
        (case_leads_further(sweeper->settings, item, same->verdict) && access(for_planning, R_OK) != 0))
        return false;
    item->verdict = same->verdict;
    item->status = same->status;
    item->duration_ns = same->duration_ns;
    item->reach = same->reach;
    item->ending = same->ending;
    item->is_excused = same->is_excused;
    item->leaves_work_out = same->leaves_work_out;
    free(item->handlers.all);
    item->handlers = encounters_copy(same->handlers.all, same->handlers.count);
    item->cause_lead_length = same->cause_lead_length;
    char **const texts[] = {&item->reason, &item->output,      &item->trace,
                            &item->cause,  &item->cause_place, &item->message};
    const char *const kept[] = {same->reason, same->output, same->trace, same->cause, same->cause_place, same->message};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = heap_copy(kept[i]);
    return true;
}

static int run_round(Sweeper *sweeper, size_t first) {
    Problem problem;
    for (SweepCase *item = sweeper->sweep.cases + first; item < sweeper->sweep.cases + sweeper->sweep.count; item++) {
        if (!was_run_earlier(sweeper, item))
            progress_expect(&sweeper->progress);
        else if (!settle(sweeper, item, &problem))
            return trouble(&problem);
    }
    int status =
        pool_run(sweeper->settings, &sweeper->baseline, &sweeper->suite, &sweeper->sweep, take_result, sweeper);
    return status || working_folder_is_unchanged(sweeper->settings->run.folder, "a case") ? status : STATUS_TROUBLE;
}

static void keep_verdict(SweepCase *item, void *context) {
    Sweeper *sweeper = context;
    item->is_accepted = is_accepted_in(sweeper, item, &sweeper->sweep.facts);
    sweep_update(sweeper->writer, item, &(Problem){0});
}

/* In the order of the cases and not of their ends, so that a site is always put down to the same one. */
static bool plan_recoveries(Sweeper *sweeper, size_t first, Problem *problem) {
    bool is_planned = true;
    for (size_t i = first, end = sweeper->sweep.count; i < end && is_planned; i++) {
        const SweepCase *item = &sweeper->sweep.cases[i];
        if (!case_leads_further(sweeper->settings, item, item->verdict))
            continue;
        Trace *trace = open_planning_trace(sweeper, item, problem);
        is_planned = trace && cases_plan_further(&sweeper->sites, trace, i, &sweeper->sweep, problem);
        trace_close(trace);
    }
    return is_planned;
}

static int plan_round(Sweeper *sweeper, size_t first) {
    Sweep *sweep = &sweeper->sweep;
    Problem problem;
    size_t have_run = sweep->count;
    size_t fact_count = sweep->facts.count;
    if (sweeper->settings->sweeps_memory)
        cards_plan_further(&sweeper->cards, sweep);
    else if (!plan_recoveries(sweeper, first, &problem))
        return trouble(&problem);
    for (size_t i = fact_count; i < sweep->facts.count; i++)
        sweep_set_fact(sweeper->writer, fact_named(sweep->facts.items[i].key), sweep->facts.items[i].value);
    /* What a card's case speaks for may have changed too. */
    for (size_t i = sweeper->settings->sweeps_memory ? 0 : have_run; i < sweep->count; i++)
        if (!sweep_update(sweeper->writer, &sweep->cases[i], &problem))
            return trouble(&problem);
    return 0;
}

static bool remove_if_trace(const char *path, const struct stat *status, void *glob) {
    (void)status;
    if (fnmatch(glob, text_file_name(path), 0) == 0 && file_is_trace(path))
        unlink(path);
    return true;
}

/* They were kept in case the error had escaped from a handler. */
static void drop_excused_traces(Sweeper *sweeper) {
    for (SweepCase *item = sweeper->sweep.cases; item && item < sweeper->sweep.cases + sweeper->sweep.count; item++) {
        if (!item->is_excused || !*item->trace)
            continue;
        remove_if_trace(item->trace, NULL, "case-[0-9]*.db");
        item->trace[0] = item->output[0] = '\0';
        sweep_update(sweeper->writer, item, &(Problem){0});
    }
}

/* The file of results that is written anew must still know what the earlier cases had loaded. */
static void take_earlier_files(Sweeper *sweeper) {
    OWNED char *paths = program_files_paths(facts_text(&sweeper->earlier.facts, FACT_FILES));
    add_files(sweeper, paths);
}

static char *const *command_of(const Sweeper *sweeper, const SweepCase *stored) {
    for (size_t i = 0; *stored->test && i < sweeper->suite.count; i++)
        if (!strcmp(sweeper->suite.tests[i].name, stored->test))
            return sweeper->suite.tests[i].argv;
    return sweeper->settings->argv;
}

int sweeper_judge_again(Sweeper *sweeper, const char *results) {
    Sweep *earlier = &sweeper->earlier;
    Problem problem;
    for (SweepCase *item = earlier->cases; item && item < earlier->cases + earlier->count; item++) {
        case_set_rules(item, heap_copy(item->rules), sweeper->settings, command_of(sweeper, item));
        item->is_accepted = is_accepted_in(sweeper, item, &earlier->facts);
    }
    facts_set(&earlier->facts, FACT_ACCEPTS, "%s", facts_text(&sweeper->sweep.facts, FACT_ACCEPTS));
    facts_set(&earlier->facts, FACT_ALLOWS_DOUBTS, "%d", sweeper->settings->allows_inconclusive);
    return (sweeper->writer = sweep_create(results, true, earlier, &problem)) ? 0 : trouble(&problem);
}

int sweeper_run(Sweeper *sweeper, const char *results, bool replaces) {
    Sweep *sweep = &sweeper->sweep;
    Problem problem;
    facts_set(&sweep->facts, FACT_UNFINISHED, "1");
    if (!(sweeper->writer = sweep_create(results, replaces, sweep, &problem)))
        return trouble(&problem);
    if (!sweeper->earlier.count)
        folder_visit(sweeper->settings->trace_folder, remove_if_trace, "case-[0-9]*.db");
    take_earlier_files(sweeper);
    sweeper->progress = progress_begin();
    int status = 0;
    if (sweeper->baseline.values == FEW_VALUES_UNTRIED && sweep->count)
        status = few_values_rehearse(sweeper->settings, &sweeper->baseline, &(Rehearsal){0});
    for (size_t first = 0, end; !status && first < (end = sweep->count); first = end) {
        status = run_round(sweeper, first);
        if (!status)
            status = plan_round(sweeper, first);
    }
    progress_end(&sweeper->progress);
    if (!status) {
        judge_unmet_sites(sweep, keep_verdict, sweeper);
        judge_escapes(sweep, keep_verdict, sweeper);
        drop_excused_traces(sweeper);
        facts_set(&sweep->facts, FACT_UNFINISHED, "0");
        sweep_set_fact(sweeper->writer, FACT_UNFINISHED, "0");
        folder_visit(sweeper->settings->trace_folder, remove_if_trace, "case-[0-9]*.planning.db");
        rmdir(sweeper->settings->trace_folder);
    }
    return status;
}

void sweeper_end(Sweeper *sweeper) {
    sweep_close(sweeper->writer);
    preload_end(&sweeper->preload);
    tree_end();
    suite_free(&sweeper->suite);
    blocks_free(&sweeper->blocks);
    cases_end(&sweeper->sites);
    cards_end(&sweeper->cards);
    baseline_free(&sweeper->baseline);
    accepted_free(&sweeper->accepted);
    sweep_free(&sweeper->sweep);
    sweep_free(&sweeper->earlier);
}
