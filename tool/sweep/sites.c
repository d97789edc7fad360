#include "tool/sweep/sites.h"

#include "core/common/heap.h"
#include "core/model/backlog.h"
#include "core/model/budget.h"
#include "core/model/timeline.h"
#include "core/place/callers.h"
#include "core/place/globs.h"
#include "core/store/routine.h"
#include "core/store/walker.h"

#include <stdlib.h>

/* Work that nothing has waited for yet. */
typedef struct {
    BacklogStep step;
    size_t site;
    uint64_t nth;
} Pending;

typedef struct {
    WalkedProcess walked;
    History history;
    Timeline timeline;
    Backlog pending;
    Index unmarked; /* The sites and streams that have had work since the last call that could tell it from the next. */
    bool has_graph_memory;
    const Cover *last_in_python;
} Process;

typedef struct {
    Trace *trace;
    const SiteBook *book;
    const Blocks *blocks;
    const SweepSettings *settings;
    Sites found;
    Index covers, counts, chosen_stacks, site_places, wait_places;

    /* The call in hand. */
    TraceCall row;
    Process *process;
    CallTarget target;
    Wait wait;
    uint64_t rank;
} SiteSearch;

static void begin_process(void *process, void *unused) {
    (void)unused;
    history_begin(&((Process *)process)->history);
}

static void end_process(void *object) {
    Process *process = object;
    history_end(&process->history);
    timeline_clear(&process->timeline);
    index_clear(&process->unmarked);
    backlog_free(&process->pending);
}

/* Work that the call only starts. */
static bool is_asynchronous(const Call *call) {
    const ApiCall *api = call->variant->call;
    if (api->work)
        return !api_is_meant_to_wait(api);
    return api->call_class == CLASS_ADVICE && call_stream(call);
}

/* The table also has errors for contexts, streams, events and modules, without which few programs can go on. */
static bool takes_memory(const SiteSearch *search) {
    const ApiCall *api = search->row.call.variant->call;
    if (budget_maps_graph_memory(api))
        return search->process->has_graph_memory;
    if (api->node == NODE_ALLOCATION)
        return true;
    return api->errors[0] &&
           (api->call_class == CLASS_ALLOC || api->call_class == CLASS_MAP || api->call_class == CLASS_SHARE ||
            (api_acquires(api) && (api->kind == KIND_POOL || api->kind == KIND_GRAPH_EXEC)));
}

/* Captured work runs at its graph's launch, which is a site of its own. */
static bool is_worth_stalling(const SiteSearch *search) {
    const ApiCall *api = search->row.call.variant->call;
    if (search->wait.scope || trace_call_failed(&search->row))
        return false;
    if (search->settings->names_calls)
        return search->settings->calls.has[api->id];
    return !search->target.capture && (api->work || is_asynchronous(&search->row.call) || api_queues_callback(api));
}

static bool is_wanted_call(const SiteSearch *search) {
    const SweepSettings *settings = search->settings;
    if (settings->stall_ms)
        return is_worth_stalling(search);
    if (settings->names_calls)
        return settings->calls.has[search->row.call.variant->call->id];
    return is_asynchronous(&search->row.call) || takes_memory(search);
}

static bool is_chosen_stack(SiteSearch *search) {
    enum { CHOSEN = 1, NOT_CHOSEN };
    const StackPattern *globs = &search->settings->stacks;
    uint64_t id = (uint64_t)search->row.stack;
    for (size_t i = 0; i < globs->count && !index_get(&search->chosen_stacks, id); i++)
        if (globs_fit_stack(&globs->globs[i], 1, trace_stack(search->trace, search->row.stack)))
            index_put(&search->chosen_stacks, id, CHOSEN);
    if (globs->count && !index_get(&search->chosen_stacks, id))
        index_put(&search->chosen_stacks, id, NOT_CHOSEN);
    return index_get(&search->chosen_stacks, id) != NOT_CHOSEN;
}

/* Autograd's thread has no Python frames, and works for the thread that has called `backward`. */
static const Cover *cover_in_hand(SiteSearch *search) {
    static const Cover none;
    if (!search->blocks->is_python)
        return &none;
    Cover *cover = index_object(&search->covers, (uint64_t)search->row.stack, sizeof *cover);
    if (!cover->line)
        *cover = blocks_cover(search->blocks, trace_stack(search->trace, search->row.stack));
    if (cover->has_python_frames)
        return search->process->last_in_python = cover;
    const Cover *waiting = search->process->last_in_python;
    bool is_autograds = trace_place(search->trace, search->row.stack)->is_in_python_library;
    return waiting && waiting->is_in_backward && is_autograds ? waiting : cover;
}

