/* usage: library_facts handle|arguments cublas|cublasLt|cudnn|nccl
 *
 * `handle` makes a handle, prints the status, and ends it; a trace or a fault tells the rest. `arguments` makes right
 * and wrong calls, and prints each whose answer is not the one that NVIDIA's libraries gave on an H100. Their manuals
 * refuse more: an increment of 0 in gemv, and a workspace that is not aligned. */
#include "tests/conformance/library_graph.h"

static const float one = 1;

static int gemm(cublasHandle_t handle, cublasOperation_t transa, int m, int lda, int ldc, float *data) {
    return cublasSgemm_v2(handle, transa, CUBLAS_OP_N, m, 8, 4, &one, data, lda, data, 4, &one, data + 1024, ldc);
}

static int mixed_gemm(cublasHandle_t handle, cudaDataType in, cudaDataType out, float *data) {
    return cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 8, 8, 8, &one, data, in, 8, data, in, 8, &one, data + 1024,
                        out, 8, CUBLAS_COMPUTE_32F, -1);
}

static void ask_about_products(cublasHandle_t handle, float *data) {
    EXPECT(gemm(handle, CUBLAS_OP_N, 16, 16, 16, data), CUBLAS_STATUS_SUCCESS);
    EXPECT(gemm(handle, CUBLAS_OP_T, 16, 4, 16, data), CUBLAS_STATUS_SUCCESS);
    EXPECT(gemm(handle, CUBLAS_OP_N, 0, 1, 1, data), CUBLAS_STATUS_SUCCESS);
    EXPECT(gemm(handle, CUBLAS_OP_N, 16, 4, 16, data), CUBLAS_STATUS_INVALID_VALUE);
    EXPECT(gemm(handle, CUBLAS_OP_N, 16, 16, 15, data), CUBLAS_STATUS_INVALID_VALUE);
    EXPECT(gemm(handle, CUBLAS_OP_N, -1, 16, 16, data), CUBLAS_STATUS_INVALID_VALUE);
    EXPECT(gemm(handle, 9, 16, 16, 16, data), CUBLAS_STATUS_INVALID_VALUE);
    EXPECT(gemm(NULL, CUBLAS_OP_N, 16, 16, 16, data), CUBLAS_STATUS_NOT_INITIALIZED);
    EXPECT(mixed_gemm(handle, CUDA_R_16BF, CUDA_R_32F, data), CUBLAS_STATUS_SUCCESS);
    EXPECT(mixed_gemm(handle, CUDA_R_32F, CUDA_R_16F, data), CUBLAS_STATUS_NOT_SUPPORTED);
    EXPECT(cublasSgemv_v2(handle, CUBLAS_OP_N, 8, 8, &one, data, 8, data, 1, &one, data + 1024, 1), 0);
    EXPECT(cublasSgemv_v2(handle, CUBLAS_OP_N, 8, 8, &one, data, 8, data, 0, &one, data + 1024, 1), 0);
    EXPECT(cublasSgemv_v2(handle, CUBLAS_OP_N, 8, 8, &one, data, 8, data, 1, &one, data + 1024, 0), 0);
}

static void ask_about_outputs(cublasHandle_t handle, float *data) {
    float dot = 5, row[2] = {0};
    int info = 5;
    CUstream stream = CU_STREAM_PER_THREAD;
    EXPECT(cublasGetStream_v2(handle, &stream) || stream, 0);
    EXPECT(cublasSdot_v2(handle, 8, data, 1, data, 1, &dot) || dot != 0, 0);
    EXPECT(cublasSgeqrfBatched(handle, -1, 4, NULL, 4, NULL, &info, 1), CUBLAS_STATUS_INVALID_VALUE);
    EXPECT(info, -1);
    EXPECT(cublasSetMatrix(2, 2, sizeof(float), (float[]){1, 2, 9, 3, 4}, 3, data, 4), 0);
    EXPECT(cublasGetVector(2, sizeof(float), data + 1, 4, row, 1), 0);
    EXPECT(row[0] == 2 && row[1] == 4, true);
    EXPECT(cublasGetVector(2, sizeof(float), data, 0, row, 1), CUBLAS_STATUS_INVALID_VALUE);
}

static int try_cublas(bool asks) {
    cublasHandle_t handle;
    int status = cublasCreate_v2(&handle);
    if (!status && asks) {
        float *data = on_device(MiB);
        ask_about_products(handle, data);
        ask_about_outputs(handle, data);
        EXPECT(cublasSetWorkspace_v2(handle, data + 1, 1024), 0);
    }
    return status ? status : (int)cublasDestroy_v2(handle);
}

