/* A driver that computes, so that results can be recorded without a GPU. It knows the kernels of
 * tests/programs/computes.h and examples/results/checks.cu, and runs them as host functions in the simulator's streams.
 */
#include "core/common/heap.h"
#include "tests/mocks/loader.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { SCRATCH_INTS = 16 << 20, MOST_JOBS = 1 << 16, PARAMETERS = 4, PACKED_SIZE = 32 };

static const size_t offsets[PARAMETERS + 1] = {0, 8, 16, 20, 24};

typedef struct {
    int *out;
    const int *in;
    int count, addend, factor;
} Job;

static _Atomic uint64_t add_kernel, triple_kernel, packed_kernel;
static int *scratch;
static _Atomic size_t used, job_count;
static Job jobs[MOST_JOBS];

/* As a GPU does, it gets at memory that the guard keeps from the host. */
static void compute(void *argument) {
    const Job *job = argument;
    size_t size = (size_t)job->count * sizeof *job->out;
    OWNED unsigned *values = heap_zeroed(size);
    int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    if (pread(memory, values, size, (off_t)ARG(job->in)) != (ssize_t)size)
        abort();
    for (int i = 0; i < job->count; i++)
        values[i] = values[i] * (unsigned)job->factor + (unsigned)job->addend;
    if (pwrite(memory, values, size, (off_t)ARG(job->out)) != (ssize_t)size)
        abort();
    close(memory);
}

static bool is_on_device(const Driver *driver, const void *address) {
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
    unsigned type = 0;
    unsigned is_managed = 0;
    void *values[] = {&type, &is_managed};
    DRIVER_CALL(driver, cuPointerGetAttributes, COUNT_OF(attributes), ARG(attributes), ARG(values), ARG(address));
    return type == CU_MEMORYTYPE_DEVICE && !is_managed;
}

static CUresult launch(const Driver *driver, const Call *call) {
    void *const *given = call_pointer(call, FIELD_params);
    void *parameters[PARAMETERS];
    for (size_t i = 0; i < PARAMETERS; i++)
        parameters[i] = arg_kernel(call) == packed_kernel ? (char *)given[0] + offsets[i] : given[i];
    Job *job = &jobs[job_count++];
    *job = (Job){*(int **)parameters[0], *(int **)parameters[1], *(int *)parameters[2], *(int *)parameters[3],
                 arg_kernel(call) == triple_kernel ? 3 : 1};
    int *out = job->out;
    int *staged = scratch + atomic_fetch_add(&used, (size_t)job->count);
    uint64_t size = (uint64_t)job->count * sizeof *out;
    if (is_on_device(driver, job->in)) {
        DRIVER_CALL(driver, cuMemcpyAsync, ARG(staged), ARG(job->in), size, arg_stream(call));
        job->in = staged;
    }
    if (is_on_device(driver, out))
        job->out = staged;
    CUresult result = DRIVER_CALL(driver, cuLaunchHostFunc, arg_stream(call), (uintptr_t)compute, ARG(job));
    if (is_on_device(driver, out))
        DRIVER_CALL(driver, cuMemcpyAsync, ARG(out), ARG(staged), size, arg_stream(call));
    return result;
}

static bool is_known(uint64_t kernel) {
    return kernel == add_kernel || kernel == triple_kernel || kernel == packed_kernel;
}

static CUresult describe_parameter(const Call *call) {
    size_t index = arg_index(call);
    bool is_packed = arg_kernel(call) == packed_kernel;
    if (!is_known(arg_kernel(call)) || index >= (is_packed ? 1 : PARAMETERS))
        return CUDA_ERROR_INVALID_VALUE;
    *(size_t *)call_pointer(call, FIELD_offset) = offsets[index];
    *(size_t *)call_pointer(call, FIELD_length) = is_packed ? PACKED_SIZE : offsets[index + 1] - offsets[index];
    return CUDA_SUCCESS;
}

static CUresult find_kernel(const Driver *driver, const Call *call) {
    CUresult result = driver_invoke(driver, call);
    const char *symbol = call_pointer(call, FIELD_symbol);
    if (!scratch)
        DRIVER_CALL(driver, cuMemAllocHost, ARG(&scratch), SCRATCH_INTS * sizeof *scratch);
    if (!strcmp(symbol, "add"))
        add_kernel = arg_kernel(call);
    if (!strcmp(symbol, "triple"))
        triple_kernel = arg_kernel(call);
    if (!strcmp(symbol, "add_packed"))
        packed_kernel = arg_kernel(call);
    return result;
}

bool mock_answer(const Driver *driver, const Call *call, CUresult *result) {
    ApiCallId id = call->variant->call->id;
    if (id == API_cuModuleGetFunction || id == API_cuLibraryGetKernel)
        *result = find_kernel(driver, call);
    else if (id == API_cuFuncGetParamInfo || id == API_cuKernelGetParamInfo)
        *result = describe_parameter(call);
    else if (id == API_cuLaunchKernel && is_known(arg_kernel(call)))
        *result = launch(driver, call);
    else
        return false;
    return true;
}
