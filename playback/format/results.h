/* What a GPU gave back to the host in one run, and the launches that came before each result.
 *
 * It is one block of bytes without pointers: a header, and then the arrays in the order of `Results`. Traces store it
 * as it is, so nothing here may change without a new RESULTS_FORMAT. */
#pragma once

#include "core/common/numbers.h"
#include "core/common/problem.h"

#include <stddef.h>

#define RESULTS_DEFAULT_CAP (256 * MiB)
#define RESULTS_LARGEST_CAP GiB

/* LIBRARY_KERNEL stands for a run of launches that cuBLAS, cuDNN or NCCL make, since the simulated ones launch other
 * kernels than they do. */
enum { RESULTS_FORMAT = 1, LIBRARY_KERNEL = 1 };

/* Each member is a hash. The last two are hints: they can tell two steps of a loop apart, but they may also differ
 * between runs of one step. They are 0 where they are not known. */
typedef struct {
    uint32_t kernel, shape;
    uint32_t scalars; /* Its parameters that are numbers. */
    uint32_t uploads; /* 16 bits for each of the last two copies to the GPU since its thread's last launch. */
} KernelLaunch;

typedef struct {
    uint32_t id;
    uint32_t name;            /* Where it begins in `names`. */
    uint64_t layout;          /* Four bits for each of its first parameters: the size, or 0 if that is above 8. */
    uint64_t helper_launches; /* By threads that got no result themselves, before the last result of their process. */
} RecordedKernel;

/* A change is what a wait found altered in managed or mapped memory. */
typedef enum { RESULT_COPY, RESULT_CHANGE, RESULT_KIND_COUNT } ResultKind;

/* The results of one kind that one thread got, in order. */
typedef struct {
    uint32_t first_result, result_count;
    int32_t rank; /* -1 if its process had none. */
    uint32_t kind;
} ResultTrack;

typedef struct {
    uint64_t size;                    /* Of a copy; 0 for a change. */
    uint64_t content, content_length; /* The length is 0 for a copy that nothing waited for. */

    /* Its work: what the thread launched since the track's last result. The third counts those at the end of that which
     * also came after its last result of the other kind. */
    uint64_t first_launch;
    uint32_t launch_count, own_launch_count;
} RecordedResult;

/* Names managed or mapped memory in a way that holds in another run. */
typedef struct {
    uint64_t size;
    uint32_t slot; /* Among the live allocations of that size and sort that one thread has made. */
    uint16_t is_managed;
    uint16_t is_own; /* That thread is the one that gets the result. */
} RegionName;

/* The content of a change is a series of these, each followed by its bytes. */
typedef struct {
    RegionName region;
    uint64_t offset, length;
} ChangedRange;

typedef struct {
    uint32_t format, is_capped;
    uint64_t kernel_count, track_count, result_count, launch_count, name_bytes, content_bytes;
} ResultsHeader;

typedef struct {
    ResultsHeader header;
    const RecordedKernel *kernels; /* By rising id. */
    const ResultTrack *tracks;     /* Their results follow one another, as do those results' launches in a track. */
    const RecordedResult *results;
    const KernelLaunch *launches;
    const char *names;
    const char *contents;
} Results;

/* How long the block is that begins with this header; UINT64_MAX if that overflows. */
uint64_t results_length(const ResultsHeader *header);

/* For a block that has passed results_check. */
Results results_at(const void *block);

/* The block may come from anyone. If this is true, nothing in it leads outside it, or outside the memory it names. */
bool results_check(const void *block, size_t length, Problem *problem);

/* NULL if the recording has no such kernel. */
const RecordedKernel *results_find_kernel(const Results *results, uint32_t id);

/* Reads the next range of a change and moves `at` past it; `bytes` gets what follows it. False at the end, and if it
 * does not fit. */
bool results_next_range(const Results *results, const RecordedResult *change, uint64_t *at, ChangedRange *range,
                        const char **bytes);
