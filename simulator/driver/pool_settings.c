/* Making and choosing pools, and their attributes. */
#include "simulator/driver/pools.h"

enum { TYPE_MANAGED = 2, PLACE_OF_HOST = SESSION_MAX_DEVICES, PLACE_OF_NODE, PLACE_OF_NONE, PLACE_COUNT };

/* For each place: of pinned memory, and of managed. */
static struct Choice { Pool *standard, *current; } choices[PLACE_COUNT][2];

static CUresult find_choice(const CUmemLocation *location, unsigned type, struct Choice **found) {
    bool is_managed = type == TYPE_MANAGED;
    unsigned where = location->type;
    REQUIRE((is_managed || type == CU_MEM_ALLOCATION_TYPE_PINNED) && where != LOCATION_HOST_NUMA_CURRENT);
    REQUIRE((is_managed && !where) || location_check(location) == CUDA_SUCCESS);
    const int places[] = {PLACE_OF_NONE, location->id, PLACE_OF_HOST, PLACE_OF_NODE};
    struct Choice *choice = *found = &choices[places[where]][is_managed];
    if (!choice->standard) {
        choice->current = choice->standard = pool_create(where == LOCATION_DEVICE ? location->id : -1, 0);
        choice->standard->is_default = true;
        choice->standard->is_managed = is_managed;
        choice->standard->entry.value = (uintptr_t)choice;
    }
    return CUDA_SUCCESS;
}

static CUresult get_default_at(Pool **pool, const CUmemLocation *location, unsigned type) {
    struct Choice *choice;
    TRY(find_choice(location, type, &choice));
    *pool = choice->standard;
    return CUDA_SUCCESS;
}

static CUresult get_current_at(Pool **pool, const CUmemLocation *location, unsigned type) {
    struct Choice *choice;
    TRY(find_choice(location, type, &choice));
    *pool = choice->current;
    return CUDA_SUCCESS;
}

static CUresult set_current_at(const CUmemLocation *location, unsigned type, CUmemoryPool handle) {
    struct Choice *choice;
    Pool *pool = pool_find(handle);
    TRY(find_choice(location, type, &choice));
    REQUIRE(pool && pool->entry.value == (uintptr_t)choice);
    choice->current = pool;
    return CUDA_SUCCESS;
}

#define ON_DEVICE(ordinal)                                                                                             \
    &(CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = (ordinal)}, CU_MEM_ALLOCATION_TYPE_PINNED

static CUresult get_default(Pool **pool, CUdevice ordinal) {
    return get_default_at(pool, ON_DEVICE(ordinal));
}

static CUresult get_current(Pool **pool, CUdevice ordinal) {
    return get_current_at(pool, ON_DEVICE(ordinal));
}

static CUresult set_current(CUdevice ordinal, CUmemoryPool handle) {
    return set_current_at(ON_DEVICE(ordinal), handle);
}

static CUresult allocate(CUdeviceptr *address, size_t size) {
    Pool *pool = NULL;
    get_current(&pool, now.context->entry.device);
    return pool_allocate(address, size, (CUmemoryPool)pool);
}

static CUresult create(Pool **pool, const CUmemPoolProps *props) {
    struct { /* Before CUDA 12.2 all of these were reserved. */
        uint64_t max_size;
        uint16_t usage;
        unsigned char reserved[54];
    } rest;
    static const unsigned char zeros[sizeof rest.reserved];
    struct Choice *choice;
    memcpy(&rest, (const char *)props + offsetof(CUmemPoolProps, win32SecurityAttributes) + sizeof(void *),
           sizeof rest);
    TRY(find_choice(&props->location, props->allocType, &choice));
    REQUIRE(!(props->handleTypes & ~(CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR | HANDLE_TYPE_FABRIC)) &&
            !memcmp(rest.reserved, zeros, sizeof zeros));
    REQUIRE(!props->handleTypes || ((int)props->location.type != LOCATION_HOST && !choice->standard->is_managed));
    *pool = pool_create(choice->standard->entry.device, rest.max_size);
    (*pool)->is_managed = choice->standard->is_managed;
    (*pool)->handle_types = props->handleTypes;
    (*pool)->entry.value = (uintptr_t)choice;
    return CUDA_SUCCESS;
}

static CUresult destroy(CUmemoryPool handle) {
    Pool *pool = pool_find(handle);
    REQUIRE(pool && !pool->is_default);
    struct Choice *choice = as_pointer(pool->entry.value);
    if (choice && choice->current == pool)
        choice->current = choice->standard;
    pool_destroy(pool);
    return CUDA_SUCCESS;
}

