/* Aligns two traces of one program. Addresses, handles, outputs and polls are left out of it, and each thread is
 * compared with its like, so neither placement nor timing makes a difference. */
#pragma once

#include "core/store/reader.h"

typedef enum { DIFFERENT_RESULT, DIFFERENT_ARGUMENTS, ONLY_IN_A, ONLY_IN_B, DIFFERENCE_KINDS } DifferenceKind;

typedef struct {
    DifferenceKind kind;
    uint64_t seqs[2]; /* In A and in B; 0 where there is no such call. */
} Difference;

typedef struct {
    uint64_t same, differences;
    uint64_t of_kind[DIFFERENCE_KINDS], of_call[API_CALL_COUNT][DIFFERENCE_KINDS];
    size_t threads[2];
    Difference first; /* If there are any. */
} Diff;

/* `diff` starts zeroed. */
bool diff_traces(Trace *const traces[2], Diff *diff, Problem *problem);