static void ask_about_attributes(cublasLtMatmulDesc_t matmul) {
    int32_t value = 0;
    size_t size = 0;
    EXPECT(cublasLtMatmulDescGetAttribute(matmul, CUBLASLT_MATMUL_DESC_EPILOGUE, &value, sizeof value, &size), 0);
    EXPECT(value == CUBLASLT_EPILOGUE_DEFAULT && size == sizeof value, true);
    EXPECT(cublasLtMatmulDescGetAttribute(matmul, CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER, NULL, 0, &size), 0);
    EXPECT(size, sizeof(void *));
    EXPECT(cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_TRANSA, &size, sizeof size),
           CUBLAS_STATUS_INVALID_VALUE);
    EXPECT(cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_TRANSA, &(int32_t){CUBLAS_OP_T}, 4), 0);
}

static void ask_about_matmul(cublasLtHandle_t handle, float *data) {
    cublasLtMatmulDescOpaque_t matmul;
    cublasLtMatmulPreferenceOpaque_t preference;
    cublasLtMatrixLayout_t tall, square;
    cublasLtMatmulHeuristicResult_t best;
    int count = -1;
    memset(&best, 0xff, sizeof best);
    EXPECT(cublasLtMatmulDescInit_internal(&matmul, sizeof matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F), 0);
    EXPECT(cublasLtMatmulPreferenceInit_internal(&preference, sizeof preference), 0);
    EXPECT(cublasLtMatrixLayoutCreate(&tall, CUDA_R_32F, 32, 8, 32), 0);
    EXPECT(cublasLtMatrixLayoutCreate(&square, CUDA_R_32F, 8, 8, 8), 0);
    ask_about_attributes(&matmul);
    EXPECT(cublasLtMatmulAlgoGetHeuristic(handle, &matmul, tall, tall, square, square, &preference, 1, &best, &count),
           0);
    EXPECT(count == 1 && !best.state && !best.workspaceSize, true);
    float *d = data + 1024;
    EXPECT(cublasLtMatmul(handle, &matmul, &one, data, tall, data, tall, &one, d, square, d, square, &best.algo, NULL,
                          0, NULL),
           0);
    EXPECT(cublasLtMatmul(handle, &matmul, &one, data, tall, data, square, &one, d, square, d, square, NULL, NULL, 0,
                          NULL),
           CUBLAS_STATUS_INVALID_VALUE);
    cublasLtMatrixLayoutDestroy(tall);
    cublasLtMatrixLayoutDestroy(square);
}

static int try_cublaslt(bool asks) {
    cublasLtHandle_t handle;
    int status = cublasLtCreate(&handle);
    if (!status && asks)
        ask_about_matmul(handle, on_device(MiB));
    return status ? status : (int)cublasLtDestroy(handle);
}

/* cuDNN 9 has many kinds of each, which begin with the same digit. */
static int category(cudnnStatus_t status) {
    return (int)status / 1000 * 1000;
}

static void ask_about_graphs(cudnnHandle_t handle) {
    void *misshapen = new_convolution(48, 96, OUTPUT_SIDE + 1);
    EXPECT(category(cudnnBackendFinalize(misshapen)), CUDNN_STATUS_BAD_PARAM);
    cudnnBackendDestroyDescriptor(misshapen);
    void *plan = new_plan(handle, 48, 96);
    void *addresses[] = {on_device(16 * MiB), on_device(MiB), on_device(8 * MiB)};
    void *workspace = on_device(workspace_of(plan) + 1);
    EXPECT(execute(handle, plan, 3, addresses, workspace), 0);
    EXPECT(category(execute(handle, plan, 2, addresses, workspace)), CUDNN_STATUS_BAD_PARAM);
    cudnnBackendDestroyDescriptor(plan);
}

/* Each weight has to have a place of its own, and together they have to fill the space. */
static void ask_about_weights(cudnnHandle_t handle, cudnnRNNDescriptor_t rnn, cudnnTensorDescriptor_t tensors[2]) {
    enum { ELEMENTS = 2 * 4 * 16 * (8 + 16 + 2) + 2 * 4 * 16 * (32 + 16 + 2) };
    static char uses[ELEMENTS];
    float *weights = on_device(MiB);
    size_t size = 0;
    EXPECT(cudnnGetRNNWeightSpaceSize(handle, rnn, &size), 0);
    EXPECT(size, ELEMENTS * sizeof(float));
    for (int each = 0; each < 4 * 8; each++) {
        void *starts[2];
        EXPECT(cudnnGetRNNWeightParams(handle, rnn, each / 8, size, weights, each % 8, tensors[0], &starts[0],
                                       tensors[1], &starts[1]),
               0);
        for (int i = 0; i < 2; i++) {
            int rank, sizes[3], strides[3];
            EXPECT(cudnnGetTensorNdDescriptor(tensors[i], 3, &(cudnnDataType_t){0}, &rank, sizes, strides), 0);
            for (int element = 0; element < sizes[0] * sizes[1] * sizes[2]; element++)
                uses[(size_t)((float *)starts[i] - weights + element) % ELEMENTS]++;
        }
    }
    EXPECT(!memchr(uses, 0, sizeof uses) && !memchr(uses, 2, sizeof uses), true);
}

