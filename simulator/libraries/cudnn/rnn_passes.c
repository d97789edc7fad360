/* Sequences, the room that a network needs for them, and its passes. */
#include "simulator/libraries/cudnn/rnn.h"

typedef struct cudnnRNNDataStruct {
    cudnnDataType_t type;
    int steps, batch, width;
    bool is_padded;
} Sequences;

DESCRIPTOR(RNNData, KIND_RNN_DATA)

EXPORT cudnnStatus_t cudnnSetRNNDataDescriptor(Sequences *sequences, cudnnDataType_t type, cudnnRNNDataLayout_t layout,
                                               int steps, int batch, int width, const int lengths[],
                                               UNUSED void *padding) {
    REQUIRE(object_is(KIND_RNN_DATA, sequences) && size_of_type(type));
    REQUIRE(layout <= CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED && steps > 0 && batch > 0 && width > 0 && lengths);
    for (int i = 0; i < batch; i++)
        REQUIRE(lengths[i] >= 0 && lengths[i] <= steps);
    *sequences = (Sequences){type, steps, batch, width, layout != CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED};
    return CUDNN_STATUS_SUCCESS;
}

/* The bytes of that many values for each step of each sequence. */
static uint64_t values_size(const Sequences *x, uint64_t count) {
    return saturating_multiply(saturating_multiply((uint64_t)x->steps * x->batch, count), size_of_type(x->type));
}

/* These two were fitted to cuDNN 9.19's answers on an H100, for 2,076 networks. It takes a fixed amount for each
 * direction of each layer, a copy of the weights, and the gates of one layer. Padded sequences are copied to be packed.
 */
static uint64_t workspace_size(const Rnn *rnn, const Sequences *x, bool is_training) {
    uint64_t directions = (uint64_t)rnn->directions;
    uint64_t hidden = directions * rnn->hidden;
    uint64_t outputs = directions * rnn->outputs;
    uint64_t between_directions = 2 * (directions - 1) * hidden;
    uint64_t forward = (rnn->gates + rnn_projects(rnn)) * hidden + (x->is_padded ? outputs + x->width : 0);
    uint64_t backward = directions * directions * x->width + (x->is_padded ? 3 * outputs + directions * x->width : 0);
    uint64_t values = between_directions + MAX(forward, is_training ? backward : 0);
    return saturating_add(saturating_add(8 * MiB * directions * rnn->layers, rnn_weights_size(rnn)),
                          values_size(x, values));
}

/* Each layer keeps its gates for the backward pass, and all but the last keep their output. */
static uint64_t reserve_size(const Rnn *rnn, const Sequences *x) {
    static const uint64_t kept[] = {[CUDNN_RNN_RELU] = 1, [CUDNN_RNN_TANH] = 1, [CUDNN_LSTM] = 5, [CUDNN_GRU] = 6};
    uint64_t projection = rnn_projects(rnn) ? (uint64_t)rnn->hidden + rnn->outputs : 0;
    uint64_t of_layer = (kept[rnn->cell] + 1) * rnn->hidden + projection;
    uint64_t of_direction = saturating_multiply(of_layer, rnn->layers) - rnn->hidden;
    return values_size(x, saturating_multiply(of_direction, rnn->directions));
}

static cudnnStatus_t check_input(cudnnHandle_t handle, const Rnn *rnn, const Sequences *x) {
    REQUIRE(is_handle(handle) && is_rnn(rnn) && object_is(KIND_RNN_DATA, x));
    REQUIRE(x->width == rnn->inputs && x->type == rnn->type);
    return CUDNN_STATUS_SUCCESS;
}

EXPORT cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t handle, Rnn *rnn, cudnnForwardMode_t mode, Sequences *x,
                                               size_t *workspace, size_t *reserve) {
    TRY(check_input(handle, rnn, x));
    REQUIRE(mode <= CUDNN_FWD_MODE_TRAINING);
    if (workspace)
        *workspace = workspace_size(rnn, x, mode == CUDNN_FWD_MODE_TRAINING);
    if (reserve)
        *reserve = mode == CUDNN_FWD_MODE_TRAINING ? reserve_size(rnn, x) : 0;
    return CUDNN_STATUS_SUCCESS;
}

typedef struct {
    const void *address;
    size_t size;
} Room;

static bool holds(Room room, uint64_t size) {
    return room.address && room.size >= size;
}

/* `reserve` is NULL for inference. */
static cudnnStatus_t check_pass(cudnnHandle_t handle, const Rnn *rnn, const Sequences *x, const Sequences *y,
                                Room weights, Room workspace, const Room *reserve) {
    TRY(check_input(handle, rnn, x));
    REQUIRE(object_is(KIND_RNN_DATA, y) && y->steps == x->steps && y->batch == x->batch);
    REQUIRE(y->width == rnn->directions * rnn->outputs);
    REQUIRE(holds(weights, rnn_weights_size(rnn)) && holds(workspace, workspace_size(rnn, x, reserve)));
    REQUIRE(!reserve || holds(*reserve, reserve_size(rnn, x)));
    return CUDNN_STATUS_SUCCESS;
}

#define SPACES(Weights)                                                                                                \
    size_t weights_size, Weights weights, size_t workspace_bytes, void *workspace, size_t reserve_bytes, void *reserve
#define CHECK_PASS(has_reserve)                                                                                        \
    check_pass(handle, rnn, x, y, (Room){weights, weights_size}, (Room){workspace, workspace_bytes},                   \
               (has_reserve) ? &(Room){reserve, reserve_bytes} : NULL)

EXPORT cudnnStatus_t cudnnRNNForward(cudnnHandle_t handle, Rnn *rnn, cudnnForwardMode_t mode, const int32_t lengths[],
                                     Sequences *x, const void *x_data, Sequences *y, void *y_data, UNUSED Tensor *h,
                                     const void *hx, void *hy, UNUSED Tensor *c, const void *cx, void *cy,
                                     SPACES(const void *)) {
    REQUIRE(mode <= CUDNN_FWD_MODE_TRAINING && x_data && y_data);
    TRY(CHECK_PASS(mode == CUDNN_FWD_MODE_TRAINING));
    return RUN(handle, __func__, lengths, x_data, y_data, hx, hy, cx, cy, weights, workspace, reserve);
}

EXPORT cudnnStatus_t cudnnRNNBackwardData_v8(cudnnHandle_t handle, Rnn *rnn, const int32_t lengths[], Sequences *y,
                                             const void *y_data, const void *dy, Sequences *x, void *dx,
                                             UNUSED Tensor *h, const void *hx, const void *dhy, void *dhx,
                                             UNUSED Tensor *c, const void *cx, const void *dcy, void *dcx,
                                             SPACES(const void *)) {
    REQUIRE(y_data && dy && dx);
    TRY(CHECK_PASS(true));
    return RUN(handle, "cudnnRNNBackwardData", lengths, y_data, dy, dx, hx, dhy, dhx, cx, dcy, dcx, weights, workspace,
               reserve);
}

EXPORT cudnnStatus_t cudnnRNNBackwardWeights_v8(cudnnHandle_t handle, Rnn *rnn, UNUSED cudnnWgradMode_t mode,
                                                const int32_t lengths[], Sequences *x, const void *x_data,
                                                UNUSED Tensor *h, const void *hx, Sequences *y, const void *y_data,
                                                SPACES(void *)) {
    REQUIRE(x_data && y_data);
    TRY(CHECK_PASS(true));
    return RUN(handle, "cudnnRNNBackwardWeights", lengths, x_data, hx, y_data, weights, workspace, reserve);
}
