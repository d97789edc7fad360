/* Which calls wait for earlier work, and which report its fault. Prints a line for each row, or for each one named.
 *
 * usage: waits rows
 *        waits kernel|callback MILLISECONDS [ROW...]   Whether the call outlasts that much work: in the default
 *                                                      stream, and in a non-blocking one.
 *        waits guarded [ROW...]    The same, told by whether the host may then touch managed memory.
 *        waits fault ROW           What the call returns behind a kernel that faults. That ends the context.
 *        waits deferred ROW        The same behind a harmless kernel, for a script to make fail. */
#include "tests/programs/support.h"

#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 4096, SIDE = 64 };

static const char ptx[] = ".version 6.0\n.target sm_50\n.address_size 64\n"
                          ".visible .entry spin(.param .u64 ns){.reg .u64 %end,%now;.reg .pred %p;\n"
                          "ld.param.u64 %end,[ns];mov.u64 %now,%globaltimer;add.u64 %end,%end,%now;\n"
                          "again:mov.u64 %now,%globaltimer;setp.lt.u64 %p,%now,%end;@%p bra again;ret;}\n"
                          ".visible .entry bad(){trap;}";

static CUfunction spin, bad;
static CUstream streams[2];
static CUdeviceptr watched;

typedef enum { DEVICE, PINNED, MANAGED, PAGEABLE, REGISTERED, MAPPED, POOLED, PLACE_COUNT } Place;
static const char *const place_names[] = {"device", "pinned", "managed", "pageable", "registered", "mapped", "pooled"};

static CUdeviceptr allocate(Place place, size_t size) {
    CUdeviceptr address = 0;
    if (place == DEVICE)
        MUST(cuMemAlloc(&address, size));
    if (place == PINNED)
        MUST(cuMemAllocHost((void **)&address, size));
    if (place == MANAGED)
        MUST(cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL));
    if (place == POOLED)
        MUST(cuMemAllocAsync(&address, size, NULL));
    if (place == PAGEABLE || place == REGISTERED)
        address = (uintptr_t)mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (place == REGISTERED)
        MUST(cuMemHostRegister((void *)address, size, 0));
    if (place == MAPPED) {
        CUmemGenericAllocationHandle handle;
        MUST(cuMemAddressReserve(&address, GRAIN, 0, 0, 0));
        MUST(cuMemCreate(&handle, GRAIN, &device_prop, 0));
        MUST(cuMemMap(address, GRAIN, 0, handle, 0));
        MUST(cuMemSetAccess(address, GRAIN, &read_write, 1));
    }
    return address;
}

static CUarray new_array(void) {
    CUarray array;
    CUDA_ARRAY_DESCRIPTOR description = {.Width = SIZE, .Format = CU_AD_FORMAT_UNSIGNED_INT8, .NumChannels = 1};
    MUST(cuArrayCreate(&array, &description));
    return array;
}

/* A row is tried with memory of its own, which is made before the work is queued. */
typedef struct {
    CUdeviceptr from, to;
    CUarray array;
    CUmipmappedArray mipmap;
    CUmodule module;
    CUstream stream;
    CUevent event;
} Operands;

static CUDA_MEMCPY2D square(const Operands *on) {
    return (CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = on->from,
                           .srcPitch = SIDE,
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = on->to,
                           .dstPitch = SIDE,
                           .WidthInBytes = SIDE,
                           .Height = SIDE};
}

#define CALL_IF(wanted, call)                                                                                          \
    if (!strcmp(name, wanted))                                                                                         \
    return call

