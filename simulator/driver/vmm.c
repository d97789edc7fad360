/* Virtual memory management. None of it needs a context. */
#include "core/common/heap.h"
#include "simulator/driver/memory.h"

#include <sys/param.h>

static bool is_granular(uint64_t value) {
    return value % SIM_GRANULARITY == 0;
}

/* The kernel hands out addresses downwards, so that what is right behind a new range is always taken. The driver goes
 * upwards, and programs count on that to grow a reservation in place. So reservations start at the bottom of a wide
 * stretch that is left unmapped, and that all else fills from the top. */
static struct { uint64_t start, first_free; } stretch;

/* It is not reserved even for a moment: qemu-user takes memory for each page of a mapping, and hands out low addresses.
 */
static uint64_t choose_stretch(uint64_t width) {
    uint64_t next = addresses_reserve(SIM_GRANULARITY, SIM_GRANULARITY, 0);
    addresses_free(next, SIM_GRANULARITY);
    return next > width ? next - width : next + width;
}

static uint64_t next_free_address(uint64_t size, uint64_t alignment) {
    const uint64_t width = 4096 * GiB;
    if (!stretch.start)
        stretch.start = stretch.first_free = choose_stretch(width);
    uint64_t start = round_up(stretch.first_free, alignment);
    for (const LedgerEntry *taken; (taken = ledger_find_first(&gpu.ledger, KIND_RESERVATION, start, size));)
        start = round_up(taken->start + taken->size, alignment);
    return stretch.first_free = start - stretch.start < width ? start : stretch.start;
}

static CUresult reserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                        unsigned long long flags) {
    REQUIRE(size && is_granular(size) && !(alignment & (alignment - 1)) && !flags);
    alignment = MAX(alignment, SIM_GRANULARITY);
    REQUIRE(hint % alignment == 0);
    uint64_t start = addresses_reserve(size, alignment, hint ? hint : next_free_address(size, alignment));
    REQUIRE_OR(start, OUT_OF_MEMORY);
    LedgerEntry *reservation = heap_zeroed(sizeof *reservation);
    *reservation = (LedgerEntry){.kind = KIND_RESERVATION, .start = start, .size = size};
    ledger_insert(&gpu.ledger, reservation);
    *address = start;
    return CUDA_SUCCESS;
}

static Mapping *first_mapping(uint64_t start, uint64_t size) {
    return (Mapping *)ledger_find_first(&gpu.ledger, KIND_MAPPING, start, size);
}

static CUresult free_addresses(CUdeviceptr address, size_t size) {
    LedgerEntry *reservation = ledger_find_exact(&gpu.ledger, KIND_RESERVATION, address);
    REQUIRE(reservation && reservation->size == size && !first_mapping(address, size));
    addresses_free(address, size);
    if (address >= stretch.start && address < stretch.first_free)
        stretch.first_free = address;
    object_destroy(reservation);
    return CUDA_SUCCESS;
}

static CUresult check_properties(const CUmemAllocationProp *prop) {
    static const unsigned char zeros[sizeof prop->allocFlags.reserved];
    unsigned place = prop->location.type;
    TRY(location_check(&prop->location));
    REQUIRE(prop->type == CU_MEM_ALLOCATION_TYPE_PINNED && place != LOCATION_HOST_NUMA_CURRENT);
    REQUIRE(!prop->win32HandleMetaData &&
            !(prop->requestedHandleTypes & (CU_MEM_HANDLE_TYPE_WIN32 | CU_MEM_HANDLE_TYPE_WIN32_KMT)));
    REQUIRE(prop->allocFlags.compressionType <= CU_MEM_ALLOCATION_COMP_GENERIC &&
            !memcmp(prop->allocFlags.reserved, zeros, sizeof zeros));
    REQUIRE(place != LOCATION_HOST || !prop->requestedHandleTypes);
    REQUIRE_OR(!(prop->requestedHandleTypes & HANDLE_TYPE_FABRIC), NOT_PERMITTED);
    return CUDA_SUCCESS;
}

