/* Private to diff: the calls of each thread, as numbers that are the same in every run of a program. */
#pragma once

#include "core/store/reader.h"

typedef struct {
    uint64_t signature, seq;
    int32_t result;
    uint16_t call;
} SequenceItem;

typedef struct {
    SequenceItem *items;
    size_t count;
    uint64_t whole; /* A hash of all of them, with their results. */
    uint64_t name;  /* A hash too. */
    int64_t rank, number;
    bool is_paired;
} CallSequence;

typedef struct {
    CallSequence *sequences;
    size_t count;
} CallSequences;

CallSequences sequences_read(Trace *trace);
void sequences_free(CallSequences *sequences);
