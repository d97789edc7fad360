#include "core/signatures/signature.h"

#include "core/common/careful.h"
#include "core/common/heap.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MOST_PARAMETERS = 4096 };

_Thread_local bool is_asking_for_signature __attribute__((tls_model("initial-exec")));

/* The driver says that there are no more by an error, which it also logs. */
Signature signature_from_driver(const Driver *driver, uint64_t handle, bool is_kernel) {
    ApiCallId id = is_kernel ? API_cuKernelGetParamInfo : API_cuFuncGetParamInfo;
    Signature signature = {0};
    is_asking_for_signature = true;
    for (size_t offset, size; signature.count < MOST_PARAMETERS;) {
        uint64_t args[API_MAX_ARGS] = {handle, signature.count, ARG(&offset), ARG(&size)};
        if (driver_call_first_form(driver, id, args) != CUDA_SUCCESS)
            break;
        APPEND(signature.parameters, signature.count) =
            (Parameter){.size = (uint32_t)size, .alignment = 1, .offset = (uint32_t)offset};
    }
    is_asking_for_signature = false;
    signature.is_known = signature.count;
    return signature;
}

void signature_merge(Signature *signature, Signature other) {
    if (!signature->is_known) {
        free(signature->parameters);
        *signature = other;
        return;
    }
    bool agrees = other.is_known && other.count == signature->count;
    for (size_t i = 0; agrees && i < other.count; i++) {
        Parameter *parameter = &signature->parameters[i];
        if (!parameter->size) {
            parameter->size = other.parameters[i].size;
            parameter->alignment = other.parameters[i].alignment;
        }
        if (parameter->size == sizeof(void *))
            parameter->traits |= other.parameters[i].traits;
        parameter->is_number |= other.parameters[i].is_number;
        if (!parameter->use)
            parameter->use = other.parameters[i].use;
    }
    signature->is_complete |= agrees && other.is_complete;
    free(other.parameters);
}

void *const *signature_values_in(const Call *call) {
    const CUDA_KERNEL_NODE_PARAMS_v1 *node = call->variant->call->node ? call_node(call) : NULL;
    return node ? node->kernelParams : call_pointer(call, FIELD_params);
}

/* It is a list of names, each with its value. The simulator has not read it, so nothing vouches for its pointers. */
ParameterBuffer signature_buffer_in(const Call *call) {
    enum { MOST_OPTIONS = 8, LARGEST_BUFFER = 32764 };
    const CUDA_KERNEL_NODE_PARAMS_v1 *node = call->variant->call->node ? call_node(call) : NULL;
    void **extra = node ? node->extra : call_pointer(call, FIELD_extra);
    ParameterBuffer buffer = {0};
    void *option[2];
    for (size_t i = 0;
         extra && i < MOST_OPTIONS && copy_carefully(option, extra + 2 * i, sizeof option) == sizeof option &&
         option[0] != CU_LAUNCH_PARAM_END;
         i++) {
        if (option[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer.bytes = option[1];
        else if (option[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            copy_carefully(&buffer.size, option[1], sizeof buffer.size);
    }
    return buffer.size <= LARGEST_BUFFER ? buffer : (ParameterBuffer){0};
}

static void visit_words(const void *bytes, size_t size, const Parameter *parameter, WordVisitor *visit, void *context) {
    uint64_t words[MOST_PARAMETER_BYTES / sizeof(uint64_t)];
    size_t count = copy_carefully(words, bytes, MIN(size, sizeof words)) / sizeof *words;
    for (size_t i = 0; i < count; i++)
        visit(words[i], parameter, context);
}

bool signature_visit_words(const Signature *signature, const Call *call, size_t unknown_size, WordVisitor *visit,
                           void *context) {
    void *const *values = signature_values_in(call);
    ParameterBuffer buffer = values ? (ParameterBuffer){0} : signature_buffer_in(call);
    if (buffer.bytes)
        visit_words(buffer.bytes, buffer.size, &(Parameter){0}, visit, context);
    for (size_t i = 0; values && signature && i < signature->count; i++) {
        const Parameter *parameter = &signature->parameters[i];
        const void *value;
        if (!parameter->is_number && copy_carefully(&value, &values[i], sizeof value) == sizeof value)
            visit_words(value, parameter->size ? parameter->size : unknown_size, parameter, visit, context);
    }
    return buffer.bytes || (signature && signature->is_known);
}