static CUresult make_call(const char *name, Operands *on) {
    CUDA_MEMCPY2D copy = square(on);
    void *host;
    size_t bytes;
    CALL_IF("cuMemcpy", cuMemcpy(on->to, on->from, SIZE));
    CALL_IF("cuMemcpyAsync", cuMemcpyAsync(on->to, on->from, SIZE, NULL));
    CALL_IF("cuMemcpy2D", cuMemcpy2DUnaligned(&copy));
    CALL_IF("cuMemcpy2DAsync", cuMemcpy2DAsync(&copy, NULL));
    CALL_IF("cuMemcpyDtoD", cuMemcpyDtoD(on->to, on->from, SIZE));
    CALL_IF("cuMemcpyDtoDAsync", cuMemcpyDtoDAsync(on->to, on->from, SIZE, NULL));
    CALL_IF("cuMemcpyHtoD", cuMemcpyHtoD(on->to, (void *)on->from, SIZE));
    CALL_IF("cuMemcpyDtoHAsync", cuMemcpyDtoHAsync((void *)on->to, on->from, SIZE, NULL));
    CALL_IF("cuMemcpyAtoD", cuMemcpyAtoD(on->to, on->array, 0, SIZE));
    CALL_IF("cuMemcpyAtoH", cuMemcpyAtoH((void *)on->to, on->array, 0, SIZE));
    CALL_IF("cuMemcpyAtoHAsync", cuMemcpyAtoHAsync((void *)on->to, on->array, 0, SIZE, NULL));
    CALL_IF("cuMemsetD8", cuMemsetD8(on->to, 0, SIZE));
    CALL_IF("cuMemsetD8Async", cuMemsetD8Async(on->to, 0, SIZE, NULL));
    CALL_IF("cuMemsetD2D32", cuMemsetD2D32(on->to, SIDE, 0, SIDE / 4, SIDE));
    CALL_IF("cuMemAlloc", cuMemAlloc(&on->to, 4 * MiB));
    CALL_IF("cuMemAllocHost", cuMemAllocHost(&host, 4 * MiB));
    CALL_IF("cuMemFree", cuMemFree(on->to));
    CALL_IF("cuMemFree-large", cuMemFree(on->from));
    CALL_IF("cuMemFree-null", cuMemFree(0));
    CALL_IF("cuMemFreeAsync", cuMemFreeAsync(on->to, NULL));
    CALL_IF("cuMemFreeHost", cuMemFreeHost((void *)on->to));
    CALL_IF("cuMemFreeHost-null", cuMemFreeHost(NULL));
    CALL_IF("cuMemHostUnregister", cuMemHostUnregister((void *)on->to));
    CALL_IF("cuMemUnmap", cuMemUnmap(on->to, GRAIN));
    CALL_IF("cuMemSetAccess", cuMemSetAccess(on->to, GRAIN, &read_write, 1));
    CALL_IF("cuMemGetInfo", cuMemGetInfo(&bytes, &bytes));
    CALL_IF("cuArrayDestroy", cuArrayDestroy(on->array));
    CALL_IF("cuMipmappedArrayDestroy", cuMipmappedArrayDestroy(on->mipmap));
    CALL_IF("cuModuleUnload", cuModuleUnload(on->module));
    CALL_IF("cuStreamDestroy", cuStreamDestroy(on->stream));
    CALL_IF("cuEventDestroy", cuEventDestroy(on->event));
    CALL_IF("cuDevicePrimaryCtxRelease", cuDevicePrimaryCtxRelease(0));
    CALL_IF("cuStreamSynchronize-default", cuStreamSynchronize(NULL));
    CALL_IF("cuStreamSynchronize-blocking", cuStreamSynchronize(on->stream));
    return cuCtxSynchronize();
}

/* A bit for each place that an end is tried in. 0 if the call has no such end. */
#define IN(place) (1u << (place))
enum {
    FOUR = IN(DEVICE) | IN(PINNED) | IN(MANAGED) | IN(PAGEABLE),
    KNOWN = IN(DEVICE) | IN(PINNED) | IN(MANAGED),
    RARE = IN(REGISTERED) | IN(MAPPED) | IN(POOLED)
};

