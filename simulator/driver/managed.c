/* Advice, prefetching and attachment. Managed memory is ordinary memory of the host, so these only keep records. */
#include "core/common/heap.h"
#include "simulator/driver/capture.h"
#include "simulator/driver/memory.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* What is known of each page. After these comes "accessed by" for each device. */
enum { READ_MOSTLY, PREFERRED, LAST_PREFETCH, ACCESSED_BY_HOST };

static Allocation *managed_range(CUdeviceptr address, size_t size) {
    Allocation *allocation = allocation_at(address);
    return size && allocation && allocation->entry.memory == MEMORY_MANAGED &&
                   ledger_covers(&allocation->entry, address, size)
               ? allocation
               : NULL;
}

static void note(CUdeviceptr address, size_t size, int subject, int value) {
    uint64_t page = (uint64_t)getpagesize();
    Allocation *allocation = managed_range(address, size);
    Advice *added = heap_zeroed(sizeof *added);
    *added = (Advice){address - address % page, round_up(address + size, page), subject, value, allocation->advice};
    for (Advice **link = &added->older, *older; (older = *link);) {
        if (older->subject == subject && older->start >= added->start && older->end <= added->end) {
            *link = older->older;
            free(older);
        } else {
            link = &older->older;
        }
    }
    allocation->advice = added;
}

/* The value that all of a range has, or 0. */
static int value_of(const Allocation *allocation, uint64_t start, uint64_t size, int subject) {
    int common = 0;
    for (uint64_t at = start, next; at < start + size; at = next) {
        const Advice *advice = allocation->advice;
        for (next = UINT64_MAX; advice && (advice->subject != subject || at < advice->start || at >= advice->end);
             advice = advice->older)
            if (advice->subject == subject && advice->start > at && advice->start < next)
                next = advice->start;
        if (!advice || (at > start && advice->value != common))
            return 0;
        common = advice->value;
        next = MIN(advice->end, next);
    }
    return common;
}

static int place_of(CUmemLocation location) {
    return (int)location.type + ((int)location.type == LOCATION_DEVICE ? 256 * location.id : 0);
}

static CUmemLocation location_of(CUdevice device) {
    return (CUmemLocation){.type = (CUmemLocationType)(device == CU_DEVICE_CPU ? LOCATION_HOST : LOCATION_DEVICE),
                           .id = device};
}

static CUresult advise_for(CUdeviceptr address, size_t size, unsigned advice, CUmemLocation location) {
    bool is_set = advice % 2;
    bool is_of_access = advice >= CU_MEM_ADVISE_SET_ACCESSED_BY;
    REQUIRE(advice && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY && location.type &&
            (unsigned)location.type <= LOCATION_HOST_NUMA_CURRENT);
    if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || is_of_access)
        REQUIRE(location_check(&location) == CUDA_SUCCESS && !(is_of_access && (int)location.type > LOCATION_HOST));
    TRY(gpu_admit());
    REQUIRE(managed_range(address, size));
    if ((int)location.type == LOCATION_HOST_NUMA_CURRENT)
        location.type = (CUmemLocationType)LOCATION_HOST_NUMA;
    if (is_of_access)
        note(address, size, ACCESSED_BY_HOST + ((int)location.type == LOCATION_HOST ? 0 : 1 + location.id), is_set);
    else if (advice <= CU_MEM_ADVISE_UNSET_READ_MOSTLY)
        note(address, size, READ_MOSTLY, is_set);
    else
        note(address, size, PREFERRED, is_set ? place_of(location) : 0);
    return CUDA_SUCCESS;
}

static CUresult advise(CUdeviceptr address, size_t size, unsigned advice, CUdevice device) {
    bool names_a_place = advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice == CU_MEM_ADVISE_SET_ACCESSED_BY ||
                         advice == CU_MEM_ADVISE_UNSET_ACCESSED_BY;
    TRY(gpu_admit());
    REQUIRE(size);
    REQUIRE_OR(!names_a_place || device == CU_DEVICE_CPU || is_device(device), INVALID_DEVICE);
    return advise_for(address, size, advice, location_of(device));
}

static CUresult prefetch_to(CUdeviceptr address, size_t size, CUmemLocation location, unsigned flags) {
    REQUIRE(!flags && location_check(&location) != CUDA_ERROR_INVALID_VALUE);
    TRY(gpu_admit());
    REQUIRE(size);
    TRY(location_check(&location));
    REQUIRE(managed_range(address, size));
    note(address, size, LAST_PREFETCH, place_of(location));
    return CUDA_SUCCESS;
}

static CUresult prefetch(CUdeviceptr address, size_t size, CUdevice device) {
    return prefetch_to(address, size, location_of(device), 0);
}

static CUresult discard_batch(const CUdeviceptr *addresses, const size_t *sizes, size_t count,
                              unsigned long long flags) {
    REQUIRE(!flags);
    TRY(batch_find_stream());
    TRY(capture_excludes());
    REQUIRE(count);
    for (size_t i = 0; i < count; i++)
        REQUIRE(managed_range(addresses[i], sizes[i]));
    return CUDA_SUCCESS;
}

