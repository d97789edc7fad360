#include "tool/sweep/course.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/text.h"
#include "tool/runner/tree.h"
#include "tool/sweep/case_text.h"
#include "tool/sweep/pool.h"
#include "tool/sweep/unmet.h"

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
                facts_set(described, facts.items[i].key, "%s", facts.items[i].value);
    facts_free(&facts);
}

static bool plan_from(Course *course, Trial *trial, Trace *clean, Problem *problem) {
    const SweepSettings *settings = course->settings;
    course->sites = (CasePlanner){.settings = settings, .symbols = course->baseline.symbols};
    course->cards = (CardPlanner){.settings = settings};
    course->case_ns = trial->run.end.duration_ns;
    describe_setting(clean, &course->sweep.facts);
    Facts doubts = {0};
    doubts_to_facts(&trial->run.doubts, &doubts);
    for (size_t i = 0; i < doubts.count; i++)
        facts_set_masked(&course->sweep.facts, doubts.items[i].key, doubts.items[i].value);
    facts_free(&doubts);
    if (!baseline_take(&course->baseline, trial, clean, problem))
        return false;
    program_files_add_clean_run(&course->baseline.files, &trial->run, settings->argv, clean);
    facts_set(&course->sweep.facts, PROGRAM_FILES_FACT, "%s",
              course->baseline.files.lines ? course->baseline.files.lines : "");
    working_folder_take_bytecode(settings->run.folder, &trial->run.overlay);
    bool is_planned = settings->sweeps_memory ? cards_plan(&course->cards, clean, &course->sweep, problem)
                                              : cases_plan(&course->sites, clean, &course->sweep, problem);
    if (course->preload.interpreter)
        course->summary_of_sites = cases_summary(clean, &course->baseline.sites, settings);
    else if (course->sweep.count > 1)
        preload_suggest(clean, course->case_ns);
    return is_planned;
}

int course_plan(Course *course) {
    Trial *trial;
    Problem problem;
    pool_enter_slot(0);
    int status = baseline_run(course->settings, &course->baseline, &trial);
    if (!status && !working_folder_is_unchanged(course->settings->run.folder, "the clean run"))
        status = STATUS_TROUBLE;
    Trace *clean = status ? NULL : trace_open(trial->run.options.trace->path, &problem);
    if (!status && (!clean || !plan_from(course, trial, clean, &problem)))
        status = trouble(&problem);
    trace_close(clean);
    trial_end(trial);
    return status;
}

static int start_afresh(Course *course, const char *why) {
    say("warning: with --preload %s, so each case starts afresh", why);
    course->baseline.stand_in = NULL;
    return 0;
}

int course_preload(Course *course, const char *modules) {
    enum { MOST_REHEARSALS = 3 };
    Rehearsal rehearsal;
    int status = preload_start(&course->preload, course->settings, modules);
    if (!status && course->preload.has_python_threads)
        return start_afresh(course, "the modules start threads, which a fork would lack");
    course->baseline.stand_in = course->preload.stand_in;
    course->baseline.preloader = &course->preload.run;
    course->baseline.forks_lack_threads = course->preload.has_threads;
    /* A module may be set up by what the program does before it imports it, such as setting a variable. That shows
     * every time, and the timing of a program's threads does not. */
    for (int tries = 0; tries < MOST_REHEARSALS; tries++) {
        if (status || (status = pool_rehearse(course->settings, &course->baseline, &rehearsal)))
            return status;
        if (!rehearsal.has_passed)
            return start_afresh(course, "the program fails or hangs though nothing is injected");
        if (rehearsal.summary_of_sites == course->summary_of_sites) {
            course->case_ns = rehearsal.duration_ns;
            course->baseline.output_hash = rehearsal.output_hash; /* It lacks what the modules print. */
            return 0;
        }
    }
    return start_afresh(course, "the program makes other CUDA calls than without");
}

