#include "core/model/cause.h"

#include "core/api/errors.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"

#include <inttypes.h>
#include <stdio.h>

typedef enum { NO_MISUSE, MISUSE_BY_CODE, MISUSE_BY_ARGUMENTS, MISUSE_BY_HISTORY } Evidence;

static const struct {
    Evidence evidence;
    const char *text;
} causes[CAUSE_COUNT] = {
    [CAUSE_UNKNOWN] = {NO_MISUSE, "nothing in the trace explains it"},
    [CAUSE_FULL_CARD] = {NO_MISUSE, "less memory was free than it needed"},
    [CAUSE_NEARLY_FULL_CARD] = {NO_MISUSE, "the card was nearly full"},
    [CAUSE_KERNEL_FAULT] = {NO_MISUSE, "a kernel faulted"},
    [CAUSE_UNSUPPORTED] = {NO_MISUSE, "the platform does not have that feature"},
    [CAUSE_BAD_ARGUMENT] = {MISUSE_BY_CODE, "the driver refused an argument"},
    [CAUSE_NOT_STARTED] = {MISUSE_BY_CODE, "it came before cuInit, or in a forked child"},
    [CAUSE_NO_CONTEXT] = {MISUSE_BY_CODE, "it had no usable context"},
    [CAUSE_CAPTURE] = {MISUSE_BY_CODE, "it broke a rule of stream capture"},
    [CAUSE_DOUBLE_FREE] = {MISUSE_BY_HISTORY, "it releases what was released already"},
    [CAUSE_INTERIOR_FREE] = {MISUSE_BY_HISTORY, "it frees a pointer into the middle of an allocation"},
    [CAUSE_WRONG_FREE] = {MISUSE_BY_HISTORY, "it is the wrong call to free that kind of memory"},
    [CAUSE_USE_AFTER_FREE] = {MISUSE_BY_HISTORY, "it uses what was released already"},
    [CAUSE_NEVER_ALLOCATED] = {MISUSE_BY_HISTORY, "it uses an address or handle that CUDA never gave out"},
    [CAUSE_NOT_HELD] = {MISUSE_BY_HISTORY, "it uses an address or handle that the process does not hold"},
    [CAUSE_OUT_OF_BOUNDS] = {MISUSE_BY_HISTORY, "it reaches past the end of an allocation"},
    [CAUSE_GRANULARITY] = {MISUSE_BY_ARGUMENTS, "a size or address is not a multiple of the granularity"},
    [CAUSE_DIRTY_STRUCT] = {MISUSE_BY_ARGUMENTS, "its struct has garbage in fields that must be zero"},
    [CAUSE_IMPOSSIBLE_SIZE] = {MISUSE_BY_ARGUMENTS, "its size is a negative number, or larger than any card"}};

const char *cause_text(CauseKind kind) {
    return causes[kind].text;
}

bool cause_is_misuse(CauseKind kind) {
    return causes[kind].evidence != NO_MISUSE;
}

bool cause_is_proven_misuse(CauseKind kind) {
    return cause_is_misuse(kind) && causes[kind].evidence != MISUSE_BY_CODE;
}

bool cause_needs_history(CauseKind kind) {
    return causes[kind].evidence == MISUSE_BY_HISTORY;
}

typedef struct {
    const History *history;
    const Call *call;
    Cause cause;
} CauseSearch;

static bool found(CauseSearch *search, CauseKind kind, const Resource *resource) {
    if (kind == CAUSE_NEVER_ALLOCATED && search->history->has_gaps)
        kind = CAUSE_NOT_HELD;
    search->cause = (Cause){resource ? resource->entry.seq : 0, resource ? resource->released : 0, kind,
                            resource ? resource->entry.kind : KIND_NONE};
    return false;
}

static bool check_address(CauseSearch *search, const ApiField *field, uint64_t address) {
    const Call *call = search->call;
    const ApiCall *api = call->variant->call;
    const Resource *live = history_live_at(search->history, address);
    bool is_copy = api_moves_bytes(api);
    if (!live || (is_copy && live->entry.kind == KIND_RESERVATION)) {
        const Resource *dead = api->kind == KIND_RESERVATION
                                   ? history_dead(search->history, KIND_RESERVATION, address, 1)
                                   : history_dead_at(search->history, address);
        if (dead && dead->is_of_graph && api->effect != API_RELEASES) /* A launch may have brought it back. */
            return true;
        if (dead)
            return found(search, api->effect == API_RELEASES ? CAUSE_DOUBLE_FREE : CAUSE_USE_AFTER_FREE, dead);
        return live || field->role == API_POINTER || found(search, CAUSE_NEVER_ALLOCATED, NULL);
    }
    if (api->effect == API_RELEASES && api->kind == KIND_MEMORY && !(api->frees >> live->entry.memory & 1))
        return found(search, CAUSE_WRONG_FREE, live);
    if (api->effect == API_RELEASES && api->kind == KIND_MEMORY && address != live->entry.start)
        return found(search, CAUSE_INTERIOR_FREE, live);
    uint64_t bytes;
    bool overruns = is_copy && live->entry.kind == KIND_MEMORY && live->entry.size && call_bytes(call, &bytes) &&
                    !ledger_covers(&live->entry, address, bytes);
    return !overruns || found(search, CAUSE_OUT_OF_BOUNDS, live);
}

