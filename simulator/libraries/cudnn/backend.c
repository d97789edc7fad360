/* The functions of the graph interface. What the program holds is a handle that points to a descriptor. */
#include "simulator/libraries/cudnn/backend.h"

static Descriptor *descriptor_of(const void *handle) {
    return object_is(KIND_BACKEND, handle) ? *(Descriptor *const *)handle : NULL;
}

/* Of any type: each release adds operations, which are all one launch here. */
EXPORT cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t *handle) {
    REQUIRE_OR(handle, CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
    *handle = NULL;
    *handle = object_create(KIND_BACKEND, sizeof(Descriptor *));
    *(Descriptor **)*handle = descriptor_create(type);
    return CUDNN_STATUS_SUCCESS;
}

EXPORT cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle) {
    Descriptor *descriptor = descriptor_of(handle);
    REQUIRE(descriptor || !handle);
    if (descriptor)
        descriptor_release(descriptor);
    object_destroy(handle);
    return CUDNN_STATUS_SUCCESS;
}

EXPORT cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle) {
    Descriptor *descriptor = descriptor_of(handle);
    REQUIRE(descriptor);
    return descriptor->is_finalized ? CUDNN_STATUS_SUCCESS : descriptor_finalize(descriptor);
}

/* Only one that is finalized can be a part, so no descriptor can come to contain itself. */
static cudnnStatus_t set_parts(Descriptor *descriptor, cudnnBackendAttributeName_t name, size_t count,
                               void *const *handles) {
    OWNED Descriptor **parts = heap_resize(NULL, count + 1, sizeof(Descriptor *));
    for (size_t i = 0; i < count; i++) {
        REQUIRE(parts[i] = descriptor_of(handles[i]));
        REQUIRE_OR(parts[i]->is_finalized, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED);
    }
    descriptor_set(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, parts);
    return CUDNN_STATUS_SUCCESS;
}

EXPORT cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                              cudnnBackendAttributeType_t type, int64_t count, const void *values) {
    Descriptor *descriptor = descriptor_of(handle);
    REQUIRE(descriptor && !descriptor->is_finalized && count >= 0 && count <= INT32_MAX);
    REQUIRE_OR(values || !count, CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
        return set_parts(descriptor, name, count, values);
    descriptor_set(descriptor, name, type, count, values);
    return CUDNN_STATUS_SUCCESS;
}

/* The program has made a descriptor for each, whose handle now stands for the part. */
static cudnnStatus_t give_parts(void *const *handles, Descriptor *const *parts, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Descriptor *old = descriptor_of(handles[i]);
        REQUIRE(old && old->type == parts[i]->type);
        *(Descriptor **)handles[i] = descriptor_share(parts[i]);
        descriptor_release(old);
    }
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t say_attribute_is_missing(cudnnBackendAttributeName_t name) {
    OWNED char *what = heap_format("cudnnBackendGetAttribute of attribute %u", name);
    return cufault_not_simulated(what);
}

/* With no room, it only tells how many values there are. */
EXPORT cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                              cudnnBackendAttributeType_t type, int64_t room, int64_t *count,
                                              void *values) {
    const Descriptor *descriptor = descriptor_of(handle);
    if (count)
        *count = 0;
    REQUIRE(descriptor && room >= 0);
    REQUIRE_OR(descriptor->is_finalized, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED);
    const Attribute *attribute = descriptor_find(descriptor, name);
    if (!attribute)
        return say_attribute_is_missing(name);
    REQUIRE_OR(attribute->type == type, CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE);
    size_t given = values ? MIN((size_t)room, attribute->count) : 0;
    if (count)
        *count = (int64_t)(values && room ? given : attribute->count);
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
        return give_parts(values, attribute->values, given);
    if (given)
        memcpy(values, attribute->values, given * size_of_value(type));
    return CUDNN_STATUS_SUCCESS;
}

EXPORT cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan_handle,
                                         cudnnBackendDescriptor_t pack_handle) {
    const Descriptor *plan = descriptor_of(plan_handle);
    const Descriptor *pack = descriptor_of(pack_handle);
    REQUIRE(plan && plan->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    REQUIRE(pack && pack->type == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    REQUIRE_OR(plan->is_finalized && pack->is_finalized, CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED);
    return plan_execute(handle, plan, pack);
}