static CUresult prefetch_batch(const CUdeviceptr *addresses, const size_t *sizes, size_t count,
                               const CUmemLocation *locations, const size_t *firsts, size_t location_count,
                               unsigned long long flags) {
    TRY(discard_batch(addresses, sizes, count, flags));
    REQUIRE(location_count && location_count <= count && !firsts[0]);
    for (size_t i = 0; i < location_count; i++)
        REQUIRE(location_check(&locations[i]) == CUDA_SUCCESS && firsts[i] < count &&
                (!i || firsts[i] > firsts[i - 1]));
    for (size_t i = 0, chosen = 0; i < count; i++) {
        if (chosen + 1 < location_count && firsts[chosen + 1] == i)
            chosen++;
        note(addresses[i], sizes[i], LAST_PREFETCH, place_of(locations[chosen]));
    }
    return CUDA_SUCCESS;
}

static CUresult attach(CUstream stream, CUdeviceptr address, size_t size, unsigned flags) {
    const Allocation *allocation = managed_range(address, 1);
    REQUIRE(allocation && allocation->entry.start == address && (!size || size == allocation->entry.size));
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST || (flags == CU_MEM_ATTACH_SINGLE && stream));
    return CUDA_SUCCESS;
}

static void list_accessors(int *devices, size_t count, const Allocation *allocation, CUdeviceptr address, size_t size) {
    size_t found = 0;
    for (int turn = 0; turn <= gpu.device_count && found < count; turn++) {
        int device = turn < gpu.device_count ? turn : CU_DEVICE_CPU;
        if (value_of(allocation, address, size, ACCESSED_BY_HOST + 1 + device))
            devices[found++] = device;
    }
    while (found < count)
        devices[found++] = CU_DEVICE_INVALID;
}

static CUresult get_attribute(int *value, size_t width, unsigned attribute, CUdeviceptr address, size_t size) {
    enum { PREFERRED_TYPE = 5, PREFERRED_ID, PREFETCH_TYPE, PREFETCH_ID };
    const Allocation *allocation = managed_range(address, size);
    REQUIRE(value && allocation && attribute && attribute <= PREFETCH_ID && width && width % sizeof *value == 0);
    if (attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY) {
        list_accessors(value, width / sizeof *value, allocation, address, size);
        return CUDA_SUCCESS;
    }
    REQUIRE(width == sizeof *value);
    bool is_of_prefetch = attribute == CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION || attribute >= PREFETCH_TYPE;
    int place = value_of(allocation, address, size, is_of_prefetch ? LAST_PREFETCH : PREFERRED);
    if (attribute == CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY)
        *value = value_of(allocation, address, size, READ_MOSTLY);
    else if (attribute == PREFERRED_TYPE || attribute == PREFETCH_TYPE)
        *value = place % 256;
    else if (!place)
        *value = CU_DEVICE_INVALID;
    else
        *value = place % 256 == LOCATION_DEVICE || attribute > PREFERRED_TYPE ? place / 256 : CU_DEVICE_CPU;
    return CUDA_SUCCESS;
}

static CUresult get_attributes(int **values, const size_t *widths, const unsigned *attributes, size_t count,
                               CUdeviceptr address, size_t size) {
    REQUIRE(count);
    for (size_t i = 0; i < count; i++)
        TRY(get_attribute(values[i], widths[i], attributes[i], address, size));
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuMemAdvise, advise, CHECKS_FIRST | NEEDS_CONTEXT | UNSAFE | ANY_DEVICE, 0),
         HANDLER(cuMemAdvise_v2, advise_for, CHECKS_FIRST | NEEDS_CONTEXT | UNSAFE, 0),
         HANDLER(cuMemPrefetchAsync, prefetch, CHECKS_FIRST | NEEDS_CONTEXT | NOT_CAPTURABLE | ANY_DEVICE, 0),
         HANDLER(cuMemPrefetchAsync_v2, prefetch_to, CHECKS_FIRST | NEEDS_CONTEXT | NOT_CAPTURABLE, 0),
         HANDLER(cuMemDiscardBatchAsync, discard_batch, BATCH, 1 | 2),
         HANDLER(cuMemPrefetchBatchAsync, prefetch_batch, BATCH, 1 | 2 | 8 | 16),
         HANDLER(cuMemDiscardAndPrefetchBatchAsync, prefetch_batch, BATCH, 1 | 2 | 8 | 16),
         HANDLER(cuStreamAttachMemAsync, attach, NEEDS_CONTEXT | NOT_CAPTURABLE | UNSAFE, 0),
         HANDLER(cuMemRangeGetAttribute, get_attribute, NEEDS_CONTEXT, 0),
         HANDLER(cuMemRangeGetAttributes, get_attributes, NEEDS_CONTEXT, 1 | 2 | 4));
