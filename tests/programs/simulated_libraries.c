/* usage: simulated_libraries SCENE
 *
 * What only the simulator's cuBLAS, cuDNN and NCCL can be asked. It prints each surprise, and then fails. */
#include "tests/conformance/library_graph.h"

#include <dlfcn.h>

#include <pthread.h>
#include <unistd.h>

static const float one = 1;

static struct {
    const char *file;
    CUstream stream;
    void *addresses[2];
} last_launch;

/* It comes before the driver's, and so sees who calls, and with which parameters. */
__attribute__((visibility("default"))) CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY,
                                                               unsigned gridDimZ, unsigned blockDimX,
                                                               unsigned blockDimY, unsigned blockDimZ,
                                                               unsigned sharedMemBytes, CUstream hStream,
                                                               void **kernelParams, void **extra) {
    Dl_info caller;
    dladdr(__builtin_return_address(0), &caller);
    last_launch.file = strrchr(caller.dli_fname, '/') + 1;
    last_launch.stream = hStream;
    for (int i = 0; i < 2; i++)
        last_launch.addresses[i] = *(void **)kernelParams[i];
    __typeof__(cuLaunchKernel) *next = dlsym(RTLD_NEXT, "cuLaunchKernel");
    return next(f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream, kernelParams,
                extra);
}

static void print_launch(CUstream stream, void **addresses) {
    puts(last_launch.file);
    EXPECT(last_launch.stream == stream, true);
    EXPECT(memcmp(last_launch.addresses, addresses, sizeof last_launch.addresses), 0);
}

