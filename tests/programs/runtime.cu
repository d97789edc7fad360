/* A program of the CUDA runtime.
 *
 *   runtime          adds two vectors, and prints their sum
 *   runtime oom      allocates 1 GiB, and prints the result, the last error, the pointer and the MiB that it took
 *   runtime NAME     makes the runtime call NAME, and prints its result; "names" lists those that it knows */
#include <cstdio>
#include <cstring>
#include <cuda_runtime.h>
#include <functional>
#include <map>
#include <string>

__device__ int symbol[16];

__global__ void add(const int *a, int *b) {
    b[threadIdx.x] += a[threadIdx.x] + symbol[0];
}

static int compute() {
    int values[256];
    int *a;
    int *b;
    int one = 1;
    for (int i = 0; i < 256; i++)
        values[i] = i;
    cudaMalloc(&a, sizeof values);
    cudaMallocManaged(&b, sizeof values);
    cudaMemcpyToSymbol(symbol, &one, sizeof one);
    cudaMemcpy(a, values, sizeof values, cudaMemcpyHostToDevice);
    cudaMemset(b, 0, sizeof values);
    add<<<1, 256>>>(a, b);
    add<<<1, 256>>>(a, b);
    cudaError_t result = cudaDeviceSynchronize();
    int sum = 0;
    for (int i = 0; result == cudaSuccess && i < 256; i++)
        sum += b[i];
    printf("%d %d\n", result, sum);
    cudaFree(a);
    cudaFree(b);
    return 0;
}

static int run_out_of_memory() {
    size_t before = 0;
    size_t after = 0;
    size_t total;
    void *pointer = &total;
    cudaMemGetInfo(&before, &total);
    cudaError_t result = cudaMalloc(&pointer, size_t{1} << 30);
    cudaError_t last = cudaGetLastError();
    cudaMemGetInfo(&after, &total);
    printf("%d %d %d %lld\n", result, last, pointer != nullptr,
           (static_cast<long long>(before) - static_cast<long long>(after)) >> 20);
    return 0;
}

/* The first of these is the program's first call of all. */
static int allocate_in_stream() {
    void *pointer;
    for (int i = 0; i < 4; i++)
        printf("%d\n", cudaMallocAsync(&pointer, 1 << 20, nullptr));
    printf("%d\n", cudaStreamSynchronize(nullptr));
    return 0;
}

static void *managed() {
    void *pointer = nullptr;
    cudaMallocManaged(&pointer, 1 << 16);
    return pointer;
}

static void *device() {
    void *pointer = nullptr;
    cudaMalloc(&pointer, 1 << 16);
    return pointer;
}

static cudaEvent_t event() {
    cudaEvent_t made = nullptr;
    cudaEventCreate(&made);
    return made;
}

static cudaArray_t new_array() {
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaArray_t made = nullptr;
    cudaMallocArray(&made, &format, 16, 16);
    return made;
}

static cudaMemPool_t default_pool() {
    cudaMemPool_t pool = nullptr;
    cudaFree(nullptr);
    cudaDeviceGetDefaultMemPool(&pool, 0);
    return pool;
}

static cudaError_t instantiate() {
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaGraphCreate(&graph, 0);
    return cudaGraphInstantiate(&exec, graph, 0);
}

static int call_by_name(const char *wanted) {
    static char host[1 << 16];
    static void *out;
    static size_t size;
    static cudaStream_t stream;
    static cudaArray_t array;
    static cudaPitchedPtr pitched;
    static cudaPointerAttributes attributes;
    static const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
#define CALL(name, ...)                                                                                                \
    {                                                                                                                  \
#name, [] { return name(__VA_ARGS__); }                                                                        \
    }
    const std::map<std::string, std::function<cudaError_t()>> calls = {
        CALL(cudaMalloc, &out, 16),
        CALL(cudaMallocPitch, &out, &size, 16, 16),
        CALL(cudaMalloc3D, &pitched, make_cudaExtent(4, 4, 4)),
        CALL(cudaMallocManaged, &out, 16),
        CALL(cudaMallocHost, &out, 16),
        CALL(cudaHostAlloc, &out, 16, 0),
        CALL(cudaHostRegister, host, 4096, 0),
        CALL(cudaMallocAsync, &out, 16, nullptr),
        CALL(cudaMallocArray, &array, &format, 16, 16),
        CALL(cudaFree, device()),
        CALL(cudaFreeAsync, device(), nullptr),
        CALL(cudaMemGetInfo, &size, &size),
        CALL(cudaMemcpy, device(), host, 16, cudaMemcpyDefault),
        CALL(cudaMemcpyAsync, host, device(), 16, cudaMemcpyDeviceToHost),
        CALL(cudaMemcpy2D, device(), 64, host, 64, 16, 2, cudaMemcpyHostToDevice),
        CALL(cudaMemcpy2DAsync, device(), 64, host, 64, 16, 2, cudaMemcpyHostToDevice),
        CALL(cudaMemcpyToSymbol, symbol, host, 4),
        CALL(cudaMemcpyFromSymbol, host, symbol, 4),
        CALL(cudaGetSymbolAddress, &out, symbol),
        CALL(cudaMemset3D, make_cudaPitchedPtr(device(), 64, 16, 4), 0, make_cudaExtent(16, 2, 2)),
        CALL(cudaMemcpy2DArrayToArray, new_array(), 0, 0, new_array(), 0, 0, 16, 2),
        {"cudaMallocAsync/pool", [] { return cudaMallocAsync(&out, 16, default_pool(), nullptr); }},
        {"cudaMemcpy/host", [] { return cudaMemcpy(host, host + 64, 16, cudaMemcpyHostToHost); }},
        {"cudaMemcpyToSymbol/device",
         [] { return cudaMemcpyToSymbol(symbol, device(), 4, 0, cudaMemcpyDeviceToDevice); }},
        CALL(cudaMemset, device(), 0, 16),
        CALL(cudaMemsetAsync, device(), 0, 16),
        CALL(cudaMemset2D, device(), 64, 0, 16, 2),
        CALL(cudaStreamAttachMemAsync, nullptr, managed(), 0, cudaMemAttachHost),
        CALL(cudaPointerGetAttributes, &attributes, host),
        CALL(cudaStreamCreate, &stream),
        CALL(cudaStreamCreateWithFlags, &stream, 1),
        CALL(cudaStreamCreateWithPriority, &stream, 1, 0),
        CALL(cudaStreamSynchronize, nullptr),
        CALL(cudaStreamQuery, nullptr),
        CALL(cudaStreamWaitEvent, nullptr, event()),
        CALL(cudaEventRecord, event()),
        CALL(cudaEventSynchronize, event()),
        CALL(cudaEventQuery, event()),
        {"cudaDeviceSynchronize", cudaDeviceSynchronize},
        {"cudaGraphInstantiate", instantiate},
        {"cudaLaunchKernel", [] { return add<<<1, 1>>>(nullptr, nullptr), cudaGetLastError(); }}};
    if (calls.count(wanted))
        printf("%d\n", calls.at(wanted)());
    else
        for (const auto &call : calls)
            puts(call.first.c_str());
    return 0;
}

int main(int argc, char **argv) {
    if (argc < 2)
        return compute();
    if (!strcmp(argv[1], "pooled"))
        return allocate_in_stream();
    return strcmp(argv[1], "oom") ? call_by_name(argv[1]) : run_out_of_memory();
}
