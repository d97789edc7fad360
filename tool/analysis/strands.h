/* Private to diff: the calls of each thread, as numbers that are the same in every run of a program. */
#pragma once

#include "core/store/reader.h"

typedef struct {
    uint64_t signature, seq;
    int32_t result;
    uint16_t call;
} Bead;

typedef struct {
    Bead *beads;
    size_t count;
    uint64_t whole; /* A hash of all of them, with their results. */
    uint64_t name;  /* A hash too. */
    int64_t rank, number;
    bool is_paired;
} Strand;

typedef struct {
    Strand *strands;
    size_t count;
} Strands;

Strands strands_read(Trace *trace);
void strands_free(Strands *strands);