static const struct {
    const char *name;
    unsigned from, to;
} families[] = {
    {"cuMemcpy", FOUR, FOUR},
    {"cuMemcpy", IN(DEVICE), RARE},
    {"cuMemcpyAsync", FOUR, FOUR},
    {"cuMemcpyAsync", IN(PINNED), RARE},
    {"cuMemcpy2D", IN(DEVICE) | IN(PINNED), FOUR},
    {"cuMemcpy2DAsync", IN(DEVICE) | IN(PINNED), FOUR},
    {"cuMemcpyDtoD", IN(DEVICE), KNOWN},
    {"cuMemcpyDtoDAsync", IN(PINNED), KNOWN},
    {"cuMemcpyHtoD", IN(PINNED) | IN(PAGEABLE), IN(DEVICE)},
    {"cuMemcpyDtoHAsync", IN(DEVICE), IN(PINNED) | IN(PAGEABLE)},
    {"cuMemcpyAtoD", 0, IN(DEVICE)},
    {"cuMemcpyAtoH", 0, IN(PINNED)},
    {"cuMemcpyAtoHAsync", 0, IN(PINNED) | IN(PAGEABLE)},
    {"cuMemsetD8", 0, KNOWN | RARE},
    {"cuMemsetD8Async", 0, KNOWN},
    {"cuMemsetD2D32", 0, KNOWN},
    {"cuMemAlloc", 0, 0},
    {"cuMemAllocHost", 0, 0},
    {"cuMemFree", 0, IN(DEVICE) | IN(MANAGED) | IN(POOLED)},
    {"cuMemFree-large", 0, 0},
    {"cuMemFree-null", 0, 0},
    {"cuMemFreeAsync", 0, IN(POOLED)},
    {"cuMemFreeHost", 0, IN(PINNED)},
    {"cuMemFreeHost-null", 0, 0},
    {"cuMemHostUnregister", 0, IN(REGISTERED)},
    {"cuMemUnmap", 0, IN(MAPPED)},
    {"cuMemSetAccess", 0, IN(MAPPED)},
    {"cuMemGetInfo", 0, 0},
    {"cuArrayDestroy", 0, 0},
    {"cuMipmappedArrayDestroy", 0, 0},
    {"cuModuleUnload", 0, 0},
    {"cuStreamDestroy", 0, 0},
    {"cuEventDestroy", 0, 0},
    {"cuDevicePrimaryCtxRelease", 0, 0},
    {"cuStreamSynchronize-default", 0, 0},
    {"cuStreamSynchronize-blocking", 0, 0},
    {"cuCtxSynchronize", 0, 0},
};

/* An end that the call lacks is PLACE_COUNT. */
typedef struct {
    const char *name;
    Place from, to;
    char label[80];
} Row;

static Operands prepare(const Row *row) {
    CUcontext context;
    Operands on = {.from = row->from == PLACE_COUNT ? allocate(DEVICE, 4 * MiB) : allocate(row->from, SIZE),
                   .to = allocate(row->to, SIZE),
                   .array = new_array(),
                   .stream = new_stream(CU_STREAM_DEFAULT)};
    CUDA_ARRAY3D_DESCRIPTOR description = {.Width = SIDE, .Format = CU_AD_FORMAT_UNSIGNED_INT8, .NumChannels = 1};
    MUST(cuMipmappedArrayCreate(&on.mipmap, &description, 2));
    MUST(cuModuleLoadData(&on.module, EMPTY_PTX));
    MUST(cuEventCreate(&on.event, 0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSynchronize());
    return on;
}

static void launch_spin(CUstream stream, long milliseconds) {
    uint64_t nanoseconds = (uint64_t)milliseconds * 1000000;
    MUST(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&nanoseconds}, NULL));
}

static long patience_ms;
static atomic_bool has_returned, has_run_out;

static void hold_stream(void *unused) {
    (void)unused;
    for (long waited = 0; waited < patience_ms && !has_returned; waited++)
        usleep(1000);
    has_run_out = !has_returned;
}

static bool outlasts_callback(const Row *row, Operands *on, CUstream stream) {
    has_returned = has_run_out = false;
    MUST(cuLaunchHostFunc(stream, hold_stream, NULL));
    MUST(make_call(row->name, on));
    bool has_waited = has_run_out;
    has_returned = true;
    return has_waited;
}