/* NULL if the call has no stack. */
static Site *site_in_hand(SiteSearch *search) {
    Sites *found = &search->found;
    const ApiCall *api = search->row.call.variant->call;
    const Place *place = trace_place(search->trace, search->row.stack);
    const Cover *cover = cover_in_hand(search);
    uint64_t name = site_name_of(search->book, place);
    uint64_t of_stack = site_key(&(Site){.api = api, .name = name, .rank = search->rank});
    uint64_t key = hash_word(of_stack, api->call_class == CLASS_ALLOC && cover->is_in_backward ? cover->line : 0);
    if (!name)
        return NULL;
    if (!found->all || !index_get(&search->site_places, key)) {
        APPEND(found->all, found->count) =
            (Site){.api = api,
                   .name = name,
                   .stack = search->row.stack,
                   .rank = search->rank,
                   .is_own_call = place->is_own_call,
                   .cover = *cover,
                   .is_repeat = index_get(&search->counts, of_stack),
                   .is_for_tensors = api_asks_for_device_memory(api) && place->owner != OWNER_LIBRARY};
        index_put(&search->site_places, key, found->count);
    }
    Site *site = &found->all[index_get(&search->site_places, key) - 1];
    site->count = index_get(&search->counts, of_stack);
    return site;
}

static void add_pending(SiteSearch *search, const Site *site) {
    Process *process = search->process;
    uint64_t key = hash_word(site_key(site), search->target.stream);
    if (!search->target.stream || index_get(&process->unmarked, key))
        return;
    index_put(&process->unmarked, key, true);
    WorkId work = order_add_work(&process->timeline.order, &search->target, search->row.seq);
    Pending *pending = heap_zeroed(sizeof *pending);
    *pending = (Pending){{.work = work, .number = work.number}, (size_t)(site - search->found.all), site->count + 1};
    backlog_add(&process->pending, &pending->step, &(VectorClock){0});
}

/* Of a Python program only its own extensions get them, or they would bury its handlers. NVIDIA's libraries are not the
 * user's to mend, and a test need not survive its own calls. */
static bool gets_added_faults(const SiteSearch *search) {
    const SweepSettings *settings = search->settings;
    const ApiCall *api = search->row.call.variant->call;
    const Place *place = trace_place(search->trace, search->row.stack);
    bool is_making = api_acquires(api) && api_kind_is_transient(api->kind) && !api->ordering;
    if (!is_making && !is_asynchronous(&search->row.call) && !(api->call_class == CLASS_ALLOC && takes_memory(search)))
        return false;
    if (!sweep_adds_faults(settings) || (settings->names_calls && !settings->calls.has[api->id]))
        return false;
    bool is_native = !search->blocks->is_python || (place->own.is_own && !place->leads_with_python);
    return is_native && place->owner == OWNER_PROGRAM && place->site.origin != ORIGIN_NVIDIA_LIBRARY &&
           !(place->roles & ROLES_OF_RUNNING_TESTS && place_is_top_callers(place));
}

static void count_call(SiteSearch *search) {
    const TraceCall *row = &search->row;
    Site *site = site_in_hand(search);
    if (!site)
        return;
    bool is_later = is_asynchronous(&row->call);
    bool is_wanted = is_wanted_call(search);
    site->is_wanted |= is_wanted || gets_added_faults(search);
    if (is_wanted && is_chosen_stack(search) && !trace_call_injected(row)) {
        Occurrences *kind = trace_call_failed(row) ? &site->failed : &site->succeeded;
        if (!site->failed.first && trace_call_failed(row))
            site->failure = row->result;
        if (!kind->first)
            kind->first = site->count + 1;
        kind->last = site->count + trace_call_count(row);
        site->last_turn = row->seq;
        site->fails_later |= is_later;
        site->fails_at_once |= !is_later || takes_memory(search);
        if (is_later && trace_call_succeeded(row))
            add_pending(search, site);
    }
    if (!site->first_for_added_faults && trace_call_succeeded(row) && gets_added_faults(search) &&
        is_chosen_stack(search))
        site->first_for_added_faults = site->count + 1;
    for (size_t i = 0; i < site->cover.count; i++)
        site->cover.handlers[i]->has_allocations |= site->api->call_class == CLASS_ALLOC;
    index_put(&search->counts, site_key(site), site->count + trace_call_count(row));
}

