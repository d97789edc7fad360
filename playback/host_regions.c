#include "playback/host_regions.h"

#include "core/common/careful.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/model/tracker.h"
#include "injector/call_target.h"

#include <stdlib.h>
#include <sys/param.h>

pthread_mutex_t results_lock;

static struct {
    Tracker tracker; /* The value of a region's entry is the HostRegion. */
    TAILQ_HEAD(, HostRegion) all;
    Index taken_slots;
    uint64_t seq;
} regions;

static uint64_t key_of_slot(const HostRegion *region) {
    return hash_word(hash_word(hash_word(region->size, region->is_managed), region->thread), region->slot);
}

static void end_region(const LedgerEntry *entry, void *unused) {
    (void)unused;
    HostRegion *region = as_pointer(entry->value);
    if (!region)
        return;
    if (!region->is_of_library)
        index_take(&regions.taken_slots, key_of_slot(region));
    TAILQ_REMOVE(&regions.all, region, link);
    free(region);
}

void host_regions_start(void) {
    regions = (__typeof__(regions)){.tracker.on_release = end_region};
    TAILQ_INIT(&regions.all);
}

HostRegion *host_regions_first(void) {
    return TAILQ_FIRST(&regions.all);
}

HostRegion *host_regions_at(uint64_t address) {
    const LedgerEntry *entry = ledger_find(&regions.tracker.ledger, KIND_MEMORY, address);
    return entry ? as_pointer(entry->value) : NULL;
}

static void mark_leaving(const Call *call, bool is_leaving) {
    const ApiCall *api = call->variant->call;
    HostRegion *freed =
        api->effect == API_RELEASES && api->kind == KIND_MEMORY ? host_regions_at(call_subject(call)) : NULL;
    if (freed)
        freed->is_leaving = is_leaving;
    uint64_t context = tracker_context_ended_by(&regions.tracker, call);
    for (HostRegion *region = context ? host_regions_first() : NULL; region; region = TAILQ_NEXT(region, link))
        if (region->context == context)
            region->is_leaving = is_leaving;
}

void host_regions_expect(const Call *call) {
    mark_leaving(call, true);
}

void host_regions_withdraw(const Call *call) {
    mark_leaving(call, false);
}

/* It takes the lowest slot that is free, so that one which is freed and made again keeps its name. */
static void begin_region(LedgerEntry *entry, uint32_t thread, bool is_of_library) {
    HostRegion *region = heap_zeroed(sizeof *region);
    bool is_managed = entry->memory == MEMORY_MANAGED;
    *region = (HostRegion){entry->start,
                           entry->size,
                           entry->context,
                           entry->seq,
                           thread,
                           .is_managed = is_managed,
                           .is_of_library = is_of_library,
                           .is_mapped = is_managed};
    entry->value = ARG(region);
    TAILQ_INSERT_TAIL(&regions.all, region, link);
    if (is_of_library)
        return;
    while (index_get(&regions.taken_slots, key_of_slot(region)))
        region->slot++;
    index_put(&regions.taken_slots, key_of_slot(region), ARG(region));
}

uint64_t host_regions_follow(const Call *call, uint64_t context, uint32_t thread, bool is_of_library) {
    const ApiCall *api = call->variant->call;
    HostRegion *asked_for = api->id == API_cuMemHostGetDevicePointer ? host_regions_at(arg_ptr(call)) : NULL;
    if (asked_for)
        asked_for->is_mapped = true;
    bool is_region = api_makes_region(api);
    bool is_of_context = api->kind == KIND_CONTEXT || api->effect == API_ENDS_CONTEXT;
    /* Another thread may have been given the address again by now. */
    HostRegion *freed =
        api->effect == API_RELEASES && api->kind == KIND_MEMORY ? host_regions_at(call_subject(call)) : NULL;
    if (!is_region && !is_of_context && !(freed && freed->is_leaving))
        return 0;
    uint64_t ended = tracker_context_ended_by(&regions.tracker, call);
    LedgerEntry *entry = tracker_apply(&regions.tracker, context, call, ++regions.seq);
    if (entry && is_region)
        begin_region(entry, thread, is_of_library);
    return ended;
}

RegionName host_regions_name(const HostRegion *region, uint32_t thread) {
    return (RegionName){region->size, region->slot, region->is_managed, region->thread == thread};
}

HostRegion *host_regions_find(RegionName name, uint32_t thread) {
    HostRegion wanted = {.size = name.size, .thread = thread, .slot = name.slot, .is_managed = name.is_managed};
    HostRegion *own = index_find_object(&regions.taken_slots, key_of_slot(&wanted));
    /* The size is what keeps a recording's bytes inside the region, so that is not left to a hash. */
    if (own && own->size != name.size)
        own = NULL;
    if (own && name.is_own)
        return own;
    for (HostRegion *region = host_regions_first(); region; region = TAILQ_NEXT(region, link))
        if (region->size == name.size && region->slot == name.slot && region->is_managed == wanted.is_managed &&
            region->thread != thread && !region->is_of_library)
            return region;
    return own;
}

Residence host_regions_locate(uint64_t address, const void *driver) {
    pthread_mutex_lock(&results_lock);
    const HostRegion *region = host_regions_at(address);
    bool is_managed = region && region->is_managed;
    pthread_mutex_unlock(&results_lock);
    if (!region)
        return residence_of(driver, address);
    return is_managed ? LIVES_MANAGED : LIVES_PINNED;
}

/* The kernel refuses to copy some memory that a driver has mapped, but what is in a region is known to be there. */
static bool move(const Step *copy, uint64_t address, void *to, const void *from, uint64_t length) {
    const HostRegion *region = host_regions_at(address);
    if (region && !region->is_leaving && address - region->address + length <= region->size) {
        memcpy(to, from, length);
        return true;
    }
    return copy->residence == LIVES_PAGEABLE && copy_carefully(to, from, length) == length;
}

bool host_regions_read(const Step *copy, uint64_t offset, void *to, uint64_t length) {
    const HostRows *rows = &copy->host;
    for (uint64_t done = 0, part; done < length; done += part) {
        uint64_t column = (offset + done) % rows->width;
        uint64_t address = rows_address(rows, (offset + done) / rows->width) + column;
        part = MIN(rows->width - column, length - done);
        if (!move(copy, address, (char *)to + done, as_pointer(address), part))
            return false;
    }
    return true;
}

bool host_regions_write(const Step *copy, const void *from) {
    const HostRows *rows = &copy->host;
    for (uint64_t row = 0; row < rows->height * rows->depth; row++) {
        uint64_t address = rows_address(rows, row);
        if (!move(copy, address, as_pointer(address), (const char *)from + row * rows->width, rows->width))
            return false;
    }
    return true;
}
