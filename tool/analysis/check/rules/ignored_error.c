/* A call builds on one that failed, or a kernel is given a null pointer right after an allocation has failed. */
#include "tool/analysis/check/lifetimes.h"
#include "tool/analysis/check/walk.h"

typedef struct {
    const Walk *walk;
    bool uses_it;
} InputSearch;

static bool overlaps(const Failure *failure, uint64_t address) {
    return address - failure->address < failure->request.bytes;
}

/* A failed allocation leaves 0 or what was there before, and the program may have added to that. */
static bool look_at(const ApiField *field, void *at, void *context) {
    InputSearch *search = context;
    const Walk *walk = search->walk;
    const Failure *failure = &walk->thread->failures.unmet;
    const History *history = &walk->process->history;
    ApiKind wanted = failure->request.api->kind;
    uint64_t value = field_load(field, at);
    if (field->role == API_OBJECT)
        search->uses_it = field->kind == wanted && (wanted != KIND_STREAM || value > (uintptr_t)CU_STREAM_PER_THREAD) &&
                          !history_live(history, wanted, value, 1);
    else if (!api_is_address(field))
        return true;
    else if (wanted == KIND_MEMORY || wanted == KIND_RESERVATION)
        search->uses_it =
            !history_live_at(history, value) &&
            (value <= failure->request.bytes || (field->role == API_ADDRESS && !history_dead_at(history, value)));
    else if (failure->request.api->id == API_cuMemMap || failure->request.api->id == API_cuMemSetAccess)
        search->uses_it = overlaps(failure, value) && walk->api->call_class != CLASS_FREE &&
                          walk->api->id != API_cuMemMap && walk->api->id != failure->request.api->id;
    return !search->uses_it;
}

static Finding *report(Walk *walk, const char *how) {
    const Failure *failure = &walk->thread->failures.unmet;
    Finding *finding = walk_find(walk, SEVERITY_ERROR, failure->request.api->id);
    if (finding->count > 1)
        return finding;
    finding_say(finding, "%s %s, as if %s had not failed", walk->api->name, how, failure->request.api->name);
    finding_detail(finding, failure->seq, "that returned %s", error_name(failure->result).text);
    finding_fix(finding, "check the result of %s, and leave out what depends on it", failure->request.api->name);
    return finding;
}

static Finding *explain(Walk *walk) {
    InputSearch search = {walk, false};
    if (!walk->thread->failures.unmet.seq || !cause_is_misuse(walk->cause.kind) ||
        walk->api->call_class == CLASS_QUERY || !walk_knows_history(walk))
        return NULL;
    call_visit_inputs(walk->call, look_at, &search);
    OWNED char *how = heap_format("went ahead, and returned %s", error_name(walk->row->result).text);
    return search.uses_it ? report(walk, how) : NULL;
}

/* A failed cuMemCreate leaves the last handle in the variable, and mapping that again succeeds. */
static void check_mapping(Walk *walk) {
    const Failure *failure = &walk->thread->failures.unmet;
    if (!failure->seq)
        return;
    if (walk->api->id == API_cuMemMap && failure->request.api->id == API_cuMemCreate &&
        walk->thread->previous_seq == failure->seq) {
        const Resource *handle = history_live(&walk->process->history, KIND_HANDLE, arg_handle(walk->call), 1);
        if (handle && notes_of(walk, handle)->mappings && handle->entry.size == failure->request.bytes)
            report(walk, "mapped an earlier handle a second time");
    }
}

/* How long a failed allocation stays under suspicion. */
enum { MOST_LAUNCHES_AFTER = 64 };

/* A thread's allocation that failed, and whose pointer a kernel may be given. */
typedef struct {
    Failure failure;
    uint64_t site;
    unsigned launches_left;
} Refused;

typedef struct {
    Index optional_parameters;
    Finding *latest;
} NullPointers;

static void follow_failure(Walk *walk) {
    Finding *latest = ((NullPointers *)PROCESS_STATE(walk))->latest;
    if (walk->cause.kind == CAUSE_KERNEL_FAULT && latest && latest->severity != SEVERITY_ERROR) {
        latest->severity = SEVERITY_ERROR;
        finding_detail(latest, walk->row->seq, "then a kernel faulted");
    }
    if (walk->api->effect == API_ACQUIRES && walk->api->kind == KIND_MEMORY)
        *(Refused *)THREAD_STATE(walk) = (Refused){failure_in_hand(walk), lifetimes_site(walk), MOST_LAUNCHES_AFTER};
}

/* A line in a loop or in a helper asks for other things too, so only the very next allocation makes the failure good.
 */
static void follow_acquisition(Walk *walk, Resource *made) {
    Refused *refusal = THREAD_STATE(walk);
    if (!refusal->launches_left || made->entry.kind != KIND_MEMORY ||
        walk->thread->last_acquired > refusal->failure.seq)
        return;
    Request request = request_of(walk->trace, walk->row);
    if (request_repeats(&refusal->failure.request, &request, RETRY_SMALLER))
        refusal->launches_left = 0;
}

static void report_null(Walk *walk, const MemoryUse *use) {
    const Refused *refusal = THREAD_STATE(walk);
    const char *failed = refusal->failure.request.api->name;
    Finding *finding = walk_find(walk, SEVERITY_NOTE, hash_word(1, use->parameter));
    ((NullPointers *)PROCESS_STATE(walk))->latest = finding;
    lifetimes_note_null(walk, use, refusal->site, finding);
    if (finding->count > 1)
        return;
    OWNED char *subject = uses_describe(walk, use);
    finding_say(finding, "%s is given a null pointer, after a failed %s", subject, failed);
    finding_detail(finding, refusal->failure.seq, "that returned %s", error_name(refusal->failure.result).text);
    uses_add_origin(walk, use, finding);
    finding_fix(finding, "check the result of %s, unless the kernel can do without that memory", failed);
}

/* An offset into the memory that was refused is added to a null pointer too. */
static bool is_null_or_offset(const Walk *walk, uint64_t address) {
    const Refused *refusal = THREAD_STATE(walk);
    return !address || (refusal->launches_left && address < refusal->failure.request.bytes && address <= UINT32_MAX &&
                        !history_live_at(&walk->process->history, address));
}

/* A parameter that has been null before is optional. */
static void follow(Walk *walk) {
    NullPointers *process = PROCESS_STATE(walk);
    Refused *refusal = THREAD_STATE(walk);
    check_mapping(walk);
    if (walk->api->call_class != CLASS_LAUNCH || walk->target.capture)
        return;
    for (size_t i = 0; i < walk->uses.count; i++) {
        const MemoryUse *use = &walk->uses.items[i];
        if (use->kind != USE_BY_POINTER || !is_null_or_offset(walk, use->address))
            continue;
        uint64_t key =
            hash_word(hash_word(1, use->seq == walk->row->seq ? call_kernel(walk->call) : use->seq), use->parameter);
        if (!refusal->launches_left)
            index_put(&process->optional_parameters, key, true);
        else if (!index_get(&process->optional_parameters, key))
            report_null(walk, use);
    }
    refusal->launches_left -= refusal->launches_left > 0;
}

static void end_process(void *state) {
    index_clear(&((NullPointers *)state)->optional_parameters);
}

const CheckRule ignored_error_rule = {"ignored-error",
                                      .process_size = sizeof(NullPointers),
                                      .thread_size = sizeof(Refused),
                                      .end_process = end_process,
                                      .explain_failure = explain,
                                      .follow_failure = follow_failure,
                                      .follow_success = follow,
                                      .follow_acquisition = follow_acquisition};
