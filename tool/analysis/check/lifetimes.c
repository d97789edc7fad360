#include "tool/analysis/check/lifetimes.h"

#include "tool/analysis/check/walk.h"
#include "tool/analysis/site_names.h"

#include <stdlib.h>
#include <sys/param.h>

/* A site that acquires. */
typedef struct {
    uint64_t live, most_live;
    uint64_t first_seq, last_release;
    int64_t releasing_thread;
    uint64_t *release_sites;
    size_t release_site_count;
} AcquiringSite;

/* A site that releases, allocates or starts work. */
typedef struct {
    uint64_t site, count, first_seq, last_seq;
    int64_t first_thread;
    bool is_progress;
} CallSite;

typedef struct {
    Leftover leftover;
    Resource *resource;
    const Process *process;
} Held;

uint64_t lifetimes_site(Walk *walk) {
    uint64_t name = walk->options.lifetimes ? site_name_of(walk->options.sites, walk_place(walk)) : 0;
    return name ? hash_word(name, walk->api->id) : 0;
}

static void note_release(Walk *walk, const Resource *resource, uint64_t site) {
    OWNED Held *held = resource->entry.references > 1
                           ? NULL
                           : as_pointer(index_take(&walk->options.lifetimes->held, resource->entry.seq));
    if (!held)
        return;
    AcquiringSite *origin = index_find_object(&walk->options.lifetimes->origins, held->leftover.site);
    origin->live--;
    origin->last_release = walk->row->seq;
    origin->releasing_thread = walk->row->thread;
    size_t known = 0;
    while (known < origin->release_site_count && origin->release_sites[known] != site)
        known++;
    if (known == origin->release_site_count)
        APPEND(origin->release_sites, origin->release_site_count) = site;
    resource_let_go(held->resource);
}

/* One cuMemUnmap may end several mappings. */
static void follow_release(Walk *walk, uint64_t site) {
    ApiKind kind = walk->api->kind;
    uint64_t at = call_subject(walk->call);
    uint64_t end = saturating_add(at, kind == KIND_MAPPING ? arg_size(walk->call) : 1);
    for (const Resource *resource; at < end && (resource = history_live(&walk->process->history, kind, at, end - at));
         at = ledger_end(&resource->entry))
        note_release(walk, resource, site);
}

static uint64_t key_of_pointer(uint64_t launch_site, const MemoryUse *use, uint64_t allocation_site) {
    return hash_word(hash_word(launch_site, use->parameter), allocation_site);
}

static void follow_pointers(const Walk *walk, uint64_t site) {
    for (size_t i = 0; i < walk->uses.count; i++) {
        const MemoryUse *use = &walk->uses.items[i];
        const Resource *memory =
            use->kind == USE_BY_POINTER ? history_live(&walk->process->history, KIND_MEMORY, use->address, 1) : NULL;
        if (memory && notes_of(walk, memory)->site)
            index_put(&walk->options.lifetimes->pointers, key_of_pointer(site, use, notes_of(walk, memory)->site),
                      true);
    }
}

void lifetimes_note_null(Walk *walk, const MemoryUse *use, uint64_t failed_site, const Finding *finding) {
    Lifetimes *lifetimes = walk->options.lifetimes;
    if (failed_site && finding->seq == walk->row->seq)
        APPEND(lifetimes->null_pointers, lifetimes->null_pointer_count) =
            (NullPointer){finding->seq, key_of_pointer(lifetimes_site(walk), use, failed_site)};
}

bool lifetimes_missed_allocation(const Lifetimes *clean, const Lifetimes *run, uint64_t seq) {
    bool was_given = false;
    for (size_t i = 0; i < run->null_pointer_count; i++)
        was_given |= run->null_pointers[i].seq == seq && index_get(&clean->pointers, run->null_pointers[i].key);
    FOR_EACH_OBJECT (const CallSite, site, &run->call_sites)
        if (site->is_progress && !index_get(&clean->call_sites, site->site))
            return false;
    return was_given;
}

static bool note_use_of_object(const ApiField *field, void *at, void *context) {
    const Walk *walk = context;
    const Resource *object = field->role == API_OBJECT && api_kind_is_transient(field->kind)
                                 ? history_live(&walk->process->history, field->kind, field_load(field, at), 1)
                                 : NULL;
    if (object)
        notes_of(walk, object)->is_used = true;
    return true;
}

void lifetimes_follow_success(Walk *walk) {
    const ApiCall *api = walk->api;
    bool releases = api->effect == API_RELEASES && (api_kind_is_memory(api->kind) || api_kind_is_transient(api->kind));
    bool is_progress = api->work || api->call_class == CLASS_ALLOC;
    if (walk->options.lifetimes && api->call_class != CLASS_SETUP)
        call_visit_inputs(walk->call, note_use_of_object, walk);
    if (!walk->options.lifetimes || !(releases || is_progress))
        return;
    uint64_t name = site_name_by_lines(walk->options.sites, walk_place(walk));
    uint64_t site = name ? hash_word(name, api->id) : 0;
    CallSite *call_site = index_object(&walk->options.lifetimes->call_sites, site, sizeof *call_site);
    if (!call_site->count)
        *call_site = (CallSite){.site = site,
                                .first_seq = walk->row->seq,
                                .first_thread = walk->row->thread,
                                .is_progress = site && !releases};
    call_site->count++;
    call_site->last_seq = walk->row->seq;
    follow_pointers(walk, lifetimes_site(walk));
    if (releases)
        follow_release(walk, site);
}

