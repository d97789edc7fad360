/* Memory and events that pass between processes, by descriptor or by a token that names one. */
#include "core/common/index.h"
#include "simulator/driver/pools.h"
#include "simulator/driver/queue.h"

#include <unistd.h>

typedef union {
    ApiBytes64 raw;
    struct {
        ApiKind kind;
        int pid, descriptor;
        uint64_t serial, offset, size;
    };
} Token;

/* -1 if this process cannot see it. */
static int device_of(int card) {
    int device = gpu.device_count - 1;
    while (device >= 0 && gpu.devices[device].card != card)
        device--;
    return device;
}

static bool pool_share(Pool *pool) {
    return backing_share(&pool->backing, (SharedLabel){.kind = KIND_POOL, .card = card_of(pool->entry.device)});
}

static CUresult duplicate(int *descriptor, const Backing *backing) {
    REQUIRE_OR((*descriptor = backing_open(getpid(), backing->descriptor)) >= 0, OPERATING_SYSTEM);
    return CUDA_SUCCESS;
}

static CUresult export_handle(int *descriptor, CUmemGenericAllocationHandle handle, unsigned type,
                              unsigned long long flags) {
    Physical *physical = physical_find(handle);
    REQUIRE(physical && !flags && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
            physical->prop.requestedHandleTypes & type);
    REQUIRE_OR(physical_share(physical), OUT_OF_MEMORY);
    return duplicate(descriptor, &physical->backing);
}

static CUresult import(Backing *backing, uint64_t descriptor, unsigned type, ApiKind kind, SharedLabel *label) {
    REQUIRE(type);
    REQUIRE_OR(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, NOT_SUPPORTED);
    REQUIRE_OR(backing_import(backing, (int)descriptor, kind, label), UNKNOWN);
    if (label->card < 0 || device_of(label->card) >= 0)
        return CUDA_SUCCESS;
    backing_free(backing);
    return CUDA_ERROR_INVALID_DEVICE;
}

static CUresult import_handle(Physical **handle, uint64_t descriptor, unsigned type) {
    Backing backing;
    SharedLabel label;
    TRY(import(&backing, descriptor, type, KIND_HANDLE, &label));
    label.prop.requestedHandleTypes = CU_MEM_HANDLE_TYPE_NONE;
    if (label.card >= 0)
        label.prop.location.id = device_of(label.card);
    *handle = physical_create(&label.prop, backing);
    return CUDA_SUCCESS;
}

static CUresult export_pool(int *descriptor, CUmemoryPool handle, unsigned type, unsigned long long flags) {
    Pool *pool = pool_find(handle);
    REQUIRE(pool && !flags && type & pool->handle_types);
    REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR || type == HANDLE_TYPE_FABRIC);
    REQUIRE_OR(!(pool->handle_types & HANDLE_TYPE_FABRIC), NOT_PERMITTED);
    REQUIRE_OR(pool_share(pool), OUT_OF_MEMORY);
    return duplicate(descriptor, &pool->backing);
}

static CUresult import_pool(Pool **pool, uint64_t descriptor, unsigned type, unsigned long long flags) {
    Backing backing;
    SharedLabel label;
    REQUIRE(!flags);
    TRY(import(&backing, descriptor, type, KIND_POOL, &label));
    *pool = pool_create(device_of(label.card), 0);
    (*pool)->backing = backing;
    (*pool)->start = label.card < 0 ? (uintptr_t)backing.bytes : addresses_reserve(backing.size, SIM_GRANULARITY, 0);
    return CUDA_SUCCESS;
}

static Token token_of(const Allocation *allocation, ApiKind kind) {
    Token token = {0};
    token.kind = kind;
    token.pid = getpid();
    token.descriptor = allocation->backing->descriptor;
    token.serial = allocation->backing->serial;
    token.offset = allocation->entry.start - allocation->backing_start;
    token.size = allocation->entry.size;
    return token;
}

static bool is_inside(const Token *token, const Backing *backing) {
    return token->serial == backing->serial && token->size &&
           saturating_add(token->offset, token->size) <= backing->size;
}

static CUresult export_pointer(ApiBytes64 *token, CUdeviceptr address) {
    const Allocation *allocation = allocation_starting_at(address);
    REQUIRE(allocation && allocation->pool && allocation->pool->backing.is_shared && allocation->pool->handle_types);
    *token = token_of(allocation, KIND_POOL).raw;
    return CUDA_SUCCESS;
}