static CUresult trim_to(CUmemoryPool handle, size_t keep) {
    Pool *pool = pool_find(handle);
    REQUIRE(pool);
    pool_trim_synchronized(pool, keep);
    return CUDA_SUCCESS;
}

static size_t attribute_width(unsigned attribute) {
    return attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? sizeof(int) : sizeof(uint64_t);
}

static CUresult get_attribute(CUmemoryPool handle, unsigned attribute, void *value) {
    const Pool *pool = pool_find(handle);
    REQUIRE(pool && attribute && attribute < POOL_ATTRIBUTE_COUNT);
    memcpy(value, &pool->attributes[attribute], attribute_width(attribute));
    return CUDA_SUCCESS;
}

static CUresult set_attribute(CUmemoryPool handle, unsigned attribute, const void *value) {
    Pool *pool = pool_find(handle);
    uint64_t wanted = 0;
    REQUIRE(pool && attribute && attribute < POOL_ATTRIBUTE_COUNT);
    memcpy(&wanted, value, attribute_width(attribute));
    bool is_high_mark = attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH || attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH;
    REQUIRE(attribute <= CU_MEMPOOL_ATTR_RELEASE_THRESHOLD || (is_high_mark && !wanted));
    pool->attributes[attribute] = attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? wanted != 0 : wanted;
    if (is_high_mark) /* Each follows the figure that it is the mark of, and starts again from that. */
        pool->attributes[attribute] = pool->attributes[attribute - 1];
    return CUDA_SUCCESS;
}

static CUresult set_access(CUmemoryPool handle, const CUmemAccessDesc *grants, size_t count) {
    Pool *pool = pool_find(handle);
    REQUIRE(pool && (grants || !count));
    for (const CUmemAccessDesc *grant = grants; count--; grant++) {
        unsigned where = grant->location.type;
        REQUIRE_OR(grant->flags != CU_MEM_ACCESS_FLAGS_PROT_READ &&
                       (where == LOCATION_DEVICE || pool->entry.device < 0),
                   NOT_SUPPORTED);
        if (where != LOCATION_DEVICE) { /* The host has access to its own pools, and cannot lose it. */
            REQUIRE(where && where < LOCATION_HOST_NUMA_CURRENT && is_access(grant->flags));
            REQUIRE_OR(grant->flags, NOT_SUPPORTED);
            continue;
        }
        REQUIRE_OR(is_device(grant->location.id) && (grant->flags || grant->location.id != pool->entry.device),
                   INVALID_DEVICE);
        REQUIRE(is_access(grant->flags));
        pool->access[grant->location.id] = (uint8_t)grant->flags;
    }
    return CUDA_SUCCESS;
}

static CUresult get_access(unsigned *flags, CUmemoryPool handle, const CUmemLocation *location) {
    const Pool *pool = pool_find(handle);
    unsigned type = location->type;
    REQUIRE(pool && type && type < LOCATION_HOST_NUMA_CURRENT && (type != LOCATION_DEVICE || is_device(location->id)));
    *flags = pool->access[type == LOCATION_DEVICE ? location->id : ACCESS_OF_HOST];
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuMemAllocAsync, allocate, WORK, 1), HANDLER(cuMemPoolCreate, create, UNSAFE, 1 | 2),
         HANDLER(cuMemPoolDestroy, destroy, UNSAFE, 0), HANDLER(cuMemPoolTrimTo, trim_to, UNSAFE, 0),
         HANDLER(cuMemPoolGetAttribute, get_attribute, UNSAFE, 4),
         HANDLER(cuMemPoolSetAttribute, set_attribute, UNSAFE, 4), HANDLER(cuMemPoolSetAccess, set_access, UNSAFE, 0),
         HANDLER(cuMemPoolGetAccess, get_access, UNSAFE, 1 | 4), HANDLER(cuDeviceGetDefaultMemPool, get_default, 0, 1),
         HANDLER(cuDeviceGetMemPool, get_current, ANY_DEVICE, 1),
         HANDLER(cuDeviceSetMemPool, set_current, ANY_DEVICE | UNSAFE, 0),
         HANDLER(cuMemGetDefaultMemPool, get_default_at, 0, 1 | 2), HANDLER(cuMemGetMemPool, get_current_at, 0, 1 | 2),
         HANDLER(cuMemSetMemPool, set_current_at, UNSAFE, 1));