Physical *physical_create(const CUmemAllocationProp *prop, Backing backing) {
    Physical *physical = object_create(KIND_HANDLE, sizeof *physical, NULL);
    physical->entry.device = prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE ? prop->location.id : -1;
    physical->entry.references = 1;
    physical->prop = *prop;
    physical->prop.requestedHandleTypes &= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    if (physical->entry.device < 0)
        physical->prop.location = (CUmemLocation){.type = (CUmemLocationType)LOCATION_HOST_NUMA};
    physical->backing = backing;
    return physical;
}

static CUresult create(Physical **handle, size_t size, const CUmemAllocationProp *prop, unsigned long long flags) {
    REQUIRE(size && is_granular(size) && !flags);
    TRY(check_properties(prop));
    REQUIRE_OR(prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE ? device_take(prop->location.id, size)
                                                                  : size < HOST_MEMORY,
               OUT_OF_MEMORY);
    *handle = physical_create(prop, (Backing){.size = size});
    return CUDA_SUCCESS;
}

bool physical_share(Physical *physical) {
    return backing_share(
        &physical->backing,
        (SharedLabel){.kind = KIND_HANDLE, .card = card_of(physical->entry.device), .prop = physical->prop});
}

Physical *physical_find(CUmemGenericAllocationHandle handle) {
    Physical *physical = object_find(KIND_HANDLE, as_pointer(handle));
    return physical && physical->entry.references ? physical : NULL;
}

static void destroy_if_unused(Physical *physical) {
    if (physical->entry.references || physical->mappings)
        return;
    if (physical->entry.device >= 0 && !physical->backing.is_imported)
        device_give_back_backing(physical->entry.device, &physical->backing);
    backing_free(&physical->backing);
    object_destroy(&physical->entry);
}

static CUresult release(CUmemGenericAllocationHandle handle) {
    Physical *physical = physical_find(handle);
    REQUIRE(physical);
    physical->entry.references--;
    destroy_if_unused(physical);
    return CUDA_SUCCESS;
}

static bool is_reserved(CUdeviceptr address, size_t size) {
    const LedgerEntry *reservation = ledger_find(&gpu.ledger, KIND_RESERVATION, address);
    return size && reservation && ledger_covers(reservation, address, size);
}

static CUresult map(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                    unsigned long long flags) {
    Physical *physical = physical_find(handle);
    REQUIRE(physical && !flags && size && address);
    REQUIRE_OR(!offset && size == physical->backing.size, NOT_SUPPORTED);
    REQUIRE(is_granular(address) && is_reserved(address, size) && !first_mapping(address, size));
    Mapping *mapping = heap_zeroed(sizeof *mapping);
    *mapping = (Mapping){
        .entry = {.kind = KIND_MAPPING, .start = address, .size = size}, .physical = physical, .id = gpu_new_id()};
    physical->mappings++;
    ledger_insert(&gpu.ledger, &mapping->entry);
    return CUDA_SUCCESS;
}

static bool splits_a_mapping(CUdeviceptr address, size_t size) {
    const Mapping *first = mapping_at(address);
    const Mapping *last = mapping_at(address + size - 1);
    return (first && first->entry.start != address) || (last && last->entry.start + last->entry.size != address + size);
}

static CUresult unmap(CUdeviceptr address, size_t size) {
    REQUIRE(is_reserved(address, size) && !splits_a_mapping(address, size));
    for (Mapping *mapping; (mapping = first_mapping(address, size));) {
        if (mapping->access[ACCESS_OF_HOST])
            backing_show(NULL, mapping->entry.start, mapping->entry.size, 0);
        mapping->physical->mappings--;
        destroy_if_unused(mapping->physical);
        object_destroy(&mapping->entry);
    }
    return CUDA_SUCCESS;
}