static CUresult import_pointer(CUdeviceptr *address, CUmemoryPool handle, const ApiBytes64 *raw) {
    Pool *pool = pool_find(handle);
    Token token = {*raw};
    REQUIRE(pool && pool->backing.is_imported && pool->start && token.kind == KIND_POOL &&
            is_inside(&token, &pool->backing));
    *address = pool->start + token.offset;
    /* The exporter has freed whatever else is there. */
    for (LedgerEntry *old; (old = ledger_find_first(&gpu.ledger, KIND_MEMORY, *address, token.size));)
        allocation_destroy((Allocation *)old);
    Allocation *allocation = allocation_create(MEMORY_POOLED, *address, token.size);
    allocation->pool = pool;
    allocation->give_back = pool_free;
    allocation->backing = &pool->backing;
    allocation->backing_start = pool->start;
    pool->allocation_count++;
    pool->attributes[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] += token.size;
    return CUDA_SUCCESS;
}

static CUresult get_memory_token(ApiBytes64 *token, CUdeviceptr address) {
    const Allocation *allocation = allocation_at(address);
    TRY(gpu_admit());
    REQUIRE(allocation && allocation->entry.memory == MEMORY_DEVICE);
    REQUIRE_OR(backing_share(allocation->backing,
                             (SharedLabel){.kind = KIND_MEMORY, .card = card_of(allocation->entry.device)}),
               OUT_OF_MEMORY);
    *token = token_of(allocation, KIND_MEMORY).raw;
    return CUDA_SUCCESS;
}

static CUresult open_memory(CUdeviceptr *address, ApiBytes64 raw, unsigned flags) {
    static Index opened; /* From a token to the address that it was last given. */
    Token token = {raw};
    REQUIRE(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && token.kind == KIND_MEMORY);
    REQUIRE_OR(token.pid != getpid(), INVALID_CONTEXT);
    TRY(context_find(NULL, &now.context));
    uint64_t key = hash_word(hash_word(token.serial, token.offset), token.size);
    Allocation *allocation = allocation_starting_at(index_get(&opened, key));
    if (!allocation || allocation->entry.value != key) {
        Backing backing = {0};
        SharedLabel label;
        int descriptor = backing_open(token.pid, token.descriptor);
        bool is_open = backing_import(&backing, descriptor, KIND_MEMORY, &label) && is_inside(&token, &backing);
        if (descriptor >= 0)
            close(descriptor);
        if (!is_open)
            backing_free(&backing);
        REQUIRE(is_open);
        REQUIRE_OR(allocation = allocation_apart(MEMORY_IMPORTED, backing, token.offset, token.size), OUT_OF_MEMORY);
        allocation->entry.value = key;
        index_put(&opened, key, allocation->entry.start);
    }
    allocation->entry.references++;
    *address = allocation->entry.start;
    return CUDA_SUCCESS;
}

static CUresult close_memory(CUdeviceptr address) {
    Allocation *allocation = allocation_starting_at(address);
    REQUIRE(allocation && allocation->entry.memory == MEMORY_IMPORTED);
    if (--allocation->entry.references == 0)
        allocation_destroy(allocation);
    return CUDA_SUCCESS;
}

static CUresult get_event_token(ApiBytes64 *raw, CUevent handle) {
    const Event *event = object_find(KIND_EVENT, handle);
    Token token = {0};
    TRY(gpu_admit());
    REQUIRE_OR(event && event->flags & CU_EVENT_INTERPROCESS, INVALID_HANDLE);
    token.kind = KIND_EVENT;
    token.pid = getpid();
    *raw = token.raw;
    return CUDA_SUCCESS;
}

/* The other process's work is done when its call returns, so there is nothing to wait for. */
static CUresult open_event(Event **event, ApiBytes64 raw) {
    Token token = {raw};
    REQUIRE_OR(token.kind == KIND_EVENT, MAP_FAILED);
    REQUIRE_OR(token.pid != getpid(), INVALID_CONTEXT);
    *event = object_create(KIND_EVENT, sizeof **event, now.context);
    (*event)->flags = CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING;
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuMemExportToShareableHandle, export_handle, 0, 1),
         HANDLER(cuMemImportFromShareableHandle, import_handle, 0, 1),
         HANDLER(cuMemPoolExportToShareableHandle, export_pool, UNSAFE, 1),
         HANDLER(cuMemPoolImportFromShareableHandle, import_pool, UNSAFE, 1),
         HANDLER(cuMemPoolExportPointer, export_pointer, UNSAFE, 1),
         HANDLER(cuMemPoolImportPointer, import_pointer, UNSAFE, 1 | 4),
         HANDLER(cuIpcGetMemHandle, get_memory_token, NEEDS_CONTEXT | CHECKS_FIRST, 1 | 2),
         HANDLER(cuIpcOpenMemHandle, open_memory, 0, 1), HANDLER(cuIpcCloseMemHandle, close_memory, NEEDS_CONTEXT, 0),
         HANDLER(cuIpcGetEventHandle, get_event_token, NEEDS_CONTEXT | CHECKS_FIRST, 1 | 2),
         HANDLER(cuIpcOpenEventHandle, open_event, NEEDS_CONTEXT, 1));
