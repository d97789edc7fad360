/* Addresses, and the bytes behind them. A device address is a real but inaccessible address of the process, so the host
 * faults on it as it does on hardware. The bytes are in a second mapping, made on first use and committed only where
 * written. */
#pragma once

#include "simulator/driver/gpu.h"

/* Inaccessible addresses, at `hint` if that is free; 0 if there are none. */
uint64_t addresses_reserve(uint64_t size, uint64_t alignment, uint64_t hint);
void addresses_free(uint64_t start, uint64_t size);

/* Whether ordinary memory of the program's is there to be read. */
bool addresses_are_readable(uint64_t start, uint64_t size);

/* Starts zeroed, but for its size. */
typedef struct {
    uint64_t size;
    uint64_t written; /* Every byte from here on is zero. */
    char *bytes;
    bool is_shared, is_imported;
    int descriptor; /* Of its file, if this process has shared it. */
    uint64_t serial;
} Backing;

/* NULL if the host has no room. */
char *backing_bytes(Backing *backing);

/* Zeroes a range, and gives its pages back to the host. */
void backing_clear(Backing *backing, uint64_t offset, uint64_t size);
void backing_free(Backing *backing);

/* What another process needs to know of a shared backing. */
typedef struct {
    uint64_t magic, serial, size;
    ApiKind kind;
    int card;
    CUmemAllocationProp prop;
} SharedLabel;

/* Moves the bytes to a file in memory, if they are not in one yet. The caller sets the label from `kind` on. */
bool backing_share(Backing *backing, SharedLabel label);

/* Opens the file of a backing that a process has shared, or gives -1. The descriptor has a shared lock, which lasts as
 * long as any copy or mapping of it does. */
int backing_open(int pid, int descriptor);

/* Whether such a lock is left. `descriptor` is the sharing process's own. */
bool backing_is_open_elsewhere(int descriptor);

/* Maps what another process shared as `kind`. False if the file is anything else. */
bool backing_import(Backing *backing, int descriptor, ApiKind kind, SharedLabel *label);

/* Lets the host use a shared backing at a reserved address; or, given NULL, makes the address inaccessible again. */
bool backing_show(const Backing *backing, uint64_t address, uint64_t size, unsigned access);