static CUresult grant(Mapping *mapping, const CUmemAccessDesc *access) {
    Physical *physical = mapping->physical;
    bool is_for_host = access->location.type != CU_MEM_LOCATION_TYPE_DEVICE;
    if (is_for_host && (access->flags || mapping->access[ACCESS_OF_HOST])) {
        REQUIRE_OR(physical->entry.device < 0, NOT_SUPPORTED);
        REQUIRE_OR(physical_share(physical) &&
                       backing_show(&physical->backing, mapping->entry.start, mapping->entry.size, access->flags),
                   OUT_OF_MEMORY);
    }
    mapping->access[is_for_host ? ACCESS_OF_HOST : access->location.id] = (uint8_t)access->flags;
    return CUDA_SUCCESS;
}

static bool can_have_access(const CUmemLocation *location) {
    unsigned type = location->type;
    return type == LOCATION_DEVICE ? is_device(location->id) : type == LOCATION_HOST || type == LOCATION_HOST_NUMA;
}

static CUresult set_access(CUdeviceptr address, size_t size, const CUmemAccessDesc *grants, size_t count) {
    REQUIRE(count && is_reserved(address, size) && mapping_at(address) && mapping_at(address + size - 1) &&
            !splits_a_mapping(address, size));
    for (size_t i = 0; i < count; i++) {
        REQUIRE(can_have_access(&grants[i].location) && is_access(grants[i].flags));
    }
    /* At a hole the driver stops, and says nothing. */
    for (uint64_t at = address; at < address + size && mapping_at(at); at += mapping_at(at)->entry.size)
        for (size_t i = 0; i < count; i++)
            TRY(grant(mapping_at(at), &grants[i]));
    return CUDA_SUCCESS;
}

static CUresult get_access(unsigned long long *flags, const CUmemLocation *location, CUdeviceptr address) {
    const Mapping *mapping = mapping_at(address);
    unsigned type = location->type;
    REQUIRE(address);
    REQUIRE_OR(can_have_access(location), INVALID_DEVICE);
    REQUIRE(mapping || allocation_at(address));
    /* The driver takes the id of a plain host location for a device's, if that device has access. */
    bool means_device = type == LOCATION_DEVICE || (type != LOCATION_HOST_NUMA && is_device(location->id) && mapping &&
                                                    mapping->access[location->id]);
    *flags = mapping ? mapping->access[means_device ? location->id : ACCESS_OF_HOST] : 0;
    return CUDA_SUCCESS;
}

static CUresult get_granularity(size_t *granularity, const CUmemAllocationProp *prop, unsigned option) {
    (void)prop;
    REQUIRE(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    *granularity = SIM_GRANULARITY;
    return CUDA_SUCCESS;
}

static CUresult get_properties(CUmemAllocationProp *prop, CUmemGenericAllocationHandle handle) {
    const Physical *physical = physical_find(handle);
    REQUIRE(physical);
    *prop = physical->prop;
    return CUDA_SUCCESS;
}

static CUresult retain(Physical **handle, CUdeviceptr address) {
    const Mapping *mapping = mapping_at(address);
    REQUIRE(mapping);
    *handle = mapping->physical;
    mapping->physical->entry.references++;
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuMemAddressReserve, reserve, 0, 1), HANDLER(cuMemAddressFree, free_addresses, 0, 0),
         HANDLER(cuMemCreate, create, 0, 1 | 4), HANDLER(cuMemRelease, release, 0, 0), HANDLER(cuMemMap, map, 0, 0),
         HANDLER(cuMemUnmap, unmap, 0, 0), HANDLER(cuMemSetAccess, set_access, 0, 4),
         HANDLER(cuMemGetAccess, get_access, 0, 1 | 2),
         HANDLER(cuMemGetAllocationGranularity, get_granularity, 0, 1 | 2),
         HANDLER(cuMemGetAllocationPropertiesFromHandle, get_properties, 0, 1),
         HANDLER(cuMemRetainAllocationHandle, retain, 0, 1));
