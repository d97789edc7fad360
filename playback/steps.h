/* Private to results/: all that a call or a graph's node does which matters to results. */
#pragma once

#include "core/api/driver.h"
#include "core/model/waits.h"
#include "playback/format/results.h"

#include <pthread.h>

/* Rows of bytes in the host's address space. */
typedef struct {
    uint64_t address, width, height, depth, pitch, layer_pitch;
} HostRows;

static inline uint64_t rows_size(const HostRows *rows) {
    return rows->width * rows->height * rows->depth;
}

/* `row` counts through all layers. */
static inline uint64_t rows_address(const HostRows *rows, uint64_t row) {
    return rows->address + row / rows->height * rows->layer_pitch + row % rows->height * rows->pitch;
}

typedef enum {
    STEP_NOTHING,
    STEP_LAUNCH,
    STEP_UPLOAD,
    STEP_DOWNLOAD,
    STEP_HOST_COPY, /* Out of pinned memory, which a kernel may have written. */
    STEP_CALLBACK
} StepType;

typedef struct {
    StepType type;
    KernelLaunch launch;
    HostRows host;       /* What an upload reads, and what the other copies write. */
    uint64_t other;      /* The address at a copy's other end, or 0 for an array. */
    Residence residence; /* Of `host`. */
    struct StepCallback *callback;
    uint64_t node; /* In a graph. */
    bool is_disabled;
} Step;

/* Starts zeroed. */
typedef struct {
    Step *items;
    size_t count;
} Steps;

/* One lock covers all the state in this folder. Host callbacks take it, and the driver may wait for those, so the
 * driver is never called under it. */
extern pthread_mutex_t results_lock;

/* transfers.c: adds what a copy does, or the node for one. Call it without the lock. */
void transfers_decode(const Driver *driver, const Call *call, Steps *steps);

/* graphs.c. Where a call went that was captured, or that began a capture; ask that without the lock. */
typedef struct {
    uint64_t graph, node;
} CapturedNode;

CapturedNode graphs_ask_capture(const Driver *driver, CUstream stream);

void graphs_start(void);

/* Takes in a call, with the steps that it describes. */
void graphs_follow(const Call *call, CapturedNode captured, const Steps *steps);
const Steps *graphs_steps_of(uint64_t exec);
