/* The files in which ranks hand one another their bytes. Zeros and blanks are only said to be so, and take no room. */
#pragma once

#include "core/session/sim_values.h"
#include "simulator/libraries/nccl/exchange.h"

typedef struct {
    Terms terms;
    ValueState state;
    bool is_zero;
} Label;

typedef struct {
    int file;
    Label label;
} Parcel;

/* With `size` bytes from the operation's source. It appears whole or not at all. */
bool parcel_write(const char *path, const Operation *operation, uint64_t size);

/* False if it is not there yet. */
bool parcel_open(const char *path, Parcel *parcel);

/* The last of its readers removes it. */
void parcel_close(const char *path, const Parcel *parcel, int readers);

/* Writes one part to `to`, from that at `offset` in each parcel. Several are reduced. */
bool parcels_deliver(const Parcel *parcels, int count, uint64_t offset, const Terms *terms, uint64_t to);