static int set_lstm(cudnnRNNDescriptor_t rnn, int outputs) {
    return category(cudnnSetRNNDescriptor_v8(rnn, 0, CUDNN_LSTM, CUDNN_RNN_DOUBLE_BIAS, CUDNN_BIDIRECTIONAL, 0,
                                             CUDNN_DATA_FLOAT, CUDNN_DATA_FLOAT, 0, 8, 16, outputs, 2, NULL, 0));
}

static void ask_about_descriptors(cudnnHandle_t handle) {
    cudnnTensorDescriptor_t tensors[2];
    cudnnRNNDescriptor_t rnn;
    int rank, sizes[4], strides[4];
    EXPECT(cudnnCreateTensorDescriptor(&tensors[0]) || cudnnCreateTensorDescriptor(&tensors[1]), 0);
    EXPECT(cudnnCreateRNNDescriptor(&rnn), 0);
    EXPECT(category(cudnnSetTensor4dDescriptor(tensors[0], CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, 2, -3, 5, 7)),
           CUDNN_STATUS_BAD_PARAM);
    EXPECT(cudnnSetTensor4dDescriptor(tensors[0], CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, 2, 3, 5, 7), 0);
    EXPECT(cudnnGetTensorNdDescriptor(tensors[0], 4, &(cudnnDataType_t){0}, &rank, sizes, strides), 0);
    EXPECT(rank == 4 && !memcmp(strides, (int[]){105, 1, 21, 3}, sizeof strides), true);
    EXPECT(set_lstm(rnn, 17), CUDNN_STATUS_NOT_SUPPORTED);
    EXPECT(set_lstm(rnn, 16), 0);
    ask_about_weights(handle, rnn, tensors);
    cudnnDestroyRNNDescriptor(rnn);
    cudnnDestroyTensorDescriptor(tensors[0]);
    cudnnDestroyTensorDescriptor(tensors[1]);
}

static int try_cudnn(bool asks) {
    cudnnHandle_t handle;
    int status = cudnnCreate(&handle);
    if (!status && asks) {
        ask_about_graphs(handle);
        ask_about_descriptors(handle);
    }
    return status ? status : (int)cudnnDestroy(handle);
}

static void ask_about_collectives(ncclComm_t communicator, int *data) {
    int count = -1, got = 0;
    EXPECT(ncclCommCount(communicator, &count) || count != 1, 0);
    MUST(cuMemsetD32((uintptr_t)data, 7, 1));
    EXPECT(ncclAllGather(data, data + 1, 1, ncclInt32, communicator, NULL), ncclSuccess);
    MUST(cuMemcpyDtoH(&got, (uintptr_t)(data + 1), sizeof got));
    EXPECT(got, 7);
    EXPECT(ncclAllGather(data, data, 1, 99, communicator, NULL), ncclInvalidArgument);
    EXPECT(ncclReduceScatter(data, data, 1, ncclInt32, 99, communicator, NULL), ncclInvalidArgument);
    EXPECT(ncclBroadcast(data, data, 1, ncclInt32, 1, communicator, NULL), ncclInvalidArgument);
    EXPECT(ncclBroadcast(data, data, 1, ncclInt32, 0, NULL, NULL), ncclInvalidArgument);
    EXPECT(ncclGroupEnd(), ncclInvalidUsage);
}

static int try_nccl(bool asks) {
    ncclComm_t communicator;
    int status = ncclCommInitAll(&communicator, 1, NULL);
    if (!status && asks)
        ask_about_collectives(communicator, on_device(MiB));
    return status ? status : (int)ncclCommDestroy(communicator);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*try)(bool asks);
    } libraries[] = {{"cublas", try_cublas}, {"cublasLt", try_cublaslt}, {"cudnn", try_cudnn}, {"nccl", try_nccl}};
    for (size_t i = 0; argc == 3 && i < sizeof libraries / sizeof *libraries; i++) {
        if (strcmp(argv[2], libraries[i].name) != 0)
            continue;
        start();
        printf("%d\n", libraries[i].try(!strcmp(argv[1], "arguments")));
        return surprises != 0;
    }
    return 2;
}
