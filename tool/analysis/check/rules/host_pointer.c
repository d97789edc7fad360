/* Work that is given the host's address of registered memory, where the device has another for it.
 *
 * Under the model the two addresses are still the same. So there a program that has asked for the device's is taken to
 * use the answer. */
#include "tool/analysis/check/walk.h"

static bool is_modelled(const Walk *walk) {
    return facts_number(walk_facts(walk), FACT_REGISTERED_GUARD);
}

static bool has_two_addresses(const Walk *walk) {
    return !strcmp(facts_of_gpu(walk_facts(walk), 0, "CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM"),
                   "0");
}

/* The process's state says whether it has registered any, which spares most programs the search. */
static Resource *registered_at(const Walk *walk, uint64_t address) {
    Resource *memory = *(bool *)PROCESS_STATE(walk) ? history_live_at(&walk->process->history, address) : NULL;
    return memory && memory->entry.memory == MEMORY_REGISTERED ? memory : NULL;
}

/* The driver translates the address for an ordinary copy, but not for a batch (sgl-project/sglang#40232). */
static void check_use(Walk *walk, const MemoryUse *use) {
    bool reaches_device =
        use->kind == USE_BY_POINTER || (use->kind == USE_BY_COPY && walk->api->id == API_cuMemcpyBatchAsync);
    const Resource *memory = reaches_device ? registered_at(walk, use->address) : NULL;
    if (!memory)
        return;
    bool may_have_asked = *(bool *)RESOURCE_STATE(walk, memory) || memory->entry.seq < walk_run(walk)->last_gap;
    if (!has_two_addresses(walk) && (!is_modelled(walk) || may_have_asked))
        return;
    Finding *finding = walk_find(walk, use->is_unsure ? SEVERITY_NOTE : SEVERITY_ERROR, 0);
    if (finding->count > 1)
        return;
    OWNED char *subject = uses_describe(walk, use);
    finding_say(finding,
                "%s uses the host's address of registered memory; that faults where "
                "canUseHostPointerForRegisteredMem is 0, as on WSL2",
                subject);
    finding_detail(finding, memory->entry.seq, "registered");
    uses_add_origin(walk, use, finding);
    finding_fix(finding,
                "pass the address that cuMemHostGetDevicePointer gives, or take the memory from cuMemHostAlloc");
}

static bool asks_for_device_pointer(const Call *call) {
    ApiCallId id = call->variant->call->id;
    return id == API_cuMemHostGetDevicePointer || id == API_cuPointerGetAttributes ||
           (id == API_cuPointerGetAttribute && arg_attribute(call) == CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
}

static void follow(Walk *walk) {
    *(bool *)PROCESS_STATE(walk) |= walk->api->memory == MEMORY_REGISTERED;
    Resource *asked_about = asks_for_device_pointer(walk->call) ? registered_at(walk, arg_ptr(walk->call)) : NULL;
    if (asked_about)
        *(bool *)RESOURCE_STATE(walk, asked_about) = true;
}

const CheckRule host_pointer_rule = {"host-pointer", .process_size = sizeof(bool), .resource_size = sizeof(bool),
                                     .follow_success = follow, .follow_use = check_use};
