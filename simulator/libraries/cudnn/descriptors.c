/* Keeps the attributes of the graph interface's descriptors, whatever they mean. */
#include "simulator/libraries/cudnn/backend.h"

#include <stdlib.h>

size_t size_of_value(cudnnBackendAttributeType_t type) {
    switch (type) {
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR:
        return 1;
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
        return sizeof(int64_t);
    case CUDNN_TYPE_FRACTION:
        return 2 * sizeof(int64_t);
    default:
        return sizeof(int32_t);
    }
}

Descriptor *descriptor_create(cudnnBackendDescriptorType_t type) {
    Descriptor *descriptor = heap_zeroed(sizeof *descriptor);
    descriptor->type = type;
    return descriptor_share(descriptor);
}

Descriptor *descriptor_share(Descriptor *descriptor) {
    descriptor->users++;
    return descriptor;
}

static void release_values(const Attribute *attribute) {
    for (size_t i = 0; attribute->type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < attribute->count; i++)
        descriptor_release(((Descriptor **)attribute->values)[i]);
    free(attribute->values);
}

void descriptor_release(Descriptor *descriptor) {
    if (--descriptor->users)
        return;
    for (size_t i = 0; i < descriptor->attribute_count; i++)
        release_values(&descriptor->attributes[i]);
    free(descriptor->attributes);
    free(descriptor);
}

const Attribute *descriptor_find(const Descriptor *descriptor, cudnnBackendAttributeName_t name) {
    for (size_t i = 0; i < descriptor->attribute_count; i++)
        if (descriptor->attributes[i].name == name)
            return &descriptor->attributes[i];
    return NULL;
}

void descriptor_set(Descriptor *descriptor, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                    size_t count, const void *values) {
    Attribute attribute = {name, type, count, NULL};
    if (count)
        attribute.values = memcpy(heap_resize(NULL, count, size_of_value(type)), values, count * size_of_value(type));
    for (size_t i = 0; type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < count; i++)
        descriptor_share(((Descriptor **)attribute.values)[i]);
    Attribute *place = (Attribute *)descriptor_find(descriptor, name);
    if (place)
        release_values(place);
    else
        place = &APPEND(descriptor->attributes, descriptor->attribute_count);
    *place = attribute;
}

void descriptor_set_number(Descriptor *descriptor, cudnnBackendAttributeName_t name, int64_t value) {
    descriptor_set(descriptor, name, CUDNN_TYPE_INT64, 1, &value);
}

const void *descriptor_values(const Descriptor *descriptor, cudnnBackendAttributeName_t name,
                              cudnnBackendAttributeType_t type, size_t *count) {
    const Attribute *attribute = descriptor_find(descriptor, name);
    bool is_there = attribute && attribute->type == type;
    if (count)
        *count = is_there ? attribute->count : 0;
    return is_there ? attribute->values : NULL;
}

int64_t descriptor_number(const Descriptor *descriptor, cudnnBackendAttributeName_t name) {
    const int64_t *number = descriptor_values(descriptor, name, CUDNN_TYPE_INT64, NULL);
    return number ? *number : -1;
}

bool descriptor_flag(const Descriptor *descriptor, cudnnBackendAttributeName_t name) {
    const char *flag = descriptor_values(descriptor, name, CUDNN_TYPE_BOOLEAN, NULL);
    return flag && *flag;
}

Descriptor *descriptor_part(const Descriptor *descriptor, cudnnBackendAttributeName_t name,
                            cudnnBackendDescriptorType_t type) {
    Descriptor *const *parts = descriptor_values(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, NULL);
    return parts && parts[0]->type == type ? parts[0] : NULL;
}