/* Whether the program can get such handles from calls that are not hooked. While a stream is capturing, it can ask for
 * the graph in order to add nodes. */
static bool may_be_unseen(const Call *call, ApiKind kind) {
    bool edits_graph = call->variant->call->node || call_find_arg(call, FIELD_from) >= 0;
    return kind == KIND_DESCRIPTOR || kind == KIND_KERNEL || kind == KIND_NODE || (kind == KIND_GRAPH && edits_graph);
}

static bool check_object(CauseSearch *search, ApiKind kind, uint64_t value) {
    const ApiCall *api = search->call->variant->call;
    bool is_default_stream = kind == KIND_STREAM && value <= (uintptr_t)CU_STREAM_PER_THREAD;
    if (is_default_stream || may_be_unseen(search->call, kind) || history_live(search->history, kind, value, 1))
        return true;
    const Resource *dead = history_dead(search->history, kind, value, 1);
    /* The driver has taken it since, so it came from a call that was not seen. */
    if (kind == KIND_STREAM && index_get(&search->history->accepted_streams, value) > (dead ? dead->released : 0))
        return true;
    if (!dead)
        return found(search, CAUSE_NEVER_ALLOCATED, NULL);
    return found(search, api->effect == API_RELEASES && api->kind == kind ? CAUSE_DOUBLE_FREE : CAUSE_USE_AFTER_FREE,
                 dead);
}

static bool check_field(const ApiField *field, void *at, void *context) {
    CauseSearch *search = context;
    ApiCallId id = search->call->variant->call->id;
    uint64_t value = field_load(field, at);
    bool is_virtual =
        id == API_cuMemCreate || id == API_cuMemAddressReserve || id == API_cuMemMap || id == API_cuMemSetAccess;
    if (!value)
        return true;
    if (is_virtual && value % history_granularity(search->history) &&
        (field->role == API_ADDRESS || field->role == API_HINT || !strcmp(field->name, "size")))
        return found(search, CAUSE_GRANULARITY, NULL);
    if (api_is_address(field))
        return check_address(search, field, value);
    return field->role != API_OBJECT || check_object(search, field->kind, value);
}

/* The newest version whose headers the table below has been compared with. */
enum { NEWEST_KNOWN_CUDA = 13050 };

/* The bits that mean something on Linux, by the version that gave them a meaning. The reserved bytes of a pool's
 * properties begin with what has since become gpuDirectRDMACapable. Other fields of the structs have no such limit. */
static const struct {
    const char *field;
    uint64_t bits, since;
    bool is_only_of_pools, is_of_windows;
} meanings[] = {{"requestedHandleTypes", .bits = 9},
                {"handleTypes", .bits = 9},
                {"win32HandleMetaData", .is_of_windows = true},
                {"win32SecurityAttributes", .is_of_windows = true},
                {"compressionType", .bits = 1},
                {"gpuDirectRDMACapable", .bits = 1},
                {"usage", .bits = 3},
                {"usage", .bits = 4, .since = 13040},
                {"reserved", .bits = 0},
                {"reserved", .bits = 1, .since = 13040, .is_only_of_pools = true}};

typedef struct {
    DirtyFields *dirty;
    uint64_t cuda_version;
    bool is_of_pool, judges_only_windows;
} GarbageSearch;

/* The first byte that is not 0, of a field of several. Only the field's first can have a meaning. */
static uint64_t garbage_in(const ApiField *field, const unsigned char *at, uint64_t meaningful) {
    if (field->role != API_RAW)
        return field_load(field, at) & ~meaningful ? field_load(field, at) : 0;
    for (size_t i = 0; i < field->width; i++)
        if (at[i] & ~(i ? 0 : meaningful))
            return at[i];
    return 0;
}