static void launch_with_cublas(CUstream stream, void **at) {
    cublasHandle_t handle;
    cublasLtMatmulDescOpaque_t matmul;
    cublasLtMatrixLayout_t square;
    EXPECT(cublasCreate_v2(&handle) || cublasSetStream_v2(handle, stream), 0);
    EXPECT(cublasSgemm_v2(handle, CUBLAS_OP_N, CUBLAS_OP_N, 8, 8, 8, &one, at[0], 8, at[1], 8, &one, at[2], 8), 0);
    print_launch(stream, at);
    cublasLtMatmulDescInit_internal(&matmul, sizeof matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatrixLayoutCreate(&square, CUDA_R_32F, 8, 8, 8);
    EXPECT(cublasLtMatmul((cublasLtHandle_t)handle, &matmul, &one, at[0], square, at[1], square, &one, at[2], square,
                          at[2], square, NULL, NULL, 0, stream),
           0);
    print_launch(stream, at);
    cublasLtMatrixLayoutDestroy(square);
    EXPECT(cublasDestroy_v2(handle), 0);
    EXPECT(cublasDestroy_v2(handle), CUBLAS_STATUS_NOT_INITIALIZED);
}

static void launches(void) {
    start();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    void *addresses[] = {on_device(MiB), on_device(MiB), on_device(MiB)};
    launch_with_cublas(stream, addresses);

    cudnnHandle_t handle;
    EXPECT(cudnnCreate(&handle) || cudnnSetStream(handle, stream), 0);
    void *plan = new_plan(handle, 3, 4);
    EXPECT(execute(handle, plan, 3, addresses, NULL), 0);
    print_launch(stream, addresses);
    cudnnBackendDestroyDescriptor(plan);

    ncclComm_t communicator;
    EXPECT(ncclCommInitAll(&communicator, 1, NULL), 0);
    EXPECT(ncclAllGather(addresses[0], addresses[1], 4, ncclInt32, communicator, stream), 0);
    print_launch(stream, addresses);
}

/* The two convolutions of examples/torch/train.py, in a thread that has no context yet. */
static void workspaces(void) {
    cudnnHandle_t handle;
    EXPECT(cudnnCreate(&handle), 0);
    void *stem = new_plan(handle, 3, 48), *body = new_plan(handle, 48, 96);
    printf("%lld %lld\n", (long long)workspace_of(stem), (long long)workspace_of(body));
    void *address = on_device(MiB);
    EXPECT(execute(handle, body, 3, (void *[]){address, address, address}, NULL), CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
    cudnnBackendDestroyDescriptor(stem);
    cudnnBackendDestroyDescriptor(body);
}

static void print_words(const int *data, int count) {
    int words[8];
    MUST(cuMemcpyDtoH(words, (uintptr_t)data, count * sizeof *words));
    for (int i = 0; i < count; i++)
        printf(i + 1 < count ? "%d " : "%d\n", words[i]);
}

/* As the second of three ranks. */
enum { RANKS = 3 };

static ncclComm_t ranks[RANKS];
static CUstream streams[RANKS];
static int *sent[RANKS], *got[RANKS];

/* Rank r sends 10r + 1, 10r + 2 and 10r + 3. One card does for all, since each has a stream of its own. */
static void start_ranks(void) {
    ncclUniqueId id;
    start();
    EXPECT(ncclGetUniqueId(&id), 0);
    EXPECT(ncclCommInitRank(&ranks[0], RANKS, id, RANKS), ncclInvalidArgument);
    for (int r = 0; r < RANKS; r++) {
        EXPECT(ncclCommInitRank(&ranks[r], RANKS, id, r), 0);
        streams[r] = new_stream(CU_STREAM_NON_BLOCKING);
        sent[r] = on_device(MiB), got[r] = on_device(MiB);
        MUST(cuMemcpyHtoD((uintptr_t)sent[r], (int[]){10 * r + 1, 10 * r + 2, 10 * r + 3}, 3 * sizeof(int)));
    }
}

static void print_and_clear(int rank) {
    MUST(cuCtxSynchronize());
    print_words(got[rank], 3);
    for (int r = 0; r < RANKS; r++)
        MUST(cuMemsetD32((uintptr_t)got[r], 0, 3));
}

#define ON_ALL(call, printed)                                                                                          \
    do {                                                                                                               \
        EXPECT(ncclGroupStart(), 0);                                                                                   \
        for (int r = 0; r < RANKS; r++)                                                                                \
            EXPECT(call, 0);                                                                                           \
        EXPECT(ncclGroupEnd(), 0);                                                                                     \
        print_and_clear(printed);                                                                                      \
    } while (0)

static void collectives(void) {
    start_ranks();
    for (ncclRedOp_t reduction = ncclSum; reduction <= ncclAvg; reduction++)
        ON_ALL(ncclAllReduce(sent[r], got[r], 3, ncclInt32, reduction, ranks[r], streams[r]), 1);
    ON_ALL(ncclReduce(sent[r], got[r], 3, ncclInt32, ncclSum, 2, ranks[r], streams[r]), 2);
    ON_ALL(ncclReduceScatter(sent[r], got[r], 1, ncclInt32, ncclSum, ranks[r], streams[r]), 1);
    ON_ALL(ncclBroadcast(sent[r], got[r], 2, ncclInt32, 2, ranks[r], streams[r]), 0);
    ON_ALL(ncclAllGather(sent[r], got[r], 1, ncclInt32, ranks[r], streams[r]), 0);
    ON_ALL(ncclRecv(got[r], 3, ncclInt32, (r + 1) % RANKS, ranks[r], streams[r]) ||
               ncclSend(sent[r], 3, ncclInt32, (r + RANKS - 1) % RANKS, ranks[r], streams[r]),
           0);
    for (int r = 0; r < RANKS; r++)
        EXPECT(ncclCommDestroy(ranks[r]), 0);
}

/* A stream waits for a rank that is late, until its communicator is aborted. */
static void late_rank(void) {
    start_ranks();
    EXPECT(ncclAllReduce(sent[0], got[0], 3, ncclInt32, ncclSum, ranks[0], streams[0]), 0);
    usleep(100000);
    EXPECT(cuStreamQuery(streams[0]), CUDA_ERROR_NOT_READY);
    EXPECT(ncclCommAbort(ranks[0]) || cuStreamQuery(streams[0]), 0);
}

static void other_count(void) {
    start_ranks();
    ON_ALL(ncclAllReduce(sent[r], got[r], r ? 3 : 2, ncclInt32, ncclSum, ranks[r], streams[r]), 0);
}

/* The second rank leaves out the last of its steps. */
static void *step_and_end(void *stream) {
    int r = (int)((CUstream *)stream - streams);
    for (int step = r == 1; step < 3; step++)
        EXPECT(ncclAllReduce(sent[r], got[r], 3, ncclInt32, ncclSum, ranks[r], streams[r]), 0);
    EXPECT(ncclCommDestroy(ranks[r]), 0);
    return NULL;
}

static void threads(void) {
    pthread_t of_ranks[RANKS];
    start_ranks();
    for (int r = 0; r < RANKS; r++)
        pthread_create(&of_ranks[r], NULL, step_and_end, &streams[r]);
    for (int r = 0; r < RANKS; r++)
        pthread_join(of_ranks[r], NULL);
}

static void ended_rank(void) {
    start_ranks();
    EXPECT(ncclCommDestroy(ranks[1]) || ncclRecv(got[0], 3, ncclInt32, 1, ranks[0], streams[0]), 0);
    print_and_clear(0);
}

/* Of four cards, the first and the third come together in reverse, the second is alone, and the last stays out. */
static void splits(void) {
    static const int colors[] = {5, 6, 5, NCCL_SPLIT_NOCOLOR};
    ncclComm_t all[4], parts[4];
    EXPECT(ncclCommInitAll(all, 2, (int[]){1, 1}), ncclInvalidUsage);
    EXPECT(ncclCommInitAll(all, 4, NULL) || ncclGroupStart(), 0);
    for (int i = 0; i < 4; i++)
        EXPECT(ncclCommSplit(all[i], colors[i], -i, &parts[i], NULL), 0);
    EXPECT(ncclGroupEnd() || parts[3], 0);
    for (int i = 0; i < 3; i++) {
        int rank = -1, count = -1, device = -1;
        EXPECT(ncclCommUserRank(parts[i], &rank) || ncclCommCount(parts[i], &count) ||
                   ncclCommCuDevice(parts[i], &device),
               0);
        printf("%d of %d on %d\n", rank, count, device);
    }
}

static void unwritten(void) {
    start();
    printf("%d %d %d %d\n", cublasSrotg_v2(NULL, NULL, NULL, NULL, NULL), cublasLtLoggerForceDisable(),
           cudnnGraphVersionCheck(), ncclCommRevoke(NULL, 0));
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"launches", launches},   {"workspaces", workspaces},   {"collectives", collectives},
                  {"late-rank", late_rank}, {"other-count", other_count}, {"ended-rank", ended_rank},
                  {"threads", threads},     {"splits", splits},           {"unwritten", unwritten}};
    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++) {
        if (!strcmp(argv[1], scenes[i].name)) {
            scenes[i].play();
            return surprises != 0;
        }
    }
    return 2;
}