static bool is_accepted_in(const Course *course, const SweepCase *item, const Facts *facts) {
    if (item->verdict == VERDICT_INCONCLUSIVE && course->settings->allows_inconclusive)
        return true;
    const Sweep *launches = cases_launches_of(&course->sites, item);
    for (size_t i = 0; launches && i < launches->count; i++) {
        SweepCase launch = launches->cases[i];
        launch.verdict = item->verdict;
        launch.cause = launch.cause_place = launch.message = "";
        if (accepted_has(&course->accepted, &launch, facts))
            return true;
    }
    return accepted_has(&course->accepted, item, facts);
}

static Trace *open_planning_trace(const Course *course, const SweepCase *item, Problem *problem) {
    OWNED char *path = case_planning_trace(course->settings, item);
    return trace_open(path, problem);
}

static bool settle(Course *course, SweepCase *item, Problem *problem) {
    if (case_is_card(item) && case_leads_further(course->settings, item, item->verdict)) {
        Trace *trace = open_planning_trace(course, item, problem);
        if (!trace)
            return false;
        cards_take_run(&course->cards, trace, item);
        trace_close(trace);
    }
    item->is_accepted = is_accepted_in(course, item, &course->sweep.facts);
    return sweep_update(course->writer, item, problem);
}

static void add_files(Course *course, const char *paths) {
    if (!program_files_add(&course->baseline.files, paths))
        return;
    facts_set(&course->sweep.facts, PROGRAM_FILES_FACT, "%s", course->baseline.files.lines);
    sweep_set_fact(course->writer, PROGRAM_FILES_FACT, course->baseline.files.lines);
}

static bool take_result(SweepCase *item, const char *new_files, void *context) {
    Course *course = context;
    WorkingFolder *folder = course->settings->run.folder;
    Problem problem;
    if (course->has_changed_folder || (working_folder_is_due(folder) &&
                                       (course->has_changed_folder = !working_folder_is_unchanged(folder, "a case")))) {
        item->verdict = VERDICT_NOT_RUN;
        return false;
    }
    add_files(course, new_files);
    if (course->baseline.stand_in && preload_has_gone(&course->preload)) {
        say("error: the process with the preloaded modules has gone, so the sweep stops");
        item->verdict = VERDICT_NOT_RUN;
        return false;
    }
    bool is_kept = settle(course, item, &problem);
    progress_add(&course->progress, item);
    return is_kept || !trouble(&problem);
}

static int by_number(const void *number, const void *item) {
    return compare_amounts((uint64_t) * (const int64_t *)number, (uint64_t)((const SweepCase *)item)->number);
}

/* Takes over the result of the same case in the sweep that is being resumed, if it is all there. */
static bool was_run_earlier(Course *course, SweepCase *item) {
    const Sweep *earlier = &course->earlier;
    const SweepCase *same =
        earlier->count ? bsearch(&item->number, earlier->cases, earlier->count, sizeof *same, by_number) : NULL;
    OWNED char *for_planning = case_planning_trace(course->settings, item);
    if (!same || !same->verdict || strcmp(same->rules, item->rules) != 0 ||
        (case_leads_further(course->settings, item, same->verdict) && access(for_planning, R_OK) != 0))
        return false;
    item->verdict = same->verdict;
    item->status = same->status;
    item->duration_ns = same->duration_ns;
    item->reach = same->reach;
    char **const texts[] = {&item->reason, &item->output,      &item->trace,
                            &item->cause,  &item->cause_place, &item->message};
    const char *const kept[] = {same->reason, same->output, same->trace, same->cause, same->cause_place, same->message};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = heap_copy(kept[i]);
    return true;
}

static int run_round(Course *course, size_t first) {
    Problem problem;
    for (SweepCase *item = course->sweep.cases + first; item < course->sweep.cases + course->sweep.count; item++) {
        if (!was_run_earlier(course, item))
            progress_expect(&course->progress);
        else if (!settle(course, item, &problem))
            return trouble(&problem);
    }
    int status = pool_run(course->settings, &course->baseline, &course->sweep, take_result, course);
    return status || working_folder_is_unchanged(course->settings->run.folder, "a case") ? status : STATUS_TROUBLE;
}

static void keep_verdict(SweepCase *item, void *context) {
    Course *course = context;
    item->is_accepted = is_accepted_in(course, item, &course->sweep.facts);
    sweep_update(course->writer, item, &(Problem){0});
}

