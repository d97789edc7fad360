/* Recurrent networks: rnn_weights.c has the network and its weights, and rnn_passes.c the data and the passes. */
#pragma once

#include "simulator/libraries/cudnn/cudnn.h"

typedef struct cudnnRNNStruct {
    cudnnRNNMode_t cell;
    cudnnRNNBiasMode_t biases;
    cudnnDataType_t type;
    bool skips_input; /* The first layer has no matrices for its input. */
    int gates, directions, layers;
    int inputs, hidden, outputs; /* Of one direction. There are fewer outputs where an LSTM projects. */
} Rnn;

static inline bool is_rnn(const Rnn *rnn) {
    return object_is(KIND_RNN, rnn) && rnn->layers;
}

static inline bool rnn_projects(const Rnn *rnn) {
    return rnn->outputs < rnn->hidden;
}

uint64_t rnn_weights_size(const Rnn *rnn);
