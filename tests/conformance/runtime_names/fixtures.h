/* What the cases work on. It is made when a case first asks for it, and is small enough to be left until the end. */
#pragma once

#include "cases.h"

/* CUDA 13 put an argument for edge data before these. */
#if CUDART_VERSION >= 13000
#define AFTER_EDGE_DATA(...) nullptr, __VA_ARGS__
#else
#define AFTER_EDGE_DATA(...) __VA_ARGS__
#endif

/* There is no __managed__ variable, which would make the runtime load the module before the first case. */
__device__ char symbol[256];
__constant__ char constant_symbol[256];

__global__ void idle(int) {
}

static int kernel_argument;
static void *kernel_arguments[] = {&kernel_argument};

static void do_nothing(void *) {
}

/* A place for an output that nobody reads. */
template <class T> static T *out() {
    static T value;
    value = T{};
    return &value;
}

/* Lets a temporary be passed by address. It lasts until the case's call has returned. */
template <class T> static T *address_of(T &&value) {
    return &value;
}

enum Memory { PAGEABLE, PINNED, REGISTERED, MANAGED, DEVICE, MEMORY_COUNT };

static const Memory memories[] = {PAGEABLE, PINNED, REGISTERED, MANAGED, DEVICE};
static const size_t buffer_size = 4096;

static char *allocate(Memory memory, size_t size = buffer_size) {
    void *pointer = nullptr;
    if (memory == PAGEABLE || memory == REGISTERED)
        pointer = aligned_alloc(buffer_size, size);
    if (memory == REGISTERED)
        cudaHostRegister(pointer, size, cudaHostRegisterMapped);
    if (memory == PINNED)
        cudaHostAlloc(&pointer, size, cudaHostAllocMapped);
    if (memory == MANAGED)
        cudaMallocManaged(&pointer, size);
    if (memory == DEVICE)
        cudaMalloc(&pointer, size);
    return static_cast<char *>(pointer);
}

static char *source(Memory memory) {
    static char *buffers[MEMORY_COUNT];
    if (!buffers[memory])
        buffers[memory] = allocate(memory, 2 * buffer_size);
    return buffers[memory];
}

static char *target(Memory memory) {
    return source(memory) + buffer_size;
}

struct Route {
    Memory from, to;
    cudaMemcpyKind kind;
};

static const Route routes[] = {{PAGEABLE, PAGEABLE, cudaMemcpyHostToHost},  {PINNED, PINNED, cudaMemcpyHostToHost},
                               {PAGEABLE, DEVICE, cudaMemcpyHostToDevice},  {PINNED, DEVICE, cudaMemcpyHostToDevice},
                               {PAGEABLE, MANAGED, cudaMemcpyHostToDevice}, {MANAGED, DEVICE, cudaMemcpyHostToDevice},
                               {DEVICE, PAGEABLE, cudaMemcpyDeviceToHost},  {DEVICE, PINNED, cudaMemcpyDeviceToHost},
                               {MANAGED, PAGEABLE, cudaMemcpyDeviceToHost}, {DEVICE, MANAGED, cudaMemcpyDeviceToHost},
                               {DEVICE, DEVICE, cudaMemcpyDeviceToDevice},  {MANAGED, DEVICE, cudaMemcpyDeviceToDevice},
                               {DEVICE, MANAGED, cudaMemcpyDeviceToDevice}, {PAGEABLE, PAGEABLE, cudaMemcpyDefault},
                               {PAGEABLE, DEVICE, cudaMemcpyDefault},       {DEVICE, PAGEABLE, cudaMemcpyDefault},
                               {PINNED, DEVICE, cudaMemcpyDefault},         {DEVICE, PINNED, cudaMemcpyDefault},
                               {REGISTERED, DEVICE, cudaMemcpyDefault},     {DEVICE, REGISTERED, cudaMemcpyDefault},
                               {MANAGED, DEVICE, cudaMemcpyDefault},        {DEVICE, MANAGED, cudaMemcpyDefault},
                               {MANAGED, MANAGED, cudaMemcpyDefault},       {DEVICE, DEVICE, cudaMemcpyDefault}};

static const cudaChannelFormatDesc byte_format = {8, 0, 0, 0, cudaChannelFormatKindUnsigned};

/* Its elements are bytes, so that the same extent suits an array and a pointer. */
static cudaArray_t new_array(cudaExtent extent = {64, 8, 0}, unsigned flags = 0) {
    cudaArray_t array = nullptr;
    cudaMalloc3DArray(&array, &byte_format, extent, flags);
    return array;
}

static cudaMipmappedArray_t new_mipmap(unsigned flags = 0) {
    cudaMipmappedArray_t mipmap = nullptr;
    cudaMallocMipmappedArray(&mipmap, &byte_format, {64, 8, 0}, 2, flags);
    return mipmap;
}

static cudaStream_t new_stream() {
    cudaStream_t stream = nullptr;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    return stream;
}

static cudaStream_t own_stream() {
    static cudaStream_t stream = new_stream();
    return stream;
}

static cudaStream_t default_stream() {
    return nullptr;
}

static cudaStream_t per_thread_stream() {
    return cudaStreamPerThread;
}

/* The capture ends with the case. It is relaxed, so that no fence and no later set-up can invalidate it. */
static cudaStream_t capture() {
    if (!capturing_stream)
        cudaStreamBeginCapture(capturing_stream = new_stream(), cudaStreamCaptureModeRelaxed);
    return capturing_stream;
}

static cudaStream_t (*const streams[])() = {own_stream, default_stream, per_thread_stream, capture};

static cudaEvent_t new_event(unsigned flags = cudaEventDefault) {
    cudaEvent_t event = nullptr;
    cudaEventCreateWithFlags(&event, flags);
    return event;
}

static cudaGraph_t new_graph() {
    cudaGraph_t graph = nullptr;
    cudaGraphCreate(&graph, 0);
    return graph;
}

static cudaMemLocation location(cudaMemLocationType type = cudaMemLocationTypeDevice) {
    cudaMemLocation place = {};
    place.type = type;
    return place;
}

static cudaMemPoolProps pool_properties(cudaMemAllocationHandleType handles = cudaMemHandleTypeNone) {
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.handleTypes = handles;
    properties.location = location();
    return properties;
}

/* The path of a file with that text, which vanishes with the process. */
static const char *temporary_file(const char *text) {
    static char path[32];
    FILE *file = tmpfile();
    fputs(text, file);
    fflush(file);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    return path;
}
