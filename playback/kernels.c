#include "playback/kernels.h"

#include "core/common/careful.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/place/libraries.h"
#include "core/stacks/capture.h"
#include "playback/format/digest.h"

#include <stdlib.h>

static struct {
    Index by_handle, symbols, callers;
    Kernel library, unnamed;
} kernels;

void kernels_start(void) {
    kernels = (__typeof__(kernels)){.library = {LIBRARY_KERNEL, "", .is_prepared = true},
                                    .unnamed = {digest_of_kernel(""), "", .is_prepared = true}};
}

static const Kernel *kernel_of(uint64_t handle) {
    const Kernel *kernel = index_find_object(&kernels.by_handle, handle);
    return kernel ? kernel : &kernels.unnamed;
}

void kernels_follow(const Call *call) {
    if (call->variant->call->call_class != CLASS_LOAD || call_find_arg(call, FIELD_kernel) < 0)
        return;
    const char *symbol = call_pointer(call, FIELD_symbol);
    uint32_t id = symbol ? digest_of_kernel(symbol) : kernel_of(arg_original(call))->id;
    if (symbol && !index_get(&kernels.symbols, id))
        index_put(&kernels.symbols, id, ARG(heap_copy(symbol)));
    Kernel *kernel = index_object(&kernels.by_handle, arg_kernel(call), sizeof *kernel);
    if (kernel->id == id)
        return;
    free(kernel->signature.parameters);
    *kernel = (Kernel){id, kernels_symbol(id), .is_of_library_api = call_find_arg(call, FIELD_library) >= 0};
}

const char *kernels_symbol(uint32_t id) {
    const char *symbol = index_find_object(&kernels.symbols, id);
    return symbol ? symbol : "";
}

static uint32_t shape_of(const unsigned dimensions[6]) {
    return digest_as_hint(digest_of(dimensions, 6 * sizeof *dimensions, 0));
}

bool kernels_decode(const Call *call, bool is_of_library, Invocation *invocation) {
    const CUDA_KERNEL_NODE_PARAMS_v1 *node = call->variant->call->node ? call_node(call) : NULL;
    const CUlaunchConfig *config = call_pointer(call, FIELD_config);
    if (!node && !config && call_find_arg(call, FIELD_grid_x) < 0)
        return false;
    *invocation = (Invocation){.kernel = &kernels.library};
    if (is_of_library)
        return true;
    invocation->kernel = (Kernel *)kernel_of(call_kernel(call));
    invocation->parameters = signature_values_in(call);
    if (node)
        invocation->shape = shape_of((unsigned[]){node->gridDimX, node->gridDimY, node->gridDimZ, node->blockDimX,
                                                  node->blockDimY, node->blockDimZ});
    else if (config)
        invocation->shape = shape_of((unsigned[]){config->gridDimX, config->gridDimY, config->gridDimZ,
                                                  config->blockDimX, config->blockDimY, config->blockDimZ});
    else
        invocation->shape = shape_of((unsigned[]){arg_grid_x(call), arg_grid_y(call), arg_grid_z(call),
                                                  arg_block_x(call), arg_block_y(call), arg_block_z(call)});
    return true;
}

static bool read_parameter(void *const *parameter, bool trusts_layout, uint64_t *value, size_t size) {
    void *at;
    if (!trusts_layout)
        return copy_carefully(&at, parameter, sizeof at) == sizeof at && copy_carefully(value, at, size) == size;
    if (*parameter)
        memcpy(value, *parameter, size);
    return *parameter;
}

/* A word that could be an address differs from run to run. An empty struct has one byte, which is never set. */
uint32_t kernels_hash_scalars(const Invocation *invocation, bool trusts_layout) {
    uint64_t values[LAYOUT_PARAMETERS] = {0};
    uint64_t layout = invocation->parameters ? invocation->kernel->layout : 0;
    for (size_t i = 0; i < LAYOUT_PARAMETERS; i++) {
        size_t size = layout >> 4 * i & 15;
        if (size < 2 || size > sizeof *values)
            continue;
        if (!read_parameter(&invocation->parameters[i], trusts_layout, &values[i], size))
            return 0;
        if (values[i] >> 32 && !(values[i] >> 48))
            values[i] = 0;
    }
    return layout ? digest_as_hint(digest_of(values, sizeof values, 0)) : 0;
}

typedef struct {
    void *caller;
    const char *file;
} Lookup;

static void look_up(void *argument) {
    Lookup *lookup = argument;
    lookup->file = stack_module_name(lookup->caller);
}

bool kernels_caller_is_library(void *caller) {
    enum { UNKNOWN, OF_PROGRAM, OF_LIBRARY };
    uint64_t known = index_get(&kernels.callers, ARG(caller));
    if (known == UNKNOWN) {
        Lookup lookup = {.caller = caller};
        shelter_run(look_up, &lookup);
        bool is_library = library_of(lookup.file)->is_simulated;
        index_put(&kernels.callers, ARG(caller), known = is_library ? OF_LIBRARY : OF_PROGRAM);
    }
    return known == OF_LIBRARY;
}
