/* A call for what the platform lacks, with the attribute that would have told. */
#include "tool/analysis/check/walk.h"

/* The attribute that tells beforehand, and what to use instead; or NULL. */
static const char *const *feature_of(const ApiCall *api) {
    static const struct {
        const char *part_of_name, *about[2];
    } features[] = {{"Prefetch", {"CONCURRENT_MANAGED_ACCESS", "leave the prefetch out"}},
                    {"Advise", {"CONCURRENT_MANAGED_ACCESS", "give no advice about a device"}},
                    {"Discard", {"CONCURRENT_MANAGED_ACCESS", "leave the discard out"}},
                    {"Pool", {"MEMORY_POOLS_SUPPORTED", "use cuMemAlloc"}},
                    {"MemAllocAsync", {"MEMORY_POOLS_SUPPORTED", "use cuMemAlloc"}},
                    {"MemFreeAsync", {"MEMORY_POOLS_SUPPORTED", "use cuMemFree"}},
                    {"Managed", {"MANAGED_MEMORY", "use pinned memory"}},
                    {"HostRegister", {"HOST_REGISTER_SUPPORTED", "use cuMemHostAlloc"}}};
    static const char *const virtual[] = {"VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED", "use cuMemAlloc"};
    for (size_t i = 0; i < COUNT_OF(features); i++)
        if (strstr(api->name, features[i].part_of_name))
            return features[i].about;
    bool is_virtual = api->kind == KIND_RESERVATION || api->kind == KIND_MAPPING || api->kind == KIND_HANDLE;
    return is_virtual || api->id == API_cuMemGetAllocationGranularity ? virtual : NULL;
}

/* NOT_PERMITTED is how PyTorch learns that there are no fabric handles, which no attribute tells. */
static Finding *explain(Walk *walk) {
    if (walk->cause.kind != CAUSE_UNSUPPORTED)
        return NULL;
    bool is_probe = walk->row->result == CUDA_ERROR_NOT_PERMITTED || walk->api->call_class == CLASS_QUERY;
    Finding *finding = walk_find(walk, is_probe ? SEVERITY_NOTE : SEVERITY_WARNING, 0);
    const char *const *feature = walk->row->result == CUDA_ERROR_NOT_PERMITTED ? NULL : feature_of(walk->api);
    finding_say(finding, "%s returned %s: this platform does not have what it asks for", walk->api->name,
                error_name(walk->row->result).text);
    if (walk->row->result == CUDA_ERROR_INVALID_DEVICE && finding->count == 1)
        finding_detail(finding, 0, "the device exists; this is the answer of one whose concurrentManagedAccess is 0");
    if (feature)
        finding_fix(finding, "ask for CU_DEVICE_ATTRIBUTE_%s first, and where it is 0, %s", feature[0], feature[1]);
    else
        finding_fix(finding, "nothing, if the program does without it; otherwise give it a way to");
    return finding;
}

const CheckRule unsupported_feature_rule = {"unsupported-feature", .explain_failure = explain};