static bool outlasts_kernel(const Row *row, Operands *on, CUstream stream) {
    CUevent done;
    MUST(cuEventCreate(&done, 0));
    launch_spin(stream, patience_ms);
    MUST(cuEventRecord(done, stream));
    MUST(make_call(row->name, on));
    return cuEventQuery(done) == CUDA_SUCCESS;
}

/* The kernel refuses to read protected memory, where the program itself would die. The memory is attached to the
 * stream, so that work of the call's own does not hide a wait for a non-blocking one. */
static bool opens_managed_memory(const Row *row, Operands *on, CUstream stream) {
    int ends[2];
    if (pipe(ends) != 0)
        exit(EXIT_FAILURE);
    MUST(cuStreamAttachMemAsync(streams[1], watched, 0, stream ? CU_MEM_ATTACH_SINGLE : CU_MEM_ATTACH_GLOBAL));
    MUST(cuCtxSynchronize());
    launch_spin(stream, 0);
    MUST(make_call(row->name, on));
    bool is_open = write(ends[1], (void *)watched, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return is_open;
}

static void try_row(const char *mode, const Row *row) {
    printf("%s", row->label);
    if (!strcmp(mode, "fault")) {
        Operands on = prepare(row);
        launch_spin(NULL, 200);
        MUST(cuLaunchKernel(bad, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
        printf(" %d", make_call(row->name, &on));
    } else if (!strcmp(mode, "deferred")) {
        Operands on = prepare(row);
        launch_spin(NULL, 0);
        printf(" %d", make_call(row->name, &on));
    } else if (strcmp(mode, "rows") != 0) {
        for (size_t i = 0; i < 2; i++) {
            Operands on = prepare(row);
            bool has_waited;
            if (!strcmp(mode, "kernel"))
                has_waited = outlasts_kernel(row, &on, streams[i]);
            else if (!strcmp(mode, "callback"))
                has_waited = outlasts_callback(row, &on, streams[i]);
            else
                has_waited = opens_managed_memory(row, &on, streams[i]);
            MUST(cuCtxSynchronize());
            printf(has_waited ? " yes" : " no");
        }
    }
    puts("");
}

static bool has_end(unsigned places, Place place) {
    return place == PLACE_COUNT ? !places : places & IN(place);
}

static bool is_named(const Row *row, char **names) {
    for (char **name = names; *name; name++)
        if (!strcmp(*name, row->label))
            return true;
    return !*names;
}

static void set_up(void) {
    CUmodule module;
    start();
    MUST(cuModuleLoadData(&module, ptx));
    MUST(cuModuleGetFunction(&spin, module, "spin"));
    MUST(cuModuleGetFunction(&bad, module, "bad"));
    streams[1] = new_stream(CU_STREAM_NON_BLOCKING);
    watched = allocate(MANAGED, SIZE);
}

int main(int argc, char **argv) {
    if (argc < 2)
        return EXIT_FAILURE;
    char **names = argv + 2;
    if (*names && (!strcmp(argv[1], "kernel") || !strcmp(argv[1], "callback")))
        patience_ms = strtol(*names++, NULL, 10);
    if (strcmp(argv[1], "rows") != 0)
        set_up();
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        for (Place from = 0; from <= PLACE_COUNT; from++) {
            for (Place to = 0; to <= PLACE_COUNT; to++) {
                Row row = {families[i].name, from, to, ""};
                char *end = stpcpy(row.label, row.name);
                if (from != PLACE_COUNT)
                    end += sprintf(end, ":%s-to", place_names[from]);
                if (to != PLACE_COUNT)
                    sprintf(end, "%c%s", from == PLACE_COUNT ? ':' : '-', place_names[to]);
                if (has_end(families[i].from, from) && has_end(families[i].to, to) && is_named(&row, names))
                    try_row(argv[1], &row);
            }
        }
    }
    return EXIT_SUCCESS;
}