static void join_wait(SiteSearch *search, const Pending *pending) {
    Sites *found = &search->found;
    uint64_t name = site_name_of(search->book, trace_place(search->trace, search->row.stack));
    uint64_t key = hash_word(hash_word(1, name), search->row.call.variant->call->id);
    uint64_t in_rank = key_in_rank(key, found->all[pending->site].rank);
    if (!found->waits || !index_get(&search->wait_places, in_rank)) {
        APPEND(found->waits, found->wait_count) = (WaitSite){key, pending->site, pending->nth, *cover_in_hand(search)};
        index_put(&search->wait_places, in_rank, found->wait_count);
    }
}

/* As the injector decides where a deferred error comes out. */
static void follow_wait(SiteSearch *search, Wait wait) {
    Process *process = search->process;
    const ApiCall *api = search->row.call.variant->call;
    if (api->call_class == CLASS_ORDER || wait.scope)
        index_clear(&process->unmarked);
    if (!wait.reports_fault || api->effect == API_RELEASES || !process->pending.count)
        return;
    /* The work is left for the program's own wait, so that the cases do not depend on which of the two came first. */
    if (trace_place(search->trace, search->row.stack)->roles & ROLE_WATCHDOG)
        return;
    VectorClock awaited = {0};
    order_ahead_of_wait(&process->timeline.order, &search->row.call, &search->target, wait, &awaited);
    DoneSteps done = {0};
    backlog_take(&process->pending, (DoneWork){.finished = &awaited}, &done);
    done_steps_sort(&done);
    for (size_t i = 0; i < done.count; i++) {
        join_wait(search, (const Pending *)done.items[i]);
        free(done.items[i]);
    }
    free(done.items);
    vector_clock_clear(&awaited);
}

/* No rule counts the attempts that `reach` fails, and those that begin an earlier case's fault are at other sites. */
static bool is_counted(const SiteSearch *search, uint64_t ready_ns) {
    const TraceCall *row = &search->row;
    bool is_earlier_fault =
        row->remark && row->remark->injection == INJECTION_FAILED && !strcmp(row->remark->rule, SWEEP_RULE_NAME);
    return row->start_ns >= ready_ns && !is_earlier_fault && !trace_call_is_probe(search->trace, row);
}

static void take_call(SiteSearch *search, Caller caller, uint64_t ready_ns) {
    const TraceCall *row = &search->row;
    const ApiCall *api = row->call.variant->call;
    Process *process = search->process;
    search->wait = timeline_wait(&process->history, &row->call);
    search->target = timeline_target(&process->timeline, &process->history, caller, &row->call);
    RankKind kind = search->found.rank_kind;
    int device = kind == RANKS_BY_DEVICE ? history_device_of_call(&process->history, caller.context, &row->call) : -1;
    search->rank = (uint64_t)(rank_by_kind(kind, process->walked.rank, device) + 1);
    process->has_graph_memory |=
        api->node == NODE_ALLOCATION || (api->call_class == CLASS_ALLOC && search->target.capture);
    if (row->finished && (!trace_call_failed(row) || trace_call_injected(row)))
        follow_wait(search, search->wait);
    if (is_counted(search, ready_ns))
        count_call(search);
    if (!trace_call_succeeded(row))
        return;
    timeline_follow(&process->timeline, &process->history, &row->call, &search->target, search->wait, row->seq);
    history_apply(&process->history, caller.context, &row->call, row->seq);
}

Sites sites_find(Trace *trace, const SiteBook *book, const Blocks *blocks, RankKind rank_kind,
                 const SweepSettings *settings) {
    SiteSearch search = {
        .trace = trace, .book = book, .blocks = blocks, .settings = settings, .found.rank_kind = rank_kind};
    Walker walker;
    walker_begin(
        &walker, trace,
        (WalkerPlan){.process_size = sizeof(Process), .begin_process = begin_process, .end_process = end_process},
        NULL);
    const Facts *facts = &walker_run(&walker, 1)->facts;
    uint64_t ready_ns =
        settings->run.supervision.ready ? facts_number(facts, fact_of(FACTS_OF_MARKERS, SESSION_READY_MARKER)) : 0;
    while (walker_next(&walker, &search.row)) {
        search.process = walker.process;
        take_call(&search, walker.caller, ready_ns);
    }
    walker_end(&walker);
    for (size_t i = 0; i < search.found.count; i++)
        search.found.all[i].count = index_get(&search.counts, site_key(&search.found.all[i]));
    index_free_objects(&search.covers, NULL);
    Index *const indexes[] = {&search.counts, &search.chosen_stacks, &search.site_places, &search.wait_places};
    for (size_t i = 0; i < COUNT_OF(indexes); i++)
        index_clear(indexes[i]);
    return search.found;
}

void sites_free(Sites *sites) {
    free(sites->waits);
    free(sites->all);
}