static bool note_garbage(const ApiField *field, void *at, void *context) {
    const GarbageSearch *search = context;
    bool is_judged = false;
    uint64_t meaningful = 0;
    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        if (strcmp(field->name, meanings[i].field) != 0 || (search->judges_only_windows && !meanings[i].is_of_windows))
            continue;
        is_judged = true;
        if (meanings[i].since <= search->cuda_version && (search->is_of_pool || !meanings[i].is_only_of_pools))
            meaningful |= meanings[i].bits;
    }
    uint64_t garbage = is_judged ? garbage_in(field, at, meaningful) : 0;
    char *names = search->dirty->names;
    size_t used = strlen(names);
    if (garbage)
        snprintf(names + used, sizeof search->dirty->names - used, "%s%s (%#" PRIx64 ")", used ? ", " : "", field->name,
                 garbage);
    return true;
}

static bool find_garbage(const Call *call, GarbageSearch search) {
    const ApiCall *api = call->variant->call;
    int arg = call_find_arg(call, api->kind == KIND_POOL ? FIELD_props : FIELD_prop);
    if (api->node == NODE_ALLOCATION)
        arg = call->variant->node.arg; /* NOLINT(bugprone-signed-char-misuse): it is a number, and may be -1. */
    if (api->effect != API_ACQUIRES || arg < 0)
        return false;
    search.is_of_pool = api->kind == KIND_POOL || api->node == NODE_ALLOCATION;
    search.dirty->type = call->variant->args[arg].type_name;
    search.dirty->names[0] = '\0';
    call_visit(call, (unsigned)arg, note_garbage, &search);
    return search.dirty->names[0];
}

/* A newer driver may have given a meaning to anything but what is only for Windows. */
bool cause_finds_garbage(const History *history, const Call *call, DirtyFields *dirty) {
    uint64_t version = history->cuda_version;
    return find_garbage(
        call, (GarbageSearch){dirty, version, .judges_only_windows = !version || version > NEWEST_KNOWN_CUDA});
}

bool cause_finds_unknown_values(const Call *call, DirtyFields *dirty) {
    return find_garbage(call, (GarbageSearch){dirty, NEWEST_KNOWN_CUDA, .judges_only_windows = false});
}

bool cause_is_impossible_size(const Call *call) {
    const ApiCall *api = call->variant->call;
    bool is_of_card = api->kind != KIND_RESERVATION && api->memory != MEMORY_MANAGED && api->memory != MEMORY_PINNED &&
                      api->memory != MEMORY_REGISTERED;
    uint64_t bytes;
    return api->effect == API_ACQUIRES && call_bytes(call, &bytes) && bytes > (is_of_card ? 4096 * GiB : INT64_MAX);
}

static bool names_device_that_exists(const History *history, const Call *call) {
    int64_t device = call_find_arg(call, FIELD_location) >= 0 ? (int)arg_location_id(call) : arg_device(call);
    return device >= CU_DEVICE_CPU && device < (int64_t)(history->device_count ? history->device_count : 1);
}

/* cuMemMap says NOT_SUPPORTED of a wrong offset or size. Advice about managed memory, and a prefetch, say
 * INVALID_DEVICE of a device that cannot take it. */
static bool is_unsupported(const History *history, const Call *call, int result) {
    const ApiCall *api = call->variant->call;
    if (result == CUDA_ERROR_INVALID_DEVICE && api->call_class == CLASS_ADVICE)
        return names_device_that_exists(history, call);
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        return api->kind != KIND_MAPPING || api->effect != API_ACQUIRES;
    return error_is_nvmls(result) || (result == CUDA_ERROR_NOT_PERMITTED && api->effect == API_ACQUIRES);
}

static CauseKind cause_of_code(int result) {
    switch (result) {
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_DEVICE:
    case CUDA_ERROR_INVALID_HANDLE:
    case CUDA_ERROR_NOT_FOUND:
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_ILLEGAL_STATE:
    case CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED:
    case CUDA_ERROR_PEER_ACCESS_NOT_ENABLED:
    case CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED:
    case CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED:
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
        return CAUSE_BAD_ARGUMENT;
    case CUDA_ERROR_NOT_INITIALIZED:
        return CAUSE_NOT_STARTED;
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
        return CAUSE_NO_CONTEXT;
    default:
        if (result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED && result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD)
            return CAUSE_CAPTURE;
        return error_is_sticky(result) ? CAUSE_KERNEL_FAULT : CAUSE_UNKNOWN;
    }
}

Cause cause_of_failure(const History *history, const Call *call, int result) {
    CauseSearch search = {
        history, call, {.kind = is_unsupported(history, call, result) ? CAUSE_UNSUPPORTED : cause_of_code(result)}};
    if (search.cause.kind == CAUSE_BAD_ARGUMENT && cause_finds_garbage(history, call, &(DirtyFields){0}))
        return (Cause){.kind = CAUSE_DIRTY_STRUCT};
    if (search.cause.kind == CAUSE_BAD_ARGUMENT)
        call_visit_inputs(call, check_field, &search);
    return search.cause;
}
