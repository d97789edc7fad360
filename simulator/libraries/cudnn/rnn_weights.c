/* The weights lie without gaps: the matrices of every layer and direction, and then their biases. cuDNN numbers those
 * of a layer so: one for each gate from the input, one for each gate from the last step, and the projection. */
#include "simulator/libraries/cudnn/rnn.h"

DESCRIPTOR(RNN, KIND_RNN)

EXPORT cudnnStatus_t cudnnSetRNNDescriptor_v8(Rnn *rnn, cudnnRNNAlgo_t algorithm, cudnnRNNMode_t cell,
                                              cudnnRNNBiasMode_t biases, cudnnDirectionMode_t direction,
                                              cudnnRNNInputMode_t input, cudnnDataType_t type,
                                              cudnnDataType_t precision, cudnnMathType_t math, int32_t inputs,
                                              int32_t hidden, int32_t outputs, int32_t layers,
                                              cudnnDropoutDescriptor_t dropout, UNUSED uint32_t flags) {
    static const int gates[] = {[CUDNN_RNN_RELU] = 1, [CUDNN_RNN_TANH] = 1, [CUDNN_LSTM] = 4, [CUDNN_GRU] = 3};
    REQUIRE(object_is(KIND_RNN, rnn) && (!dropout || object_is(KIND_DROPOUT, dropout)));
    REQUIRE(algorithm < CUDNN_RNN_ALGO_COUNT && cell < COUNT_OF(gates) && biases <= CUDNN_RNN_SINGLE_REC_BIAS);
    REQUIRE(direction <= CUDNN_BIDIRECTIONAL && input <= CUDNN_SKIP_INPUT && math <= CUDNN_FMA_MATH);
    REQUIRE(size_of_type(type) && size_of_type(precision));
    REQUIRE(inputs > 0 && layers > 0 && outputs > 0);
    REQUIRE(input != CUDNN_SKIP_INPUT || inputs == hidden);
    REQUIRE_OR((outputs == hidden || (outputs < hidden && cell == CUDNN_LSTM)) && hidden <= INT32_MAX / 2,
               CUDNN_STATUS_NOT_SUPPORTED);
    *rnn = (Rnn){cell,        biases,
                 type,        input == CUDNN_SKIP_INPUT,
                 gates[cell], direction == CUDNN_BIDIRECTIONAL ? 2 : 1,
                 layers,      inputs,
                 hidden,      outputs};
    return CUDNN_STATUS_SUCCESS;
}

/* It has no columns if it does not exist. */
typedef struct {
    int rows, columns;
} Weight;

/* A place is one direction of one layer. */
typedef Weight WeightFinder(const Rnn *rnn, int64_t place, int number);

static Weight matrix_of(const Rnn *rnn, int64_t place, int number) {
    if (number == 2 * rnn->gates)
        return (Weight){rnn->outputs, rnn_projects(rnn) ? rnn->hidden : 0};
    if (number >= rnn->gates)
        return (Weight){rnn->hidden, rnn->outputs};
    if (place >= rnn->directions)
        return (Weight){rnn->hidden, rnn->directions * rnn->outputs};
    return (Weight){rnn->hidden, rnn->skips_input ? 0 : rnn->inputs};
}

static Weight bias_of(const Rnn *rnn, UNUSED int64_t place, int number) {
    cudnnRNNBiasMode_t single = number < rnn->gates ? CUDNN_RNN_SINGLE_INP_BIAS : CUDNN_RNN_SINGLE_REC_BIAS;
    return (Weight){rnn->hidden,
                    number < 2 * rnn->gates && (rnn->biases == CUDNN_RNN_DOUBLE_BIAS || rnn->biases == single)};
}

/* The bytes of the first `count` weights of a place. */
static uint64_t size_within(const Rnn *rnn, WeightFinder *find, int64_t place, int count) {
    uint64_t elements = 0;
    for (int number = 0; number < count; number++) {
        Weight weight = find(rnn, place, number);
        elements = saturating_add(elements, (uint64_t)weight.rows * weight.columns);
    }
    return saturating_multiply(elements, size_of_type(rnn->type));
}

/* The bytes of all places before one. Those after the first layer are alike. */
static uint64_t size_before(const Rnn *rnn, WeightFinder *find, int64_t place) {
    int all = 2 * rnn->gates + 1;
    int64_t first = MIN(place, rnn->directions);
    return saturating_add(saturating_multiply(first, size_within(rnn, find, 0, all)),
                          saturating_multiply(place - first, size_within(rnn, find, rnn->directions, all)));
}

static int64_t place_count(const Rnn *rnn) {
    return (int64_t)rnn->layers * rnn->directions;
}

uint64_t rnn_weights_size(const Rnn *rnn) {
    return saturating_add(size_before(rnn, matrix_of, place_count(rnn)), size_before(rnn, bias_of, place_count(rnn)));
}

EXPORT cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t handle, Rnn *rnn, size_t *size) {
    REQUIRE(is_handle(handle) && is_rnn(rnn));
    return give_size(size, rnn_weights_size(rnn));
}

/* Either output may be left out. */
static cudnnStatus_t give_weight(const Rnn *rnn, WeightFinder *find, int place, int number, uintptr_t start,
                                 Tensor *tensor, void **address) {
    Weight weight = find(rnn, place, number);
    REQUIRE(!tensor || object_is(KIND_TENSOR, tensor));
    start += size_before(rnn, find, place) + size_within(rnn, find, place, number);
    if (address)
        *address = weight.columns ? (void *)start : NULL;
    if (tensor && weight.columns)
        return tensor_set_packed(tensor, CUDNN_TENSOR_NCHW, rnn->type, 3, (int[]){1, weight.rows, weight.columns});
    if (tensor)
        *tensor = (Tensor){.type = rnn->type};
    return CUDNN_STATUS_SUCCESS;
}

EXPORT cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t handle, Rnn *rnn, int32_t place, size_t size,
                                             const void *weights, int32_t number, Tensor *matrix, void **matrix_address,
                                             Tensor *bias, void **bias_address) {
    REQUIRE(is_handle(handle) && is_rnn(rnn) && place >= 0 && place < place_count(rnn));
    REQUIRE(number >= 0 && number < 2 * rnn->gates + (rnn->cell == CUDNN_LSTM));
    REQUIRE_OR(size >= rnn_weights_size(rnn), CUDNN_STATUS_INVALID_VALUE);
    TRY(give_weight(rnn, matrix_of, place, number, (uintptr_t)weights, matrix, matrix_address));
    uintptr_t biases = (uintptr_t)weights + size_before(rnn, matrix_of, place_count(rnn));
    return give_weight(rnn, bias_of, place, number, biases, bias, bias_address);
}
