/* Launching kernels, and asking about them. */
#include "core/common/heap.h"
#include "simulator/runtime/runtime.h"

/* cudaLaunchConfig_t */
typedef struct {
    Dimensions grid, block;
    size_t shared_bytes;
    CUstream stream;
    CUlaunchAttribute *attributes;
    unsigned attribute_count;
} Launch;

/* A <<<>>> pushes one and the kernel's stub pops it. The kernel's arguments may hold launches of their own. */
static _Thread_local struct {
    Launch launches[8];
    size_t depth;
} pending;

/* Runtime 12 has a code of its own for this. */
static int blame_the_shape(int result, const Launch *launch) {
    Dimensions grid = launch->grid;
    Dimensions block = launch->block;
    uint64_t threads = (uint64_t)block.x * block.y * block.z;
    bool is_possible = threads && threads <= 1024 && block.z <= 64 && grid.x && grid.x <= INT_MAX && grid.y && grid.z &&
                       (grid.y | grid.z) <= UINT16_MAX;
    return RUNTIME_MAJOR == 12 && result == CUDA_ERROR_INVALID_VALUE && !is_possible ? ERROR_INVALID_CONFIGURATION
                                                                                     : result;
}

static int launch_by(ApiCallId id, const void *function, Launch launch, void **arguments) {
    CUkernel kernel;
    TRY(modules_find_kernel(function, &kernel));
    uint64_t args[API_MAX_ARGS] = {ARG(kernel),        launch.grid.x,  launch.grid.y,  launch.grid.z,
                                   launch.block.x,     launch.block.y, launch.block.z, launch.shared_bytes,
                                   ARG(launch.stream), ARG(arguments)};
    return blame_the_shape(runtime_call(id, 0, args), &launch);
}

static int launch_configured(const Launch *launch, const void *function, void **arguments) {
    CUkernel kernel;
    REQUIRE(launch);
    TRY(modules_find_kernel(function, &kernel));
    CUlaunchConfig config = {launch->grid.x,
                             launch->grid.y,
                             launch->grid.z,
                             launch->block.x,
                             launch->block.y,
                             launch->block.z,
                             (unsigned)launch->shared_bytes,
                             launch->stream,
                             launch->attributes,
                             launch->attribute_count};
    return blame_the_shape(CALL(cuLaunchKernelEx, ARG(&config), ARG(kernel), ARG(arguments)), launch);
}

#define LAUNCHER(name, call)                                                                                           \
    STREAM_ENTRY(name, _ptsz,                                                                                          \
                 (const void *function, Dimensions grid, Dimensions block, void **arguments, size_t shared_bytes,      \
                  CUstream stream),                                                                                    \
                 launch_by(API_##call, function, (Launch){grid, block, shared_bytes, stream, NULL, 0}, arguments))

LAUNCHER(cudaLaunchKernel, cuLaunchKernel)
LAUNCHER(cudaLaunchCooperativeKernel, cuLaunchCooperativeKernel)
STREAM_ENTRY(cudaLaunchKernelExC, _ptsz, (const Launch *launch, const void *function, void **arguments),
             launch_configured(launch, function, arguments))

/* NOLINTBEGIN(bugprone-reserved-identifier): these names are nvcc's. */

LAUNCHER(__cudaLaunchKernel, cuLaunchKernel)

/* The stub keeps this handle whatever happens, so the lookup, which can fail, is left to the launch. */
RUNTIME_EXPORT int __cudaGetKernel(const void **kernel, const void *function) {
    *kernel = function;
    return 0;
}

RUNTIME_EXPORT int __cudaPushCallConfiguration(Dimensions grid, Dimensions block, size_t shared_bytes,
                                               CUstream stream) {
    if (pending.depth == COUNT_OF(pending.launches))
        return cufault_not_simulated("launches nested this deeply");
    pending.launches[pending.depth++] = (Launch){grid, block, shared_bytes, stream, NULL, 0};
    return 0;
}

RUNTIME_EXPORT int __cudaPopCallConfiguration(Dimensions *grid, Dimensions *block, size_t *shared_bytes,
                                              CUstream *stream) {
    if (!pending.depth)
        return LEAVE(ERROR_MISSING_CONFIGURATION);
    const Launch *launch = &pending.launches[--pending.depth];
    *grid = launch->grid;
    *block = launch->block;
    *shared_bytes = launch->shared_bytes;
    *stream = launch->stream;
    return 0;
}

/* NOLINTEND(bugprone-reserved-identifier) */

int function_of(const void *host, CUfunction *function) {
    CUkernel kernel;
    REQUIRE(function);
    TRY(modules_find_kernel(host, &kernel));
    int result = CALL(cuKernelGetFunction, ARG(function), ARG(kernel));
    return result == CUDA_ERROR_INVALID_HANDLE ? ERROR_INVALID_FUNCTION : result;
}

/* cudaFuncAttributes, as far as all versions have it. */
typedef struct {
    size_t shared_constant_and_local_bytes[3];
    int most_threads, rest[12];
} FunctionAttributes;

static int get_attributes(FunctionAttributes *about, const void *host) {
    CUfunction function;
    int values[16];
    REQUIRE(about);
    TRY(function_of(host, &function));
    for (size_t attribute = 0; attribute < COUNT_OF(values); attribute++)
        TRY(CALL(cuFuncGetAttribute, ARG(&values[attribute]), attribute, ARG(function)));
    *about = (FunctionAttributes){{(size_t)values[1], (size_t)values[2], (size_t)values[3]}, values[0], {0}};
    memcpy(about->rest, &values[4], sizeof about->rest);
    /* The runtime has these two the other way round. */
    about->rest[10] = values[15];
    about->rest[11] = values[14];
    return 0;
}

static int set(ApiCallId id, const void *host, int what, int value) {
    CUfunction function;
    TRY(function_of(host, &function));
    return CALL_ID(id, 0, ARG(function), what, value);
}

static int get_occupancy(int *blocks, const void *host, int threads, size_t shared_bytes) {
    CUkernel kernel;
    TRY(modules_find_kernel(host, &kernel));
    return CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, ARG(blocks), ARG(kernel), threads, shared_bytes);
}

ENTRY(cudaGetKernel, NEEDS_DRIVER, (CUkernel * kernel, const void *host),
      kernel ? modules_find_kernel(host, kernel) : (int)CUDA_ERROR_INVALID_VALUE)
ENTRY(cudaGetFuncBySymbol, NEEDS_CONTEXT, (CUfunction * function, const void *host), function_of(host, function))
ENTRY(cudaFuncGetAttributes, NEEDS_CONTEXT, (FunctionAttributes * about, const void *host), get_attributes(about, host))
ENTRY(cudaFuncSetAttribute, NEEDS_CONTEXT, (const void *host, int attribute, int value),
      set(API_cuFuncSetAttribute, host, attribute, value))
ENTRY(cudaFuncSetCacheConfig, NEEDS_CONTEXT, (const void *host, int preference),
      set(API_cuFuncSetCacheConfig, host, preference, 0))
ENTRY(cudaKernelSetAttributeForDevice, NEEDS_DRIVER, (CUkernel kernel, int attribute, int value, int device),
      CALL(cuKernelSetAttribute, attribute, value, ARG(kernel), device))

#define OCCUPANCY(name)                                                                                                \
    ENTRY(name, NEEDS_CONTEXT, (int *blocks, const void *host, int threads, size_t shared_bytes),                      \
          get_occupancy(blocks, host, threads, shared_bytes))
OCCUPANCY(cudaOccupancyMaxActiveBlocksPerMultiprocessor)
OCCUPANCY(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)
