#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "tool/views/json.h"
#include "tool/views/labelled.h"
#include "tool/views/machine_text.h"

#include <stdlib.h>

void machine_difference_add(MachineDifferences *differences, const char *what, const char *one, const char *other) {
    if (*one && *other && strcmp(one, other) != 0)
        APPEND(differences->items, differences->count) =
            (__typeof__(*differences->items)){heap_copy(what), {heap_copy(one), heap_copy(other)}};
}

static NumberText as_size(const char *text) {
    uint64_t bytes;
    return parse_count(text, &bytes) ? size_rounded(bytes) : (NumberText){""};
}

static const char *model_of(const Facts *facts) {
    return *facts_text(facts, FACT_MODELLED_PLATFORM) ? facts_text(facts, FACT_MODELLED_PLATFORM) : "none";
}

MachineDifferences machine_differences(const Facts *one, const Facts *other) {
    const struct {
        FactKey key;
        const char *words;
    } facts[] = {
        {FACT_PLATFORM, "platform"},        {FACT_DRIVER, "driver"},  {FACT_DRIVER_VERSION, "driver version"},
        {FACT_DRIVER_CUDA, "CUDA version"}, {FACT_GPU_COUNT, "GPUs"}, {fact_of(FACTS_OF_GPUS, "0.name"), "GPU"}};
    static const char *const attributes[] = {"VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED",
                                             "MEMORY_POOLS_SUPPORTED",
                                             "MANAGED_MEMORY",
                                             "CONCURRENT_MANAGED_ACCESS",
                                             "PAGEABLE_MEMORY_ACCESS",
                                             "INTEGRATED",
                                             "HOST_REGISTER_SUPPORTED",
                                             "READ_ONLY_HOST_REGISTER_SUPPORTED",
                                             "CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM",
                                             "HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED",
                                             "HANDLE_TYPE_FABRIC_SUPPORTED",
                                             "GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED",
                                             "GENERIC_COMPRESSION_SUPPORTED",
                                             "MEMPOOL_SUPPORTED_HANDLE_TYPES",
                                             "IPC_EVENT_SUPPORTED",
                                             "KERNEL_EXEC_TIMEOUT",
                                             "COMPUTE_MODE"};
    static const char *const sizes[] = {"memory", "granularity"};
    MachineDifferences differences = {0};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        machine_difference_add(&differences, facts[i].words, facts_text(one, facts[i].key),
                               facts_text(other, facts[i].key));
    machine_difference_add(&differences, "modelled platform", model_of(one), model_of(other));
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        machine_difference_add(&differences, sizes[i], as_size(facts_of_gpu(one, 0, sizes[i])).text,
                               as_size(facts_of_gpu(other, 0, sizes[i])).text);
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        OWNED char *key = heap_format("CU_DEVICE_ATTRIBUTE_%s", attributes[i]);
        machine_difference_add(&differences, attributes[i], facts_of_gpu(one, 0, key), facts_of_gpu(other, 0, key));
    }
    return differences;
}

void machine_differences_free(MachineDifferences *differences) {
    for (size_t i = 0; i < differences->count; i++) {
        free(differences->items[i].what);
        free(differences->items[i].values[0]);
        free(differences->items[i].values[1]);
    }
    free(differences->items);
}

void print_machine_differences(FILE *out, const MachineDifferences *differences, const char *one, const char *other) {
    for (size_t i = 0; i < differences->count; i++)
        print_labelled(out, "differs", "%s: %s %s, %s %s", differences->items[i].what, differences->items[i].values[0],
                       one, differences->items[i].values[1], other);
}

json_t *json_machine_differences(const MachineDifferences *differences, const char *one, const char *other) {
    json_t *list = json_array();
    for (size_t i = 0; i < differences->count; i++)
        json_array_append_new(list, json_pack("{ss so so}", "what", differences->items[i].what, one,
                                              json_text(differences->items[i].values[0]), other,
                                              json_text(differences->items[i].values[1])));
    return list;
}
