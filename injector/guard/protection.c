/* Decides which regions the host may not touch, and protects them. */
#include "core/common/numbers.h"
#include "injector/guard/guard_private.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Regions that lie side by side and change in the same way, and so need only one mprotect. */
typedef struct {
    Region *first;
    size_t count;
    uint64_t end;
    bool protects;
} Run;

/* mprotect fails when the process has too many mappings, or a sandbox forbids it. */
static void apply(const Run *run) {
    if (!run->count)
        return;
    if (run->protects)
        fault_watch(true);
    Region *region = run->first;
    int protection = run->protects ? PROT_NONE : PROT_READ | PROT_WRITE;
    bool has_changed = mprotect(as_pointer(region->start), run->end - region->start, protection) == 0;
    if (!has_changed)
        session_doubt(guard.session, DOUBT_NOT_INJECTED, "the guard could not %s managed memory: mprotect: %s",
                      run->protects ? "protect" : "give back", strerror(errno));
    else if (run->protects)
        guard.protected_count += run->count;
    else
        guard.protected_count -= run->count;
    for (size_t i = 0; i < run->count; i++, region = TAILQ_NEXT(region, by_age)) {
        if (has_changed)
            region->is_protected = run->protects;
        else
            region->work = NULL; /* A fault in it would not be the program's. */
    }
}

static const Sighting *sighting_of(WorkId work) {
    return as_pointer(index_get(&guard.work_of_slot, work.slot));
}

static const Sighting *newest_unfinished_work(void) {
    WorkId work;
    return order_find_unfinished(&guard.order, &work) ? sighting_of(work) : NULL;
}

static const Sighting *forbidding_work(const Region *region, const Sighting *newest) {
    WorkId work;
    if (!newest)
        return NULL;
    if (order_find_unfinished_among(&guard.order, &region->attaching, 0, &work))
        return sighting_of(work);
    if (region->attachment == CU_MEM_ATTACH_GLOBAL)
        return newest;
    if (region->attachment == CU_MEM_ATTACH_SINGLE &&
        order_find_unfinished_in_stream(&guard.order, region->stream, &work))
        return sighting_of(work);
    return NULL;
}

static const Sighting *forbidding_start(const Region *region) {
    bool is_of_its_stream = region->attachment == CU_MEM_ATTACH_SINGLE && region->stream == guard.starting_stream;
    return region->attachment == CU_MEM_ATTACH_GLOBAL || is_of_its_stream ? guard.starting_work : NULL;
}

static bool needs_protection(Region *region, const Sighting *newest) {
    const Sighting *work = forbidding_work(region, newest);
    if (!work) {
        region->has_queued_copy = false;
        work = forbidding_start(region);
    }
    if (!work || region->copies || region->has_queued_copy || region->is_in_graph || guard.running_callbacks)
        return false;
    atomic_store_explicit(&region->work, work, memory_order_release);
    return true;
}

void protection_update(Region *region) {
    bool protects = needs_protection(region, newest_unfinished_work());
    if (protects != region->is_protected)
        apply(&(Run){region, 1, region->start + region->size, protects});
    fault_watch(guard.protected_count);
}

void protection_update_all(void) {
    const Sighting *newest = newest_unfinished_work();
    uint64_t page = (uint64_t)getpagesize();
    Run run = {0};
    for (Region *region = TAILQ_FIRST(&guard.regions); region; region = TAILQ_NEXT(region, by_age)) {
        bool protects = needs_protection(region, newest);
        bool changes = protects != region->is_protected;
        if (!changes || !run.count || protects != run.protects || region->start != run.end) {
            apply(&run);
            run = (Run){.first = region, .protects = protects};
        }
        if (changes) {
            run.count++;
            run.end = round_up(region->start + region->size, page);
        }
    }
    apply(&run);
    fault_watch(guard.protected_count);
}
