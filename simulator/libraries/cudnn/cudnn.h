/* The simulated cuDNN. A function checks its arguments, and launches one kernel that is named after it. */
#pragma once

#include "simulator/libraries/common/library.h"
#include "simulator/libraries/cudnn/api.h"

#define REQUIRE(condition) REQUIRE_OR(condition, CUDNN_STATUS_BAD_PARAM)

enum {
    KIND_HANDLE = 1,
    KIND_TENSOR,
    KIND_FILTER,
    KIND_CONVOLUTION,
    KIND_ACTIVATION,
    KIND_POOLING,
    KIND_DROPOUT,
    KIND_RNN,
    KIND_RNN_DATA,
    KIND_SPATIAL_TRANSFORMER,
    KIND_CTC_LOSS,
    KIND_BACKEND
};

/* Exports the two functions that make and destroy a kind of descriptor. */
#define DESCRIPTOR(name, kind)                                                                                         \
    EXPORT cudnnStatus_t cudnnCreate##name##Descriptor(cudnn##name##Descriptor_t *descriptor) {                        \
        REQUIRE(descriptor);                                                                                           \
        *descriptor = object_create(kind, sizeof **descriptor);                                                        \
        return CUDNN_STATUS_SUCCESS;                                                                                   \
    }                                                                                                                  \
    EXPORT cudnnStatus_t cudnnDestroy##name##Descriptor(cudnn##name##Descriptor_t descriptor) {                        \
        REQUIRE(!descriptor || object_is(kind, descriptor));                                                           \
        object_destroy(descriptor);                                                                                    \
        return CUDNN_STATUS_SUCCESS;                                                                                   \
    }

/* handles.c: launches a kernel in the handle's stream. */
cudnnStatus_t handle_launch(cudnnHandle_t handle, const char *name, const void *const *addresses, size_t count);
#define RUN(handle, name, ...)                                                                                         \
    handle_launch(handle, name, (const void *const[]){__VA_ARGS__}, COUNT_OF(((const void *const[]){__VA_ARGS__})))

static inline bool is_handle(cudnnHandle_t handle) {
    return object_is(KIND_HANDLE, handle);
}

static inline cudnnStatus_t give_size(size_t *to, uint64_t size) {
    REQUIRE(to);
    *to = size;
    return CUDNN_STATUS_SUCCESS;
}

/* tensors.c */
enum { MOST_DIMENSIONS = 8 };

/* Also a filter. The sizes are in the order batch, channels, and the rest, whatever the layout. */
typedef struct cudnnTensorStruct {
    cudnnDataType_t type;
    int rank; /* 0 until it is set. */
    int64_t sizes[MOST_DIMENSIONS], strides[MOST_DIMENSIONS];
} Tensor;

struct cudnnFilterStruct {
    Tensor tensor;
    cudnnTensorFormat_t format;
};

/* 0 for a type that does not exist. */
size_t size_of_type(cudnnDataType_t type);

/* Whether it is a descriptor of that kind, and has been set. */
bool is_tensor(const Tensor *tensor);
bool is_filter(const struct cudnnFilterStruct *filter);

uint64_t tensor_elements(const Tensor *tensor);
bool tensors_have_one_shape(const Tensor *a, const Tensor *b);
cudnnStatus_t tensor_set_packed(Tensor *tensor, cudnnTensorFormat_t format, cudnnDataType_t type, int rank,
                                const int *sizes);
