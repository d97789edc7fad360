/* cuDNN's graph interface, in which everything is a descriptor with a list of attributes.
 *
 * Finalizing a descriptor checks it, and adds the attributes that cuDNN computes. It does not change after that, so
 * whoever refers to it shares it, and the program may destroy its own handle. */
#pragma once

#include "simulator/libraries/cudnn/convolution.h"

typedef struct {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    size_t count;
    void *values; /* Of descriptors, pointers to Descriptor. */
} Attribute;

typedef struct {
    _Atomic unsigned users;
    cudnnBackendDescriptorType_t type;
    bool is_finalized;
    Attribute *attributes;
    size_t attribute_count;
} Descriptor;

/* descriptors.c. A type that is not known is taken for one more enum, as those that came after 9.19 are. */
size_t size_of_value(cudnnBackendAttributeType_t type);
Descriptor *descriptor_create(cudnnBackendDescriptorType_t type);
Descriptor *descriptor_share(Descriptor *descriptor);
void descriptor_release(Descriptor *descriptor);

/* Copies the values, and shares them if they are descriptors. */
void descriptor_set(Descriptor *descriptor, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                    size_t count, const void *values);
void descriptor_set_number(Descriptor *descriptor, cudnnBackendAttributeName_t name, int64_t value);

/* NULL if it has not been set. */
const Attribute *descriptor_find(const Descriptor *descriptor, cudnnBackendAttributeName_t name);

/* NULL, with a count of 0, unless it has been set to values of that type. `count` may be NULL. */
const void *descriptor_values(const Descriptor *descriptor, cudnnBackendAttributeName_t name,
                              cudnnBackendAttributeType_t type, size_t *count);

/* These give -1, false and NULL unless it has been set to a value of that type. */
int64_t descriptor_number(const Descriptor *descriptor, cudnnBackendAttributeName_t name);
bool descriptor_flag(const Descriptor *descriptor, cudnnBackendAttributeName_t name);
Descriptor *descriptor_part(const Descriptor *descriptor, cudnnBackendAttributeName_t name,
                            cudnnBackendDescriptorType_t type);

/* operations.c: what descriptors mean. Each of the first three checks its descriptor too. */
cudnnStatus_t read_tensor(const Descriptor *descriptor, Tensor *tensor);
cudnnStatus_t read_window(const Descriptor *descriptor, Window *window);
cudnnStatus_t read_convolution(const Descriptor *operation, Convolution *convolution);
bool is_convolution(const Descriptor *operation);

/* What a graph of operations comes to. */
typedef struct {
    const char *kernel;
    uint64_t workspace;
    bool has_fallback; /* A second engine, which needs no workspace and no tensor cores. */
} Work;

Work work_of_graph(const Descriptor *graph);

/* engines.c */
cudnnStatus_t descriptor_finalize(Descriptor *descriptor);
const Descriptor *graph_of_plan(const Descriptor *plan);

/* execution.c */
cudnnStatus_t plan_execute(cudnnHandle_t handle, const Descriptor *plan, const Descriptor *variants);