void lifetimes_follow_acquisition(Walk *walk, Resource *made) {
    uint64_t site =
        walk->options.lifetimes && made->entry.memory != MEMORY_GLOBAL && !made->is_of_graph ? lifetimes_site(walk) : 0;
    if (!site)
        return;
    AcquiringSite *origin = index_object(&walk->options.lifetimes->origins, site, sizeof *origin);
    notes_of(walk, made)->site = site;
    origin->first_seq = origin->first_seq ? origin->first_seq : made->entry.seq;
    origin->live++;
    origin->most_live = MAX(origin->most_live, origin->live);
    *(Held *)index_object(&walk->options.lifetimes->held, made->entry.seq, sizeof(Held)) =
        (Held){{site, made->entry.seq, made->entry.size, walk->row->stack, walk->row->thread, made->entry.kind, false},
               resource_hold(made),
               walk->process};
}

/* To be granted access is no use yet. */
static bool may_have_been_used(const Walk *walk, const Held *held) {
    const UnseenUses *unseen = &held->process->unseen;
    bool is_named = notes_of(walk, held->resource)->is_used;
    if (memory_is_plain(held->resource) || api_kind_is_transient(held->leftover.kind))
        return is_named || memory_may_be_in_use(unseen, held->resource);
    return is_named &&
           (unseen->has_host_mapping || MAX(unseen->last_launch, unseen->last_of_mappings) > held->leftover.seq);
}

void lifetimes_finish(Walk *walk) {
    if (!walk->options.lifetimes)
        return;
    Lifetimes *lifetimes = walk->options.lifetimes;
    FOR_EACH_OBJECT (Held, held, &lifetimes->held) {
        held->leftover.may_have_been_used = may_have_been_used(walk, held);
        APPEND(lifetimes->leftovers, lifetimes->leftover_count) = held->leftover;
        resource_let_go(held->resource);
    }
    index_free_objects(&walk->options.lifetimes->held, NULL);
}

bool lifetimes_gave_all_back(const Lifetimes *clean, const Leftover *leftover) {
    const AcquiringSite *origin = index_find_object(&clean->origins, leftover->site);
    return origin && !origin->live;
}

bool lifetimes_kept_some(const Lifetimes *clean, const Leftover *leftover) {
    const AcquiringSite *origin = index_find_object(&clean->origins, leftover->site);
    return origin && origin->live;
}

uint64_t lifetimes_first_acquisition(const Lifetimes *run, const Leftover *leftover) {
    return ((const AcquiringSite *)index_find_object(&run->origins, leftover->site))->first_seq;
}

bool lifetimes_went_on(const Lifetimes *clean, const Lifetimes *run, uint64_t seq) {
    FOR_EACH_OBJECT (const CallSite, site, &run->call_sites)
        if (site->is_progress && site->last_seq > seq && index_get(&clean->call_sites, site->site))
            return true;
    return false;
}

bool lifetimes_held_after(const Lifetimes *run, uint64_t site, uint64_t seq) {
    const AcquiringSite *origin = index_find_object(&run->origins, site);
    return origin && (origin->live || origin->last_release > seq);
}

bool lifetimes_kept_as_many(const Lifetimes *clean, const Lifetimes *run, const Leftover *leftover) {
    const AcquiringSite *then = index_find_object(&clean->origins, leftover->site);
    const AcquiringSite *now = index_find_object(&run->origins, leftover->site);
    return then && then->live >= now->live;
}

typedef struct {
    const Lifetimes *clean, *run;
    const AcquiringSite *origin; /* In the clean run. */
    const Leftover *leftover;
} LifetimeComparison;

static bool made_every_release(const LifetimeComparison *comparison) {
    uint64_t then = 0;
    uint64_t now = 0;
    uint64_t last_seq = 0;
    for (size_t i = 0; i < comparison->origin->release_site_count; i++) {
        uint64_t site = comparison->origin->release_sites[i];
        const CallSite *call_site = index_find_object(&comparison->run->call_sites, site);
        then += ((const CallSite *)index_find_object(&comparison->clean->call_sites, site))->count;
        now += call_site ? call_site->count : 0;
        last_seq = MAX(last_seq, call_site ? call_site->last_seq : 0);
    }
    return now >= then && last_seq > comparison->leftover->seq;
}

/* Another round of its loop has begun and ended while this one was still held. */
static bool was_overtaken(const LifetimeComparison *comparison) {
    const AcquiringSite *now = index_find_object(&comparison->run->origins, comparison->leftover->site);
    return now->most_live > comparison->origin->most_live && now->last_release > comparison->leftover->seq;
}

bool lifetimes_went_past(const Lifetimes *clean, const Lifetimes *run, const Leftover *leftover) {
    LifetimeComparison comparison = {clean, run, index_find_object(&clean->origins, leftover->site), leftover};
    if (made_every_release(&comparison) || was_overtaken(&comparison))
        return true;
    /* Clean-up is no later place, since an early exit goes through it too. */
    FOR_EACH_OBJECT (const CallSite, now, &run->call_sites) {
        const CallSite *then = index_find_object(&clean->call_sites, now->site);
        if (then && then->is_progress && now->last_seq > leftover->seq &&
            then->first_seq > comparison.origin->last_release &&
            then->first_thread == comparison.origin->releasing_thread)
            return true;
    }
    return false;
}

static void end_origin(void *origin) {
    free(((AcquiringSite *)origin)->release_sites);
}

void lifetimes_clear(Lifetimes *lifetimes) {
    index_free_objects(&lifetimes->origins, end_origin);
    index_free_objects(&lifetimes->call_sites, NULL);
    index_free_objects(&lifetimes->work_lines, NULL);
    index_clear(&lifetimes->pointers);
    free(lifetimes->null_pointers);
    free(lifetimes->leftovers);
    *lifetimes = (Lifetimes){0};
}