/* In the order of the cases and not of their ends, so that a site is always put down to the same one. */
static bool plan_recoveries(Course *course, size_t first, Problem *problem) {
    bool is_planned = true;
    for (size_t i = first, end = course->sweep.count; i < end && is_planned; i++) {
        const SweepCase *item = &course->sweep.cases[i];
        if (!case_leads_further(course->settings, item, item->verdict))
            continue;
        Trace *trace = open_planning_trace(course, item, problem);
        is_planned = trace && cases_plan_further(&course->sites, trace, i, &course->sweep, problem);
        trace_close(trace);
    }
    return is_planned;
}

static int plan_round(Course *course, size_t first) {
    Sweep *sweep = &course->sweep;
    Problem problem;
    size_t have_run = sweep->count;
    size_t fact_count = sweep->facts.count;
    if (course->settings->sweeps_memory)
        cards_plan_further(&course->cards, sweep);
    else if (!plan_recoveries(course, first, &problem))
        return trouble(&problem);
    for (size_t i = fact_count; i < sweep->facts.count; i++)
        sweep_set_fact(course->writer, sweep->facts.items[i].key, sweep->facts.items[i].value);
    /* What a card's case speaks for may have changed too. */
    for (size_t i = course->settings->sweeps_memory ? 0 : have_run; i < sweep->count; i++)
        if (!sweep_update(course->writer, &sweep->cases[i], &problem))
            return trouble(&problem);
    return 0;
}

static bool remove_if_trace(const char *path, const struct stat *status, void *glob) {
    (void)status;
    if (fnmatch(glob, text_file_name(path), 0) == 0 && file_is_trace(path))
        unlink(path);
    return true;
}

/* The file of results that is written anew must still know what the earlier cases had loaded. */
static void take_earlier_files(Course *course) {
    OWNED char *paths = program_files_paths(facts_text(&course->earlier.facts, PROGRAM_FILES_FACT));
    add_files(course, paths);
}

int course_judge_again(Course *course, const char *results) {
    Sweep *earlier = &course->earlier;
    Problem problem;
    for (SweepCase *item = earlier->cases; item && item < earlier->cases + earlier->count; item++) {
        case_set_rules(item, heap_copy(item->rules), course->settings);
        item->is_accepted = is_accepted_in(course, item, &earlier->facts);
    }
    facts_set(&earlier->facts, SWEEP_ACCEPTS, "%s", facts_text(&course->sweep.facts, SWEEP_ACCEPTS));
    return (course->writer = sweep_create(results, true, earlier, &problem)) ? 0 : trouble(&problem);
}

int course_run(Course *course, const char *results, bool replaces) {
    Sweep *sweep = &course->sweep;
    Problem problem;
    facts_set(&sweep->facts, SWEEP_UNFINISHED, "1");
    if (!(course->writer = sweep_create(results, replaces, sweep, &problem)))
        return trouble(&problem);
    if (!course->earlier.count)
        folder_visit(course->settings->trace_folder, remove_if_trace, "case-[0-9]*.db");
    take_earlier_files(course);
    course->progress = progress_begin();
    int status = 0;
    for (size_t first = 0, end; !status && first < (end = sweep->count); first = end) {
        status = run_round(course, first);
        if (!status)
            status = plan_round(course, first);
    }
    progress_end(&course->progress);
    if (!status) {
        judge_unmet_sites(sweep, keep_verdict, course);
        facts_set(&sweep->facts, SWEEP_UNFINISHED, "0");
        sweep_set_fact(course->writer, SWEEP_UNFINISHED, "0");
        folder_visit(course->settings->trace_folder, remove_if_trace, "case-[0-9]*.planning.db");
        rmdir(course->settings->trace_folder);
    }
    return status;
}

void course_end(Course *course) {
    sweep_close(course->writer);
    preload_end(&course->preload);
    tree_end();
    cases_end(&course->sites);
    cards_end(&course->cards);
    baseline_free(&course->baseline);
    accepted_free(&course->accepted);
    sweep_free(&course->sweep);
    sweep_free(&course->earlier);
}
